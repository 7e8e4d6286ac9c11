package propagations

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"

	"plinth.dev/plinth/aggregator/applier"
	"plinth.dev/plinth/aggregator/members"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/propagation"
)

// pullDelay gathers a member's edits, and so bounds how often it can make the hub look.
const pullDelay = 50 * time.Millisecond

// What a member may have written on the hub through one target: a burst, and then so many bytes a second.
// Each write stays in the hub's etcd until the next compaction.
const (
	inflowBurst = 2 * propagation.MaxPulledBytes
	inflowRate  = 128 << 10
)

// target is what the passes over one key hand on. Only they use it, one at a time.
type target struct {
	key
	owner  *tracked
	member *members.Member
	// hub writes statuses.
	hub *apply.View

	// sent holds the Secrets that may be on the member, by the hub's own account. It is whole only once
	// sentKnown is set, since an earlier leader may have sent others.
	sent      map[apply.Ref]bool
	sentKnown bool
	statuses  map[apply.Ref]*carried
	inflow    *rate.Limiter
	// stale is the size of the pulled copies that are kept although they are not up to date.
	stale int

	// A pull reads from view, which is for link and plan, and writes to inbound.
	link      *members.Link
	plan      *propagation.Plan
	view      *apply.View
	selection *propagation.Selection
	renderer  propagation.Renderer
	inbound   *apply.Cluster
}

// pass is one run over a target.
type pass struct {
	*target
	found     *finding
	cluster   *v1alpha1.MemberCluster
	placement v1alpha1.Placement
	decision  propagation.Decision
	// wanted is false if all the copies are to go.
	wanted bool
	// link is nil if offline says why.
	link    *members.Link
	offline error
	// copies is nil if it is not known what is wanted.
	copies *propagation.Copies
	// refusals are what this target alone goes without. retry is set if time may mend one.
	refusals []propagation.Refusal
	retry    bool
}

func (c *controller) plan(ctx context.Context, k key) (*applier.Pass, error) {
	t, m := c.get(k.propagation), c.members.Get(k.cluster)
	if t == nil || m == nil {
		c.drop(k)
		return nil, nil
	}
	p := &pass{found: t.found.Load(), cluster: m.Object()}
	if p.found == nil || !applier.Claimed(p.cluster) && p.cluster.DeletionTimestamp == nil {
		return nil, nil // The collector and the registry each ask for a pass when they are ready.
	}
	p.placement, _ = m.Placement(k.propagation, k.direction)
	p.wanted = p.found.object.DeletionTimestamp == nil && propagation.Selects(&p.found.object.Spec, p.cluster, k.direction)
	if !p.wanted && len(p.placement.Kinds) == 0 {
		c.drop(k)
		return nil, nil
	}
	p.target = c.target(k, t, m)
	p.link, p.offline = m.Link()
	p.decision = propagation.Decide(p.found.object.Spec.Trust, p.trust(), p.placement, time.Now())
	if p.decision.Again > 0 {
		c.loop.EnqueueAfter(k, p.decision.Again)
	}
	p.render()
	if err := p.noteDecision(ctx); err != nil {
		p.post(&outcome{Outcome: applier.Outcome{Failure: err.Error()}})
		return nil, err
	}
	if k.direction == v1alpha1.Push && p.link == nil {
		return nil, p.finishOffline()
	}
	return p.deliver(ctx)
}

func (c *controller) target(k key, t *tracked, m *members.Member) *target {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.targets[k]; old == nil || old.owner != t || old.member != m {
		old.close()
		c.targets[k] = &target{key: k, owner: t, member: m, hub: c.observer.View(func() {}), sent: map[apply.Ref]bool{},
			inflow: rate.NewLimiter(inflowRate, inflowBurst)}
	}
	return c.targets[k]
}

// drop forgets a target. Whatever it still has was abandoned.
func (c *controller) drop(k key) {
	c.mu.Lock()
	old := c.targets[k]
	delete(c.targets, k)
	c.mu.Unlock()
	old.close()
	placed := false
	if m := c.members.Get(k.cluster); m != nil {
		_, placed = m.Placement(k.propagation, k.direction)
		m.Unplace(k.propagation, k.direction)
	}
	if t := c.get(k.propagation); t != nil && (placed || old != nil) {
		t.outcomes.Delete(k)
		t.outcomeChanged()
	}
}

func (t *target) close() {
	if t != nil && t.view != nil {
		t.view.Close()
	}
}

func (p *pass) trust() v1alpha1.MemberTrust {
	if p.link == nil {
		return v1alpha1.MemberTrust{Message: p.offline.Error()}
	}
	return p.link.Trust()
}

// render works out the copies. Nothing is read from a member while the gate is shut, so one below it can
// neither change nor delete what the hub has from it.
func (p *pass) render() {
	t := p.target
	switch plan := p.found.plan; {
	case !p.wanted || plan == nil:
	case p.direction == v1alpha1.Push:
		p.copies = p.owner.renderer.Render(p.found.selection, p.cluster, p.direction)
	case p.link != nil && p.decision.Open:
		if t.link != p.link || t.plan != plan {
			if t.view != nil {
				defer t.view.Close()
			}
			t.link, t.plan, t.view = p.link, plan, p.link.Observer.View(func() { t.owner.loop.EnqueueAfter(t.key, pullDelay) })
		}
		t.selection = plan.Select(p.direction, t.view, nil, t.selection)
		p.copies = t.renderer.Render(t.selection, p.cluster, p.direction)
		p.refusals, p.retry = slices.Clone(t.selection.Refusals), t.selection.Incomplete
	}
}

// noteDecision puts the gate's decision in the placement. A loss is listed, and stored, before anything is
// withdrawn.
func (p *pass) noteDecision(ctx context.Context) error {
	if !hasKind(p.placement, propagation.SecretKind) {
		clear(p.sent)
		p.sentKnown = true
	}
	d, before := p.decision, p.placement
	if d.Lost != nil && before.Lost == nil && len(before.Kinds) > 0 {
		exposed := p.exposed()
		p.owner.status.Edit(func(status *v1alpha1.PropagationStatus) { propagation.Expose(status, exposed, p.member.Name, *d.Lost) })
		if err := p.owner.status.Flush(ctx); err != nil {
			return err
		}
		p.owner.events.Eventf(p.found.object, p.cluster, corev1.EventTypeWarning, "TrustLost", "Hold",
			"cluster %s: %s; %d Secrets were exposed", p.member.Name, d.Why, len(exposed))
	}
	p.placement.Stopped, p.placement.Lost = d.Stopped, d.Lost
	switch {
	case d.Withdraw:
		if before.State != v1alpha1.PlacementWithdrawn && len(before.Kinds) > 0 {
			p.owner.events.Eventf(p.found.object, p.cluster, corev1.EventTypeWarning, "Withdrawing", "Withdraw", "cluster %s: %s", p.member.Name, d.Why)
		}
		p.placement.State = v1alpha1.PlacementWithdrawn
	case !p.wanted:
		p.placement.State = v1alpha1.PlacementRemoving
	case !d.Open:
		p.placement.State = v1alpha1.PlacementHeld
	case before.State != v1alpha1.PlacementDelivered && before.State != v1alpha1.PlacementFailed:
		p.placement.State = v1alpha1.PlacementPending
	}
	if p.placement.State != before.State {
		p.placement.Message = d.Why
	}
	return p.member.Place(p.placement)
}

// exposed returns the Secrets that the member may have had. It does not ask the member, which could hide them.
func (p *pass) exposed() []apply.Ref {
	secrets := maps.Clone(p.sent)
	if !p.sentKnown && p.copies != nil {
		stopped := cmp.Or(p.placement.Stopped, p.decision.Stopped)
		for _, source := range p.copies.Sources {
			if source.Ref.GroupKind == propagation.SecretKind && !source.Meta.CreationTimestamp.After(stopped.Time) {
				secrets[source.Ref] = true
			}
		}
	}
	return slices.SortedFunc(maps.Keys(secrets), propagation.CompareRefs)
}

var errOvertaken = errors.New("the trust gate shut, or the Propagation or the member changed, during the pass")

// permit is asked before each object is sent.
func (p *pass) permit() error {
	now, cluster := p.owner.object.Load(), p.member.Object()
	if now.Generation != p.found.object.Generation || p.owner.get(p.propagation) != p.owner ||
		cluster.Generation != p.cluster.Generation || !maps.Equal(cluster.Labels, p.cluster.Labels) ||
		!propagation.Decide(now.Spec.Trust, p.trust(), p.placement, time.Now()).Open {
		return errOvertaken
	}
	return nil
}

// record stores the kinds in use. Whoever lets a deleted Propagation or member go looks for placements after
// it has seen the deletion, and permit looks for the deletion after this, so no copy can slip between them.
func (p *pass) record(ctx context.Context, kinds []v1alpha1.AppliedKind) error {
	next := p.placement
	next.Kinds = kinds
	if err := cmp.Or(p.member.Place(next), p.member.Flush(ctx)); err != nil {
		// What is in memory must not pass for stored.
		return errors.Join(fmt.Errorf("in MemberCluster %s: %w", p.member.Name, err), p.member.Place(p.placement))
	}
	p.placement = next
	return nil
}
