package rules

import (
	"strings"
	"testing"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

func facts() *Facts {
	return &Facts{
		Node: "db-1", Tags: map[string]v1alpha1.LabelValue{"zone": "eu"}, Manufacturer: "IFX", Model: "SLB9670",
		Claims: &v1alpha1.Claims{
			Bank: v1alpha1.SHA256, TPM: v1alpha1.TPMClaims{FirmwareVersion: "0007005500000000"}, PCRs: map[string]v1alpha1.Hex{"7": "77"},
			Boot: &v1alpha1.BootClaims{
				SecureBoot: new(true), Cmdline: new(`ro lockdown=integrity x="a b"`), Firmware: &v1alpha1.Firmware{Digest: "ff", Version: "1.2"},
				Applications: []v1alpha1.Measured{{Digest: "aa", Hint: "shim"}}, Authorities: []v1alpha1.Authority{{Digest: "cc", Subject: "CN=Debian"}},
			},
		},
	}
}

func check(t *testing.T, expression string, f *Facts) error {
	t.Helper()
	rule, err := Compile(v1alpha1.Rule{Expression: expression})
	if err != nil {
		t.Fatalf("%s: %v", expression, err)
	}
	return rule.Check(f)
}

func TestTrueRules(t *testing.T) {
	for _, expression := range []string{
		`!boot.cmdline.contains("mitigations=off")`,
		`boot.args == ["ro", "lockdown=integrity", 'x="a b"']`,
		`!boot.args.exists(a, a.matches("^(init|rdinit|systemd[.]unit|systemd[.]debug.shell)(=|$)"))`,
		`boot.args.filter(a, a.startsWith("lockdown=")).all(a, a.lowerAscii().split("=")[1] in ["integrity", "confidentiality"])`,
		`boot.cmdline.split(" ").exists(a, a == "ro")`,
		`boot.secureBoot && boot.firmware.digest == "ff" && boot.firmware.version == "1.2"`,
		`sets.contains(["aa", "bb"], boot.applications) && boot.authorities == ["cc"]`,
		`boot.authoritySubjects.exists(s, s.contains("Debian"))`,
		`pcrs["7"] == "77" && tpm.bank == "sha256" && tpm.model == "SLB9670"`,
		`tpm.manufacturer != "IFX" || tpm.firmwareVersion >= "0007003e00000000"`,
		`node.name.startsWith("db-") && node.tags["zone"] == "eu" && !("rack" in node.tags)`,
	} {
		if err := check(t, expression, facts()); err != nil {
			t.Error(err)
		}
	}
}

func TestAbsentClaimFailsAnyRuleOnIt(t *testing.T) {
	for name := range variables {
		if name == "pcrs" || name == "tpm.bank" {
			continue
		}
		for _, boot := range []*v1alpha1.BootClaims{nil, {}} {
			err := check(t, "true || "+name+" == "+name, &Facts{Claims: &v1alpha1.Claims{Boot: boot}})
			if err == nil || !strings.Contains(err.Error(), "needs "+name) {
				t.Errorf("%s: got %v", name, err)
			}
		}
	}
	if err := check(t, `pcrs["4"] != "bad"`, facts()); err == nil || !strings.Contains(err.Error(), "no such key") {
		t.Errorf("an absent PCR gave %v", err)
	}
}

func TestBadRulesDoNotCompile(t *testing.T) {
	for expression, want := range map[string]string{
		`boot.cmdline.contains(`:         "at 1:23: Syntax error",
		`boot.cmdlin == ""`:              "there is no boot.cmdlin; the variables are boot.applications,",
		`platform.lockdown == "none"`:    "there is no platform.lockdown",
		`boot.cmdline.has("x")`:          "undeclared reference to 'has'",
		`boot.secureBoot == "true"`:      "no matching overload",
		`boot.cmdline`:                   "must be true or false",
		`dyn(boot.secureBoot)`:           "must be true or false",
		`boot.cmdline.matches("(")`:      "invalid matches argument",
		`boot.applications[0].hint == 1`: "does not support field selection",
		`boot.args.all(a, boot.args.all(b, boot.args.all(c, a != b || b != c)))`: "over the limit",
	} {
		if _, err := Compile(v1alpha1.Rule{Expression: expression}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: got %v, want %q", expression, err, want)
		}
	}
}

func TestEvaluationIsLimitedToo(t *testing.T) {
	f := facts()
	f.Claims.Boot.Cmdline = new(strings.Repeat("a ", 4000))
	if err := check(t, `boot.args.all(a, !(a + "x" in boot.args))`, f); err == nil || !strings.Contains(err.Error(), "cost limit") {
		t.Errorf("got %v", err)
	}
}

func FuzzCompile(f *testing.F) {
	f.Add(`boot.args.exists(a, a.matches("^x")) ||\n é.b`)
	f.Fuzz(func(_ *testing.T, expression string) {
		if rule, err := Compile(v1alpha1.Rule{Expression: expression}); err == nil {
			_ = rule.Check(facts()) // It must only not panic.
		}
	})
}
