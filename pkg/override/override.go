// Package override lets an admin hold enforcement back: by releasing nodes from Plinth's taints, or by
// opening a maintenance window. It writes to the API server alone, so it works while the aggregator is
// down, and nothing in it makes a node Trusted.
package override

import (
	"context"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/pager"
	"k8s.io/client-go/util/retry"

	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/marks"
)

// Outcome is what became of one Node or TrustPolicy.
type Outcome struct {
	Name string `json:"name"`
	// Changed is false if it was so already, or if there is an Error.
	Changed bool   `json:"changed"`
	Error   string `json:"error,omitempty"`
}

func outcome(name string, changed bool, err error) Outcome {
	if err != nil {
		return Outcome{Name: name, Error: err.Error()}
	}
	return Outcome{Name: name, Changed: changed}
}

// Maintain opens a maintenance window on nodes.
func Maintain(ctx context.Context, cluster *kube.Cluster, nodes []string, until time.Time) []Outcome {
	return changeNamed(ctx, cluster, nodes, marks.Change{Labels: map[string]string{marks.Maintenance: strconv.FormatInt(until.Unix(), 10)}})
}

// EndMaintenance closes the maintenance windows of nodes.
func EndMaintenance(ctx context.Context, cluster *kube.Cluster, nodes []string) []Outcome {
	return changeNamed(ctx, cluster, nodes, dropLabel(marks.Maintenance))
}

func dropLabel(label string) marks.Change {
	return marks.Change{DropLabel: func(key string) bool { return key == label }}
}

func changeNamed(ctx context.Context, cluster *kube.Cluster, nodes []string, change marks.Change) []Outcome {
	return kube.Each(nodes, func(name string) Outcome {
		changed, err := apply(ctx, cluster, name, nil, change)
		return outcome(name, changed, err)
	})
}

// listNodes returns the Nodes that a label selector matches, with only what a marks.Change reads.
func listNodes(ctx context.Context, cluster *kube.Cluster, selector string) ([]*corev1.Node, error) {
	var nodes []*corev1.Node
	err := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return cluster.CoreV1().Nodes().List(ctx, options)
	}).EachListItem(ctx, metav1.ListOptions{LabelSelector: selector}, func(object runtime.Object) error {
		node := object.(*corev1.Node)
		nodes = append(nodes, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: node.Name, ResourceVersion: node.ResourceVersion, Labels: node.Labels},
			Spec:       corev1.NodeSpec{Taints: node.Spec.Taints},
		})
		return nil
	})
	return nodes, err
}

// ChangeAll makes a change on every Node.
func ChangeAll(ctx context.Context, cluster *kube.Cluster, change marks.Change) ([]Outcome, error) {
	return changeSelected(ctx, cluster, "", change)
}

func changeSelected(ctx context.Context, cluster *kube.Cluster, selector string, change marks.Change) ([]Outcome, error) {
	nodes, err := listNodes(ctx, cluster, selector)
	return kube.Each(nodes, func(node *corev1.Node) Outcome {
		changed, err := apply(ctx, cluster, node.Name, node, change)
		if apierrors.IsNotFound(err) {
			err = nil // It has left the cluster since the list.
		}
		return outcome(node.Name, changed, err)
	}), err
}

// contested outlasts the kubelet, the aggregator and an autoscaler all writing one Node.
var contested = wait.Backoff{Steps: 20, Duration: 5 * time.Millisecond, Factor: 1.3, Jitter: 1}

// apply makes a change in one patch. known, if not nil, saves the first read.
func apply(ctx context.Context, cluster *kube.Cluster, name string, known *corev1.Node, change marks.Change) (changed bool, err error) {
	nodes := cluster.CoreV1().Nodes()
	err = retry.RetryOnConflict(contested, func() (err error) {
		node := known
		if known = nil; node == nil {
			if node, err = nodes.Get(ctx, name, metav1.GetOptions{}); err != nil {
				return err
			}
		}
		patch, err := change.Patch(node)
		if patch == nil {
			return err
		}
		_, err = nodes.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
		changed = err == nil
		return err
	})
	return changed, err
}
