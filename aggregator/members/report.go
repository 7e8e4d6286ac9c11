package members

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/aggregator/applier"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/member"
	"plinth.dev/plinth/pkg/text"
)

// Status returns the member's status as it is about to be stored. It must not be changed.
func (m *Member) Status() *v1alpha1.MemberClusterStatus { return m.status.Get() }

func find(placements []v1alpha1.Placement, propagation string, direction v1alpha1.Direction) (int, bool) {
	return slices.BinarySearchFunc(placements, propagation, func(p v1alpha1.Placement, name string) int {
		return cmp.Or(cmp.Compare(p.Propagation, name), cmp.Compare(p.Direction, direction))
	})
}

// Placement returns a placement, or a new one and false.
func (m *Member) Placement(propagation string, direction v1alpha1.Direction) (v1alpha1.Placement, bool) {
	placements := m.Status().Placements
	if i, found := find(placements, propagation, direction); found {
		return placements[i], true
	}
	return v1alpha1.Placement{Propagation: propagation, Direction: direction, State: v1alpha1.PlacementPending}, false
}

// Place adds or replaces a placement. It is stored soon, or by Flush.
func (m *Member) Place(placement v1alpha1.Placement) (err error) {
	placement.Message = text.Line(placement.Message, v1alpha1.MaxPlacementMessage)
	if before, found := m.Placement(placement.Propagation, placement.Direction); found && equality.Semantic.DeepEqual(before, placement) {
		return nil
	}
	// A placement that the schema refuses would keep all the others from being stored.
	if len(placement.Kinds) > v1alpha1.MaxPlacedKinds {
		return fmt.Errorf("its kinds times its namespaces exceed %d on this member; split the Propagation", v1alpha1.MaxPlacedKinds)
	}
	m.status.Edit(func(status *v1alpha1.MemberClusterStatus) {
		switch i, found := find(status.Placements, placement.Propagation, placement.Direction); {
		case found:
			status.Placements[i] = placement
		case len(status.Placements) == v1alpha1.MaxPlacements:
			err = fmt.Errorf("%d Propagations select this member already, which is the limit; merge some", v1alpha1.MaxPlacements)
		default:
			status.Placements = slices.Insert(status.Placements, i, placement)
		}
	})
	m.reporter.Kick()
	return err
}

// Unplace forgets a placement, if there is one.
func (m *Member) Unplace(propagation string, direction v1alpha1.Direction) {
	if _, found := m.Placement(propagation, direction); !found {
		return
	}
	m.status.Edit(func(status *v1alpha1.MemberClusterStatus) {
		if i, found := find(status.Placements, propagation, direction); found {
			status.Placements = slices.Delete(status.Placements, i, i+1)
		}
	})
	m.reporter.Kick()
}

// Flush returns once the placements are stored.
func (m *Member) Flush(ctx context.Context) error { return m.status.Flush(ctx) }

// Recount has the leftovers of a member that is being deleted listed again.
func (m *Member) Recount() {
	if m.Object().DeletionTimestamp != nil {
		m.reporter.Kick()
	}
}

func (m *Member) report(ctx context.Context) (time.Duration, error) {
	r, object := m.registry, m.Object().DeepCopy()
	claim := applier.Claim(ctx, r.client, object)
	var leftovers []string
	if object.DeletionTimestamp != nil {
		for _, placement := range m.Status().Placements {
			leftovers = append(leftovers, r.user.Leftovers(m, placement)...)
		}
		if free, err := applier.Finish(ctx, r.client, r.events, object, leftovers); free || err != nil {
			return 0, err
		}
	}
	m.mu.Lock()
	seen := m.seen
	m.mu.Unlock()
	if seen.generation != 0 {
		m.status.Edit(func(status *v1alpha1.MemberClusterStatus) { m.describe(status, seen, leftovers) })
	}
	return 0, errors.Join(claim, client.IgnoreNotFound(m.Flush(ctx)))
}

func (m *Member) describe(status *v1alpha1.MemberClusterStatus, seen sighting, leftovers []string) {
	status.Identity, status.Version = v1alpha1.LabelValue(m.Identity), cmp.Or(seen.version, status.Version)
	if status.Reachable, status.Trust = seen.link != nil, seen.trust; !status.Reachable {
		status.Trust.Message = "it cannot be reached"
	}
	status.Leftover, status.Leftovers = int32(len(leftovers)), nil
	for _, leftover := range leftovers[:min(len(leftovers), v1alpha1.MaxMemberLeftovers)] {
		status.Leftovers = append(status.Leftovers, text.Line(leftover, 512))
	}
	switch {
	case len(leftovers) > 0:
		status.SetReady(seen.generation, false, "Removing", applier.Blocked(leftovers))
	case seen.reason == reasonKubeconfig:
		status.SetStalled(seen.generation, seen.reason, seen.fault)
	case seen.link == nil:
		status.SetReady(seen.generation, false, seen.reason, seen.fault)
	default:
		status.SetReady(seen.generation, true, "Reachable", member.Describe(status.Trust))
	}
}
