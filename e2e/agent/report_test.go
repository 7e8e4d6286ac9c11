package agent_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"plinth.dev/plinth/agent/marker"
	"plinth.dev/plinth/e2e/checkout"
	"plinth.dev/plinth/e2e/machine"
	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/sampleboot"
)

func TestStaysUpAndSaysWhatIsMissing(t *testing.T) {
	bed := shared.For(t)
	bare := bed.AddNode(testbed.NodeSpec{Name: "no-tpm", TPM: machine.NoChip, Unapproved: true})
	logless := bed.AddNode(testbed.NodeSpec{Name: "no-log", Boot: sampleboot.NoEventLog})
	for node, code := range map[*testbed.Node]reason.Code{bare: reason.NoTPM, logless: reason.NoEventLog} {
		waitProblems(bed, node.Name, code)
		waitReady(bed, node)
		waitMetric(bed, node, 1, "plinth_agent_problem", "reason="+string(code))
		waitEvent(bed, node.Name, string(code))
	}
	bed.WaitVerdict(bare.Name, v1alpha1.Pending)
	if version, labelled := object(bed, bare.Name).Labels[marker.LabelTPM]; labelled {
		t.Errorf("a node with no TPM is labelled with version %q", version)
	}

	// A TPM that goes away takes no trust with it before the verdict expires.
	node := addTrusted(bed, testbed.NodeSpec{Name: "unplugged"})
	node.Machine.PowerOff()
	waitProblems(bed, node.Name, reason.NoTPM)
	bed.WaitVerdict(node.Name, v1alpha1.Trusted)
	if patches := metric(bed, node, "plinth_agent_node_patches_total", "purpose=lower"); patches > 0 {
		t.Errorf("the agent tried %v patches", patches)
	}
}

func TestSummarisesItsOwnPods(t *testing.T) {
	bed := shared.For(t)
	node := addTrusted(bed, testbed.NodeSpec{Name: "busy"})
	addPod(bed, node.Name, "good", "ready")
	addPod(bed, node.Name, "unready", "unready")
	addPod(bed, node.Name, "crashing", "crash-loop")
	addPod(bed, "node-1", "elsewhere", "crash-loop")
	// The agent's own pod is there too.
	want := v1alpha1.PodSummary{Total: 4, Running: 4, Ready: 2, Troubled: []v1alpha1.TroubledPod{
		{Namespace: "default", Name: "crashing", Container: "main", Reason: "CrashLoopBackOff"},
	}}
	waitReport(bed, node.Name, fmt.Sprintf("%+v", want), func(self *v1alpha1.SelfReported) bool { return reflect.DeepEqual(self.Pods, want) })
	bed.Kubectl("delete", "pod", "crashing")
	waitReport(bed, node.Name, "no troubled pod", func(self *v1alpha1.SelfReported) bool {
		return self.Pods.Total == 3 && len(self.Pods.Troubled) == 0
	})
}

func TestQuotesWhenTheIMALogGrows(t *testing.T) {
	bed := shared.For(t)
	// Nothing but the agent's asking brings a challenge in time.
	setInterval(t, bed, "1h", "2h")
	allowed := sha256.Sum256([]byte("allowed"))
	bed.ApplyForTest(fmt.Sprintf(`
apiVersion: plinth.dev/v1alpha1
kind: TrustPolicy
metadata: {name: files}
spec:
  mode: Enforce
  nodeSelector: {matchLabels: {ima: "yes"}}
  runtime: {digests: [{digest: "%x"}], exclude: ["/bin/*", "/init", "/opt/*", "/etc/*"]}
`, allowed))
	node := addTrusted(bed, testbed.NodeSpec{Name: "measuring", Labels: map[string]string{"ima": "yes"}})
	const sent = "plinth_agent_ima_sent_bytes_total"
	waitMetric(bed, node, 1, sent)
	quotes := metric(bed, node, "plinth_agent_quotes_total")
	const files = 300
	for i := range files {
		bed.Must(node.Machine.Measure(fmt.Sprint("/usr/bin/tool-", i), allowed))
	}
	bed.Must(node.Machine.Measure("/usr/bin/miner", tampering))
	if report := bed.WaitVerdict(node.Name, v1alpha1.Untrusted, reason.FileNotAllowed); !strings.Contains(report.Status.Message, "/usr/bin/miner") {
		t.Errorf("the message is %q", report.Status.Message)
	}
	log, err := os.ReadFile(filepath.Join(node.Machine.Dir, machine.IMAFile))
	bed.Must(err)
	if got := metric(bed, node, sent); got > 1.5*float64(len(log)) {
		t.Errorf("%v bytes were sent of a log of %d", got, len(log))
	}
	if more := metric(bed, node, "plinth_agent_quotes_total") - quotes; more > files/4 {
		t.Errorf("%d files took %v quotes", files, more)
	}
}

func TestEvidenceIsSavedBesideARunningAgent(t *testing.T) {
	bed := shared.For(t)
	node := addTrusted(bed, testbed.NodeSpec{Name: "saved"})
	program, err := checkout.Agent.Build(t.Context())
	bed.Must(err)
	dir := t.TempDir()
	evidence, policy := filepath.Join(dir, "evidence.json"), filepath.Join(dir, "policy.json")
	m := node.Machine
	result, err := bed.Run(t.Context(), "", program, "evidence", evidence, "--tpm", m.Socket(),
		"--securityfs", filepath.Join(m.Dir, machine.SecurityFS), "--procfs", filepath.Join(m.Dir, machine.ProcFS), "--sysfs", filepath.Join(m.Dir, machine.SysFS))
	if bed.Must(err); result.Code != 0 || result.Stderr != "" {
		t.Fatal(result)
	}
	terms := testbed.Policy()
	terms.APIVersion, terms.Kind, terms.Spec.Endorsement = v1alpha1.GroupVersion.String(), "TrustPolicy", nil
	data, err := json.Marshal(terms)
	bed.Must(err)
	bed.Must(os.WriteFile(policy, data, 0o600))
	bed.MustPlinth("verify", evidence, "-f", policy)

	// The running agent has lost its loaded key to the other, and makes it again.
	bed.Must(m.Extend(8, tampering))
	bed.WaitVerdict(node.Name, v1alpha1.Untrusted, reason.EventLogMismatch, reason.PCRsNotAllowed)
}

func TestLogsAreJSONWithoutTokens(t *testing.T) {
	bed := shared.For(t)
	agent := bed.Node("node-1").Agent
	log, err := agent.Log()
	bed.Must(err)
	if !strings.Contains(log, `"verdict":"Trusted"`) {
		t.Errorf("the log does not have the verdict:\n%s", log)
	}
	for line := range strings.Lines(log) {
		// Every token starts with eyJ, which is {" in base64.
		if !json.Valid([]byte(line)) || strings.Contains(line, "eyJ") {
			t.Errorf("logged: %s", line)
		}
	}
}
