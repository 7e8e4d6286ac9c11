package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/cmdline"
	"plinth.dev/plinth/pkg/dryrun"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/learn"
	"plinth.dev/plinth/pkg/manifest"
	"plinth.dev/plinth/pkg/text"
)

func init() {
	target := func(own ...cli.Flag) []cli.Flag {
		return append(own, policyFilesFlag("take the policy from this `FILE`, and not from the cluster"), switchFlag("apply", "change the cluster's policy, and do not print it"))
	}
	registerUnder("policy", &cli.Command{
		Name: "approve", Usage: "Add a kernel or firmware update to a policy, for the whole fleet", ArgsUsage: "[POLICY]",
		Description: describe("Adds to the policy's lists what a canary node has booted, or a digest that you know beforehand, and prints the policy. "+
			"What was allowed stays so, for the nodes that have not rebooted yet.",
			"plinth policy approve workers --node worker-7 --apply",
			"plinth policy approve -f policy.yaml --evidence canary.json > next.yaml",
			"plinth policy approve workers --application DIGEST --name linux-6.12"),
		Flags: target(
			&cli.StringSliceFlag{Name: "node", Usage: "a canary `NODE` that has booted the update"},
			&cli.StringSliceFlag{Name: "evidence", Usage: "a canary's saved evidence, in `FILE`", TakesFile: true},
			&cli.StringSliceFlag{Name: "application", Usage: "the Authenticode `DIGEST` of a kernel or boot loader"},
			&cli.StringSliceFlag{Name: "firmware", Usage: "a firmware's `DIGEST`, as plinth inspect eventlog shows it"},
			&cli.StringFlag{Name: "name", Usage: "the `NAME` of the new entries"},
		),
		Action: offline(approveUpdate),
	})
	registerUnder("policy", &cli.Command{
		Name: "prune", Usage: "Drop the entries of a policy that no node uses any more", ArgsUsage: "[POLICY]",
		Description: describe("Removes the firmware, boot applications, command lines and PCR sets that none of the policy's nodes runs, "+
			"or ran when it was last Trusted, and prints the policy. It never empties a list.",
			"plinth policy prune workers --apply",
			"plinth policy prune -f policy.yaml --keep linux-6.1 > next.yaml"),
		Flags: target(
			&cli.StringSliceFlag{Name: "keep", Usage: "an `ENTRY` to keep, by name or value, such as a kernel to fall back on"},
			switchFlag("force", "go ahead although some of the policy's nodes have no evidence"),
		),
		Action: online(prunePolicy),
	})
}

// policyToEdit returns the policy that the argument or -f names.
func (s *session) policyToEdit() (*v1alpha1.TrustPolicy, error) {
	if s.IsSet("filename") == s.Args().Present() {
		return nil, errors.New("name either a policy in the cluster, or a file with -f")
	}
	if s.Args().Present() {
		cluster, err := s.connect()
		if err != nil {
			return nil, err
		}
		return kube.For[v1alpha1.TrustPolicy](cluster).Get(s.ctx, s.Args().First())
	}
	if s.Bool("apply") {
		return nil, errors.New("--apply changes a policy in the cluster: with -f, save what is printed and apply that")
	}
	proposal, err := s.readProposal()
	if err != nil {
		return nil, err
	}
	if len(proposal.Policies) != 1 {
		return nil, fmt.Errorf("-f must give one TrustPolicy, and gives %d", len(proposal.Policies))
	}
	return proposal.Policies[0], nil
}

func approveUpdate(s *session) error {
	object, err := s.policyToEdit()
	if err != nil {
		return err
	}
	update := learn.Update{Name: s.String("name"), Firmware: digestsOf(s, "firmware"), Applications: digestsOf(s, "application")}
	if update.Canaries, err = s.canaries(); err != nil {
		return err
	}
	if len(update.Canaries)+len(update.Firmware)+len(update.Applications) == 0 {
		return errors.New("say what to approve: --node, --evidence, --application or --firmware")
	}
	edits, err := learn.Approve(object.Spec.Boot, update)
	if err != nil {
		return err
	}
	for _, canary := range update.Canaries {
		findings, err := learn.Unmet(object.Spec.Boot, canary)
		if err != nil {
			return err
		}
		if findings != nil {
			return cmdline.No("%s cannot be a canary, since no list entry would make it pass: %s", canary.Name, findings[0].Message)
		}
	}
	return s.finishEdit(object, "Added to", edits)
}

func digestsOf(s *session, flag string) []v1alpha1.Digest {
	var digests []v1alpha1.Digest
	for _, value := range cmdline.List(s.Context, flag) {
		digests = append(digests, v1alpha1.Digest(value[strings.IndexByte(value, ':')+1:]))
	}
	return digests
}

func (s *session) canaries() ([]learn.Host, error) {
	var hosts []learn.Host
	for _, path := range s.StringSlice("evidence") {
		saved, err := s.readEvidence(path)
		if err != nil {
			return nil, err
		}
		host, err := savedHost(saved, path)
		if err != nil {
			return nil, err
		}
		hosts = append(hosts, host)
	}
	for _, name := range cmdline.List(s.Context, "node") {
		cluster, err := s.connect()
		if err != nil {
			return nil, err
		}
		node, err := dryrun.Canary(s.ctx, cluster, name)
		if err != nil {
			return nil, err
		}
		host, err := hostOf(node)
		if err != nil {
			return nil, err
		}
		hosts = append(hosts, host)
	}
	return hosts, nil
}

func prunePolicy(s *session, cluster *kube.Cluster) error {
	object, err := s.policyToEdit()
	if err != nil {
		return err
	}
	fleet, err := dryrun.Load(s.ctx, cluster)
	if err != nil {
		return err
	}
	nodes, err := fleet.Held(object)
	if err != nil {
		return err
	}
	var inUse []*v1alpha1.Claims
	var unheard []string
	for _, node := range nodes {
		before := len(inUse)
		for _, claims := range []*v1alpha1.Claims{node.Report.Claims, node.Report.LastTrusted} {
			if claims != nil {
				inUse = append(inUse, claims)
			}
		}
		if len(inUse) == before {
			unheard = append(unheard, node.Name)
		}
	}
	if unheard != nil && !s.Bool("force") {
		return fmt.Errorf("could not tell what is in use, since there is no evidence from %s: wait for it, or pass --force", text.List(unheard))
	}
	edits, err := learn.Prune(object.Spec.Boot, inUse, s.StringSlice("keep"))
	if err != nil {
		return err
	}
	return s.finishEdit(object, "Removed from", edits)
}

// finishEdit stores or prints an edited policy, and says what changed.
func (s *session) finishEdit(object *v1alpha1.TrustPolicy, verb string, edits []learn.Edit) error {
	apply := s.Bool("apply")
	if apply && len(edits) > 0 {
		cluster, err := s.connect()
		if err != nil {
			return err
		}
		if _, err := kube.For[v1alpha1.TrustPolicy](cluster).Update(s.ctx, object); err != nil {
			return err
		}
	}
	render := func(p *page) {
		for _, edit := range edits {
			p.line("%s %s: %s", verb, edit.Field, strings.TrimSpace(edit.Name+" "+edit.Value))
			if edit.Note != "" {
				p.indented(func() { p.say(wary, "%s", edit.Note) })
			}
		}
		if len(edits) == 0 {
			p.line("Policy %s needs no change.", object.Name)
		}
	}
	if apply || s.wantsJSON() {
		return s.print(struct {
			Policy  *v1alpha1.TrustPolicy `json:"policy"`
			Edits   []learn.Edit          `json:"edits"`
			Applied bool                  `json:"applied"`
		}{dryrun.Clean(object), edits, apply}, render)
	}
	if err := show(s.App.ErrWriter, render); err != nil {
		return err
	}
	return manifest.Write(s.App.Writer, dryrun.Clean(object))
}
