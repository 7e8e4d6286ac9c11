package propagations

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/propagation"
)

// One object's status is written once in statusInterval, after a burst, however often a member changes it.
const (
	statusInterval = time.Second
	statusBurst    = 5
)

// carried is what is known of one object's status on the hub.
type carried struct {
	// The status was last found right with the two objects at these versions.
	onMember, onHub string
	writes          *rate.Limiter
}

// carryStatuses gives objects on the hub the status of their counterparts on the member. copies are those
// that are in place.
func (p *pass) carryStatuses(ctx context.Context, copies []*apply.Live) error {
	sources := map[apply.Ref]*propagation.Source{}
	if p.copies != nil {
		for _, c := range p.copies.Wanted {
			if c.Source.CarriesStatus() {
				sources[c.Object.Ref()] = c.Source
			}
		}
	}
	if len(sources) == 0 || p.direction == v1alpha1.Push && p.owner.statusFrom(&p.found.object.Spec) != p.member.Name {
		p.statuses = nil
		return nil
	}
	known := p.statuses
	p.statuses = make(map[apply.Ref]*carried, len(sources))
	var due []func() error
	for _, live := range copies {
		source := sources[live.Ref]
		if source == nil {
			continue
		}
		c := known[live.Ref]
		if c == nil {
			c = &carried{writes: rate.NewLimiter(rate.Every(statusInterval), statusBurst)}
		}
		p.statuses[live.Ref] = c
		onMember, onHub := live, source.Live
		if p.direction == v1alpha1.Pull {
			onMember, onHub = onHub, onMember
		}
		if c.onMember != onMember.Meta.ResourceVersion || c.onHub != onHub.Meta.ResourceVersion {
			due = append(due, func() error { return p.carry(ctx, c, source, onMember, onHub) })
		}
	}
	return writeEach(due, func(carry func() error) error { return carry() })
}

func (p *pass) carry(ctx context.Context, c *carried, source *propagation.Source, onMember, onHub *apply.Live) error {
	manager := propagation.StatusManager(p.propagation)
	body, err := source.StatusPatch(manager, onMember, onHub)
	if err != nil {
		return fmt.Errorf("%s: %w", onHub.Ref, err)
	}
	if body != nil {
		if p.permit() != nil || !c.writes.Allow() || !p.inflow.AllowN(time.Now(), len(body)) {
			p.owner.loop.EnqueueAfter(p.key, statusInterval)
			return nil //nolint:nilerr // It is put off, which is no failure.
		}
		switch after, err := p.hub.Patch(ctx, onHub, apply.Patch{Subresource: "status", Manager: manager, Type: types.JSONPatchType, Body: body}); {
		case err == nil:
			// It may differ from what was sent, by the hub's schema, and must not be sent again for that.
			onHub = after
		case apierrors.IsConflict(err):
			return nil // The newer version brings another pass.
		case !apierrors.IsNotFound(err): // That is an object which has gone, or a kind with no status.
			return fmt.Errorf("writing the status of %s on the hub: %w", onHub.Ref, err)
		}
	}
	c.onMember, c.onHub = onMember.Meta.ResourceVersion, onHub.Meta.ResourceVersion
	return nil
}
