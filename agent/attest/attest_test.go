package attest

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/go-tpm/tpm2"

	"plinth.dev/plinth/agent/latest"
	"plinth.dev/plinth/hardware/tpm/tpmtest"
	"plinth.dev/plinth/pkg/ima"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/verify"
	"plinth.dev/plinth/pkg/wire"
)

// often is a poll that tests need not wait for; seldom is one that does not come again.
const often, seldom = 5 * time.Millisecond, time.Hour

func TestEnrolsAndQuotesForTheVerifier(t *testing.T) {
	n := newNode(t)
	n.remove(bootLogFile)
	a := n.start(often)
	key := a.wantKey()
	activation := must(verify.NewActivation(a.ask(&wire.ToAgent{Identify: &wire.Identify{}}).Endorsement, key, a.binding))(t)
	must(activation.Finish(a.ask(&wire.ToAgent{Activation: activation.Challenge()}).Activated))(t)
	a.wantProblems(reason.NoEventLog)

	for pcr := range 8 {
		a.chip.Extend(pcr, something)
	}
	verifier := must(verify.New(key, "", a.binding))(t)
	quote := a.ask(&wire.ToAgent{Challenge: verifier.Challenge()}).Quote
	must(verifier.Check(quote))(t)
	if quote.BootID != "boot-1" || len(quote.Fingerprint) != 32 {
		t.Errorf("the boot ID is %q and the fingerprint %q", quote.BootID, quote.Fingerprint)
	}
}

func TestBootLogIsSentWhenItMayDiffer(t *testing.T) {
	a := newNode(t).start(often)
	a.wantKey()
	want := func(when string, sent bool, amend ...func(*wire.Challenge)) {
		t.Helper()
		if q := a.quote(amend...); (string(q.BootLog) == "the boot log") != sent || (q.Cmdline == "quiet ") != sent {
			t.Errorf("%s, the boot log is %q and the command line %q", when, q.BootLog, q.Cmdline)
		}
	}
	want("at first", true)
	want("in a steady state", false)
	want("when asked for", true, func(c *wire.Challenge) { c.BootLog = true })
	a.chip.Extend(ima.PCR, something)
	want("after PCR 10 moved", false)
	a.chip.Extend(9, something)
	a.wantChanged()
	want("after PCR 9 moved", true)
	a.conn.Close()
	a.accept()
	a.wantKey()
	want("on a new connection", true)
}

func TestWhatChangesTheFingerprint(t *testing.T) {
	a := newNode(t).start(often)
	a.wantKey()
	seen := []string{a.quote().Fingerprint}
	for _, change := range []func(){
		// The PCRs and their counter are as they were.
		func() { a.tap.Between(a.chip.Reset) },
		func() { a.chip.Extend(0, something) },
		func() { a.chip.Extend(15, something) },
		func() {
			a.chip.ExtendBank(tpm2.TPMAlgSHA1, 7, tpmtest.Digest(crypto.SHA1, "in a bank that is not quoted"))
		},
		func() { a.write(bootIDFile, "boot-2") },
	} {
		change()
		a.wantChanged()
		if a.changes.Load() != len(seen) {
			t.Errorf("features heard of %d changes before the quote, want %d", a.changes.Load(), len(seen))
		}
		now := a.quote().Fingerprint
		if slices.Contains(seen, now) || now != a.monitor.Fingerprint.Load() {
			t.Fatalf("change %d gave the fingerprint %s, after %v", len(seen), now, seen)
		}
		seen = append(seen, now)
	}
	last := seen[len(seen)-1]
	if again := must(a.hardware().Gather(make([]byte, wire.NonceSize), false))(t); again.Quote.Fingerprint != last {
		t.Error("another process has another fingerprint")
	}
	for _, pcr := range []int{ima.PCR, 16, 23} {
		a.chip.Extend(pcr, something)
	}
	a.remove(bootIDFile)
	if a.quote().Fingerprint != last {
		t.Error("the fingerprint changed with no change of boot")
	}
}

func TestQuoteThatSeesAChangeFirstPublishesIt(t *testing.T) {
	a := newNode(t).start(seldom)
	a.wantKey()
	before := a.quote().Fingerprint
	a.chip.Extend(4, something)
	if after := a.quote().Fingerprint; after == before || a.monitor.Fingerprint.Load() != after || a.changes.Load() != 1 {
		t.Errorf("quoted %s and then %s, but the monitor has %s", before, after, a.monitor.Fingerprint.Load())
	}
}

func TestIdlePollIsOneCommand(t *testing.T) {
	a := newNode(t).start(often)
	a.wantKey()
	began, clocks, reads := time.Now(), a.tap.Count(tpm2.TPMCCReadClock), a.tap.Count(tpm2.TPMCCPCRRead)
	for a.tap.Count(tpm2.TPMCCPCRRead) < reads+100 {
		time.Sleep(often)
	}
	if full, most := a.tap.Count(tpm2.TPMCCReadClock)-clocks, 2*(int(time.Since(began)/readPeriod)+1); full > most {
		t.Errorf("the PCRs were read %d times though nothing moved", full)
	}
}

func TestSlowTPMIsLeftAloneMostOfTheTime(t *testing.T) {
	const slowness, polls = 20 * time.Millisecond, 6
	a := newNode(t).start(often)
	a.wantKey()
	var times latest.Value[[]time.Time]
	a.tap.Before(func(code tpm2.TPMCC) []byte {
		if time.Sleep(slowness); code == tpm2.TPMCCPCRRead {
			times.Set(append(times.Load(), time.Now()))
		}
		return nil
	})
	until(t, &times, func(seen []time.Time) bool {
		return len(seen) >= polls && seen[len(seen)-1].Sub(seen[len(seen)-2]) > restFactor*slowness
	})
	a.tap.Before(nil)
}

func TestTPMThatIsAwayIsNoChange(t *testing.T) {
	n := newNode(t)
	aside := n.tap.Socket + ".aside"
	move := func(from, to string) {
		if err := os.Rename(from, to); err != nil {
			t.Fatal(err)
		}
	}
	move(n.tap.Socket, aside)
	a := n.start(often)
	a.wantProblems(reason.NoTPM)
	move(aside, n.tap.Socket)
	a.wantKey()
	a.wantProblems()
	before := a.quote().Fingerprint

	move(n.tap.Socket, aside)
	a.wantProblems(reason.NoTPM)
	if unable := a.ask(&wire.ToAgent{Challenge: challenge()}).Unable; unable == nil || unable.Reason != reason.NoTPM {
		t.Fatalf("got %+v", unable)
	}
	move(aside, n.tap.Socket)
	a.wantChanged()
	if a.quote().Fingerprint != before || a.changes.Load() != 0 {
		t.Error("the TPM's absence counted as a change")
	}
	a.wantProblems()
}

func TestLockoutAndPasswordAreReported(t *testing.T) {
	n := newNode(t)
	n.chip.LockOut()
	n.chip.SetPassword(tpm2.TPMRHEndorsement, "unknown")
	a := n.start(often)
	a.wantProblems(reason.TPMAuthRequired, reason.TPMLockedOut)
	if a.monitor.Fingerprint.Load() == "" {
		t.Error("without a key, the boot is not watched")
	}
}

func TestAnotherTPMSendsItsKeyBeforeItsQuote(t *testing.T) {
	a := newNode(t).start(seldom)
	first := a.wantKey()
	a.quote()
	a.tap.Connect(tpmtest.New(t))
	if key := a.ask(&wire.ToAgent{Challenge: challenge()}).Key; key == nil || bytes.Equal(key.Public, first.Public) {
		t.Fatalf("got the key %+v", key)
	}
	if a.conn.Receive().Unable == nil {
		t.Fatal("the challenge for the old key was answered")
	}
	answer := a.ask(&wire.ToAgent{Challenge: challenge()})
	if answer.Changed != nil {
		answer = a.conn.Receive()
	}
	if answer.Quote == nil || answer.Quote.BootLog == nil {
		t.Errorf("got %+v, want a quote with the boot log", answer)
	}
}

func TestBadQuestionsAreAnswered(t *testing.T) {
	a := newNode(t).start(seldom)
	a.wantKey()
	long, unknown := challenge(), challenge()
	long.Nonce, unknown.Selection[0].Bank = make([]byte, 32), "md5"
	for code, question := range map[reason.Code]*wire.ToAgent{
		reason.MessageMalformed: {Challenge: long},
		reason.NoUsableBank:     {Challenge: unknown},
		reason.ActivationFailed: {Activation: &wire.Activation{Credential: []byte("x"), Seed: []byte("y")}},
	} {
		answer := a.ask(question)
		if answer.Changed != nil {
			answer = a.conn.Receive()
		}
		if answer.Unable == nil || answer.Unable.Reason != code {
			t.Errorf("got %+v, want %s", answer.Unable, code)
		}
	}
}

func TestIMALogIsSentInPartsAndThenOnlyItsGrowth(t *testing.T) {
	a := newNode(t).start(often)
	a.wantKey()
	log := make([]byte, 3*partSize)
	rand.Read(log)
	a.appendIMA(log)
	for _, offset := range []int{0, 1, len(log) - 10, len(log), len(log) + 1} {
		part := a.quote(from(offset)).IMA
		got := part.Data
		for part.More {
			part = a.conn.Receive().Measurements
			got = append(got, part.Data...)
		}
		if !bytes.Equal(got, log[min(offset, len(log)):]) {
			t.Errorf("from %d, got %d bytes that are not the log's", offset, len(got))
		}
	}

	began := time.Now()
	for i := range 2 {
		entry := ima.NewFile(fmt.Sprint("/bin/", i), nil)
		a.measure(entry, crypto.SHA256)
		a.wantChanged()
		if got := a.quote(from(len(log))).IMA.Data; !bytes.Equal(got, entry.Append(nil)) {
			t.Errorf("got %q", got)
		}
		log = entry.Append(log)
	}
	if took := time.Since(began); took < growthPeriod {
		t.Errorf("growth asked for two challenges within %s", took)
	}

	a.remove(imaFile)
	if part := a.quote(from(0)).IMA; part != nil {
		t.Errorf("with no log, got %+v", part)
	}
	a.wantProblems(reason.NoIMALog)
	a.quote()
	a.wantProblems()
}

func TestQuotesWhilePCR10MovesBetweenAnyTwoCommands(t *testing.T) {
	for _, by := range []crypto.Hash{crypto.SHA256, crypto.SHA1} {
		t.Run(by.String(), func(t *testing.T) {
			n := newNode(t)
			// Entries of another PCR make the log longer than one window.
			other := ima.NewEntry(ima.Buf, "other", "sha256", something, make([]byte, 100<<10))
			other.PCR = 11
			n.appendIMA(bytes.Repeat(other.Append(nil), 8))
			n.measure(ima.NewViolation("/var/log/x"), by)
			a := n.start(seldom)
			a.wantKey()
			a.tap.Before(func(tpm2.TPMCC) []byte {
				a.measure(ima.NewFile("/bin/"+rand.Text(), nil), by)
				return nil
			})
			for range 3 {
				quote := a.quote()
				attest := must(tpm2.Unmarshal[tpm2.TPMSAttest](quote.Attest))(t)
				if sum := sha256.Sum256(quote.PCRs); !bytes.Equal(sum[:], must(attest.Attested.Quote())(t).PCRDigest.Buffer) {
					t.Fatal("the PCRs are not those that were signed")
				}
			}
			if signed := a.tap.Count(tpm2.TPMCCQuote); signed != 3 {
				t.Errorf("three quotes took %d signatures", signed)
			}
		})
	}
}
