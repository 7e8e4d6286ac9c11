package propagations

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"plinth.dev/plinth/aggregator/applier"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/propagation"
)

// deliver returns what the cluster that takes the copies must hold.
func (p *pass) deliver(ctx context.Context) (*applier.Pass, error) {
	to, err := p.destination()
	if err != nil {
		return nil, err
	}
	set := apply.Set{
		Scope: p.scope(), Recorded: p.placement.Kinds, Record: p.record, Permit: p.permit, Independent: true,
		Orphan: p.found.object.Spec.DeletionPolicy == v1alpha1.OrphanCopies && !p.decision.Withdraw,
	}
	switch {
	case !p.wanted || p.decision.Withdraw:
	case p.copies == nil:
		set.Spare = apply.Everything
	default:
		set.Spare = p.spare(to)
		if err := p.flooded(); err != nil {
			p.refusals, p.retry = []propagation.Refusal{{Ref: apply.Ref{GroupKind: schema.GroupKind{Kind: "MemberCluster"}, Name: p.member.Name}, Err: err}}, true
		} else if p.decision.Open {
			set.Objects = p.objects(ctx, to)
		}
	}
	return &applier.Pass{Cluster: to, Set: set, Done: func(ctx context.Context, result *apply.Result) error { return p.finish(ctx, to, result) }}, nil
}

// flooded says why nothing more may be pulled from the member for now, if that is so.
func (p *pass) flooded() error {
	switch {
	case p.stale > propagation.MaxPulledBytes:
		return fmt.Errorf("the hub keeps more than %d MiB of its objects that cannot be brought up to date; delete their sources", propagation.MaxPulledBytes>>20)
	case p.inflow.Tokens() < 0:
		return fmt.Errorf("its objects change by more than %d KiB a second, so pulling is paused", inflowRate>>10)
	}
	return nil
}

// charge accounts for what a pull wrote on the hub, and for what it keeps there besides the present sources.
func (p *pass) charge(to *apply.Cluster, result *apply.Result) {
	written := 0
	for _, change := range result.Changes {
		if change.After != nil {
			written += change.After.Size()
		}
	}
	p.inflow.ReserveN(time.Now(), min(written, inflowBurst))
	if p.copies == nil {
		return
	}
	present := map[apply.Ref]int{}
	for _, c := range p.copies.Wanted {
		present[c.Object.Ref()] = c.Source.Size()
	}
	p.stale = 0
	kinds := map[schema.GroupKind]bool{}
	for _, kind := range p.placement.Kinds {
		kinds[schema.GroupKind{Group: kind.Group, Kind: kind.Kind}] = true
	}
	for kind := range kinds {
		for _, live := range to.Objects(kind) {
			// A copy has marks of its own, so only one far larger than its source counts.
			if size, wanted := present[live.Ref]; live.Owner == p.scope().Owner && (!wanted || live.Size() > 2*size+2048) {
				p.stale += live.Size()
			}
		}
	}
}

func (p *pass) scope() apply.Scope {
	return apply.Scope{Owner: apply.Owner{Kind: propagation.OwnerKind, Name: p.propagation}}
}

func (p *pass) destination() (_ *apply.Cluster, err error) {
	if p.direction == v1alpha1.Push {
		return p.link.Cluster, nil
	}
	if p.inbound == nil {
		// The chart may grant rights by namespace.
		p.inbound, err = apply.Connect(p.owner.life, p.owner.config, apply.Options{Identity: p.member.Identity, PerNamespace: true})
	}
	return p.inbound, err
}

// objects returns the copies to send. One of a kind that the cluster will not list is left out, since that
// kind, once recorded, could never be seen gone.
func (p *pass) objects(ctx context.Context, to *apply.Cluster) []*apply.Object {
	p.refusals = append(p.refusals, p.copies.Unrendered...)
	var granted []v1alpha1.NamespaceName
	var reserved string
	if p.direction == v1alpha1.Push {
		granted, reserved = p.link.Namespaces, p.link.PlinthNamespace()
	}
	faults := map[v1alpha1.AppliedKind]error{}
	for _, kind := range p.placement.Kinds {
		faults[kind] = nil
	}
	objects := make([]*apply.Object, 0, len(p.copies.Wanted))
	for _, c := range p.copies.Wanted {
		ref := c.Object.Ref()
		kind := v1alpha1.AppliedKind{Group: ref.Group, Kind: ref.Kind}
		if len(granted) > 0 || p.direction == v1alpha1.Pull {
			kind.Namespace = ref.Namespace
		}
		fault, known := faults[kind]
		if !known {
			if kind.Namespace != "" && len(granted) > 0 && !slices.Contains(granted, v1alpha1.NamespaceName(kind.Namespace)) {
				fault = fmt.Errorf("%s is not among the MemberCluster's namespaces; run `plinth cluster join` again to add it", kind.Namespace)
			} else if fault = to.CanList(ctx, c.Source.GVK(), kind.Namespace); fault != nil {
				p.retry = true
			}
			faults[kind] = fault
		}
		if fault = cmp.Or(propagation.KeepOut(ref, reserved), fault); fault != nil {
			p.refusals = append(p.refusals, propagation.Refusal{Ref: ref, Err: fault})
			continue
		}
		if objects = append(objects, c.Object); ref.GroupKind == propagation.SecretKind {
			p.sent[c.Source.Ref] = true
		}
	}
	return objects
}

// spare picks the copies that are not among the objects and must stay: those of a source that is still asked
// for, until its copy under a new name is there, and those that another copy still refers to.
func (p *pass) spare(to *apply.Cluster) func(*apply.Live) bool {
	owned := func(kind schema.GroupKind) []*apply.Live {
		return slices.DeleteFunc(to.Objects(kind), func(live *apply.Live) bool { return live.Owner != p.scope().Owner })
	}
	// replaced is worked out late, when the pass has written what it could.
	replaced := sync.OnceValue(func() map[apply.Ref]apply.Ref {
		present, listed, by := map[apply.Ref]bool{}, map[schema.GroupKind]bool{}, map[apply.Ref]apply.Ref{}
		for _, c := range p.copies.Wanted {
			ref := c.Object.Ref()
			if !listed[ref.GroupKind] {
				listed[ref.GroupKind] = true
				for _, live := range owned(ref.GroupKind) {
					present[live.Ref] = true
				}
			}
			if present[ref] {
				by[c.Source.Ref] = ref
			}
		}
		return by
	})
	referred := p.copies.StillReferred(owned)
	return func(live *apply.Live) bool {
		source := propagation.SourceOf(live)
		successor, found := replaced()[source]
		return p.copies.Asks(source) && (!found || successor == live.Ref) || referred(live)
	}
}
