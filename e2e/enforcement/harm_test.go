package enforcement_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/sampleboot"
)

func TestADrainHonoursDisruptionBudgets(t *testing.T) {
	bed := shared.For(t)
	enforce(t, bed, "drain", nil)
	node := join(bed, "drain", "drained")[0]
	guardedNamespace(t, bed, "vault")
	bed.Must(bed.CreateNamespace(t.Context(), "shop", nil))
	run(bed, newPod("shop/plain", node.Name))
	run(bed, newPod("shop/protected", node.Name))
	run(bed, newPod("shop/tolerant", node.Name, tolerateAll...))
	run(bed, newPod("vault/tolerant", node.Name, tolerateAll...))
	bed.ApplyForTest(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: cni, namespace: shop}, spec: {selector: {matchLabels: {app: cni}},
  template: {metadata: {labels: {app: cni}}, spec: {containers: [{name: c, image: app}]}}}}`)
	bed.MustKubectl("-n", "shop", "wait", "daemonset/cni", "--for=jsonpath={.status.numberReady}=1", "--timeout=60s")
	bed.Apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: keep, namespace: shop}, spec: {minAvailable: 1, selector: {matchLabels: {app: protected}}}}`)

	evicted := bed.Metric("plinth_evictions_total", "result=evicted")
	tamper(bed, node)
	bed.WaitGone("shop/plain", &corev1.Pod{})
	bed.WaitGone("vault/tolerant", &corev1.Pod{})
	bed.WaitEvent("protected", "EvictionBlocked", "PodDisruptionBudget")
	bed.Must(stays(bed, "shop/protected", "shop/tolerant"))

	bed.MustKubectl("-n", "shop", "delete", "poddisruptionbudget/keep")
	bed.WaitEvent("protected", "NodeUntrusted", "EventLogMismatch")
	if n := bed.Metric("plinth_evictions_total", "result=evicted") - evicted; n != 3 {
		t.Errorf("%v pods were evicted, want 3: not the DaemonSet's, the agent or the tolerant one", n)
	}
	bed.Must(bed.HasMarks(node.Name, "false", untrusted))
}

func TestABadPolicyCannotEmptyTheCluster(t *testing.T) {
	bed := shared.For(t)
	enforce(t, bed, "fleet", func(s *v1alpha1.TrustPolicySpec) { s.Action = v1alpha1.ActionNoExecute })
	nodes := join(bed, "fleet", "first", "second", "third")
	bed.Must(bed.CreateNamespace(t.Context(), "apps", nil))
	for _, node := range nodes {
		run(bed, newPod("apps/"+node.Name, node.Name))
	}
	tamper(bed, nodes[0])
	bed.WaitMarks("first", "false", untrusted, evicting)
	bed.WaitGone("apps/first", &corev1.Pod{})

	bed.Patch("fleet", &v1alpha1.TrustPolicy{}, "spec: {rules: [{expression: 'false'}]}")
	overBudget := func(what string) {
		t.Helper()
		for _, name := range []string{"second", "third"} {
			waitWithdrawal(bed, name, v1alpha1.WithdrawalOverBudget)
			bed.Consistently(name+" to keep its pods after "+what, 300*time.Millisecond, func() error { return bed.HasMarks(name, "false", untrusted) })
		}
		bed.Must(stays(bed, "apps/second", "apps/third"))
	}
	overBudget("the edit")
	bed.WaitEvent("second", "OverBudget", "budget is spent")
	bed.MustKubectl("wait", "clusterconfig/cluster", "--for=jsonpath={.status.budget.waiting}=2", "--timeout=60s")
	if waiting := bed.Metric("plinth_budget_waiting"); waiting != 2 {
		t.Errorf("the metric has %v waiting", waiting)
	}

	// An autoscaler that deletes the emptied Node must not set off the next eviction.
	bed.Must(nodes[0].Deregister(t.Context()))
	bed.WaitReport("first", "that it is gone", func(s *v1alpha1.NodeReportStatus) bool { return s.Node.Gone != nil })
	overBudget("the holder's deletion")
	bed.Aggregator.Kill()
	bed.Must(bed.Aggregator.Start(t.Context()))
	overBudget("a restart")

	// A window keeps the freed slot from second; an admin's word frees it.
	setLabel(bed, "second", marks.Maintenance, `"true"`)
	waitWithdrawal(bed, "second", v1alpha1.WithdrawalMaintenance)
	bed.MustKubectl("delete", "nodereport/first")
	bed.WaitGone("apps/third", &corev1.Pod{})
	bed.Must(stays(bed, "apps/second"))

	bed.Configure("{enforcement: {budget: 0}}")
	bed.WaitMarks("third", "false", untrusted)
	bed.Patch("fleet", &v1alpha1.TrustPolicy{}, "spec: {rules: null}")
	bed.WaitMarks("second", "true")
	bed.WaitMarks("third", "true")
}

func TestAMaintenanceWindowEnds(t *testing.T) {
	bed := shared.For(t)
	enforce(t, bed, "upgrade", nil)
	node := join(bed, "upgrade", "upgraded")[0]
	run(bed, newPod("default/resident", node.Name))
	setLabel(bed, node.Name, marks.Maintenance, `"true"`)
	bed.Must(node.Reboot(t.Context(), sampleboot.CmdlineChanged))
	waitWithdrawal(bed, node.Name, v1alpha1.WithdrawalMaintenance)
	bed.Must(bed.HasMarks(node.Name, "false", untrusted))
	bed.Consistently("the pod to stay", 300*time.Millisecond, func() error { return stays(bed, "default/resident") })

	bed.Configure("{enforcement: {maintenanceLimit: 2s}}")
	setLabel(bed, node.Name, marks.Maintenance, "again")
	bed.WaitGone("default/resident", &corev1.Pod{})
}

func TestMilderActionsAndRelease(t *testing.T) {
	bed := shared.For(t)
	enforce(t, bed, "mild", func(s *v1alpha1.TrustPolicySpec) { s.Action = v1alpha1.ActionLabel })
	node := join(bed, "mild", "spared")[0]
	run(bed, newPod("default/spared", node.Name))
	tamper(bed, node)
	bed.WaitMarks(node.Name, "false")
	bed.Patch("mild", &v1alpha1.TrustPolicy{}, "spec: {action: NoSchedule}")
	bed.WaitMarks(node.Name, "false", untrusted)
	waitWithdrawal(bed, node.Name, v1alpha1.WithdrawalActive)
	bed.Consistently("the pod to stay", 300*time.Millisecond, func() error { return stays(bed, "default/spared") })

	stopAggregator(t, bed)
	bed.MustPlinth("release", "--all", "--yes")
	bed.Must(bed.HasMarks(node.Name, "false"))
	bed.Patch("mild", &v1alpha1.TrustPolicy{}, "spec: {action: Drain}")
	bed.Must(bed.Aggregator.Start(t.Context()))
	bed.AddNode(testbed.NodeSpec{Name: "latecomer", Labels: map[string]string{"pool": "mild"}, NoAgent: true})
	for name, label := range map[string]string{node.Name: "false", "latecomer": ""} {
		bed.WaitReport(name, "its release", func(s *v1alpha1.NodeReportStatus) bool {
			return s.Enforcement.Released && s.Enforcement.Withdrawal == ""
		})
		bed.Must(bed.HasMarks(name, label))
	}
	bed.Must(stays(bed, "default/spared"))

	bed.MustPlinth("resume", "--all", "--yes")
	bed.WaitMarks("latecomer", "", unverified)
	bed.WaitGone("default/spared", &corev1.Pod{})
}

// After a power cut every node is tainted, and the aggregator is among what must start again.
func TestAColdStart(t *testing.T) {
	bed := shared.For(t)
	enforce(t, bed, "cold", nil)
	nodes := join(bed, "cold", "cold-1", "cold-2")
	stopAggregator(t, bed)
	for _, node := range nodes {
		bed.Must(node.Reboot(t.Context(), sampleboot.Good))
		bed.WaitMarks(node.Name, "", unverified)
	}
	bed.Must(bed.Client.Create(t.Context(), newPod("default/workload", "")))
	run(bed, newPod("plinth-system/like-the-aggregator", "", corev1.Toleration{Key: marks.DefaultTaintKeys.Unverified, Operator: corev1.TolerationOpExists}))
	var waiting corev1.Pod
	if bed.Get("default/workload", &waiting); waiting.Spec.NodeName != "" {
		t.Fatalf("a workload was placed on %s before it was verified", waiting.Spec.NodeName)
	}
	bed.Must(bed.Aggregator.Start(t.Context()))
	bed.WaitPod("default/workload", corev1.PodRunning)
}
