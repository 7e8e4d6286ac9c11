package propagation

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
)

func TestGateOverTime(t *testing.T) {
	nodes := func(counted, trusted, failed int32) *v1alpha1.Census {
		return &v1alpha1.Census{Counted: counted, Trusted: trusted, Failed: failed}
	}
	gate := &v1alpha1.TrustGate{MinTrustedPercent: 67, OnLoss: v1alpha1.OnLossWithdraw}
	var placement v1alpha1.Placement
	now := time.Now()
	for _, step := range []struct {
		what  string
		after time.Duration
		nodes *v1alpha1.Census
		want  string
	}{
		{"nothing known", 0, nil, "held"},
		{"no nodes", 0, nodes(0, 0, 0), "held"},
		{"two thirds are not rounded up", 0, nodes(3, 2, 0), "held"},
		{"enough, with one failure", 0, nodes(4, 3, 1), "open"},
		{"a reboot on top of that failure", time.Hour, nodes(4, 2, 1), "held"},
		{"all silent", time.Hour, nodes(4, 0, 0), "held"},
		{"a blip", 0, nodes(4, 2, 2), "lost"},
		{"its end", 4 * time.Second, nodes(4, 4, 0), "open"},
		{"another loss starts afresh", 4 * time.Second, nodes(4, 2, 2), "lost"},
		{"not knowing starts no withdrawal", time.Hour, nil, "lost"},
		{"the loss is confirmed", 0, nodes(4, 2, 2), "withdrawn"},
		{"falling silent ends none", time.Hour, nil, "withdrawn"},
		{"the failed nodes are replaced", 0, nodes(4, 2, 0), "held"},
		{"counts that overflow", 0, nodes(1<<31-1, 1<<30, 0), "held"},
	} {
		now = now.Add(step.after)
		d, got := Decide(gate, v1alpha1.MemberTrust{Nodes: step.nodes}, placement, now), "held"
		placement = v1alpha1.Placement{Lost: d.Lost, Stopped: d.Stopped}
		switch {
		case d.Open:
			got = "open"
		case d.Withdraw:
			got, placement.State = "withdrawn", v1alpha1.PlacementWithdrawn
		case d.Lost != nil:
			got = "lost"
		}
		if got != step.want || got == "lost" && step.nodes != nil && d.Again != defaultWithdrawAfter {
			t.Errorf("%s: %s (again in %s), want %s", step.what, got, d.Again, step.want)
		}
	}
}

func TestExposureIsBoundedAndAcknowledged(t *testing.T) {
	var status v1alpha1.PropagationStatus
	secrets := make([]apply.Ref, v1alpha1.MaxExposed+1)
	for i := range secrets {
		secrets[i] = apply.Ref{Namespace: "shop", Name: fmt.Sprint(i)}
	}
	now := time.Now()
	for cluster := range 6 {
		Expose(&status, secrets, fmt.Sprint(cluster), metav1.NewTime(now.Add(-time.Hour)))
	}
	if len(status.ExposedSecrets) != v1alpha1.MaxExposed || status.ExposedMore == nil || len(status.ExposedSecrets[0].Clusters) != v1alpha1.MaxExposedOn {
		t.Fatalf("%d listed, more at %v, first %v", len(status.ExposedSecrets), status.ExposedMore, status.ExposedSecrets[0])
	}
	rotated := LastExposure(&status)
	Expose(&status, secrets[:1], "again", metav1.NewTime(now))
	for _, bad := range []string{"yes", now.Add(time.Hour).Format(time.RFC3339)} {
		if err := Acknowledge(&status, bad, now); err == nil || len(status.ExposedSecrets) != v1alpha1.MaxExposed {
			t.Errorf("%s was taken", bad)
		}
	}
	if err := Acknowledge(&status, rotated, now); err != nil || len(status.ExposedSecrets) != 1 || status.ExposedMore != nil {
		t.Errorf("%d are left: %v", len(status.ExposedSecrets), err)
	}
}
