package propagation

import (
	"cmp"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/member"
)

const defaultWithdrawAfter = 5 * time.Second

// Decision is what a trust gate makes of one cluster at one moment.
type Decision struct {
	// Open lets objects travel. Otherwise Why says why not.
	Open bool
	Why  string
	// Stopped and Lost are for the Placement, and the next decision.
	Stopped, Lost *metav1.Time
	// Withdraw has the copies deleted.
	Withdraw bool
	// Again is how soon time alone changes the decision, if it does.
	Again time.Duration
}

// Decide applies a gate, which may be nil, to a cluster's trust. before is where the last decision left it.
func Decide(gate *v1alpha1.TrustGate, trust v1alpha1.MemberTrust, before v1alpha1.Placement, now time.Time) Decision {
	if gate == nil {
		return Decision{Open: true}
	}
	n, percent := trust.Nodes, cmp.Or(gate.MinTrustedPercent, 100)
	enough := func(nodes int32) bool { return int64(nodes)*100 >= int64(percent)*int64(n.Counted) }
	if n != nil && n.Counted > 0 && enough(n.Trusted) {
		return Decision{Open: true}
	}

	d := Decision{
		Why:     fmt.Sprintf("%s; %d%% must be attested", member.Describe(trust), percent),
		Stopped: cmp.Or(before.Stopped, &metav1.Time{Time: now}),
	}
	withdrawing := gate.OnLoss == v1alpha1.OnLossWithdraw
	switch {
	case n == nil:
		// Not knowing starts nothing, and a member cannot undo a withdrawal by falling silent.
		d.Lost, d.Withdraw = before.Lost, withdrawing && before.State == v1alpha1.PlacementWithdrawn
	case n.Counted == 0:
		d.Why = "it has no node that counts, and an empty cluster is not trusted"
	case !enough(n.Counted - n.Failed):
		// It would be below the gate even if every node that is merely unproven were attested.
		d.Lost = cmp.Or(before.Lost, &metav1.Time{Time: now})
		if withdrawing {
			d.Again = max(d.Lost.Add(withdrawAfter(gate)).Sub(now), 0)
			d.Withdraw = d.Again == 0
		}
	}
	return d
}

func withdrawAfter(gate *v1alpha1.TrustGate) time.Duration {
	// The schema admits only valid durations, so this is one that was left out.
	if after, err := time.ParseDuration(string(gate.WithdrawAfter)); err == nil {
		return after
	}
	return defaultWithdrawAfter
}

// DescribeGate puts a gate, which may be nil, in words.
func DescribeGate(gate *v1alpha1.TrustGate) string {
	if gate == nil {
		return "none: any cluster that answers will do"
	}
	words := fmt.Sprintf("%d%% of a cluster's nodes must be attested; ", cmp.Or(gate.MinTrustedPercent, 100))
	if gate.OnLoss != v1alpha1.OnLossWithdraw {
		return words + "if evidence fails, the copies stay"
	}
	return words + fmt.Sprintf("if evidence fails for %s, the copies are withdrawn", withdrawAfter(gate))
}
