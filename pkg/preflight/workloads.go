package preflight

import (
	"context"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/wire"
)

// workload is a DaemonSet, Deployment or StatefulSet that a cluster needs in order to start.
type workload struct {
	kind, namespace, name string
	role                  string
	tolerations           []corev1.Toleration
}

const (
	aggregatorRole = "Plinth's aggregator"
	agentRole      = "Plinth's agent"
)

// roles recognises workloads by their own name or that of an image. No API says what a workload is for.
var roles = []struct {
	role  string
	names *regexp.Regexp
}{
	{aggregatorRole, words(wire.EndpointName)},
	{agentRole, words("plinth-agent")},
	{"kube-proxy", words("kube-proxy")},
	{"CNI", words("cni", "calico-(node|typha|kube-controllers)", "tigera-operator", "canal", "cilium", "anetd", "netd", "flannel",
		"weave-(net|kube)", "antrea", "kube-router", "kube-ovn", "ovnkube", "ovs-ovn", "multus", "aws-node$", "azure-(cns|npm)", "kindnetd?")},
	{"DNS", words("coredns", "kube-dns", "node-local-dns", "nodelocaldns", "dns-node-cache")},
	{"storage", words("csi", "longhorn-manager", "rook-ceph-(operator|mon|osd|mgr)", "openebs", "portworx", "linstor", "local-path-provisioner")},
	{"GitOps", words("argocd-(application-controller|repo-server|redis)", "(source|kustomize|helm)-controller", "fleet-(agent|controller)", "root-reconciler")},
}

// words matches any of these as whole words of a hyphenated name.
func words(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile(`(^|-)(` + strings.Join(patterns, "|") + `)(-|$)`)
}

// roleOf returns what a workload does for a cluster that is starting, or "".
func roleOf(name string, pod *corev1.PodSpec) string {
	names := []string{name}
	for _, container := range pod.Containers {
		image, _, _ := strings.Cut(container.Image, "@")
		image, _, _ = strings.Cut(path.Base(image), ":")
		names = append(names, image)
	}
	for _, candidate := range roles {
		if slices.ContainsFunc(names, candidate.names.MatchString) {
			return candidate.role
		}
	}
	return ""
}

func listWorkloads(ctx context.Context, cluster *kube.Cluster) ([]workload, error) {
	apps := cluster.AppsV1()
	lists := []pager.ListPageFunc{
		func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			return apps.DaemonSets("").List(ctx, o)
		},
		func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			return apps.Deployments("").List(ctx, o)
		},
		func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			return apps.StatefulSets("").List(ctx, o)
		},
	}
	var workloads []workload
	add := func(kind string, object metav1.Object, pod *corev1.PodSpec) {
		if role := roleOf(object.GetName(), pod); role != "" {
			workloads = append(workloads, workload{kind, object.GetNamespace(), object.GetName(), role, pod.Tolerations})
		}
	}
	var errs []error
	for _, list := range lists {
		errs = append(errs, pager.New(list).EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
			switch o := object.(type) {
			case *appsv1.DaemonSet:
				add("DaemonSet", o, &o.Spec.Template.Spec)
			case *appsv1.Deployment:
				add("Deployment", o, &o.Spec.Template.Spec)
			case *appsv1.StatefulSet:
				add("StatefulSet", o, &o.Spec.Template.Spec)
			}
			return nil
		}))
	}
	return workloads, errors.Join(errs...)
}
