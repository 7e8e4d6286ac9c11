// Package guest proves the agent on a real kernel: QEMU boots OVMF with Secure Boot on, then Debian's
// signed shim, GRUB and Linux, with swtpm as the TPM. `make e2e` runs it.
package guest

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/reason"
)

const (
	nodeName = "guest"
	// The policy tcb skips tmpfs, which an initramfs is by default.
	cmdline = "console=ttyS0 quiet panic=-1 rootfstype=ramfs ima_policy=tcb"
	// patience allows for an emulated processor on a busy machine.
	patience = 5 * time.Minute
)

func TestSecureBootGuest(t *testing.T) {
	if os.Getenv("PLINTH_E2E") == "" {
		t.Skip("`make e2e` runs this")
	}
	if _, err := exec.LookPath("apt-get"); err != nil || runtime.GOARCH != "amd64" {
		t.Skip("the guest is made of Debian's packages for amd64")
	}
	bed := testbed.New(t, testbed.Options{NoPolicy: true})
	bed.Configure("{attestation: {interval: 2s, expiry: 5m}}")
	// Only its certificate, which the agent must read from the TPM, makes this node's TPM acceptable.
	g := newGuest(t, bed, bed.AddNode(testbed.NodeSpec{Name: nodeName, NoAgent: true, Unapproved: true}))

	// The policy is written before the first boot, from the image's own files.
	policy := testbed.Policy()
	policy.Spec.Boot = &v1alpha1.BootPolicy{SecureBoot: true, Cmdlines: []v1alpha1.CmdlinePattern{"BOOT_IMAGE=/vmlinuz " + cmdline}}
	policy.Spec.Runtime = &v1alpha1.RuntimePolicy{}
	for name := range g.files {
		if name != unlisted {
			policy.Spec.Runtime.Digests = append(policy.Spec.Runtime.Digests, g.digest(name))
		}
	}
	bed.Must(bed.Client.Create(t.Context(), policy))

	g.boot(cmdline)
	status := g.await(v1alpha1.Trusted)
	bed.WaitMarks(nodeName, "true")
	if self := status.SelfReported; self.Platform.Lockdown != "integrity" || len(self.Problems) > 0 {
		t.Errorf("want a kernel that is locked down, and no problems; got %+v", self)
	}

	g.run(listed)
	g.run(unlisted)
	status = g.await(v1alpha1.Untrusted, reason.FileNotAllowed)
	if !strings.Contains(status.Message, "/"+unlisted) || strings.Contains(status.Message, "/"+listed) {
		t.Errorf("want only the unlisted program named, got: %s", status.Message)
	}
	bed.WaitMarks(nodeName, "false", marks.DefaultTaintKeys.Untrusted+":NoSchedule")

	// The node starts its second boot from Trusted, so that only the command line can be to blame.
	bed.Get(policy.Name, policy)
	before := policy.DeepCopy()
	policy.Spec.Runtime.Digests = append(policy.Spec.Runtime.Digests, g.digest(unlisted))
	bed.Must(bed.Client.Patch(t.Context(), policy, client.MergeFrom(before)))
	g.await(v1alpha1.Trusted)

	g.boot(cmdline + " mitigations=off")
	status = g.await(v1alpha1.Untrusted, reason.CmdlineNotAllowed)
	if !strings.Contains(status.Message, "mitigations=off") {
		t.Errorf("want the new argument named, got: %s", status.Message)
	}
	bed.WaitMarks(nodeName, "false", marks.DefaultTaintKeys.Untrusted+":NoSchedule")
}

func (g *guest) digest(name string) v1alpha1.NamedDigest {
	sum := sha256.Sum256(g.files[name])
	return v1alpha1.NamedDigest{Name: name, Digest: v1alpha1.Digest(hex.EncodeToString(sum[:]))}
}

func (g *guest) await(verdict v1alpha1.Verdict, reasons ...reason.Code) *v1alpha1.NodeReportStatus {
	g.t.Helper()
	ctx, cancel := context.WithTimeout(g.t.Context(), patience)
	defer cancel()
	report, err := g.bed.AwaitVerdict(ctx, nodeName, verdict, reasons...)
	g.bed.Must(err)
	g.t.Logf("%s after power-on: %s (%s) %s", time.Since(g.poweredOn).Round(time.Second), verdict, report.Status.Reason, report.Status.Message)
	return &report.Status
}
