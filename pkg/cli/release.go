package cli

import (
	"errors"
	"slices"

	"github.com/urfave/cli/v2"

	"plinth.dev/plinth/pkg/installation"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/override"
	"plinth.dev/plinth/pkg/text"
)

func init() {
	register(&cli.Command{
		Name: "release", Usage: "Lift Plinth's taints, even while the aggregator is down", ArgsUsage: "[NODE...]", Category: adminCategory,
		Description: describe("The taints stay off, and nothing is evicted or quarantined, until `plinth resume`.\n"+
			"No node becomes Trusted by it. Off a terminal, --all needs --yes.",
			"plinth release worker-7", "plinth release --all --yes"),
		Flags:  []cli.Flag{switchFlag("all", "every node, and those that join later"), yesFlag()},
		Action: online(release),
	})
	register(&cli.Command{
		Name: "resume", Usage: "Put released nodes under enforcement again", ArgsUsage: "[NODE...]", Category: adminCategory,
		Description: describe("The aggregator puts back the taints that each node's verdict calls for, and evicts within the budget.",
			"plinth resume worker-7", "plinth resume --all"),
		Flags:  []cli.Flag{switchFlag("all", "every node and policy"), yesFlag()},
		Action: online(resume),
	})
}

func release(s *session, cluster *kube.Cluster) error {
	nodes, err := s.nodesOrAll()
	if err != nil {
		return err
	}
	// An emergency does not wait for a ClusterConfig.
	setup, err := installation.Read(s.ctx, cluster)
	keys := setup.Taints()
	if err != nil {
		s.note("Assuming the taints %s and %s, since the ClusterConfig cannot be read: %v", keys.Unverified, keys.Untrusted, err)
	} else if !setup.Recorded() {
		s.note("Assuming the taints %s and %s, since the ClusterConfig names none.", keys.Unverified, keys.Untrusted)
	}
	var result override.Result
	if s.Bool("all") {
		if err := s.confirm("This lets pods onto every node of %s, whether it is trusted or not.", cluster.Config.Host); err != nil {
			return err
		}
		result, err = override.ReleaseAll(s.ctx, cluster, keys)
	} else {
		if err := s.ask("This lets pods onto %s, whether trusted or not.", text.List(nodes)); err != nil {
			return err
		}
		result.Nodes, err = override.Release(s.ctx, cluster, keys, nodes), nil
	}
	if !setup.Recorded() || setup.Enabled(installation.NetworkFeature) {
		err = errors.Join(err, result.LiftQuarantine(s.ctx, cluster))
	}
	return errors.Join(err, printOverride(s, result, "Released", "Released already", func(p *page) {
		if result.Unquarantined > 0 {
			p.line("Lifted the quarantine of %s.", count(result.Unquarantined, "pod"))
		}
		if len(result.Policies) > 0 && failures(result.Policies) == nil {
			p.line("Nodes that join under the present policies are released too.")
		}
		p.line("Verdicts are unchanged: namespaces labelled %s still get only Trusted nodes. `plinth resume` undoes this.", marks.RequireTrusted)
	}))
}

func resume(s *session, cluster *kube.Cluster) error {
	nodes, err := s.nodesOrAll()
	if err != nil {
		return err
	}
	var result override.Result
	if s.Bool("all") {
		if err := s.ask("This taints every node of %s that is not Trusted, and may evict pods.", cluster.Config.Host); err != nil {
			return err
		}
		result, err = override.ResumeAll(s.ctx, cluster)
	} else {
		result.Nodes = override.Resume(s.ctx, cluster, nodes)
		var policies []string
		if policies, err = override.ReleasedPolicies(s.ctx, cluster); len(policies) > 0 {
			s.note("Nodes under these policies stay released until `plinth resume --all`: %s.", text.List(policies))
		}
	}
	noteIfDown(s, cluster, "the taints return")
	return errors.Join(err, printOverride(s, result, "Resumed", "Not released", func(p *page) {
		if len(result.Nodes) == 0 {
			p.line("No node is released.")
		}
	}))
}

// printOverride prints which nodes changed and which had no need to, and returns the failures. Unless
// every node failed, footer comes last.
func printOverride(s *session, result override.Result, changed, unchanged string, footer func(*page)) error {
	failed := failures(result.Nodes)
	err := s.print(result, func(p *page) {
		list := func(label string, outcomes []override.Outcome, changed bool) {
			var names []string
			for _, o := range outcomes {
				if o.Error == "" && o.Changed == changed {
					names = append(names, o.Name)
				}
			}
			if names != nil {
				p.line("%s: %s", label, text.List(names))
			}
		}
		list(changed+" policies", result.Policies, true)
		list(changed, result.Nodes, true)
		list(unchanged, result.Nodes, false)
		if failed == nil || len(failed) < len(result.Nodes) {
			footer(p)
		}
	})
	return errors.Join(err, summarise(slices.Concat(failures(result.Policies), failed)))
}

func failures(outcomes []override.Outcome) []failure {
	var failed []failure
	for _, o := range outcomes {
		if o.Error != "" {
			failed = append(failed, failure{o.Name, o.Error})
		}
	}
	return failed
}

// noteIfDown warns that a change which has been stored will not act yet.
func noteIfDown(s *session, cluster *kube.Cluster, effect string) {
	if setup, err := installation.Read(s.ctx, cluster); err == nil && setup.Aggregator(s.ctx, cluster).State == installation.Down {
		s.note("The aggregator is down: %s once it is back.", effect)
	}
}
