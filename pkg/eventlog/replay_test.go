package eventlog_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/eventlog"
	"plinth.dev/plinth/pkg/eventlog/logtest"
	"plinth.dev/plinth/pkg/reason"
)

// quotedOf returns the SHA-256 PCRs of a TPM that saw just this log.
func quotedOf(log *eventlog.Log) (quoted [eventlog.QuotedPCRs][]byte) {
	replayed := log.Replay(v1alpha1.SHA256)
	for i := range quoted {
		if quoted[i] = replayed[i]; quoted[i] == nil {
			quoted[i] = make([]byte, 32)
		}
	}
	return quoted
}

// match matches a log of some events against a TPM that saw those and more.
func match(t testing.TB, logged []event, unlogged ...event) (*eventlog.Matched, error) {
	t.Helper()
	quoted := quotedOf(mustParse(t, logtest.Encode(slices.Concat(logged, unlogged))))
	return mustParse(t, logtest.Encode(logged)).Match(v1alpha1.SHA256, quoted)
}

func TestOnlyPCRsFrom10MayHoldMoreThanTheLog(t *testing.T) {
	for pcr := range uint32(eventlog.QuotedPCRs) {
		_, err := match(t, grubBoot("quiet"), logtest.Bound(pcr, eventlog.IPL, []byte("more")))
		if pcr >= 10 && err != nil {
			t.Errorf("PCR %d: %v", pcr, err)
		}
		if pcr < 10 && (reason.Of(err) != reason.EventLogMismatch || !strings.Contains(err.Error(), fmt.Sprintf("PCR %d:", pcr))) {
			t.Errorf("PCR %d: got %v, want a mismatch that names it", pcr, err)
		}
	}
}

func TestAPCRWithoutEventsMustBeEmpty(t *testing.T) {
	if _, err := match(t, logtest.Firmware("1.0", true), logtest.GRUBLinux("/vmlinuz", "kernel", "quiet")...); reason.Of(err) != reason.EventLogMismatch {
		t.Errorf("a log with all of GRUB's events left out: %v", err)
	}
}

func TestAnEventCannotBeHiddenAsNoAction(t *testing.T) {
	events := grubBoot("quiet")
	quoted := quotedOf(mustParse(t, logtest.Encode(events)))
	events[len(events)-1].Type = eventlog.NoAction
	if _, err := mustParse(t, logtest.Encode(events)).Match(v1alpha1.SHA256, quoted); reason.Of(err) != reason.EventLogMismatch {
		t.Errorf("got %v", err)
	}
}

func TestALogWithoutTheQuotedBank(t *testing.T) {
	log := mustParse(t, logtest.Encode(grubBoot("quiet"), v1alpha1.SHA1))
	if _, err := log.Match(v1alpha1.SHA256, quotedOf(log)); reason.Of(err) != reason.EventLogMismatch || !strings.Contains(err.Error(), "no sha256 digests") {
		t.Errorf("got %v", err)
	}
}

func TestWhatFirmwareDoesNotLog(t *testing.T) {
	action := func(s string) event { return logtest.Bound(5, eventlog.EFIAction, []byte("Exit Boot Services "+s)) }
	invoked, failed, succeeded := action("Invocation"), action("Returned with Failure"), action("Returned with Success")
	locality := func(l string) event { return event{Type: eventlog.NoAction, Data: []byte("StartupLocality\x00" + l)} }
	for name, c := range map[string]struct {
		unlogged []event
		want     reason.Code
	}{
		"exit":           {[]event{invoked, succeeded}, ""},
		"retried exit":   {[]event{invoked, failed, invoked, succeeded}, ""},
		"exit, and more": {[]event{invoked, succeeded, action("Twice")}, reason.EventLogMismatch},
		"locality 3":     {[]event{locality("\x03")}, ""},
		"locality 9":     {[]event{locality("\x09")}, reason.EventLogMismatch},
	} {
		if _, err := match(t, grubBoot("quiet"), c.unlogged...); reason.Of(err) != c.want {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}
