package fleet

import (
	"bytes"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/verdict"
)

// enrol pins a node to the TPM that it has proved, if neither is taken, and keeps the Enrollment's
// status up to date. No policy accepts a TPM before its proof is stored, so trust never precedes the pin.
func (f *Fleet) enrol(ctx context.Context, n *node) error {
	if err := f.createEnrollment(ctx, n); err != nil {
		return fmt.Errorf("creating its Enrollment: %w", err)
	}
	n.mu.Lock()
	stored := n.enrollment.get()
	if stored == nil {
		n.mu.Unlock()
		return nil
	}
	next := stored.DeepCopy()
	f.describeEnrollment(n, next)
	n.mu.Unlock()

	if equality.Semantic.DeepEqual(&stored.Status, &next.Status) {
		return nil
	}
	if err := f.client.Status().Update(ctx, next); err != nil {
		return fmt.Errorf("writing its Enrollment: %w", err)
	}
	f.wroteEnrollment(n, stored, next)
	return nil
}

// proof returns what the node's present connection has proved, or nil. An agent that has gone must
// not bring back an Enrollment that an admin deleted.
func (n *node) proof() *v1alpha1.Proof {
	if n.evidence == nil || n.evidence.link != n.link {
		return nil
	}
	return n.evidence.Proof
}

func (f *Fleet) createEnrollment(ctx context.Context, n *node) error {
	n.mu.Lock()
	proof := n.proof()
	wanted := proof != nil && n.enrollment.get() == nil
	if wanted {
		_, revoked := f.pins.lookup(proof.EndorsementKey)
		wanted = !revoked && f.pins.reserve(n.name, proof.EndorsementKey)
	}
	n.mu.Unlock()
	if !wanted {
		return nil
	}
	enrollment := &v1alpha1.Enrollment{
		ObjectMeta: metav1.ObjectMeta{Name: n.name},
		Spec:       v1alpha1.EnrollmentSpec{EndorsementKey: proof.EndorsementKey, Approved: false},
	}
	err := f.client.Create(ctx, enrollment)
	if err != nil {
		n.mu.Lock()
		f.pins.set(n.name, n.enrollment.get())
		n.mu.Unlock()
		return err
	}
	f.log.Info("Enrolled a TPM", "node", n.name, "endorsementKey", proof.EndorsementKey)
	f.wroteEnrollment(n, nil, enrollment)
	return nil
}

func (f *Fleet) wroteEnrollment(n *node, base, result *v1alpha1.Enrollment) {
	result.ManagedFields = nil
	n.mu.Lock()
	defer n.mu.Unlock()
	n.enrollment.wrote(base, result)
	f.recheckAll(f.pins.set(n.name, n.enrollment.get()))
}

// describeEnrollment fills in the status of e, a copy of the node's Enrollment.
func (f *Fleet) describeEnrollment(n *node, e *v1alpha1.Enrollment) {
	key := e.Spec.EndorsementKey.Canonical()
	owner, revoked := f.pins.lookup(key)
	stored, shown := e.Proved(), n.proof()
	if stored == nil {
		e.Status.Proof, e.Status.Acceptance = nil, ""
	}
	if shown != nil && shown.EndorsementKey == key && owner == n.name &&
		(stored == nil || stored.Bank == "" && shown.Bank != "" || !bytes.Equal(stored.AttestationPublic, shown.AttestationPublic)) {
		e.Status.Proof = shown.DeepCopy()
	}
	d := f.decide(n)
	if d != nil && d.assessment.Enforced && n.present() != nil {
		// Judge the proof that is about to be stored, which saves a second write.
		e.Status.Acceptance = verdict.Assess(f.policies.Get(), &verdict.Node{Labels: n.present().Labels, Previous: n.results, Enrollment: e}).Acceptance
	}

	set := func(ready bool, code reason.Code, format string, args ...any) {
		e.Status.SetReady(e.Generation, ready, string(code), fmt.Sprintf(format, args...))
	}
	switch {
	case revoked:
		set(false, reason.Revoked, "the TPM is revoked")
	case owner != n.name:
		set(false, reason.TPMInUse, "the TPM belongs to node %s", owner)
	case n.refusal != nil && n.refusal.Reason == reason.TPMChanged:
		set(false, reason.TPMChanged, "%s; if its TPM was replaced, run `plinth approve %s --replace`", n.refusal.Message, n.name)
	case e.Proved() == nil && e.Spec.Approved:
		// Ready, so that automation which makes Enrollments ahead of their nodes does not wait for them.
		set(true, reason.AwaitingEvidence, "the key is approved; no node has proved to hold it yet")
	case e.Spec.Approved || e.Status.Acceptance != "":
		set(true, "Enrolled", "the node has proved to hold this TPM")
	default:
		set(false, reason.UnknownTPM, "nothing vouches for this TPM; if it is the node's own, run `plinth approve %s`", n.name)
	}
}
