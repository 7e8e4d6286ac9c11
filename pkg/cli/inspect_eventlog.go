package cli

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/eventlog"
)

func init() {
	registerUnder("inspect", &cli.Command{
		Name: "eventlog", Usage: "Replay a boot log, and show what it would prove", ArgsUsage: "FILE",
		Description: describe("FILE is a firmware's binary boot log, or - for standard input. With no quote, nothing shows that the log is true.",
			"sudo plinth inspect eventlog /sys/kernel/security/tpm0/binary_bios_measurements",
			"plinth inspect eventlog boot.bin --events",
			"plinth inspect eventlog boot.bin -o json"),
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "bank", Usage: "the `BANK` whose digests are shown", DefaultText: "the best in the log"},
			&cli.BoolFlag{Name: "events", Usage: "list every event", DisableDefaultText: true},
			&cli.StringFlag{Name: "cmdline", Usage: "the `TEXT` of /proc/cmdline, to check against a log that has only its digest"},
		},
		Action: offline(inspectEventLog),
	})
}

func inspectEventLog(s *session) error {
	summary, err := parseFile(s, s.Args().First(), eventlog.MaxSize, func(data []byte) (*eventlog.Summary, error) {
		log, err := eventlog.Parse(data)
		if err != nil {
			return nil, err
		}
		return log.Summarize(v1alpha1.Bank(strings.ToLower(s.String("bank"))), s.String("cmdline"))
	})
	if err != nil {
		return err
	}
	return s.print(summary, func(p *page) {
		renderBootLog(p, summary)
		if s.Bool("events") {
			p.section("Events, as the log describes them", func(p *page) { renderBootEvents(p, summary.Events) })
		}
	})
}

func renderBootLog(p *page, log *eventlog.Summary) {
	unproved := wary.of("not proved by this log")
	secureBoot, firmware, cmdline := unproved, unproved, unproved
	switch {
	case log.SecureBoot == nil:
	case !*log.SecureBoot:
		secureBoot = wary.of("off")
	case log.Bypass != "":
		secureBoot = bad.of("on, but " + log.Bypass)
	default:
		secureBoot = good.of("on")
	}
	if log.Firmware != nil {
		firmware = plain.of(string(log.Firmware.Digest) + "  " + log.Firmware.Version)
	}
	if log.Cmdline != nil {
		cmdline = plain.of(*log.Cmdline)
	}
	p.table(nil, []row{{"Events:", len(log.Events)}, {"Secure Boot:", secureBoot}, {"Firmware:", firmware}, {"Command line:", cmdline}})
	p.section("Authorities", func(p *page) {
		for _, authority := range log.Authorities {
			p.line("%s  %s", authority.Digest, authority.Subject)
		}
	})
	p.section("Boot applications", func(p *page) {
		for _, application := range log.Applications {
			p.line("%s  %s", application.Digest, cmp.Or(application.Hint, "(no name logged)"))
		}
	})
	p.section("PCRs of "+string(log.Bank), func(p *page) {
		for pcr := range eventlog.NumPCRs {
			if value, ok := log.PCRs[log.Bank][strconv.Itoa(pcr)]; ok {
				p.line("%2d  %s", pcr, value)
			}
		}
	})
}

func renderBootEvents(p *page, events []eventlog.EventSummary) {
	const shortDigest = 16
	var rows []row
	for _, e := range events {
		rows = append(rows, row{e.Offset, e.PCR, e.Type, e.Digest[:min(len(e.Digest), shortDigest)], e.Description})
	}
	p.table([]string{"OFFSET", "PCR", "TYPE", "DIGEST", "DESCRIPTION"}, rows)
}
