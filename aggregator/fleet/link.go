package fleet

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/policy"
	"plinth.dev/plinth/pkg/reason"
)

// Conn is a connection to a node's agent. None of its methods may block or call the fleet.
type Conn interface {
	// Requote asks for a quote now.
	Requote()
	// Notify says that the node's Standing has changed.
	Notify()
	// Refuse ends the connection.
	Refuse(cause error)
}

// Evidence is the outcome of one challenge. It is never changed once published.
type Evidence struct {
	// At is when the challenge was sent.
	At time.Time
	// Proof is of the TPM that answered. It is nil if the fault came before that was shown.
	Proof *v1alpha1.Proof
	// Either Fault is set, or Claims and Files are.
	Fault  *v1alpha1.Finding
	Claims *v1alpha1.Claims
	Files  policy.FileResults
	// Kernel remembers whose IMA log was last read, for the node's next connection. It may be nil.
	Kernel *policy.Files
	// BootID and Fingerprint are self-reported.
	BootID, Fingerprint string

	link *Link
}

// Link is what one authenticated connection may tell the fleet and ask of it. Once another has taken
// its place, what it tells is ignored.
type Link struct {
	fleet *Fleet
	node  *node
	conn  Conn
}

// Attach makes conn the node's one connection. uid is the Node's according to the caller's token.
func (f *Fleet) Attach(name string, uid types.UID, conn Conn) (*Link, error) {
	n := f.lock(name, false)
	if n == nil {
		return nil, reason.Errorf(reason.NodeGone, "there is no Node %s", name)
	}
	defer n.mu.Unlock()
	f.decide(n)
	switch object := n.object.get(); {
	case object == nil || object.UID != uid:
		return nil, reason.Errorf(reason.NodeGone, "the token is for another registration of Node %s than the present one", name)
	case n.present() == nil:
		return nil, reason.Errorf(reason.Unavailable, "the last Node named %s is still being cleared away", name)
	case !n.dials.Allow():
		return nil, reason.Errorf(reason.RateLimited, "node %s connects more than once a second", name)
	}
	n.disconnect(reason.Errorf(reason.Superseded, "another agent has connected for node %s", name))
	n.link = &Link{fleet: f, node: n, conn: conn}
	return n.link, nil
}

func (n *node) disconnect(cause error) {
	if n.link != nil {
		n.link.conn.Refuse(cause)
		n.link = nil
	}
}

func (n *node) requote() {
	if n.link != nil {
		n.link.conn.Requote()
	}
}

// with calls use under the node's lock, if this is still its connection.
func (l *Link) with(use func(n *node)) {
	l.node.mu.Lock()
	defer l.node.mu.Unlock()
	if l.node.link == l {
		use(l.node)
	}
}

// Detach says that the connection has ended. The verdict lasts until its evidence expires.
func (l *Link) Detach() {
	l.with(func(n *node) { n.link = nil })
}

// Enrollment returns the node's, or nil. It must not be changed.
func (l *Link) Enrollment() (e *v1alpha1.Enrollment) {
	l.with(func(n *node) { e = n.enrollment.get() })
	return e
}

// Runtimes returns the terms that the node's IMA log must be read against.
func (l *Link) Runtimes() (runtimes []*policy.Runtime) {
	l.with(func(n *node) {
		if n.last != nil {
			runtimes = n.last.assessment.Runtimes
		}
	})
	return runtimes
}

// Report takes in what the agent says of its node, already cut to the API's bounds.
func (l *Link) Report(self v1alpha1.SelfReported) {
	l.with(func(n *node) {
		if !equality.Semantic.DeepEqual(&n.self, &self) {
			n.self = self
			l.fleet.recheckAfter(n.name, n.chatterDelay())
		}
	})
}

// chatterDelay returns how long to wait before storing another self-reported change.
func (n *node) chatterDelay() time.Duration {
	if n.chatter.Allow() {
		return 0
	}
	return time.Duration(float64(time.Second) / float64(n.chatter.Limit()))
}

// Glimpse takes in a true quote whose IMA log is still on its way. If it shows another boot, the old
// verdict must not stand for as long as the agent cares to take.
func (l *Link) Glimpse(claims *v1alpha1.Claims, at time.Time) {
	l.with(func(n *node) {
		if n.claims != nil && !equality.Semantic.DeepEqual(n.claims, claims) {
			n.suspect(at, reason.Rebooted, "the node's TPM shows another boot, which is being verified")
			l.fleet.decide(n)
		}
	})
}

// Publish takes in the outcome of a challenge.
func (l *Link) Publish(e *Evidence) {
	e.link = l
	f := l.fleet
	l.with(func(n *node) {
		last, now, timing := n.evidence, f.now(), f.settings.Get().Timing
		settled := last != nil && n.last != nil && timing.Fresh(last.At, now) && !n.doubted() &&
			slices.Contains([]v1alpha1.Verdict{v1alpha1.Trusted, v1alpha1.Unmanaged}, n.last.verdict)
		n.evidence = e
		if e.Fault == nil {
			f.witness.heard(n.name, now)
		}
		if settled && e.repeats(last) {
			// Nearly every quote ends here, with nothing to decide or to write.
			return
		}
		if e.Proof != nil && e.Proof.EndorsementKey != n.key {
			n.key = e.Proof.EndorsementKey
			f.pins.show(n.name, n.key)
		}
		if e.Claims != nil {
			n.claims = e.Claims
		}
		f.decide(n)
		f.announce(n)
		f.Recheck(n.name)
	})
}

func (e *Evidence) repeats(last *Evidence) bool {
	return e.Fault == nil && e.link == last.link && e.Claims == last.Claims && e.Proof == last.Proof &&
		e.Fingerprint == last.Fingerprint && e.Files.Equal(last.Files)
}
