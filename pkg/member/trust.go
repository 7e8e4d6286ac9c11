// Package member is a hub's side of another cluster: the kubeconfig that reaches it, the account that
// joining makes there, and when its trust summary counts.
package member

import (
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/text"
)

// Lifetime is how long after renewing its Lease an aggregator counts as alive. A leader that fails to
// renew for that long stops.
const Lifetime = 10 * time.Second

// Term names the process that holds an aggregator's Lease.
func Term(lease *coordinationv1.Lease) string {
	return text.Line(fmt.Sprintf("%s/%d/%s", lease.Labels[v1alpha1.TermLabel],
		ptr.Deref(lease.Spec.LeaseTransitions, 0), ptr.Deref(lease.Spec.HolderIdentity, "")), 512)
}

// Witness decides whether a member's summary counts, by watching its Lease change. It compares no time of
// the member's with the hub's. The zero value has seen nothing.
type Witness struct {
	term    string
	renewal time.Time
	// looked is when the last look began, and alive a time since which the leader is known to have renewed.
	looked, alive time.Time
	census        *v1alpha1.CensusStatus
	// absent says why there is nothing to look at.
	absent string
}

// Saw takes in a look at the member that began at the hub's time at.
func (w *Witness) Saw(at time.Time, lease *coordinationv1.Lease, census *v1alpha1.CensusStatus) {
	var renewal time.Time
	if lease.Spec.RenewTime != nil {
		renewal = lease.Spec.RenewTime.Time
	}
	switch term := Term(lease); {
	case term != w.term || ptr.Deref(lease.Spec.HolderIdentity, "") == "":
		w.term, w.alive = term, time.Time{}
	case !renewal.Equal(w.renewal):
		// It was renewed at some time since the look before, which may be long ago.
		w.alive = w.looked
	}
	w.renewal, w.looked, w.census, w.absent = renewal, at, census, ""
}

// Missed records that the member's summary or its Lease could not be read, and why.
func (w *Witness) Missed(why string) { *w = Witness{absent: text.Line(why, v1alpha1.MaxMessage)} }

// Trust returns the summary if it counts at the hub's time now, or else why it does not.
func (w *Witness) Trust(now time.Time) v1alpha1.MemberTrust {
	switch c := w.census; {
	case w.absent != "":
		return v1alpha1.MemberTrust{Message: w.absent}
	case w.alive.IsZero() || now.Sub(w.alive) > Lifetime:
		return v1alpha1.MemberTrust{Message: "its aggregator has not been seen alive lately"}
	case c == nil || c.Term != w.term:
		return v1alpha1.MemberTrust{Message: "its present aggregator has not counted the nodes yet"}
	case min(c.Trusted, c.Failed, c.LeftOut) < 0 || int64(c.Trusted)+int64(c.Failed) > int64(c.Counted):
		return v1alpha1.MemberTrust{Message: "its count of nodes does not add up"}
	default:
		return v1alpha1.MemberTrust{Nodes: new(c.Census)}
	}
}

// Describe puts a member's trust in words.
func Describe(trust v1alpha1.MemberTrust) string {
	n := trust.Nodes
	if n == nil {
		return "trust is unknown: " + trust.Message
	}
	words := fmt.Sprintf("%d of %d nodes are attested", n.Trusted, n.Counted)
	if n.Failed > 0 {
		words += fmt.Sprintf(", %d failed", n.Failed)
	}
	if n.LeftOut > 0 {
		words += fmt.Sprintf(", leaving out %d joining or departing", n.LeftOut)
	}
	return words
}
