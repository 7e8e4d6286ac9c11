package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/verdict"
)

// decision is what holds of a node at one moment, beside what its past records.
type decision struct {
	assessment  *verdict.Assessment
	verdict     v1alpha1.Verdict
	finding     v1alpha1.Finding
	enforcement v1alpha1.Enforcement
	// expires is when a Trusted verdict ends, and wake when anything may change by itself; zero for never.
	expires, wake time.Time
}

// decide brings a node's verdict up to date. It returns nil for a name that no Node has had.
func (f *Fleet) decide(n *node) *decision {
	now, config := f.now(), f.settings.Get()
	f.notice(n, now)
	if n.identity.UID == "" {
		return nil
	}
	object, enrollment := n.present(), n.enrollment.get()
	f.refuse(n)
	subject := &verdict.Node{Gone: object == nil, Previous: n.results, Enrollment: enrollment, Refusal: n.refusal}
	if n.evidence != nil {
		subject.Claims, subject.Files = n.evidence.Claims, n.evidence.Files
	}
	if object != nil {
		subject.Labels = object.Labels
		n.window = verdict.Window(object.Labels, n.window, config.MaintenanceLimit, now)
	}
	if f.external != nil {
		subject.External = func(p *verdict.Policy) verdict.Statement {
			return n.unspent(f.external.Statement(p.Spec.External, n.name, now))
		}
	}
	a := verdict.Assess(f.policies.Get(), subject)
	n.results, n.ephemeral, n.doubtsExternal = a.Results, a.Ephemeral, false

	maintenance := n.window != nil && now.Before(n.window.Until.Time)
	d := &decision{assessment: a}
	n.state, d.wake = verdict.Next(n.state, verdict.Input{
		Now: now, Timing: config.Timing, Assessment: a, Quoted: n.quoted(), Doubt: n.doubt,
		Excused: !a.Enrolled || isDown(object) || maintenance || !config.Timing.Fresh(f.witness.besides(n.name), now),
	})
	d.verdict, d.finding, d.expires = n.state.Verdict, n.explain(a), d.wake
	n.raised = d.verdict == v1alpha1.Trusted && object != nil && (n.raised || verdict.Raised(object, f.taints))
	if d.verdict == v1alpha1.Trusted && subject.Claims != nil && a.Outcome == v1alpha1.Pass {
		n.lastTrusted = subject.Claims
	}

	d.enforcement = v1alpha1.Enforcement{
		Action: a.Action, Quarantine: a.Quarantine, Ephemeral: a.Ephemeral, Maintenance: n.window,
		Released: a.Released || subject.Labels[marks.Released] == "true",
	}
	f.allot(n, d, maintenance)
	if maintenance && (d.wake.IsZero() || n.window.Until.Time.Before(d.wake)) {
		d.wake = n.window.Until.Time
	}

	last := n.last
	n.last = d
	if last == nil || last.verdict != d.verdict || last.finding != d.finding || last.assessment.Acceptance != a.Acceptance {
		f.announce(n)
		// Whoever asked may not be a worker, and a passing failure must not go unwritten.
		f.Recheck(n.name)
	}
	if n.link != nil && (last == nil || !slices.Equal(last.assessment.Runtimes, a.Runtimes)) {
		n.requote()
	}
	return d
}

// announce tells the node's agent and the watchers that its standing has changed.
func (f *Fleet) announce(n *node) {
	if n.link != nil {
		n.link.conn.Notify()
	}
	f.queue.AddWithOpts(stepAnnounce.options(), task{n.name, stepAnnounce})
}

// refuse works out whether the node's TPM or its last evidence is refused.
func (f *Fleet) refuse(n *node) {
	var pinned v1alpha1.KeyHash
	if e := n.enrollment.get(); e != nil {
		pinned = e.Spec.EndorsementKey.Canonical()
	}
	key := cmp.Or(n.key, pinned)
	owner, revoked := f.pins.lookup(key)
	// Showing another TPM is no way out of a revocation.
	_, pinRevoked := f.pins.lookup(pinned)

	before := n.refusal
	switch {
	case revoked:
		n.refusal = findingf(reason.Revoked, "the node's TPM (endorsement key %s) is revoked", key.Short())
	case pinRevoked:
		n.refusal = findingf(reason.Revoked, "the node is pinned to a revoked TPM (endorsement key %s), and now holds %s", pinned.Short(), key.Short())
	case n.evidence != nil && n.evidence.Fault != nil:
		n.refusal = n.evidence.Fault
	case n.key != "" && owner != "" && owner != n.name:
		n.refusal = findingf(reason.TPMInUse, "the node's TPM (endorsement key %s) belongs to node %s", key.Short(), owner)
	case pinned != "" && key != pinned && (n.evidence != nil || before != nil):
		n.refusal = findingf(reason.TPMChanged, "the node is pinned to endorsement key %s, but holds %s", pinned.Short(), key.Short())
	case n.evidence != nil || before != nil && slices.Contains(identityFaults, before.Reason):
		n.refusal = nil
	}
	if n.refusal != nil && !equality.Semantic.DeepEqual(before, n.refusal) {
		refusals.WithLabelValues(string(n.refusal.Reason)).Inc()
		f.announce(n)
	}
}

// identityFaults follow from stored objects, so they can end without new evidence.
var identityFaults = []reason.Code{reason.Revoked, reason.TPMInUse, reason.TPMChanged}

func findingf(code reason.Code, format string, args ...any) *v1alpha1.Finding {
	return &v1alpha1.Finding{Reason: code, Message: fmt.Sprintf(format, args...)}
}

// unspent voids an external verdict that cannot be newer than the node's last reboot or failure. Such
// a verdict names no boot and no time of issue, so its expiry is all that orders it.
func (n *node) unspent(s verdict.Statement) verdict.Statement {
	spent := &n.identity.ExternalSpent
	later := *spent == nil || s.Expires.Unix() > (*spent).Unix()
	if later && !s.Expires.IsZero() && (n.doubtsExternal || s.Outcome == v1alpha1.Fail) {
		*spent, later = new(metav1.Unix(s.Expires.Unix(), 0)), false
	}
	if n.present() == nil && s.Outcome == v1alpha1.Pass {
		return verdict.Statement{Outcome: v1alpha1.Unknown, Finding: *findingf(reason.NodeGone, "the Node was deleted")}
	}
	if !later && s.Outcome == v1alpha1.Pass {
		return verdict.Statement{Outcome: v1alpha1.Unknown, Finding: *findingf(reason.Rebooted,
			"the external verdict is no newer than the node's last reboot, registration or failure")}
	}
	return s
}

// explain returns the reason for the verdict. Where that is a lack of evidence, and the agent has said
// why it has none, its word is the better one to show.
func (n *node) explain(a *verdict.Assessment) v1alpha1.Finding {
	lacking := n.state.Verdict == v1alpha1.Stale || n.state.Verdict == v1alpha1.Pending && (n.evidence == nil || n.doubted())
	if !lacking || !a.Quoted || n.link == nil {
		return n.state.Finding
	}
	for _, problem := range n.self.Problems {
		if problem.Reason != reason.NoEventLog && problem.Reason != reason.NoIMALog {
			return v1alpha1.Finding{Reason: problem.Reason, Message: "the agent reports: " + problem.Message}
		}
	}
	return n.state.Finding
}

// witnesses remembers the last two nodes that were heard from, which is enough to tell any node
// whether another has been.
type witnesses struct {
	mu     sync.Mutex
	latest string
	// at is when latest was heard, and before when the last node other than it was.
	at, before time.Time
}

func (w *witnesses) heard(node string, at time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if node != w.latest {
		w.latest, w.before = node, w.at
	}
	w.at = at
}

func (w *witnesses) besides(node string) time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	if node == w.latest {
		return w.before
	}
	return w.at
}
