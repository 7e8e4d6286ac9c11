package fleet

import (
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/text"
	"plinth.dev/plinth/pkg/verdict"
)

// node is all that is known of one node's name. Its Node may not exist.
type node struct {
	name string
	// dials bounds how often its agent may connect, and chatter how often what it says of itself is stored.
	dials, chatter *rate.Limiter

	mu      sync.Mutex // guards everything below; never held across I/O
	dropped bool

	object     tracked[corev1.Node, *corev1.Node]
	report     tracked[v1alpha1.NodeReport, *v1alpha1.NodeReport]
	enrollment tracked[v1alpha1.Enrollment, *v1alpha1.Enrollment]

	link *Link
	// evidence is the last that this leader verified, or nil.
	evidence *Evidence

	past
	// last is the latest decision.
	last *decision
	// unmarkable is true while the Node cannot be patched, which must not hold back its report.
	unmarkable bool
	// retiring is true while we delete the report ourselves, which is not an admin's word.
	retiring bool
}

// past is what a node carries from one decision to the next, and through its report to the next leader.
type past struct {
	identity v1alpha1.NodeIdentity
	state    verdict.State
	doubt    verdict.Doubt
	// raised is true once the Node has been seen with the marks of its Trusted verdict.
	raised bool
	// doubtsExternal is true until the external verdict that predates a reboot is noted as spent.
	doubtsExternal bool

	ephemeral   bool
	results     []v1alpha1.PolicyResult
	key         v1alpha1.KeyHash
	refusal     *v1alpha1.Finding
	claims      *v1alpha1.Claims
	lastTrusted *v1alpha1.Claims
	self        v1alpha1.SelfReported
	window      *v1alpha1.MaintenanceWindow
}

func newNode(name string) *node {
	return &node{name: name, dials: rate.NewLimiter(1, 20), chatter: rate.NewLimiter(rate.Every(5*time.Second), 10)}
}

// restore takes up where the last leader stopped.
func (f *Fleet) restore() {
	var holders []verdict.Claim
	var managed []string
	for _, n := range f.all() {
		n.mu.Lock()
		if report := n.report.get(); report != nil && report.Status.Verdict != "" {
			n.past = pastOf(&report.Status)
			f.pins.show(n.name, n.key)
			holds := report.Status.Enforcement.Withdrawal == v1alpha1.WithdrawalActive
			if holds {
				holders = append(holders, n.claim())
			}
			if holds || n.state.Verdict != v1alpha1.Unmanaged && n.identity.Gone == nil {
				managed = append(managed, n.name)
			}
		}
		// A Node is marked before its report is written, and the last leader may have died in between.
		if object := n.object.get(); object != nil && object.Labels[marks.Trusted] == "false" && n.state.Verdict != v1alpha1.Untrusted {
			n.state = verdict.State{Verdict: v1alpha1.Untrusted, Since: f.now(), Finding: v1alpha1.Finding{
				Reason: reason.AwaitingEvidence, Message: "the node was marked Untrusted, and has not passed since"}}
		}
		n.mu.Unlock()
	}
	f.budget.restore(holders, managed)
	f.resizeBudget()
}

func pastOf(status *v1alpha1.NodeReportStatus) past {
	p := past{
		identity: status.Node, state: verdict.Restore(status), raised: status.Verdict == v1alpha1.Trusted,
		ephemeral: status.Enforcement.Ephemeral, results: status.Policies, key: status.EndorsementKey, refusal: status.Refusal,
		claims: status.Claims, lastTrusted: status.LastTrusted, self: status.SelfReported, window: status.Enforcement.Maintenance,
	}
	if p.lastTrusted == nil && len(p.results) > 0 && p.results[0].Mode == v1alpha1.Enforce && p.results[0].Outcome == v1alpha1.Pass && status.Verdict != v1alpha1.Untrusted {
		p.lastTrusted = p.claims
	}
	return p
}

// forget acts on an admin's deleting a node's report: its slot is free, and policies that only kept it
// let go. While its Node exists the verdict stands, since only a passing quote ends Untrusted.
func (f *Fleet) forget(n *node) {
	n.results = nil
	f.recheckAll(f.budget.forget(n.name))
	if n.object.get() == nil {
		f.reset(n)
	}
}

// reset makes the node's name one that was never seen.
func (f *Fleet) reset(n *node) {
	n.past, n.evidence, n.last = past{}, nil, nil
	f.pins.show(n.name, "")
}

// notice compares the Node with the registration and the boot that the node's past is about.
func (f *Fleet) notice(n *node, now time.Time) {
	object, id := n.object.get(), &n.identity
	if id.UID != "" && id.Gone == nil && (object == nil || object.UID != id.UID) {
		id.Gone, n.raised = new(metav1.NewTime(now).Rfc3339Copy()), false
		n.disconnect(reason.Errorf(reason.NodeGone, "Node %s was deleted", n.name))
		n.suspect(now, reason.NodeGone, "the Node was deleted")
	}
	if object == nil || id.Gone != nil && n.leaves(now) != (leaving{}) {
		// What goes with the old Node must be gone before a new one takes its name.
		return
	}

	bootID := text.Line(object.Status.NodeInfo.BootID, 64)
	switch {
	case id.Gone != nil:
		n.suspect(now, reason.AwaitingEvidence, "the Node was registered again, and has not been verified since")
		n.doubtsExternal = true
	case id.UID == "" || id.BootID == "" || bootID == "" || bootID == id.BootID:
	case n.evidence != nil && n.evidence.BootID == bootID:
		// The agent was quicker than the kubelet, and its quote is of this boot already.
	default:
		n.suspect(now, reason.Rebooted, "the node rebooted, and has not been verified since")
		n.doubtsExternal = true
	}
	id.UID, id.Gone = object.UID, nil
	if bootID != "" {
		id.BootID = bootID
	}
	id.Pin = ""
	if e := n.enrollment.get(); e != nil {
		id.Pin = e.Spec.EndorsementKey.Canonical()
	}

	if n.raised && !verdict.Raised(object, f.taints) {
		n.raised = false
		if !n.doubted() {
			n.suspect(now, reason.Changed, "the node's trusted marks were taken off, as its agent does on a reboot or a changed PCR; it has not been verified since")
		}
	}
}

// suspect makes every quote asked for before at count for nothing, and asks for a new one.
func (n *node) suspect(at time.Time, code reason.Code, message string) {
	if at.After(n.doubt.At) {
		n.doubt = verdict.Doubt{Finding: v1alpha1.Finding{Reason: code, Message: message}, At: at}
	}
	n.requote()
}

func (n *node) quoted() time.Time {
	if n.evidence == nil {
		return time.Time{}
	}
	return n.evidence.At
}

func (n *node) doubted() bool { return n.doubt.At.After(n.quoted()) }

// present returns the Node if it is the one that the node's past is about.
func (n *node) present() *corev1.Node {
	if n.identity.Gone != nil {
		return nil
	}
	return n.object.get()
}

func (n *node) claim() verdict.Claim {
	return verdict.Claim{Node: n.name, Silent: n.state.Reason == reason.Silent, Since: n.state.Since}
}
