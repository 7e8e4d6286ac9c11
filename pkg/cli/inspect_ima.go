package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"plinth.dev/plinth/pkg/cmdline"
	"plinth.dev/plinth/pkg/ima"
)

func init() {
	registerUnder("inspect", &cli.Command{
		Name: "ima", Usage: "Replay an IMA log, binary or ASCII", ArgsUsage: "FILE",
		Description: describe("FILE is the kernel's measurement list, or - for standard input. With no quote, nothing shows that the log is true. "+
			"Exits with 1 if an entry does not match its own template hash.",
			"sudo plinth inspect ima /sys/kernel/security/ima/binary_runtime_measurements",
			"plinth inspect ima ascii_runtime_measurements --files",
			"plinth inspect ima ascii_runtime_measurements -o json"),
		Flags:  []cli.Flag{switchFlag("files", "list every measurement")},
		Action: offline(inspectIMA),
	})
}

func inspectIMA(s *session) error {
	log, err := parseFile(s, s.Args().First(), ima.MaxLog, func(data []byte) (*ima.Summary, error) { return ima.Inspect(data, s.Bool("files")) })
	if err != nil {
		return err
	}
	if err := s.print(log, func(p *page) { renderIMALog(p, log) }); err != nil {
		return err
	}
	if log.Cut != "" {
		return fmt.Errorf("%s: %s; only the entries before it were replayed", s.Args().First(), log.Cut)
	}
	if log.Altered > 0 {
		return cmdline.No("the log was altered: entry %d does not match its template hash (%d in all), so pcr10 is not what a TPM held", log.FirstAltered, log.Altered)
	}
	return nil
}

func renderIMALog(p *page, log *ima.Summary) {
	var templates []string
	for _, template := range slices.Sorted(maps.Keys(log.Templates)) {
		templates = append(templates, fmt.Sprintf("%s (%d)", template, log.Templates[template]))
	}
	rows := []row{
		{"Entries:", log.Entries}, {"Violations:", log.Violations}, {"Signed:", log.Signed},
		{"Templates:", strings.Join(templates, ", ")}, {"Boot aggregate:", cmp.Or(log.BootAggregate, "none")},
	}
	if log.OtherPCRs > 0 {
		rows = append(rows, row{"In other PCRs:", log.OtherPCRs})
	}
	p.table(nil, rows)
	banks := func(values map[string]string) func(*page) {
		return func(p *page) {
			for _, bank := range slices.Sorted(maps.Keys(values)) {
				p.line("%-6s  %s", bank, values[bank])
			}
		}
	}
	p.section("PCR 10", banks(log.PCR10))
	p.section("PCR 10 under a kernel before 5.8, which pads SHA-1 digests", banks(log.PaddedPCR10))
	p.section("Measurements", func(p *page) {
		for _, m := range log.Measurements {
			p.line("%s  %s", cmp.Or(m.Digest, "violation"), m.Name)
		}
	})
}
