package trust_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"plinth.dev/plinth/e2e/machine"
	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/sampleboot"
)

func TestABootDecidesTheVerdict(t *testing.T) {
	bed := shared.For(t)
	unharmed(t, bed)
	const gpu = "gpu:NoSchedule"
	node := bed.AddNode(testbed.NodeSpec{Name: "booter", Taints: []corev1.Taint{{Key: "gpu", Value: "true", Effect: "NoSchedule"}}})
	bed.WaitMarks(node.Name, "true", gpu)
	bed.Patch(node.Name, &v1alpha1.Enrollment{}, "spec: {tags: {country: de}}")
	tag := func(want string) {
		t.Helper()
		bed.Eventually("the tag to be "+want, func() error {
			if got := must(node.Object(t.Context())).Labels[marks.TagPrefix+"country"]; got != want {
				return fmt.Errorf("it is %q", got)
			}
			return nil
		})
	}
	tag("de")

	resets := bed.WaitVerdict(node.Name, v1alpha1.Trusted).Status.Claims.TPM.ResetCount
	for boot, want := range map[sampleboot.Boot]reason.Code{
		sampleboot.CmdlineChanged: reason.PCRsNotAllowed, sampleboot.SecureBootOff: reason.SecureBootOff, sampleboot.NoEventLog: reason.SecureBootOff,
	} {
		bed.Must(node.Reboot(t.Context(), boot))
		bed.WaitReport(node.Name, "this boot", func(s *v1alpha1.NodeReportStatus) bool {
			return s.Reason == want && s.Claims != nil && s.Claims.TPM.ResetCount != resets
		})
		resets = bed.WaitVerdict(node.Name, v1alpha1.Untrusted).Status.Claims.TPM.ResetCount
		bed.WaitMarks(node.Name, "false", gpu, untrusted)
		tag("")
	}
	bed.WaitEvent(node.Name, "Untrusted", "mitigations=off")

	bed.Must(node.RebootWithoutAgent(t.Context(), sampleboot.Good))
	bed.WaitVerdict(node.Name, v1alpha1.Untrusted)
	bed.Must(node.Agent.Start(t.Context()))
	bed.WaitMarks(node.Name, "true", gpu)
	tag("de")

	bed.Must(node.RebootWithoutAgent(t.Context(), sampleboot.Good))
	bed.WaitVerdict(node.Name, v1alpha1.Pending, reason.Rebooted)
	bed.WaitMarks(node.Name, "", gpu, unverified)
}

func TestWhichTPMsAreAccepted(t *testing.T) {
	bed := shared.For(t)
	accepted := func(node string, want v1alpha1.Acceptance) {
		t.Helper()
		bed.WaitVerdict(node, v1alpha1.Trusted)
		bed.MustKubectl("wait", "enrollment/"+node, "--for=jsonpath={.status.acceptance}="+string(want), "--timeout=60s")
	}
	bed.AddNode(testbed.NodeSpec{Name: "certified", Unapproved: true})
	accepted("certified", v1alpha1.AcceptedByCA)
	bed.AddNode(testbed.NodeSpec{Name: "absent", Unapproved: true, TPM: machine.NoChip})
	bed.WaitVerdict("absent", v1alpha1.Pending, reason.NoTPM)

	foreign := bed.AddNode(testbed.NodeSpec{Name: "foreign", Unapproved: true, TPM: machine.Foreign})
	key := must(foreign.Machine.EndorsementKey())
	for want, terms := range map[v1alpha1.Acceptance]string{
		v1alpha1.AcceptedByPin: fmt.Sprintf("{keys: [%q]}", key), v1alpha1.AcceptedOnFirstUse: "{trustOnFirstUse: true}",
	} {
		bed.WaitVerdict("foreign", v1alpha1.Pending, reason.UnknownTPM)
		bed.Patch(testbed.PolicyName, &v1alpha1.TrustPolicy{}, "spec: {endorsement: "+terms+"}")
		accepted("foreign", want)
		bed.Patch(testbed.PolicyName, &v1alpha1.TrustPolicy{}, "spec: {endorsement: {keys: null, trustOnFirstUse: null}}")
	}
	bed.Patch("foreign", &v1alpha1.Enrollment{}, "spec: {approved: true}")
	accepted("foreign", v1alpha1.AcceptedByAdmin)

	revocation := fmt.Sprintf("{apiVersion: plinth.dev/v1alpha1, kind: Revocation, metadata: {name: %q}}", key)
	bed.ApplyForTest(revocation)
	bed.WaitVerdict("foreign", v1alpha1.Untrusted, reason.Revoked)
	bed.MustKubectl("wait", "revocation/"+string(key), "--for=condition=Ready", "--timeout=60s")
	// It outlives the Enrollment, the report and the Node.
	bed.Must(foreign.Deregister(t.Context()))
	bed.MustKubectl("delete", "enrollment/foreign", "nodereport/foreign")
	bed.Must(foreign.Register(t.Context()))
	bed.WaitVerdict("foreign", v1alpha1.Untrusted, reason.Revoked)
}

func TestEveryEnforcingPolicyCountsAndAuditOnlyReports(t *testing.T) {
	bed := shared.For(t)
	bed.AddNode(testbed.NodeSpec{Name: "judged", Labels: map[string]string{"pool": "strict"}})
	bed.WaitVerdict("judged", v1alpha1.Trusted)
	bed.ApplyForTest(`{apiVersion: plinth.dev/v1alpha1, kind: TrustPolicy, metadata: {name: strict}, spec: {
  nodeSelector: {matchLabels: {pool: strict}}, rules: [{expression: '!boot.cmdline.contains("quiet")', message: too quiet}]}}`)
	bed.WaitReport("judged", "a failed audit", func(s *v1alpha1.NodeReportStatus) bool {
		return len(s.Policies) == 2 && s.Policies[1].Outcome == v1alpha1.Fail && s.Verdict == v1alpha1.Trusted
	})
	bed.MustKubectl("wait", "trustpolicy/strict", "--for=jsonpath={.status.nodes.failing}=1", "--timeout=60s")

	// With the agent frozen, only the quote that the aggregator has already can decide.
	bed.Node("judged").Agent.Freeze()
	bed.Patch("strict", &v1alpha1.TrustPolicy{}, "spec: {mode: Enforce}")
	if report := bed.WaitVerdict("judged", v1alpha1.Untrusted, reason.RuleFailed); !strings.Contains(report.Status.Message, "too quiet") {
		t.Errorf("the message is %q", report.Status.Message)
	}
	bed.Node("judged").Agent.Thaw()

	// A version that does not compile changes nothing, even for the next leader.
	bed.Patch("strict", &v1alpha1.TrustPolicy{}, "spec: {mode: Audit, rules: [{expression: 'boot.nonsense'}]}")
	bed.MustKubectl("wait", "trustpolicy/strict", "--for=condition=Stalled", "--timeout=60s")
	restart(bed)
	bed.Must(bed.HasMarks("judged", "false", untrusted))
	bed.WaitVerdict("judged", v1alpha1.Untrusted, reason.RuleFailed)
	bed.Patch("strict", &v1alpha1.TrustPolicy{}, "spec: {mode: Enforce, rules: [{expression: 'true'}]}")
	bed.WaitVerdict("judged", v1alpha1.Trusted)

	// One that never compiled withdraws nothing, and lets no node become Trusted.
	bed.ApplyForTest(`{apiVersion: plinth.dev/v1alpha1, kind: TrustPolicy, metadata: {name: draft}, spec: {mode: Enforce,
  nodeSelector: {matchLabels: {pool: strict}}, rules: [{expression: '1 +'}]}}`)
	bed.WaitReport("judged", "the draft", func(s *v1alpha1.NodeReportStatus) bool { return len(s.Policies) == 3 && s.Verdict == v1alpha1.Trusted })
	bed.Must(bed.Node("judged").Reboot(t.Context(), sampleboot.Good))
	bed.WaitVerdict("judged", v1alpha1.Pending, reason.PolicyInvalid)
}

// restart kills the aggregator, and returns once its successor has verified a quote of each agent.
func restart(bed *testbed.Test) {
	agents := bed.Metric("plinth_agents_connected")
	bed.Aggregator.Kill()
	bed.Must(bed.Aggregator.Start(bed.Context()))
	waitQuotes(bed, bed.Aggregator, agents)
}

func waitQuotes(bed *testbed.Test, a *testbed.Aggregator, agents float64) {
	bed.Eventually("every agent to be verified by "+a.Name, func() error {
		if connected, quotes := must(a.Metric(bed.Context(), "plinth_agents_connected")), must(a.Metric(bed.Context(), "plinth_quotes_total")); connected < agents || quotes < agents {
			return fmt.Errorf("%v are connected, with %v quotes", connected, quotes)
		}
		return nil
	})
}

func TestASteadyStateAndANewLeaderStoreNothing(t *testing.T) {
	bed := shared.For(t)
	bed.Configure("{attestation: {interval: 200ms}}")
	standby := must(bed.AddAggregator(t.Context(), "standby"))
	t.Cleanup(standby.Kill)
	if standby.Leads(t.Context()) == nil {
		t.Fatal("two aggregators are active")
	}
	bed.WaitQuiet(2 * time.Second)

	since := bed.Revision()
	bed.Node("node-1").Agent.Kill()
	bed.Must(bed.Node("node-1").Agent.Start(t.Context()))
	bed.Must(bed.Aggregator.Terminate())
	t.Cleanup(func() {
		bed.Must(standby.Terminate())
		bed.Must(bed.Aggregator.Start(bed.Context()))
		waitQuotes(bed, bed.Aggregator, 2)
	})
	bed.Eventually("the standby to lead", func() error { return standby.Leads(t.Context()) })
	waitQuotes(bed, standby, 2)
	bed.WaitQuiet(time.Second)
	// The summary in the ClusterConfig says which leader vouches for it.
	for _, w := range must(bed.WritesSince(t.Context(), since)).Without("leases", "events", "clusterconfigs") {
		if w.Name != "plinth-system/plinth-aggregator" && (w.Resource != "nodes" || strings.HasPrefix(w.Name, "node-")) && w.Resource != "pods" {
			t.Errorf("%s %s was written", w.Resource, w.Name)
		}
	}
}

func TestSilenceLosesTrust(t *testing.T) {
	bed := shared.For(t)
	silent, off := bed.AddNode(testbed.NodeSpec{Name: "silent"}), bed.AddNode(testbed.NodeSpec{Name: "off-line"})
	bed.WaitVerdict(silent.Name, v1alpha1.Trusted)
	bed.WaitVerdict(off.Name, v1alpha1.Trusted)
	// The bystanders may go Stale for a moment on a busy machine.
	t.Cleanup(func() {
		bed.WaitVerdict("node-1", v1alpha1.Trusted)
		bed.WaitVerdict("node-2", v1alpha1.Trusted)
	})
	bed.Must(off.PowerOff(t.Context()))
	bed.Configure("{attestation: {interval: 500ms, expiry: 2s, silenceLimit: 2s}}")
	bed.WaitVerdict(off.Name, v1alpha1.Stale, reason.EvidenceExpired)
	bed.WaitMarks(off.Name, "", unverified)

	silent.Agent.Kill()
	bed.WaitVerdict(silent.Name, v1alpha1.Untrusted, reason.Silent)
	bed.WaitEvent(silent.Name, "Stale", "no quote")
	bed.WaitVerdict(off.Name, v1alpha1.Stale)
	bed.Must(silent.Agent.Start(t.Context()))
	bed.WaitVerdict(silent.Name, v1alpha1.Trusted)
}

func TestSettingsAreNeverLost(t *testing.T) {
	bed := shared.For(t)
	bed.Configure("{enforcement: {budget: 0}}")
	config := bed.Configure("{enforcement: {budget: 5}, attestation: {expiry: 1s}}")
	if ready := config.Status.Ready(); ready.Status != "False" || !strings.Contains(ready.Message, "attestation.expiry") || config.Status.Applied.Enforcement.Budget.IntValue() != 0 {
		t.Errorf("the status is %+v", config.Status)
	}
	bed.WaitEvent("cluster", "Invalid", "attestation.expiry")

	for _, down := range []bool{false, true} {
		if down {
			bed.Aggregator.Kill()
		}
		bed.MustKubectl("delete", "clusterconfig/cluster")
		bed.Must(bed.Aggregator.Start(t.Context()))
		bed.Eventually("the settings and the counts to be back", func() error {
			var config v1alpha1.ClusterConfig
			if err := bed.Client.Get(t.Context(), testbed.Key("cluster"), &config); err != nil {
				return err
			}
			if s := config.Status; config.Spec.Enforcement.Budget == nil || s.Budget.Limit != 0 || s.Nodes != (v1alpha1.NodeCounts{Total: 2, Trusted: 2}) {
				return fmt.Errorf("it is %+v", config)
			}
			return nil
		})
	}
	waitQuotes(bed, bed.Aggregator, 2)
}
