package vaults

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/shares"
	"plinth.dev/plinth/pkg/unseal"
	"plinth.dev/plinth/pkg/wire"
	"plinth.dev/plinth/pkg/wrap"
)

const (
	// A seal changes nothing in a pod, so it takes polling to see one.
	holdInterval, unsealInterval = time.Second, 500 * time.Millisecond
	// patience is how long a server keeps its status while its agent or the aggregator restarts.
	patience = 15 * time.Second
)

// plan is what one pass decided.
type plan struct {
	vault  *v1alpha1.VaultUnseal
	status v1alpha1.VaultUnsealStatus
	offers map[wire.TargetID]*offer
	// The shares are plain, or else the encoded envelope.
	plain    shares.Set
	envelope []byte
}

// offer is one server that an agent is to look after.
type offer struct {
	node   string
	target wire.Target
	// holder is the node's key in the envelope.
	holder v1alpha1.KeyHash
	// refusal is why asking for the shares would be in vain.
	refusal error
}

// place is one server, before its shares are known.
type place struct {
	id   wire.TargetID
	node string
	unseal.Listener
	// address is where the aggregator itself would reach it.
	address string
	// fault keeps it from being given to an agent.
	fault error
}

// pass is one look at one VaultUnseal.
type pass struct {
	*keeper
	*tracked
	ctx   context.Context
	vault *v1alpha1.VaultUnseal
	now   time.Time

	faults   unseal.Faults
	tls      wire.VaultTLS
	envelope *wrap.Envelope
	// holders has the key of each node that can open the envelope.
	holders map[string]v1alpha1.KeyHash
	// seeksNode says that a change to any node may change the outcome.
	seeksNode bool
	// again is how soon time alone calls for another pass.
	again time.Duration
}

func (p *pass) run() *plan {
	next := &plan{vault: p.vault, status: *p.vault.Status.DeepCopy(), offers: map[wire.TargetID]*offer{}}
	p.forgetNodes()
	defer func() { p.watchAnyNode(p.seeksNode) }()
	var places []place
	if p.vault.Spec.Suspend {
		p.faults.Halt = reason.Errorf(reason.UnsealSuspended, "spec.suspend is true")
		p.stopKV()
	} else {
		p.tls, p.faults.Halt = unseal.TLS(p.vault, p.inputs)
		p.readEnvelope(next)
		if p.faults.Halt == nil && p.vault.Spec.External != nil {
			places = p.externalPlaces()
		} else if p.faults.Halt == nil {
			places, p.faults.Halt = p.podPlaces()
		}
		p.readPlain(next, places)
		next.status.Rewrap = p.rewrapStatus(next)
	}

	unheard := map[wire.TargetID]time.Time{}
	if p.faults.Halt != nil {
		// The servers stay listed, so that a hold outlasts the halt.
		for i := range next.status.Servers {
			s := &next.status.Servers[i]
			s.SeenUnsealed = p.seenUnsealed(p.idOf(s.Name, s.UID))
			describe(s, v1alpha1.StateUnknown, unseal.Finding(p.faults.Halt))
		}
	} else {
		next.status.Servers = nil
		for _, at := range places {
			next.status.Servers = append(next.status.Servers, p.serve(next, at, unheard))
		}
	}
	p.unheard = unheard
	unseal.Summarise(p.vault, &next.status, p.faults)
	return next
}

func (p *pass) idOf(server string, pod types.UID) wire.TargetID {
	return wire.TargetID{Namespace: p.vault.Namespace, VaultUnseal: p.vault.Name, Server: server, Pod: pod}
}

// serve offers a server to its agent, and returns its status.
func (p *pass) serve(next *plan, at place, unheard map[wire.TargetID]time.Time) v1alpha1.VaultServer {
	s := v1alpha1.VaultServer{Name: at.id.Server, UID: at.id.Pod, Node: at.node, SeenUnsealed: p.seenUnsealed(at.id)}
	if at.fault != nil {
		describe(&s, v1alpha1.StateUnknown, unseal.Finding(at.fault))
		return s
	}
	barred := p.barred(at.node)
	o := &offer{node: at.node, holder: p.holders[at.node], refusal: cmp.Or(barred, p.faults.Shares, p.wrappedFor(at))}
	o.target = p.target(at, s.SeenUnsealed)
	o.target.Grant = fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, p.vault.UID, " ", next.status.Shares.Revision, " ", next.envelope, reason.Of(o.refusal))))
	next.offers[at.id] = o

	report, heard := p.report(at)
	before := server(&p.vault.Status, at.id)
	if !heard {
		report = wire.VaultReport{State: v1alpha1.StateUnknown, Finding: v1alpha1.Finding{
			Reason: reason.AgentAbsent, Message: fmt.Sprintf("the agent on %s has not reported: is it running, with the vault feature on?", at.node),
		}}
		unheard[at.id] = cmp.Or(p.unheard[at.id], p.now)
		if left := patience - p.now.Sub(unheard[at.id]); left > 0 {
			p.again = min(cmp.Or(p.again, left), left)
			report.Finding = v1alpha1.Finding{Reason: reason.VaultStarting, Message: "waiting for the agent's report"}
			if before != nil && before.Node == at.node && before.State != v1alpha1.StateUnknown {
				report.State, report.Finding = before.State, v1alpha1.Finding{Reason: before.Reason, Message: before.Message}
			}
		}
	}
	switch {
	case report.State == v1alpha1.StateUnsealed && barred != nil:
		report.Finding = v1alpha1.Finding{Reason: reason.Unsealed, Message: unseal.Finding(fmt.Errorf("it would not be unsealed again: %w", barred)).Message}
	case report.State == v1alpha1.StateUnsealed:
		report.Finding = v1alpha1.Finding{Reason: reason.Unsealed}
	case barred != nil:
		report.Finding = unseal.Finding(barred)
	case o.refusal != nil && report.Reason == reason.AwaitingShares:
		report.Finding = unseal.Finding(o.refusal)
	}
	describe(&s, report.State, report.Finding)
	return s
}

func (p *pass) target(at place, seen v1alpha1.SeenUnsealed) wire.Target {
	spec := &p.vault.Spec
	target := wire.Target{
		ID: at.id, Container: at.Container, Port: at.Port, PlainHTTP: spec.TLS.Disabled, TLS: p.tls, Interval: unsealInterval,
	}
	if spec.External != nil {
		target.Interval, _ = time.ParseDuration(string(cmp.Or(spec.External.Interval, "2s"))) // the schema has checked it
	} else {
		target.Resume, target.SeenUnsealed = unseal.Resume(p.vault, at.id.Server), seen
		if spec.OnSeal != v1alpha1.OnSealUnseal {
			target.Hold, target.Interval = true, holdInterval
		}
	}
	return target
}

// barred says why a node is not one for these shares, or returns nil.
func (p *pass) barred(node string) error {
	if err := unseal.Entitled(&p.vault.Spec, p.standing(node)); err != nil {
		return err
	}
	if p.envelope != nil && p.holders[node] == "" {
		return reason.Errorf(reason.NotAHolder, "the shares are not wrapped to the TPM of %s: run `plinth unseal wrap %s -n %s --node %[1]s`", node, p.vault.Name, p.vault.Namespace)
	}
	return nil
}

// standing returns how a node stands, and has a change to that bring another pass.
func (p *pass) standing(node string) unseal.Node {
	p.mu.Lock()
	p.nodes[node] = true
	p.mu.Unlock()
	return standingOf(node, p.fleet.Standing(node))
}

// forgetNodes drops the nodes that mattered to earlier passes. Until this one knows which do, all do.
func (p *pass) forgetNodes() {
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.nodes)
	p.anyNode = true
}

func (p *pass) watchAnyNode(watch bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.anyNode = watch
}

func (p *pass) report(at place) (report wire.VaultReport, heard bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l := p.lines[at.node]; l != nil {
		report, heard = l.reports[at.id]
	}
	return report, heard
}

func (p *pass) seenUnsealed(id wire.TargetID) v1alpha1.SeenUnsealed {
	p.mu.Lock()
	defer p.mu.Unlock()
	seen, ok := p.seen[id]
	if before := server(&p.vault.Status, id); !ok && before != nil {
		return before.SeenUnsealed
	}
	return seen
}

// server returns a server's entry in a status, or nil.
func server(status *v1alpha1.VaultUnsealStatus, id wire.TargetID) *v1alpha1.VaultServer {
	if i := slices.IndexFunc(status.Servers, func(s v1alpha1.VaultServer) bool { return s.Name == id.Server && s.UID == id.Pod }); i >= 0 {
		return &status.Servers[i]
	}
	return nil
}

func describe(s *v1alpha1.VaultServer, state v1alpha1.SealState, finding v1alpha1.Finding) {
	s.State, s.Reason, s.Message = state, finding.Reason, finding.Message
}
