package census

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/aggregator/fleet"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
)

// grace is how long a node that joins or departs is left out.
const grace = 10 * time.Minute

// role is how a node counts.
type role int

const (
	unproven role = iota
	trusted
	failed
	// leftOut is only a candidate's role until its pods have been looked at.
	leftOut
)

// departureTaints are what cluster-autoscaler and Karpenter put on a node that they are about to delete.
var departureTaints = []string{"ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"}

// history is what a node's present standing does not show.
type history struct {
	// established is true once this registration of the node has been Trusted.
	established bool
	// since is when its verdict last changed.
	since time.Time
}

// classify says how a node counts, whatever runs on it.
func classify(node *corev1.Node, s fleet.Standing, past history, now time.Time) role {
	switch {
	case s.Grants():
		return trusted
	case s.Verdict == v1alpha1.Untrusted:
		// A window for maintenance is an admin's word that the node's boot is about to change.
		if s.Reason == reason.Silent || s.Reason == reason.ExternalUntrusted || s.Enforcement.Withdrawal == v1alpha1.WithdrawalMaintenance {
			return unproven
		}
		return failed
	case s.Reason == reason.Rebooted || s.Reason == reason.Changed:
		// It is drained because it is coming back, with a boot that nobody has seen yet.
		return unproven
	case s.Verdict == v1alpha1.Pending && !past.established && now.Sub(node.CreationTimestamp.Time) < grace:
		return leftOut
	case s.Verdict == v1alpha1.Unmanaged || s.External || !departing(node):
		return unproven
	case s.Verdict == v1alpha1.Trusted || now.Sub(past.since) < grace:
		// A node stays Trusted without a fresh quote only until its evidence expires.
		return leftOut
	}
	return unproven
}

func departing(node *corev1.Node) bool {
	return node.DeletionTimestamp != nil || node.Spec.Unschedulable ||
		slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return slices.Contains(departureTaints, t.Key) })
}

// isWorkload is false for the pods that every node runs. It ignores the phase, which is the kubelet's word.
func isWorkload(pod metav1.PartialObjectMetadata) bool {
	if _, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]; mirror {
		return false
	}
	owner := metav1.GetControllerOfNoCopy(&pod)
	return owner == nil || owner.APIVersion != "apps/v1" || owner.Kind != "DaemonSet"
}
