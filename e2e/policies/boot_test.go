package policies

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/e2e/checkout"
	"plinth.dev/plinth/e2e/machine"
	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/sampleboot"
)

// reboot boots a node until the test ends.
func reboot(t *testing.T, bed *testbed.Test, name string, boot sampleboot.Boot) {
	t.Helper()
	node := bed.Node(name)
	bed.Must(node.Reboot(t.Context(), boot))
	t.Cleanup(func() { bed.Must(node.Reboot(context.WithoutCancel(t.Context()), sampleboot.Good)) })
}

func TestInvalidPoliciesAreRefusedWhenApplied(t *testing.T) {
	bed := shared.For(t)
	digest := strings.Repeat("a", 64)
	for spec, want := range map[string]string{
		`{boot: {allowed: [{name: x, pcrs: {"10": ` + digest + `}}]}}`: "only boot PCRs can be pinned",
		`{boot: {allowed: [{name: x, pcrs: {"4": abc}}]}}`:             "pcrs.4",
		`{boot: {allowed: []}}`:                                        "at least one set",
		`{boot: {firmware: []}}`:                                       "at least one firmware",
		`{boot: {applications: []}}`:                                   "at least one application",
		`{boot: {cmdlines: []}}`:                                       "at least one command line",
		`{boot: {cmdlines: ["root=<any>"]}}`:                           "the masks are",
		`{boot: {cmdlines: ["ro <name>"]}}`:                            "only for part of a value",
		`{runtime: {allowViolations: true}}`:                           "no file at all",
		`{rules: [{expression: ""}]}`:                                  "expression",
	} {
		if err := bed.Testbed.Apply(t.Context(), trustPolicy("invalid", spec)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
	plinth(t, bed, "policy test -f "+save(t, trustPolicy("invalid", "{mode: enforce}")), 2, "spec.mode")
	bed.ApplyForTest(trustPolicy("masks", `{boot: {cmdlines: ["/vmlinuz-<version> a=<uuid>,<mac>,<ip>,<number>,<hex>,<name> b<lt>c"]}}`))
	waitReady(bed, "masks", metav1.ConditionTrue)
}

func TestRules(t *testing.T) {
	bed := start(t)
	pcrs := sampleboot.Good.PCRs()
	with := func(rule string) string {
		return trustPolicy("ruled", fmt.Sprintf(`{mode: Enforce, action: Label, nodeSelector: {}, endorsement: {caBundle: {configMap: %s}},
			boot: {secureBoot: true, allowed: [{name: debian-6.1, pcrs: {"4": %q, "7": "0x%s"}}]},
			rules: [{expression: %q, message: mitigations are off}]}`, testbed.RootsName, pcrs[4], strings.ToUpper(pcrs[7]), rule))
	}
	const typo, good = `!boot.cmdlin.contains("mitigations=off")`, `!boot.cmdline.contains("mitigations=off") && tpm.manufacturer != "" && tpm.firmwareVersion > "0"`

	plinth(t, bed, "policy test -f "+save(t, with(typo)), 2, "rules[0].expression")
	bed.ApplyForTest(with(typo))
	if message := waitReady(bed, "ruled", metav1.ConditionFalse); !strings.Contains(message, "rules[0].expression") {
		t.Error(message)
	}
	bed.WaitVerdict("node-1", v1alpha1.Pending, reason.PolicyInvalid)

	bed.Apply(with(good))
	waitAll(bed, v1alpha1.Trusted)

	// The last good version goes on judging.
	bed.Apply(with(typo))
	waitReady(bed, "ruled", metav1.ConditionFalse)
	reboot(t, bed, "node-1", sampleboot.CmdlineChanged)
	if report := bed.WaitVerdict("node-1", v1alpha1.Untrusted, reason.RuleFailed); !strings.Contains(report.Status.Message, "mitigations are off") {
		t.Error(report.Status.Message)
	}
	bed.WaitVerdict("node-2", v1alpha1.Trusted)
}

func TestLearnTestApproveAndPrune(t *testing.T) {
	bed := start(t)
	reboot(t, bed, "node-3", sampleboot.CmdlineChanged)
	bed.Eventually("node-3 to prove its new boot", func() error {
		if claims := bed.WaitVerdict("node-3", v1alpha1.Unmanaged).Status.Claims; claims == nil || string(claims.PCRs["8"]) != sampleboot.CmdlineChanged.PCRs()[8] {
			return fmt.Errorf("it has the claims %+v", claims)
		}
		return nil
	})
	learned := plinth(t, bed, "policy learn", 0, "mode: Audit", `node-3  left out  the kernel command line gained "mitigations=off"`, "the initrd")
	t.Cleanup(func() { bed.Delete(learned) })
	plinth(t, bed, "policy test -f "+save(t, learned), 0, "node-3", "No verdict would change")
	plinth(t, bed, "policy test --enforce -f "+save(t, learned), 1, "Unmanaged -> Untrusted (CommandLineNotAllowed)")
	predict(t, bed, save(t, strings.Replace(learned, "mode: Audit", "mode: Enforce\n  action: Label", 1)), 1, 3)
	plinth(t, bed, "explain node node-3", 1, `gained "mitigations=off"`)

	// One canary approves the change for all.
	plinth(t, bed, "policy approve learned --node node-3 --apply", 0, "Added to boot.cmdlines")
	reboot(t, bed, "node-1", sampleboot.CmdlineChanged)
	waitAll(bed, v1alpha1.Trusted)
	plinth(t, bed, "policy prune learned --apply", 0, "needs no change")

	reboot(t, bed, "node-2", sampleboot.CmdlineChanged)
	bed.WaitVerdict("node-2", v1alpha1.Trusted)
	predict(t, bed, save(t, plinth(t, bed, "policy prune learned", 0, "Removed from boot.cmdlines")), 0, 0)
	bed.Must(bed.Node("node-2").Reboot(t.Context(), sampleboot.Good))
	bed.WaitVerdict("node-2", v1alpha1.Untrusted, reason.CmdlineNotAllowed)
}

func TestSavedEvidence(t *testing.T) {
	bed := start(t)
	m := bed.Node("node-1").Machine
	agent, err := checkout.Agent.Build(t.Context())
	bed.Must(err)
	nonce := strings.Repeat("5a", 16)
	result, err := bed.Run(t.Context(), "", agent, "evidence", "--nonce", nonce, "--tpm", m.Socket(),
		"--securityfs", filepath.Join(m.Dir, machine.SecurityFS), "--sysfs", filepath.Join(m.Dir, machine.SysFS), "--procfs", filepath.Join(m.Dir, machine.ProcFS))
	if bed.Must(err); result.Code != 0 {
		t.Fatal(result)
	}
	evidence := save(t, result.Stdout)
	plinth(t, bed, fmt.Sprintf("verify %s --nonce %s -f %s", evidence, nonce, save(t, plinth(t, bed, "policy learn --runtime", 0))), 0, "Pass", "cannot prove")

	roots := save(t, bed.Kubectl("get", "configmap", "-n", testbed.Namespace, testbed.RootsName, "-o", "yaml").Stdout)
	byCA := save(t, trustPolicy("ca", `{endorsement: {caBundle: {configMap: tpm-roots}}, rules: [{expression: 'tpm.model == "swtpm"'}]}`))
	plinth(t, bed, fmt.Sprintf("verify %s -f %s -f %s", evidence, byCA, roots), 0, "Pass")
}
