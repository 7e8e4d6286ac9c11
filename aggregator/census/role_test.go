package census

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/aggregator/fleet"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
)

func TestClassify(t *testing.T) {
	now := time.Now()
	young := corev1.Node{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(now.Add(-time.Minute))}}
	var old, cordoned, scaledDown corev1.Node
	cordoned.Spec.Unschedulable = true
	scaledDown.Spec.Taints = []corev1.Taint{{Key: "ToBeDeletedByClusterAutoscaler"}}
	is := func(verdict v1alpha1.Verdict, code reason.Code) fleet.Standing {
		return fleet.Standing{Verdict: verdict, Finding: v1alpha1.Finding{Reason: code}}
	}
	maintained := is(v1alpha1.Untrusted, reason.PCRsNotAllowed)
	maintained.Enforcement.Withdrawal = v1alpha1.WithdrawalMaintenance
	lately := history{established: true, since: now.Add(-time.Minute)}

	for name, c := range map[string]struct {
		node     corev1.Node
		standing fleet.Standing
		past     history
		want     role
	}{
		"a fresh quote":             {old, fleet.Standing{Verdict: v1alpha1.Trusted, Fresh: true}, lately, trusted},
		"an earlier leader's word":  {old, is(v1alpha1.Trusted, reason.Verified), lately, unproven},
		"another verifier's word":   {cordoned, fleet.Standing{Verdict: v1alpha1.Trusted, Fresh: true, External: true}, lately, unproven},
		"another verifier's denial": {old, is(v1alpha1.Untrusted, reason.ExternalUntrusted), lately, unproven},
		"failed evidence":           {old, is(v1alpha1.Untrusted, reason.PCRsNotAllowed), lately, failed},
		"failed while joining":      {young, is(v1alpha1.Untrusted, reason.BadSignature), history{}, failed},
		"failed while departing":    {cordoned, is(v1alpha1.Untrusted, reason.Revoked), lately, failed},
		"failed in maintenance":     {old, maintained, lately, unproven},
		"silent":                    {old, is(v1alpha1.Untrusted, reason.Silent), lately, unproven},
		"stale":                     {young, is(v1alpha1.Stale, reason.EvidenceExpired), lately, unproven},
		"unmanaged":                 {young, is(v1alpha1.Unmanaged, reason.NoEnforcingPolicy), history{}, unproven},
		"unmanaged and cordoned":    {cordoned, is(v1alpha1.Unmanaged, reason.NoEnforcingPolicy), lately, unproven},
		"joining":                   {young, is(v1alpha1.Pending, reason.AwaitingEvidence), history{}, leftOut},
		"joining for too long":      {old, is(v1alpha1.Pending, reason.UnknownTPM), history{}, unproven},
		"young but once trusted":    {young, is(v1alpha1.Pending, reason.TPMFailed), lately, unproven},
		"drained for a reboot":      {cordoned, is(v1alpha1.Pending, reason.Rebooted), lately, unproven},
		"departing, not yet stale":  {scaledDown, is(v1alpha1.Trusted, reason.Verified), history{established: true}, leftOut},
		"departing":                 {cordoned, is(v1alpha1.Stale, reason.EvidenceExpired), lately, leftOut},
		"departing for too long":    {cordoned, is(v1alpha1.Stale, reason.EvidenceExpired), history{since: now.Add(-grace)}, unproven},
	} {
		if got := classify(&c.node, c.standing, c.past, now); got != c.want {
			t.Errorf("%s: role %d, want %d", name, got, c.want)
		}
	}
}

func TestIsWorkload(t *testing.T) {
	ownedBy := func(kind string) metav1.ObjectMeta {
		return metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Controller: new(true)}}}
	}
	for name, c := range map[string]struct {
		meta metav1.ObjectMeta
		want bool
	}{
		"bare":    {metav1.ObjectMeta{}, true},
		"replica": {ownedBy("ReplicaSet"), true},
		"daemon":  {ownedBy("DaemonSet"), false},
		"static":  {metav1.ObjectMeta{Annotations: map[string]string{corev1.MirrorPodAnnotationKey: "x"}}, false},
	} {
		if got := isWorkload(metav1.PartialObjectMetadata{ObjectMeta: c.meta}); got != c.want {
			t.Errorf("%s: %t, want %t", name, got, c.want)
		}
	}
}
