package applier

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/text"
)

// Outcome is how one owner stands on one target.
type Outcome struct {
	// Generation is the owner's, as the pass saw it.
	Generation int64
	// Ready is true if the target has all that the owner wants there.
	Ready bool
	// Failure is why not, if something failed.
	Failure   string
	Leftovers []string
}

// OutcomeOf returns an owner's part of a result.
func OutcomeOf(owner apply.Owner, generation int64, result *apply.Result) Outcome {
	outcome := Outcome{Generation: generation}
	failed := 0
	for _, failure := range result.Failures {
		if failure.Owner == owner || failure.Owner == (apply.Owner{}) {
			if failed++; failed == 1 {
				outcome.Failure = failure.Error()
			}
		}
	}
	if failed > 1 {
		outcome.Failure = fmt.Sprintf("%d objects failed, first %s", failed, outcome.Failure)
	}
	outcome.Ready = failed+len(result.Waiting) == 0
	for _, live := range result.Leftovers {
		if live.Owner == owner {
			outcome.Leftovers = append(outcome.Leftovers, live.Ref.String())
		}
	}
	return outcome
}

// Board holds each owner's last outcome on each target, in memory. The zero value is ready for
// concurrent use.
type Board struct {
	mu       sync.Mutex
	outcomes map[string]map[string]Outcome
}

// Post records an outcome, and reports whether it is news.
func (b *Board) Post(owner, target string, outcome Outcome) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.outcomes == nil {
		b.outcomes = map[string]map[string]Outcome{}
	}
	if b.outcomes[owner] == nil {
		b.outcomes[owner] = map[string]Outcome{}
	}
	before, known := b.outcomes[owner][target]
	b.outcomes[owner][target] = outcome
	return !known || before.Generation != outcome.Generation || before.Ready != outcome.Ready ||
		before.Failure != outcome.Failure || !slices.Equal(before.Leftovers, outcome.Leftovers)
}

// Drop forgets a target that has nothing to do with the owner any more, and reports whether that is news.
func (b *Board) Drop(owner, target string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	_, known := b.outcomes[owner][target]
	if delete(b.outcomes[owner], target); len(b.outcomes[owner]) == 0 {
		delete(b.outcomes, owner)
	}
	return known
}

// Summary tallies an owner's outcomes. It is complete once every selected target has one of this
// generation; a status written before that, as after a restart, would only have to be written again.
func (b *Board) Summary(owner string, generation int64, selected []string) (delivery v1alpha1.Delivery, complete bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	outcomes := b.outcomes[owner]
	delivery.Targets, complete = int32(len(selected)), true
	for _, target := range selected {
		if outcome, known := outcomes[target]; !known || outcome.Generation != generation {
			complete = false
		} else if outcome.Ready {
			delivery.Ready++
		}
	}
	troubled := map[string]Outcome{}
	for target, outcome := range outcomes {
		if outcome.Failure != "" || len(outcome.Leftovers) > 0 {
			troubled[target] = outcome
		}
	}
	for _, target := range slices.Sorted(maps.Keys(troubled)) {
		outcome := troubled[target]
		if outcome.Failure != "" {
			if delivery.Failed++; len(delivery.Failures) < v1alpha1.MaxNamed {
				delivery.Failures = append(delivery.Failures, v1alpha1.TargetFailure{Target: target, Message: text.Line(outcome.Failure, v1alpha1.MaxMessage)})
			}
		}
		for _, leftover := range outcome.Leftovers {
			if delivery.Leftover++; len(delivery.Leftovers) < v1alpha1.MaxNamed {
				delivery.Leftovers = append(delivery.Leftovers, text.Line(target+": "+leftover, v1alpha1.MaxMessage))
			}
		}
	}
	return delivery, complete
}

// Leftovers names everything that an owner may still have on any target, for Finish.
func (b *Board) Leftovers(owner string) (leftovers []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for target, outcome := range b.outcomes[owner] {
		for _, leftover := range outcome.Leftovers {
			leftovers = append(leftovers, target+": "+leftover)
		}
		if outcome.Failure != "" && len(outcome.Leftovers) == 0 {
			leftovers = append(leftovers, target+": unknown ("+outcome.Failure+")")
		}
	}
	slices.Sort(leftovers)
	return leftovers
}
