package policy_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/policy"
	"plinth.dev/plinth/pkg/reason"
)

// configMaps holds the one key of each ConfigMap.
type configMaps map[string]string

func (c configMaps) get(name string) (*corev1.ConfigMap, error) {
	content, ok := c[name]
	if !ok {
		return nil, errors.New("not found")
	}
	return &corev1.ConfigMap{Data: map[string]string{"file": content}}, nil
}

// digests lets a test write @a for 64 of that digit.
var digests = strings.NewReplacer("@a", hexOf("a"), "@b", hexOf("b"), "@c", hexOf("c"), "@d", hexOf("d"), "@A", hexOf("A"))

func hexOf(digit string) string { return strings.Repeat(digit, 64) }

func specOf(t testing.TB, source string) *v1alpha1.TrustPolicySpec {
	t.Helper()
	var spec v1alpha1.TrustPolicySpec
	if err := yaml.UnmarshalStrict([]byte(digests.Replace(source)), &spec); err != nil {
		t.Fatal(err)
	}
	return &spec
}

func mustCompile(t testing.TB, source string, maps configMaps) *policy.Policy {
	t.Helper()
	p, err := new(policy.Compiler).Compile(specOf(t, source), maps.get)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

type claims = v1alpha1.Claims

func goodClaims() *claims {
	a, b, c := v1alpha1.Hex(hexOf("a")), v1alpha1.Hex(hexOf("b")), v1alpha1.Hex(hexOf("c"))
	return &claims{
		Bank: v1alpha1.SHA256, TPM: v1alpha1.TPMClaims{FirmwareVersion: "0007005500000000"},
		PCRs: map[string]v1alpha1.Hex{"4": a, "7": b, "8": c, "11": a},
		Boot: &v1alpha1.BootClaims{
			SecureBoot: new(true), Firmware: &v1alpha1.Firmware{Digest: a, Version: "1.0"},
			Authorities:  []v1alpha1.Authority{{Digest: a, Subject: "CN=Debian"}},
			Applications: []v1alpha1.Measured{{Digest: b, Hint: "shim.efi"}, {Digest: c, Hint: "vmlinuz"}},
			Cmdline:      new("root=UUID=0b1f5b9e-55d8-4a4c-9d55-0a6d0d7c1f11 ro quiet"),
		},
	}
}

// expect checks that a judgement is Pass if code is empty, and otherwise fails with that one finding.
func expect(t *testing.T, outcome v1alpha1.Outcome, findings []v1alpha1.Finding, code reason.Code, says string) {
	t.Helper()
	if code == "" {
		if outcome != v1alpha1.Pass || findings != nil {
			t.Errorf("got %s %q, want Pass", outcome, findings)
		}
	} else if outcome != v1alpha1.Fail || len(findings) != 1 || findings[0].Reason != code || !strings.Contains(findings[0].Message, digests.Replace(says)) {
		t.Errorf("got %s %q, want only %s with %q", outcome, findings, code, says)
	}
}

func TestBootTerms(t *testing.T) {
	const (
		secureBoot   = `boot: {secureBoot: true}`
		firmware     = `boot: {firmware: [{digest: 0x@A}]}`
		applications = `boot: {applications: [{digest: "@b"}, {digest: "@c"}, {digest: "@a"}]}`
		cmdlines     = `boot: {cmdlines: ["console=ttyS0 single", "root=UUID=<uuid> ro quiet"]}`
		sets         = `boot: {allowed: [{name: old, pcrs: {"4": "@d", "7": "@d", "8": "@d"}}, {name: new, pcrs: {"4": 0X@A, "7": "@b", "8": "@c"}}]}`
	)
	d := v1alpha1.Hex(hexOf("d"))
	same, noLog := func(*claims) {}, func(c *claims) { c.Boot = nil }
	for name, c := range map[string]struct {
		spec   string
		change func(*claims)
		code   reason.Code
		says   string
	}{
		"no terms, no log":          {`{}`, noLog, "", ""},
		"SHA-1":                     {`{}`, func(c *claims) { c.Bank = v1alpha1.SHA1 }, reason.WeakBank, "boot.allowSHA1"},
		"SHA-1 by opt-in":           {`boot: {allowSHA1: true}`, func(c *claims) { c.Bank = v1alpha1.SHA1 }, "", ""},
		"unmeasured bank":           {`{}`, func(c *claims) { c.UnmeasuredBanks = []v1alpha1.Bank{"sha384"} }, reason.BankUnmeasured, "sha384"},
		"unmeasured bank by opt-in": {`boot: {allowUnmeasuredBanks: true}`, func(c *claims) { c.UnmeasuredBanks = []v1alpha1.Bank{"sha384"} }, "", ""},

		"Secure Boot on":       {secureBoot, same, "", ""},
		"Secure Boot off":      {secureBoot, func(c *claims) { c.Boot.SecureBoot = new(false) }, reason.SecureBootOff, "is off"},
		"Secure Boot unproved": {secureBoot, func(c *claims) { c.Boot.SecureBoot = nil }, reason.SecureBootOff, "does not prove"},
		"Secure Boot, no log":  {secureBoot, noLog, reason.SecureBootOff, "no boot log"},

		"firmware listed":   {firmware, same, "", ""},
		"firmware unlisted": {firmware, func(c *claims) { c.Boot.Firmware.Digest = d }, reason.FirmwareNotAllowed, `"1.0" (@d)`},
		"firmware unproved": {firmware, func(c *claims) { c.Boot.Firmware = nil }, reason.FirmwareNotAllowed, "does not prove"},

		"applications listed":   {applications, same, "", ""},
		"application unlisted":  {applications, func(c *claims) { c.Boot.Applications[1].Digest = d }, reason.ApplicationNotAllowed, `"vmlinuz" (@d)`},
		"applications unproved": {applications, func(c *claims) { c.Boot.Applications = nil }, reason.ApplicationNotAllowed, "does not prove"},

		"command line listed": {cmdlines, same, "", ""},
		"argument gained": {cmdlines, func(c *claims) { *c.Boot.Cmdline += " mitigations=off" },
			reason.CmdlineNotAllowed, `gained "mitigations=off", against the nearest allowed one (boot.cmdlines[1])`},
		"argument lost": {cmdlines, func(c *claims) { *c.Boot.Cmdline = strings.Replace(*c.Boot.Cmdline, " ro", "", 1) },
			reason.CmdlineNotAllowed, `line lost "ro"`},
		"command line unproved": {cmdlines, func(c *claims) { c.Boot.Cmdline = nil }, reason.CmdlineNotAllowed, "does not prove"},

		"any one set":           {sets, same, "", ""},
		"pins need no log":      {sets, noLog, "", ""},
		"sets do not mix":       {sets, func(c *claims) { c.PCRs["8"] = d }, reason.PCRsNotAllowed, `"new", in PCR 8 (GRUB`},
		"pin on unmeasured PCR": {sets, func(c *claims) { delete(c.PCRs, "4") }, reason.PCRsNotAllowed, "did not measure"},
		"pins of another bank":  {sets, func(c *claims) { c.Bank, c.PCRs["4"] = "sha384", d+d[:32] }, reason.PCRsNotAllowed, "sha384 bank"},

		"rule true": {`rules: [{expression: '!boot.cmdline.contains("mitigations=off")'}]`, same, "", ""},
		"rule false": {`rules: [{expression: '!boot.cmdline.contains("quiet")', message: "too\e[2Jquiet"}]`, same,
			reason.RuleFailed, "too\uFFFD[2Jquiet"},
	} {
		t.Run(name, func(t *testing.T) {
			evidence := goodClaims()
			c.change(evidence)
			outcome, findings := mustCompile(t, c.spec, nil).Judge(nil, evidence, policy.FileResults{})
			expect(t, outcome, findings, c.code, c.says)
		})
	}
}

func TestFindingsAreBounded(t *testing.T) {
	evidence := goodClaims()
	*evidence.Boot.Cmdline = strings.Repeat(strings.Repeat("\x01", 400)+" ", 20)
	p := mustCompile(t, "boot: {cmdlines: [ro]}\nrules:\n"+strings.Repeat("- expression: 'false'\n", 20), nil)
	_, findings := p.Judge(nil, evidence, policy.FileResults{})
	if len(findings) != v1alpha1.MaxFindings || slices.ContainsFunc(findings, func(f v1alpha1.Finding) bool { return len(f.Message) > v1alpha1.MaxMessage }) {
		t.Errorf("got %d findings: %q", len(findings), findings)
	}
}

func TestCompileNamesTheField(t *testing.T) {
	maps := configMaps{"junk": "# a list\nDigests of May\n", "empty": "\n"}
	for source, want := range map[string]string{
		`boot: {allowed: [{name: x, pcrs: {"10": "@a"}}]}`:  `boot.allowed[0].pcrs: "10" is not a boot PCR`,
		`boot: {allowed: [{name: x, pcrs: {"16": "@a"}}]}`:  `"16" is not a boot PCR`,
		`boot: {allowed: [{name: x, pcrs: {"4": "abc"}}]}`:  "boot.allowed[0].pcrs: PCR 4:",
		`boot: {allowed: [{name: x}]}`:                      "at least one PCR",
		`boot: {applications: []}`:                          "boot.applications: list at least one",
		`boot: {firmware: [{digest: "@a"}, {digest: xyz}]}`: "boot.firmware[1].digest",
		`boot: {cmdlines: ["root=<any>"]}`:                  `boot.cmdlines[0]: in "root=<any>"`,
		`rules: [{expression: "true"}, {expression: "1"}]`:  "rules[1].expression",
		`rules: [{expression: "tpm.model == 'x'"}]`:         "set endorsement.caBundle",
		`endorsement: {caBundle: {configMap: gone}}`:        "endorsement.caBundle: ConfigMap gone: not found",
		`endorsement: {caBundle: {configMap: junk}}`:        "endorsement.caBundle: ConfigMap junk, key file",
		`runtime: {}`:                               "no file at all",
		`runtime: {lists: [{configMap: junk}]}`:     "runtime.lists[0]: ConfigMap junk, key file: line 2",
		`runtime: {lists: [{configMap: empty}]}`:    "runtime.lists: they hold no digests",
		`runtime: {signingKeys: {configMap: junk}}`: "runtime.signingKeys: ConfigMap junk",
	} {
		if _, err := new(policy.Compiler).Compile(specOf(t, source), maps.get); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}

func TestReferences(t *testing.T) {
	spec := specOf(t, `{endorsement: {caBundle: {configMap: c}}, runtime: {lists: [{configMap: a}, {configMap: a}], signingKeys: {configMap: b}}}`)
	if got := policy.References(spec); !slices.Equal(got, []string{"a", "b", "c"}) {
		t.Errorf("got %q", got)
	}
	if !policy.Reads(spec, "b") || !policy.Reads(spec, "a-part-0011") || policy.Reads(spec, "ab") {
		t.Error("Reads is wrong")
	}
}

func TestDiff(t *testing.T) {
	d := v1alpha1.Hex(hexOf("d"))
	for _, c := range []struct {
		change func(*claims)
		want   []string
	}{
		{func(c *claims) { c.TPM.ResetCount++ }, nil},
		{func(c *claims) { *c.Boot.Cmdline += " mitigations=off"; c.PCRs["11"], c.PCRs["8"] = d, d }, []string{
			`the kernel command line gained "mitigations=off"`,
			"PCR 8 (GRUB's commands and the kernel command line) and PCR 11 (unified kernel image) changed",
		}},
		{func(c *claims) { c.Boot.SecureBoot, c.Boot.Authorities = new(false), nil }, []string{"Secure Boot was turned off"}},
		{func(c *claims) { c.Boot.Cmdline = nil }, []string{"the boot log no longer proves the kernel command line"}},
		{func(c *claims) { c.Boot = nil }, []string{"the node no longer has a boot log"}},
		{func(c *claims) { c.Boot.Firmware = &v1alpha1.Firmware{Digest: d, Version: "2.0"} }, []string{`the firmware changed from "1.0" (@a) to "2.0" (@d)`}},
		{func(c *claims) { c.Boot.Applications[1].Digest = d }, []string{`the boot application "vmlinuz" changed, and is now @d`}},
		{func(c *claims) { c.Boot.Applications[1] = v1alpha1.Measured{Digest: d} }, []string{
			"a new boot application started: @d", `the boot application "vmlinuz" (@c) is no longer measured`,
		}},
		{func(c *claims) { c.Boot.Authorities[0] = v1alpha1.Authority{Digest: d, Subject: "CN=Me"} }, []string{
			`a new Secure Boot key admitted code: "CN=Me"`, `the Secure Boot key "CN=Debian" is no longer used`,
		}},
		{func(c *claims) { c.Bank, c.Boot.Firmware.Digest, c.PCRs["4"] = "sha384", d, d }, []string{"the PCR bank went from sha256 to sha384"}},
	} {
		after := goodClaims()
		c.change(after)
		for i := range c.want {
			c.want[i] = digests.Replace(c.want[i])
		}
		if diff := cmp.Diff(c.want, policy.Diff(goodClaims(), after)); diff != "" {
			t.Error(diff)
		}
	}
}
