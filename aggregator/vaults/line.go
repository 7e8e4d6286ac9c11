package vaults

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"

	"plinth.dev/plinth/aggregator/agents"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/text"
	"plinth.dev/plinth/pkg/unseal"
	"plinth.dev/plinth/pkg/wire"
)

// line is one agent's connection.
type line struct {
	peer *agents.Peer
	node string
	wake chan struct{}
	// missed is set when a report was dropped. Its server may be offered again before the agent has heard
	// that it was not, and only an assignment makes the agent repeat itself.
	missed atomic.Bool

	// keeper.mu guards the rest.
	reports map[wire.TargetID]wire.VaultReport
	// refused has the last refusal on record for each server, so that asking again writes nothing.
	refused map[wire.TargetID]string
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (k *keeper) connect(peer *agents.Peer) {
	l := &line{
		peer: peer, node: peer.Node(), wake: make(chan struct{}, 1),
		reports: map[wire.TargetID]wire.VaultReport{}, refused: map[wire.TargetID]string{},
	}
	peer.OnUnseal(func(m *wire.UnsealRequest) {
		switch {
		case m.Ask != nil:
			go k.answer(l, *m.Ask)
		case m.Rewrapped != nil:
			k.rewrapped(l, m.Rewrapped)
		default:
			k.reported(l, m.Reports)
		}
	})
	k.mu.Lock()
	select {
	case <-peer.Done(): // it has lost a race with the node's other connection
	default:
		k.lines[l.node] = l
	}
	k.mu.Unlock()
	k.nodeChanged(l.node)
	go func() {
		k.assign(l)
		k.mu.Lock()
		if k.lines[l.node] == l {
			delete(k.lines, l.node)
		}
		k.mu.Unlock()
		k.nodeChanged(l.node)
	}()
}

// wakeLines has the agents that a plan names told of any change. The caller holds k.mu.
func (k *keeper) wakeLines(p *plan) {
	for _, o := range p.offers {
		if l := k.lines[o.node]; l != nil {
			signal(l.wake)
		}
	}
}

// assign keeps the agent's assignment up to date until the connection ends.
func (k *keeper) assign(l *line) {
	var sent *wire.Assignment
	proved := false
	for {
		node := standingOf(l.node, l.peer.Standing())
		// A quote that is late must not take back a client certificate: losing trust does.
		proved = proved || node.Fresh
		node.Fresh = proved
		if next := k.assignment(l, node); l.missed.Swap(false) || !reflect.DeepEqual(next, sent) {
			if l.peer.Send(&wire.ToAgent{Unseal: &wire.UnsealReply{Assignment: next}}) != nil {
				return
			}
			sent = next
		}
		select {
		case <-l.wake:
		case <-l.peer.Done():
			return
		}
	}
}

func (k *keeper) assignment(l *line, node unseal.Node) *wire.Assignment {
	k.mu.Lock()
	defer k.mu.Unlock()
	var targets []wire.Target
	for _, t := range k.vaults {
		for _, o := range t.plan.offers {
			if o.node != l.node {
				continue
			}
			target := o.target
			if unseal.Grants(&t.plan.vault.Spec, node) != nil {
				target.TLS.Certificate, target.TLS.Key = nil, nil
			}
			targets = append(targets, target)
		}
	}
	maps.DeleteFunc(l.reports, func(id wire.TargetID, _ wire.VaultReport) bool { _, o := k.offered(l, id); return o == nil })
	maps.DeleteFunc(l.refused, func(id wire.TargetID, _ string) bool { _, o := k.offered(l, id); return o == nil && id.Server != "" })
	return &wire.Assignment{Targets: ration(targets)}
}

// ration returns as many targets as an agent takes, in a stable order. Namespaces take turns, so that no
// tenant can crowd out another's Vault, and in each the pods come before the external servers.
func ration(targets []wire.Target) []wire.Target {
	slices.SortFunc(targets, func(a, b wire.Target) int {
		return cmp.Or(cmp.Compare(b.ID.Pod, a.ID.Pod), cmp.Compare(a.ID.Owner(), b.ID.Owner()), cmp.Compare(a.ID.Server, b.ID.Server))
	})
	turn, taken := map[wire.TargetID]int{}, map[string]int{}
	for _, target := range targets {
		turn[target.ID] = taken[target.ID.Namespace]
		taken[target.ID.Namespace]++
	}
	slices.SortStableFunc(targets, func(a, b wire.Target) int { return cmp.Compare(turn[a.ID], turn[b.ID]) })
	return targets[:min(len(targets), wire.MaxTargets)]
}

// offered returns a server's VaultUnseal if there is one, and its offer if that is to this line's node.
// The caller holds k.mu.
func (k *keeper) offered(l *line, id wire.TargetID) (*tracked, *offer) {
	t := k.vaults[vaultOf(id)]
	if t == nil {
		return nil, nil
	}
	if o := t.plan.offers[id]; o != nil && o.node == l.node {
		return t, o
	}
	return t, nil
}

func vaultOf(id wire.TargetID) types.NamespacedName {
	return types.NamespacedName{Namespace: id.Namespace, Name: id.VaultUnseal}
}

// reported takes an agent's word, for its own servers only.
func (k *keeper) reported(l *line, reports []wire.VaultReport) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, report := range reports {
		t, o := k.offered(l, report.ID)
		if o == nil {
			l.missed.Store(true)
			continue
		}
		report = bounded(report)
		// The next resume is numbered above every pod's record, so one that is made up could leave it no number.
		report.SeenUnsealed.Resume = min(report.SeenUnsealed.Resume, max(o.target.Resume, o.target.SeenUnsealed.Resume))
		l.reports[report.ID] = report
		if report.SeenUnsealed.ContainerID != "" {
			t.seen[report.ID] = report.SeenUnsealed
		}
		if o.refusal == nil && len(report.Wrong) > 0 && report.WrongIn == t.plan.status.Shares.Revision {
			t.wrong, t.wrongIn = report.Wrong, report.WrongIn
		}
		if o.refusal == nil && report.Reason == reason.SharesRejected {
			t.kv.refresh()
		}
		k.enqueue(vaultOf(report.ID), gather)
	}
}

// reportable is what an agent can say. The last are the refusals that it repeats.
var reportable = []reason.Code{
	reason.Unsealed, reason.VaultStarting, reason.VaultUnreachable, reason.VaultTLSFailed, reason.VaultFailed, reason.PlainHTTP,
	reason.TLSInvalid, reason.NotInitialized, reason.AutoSeal, reason.SealMigration, reason.HeldSealed, reason.AwaitingShares,
	reason.TooFewShares, reason.SharesRejected, reason.RaftJoining, reason.RaftJoinStuck, reason.UnwrapFailed,
	reason.EvidenceNotFresh, reason.PodRefused, reason.Unavailable,
}

// bounded makes a report fit for a status, whatever the node sent.
func bounded(r wire.VaultReport) wire.VaultReport {
	if r.State != v1alpha1.StateUnsealed && r.State != v1alpha1.StateSealed {
		r.State = v1alpha1.StateUnknown
	}
	if !slices.Contains(reportable, r.Reason) {
		// The aggregator knows best why it refuses now.
		r.Finding = v1alpha1.Finding{Reason: reason.AwaitingShares, Message: "the agent is waiting for the shares"}
	}
	r.Message = text.Line(r.Message, v1alpha1.MaxMessage)
	r.SeenUnsealed.ContainerID = text.Line(r.SeenUnsealed.ContainerID, 256)
	r.WrongIn = text.Line(r.WrongIn, 32)
	r.Wrong = slices.Clone(r.Wrong[:min(len(r.Wrong), wire.MaxWrong)])
	for i, name := range r.Wrong {
		r.Wrong[i] = text.Line(name, wire.MaxShareName)
	}
	return r
}
