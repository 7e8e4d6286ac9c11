package enrollment

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/kube"
)

// Forgotten says what was deleted of a node.
type Forgotten struct {
	Node       string `json:"node"`
	NodeGone   bool   `json:"nodeGone"`
	Report     bool   `json:"reportDeleted"`
	Enrollment bool   `json:"enrollmentDeleted"`
}

// Forget deletes a node's report, which frees its slot of the budget and lets go the policies that only
// kept it. If the Node is gone it deletes the Enrollment too. Revocations stay.
func Forget(ctx context.Context, cluster *kube.Cluster, node string) (*Forgotten, error) {
	_, err := cluster.CoreV1().Nodes().Get(ctx, node, metav1.GetOptions{})
	present, err := existed(err)
	if err != nil {
		return nil, err
	}
	f := &Forgotten{Node: node, NodeGone: !present}
	if f.NodeGone {
		if f.Enrollment, err = existed(kube.For[v1alpha1.Enrollment](cluster).Delete(ctx, node)); err != nil {
			return nil, err
		}
	}
	if f.Report, err = existed(kube.For[v1alpha1.NodeReport](cluster).Delete(ctx, node)); err != nil {
		return nil, err
	}
	if !f.Report && !f.Enrollment {
		return nil, refuse("there is nothing to forget of %s: check the name with `kubectl get nodereports,enrollments`", node)
	}
	return f, nil
}

// existed turns the error of a request into whether its object was there.
func existed(err error) (bool, error) {
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}
