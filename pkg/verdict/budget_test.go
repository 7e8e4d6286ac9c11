package verdict_test

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/verdict"
)

func TestSlots(t *testing.T) {
	for _, tc := range []struct {
		budget        string
		managed, want int
	}{
		{"10%", 3, 1}, {"10%", 19, 1}, {"10%", 20, 2}, {"10%", 5000, 500}, {"1%", 0, 1}, {"100%", 7, 7},
		{"0%", 5000, 0}, {"0", 5000, 0}, {"3", 5000, 3}, {"lots", 5000, 0},
	} {
		if got := verdict.Slots(intstr.Parse(tc.budget), tc.managed); got != tc.want {
			t.Errorf("%s of %d nodes is %d slots, want %d", tc.budget, tc.managed, got, tc.want)
		}
	}
}

func TestBudget(t *testing.T) {
	expect := func(what string, got []string, want ...string) {
		t.Helper()
		if !slices.Equal(got, want) {
			t.Fatalf("%s: %v moved, want %v", what, got, want)
		}
	}
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	b := verdict.NewBudget([]verdict.Claim{{Node: "holder", Silent: true, Since: at(5)}})
	expect("start", b.Resize(1))
	expect("a silent node", b.Claim(verdict.Claim{Node: "silent", Silent: true, Since: at(1)}))
	expect("a later failure", b.Claim(verdict.Claim{Node: "late", Since: at(9)}))
	expect("a failure takes no slot from its holder", b.Claim(verdict.Claim{Node: "early", Since: at(8)}))

	b.Pause("holder")
	expect("a deleted holder keeps its slot", b.Free("holder"))
	b.Leave("holder")
	expect("a slot is not free before that is on record", b.Claim(verdict.Claim{Node: "early", Since: at(8)}))
	expect("failed evidence goes first, oldest first", b.Free("holder"), "early")
	expect("a larger budget", b.Resize(3), "late", "silent")
	expect("a smaller one", b.Resize(1), "late", "silent")
	if slots, used, waiting := b.Usage(); slots != 1 || used != 3 || waiting != 0 {
		t.Errorf("usage is %d, %d, %d", slots, used, waiting)
	}
}

func TestWindow(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	for label, want := range map[string]time.Duration{"true": time.Hour, "1": time.Hour, "1800000060": time.Minute, "1900000000": time.Hour, "1700000000": -100_000_000 * time.Second} {
		labels := map[string]string{marks.Maintenance: label}
		w := verdict.Window(labels, nil, time.Hour, now)
		if got := w.Until.Sub(now); got != want {
			t.Errorf("label %s opens a window of %v, want %v", label, got, want)
		}
		if later := verdict.Window(labels, w, time.Hour, now.Add(48*time.Hour)); !later.Until.Equal(&w.Until) {
			t.Errorf("label %s, left behind, opens a window again", label)
		}
	}
	for _, labels := range []map[string]string{nil, {marks.Maintenance: "false"}} {
		if verdict.Window(labels, nil, time.Hour, now) != nil {
			t.Errorf("labels %v open a window", labels)
		}
	}
}
