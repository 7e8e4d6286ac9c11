package testbed

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/machine"
	"plinth.dev/plinth/e2e/process"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/sampleboot"
	"plinth.dev/plinth/pkg/trial"
)

const (
	// PolicyName names the testbed's TrustPolicy.
	PolicyName = "workers"
	// RootsName names the ConfigMap that holds the CA of machine.Certified TPMs.
	RootsName = "tpm-roots"
)

// Policy returns the testbed's TrustPolicy. It holds every node to Secure Boot and to sampleboot.Good.
func Policy() *v1alpha1.TrustPolicy {
	return &v1alpha1.TrustPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: PolicyName},
		Spec: v1alpha1.TrustPolicySpec{
			Mode:        v1alpha1.Enforce,
			Endorsement: &v1alpha1.Endorsement{CABundle: &v1alpha1.ConfigMapRef{ConfigMap: RootsName}},
			Boot:        &v1alpha1.BootPolicy{SecureBoot: true, Allowed: []v1alpha1.PCRSet{PCRSet(sampleboot.Good)}},
		},
	}
}

// PCRSet pins a boot's PCRs 4, 7, 8 and 9.
func PCRSet(boot sampleboot.Boot) v1alpha1.PCRSet { return trial.PCRSet(boot) }

func (bed *Testbed) publishRoots(ctx context.Context) error {
	roots, err := machine.Roots(ctx)
	if err != nil {
		return err
	}
	return bed.Client.Create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: RootsName}, Data: map[string]string{"ca.crt": string(roots)},
	})
}

// Approve writes an approved Enrollment for the node's present TPM, as automation would.
func (n *Node) Approve(ctx context.Context) error {
	key, err := n.Machine.EndorsementKey()
	if err != nil {
		return err
	}
	return n.bed.Apply(ctx, fmt.Sprintf(
		"{apiVersion: %s, kind: Enrollment, metadata: {name: %q}, spec: {endorsementKey: %q, approved: true}}", v1alpha1.GroupVersion, n.Name, key))
}

// AwaitVerdict waits until a node's report has the verdict, for one of the reasons if any are given. If
// the Node exists, the report must be about its present registration and boot, and its label must agree.
func (bed *Testbed) AwaitVerdict(ctx context.Context, name string, verdict v1alpha1.Verdict, reasons ...reason.Code) (report *v1alpha1.NodeReport, err error) {
	err = process.Poll(ctx, fmt.Sprintf("%s to be %s %v", name, verdict, reasons), func(ctx context.Context) error {
		report = &v1alpha1.NodeReport{}
		if err := bed.Client.Get(ctx, client.ObjectKey{Name: name}, report); err != nil {
			return err
		}
		status := report.Status
		if status.Verdict != verdict || len(reasons) > 0 && !slices.Contains(reasons, status.Reason) {
			return fmt.Errorf("it is %s (%s): %s", status.Verdict, status.Reason, status.Message)
		}
		var node corev1.Node
		if err := bed.Client.Get(ctx, client.ObjectKey{Name: name}, &node); err != nil {
			return client.IgnoreNotFound(err)
		}
		if status.Node.UID != node.UID || status.Node.BootID != node.Status.NodeInfo.BootID {
			return fmt.Errorf("the report is about Node %s, boot %s, and not %s, boot %s", status.Node.UID, status.Node.BootID, node.UID, node.Status.NodeInfo.BootID)
		}
		want := map[v1alpha1.Verdict]string{v1alpha1.Trusted: "true", v1alpha1.Untrusted: "false"}[verdict]
		if label := node.Labels[marks.Trusted]; label != want {
			return fmt.Errorf("the Node's trusted label is %q", label)
		}
		return nil
	})
	return report, err
}
