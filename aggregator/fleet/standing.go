package fleet

import (
	"time"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/verdict"
)

// Standing is how a node stands at this moment, whatever has been written so far. What it points to
// must not be changed.
type Standing struct {
	Verdict v1alpha1.Verdict
	v1alpha1.Finding
	// Fresh is true if this leader verified a quote that it asked for within two intervals. A grant
	// needs it: a new leader keeps a node Trusted for a while on its predecessor's word.
	Fresh bool
	// Acceptance is the weakest ground on which the enforcing policies accept the TPM.
	Acceptance v1alpha1.Acceptance
	// External is true if the verdict is another verifier's.
	External bool
	// Refusal says why the last evidence was refused, if it was.
	Refusal     *v1alpha1.Finding
	Enforcement v1alpha1.Enforcement

	Node       v1alpha1.NodeIdentity
	Enrollment *v1alpha1.Enrollment
	Policies   []v1alpha1.PolicyResult
	// Evidence is the last that this leader verified, or nil.
	Evidence *Evidence
	// Expires is when a Trusted verdict ends without further evidence.
	Expires time.Time
}

// Grants reports whether the node may be given something that needs trust.
func (s Standing) Grants() bool { return s.Verdict == v1alpha1.Trusted && s.Fresh && !s.External }

func absent(code reason.Code, message string) Standing {
	return Standing{Verdict: v1alpha1.Pending, Finding: v1alpha1.Finding{Reason: code, Message: message}}
}

// Standing returns how a node stands. One that is not known is Pending.
func (f *Fleet) Standing(name string) Standing {
	if !f.isLoaded() {
		return absent(reason.Unavailable, "this aggregator is not the active one, or is still starting")
	}
	n := f.lock(name, false)
	if n == nil {
		return absent(reason.NodeGone, "there is no such Node")
	}
	defer n.mu.Unlock()
	return f.standing(n)
}

// Standing returns how the node stands. It is Fresh only on a quote made over this very connection, so
// that a caller with nothing but the node's token cannot ride on another's.
func (l *Link) Standing() Standing {
	s := absent(reason.Superseded, "the connection has ended")
	l.with(func(n *node) {
		s = l.fleet.standing(n)
		s.Fresh = s.Fresh && s.Evidence.link == l
	})
	return s
}

// Holds reports whether an enforcing policy would hold a Node of this name and with these labels, and
// wants it tainted until it is verified.
func (f *Fleet) Holds(name string, labels map[string]string) bool {
	if !f.isLoaded() {
		return false
	}
	subject := &verdict.Node{Labels: labels}
	if n := f.lock(name, false); n != nil {
		subject.Previous = n.results
		n.mu.Unlock()
	}
	a := verdict.Assess(f.policies.Get(), subject)
	return a.Enforced && a.Action != v1alpha1.ActionLabel && !a.Released && labels[marks.Released] != "true"
}

func (f *Fleet) standing(n *node) Standing {
	d := f.decide(n)
	if d == nil {
		return absent(reason.NodeGone, "there is no such Node")
	}
	a := d.assessment
	return Standing{
		Verdict: d.verdict, Finding: d.finding, Acceptance: a.Acceptance, External: a.Enforced && !a.Quoted, Refusal: n.refusal, Enforcement: d.enforcement,
		Fresh: f.settings.Get().Timing.Fresh(n.quoted(), f.now()) && n.refusal == nil && !n.doubted() && !a.Awaiting,
		Node:  n.identity, Enrollment: n.enrollment.get(), Policies: a.Results, Evidence: n.evidence, Expires: d.expires,
	}
}
