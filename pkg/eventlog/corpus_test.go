package eventlog_test

import (
	"bytes"
	"crypto"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-attestation/attest"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-eventlog/register"
	"github.com/google/go-eventlog/tcg"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/corpus"
	"plinth.dev/plinth/pkg/eventlog"
	"plinth.dev/plinth/pkg/sampleboot"
)

func TestCorpus(t *testing.T) {
	for _, name := range corpus.Glob(t, "eventlogs/*.bin") {
		t.Run(name, func(t *testing.T) {
			var want struct {
				SHA1, SHA256, SHA384, SM3 map[string]v1alpha1.Hex
				SecureBoot                bool `json:"secure_boot"`
				Events                    int
			}
			if err := json.Unmarshal(corpus.Read(t, strings.TrimSuffix(name, ".bin")+".pcrs.json"), &want); err != nil {
				t.Fatal(err)
			}
			data := corpus.Read(t, name)
			log := mustParse(t, data)
			checkBounds(t, log)
			for bank, pcrs := range map[v1alpha1.Bank]map[string]v1alpha1.Hex{"sha1": want.SHA1, "sha256": want.SHA256, "sha384": want.SHA384, "sm3": want.SM3} {
				if pcrs == nil {
					continue
				}
				got, err := log.Summarize(bank, "")
				if err != nil {
					t.Fatal(err)
				}
				if diff := cmp.Diff(pcrs, got.PCRs[bank]); diff != "" || len(got.Events) != want.Events {
					t.Errorf("%s, %d events: %s", bank, len(got.Events), diff)
				}
				if show(got.SecureBoot) != fmt.Sprint(want.SecureBoot) || want.SecureBoot != (got.Authorities != nil) {
					t.Errorf("%s: Secure Boot is %s under %v", bank, show(got.SecureBoot), got.Authorities)
				}
				if _, logged, ok := bytes.Cut(data, []byte("kernel_cmdline")); ok {
					line, _, _ := strings.Cut(strings.TrimLeft(string(logged), ": "), "\x00")
					if show(got.Cmdline) != "BOOT_IMAGE="+strings.TrimSpace(line) {
						t.Errorf("%s: the command line is %s, want %s", bank, show(got.Cmdline), line)
					}
				}
			}
		})
	}
}

func attestPCRs(log *eventlog.Log) (pcrs []attest.PCR) {
	for i, value := range log.Replay(v1alpha1.SHA256) {
		if value != nil {
			pcrs = append(pcrs, attest.PCR{Index: i, Digest: value, DigestAlg: crypto.SHA256})
		}
	}
	return pcrs
}

func attestSecureBoot(data []byte, pcrs []attest.PCR) (*attest.SecurebootState, error) {
	log, err := attest.ParseEventLog(data)
	if err != nil {
		return nil, err
	}
	events, err := log.Verify(pcrs)
	if err != nil {
		return nil, err
	}
	return attest.ParseSecurebootState(events)
}

func TestOtherLibrariesAgree(t *testing.T) {
	for _, boot := range []sampleboot.Boot{sampleboot.Good, sampleboot.CmdlineChanged, sampleboot.SecureBootOff} {
		log := mustParse(t, boot.EventLog())
		var registers []register.MR
		for _, pcr := range attestPCRs(log) {
			registers = append(registers, register.PCR{Index: pcr.Index, Digest: pcr.Digest, DigestAlg: pcr.DigestAlg})
		}
		events, err := tcg.ParseAndReplay(boot.EventLog(), registers, tcg.ParseOpts{})
		if err != nil || len(events) != len(slices.Collect(log.Measurements())) {
			t.Errorf("%s: go-eventlog replays %d events: %v", boot, len(events), err)
		}
		theirs, err := attestSecureBoot(boot.EventLog(), attestPCRs(log))
		if err != nil {
			t.Fatalf("%s: go-attestation: %v", boot, err)
		}
		ours, err := log.Summarize("", "")
		if err != nil || *ours.SecureBoot != theirs.Enabled {
			t.Fatalf("%s: go-attestation says that Secure Boot is %v: %v", boot, theirs.Enabled, err)
		}
		for _, cert := range theirs.PostSeparatorAuthority {
			if !slices.ContainsFunc(ours.Authorities, func(a v1alpha1.Authority) bool { return a.Digest == hexSum(string(cert.Raw)) }) {
				t.Errorf("%s: the authority %s is missing", boot, cert.Subject)
			}
		}
	}
}
