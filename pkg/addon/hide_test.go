package addon

import (
	"errors"
	"strings"
	"testing"

	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/chart"
)

func TestARefusedUpgradeShowsNeitherReleasesValues(t *testing.T) {
	next, running := &Release{}, &Release{}
	next.Private, running.Private = chart.Private{"hunter"}, chart.Private{"hunter-gatherer"}
	got := next.over(running).Describe([]apply.Failure{{Err: errors.New("hunter-gatherer may not become hunter")}})
	if strings.Contains(got, "hunter") || strings.Contains(got, "gatherer") || !strings.Contains(got, "may not become") {
		t.Errorf("got %q", got)
	}
}
