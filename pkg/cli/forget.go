package cli

import (
	"github.com/urfave/cli/v2"

	"plinth.dev/plinth/pkg/enrollment"
	"plinth.dev/plinth/pkg/kube"
)

func init() {
	register(&cli.Command{
		Name: "forget", Usage: "Drop what Plinth remembers of a deleted or relabelled node", ArgsUsage: "NODE", Category: adminCategory,
		Description: describe("Deletes the node's report, which frees its slot of the budget and lets it leave the policies that\n"+
			"no longer select it. If the Node is gone, deletes its Enrollment too. A revocation stays.",
			"kubectl delete node worker-7 && plinth forget worker-7"),
		Flags:  []cli.Flag{yesFlag()},
		Action: online(forget),
	})
}

func forget(s *session, cluster *kube.Cluster) error {
	nodes, err := s.nodes()
	if err != nil {
		return err
	}
	if err := s.ask("This deletes the report of %s and, if its Node is gone, its Enrollment with its tags.", nodes[0]); err != nil {
		return err
	}
	f, err := enrollment.Forget(s.ctx, cluster, nodes[0])
	if err != nil {
		return answer(err)
	}
	return s.print(f, func(p *page) {
		if f.Report {
			p.line("Deleted the report of %s.", f.Node)
		}
		if f.Enrollment {
			p.line("Deleted the Enrollment of %s.", f.Node)
		}
		if !f.NodeGone {
			p.line("The Node exists, so it keeps its TPM and is judged afresh by the policies that select it now.")
		}
	})
}
