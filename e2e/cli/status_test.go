package cli_test

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"plinth.dev/plinth/e2e/checkout"
	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/explain"
	"plinth.dev/plinth/pkg/overview"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/sampleboot"
)

func TestHealthyFleet(t *testing.T) {
	bed := shared.For(t)
	status := bed.Plinth("status", "--wait", "--timeout", "1m")
	expect(t, status, 0, "Up", "2 Trusted", testbed.PolicyName)
	if strings.Contains(status.Stdout, "\x1b") || strings.Contains(status.Stdout, "could not tell") {
		t.Errorf("colour off a terminal, or a section that failed: %q", status.Stdout)
	}
	if fleet := decode[overview.Fleet](t, bed.Plinth("status", "-o", "json")); *fleet.Nodes != (v1alpha1.NodeCounts{Total: 2, Trusted: 2}) {
		t.Errorf("got %+v", fleet.Nodes)
	}
	expect(t, bed.Plinth("explain", "node", "node/node-1"), 0, "node-1 is Trusted", "by an admin", "Secure Boot", "not verified")
	expect(t, bed.Plinth("explain", "node", "node-9"), 2, `there is no node "node-9"`)
}

func TestAChangedCommandLineIsSaidInPlainWords(t *testing.T) {
	bed := shared.For(t)
	node := bed.AddNode(testbed.NodeSpec{Name: "changed", Boot: sampleboot.CmdlineChanged})
	gained := func(line string) bool {
		return strings.Contains(line, "command line gained") && strings.Contains(line, "mitigations=off")
	}

	bed.WaitVerdict("changed", v1alpha1.Untrusted, reason.PCRsNotAllowed)
	expect(t, bed.Plinth("explain", "node", "changed"), 1, "What differs from node-1", "mitigations=off")
	expect(t, bed.Plinth("status"), 1, "2 Trusted, 1 Untrusted", "PCRsNotAllowed", "plinth explain node changed")
	expect(t, bed.Plinth("status", "--wait", "--timeout", "1ms"), 1, "gave up after 1ms: 2 of 3 managed nodes are Trusted")

	bed.Must(node.Reboot(t.Context(), sampleboot.Good))
	expect(t, bed.Plinth("status", "--wait", "--timeout", "1m"), 0, "3 Trusted", "0 of 1 slot used")

	bed.Must(node.Reboot(t.Context(), sampleboot.CmdlineChanged))
	bed.WaitVerdict("changed", v1alpha1.Untrusted, reason.PCRsNotAllowed)
	eventuallySays(bed, "it is drained", "explain", "node", "changed")
	expect(t, bed.Plinth("explain", "node", "changed"), 1, "What changed since it was last Trusted", "plinth.dev/untrusted:NoSchedule", "`plinth policy approve workers --node changed --apply`")
	if got := decode[explain.Node](t, bed.Plinth("explain", "node", "changed", "-o", "json")).Changes; got.Peer != "" || !slices.ContainsFunc(got.Lines, gained) {
		t.Errorf("got %+v", got)
	}
}

func TestAuditAndInvalidPolicies(t *testing.T) {
	bed := shared.For(t)
	bed.ApplyForTest(`{apiVersion: plinth.dev/v1alpha1, kind: TrustPolicy, metadata: {name: trial},
  spec: {mode: Audit, rules: [{expression: 'boot.cmdline.contains("lockdown=none")', message: the trial fails}]}}
---
{apiVersion: plinth.dev/v1alpha1, kind: TrustPolicy, metadata: {name: broken}, spec: {mode: Audit, endorsement: {caBundle: {configMap: missing}}}}`)
	eventuallySays(bed, "the trial fails", "explain", "node", "node-1")
	expect(t, bed.Plinth("explain", "node", "node-1"), 0, "trial (Audit, so it only reports): Fail")
	eventuallySays(bed, "Policy broken is invalid", "status")
}

func TestStatusPrintsWhatItMayRead(t *testing.T) {
	bed := shared.For(t)
	viewer := kubeconfigFor(t, bed, "viewer", `[{apiGroups: ["", plinth.dev], resources: [nodes, nodereports, clusterconfigs], verbs: [get, list]}]`)
	expect(t, bed.Plinth("status", "--kubeconfig", viewer), 2, "2 Trusted", "could not read the policies", "Lease cannot be read")
}

func TestWatchShowsEachChange(t *testing.T) {
	bed := shared.For(t)
	program, err := checkout.CLI.Build(t.Context())
	bed.Must(err)
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Deadline)
	defer cancel()
	watch := exec.CommandContext(ctx, program, "status", "--watch", "-o", "json", "--kubeconfig", bed.Kubeconfig)
	stdout, err := watch.StdoutPipe()
	bed.Must(err)
	bed.Must(watch.Start())
	answers := json.NewDecoder(stdout)
	awaitReleased := func(n int32) {
		for {
			var fleet overview.Fleet
			if bed.Must(answers.Decode(&fleet)); fleet.Nodes.Released == n {
				return
			}
		}
	}
	awaitReleased(0)
	bed.MustPlinth("release", "node-1")
	defer bed.MustPlinth("resume", "node-1")
	awaitReleased(1)
	bed.Must(watch.Process.Signal(os.Interrupt))
	bed.Must(watch.Wait())
}
