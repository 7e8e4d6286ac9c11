package fleet

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/aggregator/loop"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
)

// SlimNode returns what the aggregator reads of a Node. Its images and annotations, which are most of
// it, would not fit in memory for a large cluster.
func SlimNode(full *corev1.Node) *corev1.Node {
	slim := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: full.Name, UID: full.UID, ResourceVersion: full.ResourceVersion, Labels: full.Labels,
			CreationTimestamp: full.CreationTimestamp, DeletionTimestamp: full.DeletionTimestamp,
		},
		Spec:   corev1.NodeSpec{Taints: full.Spec.Taints, Unschedulable: full.Spec.Unschedulable},
		Status: corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{BootID: full.Status.NodeInfo.BootID}},
	}
	for _, c := range full.Status.Conditions {
		if c.Type == corev1.NodeReady {
			slim.Status.Conditions = []corev1.NodeCondition{{Type: c.Type, Status: c.Status, LastTransitionTime: c.LastTransitionTime}}
			// A kubelet can report several. Kubernetes goes by the first.
			break
		}
	}
	return slim
}

// isDown reports whether Kubernetes takes a node's pods off it, or has no such Node. It does not for a
// kubelet that leaves its Ready condition out.
func isDown(slim *corev1.Node) bool {
	if slim == nil {
		return true
	}
	ready := slim.Status.Conditions
	return len(ready) > 0 && (ready[0].Status == corev1.ConditionFalse || ready[0].Status == corev1.ConditionUnknown)
}

// watch feeds the records from the cache, and returns when they hold all that is stored.
func (f *Fleet) watch(ctx context.Context) error {
	return errors.Join(
		loop.Follow(ctx, f.cache, f.onNode),
		loop.Follow(ctx, f.cache, f.onReport),
		loop.Follow(ctx, f.cache, f.onEnrollment),
		loop.Follow(ctx, f.cache, f.onRevocation),
	)
}

// update changes a node's record, and has the node looked at again.
func (f *Fleet) update(name string, change func(*node)) {
	n := f.lock(name, true)
	change(n)
	n.mu.Unlock()
	f.Recheck(name)
}

func (f *Fleet) onNode(object *corev1.Node, deleted bool) {
	f.update(object.Name, func(n *node) {
		if deleted {
			n.object.deleted(object)
		} else {
			n.object.observed(object)
		}
		// Decide on each version, since a kubelet could take a label off again before a worker looks.
		if f.isLoaded() {
			f.decide(n)
		}
	})
}

func (f *Fleet) onReport(report *v1alpha1.NodeReport, deleted bool) {
	f.update(report.Name, func(n *node) {
		if !deleted {
			n.report.observed(report)
		} else if n.report.deleted(report) && !n.retiring && f.isLoaded() {
			f.forget(n)
		}
	})
	f.summaryChanged()
}

func (f *Fleet) onEnrollment(enrollment *v1alpha1.Enrollment, deleted bool) {
	f.update(enrollment.Name, func(n *node) {
		if !deleted {
			n.enrollment.observed(enrollment)
		} else if n.enrollment.deleted(enrollment) {
			// What the connection proved, the bank included, would otherwise be stored again as it was.
			n.disconnect(reason.Errorf(reason.UnknownTPM, "the Enrollment of node %s was deleted, so it must enrol again", n.name))
		}
		f.recheckAll(f.pins.set(n.name, n.enrollment.get()))
	})
}

func (f *Fleet) onRevocation(revocation *v1alpha1.Revocation, deleted bool) {
	f.recheckAll(f.pins.revoke(v1alpha1.KeyHash(revocation.Name), !deleted))
}
