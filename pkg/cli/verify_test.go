package cli

import (
	"bytes"
	"crypto"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/bundle"
	"plinth.dev/plinth/pkg/ima"
	"plinth.dev/plinth/pkg/sampleboot"
	"plinth.dev/plinth/pkg/softtpm"
	"plinth.dev/plinth/pkg/wire"
)

func scratchFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// savedEvidence saves a recorded boot that went on to measure more, with a nonce of zeros.
func savedEvidence(t *testing.T, boot sampleboot.Boot, more ...*ima.Entry) string {
	t.Helper()
	tpm, err := softtpm.New(boot.EventLog())
	if err != nil {
		t.Fatal(err)
	}
	b := &bundle.Bundle{Node: string(boot), Nonce: make([]byte, wire.NonceSize), Endorsement: tpm.Endorsement(), Key: tpm.Key(), IMA: boot.IMA()}
	for _, e := range more {
		b.IMA = e.Append(b.IMA)
	}
	for e := range ima.Entries(b.IMA) {
		tpm.Extend(v1alpha1.SHA256, ima.PCR, e.Extend(crypto.SHA256))
	}
	challenge, err := bundle.Challenge(b.Key.Banks, b.Nonce)
	if err != nil {
		t.Fatal(err)
	}
	b.Selection = challenge.Selection
	if b.Quote, err = tpm.Quote(challenge, b.Binding); err != nil {
		t.Fatal(err)
	}
	var file bytes.Buffer
	if err := b.Write(&file); err != nil {
		t.Fatal(err)
	}
	return scratchFile(t, file.String())
}

// expectRun runs a command line, checks its exit code and that it says want, and returns its standard output.
func expectRun(t *testing.T, code int, want string, args ...string) string {
	t.Helper()
	got, stdout, stderr := invoke(t, "", args...)
	if got != code || !strings.Contains(stdout+stderr, want) {
		t.Errorf("plinth %q: got %d, want %d and %q:\n%s%s", args, got, code, want, stdout, stderr)
	}
	return stdout
}

func policyFile(t *testing.T, spec string) string {
	t.Helper()
	return scratchFile(t, "{apiVersion: plinth.dev/v1alpha1, kind: TrustPolicy, metadata: {name: p}, spec: "+spec+"}")
}

func TestLearnApproveAndVerifyWithNoCluster(t *testing.T) {
	good, changed := savedEvidence(t, sampleboot.Good), savedEvidence(t, sampleboot.CmdlineChanged)
	learned := scratchFile(t, expectRun(t, 0, "mode: Audit", "policy", "learn", good, good, changed))
	expectRun(t, 0, "An offline check cannot prove", "verify", good, "-f", learned)
	expectRun(t, 1, `gained "mitigations=off"`, "verify", changed, "-f", learned)

	approved := scratchFile(t, expectRun(t, 0, `it gained "mitigations=off"`, "policy", "approve", "-f", learned, "--evidence", changed))
	expectRun(t, 0, "Pass", "verify", changed, "-f", approved)
	expectRun(t, 0, "Pass", "verify", good, "-f", approved)
	expectRun(t, 1, "Secure Boot is off", "policy", "approve", "-f", learned, "--evidence", savedEvidence(t, sampleboot.SecureBootOff))
}

func TestFilesWithNoCluster(t *testing.T) {
	miner := ima.NewFile("/tmp/miner", []byte("miner"))
	good, infected := savedEvidence(t, sampleboot.Good), savedEvidence(t, sampleboot.Good, miner)
	learned := scratchFile(t, expectRun(t, 0, "kind: ConfigMap", "policy", "learn", "--runtime", good))
	expectRun(t, 0, "Pass", "verify", good, "-f", learned)
	expectRun(t, 1, `the file "/tmp/miner"`, "verify", infected, "-f", learned)
	expectRun(t, 0, "measured these files, and the list allows them: /tmp/miner", "policy", "learn", "--runtime", good, good, infected)
	expectRun(t, 0, "runtime.allowViolations", "policy", "learn", "--runtime", savedEvidence(t, sampleboot.Good, ima.NewViolation("/x")))

	sums := scratchFile(t, fmt.Sprintf("%X  miner\r\n", miner.Digest))
	list := scratchFile(t, expectRun(t, 0, "7 digests in 1 ConfigMap", "policy", "allowlist", "learned-files", sums, "--evidence", good))
	expectRun(t, 0, "Pass", "verify", infected, "-f", learned, "-f", list)
	expectRun(t, 2, "would be empty", "policy", "allowlist", "files", scratchFile(t, "# nothing\n"))
	expectRun(t, 2, "the file is empty", "policy", "allowlist", "files", sums, scratchFile(t, ""))
	expectRun(t, 2, "a further -f", "verify", good, "-f", policyFile(t, "{runtime: {lists: [{configMap: files}]}}"))
}

func TestVerifyRefuses(t *testing.T) {
	good := savedEvidence(t, sampleboot.Good)
	expectRun(t, 0, "nothing was judged", "verify", good, "--nonce", strings.Repeat("00", wire.NonceSize))
	expectRun(t, 1, "WrongNonce", "verify", good, "--nonce", strings.Repeat("01", wire.NonceSize))
	expectRun(t, 1, "UnknownTPM", "verify", good, "-f", policyFile(t, fmt.Sprintf("{endorsement: {keys: [%q]}}", strings.Repeat("a", 64))))
	expectRun(t, 0, "ConfigMap roots is in none of the files", "verify", good, "-f", policyFile(t, "{endorsement: {caBundle: {configMap: roots}}}"))
	expectRun(t, 2, `unknown field "spec.boot.secureboot"`, "verify", good, "-f", policyFile(t, "{boot: {secureboot: true}}"))
	expectRun(t, 2, "there is no TrustPolicy", "verify", good, "-f", scratchFile(t, ""))

	file, err := os.Open(good)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	b, err := bundle.Read(file)
	if err != nil {
		t.Fatal(err)
	}
	b.Quote.BootLog = sampleboot.CmdlineChanged.EventLog()
	var forged bytes.Buffer
	if err := b.Write(&forged); err != nil {
		t.Fatal(err)
	}
	expectRun(t, 1, "EventLogMismatch", "verify", scratchFile(t, forged.String()))
	expectRun(t, 2, "is false", "policy", "learn", scratchFile(t, forged.String()))
}

func TestInspectIMA(t *testing.T) {
	var got struct {
		Entries, Violations *int
		PCR10               map[string]string
	}
	stdout := expectRun(t, 0, `"pcr10"`, "inspect", "ima", scratchFile(t, string(sampleboot.Good.IMAText())), "-o", "json")
	if err := json.Unmarshal([]byte(stdout), &got); err != nil || *got.Entries != 7 || *got.Violations != 0 || got.PCR10["sha256"] != sampleboot.Good.PCRs()[10] {
		t.Errorf("%v: %s", err, stdout)
	}
	expectRun(t, 1, "entry 2 does not match", "inspect", "ima", scratchFile(t, strings.Replace(string(sampleboot.Good.IMAText()), "/init", "/tini", 1)))
	expectRun(t, 2, "offset 106", "inspect", "ima", scratchFile(t, string(sampleboot.Good.IMA()[:150])))
}
