package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/cmdline"
	"plinth.dev/plinth/pkg/dryrun"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/text"
)

func init() {
	registerUnder("policy", &cli.Command{
		Name: "test", Usage: "Show which nodes a policy would change, before it is applied",
		Description: describe("Judges every node's last evidence as the aggregator would if the files' TrustPolicies and ConfigMaps were applied, and changes nothing. "+
			"Exits with 1 if a node would lose trust, and with 2 if that cannot be told of some node.",
			"plinth policy test -f policy.yaml",
			"plinth policy test -f policy.yaml --enforce",
			"plinth policy test -f policy.yaml -f files.yaml -o json"),
		Flags: []cli.Flag{
			policyFilesFlag("a `FILE` of TrustPolicies and their ConfigMaps, or - for standard input"),
			switchFlag("enforce", "judge the files' policies as if their mode were Enforce"),
		},
		Action: online(testPolicy),
	})
}

func testPolicy(s *session, cluster *kube.Cluster) error {
	proposal, err := s.readProposal()
	if err != nil {
		return err
	}
	if len(proposal.Policies)+len(proposal.ConfigMaps) == 0 {
		return errors.New("name a file with a TrustPolicy or its ConfigMaps: -f FILE")
	}
	if err := proposal.Validate(s.ctx, cluster); err != nil {
		return err
	}
	for _, object := range proposal.Policies {
		if s.Bool("enforce") {
			object.Spec.Mode = v1alpha1.Enforce
		}
	}
	fleet, err := dryrun.Load(s.ctx, cluster)
	if err != nil {
		return err
	}
	for name, configMap := range proposal.ConfigMaps {
		if configMap.Namespace != "" && configMap.Namespace != fleet.Namespace {
			return fmt.Errorf("ConfigMap %s is for the namespace %s, and the aggregator reads only those in %s", name, configMap.Namespace, fleet.Namespace)
		}
	}
	prediction, err := dryrun.Predict(fleet, proposal, s.liveEvidence(cluster, fleet.Namespace))
	if err != nil {
		return err
	}
	if err := s.print(prediction, func(p *page) { renderPrediction(p, prediction) }); err != nil {
		return err
	}
	if prediction.Losses() > 0 {
		return cmdline.ErrNo
	}
	if n := len(prediction.Undecided); n > 0 {
		return fmt.Errorf("could not tell what would become of %s", count(n, "node"))
	}
	return nil
}

func renderPrediction(p *page, prediction *dryrun.Prediction) {
	var policies []row
	for _, c := range prediction.Policies {
		policies = append(policies, row{c.Name, c.Mode, c.Selected, c.Passing, c.Failing})
	}
	if p.table([]string{"POLICY", "MODE", "NODES", "PASSING", "FAILING"}, policies); policies == nil {
		p.say(wary, "No policy reads these ConfigMaps.")
	}

	var losses, gains, audited, undecided nodeGroups
	for _, c := range prediction.Changes {
		groups := &gains
		if c.Loses {
			groups = &losses
		}
		groups.add(c.Node, fmt.Sprintf("%s -> %s (%s): %s", c.From, c.To, c.Reason, c.Message))
	}
	for _, a := range prediction.Audited {
		for _, finding := range a.Findings {
			audited.add(a.Node, fmt.Sprintf("policy %s (%s): %s", a.Policy, finding.Reason, finding.Message))
		}
	}
	for _, u := range prediction.Undecided {
		undecided.add(u.Node, u.Why)
	}
	p.section("Would lose trust", losses.render)
	p.section("Would change", gains.render)
	p.section("Would not pass, which an Audit policy only reports; try --enforce", audited.render)
	p.section("Could not tell", undecided.render)

	p.line("")
	judged := count(prediction.Nodes-len(prediction.Undecided), "node")
	if len(prediction.Changes) == 0 {
		p.say(good, "No verdict would change on %s.", judged)
	} else {
		p.say(strong, "Of %s, %d would change verdict, and %d would lose trust.", judged, len(prediction.Changes), prediction.Losses())
	}
}

// nodeGroups gathers nodes by what is said of them, so that a fleet's worth of one cause takes two lines.
type nodeGroups struct {
	said  []string
	nodes map[string][]string
}

func (g *nodeGroups) add(node, said string) {
	if g.nodes == nil {
		g.nodes = map[string][]string{}
	}
	if g.nodes[said] == nil {
		g.said = append(g.said, said)
	}
	g.nodes[said] = append(g.nodes[said], node)
}

func (g *nodeGroups) render(p *page) {
	const most = 2 * maxRows
	slices.SortStableFunc(g.said, func(a, b string) int { return len(g.nodes[b]) - len(g.nodes[a]) })
	for _, said := range g.said[:min(len(g.said), most)] {
		p.line("%s", text.List(g.nodes[said]))
		p.indented(func() { p.line("%s", said) })
	}
	if len(g.said) > most {
		p.say(faint, "and %d more; -o json has all", len(g.said)-most)
	}
}
