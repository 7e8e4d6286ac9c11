package cli_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"plinth.dev/plinth/pkg/cli"
	"plinth.dev/plinth/pkg/cmdline"
	"plinth.dev/plinth/pkg/eventlog/logtest"
	"plinth.dev/plinth/pkg/sampleboot"
)

// inspectFiles runs plinth inspect in a folder that holds the files.
func inspectFiles(t *testing.T, files map[string][]byte, args string) (code int, stdout, stderr string) {
	t.Chdir(t.TempDir())
	for name, content := range files {
		if err := os.WriteFile(name, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var out, errs strings.Builder
	app := cli.New("plinth")
	app.Writer, app.ErrWriter = &out, &errs
	code = cmdline.Run(t.Context(), app, strings.Fields("inspect "+args))
	return code, out.String(), errs.String()
}

func TestInspectEventLogAsJSON(t *testing.T) {
	for _, boot := range []sampleboot.Boot{sampleboot.CmdlineChanged, sampleboot.SecureBootOff} {
		code, stdout, stderr := inspectFiles(t, map[string][]byte{"log": boot.EventLog()}, "eventlog log -o json")
		var got struct {
			PCRs       map[string]map[int]string `json:"pcrs"`
			SecureBoot *bool                     `json:"secureBoot"`
			Cmdline    string                    `json:"cmdline"`
		}
		if err := json.Unmarshal([]byte(stdout), &got); err != nil || code != 0 {
			t.Fatalf("exit %d, %v: %s", code, err, stderr)
		}
		if *got.SecureBoot != (boot != sampleboot.SecureBootOff) || got.Cmdline != boot.Cmdline() || len(got.PCRs["sha256"]) != 11 {
			t.Errorf("%s: got %+v", boot, got)
		}
		for pcr, value := range got.PCRs["sha256"] {
			if value != boot.PCRs()[pcr] {
				t.Errorf("%s: PCR %d is %s", boot, pcr, value)
			}
		}
	}
}

func TestInspectAnswersAndExitCodes(t *testing.T) {
	issue := func(name, issuer string, isCA bool) []byte {
		key := func(name string) ed25519.PrivateKey {
			return ed25519.NewKeyFromSeed([]byte(strings.Repeat(name, 32)[:32]))
		}
		template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, IsCA: isCA, BasicConstraintsValid: true, NotAfter: time.Now().Add(time.Hour)}
		der, err := x509.CreateCertificate(rand.Reader, template, &x509.Certificate{Subject: pkix.Name{CommonName: issuer}}, key(name).Public(), key(issuer))
		if err != nil {
			t.Fatal(err)
		}
		return der
	}
	files := map[string][]byte{
		"root": issue("root", "root", true), "other": issue("other", "other", true), "middle": issue("middle", "root", true),
		"ek":  slices.Concat(issue("ek\x1b[2J", "middle", false), make([]byte, 100)),
		"log": sampleboot.Good.EventLog(), "cut": sampleboot.Good.EventLog()[:5000],
		"hostile": logtest.Encode(append(logtest.Firmware("1.0", true), logtest.Application("\x1b[2J\nevil", "x"))),
	}
	for _, c := range []struct {
		args string
		code int
		want string
	}{
		{"eventlog log", 0, "CN=Debian Secure Boot CA"},
		{"eventlog log --events --bank SHA256", 0, "grub_cmd: initrdefi /initrd.gz"},
		{"eventlog hostile --events", 0, "not proved by this log"},
		{"eventlog log --bank sha1", 2, "no sha1 digests"},
		{"eventlog cut", 2, "cut: the boot log is malformed at offset 4096"},
		{"eventlog missing", 2, "no such file"},
		{"ekcert ek", 0, "not checked"},
		{"ekcert ek --ca other --ca middle", 0, "genuine TPM"},
		{"ekcert ek --ca other middle -o json", 0, `"verified": true`},
		{"ekcert ek --ca root --intermediates middle", 0, "CN=root"},
		{"ekcert ek --ca other --intermediates middle --intermediates root", 1, "no CA in the bundle"},
		{"ekcert ek --ca root -o json", 1, `"verified": false`},
		{"ekcert ek --ca middle --at 2999-01-01", 1, "--allow-expired"},
		{"ekcert ek --ca middle --at 2999-01-01 --allow-expired", 0, "genuine TPM"},
		{"ekcert ek --ca log", 2, "log: there is no certificate"},
		{"ekcert log --ca root", 2, "log: there is no certificate"},
		{"ekcert --ca root middle ek", 2, "give one certificate first"},
		{"ekcert ek middle", 2, "give one certificate first"},
	} {
		code, stdout, stderr := inspectFiles(t, files, c.args)
		if output := stdout + stderr; code != c.code || !strings.Contains(output, c.want) || strings.Contains(output, "\x1b") {
			t.Errorf("%s: exit %d, want %d and %q:\n%s", c.args, code, c.code, c.want, output)
		}
	}
}
