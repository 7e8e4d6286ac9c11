// Package scale_test measures the aggregator with a fleet of software agents. It has only benchmarks.
package scale_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"plinth.dev/plinth/e2e/caller"
	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/sampleboot"
	"plinth.dev/plinth/pkg/softtpm"
	"plinth.dev/plinth/pkg/wire"
)

// workers is how many requests a baseline has in flight.
const workers = 16

func nodeName(i int) string { return fmt.Sprintf("node-%04d", i) }

// each calls do for every node, workers at a time.
func each(nodes int, do func(name string) error) error {
	var group errgroup.Group
	group.SetLimit(workers)
	for i := range nodes {
		group.Go(func() error { return do(nodeName(i)) })
	}
	return group.Wait()
}

// startFleet returns a cluster of Trusted nodes, each with its own Node, pod, token, connection and keys.
func startFleet(b *testing.B, nodes int) *testbed.Test {
	bed := testbed.New(b, testbed.Options{NoAgents: true, NoControllers: true})
	ctx, policy := b.Context(), testbed.Policy()
	policy.Spec.Endorsement = &v1alpha1.Endorsement{TrustOnFirstUse: true}
	bed.Must(bed.Client.Create(ctx, policy))
	bed.Must(each(nodes, func(name string) error {
		return bed.Client.Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}))
	bed.Must(each(nodes, func(name string) error {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: testbed.Namespace, Name: name},
			Spec: corev1.PodSpec{
				NodeName: name, ServiceAccountName: "plinth-agent", Containers: []corev1.Container{{Name: "agent", Image: "agent"}},
				Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			},
		}
		if err := bed.Client.Create(ctx, pod); err != nil {
			return err
		}
		token, err := bed.Token(ctx, testbed.Namespace, "plinth-agent", name, wire.Audience)
		if err != nil {
			return err
		}
		tpm, err := softtpm.New(sampleboot.Good.EventLog())
		if err != nil {
			return err
		}
		// Like a real agent it dials again, and one that keeps failing shows as a node that is not Trusted.
		go wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
			ctx, hangUp := context.WithCancel(ctx)
			defer hangUp()
			c, err := caller.Join(ctx, bed.Testbed, name, token, tpm)
			if err == nil {
				_, _ = c.Serve(func(*wire.ToAgent) bool { return false })
			}
		}, time.Second, 1, true)
		return nil
	}))
	bed.MustKubectl("wait", "clusterconfig/cluster", fmt.Sprintf("--for=jsonpath={.status.nodes.trusted}=%d", nodes), "--timeout=5m")
	return bed
}
