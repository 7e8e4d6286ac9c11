package testbed_test

import (
	"errors"
	"testing"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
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
