package learn_test

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/eventlog/logtest"
	"plinth.dev/plinth/pkg/learn"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/softtpm"
	"plinth.dev/plinth/pkg/verify"
	"plinth.dev/plinth/pkg/wire"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// machine is how one host boots.
type machine struct {
	model, firmware, kernel, arguments string
	insecure, noLog                    bool
}

var models = []string{"Dell R650", "HPE DL360", "Lenovo SR630"}

// host boots machine number i, with a disk and an initrd of its own, and verifies its quote.
func host(i int, changes ...func(*machine)) learn.Host {
	id := sha256.Sum256(fmt.Append(nil, i))
	m := machine{model: models[i%3], firmware: fmt.Sprintf("%d.0", i%3+1), kernel: "6.1.0-18"}
	m.arguments = fmt.Sprintf("root=UUID=%x-%x-%x-%x-%x ro hostname=host-%d console=ttyS%d", id[:4], id[4:6], id[6:8], id[8:10], id[10:16], i, i%3/2)
	for _, change := range changes {
		change(&m)
	}
	log := logtest.Encode(slices.Concat(logtest.Firmware(m.firmware, !m.insecure),
		[]logtest.Event{logtest.Application(`\EFI\debian\shimx64.efi`, "shim"), logtest.Application(`\EFI\debian\grubx64.efi`, "grub")},
		logtest.GRUBLinux("/vmlinuz-"+m.kernel, m.kernel, m.arguments),
		[]logtest.Event{logtest.Application("", m.kernel), logtest.GRUBFile("/initrd.img", string(id[:]))}))
	tpm := must(softtpm.New(log))
	verifier := must(verify.New(tpm.Key(), "", wire.Binding{}))
	quote := must(tpm.Quote(verifier.Challenge(), wire.Binding{}))
	if m.noLog {
		quote.BootLog = nil
	}
	return learn.Host{Name: fmt.Sprintf("host-%03d", i), Model: m.model, Claims: must(verifier.Check(quote)).Claims}
}

func fleet(n int, changes ...func(*machine)) []learn.Host {
	hosts := make([]learn.Host, n)
	for i := range hosts {
		hosts[i] = host(i, changes...)
	}
	return hosts
}

func newKernel(m *machine)      { m.kernel = "6.12.9-1" }
func mitigationsOff(m *machine) { m.arguments += " mitigations=off" }

// expect checks why each of hosts fails boot; "" is a pass.
func expect(t *testing.T, boot *v1alpha1.BootPolicy, want reason.Code, hosts ...learn.Host) {
	t.Helper()
	for _, h := range hosts {
		if findings := append(must(learn.Unmet(boot, h)), v1alpha1.Finding{}); findings[0].Reason != want {
			t.Fatalf("%s: got %q, want %q", h.Name, findings, want)
		}
	}
}

func mentions(t *testing.T, lines []string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(strings.Join(lines, "\n"), want) {
			t.Errorf("%q is not in %q", want, lines)
		}
	}
}

func TestTwoHundredHostsFitOnAPage(t *testing.T) {
	hosts := fleet(200)
	hosts[7] = host(7, mitigationsOff)
	hosts[8] = host(8, func(m *machine) { m.firmware = "0.9" })
	hosts[9] = host(9, func(m *machine) { m.kernel = "6.6.6" })
	hosts[10] = host(10, func(m *machine) { m.insecure, m.model = true, "One of a kind" })
	hosts[11] = host(11, func(m *machine) { m.noLog = true })
	p := must(learn.Boot(hosts, learn.Options{}))

	written := string(must(yaml.Marshal(p.Boot)))
	if lines := strings.Count(written, "\n"); lines > 25 || len(p.Boot.Firmware) != 3 || len(p.Boot.Applications) != 3 || !p.Boot.SecureBoot {
		t.Errorf("%d lines:\n%s", lines, written)
	}
	if diff := cmp.Diff([]v1alpha1.CmdlinePattern{
		"BOOT_IMAGE=/vmlinuz-<version> root=UUID=<uuid> ro hostname=<name> console=ttyS0",
		"BOOT_IMAGE=/vmlinuz-<version> root=UUID=<uuid> ro hostname=<name> console=ttyS1",
	}, p.Boot.Cmdlines); diff != "" {
		t.Error(diff)
	}
	mentions(t, []string{written}, "name: Dell R650 1.0", "name: shimx64.efi", "name: vmlinuz-6.1.0-18")
	mentions(t, p.Unpinned, "the initrd: PCR 9 has 195 values on 195 hosts", "root=UUID=<uuid>", "--pcrs 7")

	odd := map[string][]string{}
	for _, o := range p.Odd {
		if odd[o.Host] = o.Differences; o.Passes {
			t.Errorf("%s passes", o.Host)
		}
	}
	if len(odd) != 5 || len(p.Models) != 4 {
		t.Errorf("odd: %q; models: %v", odd, p.Models)
	}
	mentions(t, odd["host-007"], `gained "mitigations=off"`)
	mentions(t, odd["host-008"], "the firmware is 0.9", "most have 3.0")
	mentions(t, odd["host-009"], "it started vmlinuz-6.6.6")
	mentions(t, odd["host-010"], "Secure Boot is off")
	mentions(t, odd["host-011"], "no boot log proves the firmware")

	expect(t, p.Boot, "", slices.Concat(hosts[:7], hosts[12:], []learn.Host{host(200), host(201), host(202)})...)
	expect(t, p.Boot, reason.CmdlineNotAllowed, host(1, func(m *machine) { m.arguments = strings.Replace(m.arguments, " ro", " init=/bin/sh ro", 1) }))

	slices.Reverse(hosts)
	if diff := cmp.Diff(p, must(learn.Boot(hosts, learn.Options{}))); diff != "" {
		t.Errorf("the order of hosts matters: %s", diff)
	}
}

func TestWhatCannotBePinnedIsSaid(t *testing.T) {
	ownKernels := make([]learn.Host, 30)
	for i := range ownKernels {
		ownKernels[i] = host(i, func(m *machine) { m.kernel = fmt.Sprint("6.", i) })
	}
	p := must(learn.Boot(ownKernels, learn.Options{}))
	if p.Boot.Applications != nil || len(p.Odd) > 0 {
		t.Errorf("%+v", p)
	}
	mentions(t, p.Unpinned, "the boot applications: 10 hosts of Dell R650 have 10 variants")

	mixed := append(fleet(9), host(9, func(m *machine) { m.noLog = true }))
	mixed[0].Claims.UnmeasuredBanks = []v1alpha1.Bank{v1alpha1.SHA384}
	p = must(learn.Boot(mixed, learn.Options{IncludeOdd: true, PCRs: []string{"7"}}))
	expect(t, p.Boot, "", mixed[1:]...)
	mentions(t, p.Unpinned, "Secure Boot: it is off or unproved on host-009", "the firmware: no boot log proves that on host-009")
	mentions(t, p.Warnings, "boot.allowUnmeasuredBanks: host-000")
	if len(p.Boot.Allowed) != 1 || p.Boot.AllowUnmeasuredBanks || !p.Odd[0].Passes {
		t.Errorf("%+v", p)
	}
	if _, err := learn.Boot(mixed, learn.Options{PCRs: []string{"10"}}); err == nil {
		t.Error("PCR 10 was pinned")
	}
}

func TestUpgradeUnderWayIsNotOdd(t *testing.T) {
	hosts := append(fleet(60)[15:], fleet(15, newKernel)...)
	p := must(learn.Boot(hosts, learn.Options{}))
	expect(t, p.Boot, "", hosts...)
}

func TestOneCanaryApprovesAnUpdateAndPruneEndsIt(t *testing.T) {
	update := func(m *machine) { m.kernel, m.arguments = "6.12.9-1", m.arguments+" iommu=force" }
	old, updated := fleet(30), fleet(30, update)
	boot := must(learn.Boot(old, learn.Options{})).Boot
	expect(t, boot, reason.CmdlineNotAllowed, updated...)

	// Two of the models share a command line.
	edits := must(learn.Approve(boot, learn.Update{Canaries: updated[1:3]}))
	if len(edits) != 3 || edits[0].Name != "vmlinuz-6.12.9-1" || edits[1].Note != `it gained "iommu=force"` {
		t.Errorf("%+v", edits)
	}
	expect(t, boot, "", slices.Concat(old, updated)...)
	if again := must(learn.Approve(boot, learn.Update{Canaries: updated})); len(again) > 0 {
		t.Errorf("a second approval added %+v", again)
	}

	claimsOf := func(hosts ...learn.Host) (all []*v1alpha1.Claims) {
		for _, h := range hosts {
			all = append(all, h.Claims)
		}
		return all
	}
	if edits := must(learn.Prune(boot.DeepCopy(), claimsOf(append(updated, old[:3]...)...), nil)); len(edits) > 0 {
		t.Errorf("pruned what is in use: %+v", edits)
	}
	if edits := must(learn.Prune(boot.DeepCopy(), nil, nil)); len(edits) > 0 {
		t.Errorf("emptied a list: %+v", edits)
	}
	if edits := must(learn.Prune(boot.DeepCopy(), claimsOf(updated...), []string{"vmlinuz-6.1.0-18"})); len(edits) != 2 {
		t.Errorf("with the old kernel kept: %+v", edits)
	}
	if _, err := learn.Prune(boot.DeepCopy(), claimsOf(updated...), []string{"vmlinuz-6.1"}); err == nil {
		t.Error("a mistyped name to keep was ignored")
	}
	must(learn.Prune(boot, claimsOf(updated...), nil))
	expect(t, boot, "", updated...)
	expect(t, boot, reason.ApplicationNotAllowed, host(0, func(m *machine) { m.arguments += " iommu=force" }))
}

func TestSuppliedDigestApprovesAKernel(t *testing.T) {
	boot := must(learn.Boot(fleet(9), learn.Options{})).Boot
	expect(t, boot, reason.ApplicationNotAllowed, host(0, newKernel))
	digest := v1alpha1.Digest(fmt.Sprintf("0x%X", sha256.Sum256([]byte("6.12.9-1"))))
	must(learn.Approve(boot, learn.Update{Applications: []v1alpha1.Digest{digest}}))
	expect(t, boot, "", fleet(9, newKernel)...)

	boot.Applications = nil
	if _, err := learn.Approve(boot, learn.Update{Applications: []v1alpha1.Digest{digest}}); err == nil {
		t.Error("a digest started a list, which would fail every node")
	}
	if must(learn.Approve(boot, learn.Update{Canaries: fleet(1, newKernel)})); boot.Applications != nil {
		t.Error("a canary started a list, which would fail every other node")
	}
}

func TestCanaryAddsAPCRSet(t *testing.T) {
	boot := &v1alpha1.BootPolicy{Allowed: must(learn.Boot(fleet(3), learn.Options{PCRs: []string{"4", "7"}})).Boot.Allowed}
	expect(t, boot, reason.PCRsNotAllowed, host(1, newKernel))
	must(learn.Approve(boot, learn.Update{Canaries: fleet(1, newKernel), Name: "6.12"}))
	expect(t, boot, "", host(1, newKernel), host(1))
	if edits := must(learn.Prune(boot, []*v1alpha1.Claims{host(1, newKernel).Claims}, nil)); len(edits) != 1 || boot.Allowed[0].Name != "6.12" {
		t.Errorf("%+v", edits)
	}
}

func TestSelector(t *testing.T) {
	selector := must(learn.Selector("a=b,c!=d,!e,f in (g,h)"))
	if got := must(selector.Compile()).String(); got != "a in (b),c notin (d),!e,f in (g,h)" {
		t.Error(got)
	}
	if _, err := learn.Selector("a>1"); err == nil {
		t.Error("a comparison was taken")
	}
}
