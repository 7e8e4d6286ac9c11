package quarantine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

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
	api, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	defences, err := ReadDefences(ctx, config)
	if err != nil {
		return nil, err
	}
	assessments := make([]Assessment, len(nodes))
	for i, node := range nodes {
		pods, err := api.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
		if err != nil {
			return nil, fmt.Errorf("listing the pods on node %s: %w", node, err)
		}
		assessments[i] = defences.Assess(node, pods.Items, plinthNamespace)
	}
	return assessments, nil
}

// ReadDefences reads the cluster's policies.
func ReadDefences(ctx context.Context, config *rest.Config) (Defences, error) {
	api, err := kubernetes.NewForConfig(config)
	if err != nil {
		return Defences{}, err
	}
	clusterWide, err := readClusterWide(ctx, config)
	if err != nil {
		return Defences{}, err
	}
	// Under a deny, the namespaces' policies make no difference.
	if defences := Defend(nil, nil, clusterWide); len(defences.Deny) > 0 {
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
	return Defend(names, policies.Items, clusterWide), nil
}

func readClusterWide(ctx context.Context, config *rest.Config) (all []unstructured.Unstructured, err error) {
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
	for _, resource := range served {
		list, err := client.Resource(resource.GroupVersionResource).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", resource.Resource, err)
		}
		all = append(all, list.Items...)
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
