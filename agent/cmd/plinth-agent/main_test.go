package main

import (
	"bytes"
	"crypto"
	"encoding/hex"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-tpm/tpm2"
	"github.com/spf13/pflag"

	"plinth.dev/plinth/hardware/tpm/tpmtest"
	"plinth.dev/plinth/pkg/bundle"
	"plinth.dev/plinth/pkg/verify"
)

// onMachine returns a function that runs the program on a machine with this TPM, an IMA log and no boot log.
func onMachine(t *testing.T, socket string) (dir string, agent func(args ...string) (code int, stdout, stderr string)) {
	dir = t.TempDir()
	for name, content := range map[string]string{
		"sys/kernel/random/boot_id": "boot", "ima/binary_runtime_measurements": "the IMA log", "password": "\ufeffsecret\r\n",
	} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir, func(args ...string) (int, string, string) {
		var stdout, stderr bytes.Buffer
		code := execute(t.Context(), slices.Concat(args, []string{"--tpm", socket, "--securityfs", dir, "--sysfs", dir, "--procfs", dir}), &stdout, &stderr)
		return code, stdout.String(), stderr.String()
	}
}

func TestEvidence(t *testing.T) {
	chip := tpmtest.New(t)
	chip.SetPassword(tpm2.TPMRHEndorsement, "secret")
	for pcr := range 8 {
		chip.Extend(pcr, tpmtest.Digest(crypto.SHA256, "firmware"))
	}
	dir, agent := onMachine(t, chip.Socket)
	const nonce = "000102030405060708090a0b0c0d0e0f"
	password, file := "--endorsement-auth-file="+filepath.Join(dir, "password"), filepath.Join(dir, "evidence.json")

	code, stdout, stderr := agent("evidence", password, "--nonce", "0x"+strings.ToUpper(nonce), "--node-name", "rack-7")
	if code != 0 || !strings.Contains(stderr, "warning: there is no boot log") {
		t.Fatalf("exit %d: %s", code, stderr)
	}
	saved := tpmtest.Must(bundle.Read(strings.NewReader(stdout)))(t)
	if saved.Node != "rack-7" || hex.EncodeToString(saved.Nonce) != nonce || string(saved.IMA) != "the IMA log" ||
		saved.Endorsement == nil || saved.SelfReported.Platform.TPMManufacturer != "IBM" {
		t.Errorf("got %s", stdout)
	}

	if code, stdout, stderr := agent("evidence", file, password, "--no-ima"); code != 0 || stdout != "" {
		t.Fatalf("exit %d: %s%s", code, stdout, stderr)
	}
	// A failure leaves the file as it was.
	if code, _, stderr := agent("evidence", file); code != exitFailed || !strings.Contains(stderr, "has a password") {
		t.Errorf("exit %d: %s", code, stderr)
	}
	saved = tpmtest.Must(bundle.Read(bytes.NewReader(tpmtest.Must(os.ReadFile(file))(t))))(t)
	tpmtest.Must(verify.Offline(saved))(t)
	if saved.IMA != nil || hex.EncodeToString(saved.Nonce) == nonce {
		t.Errorf("got the nonce %x and the IMA log %q", saved.Nonce, saved.IMA)
	}
	if left := chip.Handles(tpm2.TPMHTTransient); len(left) > 0 {
		t.Errorf("left loaded: %x", left)
	}
}

func TestBadCommandLines(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	_, agent := onMachine(t, missing)
	for want, args := range map[string][]string{
		"there is no TPM 2.0 at " + missing: {"evidence"},
		"--nonce must be 32 hex digits":     {"evidence", "--nonce", "abcd"},
		"--endorsement-auth-file":           {"evidence", "--endorsement-auth-file", missing},
		`unknown command "evidense"`:        {"evidense"},
		"--node-name is missing":            {"--node-name="},
		`--node-name "Node 1"`:              {"--node-name", "Node 1"},
		`--unverified-taint "a:b"`:          {"--node-name", "n", "--unverified-taint", "a:b"},
		"--aggregator must be HOST:PORT":    {"--node-name", "n", "--aggregator", "no-port"},
		"--poll-interval must be at least":  {"--node-name", "n", "--poll-interval", "0s"},
		"finding the API server":            {"--node-name", "n", "--kubeconfig", missing},
		`unexpected argument "b"`:           {"evidence", "a", "b"},
		"--features is not a flag":          {"evidence", "--features", "vault"},
		"--no-ima is not a flag":            {"--no-ima"},
		"unknown flag: --tmp":               {"--tmp=x"},
		`"--log-level"`:                     {"--log-level", "loud"},
	} {
		if code, stdout, stderr := agent(args...); code != exitFailed || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%v: exit %d: %s%s", args, code, stdout, stderr)
		}
	}
}

func TestEveryFlagIsInTheHelpAndTheManual(t *testing.T) {
	_, agent := onMachine(t, "")
	code, help, _ := agent("evidence", "--help")
	manual := string(tpmtest.Must(os.ReadFile("../../../docs/agent.md"))(t))
	both, proper, evidence := new(options).flags()
	for _, set := range []*pflag.FlagSet{both, proper, evidence} {
		set.VisitAll(func(flag *pflag.Flag) {
			if name := "--" + flag.Name; code != 0 || !strings.Contains(help, name) || !strings.Contains(manual, "`"+name) {
				t.Errorf("%s is missing (exit %d)", name, code)
			}
		})
	}
}

// See the package's comment.
func TestTemplatesAreNotLinked(t *testing.T) {
	packages := strings.Fields(string(tpmtest.Must(exec.Command("go", "list", "-deps", ".").Output())(t)))
	if !slices.Contains(packages, "net/http") || slices.Contains(packages, "text/template") {
		t.Errorf("the agent must not import text/template, and has %v", packages)
	}
}
