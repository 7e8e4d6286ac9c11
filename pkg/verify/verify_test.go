package verify_test

import (
	"bytes"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/eventlog"
	"plinth.dev/plinth/pkg/eventlog/logtest"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/sampleboot"
	"plinth.dev/plinth/pkg/softtpm"
	"plinth.dev/plinth/pkg/verify"
	"plinth.dev/plinth/pkg/wire"
)

var good = sampleboot.Good.EventLog()

// forgery answers a challenge falsely.
type forgery func(node, *wire.Challenge) *wire.Quote

// asked has the TPM answer another challenge than the one that came.
func asked(change func(*wire.Challenge)) forgery {
	return func(n node, c *wire.Challenge) *wire.Quote {
		change(c)
		return must(n.Quote(c, binding))
	}
}

// altered changes a true answer.
func altered(change func(*wire.Quote)) forgery {
	return func(n node, c *wire.Challenge) *wire.Quote {
		q := must(n.Quote(c, binding))
		change(q)
		return q
	}
}

// resigned changes a true answer and signs it again, so that only the change is at fault.
func resigned(change func(*wire.Quote)) forgery {
	return func(n node, c *wire.Challenge) *wire.Quote {
		q := altered(change)(n, c)
		q.Signature = must(n.Sign(q.Attest))
		return q
	}
}

func TestFalseEvidenceIsRefusedWithItsOwnReason(t *testing.T) {
	other := wire.Binding{9}
	for name, c := range map[string]struct {
		forge forgery
		want  reason.Code
	}{
		"relayed": {func(n node, c *wire.Challenge) *wire.Quote { return must(n.Quote(c, other)) }, reason.QuoteRelayed},
		"from another connection": {func(n node, _ *wire.Challenge) *wire.Quote {
			return must(n.Quote(must(verify.New(n.Key(), "", other)).Challenge(), other))
		}, reason.QuoteReplayed},
		"already accepted": {func(n node, c *wire.Challenge) *wire.Quote {
			q := must(n.Quote(c, binding))
			must(n.Check(q))
			return q
		}, reason.QuoteReplayed},
		"after a failed attempt": {func(n node, c *wire.Challenge) *wire.Quote {
			_, _ = n.Check(&wire.Quote{})
			return must(n.Quote(c, binding))
		}, reason.QuoteReplayed},
		"for the challenge before": {func(n node, c *wire.Challenge) *wire.Quote {
			n.Challenge()
			return must(n.Quote(c, binding))
		}, reason.QuoteReplayed},
		"another key": {func(_ node, c *wire.Challenge) *wire.Quote {
			return must(must(softtpm.New(good)).Quote(c, binding))
		}, reason.BadSignature},
		"another nonce":          {asked(func(c *wire.Challenge) { c.Nonce[0]++ }), reason.WrongNonce},
		"a nonce of zeros":       {asked(func(c *wire.Challenge) { clear(c.Nonce) }), reason.WrongNonce},
		"no nonce":               {asked(func(c *wire.Challenge) { c.Nonce = nil }), reason.WrongNonce},
		"PCR 16 for PCR 15":      {asked(func(c *wire.Challenge) { c.Selection[0].Mask ^= 3 << 15 }), reason.WrongPCRSelection},
		"another bank":           {asked(func(c *wire.Challenge) { c.Selection[0].Bank = v1alpha1.SHA1 }), reason.WrongPCRSelection},
		"no selection":           {asked(func(c *wire.Challenge) { c.Selection = nil }), reason.WrongPCRSelection},
		"the magic number":       {resigned(func(q *wire.Quote) { q.Attest[0] = 0 }), reason.WrongMagic},
		"a certification":        {resigned(func(q *wire.Quote) { q.Attest[5] = 0x17 }), reason.WrongMagic},
		"bytes after the quote":  {resigned(func(q *wire.Quote) { q.Attest = append(q.Attest, 0) }), reason.QuoteMalformed},
		"a cut quote":            {resigned(func(q *wire.Quote) { q.Attest = q.Attest[:60] }), reason.QuoteMalformed},
		"a changed quote":        {altered(func(q *wire.Quote) { q.Attest[80]++ }), reason.BadSignature},
		"a changed signature":    {altered(func(q *wire.Quote) { q.Signature[20]++ }), reason.BadSignature},
		"another signature hash": {altered(func(q *wire.Quote) { q.Signature[3] = 0x04 }), reason.BadSignature},
		"another scheme":         {altered(func(q *wire.Quote) { q.Signature[1], q.Signature = 0x14, q.Signature[:38] }), reason.BadSignature},
		"bytes after that":       {altered(func(q *wire.Quote) { q.Signature = append(q.Signature, 0) }), reason.QuoteMalformed},
		"no signature":           {altered(func(q *wire.Quote) { q.Signature = nil }), reason.QuoteMalformed},
		"another PCR value":      {altered(func(q *wire.Quote) { q.PCRs[15*32]++ }), reason.WrongPCRValues},
		"a PCR too few, signed":  {resigned(dropLastPCR), reason.WrongPCRValues},
		"another boot's log":     {altered(func(q *wire.Quote) { q.BootLog = sampleboot.CmdlineChanged.EventLog() }), reason.EventLogMismatch},
		"a cut log":              {altered(func(q *wire.Quote) { q.BootLog = good[:5000] }), reason.EventLogMalformed},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(good)
			// What was verified before must not cover for what comes now.
			must(n.round())
			verified, err := n.Check(c.forge(n, n.Challenge()))
			wantReason(t, err, c.want)
			if verified != nil {
				t.Error("a result came with the refusal")
			}
			if next, err := n.round(); err != nil || next.Claims.Boot == nil {
				t.Errorf("a true quote afterwards gives %+v, %v", next, err)
			}
		})
	}
}

func dropLastPCR(q *wire.Quote) {
	q.PCRs = q.PCRs[:15*32]
	copy(q.Attest[len(q.Attest)-32:], sum(q.PCRs))
}

func TestNothingIsAcceptedUnasked(t *testing.T) {
	n := newNode(good)
	unasked := &wire.Challenge{Nonce: make([]byte, wire.NonceSize), Selection: newNode(good).Challenge().Selection}
	_, err := n.Check(must(n.Quote(unasked, binding)))
	wantReason(t, err, reason.WrongNonce)
}

func TestNoncesDiffer(t *testing.T) {
	seen := map[string]bool{}
	for _, n := range []node{newNode(nil), newNode(nil)} {
		for range 50 {
			seen[string(n.Challenge().Nonce)] = true
		}
	}
	if len(seen) != 100 {
		t.Errorf("100 challenges had %d nonces", len(seen))
	}
}

func TestANonceIsShortLived(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(good)
		q := n.answer()
		time.Sleep(verify.NonceLifetime + time.Second)
		_, err := n.Check(q)
		wantReason(t, err, reason.EvidenceExpired)
	})
}

func TestClaimsLastWhileTheBootDoes(t *testing.T) {
	n := newNode(good)
	first := must(n.round())
	n.Measure(10, []byte("a file"))
	q := n.answer()
	second := must(n.Check(q))
	if q.BootLog != nil || second.Claims != first.Claims || bytes.Equal(first.PCRs[10], second.PCRs[10]) {
		t.Error("IMA's PCR must move, and neither the claims nor the log with it")
	}
	q = n.answer()
	q.BootLog = good
	if must(n.Check(q)).Claims != first.Claims {
		t.Error("the same log again gave new claims")
	}

	must(0, n.Boot(good))
	if got := must(n.round()).Claims; got.TPM.ResetCount == first.Claims.TPM.ResetCount {
		t.Error("a reboot into the same PCRs does not show")
	}
	n.Measure(15, []byte("a machine ID"))
	if got := must(n.round()).Claims; got.PCRs["15"] == first.Claims.PCRs["15"] || *got.Boot.Cmdline != sampleboot.Good.Cmdline() {
		t.Errorf("after systemd extended PCR 15: %+v", got)
	}
}

func TestOldClaimsDoNotOutliveAChangedPCR(t *testing.T) {
	n := newNode(good)
	must(n.round())
	n.Measure(4, []byte("more"))
	q := n.answer()
	q.BootLog = nil
	if got := must(n.Check(q)).Claims.Boot; got != nil {
		t.Errorf("with the log withheld: %+v", got)
	}
	// The next challenge asks for it.
	_, err := n.round()
	wantReason(t, err, reason.EventLogMismatch)
}

func TestALogThatFailedIsAskedForAgain(t *testing.T) {
	n := newNode(good)
	must(n.round())
	n.Measure(4, []byte("more"))
	for range 2 {
		_, err := n.round()
		wantReason(t, err, reason.EventLogMismatch)
	}
}

func TestANodeWithoutALog(t *testing.T) {
	n := newNode(good)
	q := n.answer()
	q.BootLog = nil
	first := must(n.Check(q)).Claims
	if first.Boot != nil || len(first.PCRs) != 15 {
		t.Errorf("got %+v", first)
	}
	if must(n.round()).Claims != first {
		t.Error("the claims are not steady")
	}
}

func TestTheVerifierPicksTheBank(t *testing.T) {
	type banks = []v1alpha1.Bank
	for _, c := range []struct {
		allocated    banks
		pinned, want v1alpha1.Bank
	}{
		{banks{"sha1", "sha384", "sha256", "sha256"}, "", "sha256"},
		{banks{"sha1", "sha512", "sha384"}, "", "sha384"},
		{banks{"sha1", "sha512"}, "", "sha512"},
		{banks{"sha1"}, "", "sha1"},
		{banks{"sha256", "sha384"}, "sha384", "sha384"},
	} {
		unique := slices.Compact(slices.Clone(c.allocated))
		tpm := must(softtpm.New(logtest.Encode(logtest.Firmware("1.0", true), unique...), unique...))
		key := &wire.Key{Public: tpm.Key().Public, Banks: append(c.allocated, "sm3")}
		got := must(node{tpm, must(verify.New(key, c.pinned, binding))}.round())
		if got.Claims.Bank != c.want || len(got.PCRs[0]) != c.want.Hash().Size() || !*got.Claims.Boot.SecureBoot ||
			got.Claims.UnmeasuredBanks != nil || len(got.Others) != len(unique)-1 {
			t.Errorf("%v, pinned to %q: got %+v", c.allocated, c.pinned, got.Claims)
		}
	}
	public := newNode(nil).Key().Public
	_, err := verify.New(&wire.Key{Public: public, Banks: banks{"sm3"}}, "", binding)
	wantReason(t, err, reason.NoUsableBank)
	_, err = verify.New(&wire.Key{Public: public, Banks: banks{"sha1"}}, "sha256", binding)
	wantReason(t, err, reason.NoUsableBank)
}

func TestBanksThatTheFirmwareLeftEmpty(t *testing.T) {
	for _, extended := range []int{0, 4, 7} {
		n := newNode(good, v1alpha1.SHA256, v1alpha1.SHA384)
		n.Extend(v1alpha1.SHA384, extended, make([]byte, 48))
		if got := must(n.round()).Claims.UnmeasuredBanks; !slices.Equal(got, []v1alpha1.Bank{v1alpha1.SHA384}) {
			t.Errorf("with only PCR %d extended, the unmeasured banks are %v", extended, got)
		}
	}

	n := newNode(logtest.Encode(logtest.Firmware("1.0", true), v1alpha1.SHA1), v1alpha1.SHA1, v1alpha1.SHA256)
	n.Extend(v1alpha1.SHA256, 0, make([]byte, 32))
	_, err := n.round()
	wantReason(t, err, reason.BankUnmeasured)

	_, err = newNode(nil).round()
	wantReason(t, err, reason.BankUnmeasured)

	noSeparators := logtest.Encode([]logtest.Event{logtest.SecureBoot(1), logtest.Application("", "loader")})
	_, err = newNode(noSeparators).round()
	wantReason(t, err, reason.BankUnmeasured)
}

func TestAPCRWithoutASeparatorIsNotClaimed(t *testing.T) {
	events := slices.DeleteFunc(logtest.Firmware("1.0", true), func(e logtest.Event) bool { return e.PCR == 4 && e.Type == eventlog.Separator })
	claims := must(newNode(logtest.Encode(events)).round()).Claims
	if _, ok := claims.PCRs["4"]; ok || len(claims.PCRs) != 14 {
		t.Errorf("got %v", claims.PCRs)
	}
}

func TestAReportedCommandLineCountsOnlyWithItsDigest(t *testing.T) {
	stub := logtest.Event{PCR: 9, Type: eventlog.EventTag, Content: eventlog.EncodeUTF16("rw quiet\x00")}
	for reported, believed := range map[string]bool{"rw quiet\n": true, "ro quiet": false} {
		n := newNode(logtest.Encode(append(logtest.Firmware("1.0", true), stub)))
		q := n.answer()
		q.Cmdline = reported
		if got := must(n.Check(q)).Claims.Boot.Cmdline; (got != nil) != believed || believed && *got != "rw quiet" {
			t.Errorf("%q gives %v", reported, got)
		}
	}
}

func TestAVerifierKeepsNoLog(t *testing.T) {
	const nodes, limit = 200, 8 << 10
	tpm := newNode(good).TPM
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heap()
	verifiers := make([]*verify.Verifier, nodes)
	for i := range verifiers {
		verifiers[i] = must(verify.New(tpm.Key(), "", binding))
		q := node{tpm, verifiers[i]}.answer()
		q.BootLog = slices.Clone(q.BootLog)
		must(verifiers[i].Check(q))
	}
	each := (heap() - before) / nodes
	t.Logf("a verifier holds %d bytes", each)
	if each > limit {
		t.Errorf("that is past %d", limit)
	}
	runtime.KeepAlive(verifiers)
}

func FuzzCheck(f *testing.F) {
	n := newNode(good)
	q := n.answer()
	f.Add(q.Attest, q.Signature, q.PCRs)
	f.Fuzz(func(t *testing.T, attest, signature, pcrs []byte) {
		n.Challenge()
		if _, err := n.Check(&wire.Quote{Attest: attest, Signature: signature, PCRs: pcrs}); reason.Of(err) == "" {
			t.Errorf("got %v, want a refusal with a reason", err)
		}
	})
}
