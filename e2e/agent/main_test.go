// Package agent_test drives the real plinth-agent, under the chart's RBAC and admission policy.
package agent_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/reason"
)

var shared = testbed.Shared{Options: testbed.Options{Nodes: testbed.Nodes(1)}}

func TestMain(m *testing.M) { shared.Main(m) }

var (
	tampering  = sha256.Sum256([]byte("tampering"))
	unverified = marks.DefaultTaintKeys.UnverifiedTaint()
)

func addTrusted(bed *testbed.Test, spec testbed.NodeSpec) *testbed.Node {
	node := bed.AddNode(spec)
	bed.WaitVerdict(node.Name, v1alpha1.Trusted)
	return node
}

func object(bed *testbed.Test, name string) *corev1.Node {
	var node corev1.Node
	bed.Get(name, &node)
	return &node
}

// setInterval sets the time between quotes until the test ends.
func setInterval(t testing.TB, bed *testbed.Test, interval, expiry string) {
	const patch = `spec: {attestation: {interval: %s, expiry: %s}}`
	bed.Patch("cluster", &v1alpha1.ClusterConfig{}, fmt.Sprintf(patch, interval, expiry))
	t.Cleanup(func() { bed.Patch("cluster", &v1alpha1.ClusterConfig{}, fmt.Sprintf(patch, "null", "null")) })
}

// stopAggregator kills the aggregator, until restart or the end of the test.
func stopAggregator(t *testing.T, bed *testbed.Test) (restart func()) {
	bed.Aggregator.Kill()
	restart = func() { bed.Must(bed.Aggregator.Start(context.WithoutCancel(t.Context()))) }
	t.Cleanup(restart)
	return restart
}

func metric(bed *testbed.Test, node *testbed.Node, name string, labels ...string) float64 {
	value, err := node.Agent.Metric(bed.Context(), name, labels...)
	bed.Must(err)
	return value
}

func waitMetric(bed *testbed.Test, node *testbed.Node, least float64, name string, labels ...string) {
	bed.Eventually(fmt.Sprintf("%s%v of %s reaching %v", name, labels, node.Name, least), func() error {
		if value := metric(bed, node, name, labels...); value < least {
			return fmt.Errorf("it is %v", value)
		}
		return nil
	})
}

func waitReady(bed *testbed.Test, node *testbed.Node) {
	bed.Eventually("the agent of "+node.Name+" being ready", func() error {
		_, err := node.Agent.Get(bed.Context(), "/readyz")
		return err
	})
}

func waitReport(bed *testbed.Test, name, what string, holds func(*v1alpha1.SelfReported) bool) {
	bed.Eventually("the report of "+name+" with "+what, func() error {
		var report v1alpha1.NodeReport
		if err := bed.Client.Get(bed.Context(), testbed.Key(name), &report); err != nil {
			return err
		}
		if self := &report.Status.SelfReported; self.AgentVersion == "" || !holds(self) {
			return fmt.Errorf("it has %+v", *self)
		}
		return nil
	})
}

func waitProblems(bed *testbed.Test, name string, codes ...reason.Code) {
	waitReport(bed, name, fmt.Sprint("the problems ", codes), func(self *v1alpha1.SelfReported) bool {
		return slices.EqualFunc(self.Problems, codes, func(f v1alpha1.Finding, code reason.Code) bool { return f.Reason == code })
	})
}

func waitEvent(bed *testbed.Test, node, why string) {
	bed.Eventually("the agent's event "+why+" about "+node, func() error {
		var events corev1.EventList
		bed.Must(bed.Client.List(bed.Context(), &events, client.MatchingFields{"involvedObject.name": node, "reason": why, "source": "plinth-agent"}))
		if len(events.Items) != 1 {
			return fmt.Errorf("there are %d", len(events.Items))
		}
		return nil
	})
}

// addPod runs a pod on a node until the test ends.
func addPod(bed *testbed.Test, node, name, state string) {
	bed.ApplyForTest(fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: %s, labels: {app: shop}, annotations: {testbed.plinth.dev/state: %s}}
spec: {nodeName: %s, terminationGracePeriodSeconds: 0, containers: [{name: main, image: shop}]}
`, name, state, node))
}
