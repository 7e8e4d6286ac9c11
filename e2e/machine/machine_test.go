package machine_test

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-tpm/tpm2"
	"github.com/google/go-tpm/tpm2/transport"

	"plinth.dev/plinth/e2e/machine"
	"plinth.dev/plinth/pkg/ima"
	"plinth.dev/plinth/pkg/sampleboot"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// booted puts the machine in a folder that is too deep for a socket's address, with a comma in its name.
func booted(t *testing.T, chip machine.Chip) *machine.Machine {
	t.Helper()
	m, err := machine.New(t.Context(), filepath.Join(t.TempDir(), strings.Repeat("deep, ", 30)), chip)
	must(t, err)
	t.Cleanup(m.Close)
	must(t, m.Boot(t.Context(), sampleboot.Good))
	return m
}

func readPCR(t *testing.T, m *machine.Machine, pcr int) (value string) {
	t.Helper()
	must(t, m.WithTPM(func(tpm transport.TPM) error {
		read, err := tpm2.PCRRead{PCRSelectionIn: tpm2.TPMLPCRSelection{PCRSelections: []tpm2.TPMSPCRSelection{
			{Hash: tpm2.TPMAlgSHA256, PCRSelect: tpm2.PCClientCompatible.PCRs(uint(pcr))},
		}}}.Execute(tpm)
		if err == nil {
			value = hex.EncodeToString(read.PCRValues.Digests[0].Buffer)
		}
		return err
	}))
	return value
}

func resetCount(t *testing.T, m *machine.Machine) (count uint32) {
	t.Helper()
	must(t, m.WithTPM(func(tpm transport.TPM) error {
		clock, err := tpm2.ReadClock{}.Execute(tpm)
		if err == nil {
			count = clock.CurrentTime.ClockInfo.ResetCount
		}
		return err
	}))
	return count
}

func TestABootLeavesThePCRsThatTheRecordedMachineHad(t *testing.T) {
	m := booted(t, machine.Certified)
	key, err := m.EndorsementKey()
	must(t, err)
	for _, boot := range []sampleboot.Boot{sampleboot.CmdlineChanged, sampleboot.SecureBootOff, sampleboot.Good} {
		bootID, resets := m.BootID(), resetCount(t, m)
		must(t, m.Boot(t.Context(), boot))
		for pcr, want := range boot.PCRs() {
			if got := readPCR(t, m, pcr); got != want {
				t.Errorf("%s: PCR %d is %s, want %s", boot, pcr, got, want)
			}
		}
		shown, err := os.ReadFile(filepath.Join(m.Dir, machine.BootIDFile))
		must(t, err)
		if m.BootID() == bootID || string(shown) != m.BootID()+"\n" {
			t.Errorf("%s: the boot ID went from %s to %s, and procfs shows %q", boot, bootID, m.BootID(), shown)
		}
		if got := resetCount(t, m); got != resets+1 {
			t.Errorf("%s: the reset count went from %d to %d", boot, resets, got)
		}
		if got, _ := m.EndorsementKey(); got != key {
			t.Errorf("%s: the endorsement key went from %s to %s", boot, key, got)
		}
	}
}

func TestAMeasuredFileIsInTheLogAndInPCR10(t *testing.T) {
	m := booted(t, machine.Certified)
	must(t, m.Measure("/usr/bin/new tool", sha256.Sum256([]byte("content"))))
	log, err := os.ReadFile(filepath.Join(m.Dir, machine.IMAFile))
	must(t, err)
	var pcr [sha256.Size]byte
	var last string
	for entry, err := range ima.Entries(log) {
		must(t, err)
		digest := sha256.Sum256(entry.Data)
		pcr, last = sha256.Sum256(append(pcr[:], digest[:]...)), string(entry.Name)
	}
	if got := readPCR(t, m, 10); got != hex.EncodeToString(pcr[:]) || last != "/usr/bin/new_tool" {
		t.Errorf("the log ends with %q and replays to %x; PCR 10 is %s", last, pcr, got)
	}
}

func TestChips(t *testing.T) {
	m := booted(t, machine.Certified)
	seen := map[string]bool{}
	for _, chip := range []machine.Chip{machine.Certified, machine.Certified, machine.Foreign, machine.Uncertified} {
		must(t, m.SwapTPM(t.Context(), chip))
		must(t, m.Boot(t.Context(), sampleboot.Good))
		key, err := m.EndorsementKey()
		must(t, err)
		if seen[string(key)] {
			t.Errorf("%q: the same TPM came twice", chip)
		}
		seen[string(key)] = true
		err = m.WithTPM(func(tpm transport.TPM) error {
			_, err := tpm2.NVReadPublic{NVIndex: tpm2.TPMHandle(0x01c00002)}.Execute(tpm)
			return err
		})
		if (err != nil) != (chip == machine.Uncertified) {
			t.Errorf("%q: looking for its certificate gave %v", chip, err)
		}
	}
	must(t, m.SwapTPM(t.Context(), machine.NoChip))
	must(t, m.Boot(t.Context(), sampleboot.Good))
	if _, err := os.Stat(m.Socket()); err == nil {
		t.Error("a machine with no TPM has its socket")
	}
	if err := m.Extend(4, [sha256.Size]byte{}); err == nil {
		t.Error("a machine with no TPM extended a PCR")
	}
}
