package enforcement_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/sampleboot"
)

// bornTainted waits until a Node that a kubelet creates with these labels has the taint, or has not, in
// the very answer to that request. The API server learns of policies a moment after they are stored.
func bornTainted(bed *testbed.Test, name string, labels map[string]string, key string, want bool) {
	config, err := bed.UserConfig("system:node:"+name, "system:nodes")
	bed.Must(err)
	kubelet := bed.ClientFor(config)
	bed.Eventually(fmt.Sprintf("a new Node with labels %v to be tainted: %v", labels, want), func() error {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}, Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: "gpu", Effect: "NoSchedule"}}}}
		bed.Must(kubelet.Create(bed.Context(), node, client.DryRunAll))
		if taints := node.Spec.Taints; marks.Has(taints, corev1.Taint{Key: key, Effect: "NoSchedule"}) != want || taints[0].Key != "gpu" {
			return fmt.Errorf("its taints are %v", taints)
		}
		return nil
	})
}

func stopAggregator(t *testing.T, bed *testbed.Test) {
	bed.Aggregator.Kill()
	t.Cleanup(func() { bed.Must(bed.Aggregator.Start(bed.Context())) })
}

func TestANewNodeIsTaintedWithTheAggregatorDown(t *testing.T) {
	bed := shared.For(t)
	enforce(t, bed, "plain", nil)
	enforce(t, bed, "overlap", func(s *v1alpha1.TrustPolicySpec) { s.NodeSelector.MatchLabels["pool"] = "plain" })
	enforce(t, bed, "audited", func(s *v1alpha1.TrustPolicySpec) { s.Mode = v1alpha1.Audit })
	enforce(t, bed, "labelled", func(s *v1alpha1.TrustPolicySpec) { s.Action = v1alpha1.ActionLabel })
	enforce(t, bed, "released", nil)
	bed.Patch("released", &v1alpha1.TrustPolicy{}, `metadata: {annotations: {plinth.dev/released: "true"}}`)
	enforce(t, bed, "expressions", func(s *v1alpha1.TrustPolicySpec) {
		s.NodeSelector = v1alpha1.Selector{MatchExpressions: []v1alpha1.Requirement{
			{Key: "a", Operator: "In", Values: []v1alpha1.LabelValue{"1", "2"}}, {Key: "b", Operator: "NotIn", Values: []v1alpha1.LabelValue{"1"}},
			{Key: "c", Operator: "Exists"}, {Key: "d", Operator: "DoesNotExist"},
		}}
	})
	stopAggregator(t, bed)
	// In order, since the first shows that the API server has seen every policy.
	for _, tc := range []struct {
		labels string
		want   bool
	}{
		{"a=1,c=", true}, {"a=2,b=2,c=1", true}, {"a=3,c=", false}, {"c=", false}, {"a=1,b=1,c=", false}, {"a=1", false}, {"a=1,c=,d=", false},
		{"pool=plain", true}, {"pool=audited", false}, {"pool=labelled", false}, {"pool=released", false}, {"", false},
	} {
		set, err := labels.ConvertSelectorToLabelsMap(tc.labels)
		bed.Must(err)
		bornTainted(bed, "newborn", set, marks.DefaultTaintKeys.Unverified, tc.want)
	}
}

// Before MutatingAdmissionPolicy the webhooks do its work. The taints have an autoscaler's keys here.
func TestAClusterWithoutMutatingAdmissionPolicy(t *testing.T) {
	const startup = "startup-taint.cluster-autoscaler.kubernetes.io/plinth"
	bed := testbed.New(t, testbed.Options{NoAgents: true, NoControllers: true, NoMutatingAdmissionPolicy: true, Values: []string{"taints: {unverified: " + startup + "}"}})
	enforce(t, bed, "old", func(s *v1alpha1.TrustPolicySpec) { s.Endorsement = nil })
	pool := map[string]string{"pool": "old"}
	bornTainted(bed, "newborn", pool, startup, true)
	bornTainted(bed, "newborn", nil, startup, false)

	bed.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: guarded, labels: {plinth.dev/require-trusted: "true"}}}`)
	pod := newPod("guarded/steered", "")
	pod.Spec.NodeSelector = map[string]string{"disk": "ssd"}
	if bed.Must(bed.Client.Create(t.Context(), pod)); pod.Spec.NodeSelector[marks.Trusted] != "true" || pod.Spec.NodeSelector["disk"] != "ssd" {
		t.Errorf("the pod selects %v", pod.Spec.NodeSelector)
	}

	bed.Aggregator.Kill()
	bornTainted(bed, "newborn", pool, startup, false)
	bed.AddNode(testbed.NodeSpec{Name: "joined-meanwhile", Labels: pool})
	bed.Must(bed.Aggregator.Start(t.Context()))
	bed.WaitMarks("joined-meanwhile", "", startup+":NoSchedule")
}

func TestANamespaceThatRequiresTrust(t *testing.T) {
	bed := shared.For(t)
	bed.Configure("{enforcement: {budget: 0}}")
	enforce(t, bed, "guard", nil)
	nodes := join(bed, "guard", "good", "bad")
	tamper(bed, nodes[1])
	bed.AddNode(testbed.NodeSpec{Name: "unmanaged"})
	bed.AddNode(testbed.NodeSpec{Name: "pending", Labels: map[string]string{"pool": "guard"}, NoAgent: true})
	guardedNamespace(t, bed, "bank")
	bed.Must(bed.CreateNamespace(t.Context(), "open", nil))

	for i := range 6 {
		if pod := run(bed, newPod(fmt.Sprint("bank/tolerant-", i), "", tolerateAll...)); pod.Spec.NodeName != "good" {
			t.Errorf("%s runs on %s", pod.Name, pod.Spec.NodeName)
		}
	}

	unbound := newPod("bank/unbound", "", tolerateAll...)
	unbound.Spec.SchedulerName = "none"
	bed.Must(bed.Client.Create(t.Context(), unbound))
	dryRun := client.NewDryRunClient(bed.Client)
	ways := func(node string) map[string]error {
		binding := func() *corev1.Binding {
			return &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Namespace: "bank", Name: "unbound"}, Target: corev1.ObjectReference{Kind: "Node", Name: node}}
		}
		return map[string]error{
			"nodeName":     dryRun.Create(t.Context(), newPod("bank/direct", node, tolerateAll...)),
			"pods/binding": dryRun.SubResource("binding").Create(t.Context(), unbound, binding()),
			"bindings":     dryRun.Create(t.Context(), binding()),
		}
	}
	expect := func(node, refusal string) {
		t.Helper()
		for way, err := range ways(node) {
			if (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) {
				t.Errorf("onto %s by %s: got %v, want %q", node, way, err, refusal)
			}
		}
	}
	expect("good", "")
	expect("bad", "is Untrusted")
	expect("unmanaged", "is Unmanaged")
	expect("pending", "is Pending")
	expect("not-yet-joined", "is Pending")

	// It fails closed, and for this namespace alone.
	nodes[0].Agent.Kill()
	stopAggregator(t, bed)
	expect("good", "failed calling webhook")
	run(bed, newPod("open/unaffected", ""))

	// A new leader keeps the label, and grants nothing on it.
	bed.Must(bed.Aggregator.Start(t.Context()))
	bed.Eventually("the new leader to answer", func() error {
		if err := ways("good")["nodeName"]; err == nil || !strings.Contains(err.Error(), "no recent quote") {
			return fmt.Errorf("got %w", err)
		}
		return nil
	})
	bed.Must(bed.HasMarks("good", "true"))
	bed.Must(bed.Client.Create(t.Context(), newPod("bank/patient", "")))
	bed.Must(nodes[0].Agent.Start(t.Context()))
	bed.WaitPod("bank/patient", corev1.PodRunning)
}

func TestANodeGainsNothingByRunningAway(t *testing.T) {
	bed := shared.For(t)
	enforce(t, bed, "held", nil)
	node := join(bed, "held", "fugitive")[0]
	relabel := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"pool":"free"}}}`))
	bed.Must(bed.AsKubelet(node.Name).Patch(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name}}, relabel))
	bed.WaitReport(node.Name, "that it is kept", func(s *v1alpha1.NodeReportStatus) bool { return len(s.Policies) == 1 && s.Policies[0].Kept })
	tamper(bed, node)

	held := func(what string) {
		t.Helper()
		bed.WaitVerdict(node.Name, v1alpha1.Untrusted, reason.EventLogMismatch)
		bed.WaitMarks(node.Name, "false", untrusted)
		bed.Consistently("it to stay Untrusted after "+what, 300*time.Millisecond, func() error { return bed.HasMarks(node.Name, "false", untrusted) })
	}
	bed.Patch("held", &v1alpha1.TrustPolicy{}, "spec: {rules: [{expression: 'true'}]}")
	held("an edit of the policy's terms")
	bed.Must(node.RebootWithoutAgent(t.Context(), sampleboot.Good))
	held("a reboot into silence")

	bed.Must(node.Deregister(t.Context()))
	bed.WaitReport(node.Name, "that it is gone", func(s *v1alpha1.NodeReportStatus) bool { return s.Node.Gone != nil })
	node.Kubelet.Labels = map[string]string{"pool": "free"}
	bornTainted(bed, node.Name, node.Kubelet.Labels, marks.DefaultTaintKeys.Unverified, true)
	bed.Aggregator.Kill()
	bed.Must(node.Kubelet.Start(t.Context(), node.Machine.BootID()))
	bed.Must(bed.Aggregator.Start(t.Context()))
	held("registering again while the aggregator was down")

	// An admin's word lets it go.
	bed.MustKubectl("delete", "nodereport", node.Name)
	bed.WaitVerdict(node.Name, v1alpha1.Unmanaged)
	bed.WaitMarks(node.Name, "")
}

func TestEphemeralNodesComeAndGo(t *testing.T) {
	bed := shared.For(t)
	enforce(t, bed, "spot", func(s *v1alpha1.TrustPolicySpec) { s.Ephemeral = true })
	enforce(t, bed, "metal", nil)
	add := func(name, pool string, ahead bool) *testbed.Node {
		node, err := bed.Testbed.AddNode(t.Context(), testbed.NodeSpec{Name: name, Labels: map[string]string{"pool": pool}, Unapproved: !ahead})
		bed.Must(err)
		return node
	}
	gone := func(name string) {
		bed.WaitGone(name, &v1alpha1.NodeReport{})
		bed.WaitGone(name, &v1alpha1.Enrollment{})
	}
	// One name serves one machine after another, enrolled by its CA or ahead.
	for _, ahead := range []bool{false, true} {
		node := add("reused", "spot", ahead)
		bed.WaitVerdict("reused", v1alpha1.Trusted)
		bed.Must(node.Remove(t.Context()))
		gone("reused")
	}
	// Also when the aggregator sees neither the one leave nor the next come.
	node := add("reused", "spot", false)
	bed.WaitVerdict("reused", v1alpha1.Trusted)
	bed.Aggregator.Kill()
	bed.Must(node.Remove(t.Context()))
	node = add("reused", "spot", false)
	bed.Must(bed.Aggregator.Start(t.Context()))
	bed.WaitVerdict("reused", v1alpha1.Trusted)

	// The pin of an Untrusted node stays, as does that of a node which is not ephemeral.
	tamper(bed, node)
	lasting, unmanaged := add("lasting", "metal", false), add("passer-by", "none", false)
	bed.WaitVerdict("lasting", v1alpha1.Trusted)
	bed.WaitReport("passer-by", "its TPM", func(s *v1alpha1.NodeReportStatus) bool { return s.Claims != nil })
	for _, n := range []*testbed.Node{node, lasting, unmanaged} {
		bed.Must(n.Remove(t.Context()))
	}
	gone("passer-by")
	for _, name := range []string{"reused", "lasting"} {
		bed.WaitReport(name, "that it is gone", func(s *v1alpha1.NodeReportStatus) bool { return s.Node.Gone != nil && s.Verdict != v1alpha1.Trusted })
		bed.AddNode(testbed.NodeSpec{Name: name, Unapproved: true})
		bed.WaitVerdict(name, v1alpha1.Untrusted, reason.TPMChanged)
	}
}
