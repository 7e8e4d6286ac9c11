package fleet

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/verdict"
)

// budget shares a verdict.Budget among the nodes' records. Its methods return the nodes that gained or
// lost a slot.
type budget struct {
	mu      sync.Mutex
	slots   *verdict.Budget
	size    intstr.IntOrString
	managed sets.Set[string]
}

func (b *budget) restore(holders []verdict.Claim, managed []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.slots, b.managed = verdict.NewBudget(holders), sets.New(managed...)
}

func (f *Fleet) resizeBudget() {
	b := &f.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	b.size = f.settings.Get().Budget
	f.recheckAll(b.resize())
}

func (b *budget) resize() []string { return b.slots.Resize(verdict.Slots(b.size, b.managed.Len())) }

// allot decides whether an Untrusted node loses what it has.
func (f *Fleet) allot(n *node, d *decision, maintenance bool) {
	b := &f.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	gone := n.present() == nil
	exposed := d.verdict == v1alpha1.Untrusted && !d.enforcement.Released
	// A revocation is an admin's word too, and the later one.
	excused := maintenance && n.state.Reason != reason.Revoked

	var moved []string
	switch {
	case !exposed:
		b.slots.Leave(n.name)
	case gone || excused:
		b.slots.Pause(n.name)
	default:
		moved = b.slots.Claim(n.claim())
	}
	// A deleted holder still counts, or deleting it would shrink the budget under another.
	if managed := d.verdict != v1alpha1.Unmanaged && !gone || b.slots.Holds(n.name); managed != b.managed.Has(n.name) {
		if b.managed.Delete(n.name); managed {
			b.managed.Insert(n.name)
		}
		moved = append(moved, b.resize()...)
	}
	f.recheckAll(moved)

	switch {
	case b.slots.Holds(n.name):
		d.enforcement.Withdrawal = v1alpha1.WithdrawalActive
	case !exposed || gone:
	case excused:
		d.enforcement.Withdrawal = v1alpha1.WithdrawalMaintenance
	default:
		d.enforcement.Withdrawal = v1alpha1.WithdrawalOverBudget
	}
}

// free says that the stored report of node shows no slot.
func (b *budget) free(node string) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.slots.Free(node)
}

func (b *budget) forget(node string) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.slots.Leave(node)
	b.managed.Delete(node)
	return append(b.resize(), b.slots.Free(node)...)
}

func (b *budget) status() v1alpha1.BudgetStatus {
	b.mu.Lock()
	defer b.mu.Unlock()
	slots, used, waiting := b.slots.Usage()
	return v1alpha1.BudgetStatus{Limit: int32(slots), Used: int32(used), Waiting: int32(waiting)}
}
