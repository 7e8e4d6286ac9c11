package addons_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/kubelet"
	"plinth.dev/plinth/e2e/machine"
	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/addon"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/sampleboot"
)

// tolerant lets the pods past every taint, so that only the label keeps them off a node.
const tolerant = "values: {tolerations: [{operator: Exists}]}"

func (r *rig) staysOn(why string, nodes ...string) {
	r.t.Helper()
	r.Consistently(why, 500*time.Millisecond, func() error { return r.runsOn(nodes...) })
}

func TestTrustDecidesWhereAnAddonRuns(t *testing.T) {
	r, everywhere := newRig(t, "guarded"), newRig(t, "everywhere")
	r.Configure("{enforcement: {budget: 1}}")
	chart := r.chart("1.0.0", daemon)
	joiner := r.AddNode(testbed.NodeSpec{Name: "node-3", NoAgent: true})
	r.WaitVerdict("node-3", v1alpha1.Pending)
	everywhere.install(chart)
	if nodes := *r.install(chart, tolerant, "nodes: {requireTrusted: true}").Status.Nodes; nodes != 2 {
		t.Errorf("it counts %d nodes", nodes)
	}
	r.Must(r.runsOn("node-1", "node-2"))
	everywhere.waitOn("node-1", "node-2", "node-3")
	contains(t, r.Plinth("explain", "node", "node-3").Stdout, "withheld", "it is Pending, so it neither gains nor loses")

	node := &corev1.Node{}
	node.Name = "node-3"
	label := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata": {"labels": {%q: %q}}}`, addon.Label(r.name), addon.Granted))
	for who, c := range map[string]client.Client{"its kubelet": r.AsKubelet("node-3"), "its agent": r.AsAgent("node-3"), "an admin": r.Client} {
		if c.Patch(t.Context(), node, label) == nil {
			t.Fatalf("%s gave a node the addon", who)
		}
	}
	r.Must(joiner.Agent.Start(t.Context()))
	r.waitOn("node-1", "node-2", "node-3")

	// Neither a suspension nor a refused edit stands in the way of a withdrawal.
	r.put(chart, tolerant, "suspend: true")
	r.wait("Suspended", "")
	r.Must(joiner.RebootWithoutAgent(t.Context(), sampleboot.Good))
	r.WaitVerdict("node-3", v1alpha1.Pending)
	r.staysOn("Pending to withdraw nothing", "node-1", "node-2", "node-3")
	r.Must(joiner.Reboot(t.Context(), sampleboot.CmdlineChanged))
	r.waitOn("node-1", "node-2")

	r.put("catalog: ovs")
	r.wait("Unsafe", "")
	r.Must(r.Node("node-2").Machine.Extend(8, [32]byte{1}))
	r.WaitReport("node-2", "no slot", func(s *v1alpha1.NodeReportStatus) bool {
		return s.Enforcement.Withdrawal == v1alpha1.WithdrawalOverBudget
	})
	r.staysOn("the budget to hold", "node-1", "node-2")
	r.Must(joiner.Reboot(t.Context(), sampleboot.Good))
	r.waitOn("node-1", "node-3")
	everywhere.Must(everywhere.runsOn("node-1", "node-2", "node-3"))
	r.Must(r.Node("node-2").Reboot(t.Context(), sampleboot.Good))
	r.waitOn("node-1", "node-2", "node-3")
	r.install(chart, tolerant, "nodes: {requireTrusted: true}")

	// CD6. The DaemonSet still wants a pod there, since it tolerates everything.
	r.play(func(pod *corev1.Pod, play *kubelet.Play) {
		if pod.Spec.NodeName == "node-3" {
			play.State = kubelet.Unready
		}
	})
	r.wait("RollingOut", "2 of 3 pods available")
	r.Must(joiner.PowerOff(t.Context()))
	r.expect(r.wait("Running", ""), "1.0.0", "1.0.0", "Available", "Ready")
}

func TestFactsAndLabelsPickNodes(t *testing.T) {
	r := newRig(t, "picky")
	chart := r.chart("1.0.0", daemon)
	node := r.Node("node-2")
	load := func(module string) {
		node.Agent.Kill()
		r.Must(node.Machine.WriteFile(machine.ProcFS+"/modules", []byte(module+" 163840 0 - Live 0x0000000000000000\n")))
		r.Must(node.Agent.Start(t.Context()))
	}
	r.put(chart, `nodes: {rules: [{expression: '"vfio_pci" in selfReported.kernelModules', message: VFIO is not loaded}, {expression: boot.secureBoot}]}`)
	r.wait("Running", "no node qualifies")
	contains(t, r.MustPlinth("explain", "node", "node-2"), "picky", "VFIO is not loaded")
	load("vfio_pci")
	r.waitOn("node-2")

	// Neither a new leader nor an agent that has stopped talking takes anything away.
	node.Agent.Kill()
	r.restartAggregator()
	r.WaitVerdict("node-1", v1alpha1.Trusted)
	r.staysOn("silence to withdraw nothing", "node-2")
	load("overlay")
	r.waitOn()

	r.install(chart, "nodes: {selector: {matchLabels: {rack: a}}}")
	r.MustKubectl("label", "node/node-1", "rack=a")
	r.waitOn("node-1")
	r.MustKubectl("label", "node/node-1", "rack-")
	r.waitOn()
}
