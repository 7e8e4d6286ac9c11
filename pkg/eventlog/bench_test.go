package eventlog_test

import (
	"fmt"
	"testing"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/corpus"
	"plinth.dev/plinth/pkg/eventlog/logtest"
	"plinth.dev/plinth/pkg/figure"
	"plinth.dev/plinth/pkg/sampleboot"
)

// readAll returns a function that does all that a verifier does with a log.
func readAll(b *testing.B, data []byte) func() {
	quoted := quotedOf(mustParse(b, data))
	return func() {
		m, err := mustParse(b, data).Match(v1alpha1.SHA256, quoted)
		if err != nil || m.Claims("").Cmdline == nil {
			b.Fatal("no command line: ", err)
		}
	}
}

// Plinth draws every claim here, and go-attestation only the Secure Boot state.
func BenchmarkFigureEventLog(b *testing.B) {
	data := sampleboot.Good.EventLog()
	if corpus.Dir() != "" {
		data = corpus.Read(b, "eventlogs/keylime-mb-log.bin")
	}
	pcrs := attestPCRs(mustParse(b, data))
	b.ReportMetric(figure.Ratio(readAll(b, data), func() {
		if _, err := attestSecureBoot(data, pcrs); err != nil {
			b.Fatal(err)
		}
	}), "eventlog_vs_go_attestation")
}

func BenchmarkLogSizes(b *testing.B) {
	for _, commands := range []int{100, 16000} {
		events := grubBoot("quiet")
		for i := range commands {
			events = append(events, command(fmt.Sprint("set variable=", i)))
		}
		data := logtest.Encode(events)
		b.Run(fmt.Sprint(commands), func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for read := readAll(b, data); b.Loop(); {
				read()
			}
		})
	}
}
