package verdict

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
)

// Slots returns the size of a budget. A percentage is rounded down, but only 0% gives none.
func Slots(budget intstr.IntOrString, managed int) int {
	scaled := func(total int) int {
		// The CRD admits only numbers and percentages; anything else would count as none.
		n, _ := intstr.GetScaledValueFromIntOrPercent(&budget, total, false)
		return max(n, 0)
	}
	return max(scaled(managed), min(scaled(100), 1))
}

// Claim is an Untrusted node's claim to a slot.
type Claim struct {
	Node string
	// Silent is true if the node is Untrusted for its silence, and not for its evidence.
	Silent bool
	Since  time.Time
}

// compare puts failed evidence before silence, and then the longest wait first.
func (c Claim) compare(other Claim) int {
	if c.Silent != other.Silent {
		if c.Silent {
			return 1
		}
		return -1
	}
	return cmp.Or(c.Since.Compare(other.Since), cmp.Compare(c.Node, other.Node))
}

// Budget says which Untrusted nodes may lose what they have. No claim takes a slot from its holder:
// the holder's pods are gone already, so that would only add to the harm.
// It is not safe for concurrent use.
type Budget struct {
	slots   int
	holders map[string]Claim
	waiting map[string]Claim
	// leaving have lost their slot, but count until Free says that this is on record.
	leaving map[string]struct{}
}

// NewBudget returns a budget with the holders that are on record. Call Resize next.
func NewBudget(holders []Claim) *Budget {
	b := &Budget{holders: map[string]Claim{}, waiting: map[string]Claim{}, leaving: map[string]struct{}{}}
	for _, c := range holders {
		b.holders[c.Node] = c
	}
	return b
}

// Usage returns the number of slots, of those in use, and of nodes that wait for one.
func (b *Budget) Usage() (slots, used, waiting int) {
	return b.slots, len(b.holders) + len(b.leaving), len(b.waiting)
}

// Holds reports whether node has a slot.
func (b *Budget) Holds(node string) bool {
	_, ok := b.holders[node]
	return ok
}

// Claim asks for a slot, or a place in the queue. Like the other methods it returns the nodes that
// gained or lost a slot.
func (b *Budget) Claim(c Claim) []string {
	if b.Holds(c.Node) {
		b.holders[c.Node] = c
		return nil
	}
	b.waiting[c.Node] = c
	return b.fill()
}

// Pause takes node out of the queue. If it has a slot, it keeps it.
func (b *Budget) Pause(node string) { delete(b.waiting, node) }

// Leave ends node's claim. Its slot goes to no other before Free.
func (b *Budget) Leave(node string) {
	b.Pause(node)
	if b.Holds(node) {
		delete(b.holders, node)
		b.leaving[node] = struct{}{}
	}
}

// Free says that the stored report of node shows no slot.
func (b *Budget) Free(node string) []string {
	if _, ok := b.leaving[node]; !ok {
		return nil
	}
	delete(b.leaving, node)
	return b.fill()
}

// Resize sets the number of slots. If there are too many holders, the lowest in rank lose theirs.
func (b *Budget) Resize(slots int) []string {
	b.slots = slots
	if len(b.holders) <= slots {
		return b.fill()
	}
	var lost []string
	for _, c := range slices.SortedFunc(maps.Values(b.holders), Claim.compare)[slots:] {
		b.Leave(c.Node)
		lost = append(lost, c.Node)
	}
	return lost
}

func (b *Budget) fill() []string {
	free := min(b.slots-len(b.holders)-len(b.leaving), len(b.waiting))
	if free <= 0 {
		return nil
	}
	var gained []string
	for _, c := range slices.SortedFunc(maps.Values(b.waiting), Claim.compare)[:free] {
		delete(b.waiting, c.Node)
		delete(b.leaving, c.Node)
		b.holders[c.Node] = c
		gained = append(gained, c.Node)
	}
	return gained
}
