package tpm

import (
	"bytes"
	"crypto"
	"crypto/sha256"
	"iter"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-tpm/tpm2"

	"plinth.dev/plinth/hardware/tpm/tpmtest"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/wire"
)

var (
	firstSixteen = []wire.Selection{{Bank: v1alpha1.SHA256, Mask: 0xffff}}
	something    = tpmtest.Digest(crypto.SHA256, "something")
)

func must[T any](result T, err error) func(testing.TB) T { return tpmtest.Must(result, err) }

func use(t *testing.T, socket string) *TPM {
	tpm := New(Options{Path: socket, Patience: time.Minute})
	t.Cleanup(tpm.Close)
	return tpm
}

func wantReason(t *testing.T, err error, code reason.Code, words string) {
	t.Helper()
	if reason.Of(err) != code || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %s: %v\nwant %s: ...%s...", reason.Of(err), err, code, words)
	}
}

// mustQuote checks that the values which come with a quote are the signed ones.
func mustQuote(t *testing.T, tpm *TPM, selection []wire.Selection, history History) *Quote {
	t.Helper()
	quote := must(tpm.Quote([]byte("nonce"), selection, history))(t)
	attest := must(tpm2.Unmarshal[tpm2.TPMSAttest](quote.Attest))(t)
	if sum := sha256.Sum256(quote.PCRs); !bytes.Equal(sum[:], must(attest.Attested.Quote())(t).PCRDigest.Buffer) {
		t.Fatal("the PCRs are not those that were signed")
	}
	if string(attest.ExtraData.Buffer) != "nonce" {
		t.Fatalf("the qualifying data is %q", attest.ExtraData.Buffer)
	}
	return quote
}

func wantLoaded(t *testing.T, chip *tpmtest.Chip, objects, sessions int) {
	t.Helper()
	if o, s := chip.Handles(tpm2.TPMHTTransient), chip.Handles(tpm2.TPMHTHMACSession); len(o) != objects || len(s) != sessions {
		t.Fatalf("loaded are objects %x and sessions %x; want %d and %d", o, s, objects, sessions)
	}
}

func TestInfo(t *testing.T) {
	info := must(use(t, tpmtest.New(t).Socket).Info())(t)
	if info.Manufacturer != "IBM" || !regexp.MustCompile(`^[1-9]\d*(\.\d+){3}$`).MatchString(info.Firmware) || info.Lockout != nil {
		t.Errorf("got %+v", info)
	}
}

func TestKeyIsTheSameAfterRestartsAndResets(t *testing.T) {
	chip := tpmtest.New(t)
	first := use(t, chip.Socket)
	key := must(first.Key())(t)
	if want := []v1alpha1.Bank{v1alpha1.SHA1, v1alpha1.SHA256, v1alpha1.SHA384, v1alpha1.SHA512}; !slices.Equal(key.Banks, want) {
		t.Errorf("the banks are %v", key.Banks)
	}
	first.Close()
	wantLoaded(t, chip, 0, 0)

	second := use(t, chip.Socket)
	before := mustQuote(t, second, firstSixteen, nil)
	chip.Reset()
	// Somebody else's key now has the handle that the attestation key had.
	must(tpm2.CreatePrimary{PrimaryHandle: tpm2.TPMRHOwner, InPublic: tpm2.New2B(tpm2.ECCSRKTemplate)}.Execute(chip))(t)
	after := mustQuote(t, second, firstSixteen, nil)
	if !cmp.Equal(key, before.Key) || !cmp.Equal(key, after.Key) {
		t.Error("the key changed")
	}
	if after.State.Resets != before.State.Resets+1 {
		t.Errorf("the reset count went from %d to %d", before.State.Resets, after.State.Resets)
	}
	second.Close()
	wantLoaded(t, chip, 1, 0)
	if other := must(use(t, tpmtest.New(t).Socket).Key())(t); bytes.Equal(other.Public, key.Public) {
		t.Error("two TPMs have one key")
	}
}

func TestQuoteReadsEveryBankInOrder(t *testing.T) {
	chip := tpmtest.New(t)
	chip.Extend(15, something)
	chip.Extend(23, something)
	chip.ExtendBank(tpm2.TPMAlgSHA384, 9, tpmtest.Digest(crypto.SHA384, "other"))
	selection := []wire.Selection{{Bank: v1alpha1.SHA384, Mask: 0xffff}, {Bank: v1alpha1.SHA1, Mask: 0x3ff}, {Bank: v1alpha1.SHA256, Mask: 1<<23 | 1<<15}}
	quote := mustQuote(t, use(t, chip.Socket), selection, nil)
	want := sha256.Sum256(append(make([]byte, 32), something...))
	if len(quote.PCRs) != 16*48+10*20+2*32 || !bytes.HasSuffix(quote.PCRs, slices.Concat(want[:], want[:])) {
		t.Errorf("got %x", quote.PCRs)
	}
}

func TestBankThatIsOffIsRefused(t *testing.T) {
	tpm := use(t, tpmtest.New(t, "--pcr-banks", "sha1").Socket)
	if banks := must(tpm.Key())(t).Banks; !slices.Equal(banks, []v1alpha1.Bank{v1alpha1.SHA1}) {
		t.Errorf("the banks are %v", banks)
	}
	for _, s := range []wire.Selection{firstSixteen[0], {Bank: "md5", Mask: 1}, {Bank: v1alpha1.SHA1, Mask: 1 << 24}} {
		_, err := tpm.Quote(nil, []wire.Selection{s}, nil)
		wantReason(t, err, reason.NoUsableBank, string(s.Bank))
	}
	mustQuote(t, tpm, []wire.Selection{{Bank: v1alpha1.SHA1, Mask: 0xffff}}, nil)
}

func TestCounterAndStateFollowThePCRs(t *testing.T) {
	chip := tpmtest.New(t)
	tpm := use(t, chip.Socket)
	before := must(tpm.State())(t)
	for pcr := range 16 {
		if counter := must(tpm.Counter())(t); counter != before.Counter {
			t.Fatalf("the counter is %d, and the state's %d", counter, before.Counter)
		}
		chip.ExtendBank(tpm2.TPMAlgSHA1, pcr, tpmtest.Digest(crypto.SHA1, "x"))
		after := must(tpm.State())(t)
		boot, runtime := !bytes.Equal(before.Boot(), after.Boot()), !bytes.Equal(before.Runtime(), after.Runtime())
		if after.Counter == before.Counter || runtime != (pcr == RuntimePCR) || boot == runtime {
			t.Errorf("PCR %d: counter %d to %d, boot moved %t, runtime moved %t", pcr, before.Counter, after.Counter, boot, runtime)
		}
		before = after
	}
	wantLoaded(t, chip, 0, 0)
}

func TestPCRsThatMoveDuringAQuote(t *testing.T) {
	chip := tpmtest.New(t)
	tap := chip.Tap()
	tpm := use(t, tap.Socket)
	for _, c := range []struct{ pcr, times, quotes int }{{8, 2, 3}, {RuntimePCR, 1, 1}} {
		left, before := c.times, tap.Count(tpm2.TPMCCQuote)
		tap.Before(func(code tpm2.TPMCC) []byte {
			if code == tpm2.TPMCCQuote && left > 0 {
				left--
				chip.Extend(c.pcr, something)
			}
			return nil
		})
		quote := mustQuote(t, tpm, firstSixteen, nil)
		if got := tap.Count(tpm2.TPMCCQuote) - before; got != c.quotes {
			t.Errorf("PCR %d: it took %d quotes, want %d", c.pcr, got, c.quotes)
		}
		if !bytes.Equal(quote.State.Boot(), must(tpm.State())(t).Boot()) {
			t.Errorf("PCR %d: the state is not that of the quote", c.pcr)
		}
	}

	tap.Before(func(tpm2.TPMCC) []byte {
		chip.Extend(RuntimePCR, something)
		return nil
	})
	_, err := tpm.Quote(nil, firstSixteen, nil)
	wantReason(t, err, reason.TPMBusy, "PCRs moved")
	mustQuote(t, tpm, firstSixteen, func(_ v1alpha1.Bank, value []byte) iter.Seq[[]byte] {
		return func(yield func([]byte) bool) {
			for range 10 {
				if value = sum(crypto.SHA256, value, something); !yield(value) {
					return
				}
			}
		}
	})
}

func TestBusyCodesAreWaitedOut(t *testing.T) {
	tap := tpmtest.New(t).Tap()
	codes := []tpm2.TPMRC{tpm2.TPMRCRetry, tpm2.TPMRCYielded, tpm2.TPMRCTesting, tpm2.TPMRCCanceled, tpm2.TPMRCNVRate, tpm2.TPMRCNVUnavailable}
	tap.Before(func(code tpm2.TPMCC) (response []byte) {
		if code == tpm2.TPMCCQuote && len(codes) > 0 {
			response, codes = tpmtest.Failure(codes[0]), codes[1:]
		}
		return response
	})
	mustQuote(t, use(t, tap.Socket), firstSixteen, nil)

	tap.Before(func(tpm2.TPMCC) []byte { return tpmtest.Failure(tpm2.TPMRCRetry) })
	_, err := New(Options{Path: tap.Socket, Patience: 50 * time.Millisecond}).State()
	tap.Before(nil)
	wantReason(t, err, reason.TPMBusy, "stayed busy")
}

func TestEmulatorThatAnotherProgramHolds(t *testing.T) {
	chip := tpmtest.New(t)
	holder := must(net.Dial("unix", chip.Socket))(t)
	tpm := New(Options{Path: chip.Socket, Patience: 50 * time.Millisecond})
	// The first ones queue up, and the later ones find the queue full.
	for range 4 {
		_, err := tpm.State()
		wantReason(t, err, reason.TPMBusy, "another program")
	}
	holder.Close()
	tpm.options.Patience = time.Minute
	mustQuote(t, tpm, firstSixteen, nil)
}

func TestTPMThatComesAndGoes(t *testing.T) {
	chip := tpmtest.New(t)
	tap := chip.Tap()
	tpm := use(t, chip.Socket)
	mustQuote(t, tpm, firstSixteen, nil)
	chip.CutPower()
	for range 2 {
		_, err := tpm.State()
		wantReason(t, err, reason.NoTPM, chip.Socket)
	}
	chip.PowerOnWithoutStartup()
	_, err := use(t, tap.Socket).Key()
	wantReason(t, err, reason.TPMBusy, "started up")
	if tap.Count(tpm2.TPMCCStartup) != 0 {
		t.Error("the TPM was started up, which is for the firmware to do")
	}
	chip.Reset()
	mustQuote(t, tpm, firstSixteen, nil)
}

func TestPathThatIsNoTPM(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "file")
	if err := os.WriteFile(file, []byte("precious"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{filepath.Join(dir, "missing"), dir, file} {
		_, err := use(t, path).Info()
		wantReason(t, err, reason.NoTPM, path)
	}
	if string(must(os.ReadFile(file))(t)) != "precious" {
		t.Error("a command was written into a file")
	}
}

func TestAnswersThatAreNotATPMs(t *testing.T) {
	tap := tpmtest.New(t).Tap()
	tpm := use(t, tap.Socket)
	for _, response := range [][]byte{
		{}, {0x80, 1, 0}, []byte("HTTP/1.1 400 Bad Request\r\n\r\n"),
		{0x80, 1, 0, 0, 0, 4, 0, 0, 0, 0}, {0x80, 1, 0, 0, 0, 40, 0, 0, 0, 0}, {0x80, 1, 0, 0, 0, 11, 0, 0, 0, 0, 7},
		tpmtest.Failure(tpm2.TPMRCFailure),
	} {
		tap.Before(func(tpm2.TPMCC) []byte { return response })
		_, err := tpm.State()
		wantReason(t, err, reason.TPMFailed, "reading PCRs")
	}
	tap.Before(nil)
	mustQuote(t, tpm, firstSixteen, nil)
}

func TestLeftoversOfAKilledAgentAreFlushedAndOthersKept(t *testing.T) {
	chip := tpmtest.New(t)
	theirs := must(tpm2.CreatePrimary{PrimaryHandle: tpm2.TPMRHOwner, InPublic: tpm2.New2B(tpm2.ECCSRKTemplate)}.Execute(chip))(t)
	if _, _, err := tpm2.HMACSession(chip, tpm2.TPMAlgSHA256, 16); err != nil {
		t.Fatal(err)
	}
	tap := chip.Tap()
	prefer := hashOf(t, derive(t, chip, tpm2.ECCEKTemplate))
	for _, killedAt := range []tpm2.TPMCC{tpm2.TPMCCPolicySecret, tpm2.TPMCCActivateCredential, tpm2.TPMCCActivateCredential} {
		killed := false
		tap.Before(func(code tpm2.TPMCC) []byte {
			if killed = killed || code == killedAt; killed {
				return []byte{}
			}
			return nil
		})
		if _, err := New(Options{Path: tap.Socket, Patience: time.Minute}).Activate(prefer, nil, nil); err == nil {
			t.Fatal("an activation with no TPM passed")
		}
		wantLoaded(t, chip, 3, 2)
	}
	tpm := use(t, chip.Socket)
	mustActivate(t, tpm, prefer)
	wantLoaded(t, chip, 2, 1)
	tpm.Close()
	if left := chip.Handles(tpm2.TPMHTTransient); !slices.Equal(left, []tpm2.TPMHandle{theirs.ObjectHandle}) {
		t.Errorf("left are %x", left)
	}
}

func TestTPMThatOthersHaveFilled(t *testing.T) {
	chip := tpmtest.New(t)
	for range 3 {
		must(tpm2.CreatePrimary{PrimaryHandle: tpm2.TPMRHOwner, InPublic: tpm2.New2B(tpm2.ECCSRKTemplate)}.Execute(chip))(t)
	}
	_, err := use(t, chip.Socket).Key()
	wantReason(t, err, reason.TPMBusy, "tpm2_flushcontext")
	wantLoaded(t, chip, 3, 0)
}

func TestLockoutIsReportedAndStopsNothing(t *testing.T) {
	chip := tpmtest.New(t, "--createek")
	chip.LockOut()
	tpm := use(t, chip.Socket)
	wantReason(t, must(tpm.Info())(t).Lockout, reason.TPMLockedOut, "locked out")
	mustQuote(t, tpm, firstSixteen, nil)
	mustActivate(t, tpm, "")
	mustActivate(t, tpm, hashOf(t, persistent(t, chip, 0x81010016)))
	if must(tpm.Info())(t).Lockout == nil {
		t.Error("the lockout was cleared")
	}
}

func TestPowerCutsNeverCountTowardsALockout(t *testing.T) {
	chip := tpmtest.New(t, "--createek")
	tpm := use(t, chip.Socket)
	highRange := hashOf(t, persistent(t, chip, 0x81010016))
	store(t, chip, 0x01c00016, certify(t, persistent(t, chip, 0x81010016)), func(a *tpm2.TPMANV) { a.NoDA = false })
	for range 4 {
		mustQuote(t, tpm, firstSixteen, nil)
		mustActivate(t, tpm, highRange)
		chip.Reset()
	}
	if failures := must(with(tpm, "", func() (uint32, error) { return tpm.property(tpm2.TPMPTLockoutCounter) }))(t); failures != 0 {
		t.Errorf("the TPM has counted %d failures", failures)
	}
}

func TestEndorsementPassword(t *testing.T) {
	chip := tpmtest.New(t)
	chip.SetPassword(tpm2.TPMRHEndorsement, "right")
	for _, password := range []string{"", "wrong", "wrong", "wrong"} {
		_, err := New(Options{Path: chip.Socket, EndorsementAuth: []byte(password), Patience: time.Minute}).Key()
		wantReason(t, err, reason.TPMAuthRequired, "--endorsement-auth-file")
	}
	tpm := New(Options{Path: chip.Socket, EndorsementAuth: []byte("right"), Patience: time.Minute})
	mustActivate(t, tpm, "")
	if must(tpm.Info())(t).Lockout != nil {
		t.Error("wrong passwords locked the TPM out")
	}
}
