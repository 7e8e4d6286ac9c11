package cli

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/cmdline"
	"plinth.dev/plinth/pkg/dryrun"
	"plinth.dev/plinth/pkg/explain"
)

func init() {
	register(&cli.Command{
		Name: "verify", Usage: "Judge saved evidence against a policy, with no cluster", ArgsUsage: "EVIDENCE", Category: offlineCategory,
		Description: describe("EVIDENCE is a file from `plinth-agent evidence`, or - for standard input. Checks the quote and replays the logs, then judges them "+
			"by every TrustPolicy in the files, whatever its mode and selector. Exits with 1 if the evidence is false or fails a policy.",
			"plinth verify evidence.json -f policy.yaml",
			"plinth verify evidence.json -f policy.yaml -f files.yaml --nonce 8f3c1d2e4b5a69788796a5b4c3d2e1f0",
			"plinth verify evidence.json -o json"),
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "filename", Aliases: []string{"f", "policy"}, Usage: "a `FILE` of TrustPolicies and their ConfigMaps", TakesFile: true},
			&cli.StringFlag{Name: "nonce", Usage: "demand that the quote was made with this nonce, in `HEX`"},
		},
		Action: offline(verifyEvidence),
	})
}

func verifyEvidence(s *session) error {
	var nonce []byte
	if s.IsSet("nonce") {
		var err error
		if nonce, err = hex.DecodeString(string(v1alpha1.Digest(strings.TrimSpace(s.String("nonce"))).Canonical())); err != nil || len(nonce) == 0 {
			return errors.New("--nonce must be the hex digits that were given to `plinth-agent evidence`")
		}
	}
	proposal, err := s.readProposal()
	if err != nil {
		return err
	}
	if s.IsSet("filename") && len(proposal.Policies) == 0 {
		return fmt.Errorf("there is no TrustPolicy in %s", strings.Join(s.StringSlice("filename"), " or "))
	}
	saved, err := s.readEvidence(s.Args().First())
	if err != nil {
		return err
	}
	appraisal, err := dryrun.Appraise(saved, nonce, proposal, time.Now())
	if err != nil {
		return err
	}
	if err := s.print(appraisal, func(p *page) { renderAppraisal(p, appraisal) }); err != nil {
		return err
	}
	if appraisal.Outcome != v1alpha1.Pass {
		return cmdline.ErrNo
	}
	return nil
}

func renderAppraisal(p *page, a *dryrun.Appraisal) {
	switch {
	case a.Refusal != nil:
		p.say(bad, "Fail: the evidence is false.")
		p.indented(func() { renderFindings(p, []v1alpha1.Finding{*a.Refusal}) })
		return
	case a.Outcome != v1alpha1.Pass:
		p.say(bad, "Fail: the quote verifies, but the evidence does not meet every policy.")
	case len(a.Policies) == 0:
		p.say(wary, "The quote verifies. No policy was given with -f, so nothing was judged.")
	default:
		p.say(good, "Pass: the quote verifies, and the evidence meets every policy.")
	}
	p.section("Policies", func(p *page) {
		for _, result := range a.Policies {
			p.line("%s: %s", result.Name, result.Outcome)
			p.indented(func() { renderFindings(p, result.Findings) })
		}
	})
	p.section("Claims", (&nodeAccount{Node: &explain.Node{Claims: a.Claims}}).renderClaims)
	p.section("An offline check cannot prove", bullets(a.NotProved))
}
