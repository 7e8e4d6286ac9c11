package applier

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

func TestASummaryDoesNotGrowWithTheTargets(t *testing.T) {
	var board Board
	var targets []string
	for i := range 10000 {
		targets = append(targets, fmt.Sprintf("ns-%05d", i))
		board.Post("owner", targets[i], Outcome{Generation: 1, Failure: strings.Repeat("x", 2000), Leftovers: []string{"a", "b"}})
	}
	delivery, complete := board.Summary("owner", 1, targets)
	data, err := json.Marshal(delivery)
	if err != nil || len(data) > 20<<10 {
		t.Errorf("the summary takes %d bytes (%v)", len(data), err)
	}
	if !complete || delivery.Failed != 10000 || delivery.Leftover != 20000 || len(delivery.Failures) != v1alpha1.MaxNamed || delivery.Failures[0].Target != "ns-00000" {
		t.Errorf("complete %t, %d failed, %d left over, %d named", complete, delivery.Failed, delivery.Leftover, len(delivery.Failures))
	}
}

func TestAnOutcomeCountsOnlyForItsGeneration(t *testing.T) {
	var board Board
	if ready := (Outcome{Generation: 1, Ready: true}); !board.Post("owner", "a", ready) || board.Post("owner", "a", ready) {
		t.Error("only the first post is news")
	}
	for generation, want := range map[int64]int32{1: 1, 2: 0} {
		if delivery, complete := board.Summary("owner", generation, []string{"a"}); delivery.Ready != want || complete != (want == 1) {
			t.Errorf("generation %d: %d ready, complete %t", generation, delivery.Ready, complete)
		}
	}
}
