package quarantine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/kube"
)

// Nodes names the quarantined nodes, in order.
func Nodes(ctx context.Context, cluster *kube.Cluster) (nodes []string, err error) {
	reports, err := kube.For[v1alpha1.NodeReport](cluster).List(ctx, metav1.ListOptions{FieldSelector: "status.verdict=" + string(v1alpha1.Untrusted)})
	for i := range reports {
		if Applies(&reports[i]) {
			nodes = append(nodes, reports[i].Name)
		}
	}
	return nodes, err
}

// SwitchedOn reports whether a policy asks for quarantine or a node is in it.
func SwitchedOn(ctx context.Context, cluster *kube.Cluster) (bool, error) {
	policies, err := kube.For[v1alpha1.TrustPolicy](cluster).List(ctx, metav1.ListOptions{})
	if err != nil {
		return false, err
	}
	if slices.ContainsFunc(policies, func(p v1alpha1.TrustPolicy) bool { return AsksFor(&p) }) {
		return true, nil
	}
	nodes, err := Nodes(ctx, cluster)
	return len(nodes) > 0, err
}

// Survey reads the cluster and assesses each of the quarantined nodes. With none, it sends no request.
func Survey(ctx context.Context, config *rest.Config, plinthNamespace string, nodes []string) ([]Assessment, error) {
	if len(nodes) == 0 {
		return nil, nil
	}
	defences, err := ReadDefences(ctx, config, plinthNamespace)
	if err != nil {
		return nil, err
	}
	api, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return defences.Survey(ctx, api, plinthNamespace, nodes)
}

// podPage holds the pods of an ordinary node. A compromised one can make any number, of a megabyte each.
const podPage = 128

// Survey reads the pods of each of the quarantined nodes, and assesses it.
func (d Defences) Survey(ctx context.Context, api kubernetes.Interface, plinthNamespace string, nodes []string) ([]Assessment, error) {
	pages := pager.ListPager{PageSize: podPage, PageFn: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return api.CoreV1().Pods("").List(ctx, options)
	}}
	assessments := make([]Assessment, len(nodes))
	for i, node := range nodes {
		var pods []corev1.Pod
		if err := pages.EachListItem(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node}, func(pod runtime.Object) error {
			pods = append(pods, *Slim(pod.(*corev1.Pod)))
			return nil
		}); err != nil {
			return nil, fmt.Errorf("listing the pods on node %s: %w", node, err)
		}
		assessments[i] = d.Assess(node, pods, plinthNamespace)
	}
	return assessments, nil
}

// ReadDefences reads the cluster's policies.
func ReadDefences(ctx context.Context, config *rest.Config, plinthNamespace string) (Defences, error) {
	api, err := kubernetes.NewForConfig(config)
	if err != nil {
		return Defences{}, err
	}
	clusterWide, err := readClusterWide(ctx, config)
	if err != nil {
		return Defences{}, err
	}
	// Under a deny, the namespaces' policies make no difference.
	if defences := Defend(plinthNamespace, nil, nil, clusterWide); len(defences.Deny) > 0 {
		return defences, nil
	}
	namespaces, err := api.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
	if err != nil {
		return Defences{}, fmt.Errorf("listing namespaces: %w", err)
	}
	policies, err := api.NetworkingV1().NetworkPolicies("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return Defences{}, fmt.Errorf("listing NetworkPolicies: %w", err)
	}
	names := make([]string, len(namespaces.Items))
	for i := range namespaces.Items {
		names[i] = namespaces.Items[i].Name
	}
	return Defend(plinthNamespace, names, policies.Items, clusterWide), nil
}

func readClusterWide(ctx context.Context, config *rest.Config) (ClusterWide, error) {
	cluster, err := apply.Connect(ctx, config, apply.Options{})
	if err != nil {
		return nil, err
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	served, err := Served(ctx, cluster)
	if err != nil {
		return nil, err
	}
	all := ClusterWide{}
	for _, resource := range served {
		list, err := client.Resource(resource.GroupVersionResource).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", resource.Resource, err)
		}
		all[resource.Kind] = list.Items
	}
	return all, nil
}

// DenyResource is one of the DenyKinds, as a cluster serves it.
type DenyResource struct {
	schema.GroupVersionResource
	Kind string
}

// Served returns those of the DenyKinds that the cluster serves.
func Served(ctx context.Context, cluster *apply.Cluster) (served []DenyResource, err error) {
	for _, kind := range DenyKinds {
		resource, err := cluster.Resource(ctx, kind.WithVersion(""))
		if errors.Is(err, apply.ErrNotServed) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("asking whether the cluster serves %s: %w", kind.Kind, err)
		}
		served = append(served, DenyResource{resource.GroupVersionResource, kind.Kind})
	}
	return served, nil
}
