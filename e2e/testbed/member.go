package testbed

import (
	"context"
	"fmt"

	"plinth.dev/plinth/e2e/process"
	"plinth.dev/plinth/pkg/api/v1alpha1"
)

// EveryRight holds the flags of `plinth cluster join` that let a hub do anything on a member.
var EveryRight = []string{"--all-namespaces", "--push", "*.*"}

// Join makes another testbed a member of this one, with `plinth cluster join` and its flags.
func (bed *Testbed) Join(ctx context.Context, name string, member *Testbed, flags ...string) error {
	result, err := bed.Plinth(ctx, "", append([]string{"cluster", "join", name, "--member-kubeconfig", member.Kubeconfig}, flags...)...)
	if err == nil && result.Code != 0 {
		err = fmt.Errorf("joining %s: %s", name, result)
	}
	return err
}

// AwaitAttested waits until this hub counts a member's nodes, and all as attested.
func (bed *Testbed) AwaitAttested(ctx context.Context, name string) error {
	return process.Poll(ctx, "member "+name+" to be attested", func(ctx context.Context) error {
		var m v1alpha1.MemberCluster
		if err := bed.Client.Get(ctx, Key(name), &m); err != nil {
			return err
		}
		if n := m.Status.Trust.Nodes; n == nil || n.Trusted == 0 || n.Trusted < n.Counted {
			return fmt.Errorf("its status is %+v", m.Status.Ready())
		}
		return nil
	})
}
