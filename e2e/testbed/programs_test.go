package testbed_test

import (
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"plinth.dev/plinth/e2e/controlplane"
	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/sampleboot"
)

func TestAnAgentFollowsItsPod(t *testing.T) {
	bed, ctx := shared.For(t), t.Context()
	node := bed.AddNode(testbed.NodeSpec{Name: "replaced"})
	bed.WaitVerdict(node.Name, v1alpha1.Trusted)
	old, err := node.Agent.HeldToken()
	bed.Must(err)
	pod, err := node.Agent.Pod(ctx)
	bed.Must(err)
	bed.Must(bed.Client.Delete(ctx, pod))
	bed.Eventually("an agent with a token of the new pod", func() error {
		if token, _ := node.Agent.HeldToken(); token == old || !node.Agent.Running() {
			return errors.New("there is none")
		}
		return nil
	})
	// Only an agent that the aggregator accepts can bring this news.
	bed.Must(node.Machine.Extend(4, [32]byte{1}))
	bed.WaitVerdict(node.Name, v1alpha1.Untrusted)
}

func TestASecondAggregatorTakesOver(t *testing.T) {
	bed, ctx := shared.For(t), t.Context()
	second, err := bed.AddAggregator(ctx, "second")
	bed.Must(err)
	if second.Leads(ctx) == nil || bed.Metric("plinth_leader") != 1 {
		t.Fatal("the second aggregator does not stand by")
	}
	bed.Must(bed.Aggregator.Terminate())
	bed.Eventually("the second to lead", func() error { return second.Leads(ctx) })
	bed.Must(bed.Node("node-2").Reboot(ctx, sampleboot.Good))
	bed.WaitVerdict("node-2", v1alpha1.Trusted)

	bed.Must(second.Terminate())
	bed.Must(bed.Aggregator.Start(ctx))
	bed.Eventually("the first to lead", func() error { return bed.Aggregator.Leads(ctx) })
}

func TestTokensAreRenewedBeforeTheyExpire(t *testing.T) {
	bed := shared.For(t)
	held := func() string {
		token, err := bed.Node("node-1").Agent.HeldToken()
		bed.Must(err)
		return token
	}
	first := held()
	if bed.RenewTokensLater(t.Context(), time.Minute); held() != first {
		t.Error("a young token was replaced")
	}
	if bed.RenewTokensLater(t.Context(), controlplane.TokenLifetime*3/4); held() == first {
		t.Error("an old token was kept")
	}
	bed.Must(bed.ClientFor(bed.TokenConfig(held())).Get(t.Context(), testbed.Key("node-1"), &corev1.Node{}))
}
