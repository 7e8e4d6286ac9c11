package propagations

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"plinth.dev/plinth/aggregator/applier"
	"plinth.dev/plinth/aggregator/members"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/propagation"
	"plinth.dev/plinth/pkg/text"
)

// outcome is how a target stood after its last pass. It is immutable.
type outcome struct {
	applier.Outcome
	// hold says why the gate is shut, if it is.
	hold string
	// copies are all that were last seen, in order. It is nil if this leader has never seen them.
	copies []apply.Ref

	// selection is what the pass took for wanted, if anything. Of the kinds that it has seen, remaining holds
	// the sources that have a copy all the same.
	selection *propagation.Selection
	seen      map[schema.GroupKind]bool
	remaining map[apply.Ref]bool
}

func (t *tracked) outcome(k key) *outcome {
	o, _ := t.outcomes.Load(k)
	found, _ := o.(*outcome)
	return found
}

func (t *tracked) outcomeChanged() {
	if t.reporter.Kick(); t.awaited.Load() {
		t.collector.Kick()
	}
}

func (p *pass) post(o *outcome) {
	o.Generation = p.found.object.Generation
	if p.decision.Withdraw {
		o.hold = "withdrawn: " + p.decision.Why
	} else if p.wanted {
		o.hold = p.decision.Why
	}
	if last := p.owner.outcome(p.key); o.copies == nil && last != nil {
		o.copies = last.copies
	}
	p.owner.outcomes.Store(p.key, o)
	p.owner.outcomeChanged()
	p.member.Recount()
}

// finishOffline accounts for a member that cannot be reached. Its return brings the next pass.
func (p *pass) finishOffline() error {
	if errors.Is(p.offline, members.ErrConnecting) {
		return nil
	}
	o := &outcome{}
	removing := (!p.wanted || p.decision.Withdraw) && len(p.placement.Kinds) > 0
	if removing {
		o.Leftovers = p.owner.leftovers(p.member, p.placement)
	}
	if removing || p.decision.Open {
		o.Failure = p.offline.Error()
	}
	return p.conclude(o)
}

// finish accounts for a pass that ran.
func (p *pass) finish(ctx context.Context, to *apply.Cluster, result *apply.Result) error {
	if p.direction == v1alpha1.Pull {
		p.charge(to, result)
	}
	// Such a pass says nothing about the member, and whatever cut it short brings another.
	if link, _ := p.member.Link(); p.direction == v1alpha1.Push && link != p.link || errors.Is(result.Err(), errOvertaken) {
		return nil
	}
	o := &outcome{
		Outcome: applier.OutcomeOf(p.scope().Owner, 0, result), copies: []apply.Ref{},
		seen: map[schema.GroupKind]bool{}, remaining: map[apply.Ref]bool{},
	}
	if p.copies != nil {
		o.selection = p.copies.Selection
	}
	whole := true
	for _, recorded := range p.placement.Kinds {
		kind := schema.GroupKind{Group: recorded.Group, Kind: recorded.Kind}
		o.seen[kind] = to.Sees(p.scope(), kind) && !slices.ContainsFunc(result.Failures, func(f apply.Failure) bool { return f.Ref == apply.Ref{GroupKind: kind} })
		whole = whole && o.seen[kind]
	}
	unwanted := slices.Concat(result.Spared, result.Leftovers)
	for _, live := range unwanted {
		o.remaining[propagation.SourceOf(live)] = true
	}
	all := slices.Concat(result.Objects, unwanted)
	for _, live := range all {
		o.copies = append(o.copies, live.Ref)
	}
	if slices.SortFunc(o.copies, propagation.CompareRefs); !whole {
		o.copies = nil
	}
	p.noteSent(all, result.Settled() && p.decision.Open && len(result.Spared) == 0)

	var fault error
	if p.wanted && p.decision.Open {
		fault = p.carryStatuses(ctx, result.Objects)
		o.Failure = cmp.Or(p.describeFailure(o.Failure, fault), describeWait(result))
	}
	o.Ready = o.Ready && o.Failure == "" && p.wanted && p.decision.Open && p.copies != nil
	// One more pass takes emptied kinds off the record, and then drops the target. No event brings it after a
	// copy was orphaned, or found gone.
	if result.Settled() && (!p.wanted || p.decision.Withdraw && len(p.placement.Kinds) > 0) {
		p.owner.loop.Enqueue(p.key)
	}
	if p.retry {
		fault = cmp.Or(fault, errors.New(o.Failure))
	}
	return cmp.Or(p.conclude(o), fault)
}

// noteSent brings the account of the member's Secrets up to date. Those that went to a member are forgotten
// only when it is trusted and holds exactly what is wanted; those that came from one are the hub's to count.
func (p *pass) noteSent(copies []*apply.Live, exact bool) {
	var sources []apply.Ref
	switch {
	case p.direction == v1alpha1.Pull:
		for _, live := range copies {
			sources = append(sources, propagation.SourceOf(live))
		}
	case !exact || p.copies == nil:
		return
	default:
		for _, c := range p.copies.Wanted {
			if p.sent[c.Source.Ref] {
				sources = append(sources, c.Source.Ref)
			}
		}
	}
	clear(p.sent)
	p.sentKnown = true
	for _, source := range sources {
		if source.GroupKind == propagation.SecretKind {
			p.sent[source] = true
		}
	}
}

func (p *pass) describeFailure(failure string, fault error) string {
	switch {
	case p.link == nil && !errors.Is(p.offline, members.ErrConnecting):
		return p.offline.Error()
	case len(p.refusals) > 1:
		return fmt.Sprintf("%d objects cannot travel, first %v", len(p.refusals), p.refusals[0])
	case len(p.refusals) == 1:
		return p.refusals[0].Error()
	case failure == "" && fault != nil:
		return fault.Error()
	}
	return failure
}

func describeWait(result *apply.Result) string {
	if len(result.Waiting) == 0 {
		return ""
	}
	return fmt.Sprintf("%s waits for an object that is being deleted to go", slices.MinFunc(result.Waiting, propagation.CompareRefs))
}

// conclude posts an outcome, and puts it in the placement.
func (p *pass) conclude(o *outcome) error {
	placement := p.placement
	if o.copies != nil {
		placement.Copies, placement.Objects = int32(len(o.copies)), nil
		for _, ref := range o.copies[:min(len(o.copies), v1alpha1.MaxPlacedNames)] {
			placement.Objects = append(placement.Objects, text.Line(ref.String(), v1alpha1.MaxPlacedName))
		}
	}
	placement.Message = cmp.Or(o.Failure, p.decision.Why)
	switch {
	case !p.wanted || !p.decision.Open:
	case o.Ready:
		placement.State = v1alpha1.PlacementDelivered
	case o.Failure != "":
		placement.State = v1alpha1.PlacementFailed
	case p.found.invalid != nil:
		placement.State, placement.Message = v1alpha1.PlacementFailed, "the Propagation is invalid, so its copies stay as they are"
	}
	err := p.member.Place(placement)
	p.post(o)
	return err
}

// Leftovers names the copies that a placement may still have, for a member that is being deleted.
func (c *controller) Leftovers(m *members.Member, placement v1alpha1.Placement) []string {
	t := c.get(placement.Propagation)
	if t == nil {
		return []string{"the record of Propagation " + placement.Propagation}
	}
	leftovers := t.leftovers(m, placement)
	for i := range leftovers {
		leftovers[i] += " (Propagation " + placement.Propagation + ")"
	}
	return leftovers
}

// leftovers is never empty, since a placement goes only with its target's last pass.
func (t *tracked) leftovers(m *members.Member, placement v1alpha1.Placement) []string {
	names, unnamed := slices.Clone(placement.Objects), int(placement.Copies)-len(placement.Objects)
	if o := t.outcome(key{t.name, m.Name, placement.Direction}); o != nil && o.copies != nil {
		names, unnamed = nil, 0
		for _, ref := range o.copies {
			names = append(names, ref.String())
		}
	}
	if label := apply.Label + "=" + m.Identity; unnamed > 0 {
		names = append(names, fmt.Sprintf("%d more with the label %s", unnamed, label))
	} else if len(names) == 0 {
		names = append(names, "whatever has the label "+label)
	}
	if placement.Direction == v1alpha1.Pull {
		for i := range names {
			names[i] += ", on the hub"
		}
	}
	return names
}
