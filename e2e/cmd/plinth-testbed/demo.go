package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"plinth.dev/plinth/e2e/checkout"
	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/e2e/tools"
	"plinth.dev/plinth/pkg/api/v1alpha1"
)

// act is one part of the demo. It finds node-1 to node-3 Trusted, and must leave them so.
type act struct {
	// order places it among the others. Attestation is 10.
	order int
	// name selects it on the command line, and title heads it.
	name, title string
	play        func(*stage)
}

var acts []act

func demoCommand() *cli.Command {
	slices.SortFunc(acts, func(a, b act) int { return cmp.Compare(a.order, b.order) })
	var names []string
	for _, act := range acts {
		names = append(names, act.name)
	}
	return &cli.Command{
		Name: "demo", ArgsUsage: "[ACT...]", Usage: fmt.Sprintf("narrate Plinth at work on a testbed of its own; the acts are %s", names),
		Action: func(c *cli.Context) error {
			for _, name := range c.Args().Slice() {
				if !slices.Contains(names, name) {
					return fmt.Errorf("there is no act %q: the choices are %s", name, names)
				}
			}
			return demo(c)
		},
	}
}

func demo(c *cli.Context) error {
	if _, err := checkout.CLI.Build(c.Context); err != nil {
		return err
	}
	if _, err := tools.Kubectl.Path(c.Context); err != nil {
		return err
	}
	st := &stage{ctx: c.Context, out: c.App.Writer}
	st.title("A cluster with Plinth")
	s, err := startSession(c.Context, testbed.Options{Progress: func(step string) { fmt.Fprintln(st.out, step) }})
	if err != nil {
		return err
	}
	defer s.bed.Stop()
	st.session = s

	st.say("One TrustPolicy holds every node to Secure Boot and to one known boot, by PCRs 4, 7, 8 and 9.")
	st.kubectl("get", "trustpolicies")
	st.say("Three nodes join. Each has a software TPM, into which a real boot of Debian has been replayed.")
	nodes := testbed.Nodes(3)
	for _, node := range nodes {
		st.verb("node", "add", node.Name)
	}
	for _, node := range nodes {
		st.awaitVerdict(node.Name, v1alpha1.Trusted)
	}
	st.kubectl("get", "nodereports")

	for _, act := range acts {
		if !c.Args().Present() || slices.Contains(c.Args().Slice(), act.name) {
			st.title(act.title)
			act.play(st)
		}
	}
	st.say("That is all. `make up` gives you such a cluster to keep.")
	if st.err != nil && c.Err() == nil {
		return fmt.Errorf("%w%s", st.err, s.bed.RecentLogs())
	}
	return st.err
}
