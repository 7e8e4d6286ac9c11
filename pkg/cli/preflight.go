package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"plinth.dev/plinth/pkg/cmdline"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/preflight"
)

func init() {
	register(&cli.Command{
		Name: "preflight", Usage: "Check that enforcement would neither leak nor deadlock the cluster", Category: installCategory,
		Description: describe("Run it before you install Plinth, and again before a policy enforces. It stores nothing.\n"+
			"Exits with 1 if a check fails, and otherwise with 2 if one could not be made.",
			"plinth preflight", "plinth preflight -n security    # before installing into that namespace"),
		Flags: []cli.Flag{&cli.StringFlag{
			Name: "unverified-taint", Usage: "the `KEY` that the chart's taints.unverified will have",
			DefaultText: "the installed one, or " + marks.DefaultTaintKeys.Unverified,
		}},
		Action: online(func(s *session, cluster *kube.Cluster) error {
			options := preflight.Options{Namespace: s.String("namespace"), UnverifiedTaint: s.String("unverified-taint")}
			report, err := preflight.Run(s.ctx, cluster, options, featureChecks)
			if err != nil {
				return err
			}
			if err := s.print(report, func(p *page) { renderPreflight(p, report) }); err != nil {
				return err
			}
			switch report.Level {
			case preflight.Fail:
				return cmdline.No("mend what fails before a policy enforces")
			case preflight.Unknown:
				return errors.New("some checks could not be made")
			}
			return nil
		}),
	})
}

var levelTones = map[preflight.Level]tone{
	preflight.Pass: good, preflight.Skip: faint, preflight.Warn: wary, preflight.Unknown: wary, preflight.Fail: bad,
}

func renderPreflight(p *page, report *preflight.Report) {
	// A cluster has a few dozen workloads that a start needs, and the admin has to see each.
	const maxFindings = 50
	var rows []row
	for _, check := range report.Checks {
		name, findings := check.Name, check.Findings[:min(len(check.Findings), maxFindings)]
		for i, finding := range findings {
			rows = append(rows, row{levelTones[finding.Level].of(finding.Level), name, finding.Message})
			name = ""
			// One fix may serve several findings in a row.
			if i+1 == len(findings) || findings[i+1].Fix != finding.Fix {
				for line := range strings.Lines(finding.Fix) {
					rows = append(rows, row{"", "", "  " + line})
				}
			}
		}
		if more := len(check.Findings) - len(findings); more > 0 {
			rows = append(rows, row{"", "", faint.of(fmt.Sprintf("and %d more; -o json lists them", more))})
		}
	}
	p.table(nil, rows)
}
