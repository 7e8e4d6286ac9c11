package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"plinth.dev/plinth/e2e/testbed"
)

func init() { verbs = append(verbs, agentVerb, aggregatorVerb, apiServerVerb) }

func agentVerb(s *session) *cli.Command {
	return &cli.Command{Name: "agent", Usage: "stop or start a node's agent, or print its token", Subcommands: []*cli.Command{{
		Name: "stop", ArgsUsage: "NODE", Usage: "kill the agent with SIGKILL",
		Action: s.onNode(func(_ *cli.Context, node *testbed.Node) error { node.Agent.Kill(); return nil }),
	}, {
		Name: "start", ArgsUsage: "NODE", Usage: "start the agent",
		Action: s.onNode(func(c *cli.Context, node *testbed.Node) error { return node.Agent.Start(c.Context) }),
	}, {
		Name: "token", ArgsUsage: "NODE", Usage: "print the API token that the agent holds",
		Action: s.onNode(func(c *cli.Context, node *testbed.Node) error {
			token, err := node.Agent.HeldToken()
			if err == nil {
				fmt.Fprintln(c.App.Writer, token)
			}
			return err
		}),
	}}}
}

func aggregatorVerb(s *session) *cli.Command {
	return &cli.Command{Name: "aggregator", Usage: "stop or start the aggregator", Subcommands: []*cli.Command{{
		Name: "stop", Usage: "kill the aggregator with SIGKILL",
		Action: func(*cli.Context) error { s.bed.Aggregator.Kill(); return nil },
	}, {
		Name: "start", Usage: "start the aggregator, and wait until it leads",
		Action: func(c *cli.Context) error { return s.bed.Aggregator.Start(c.Context) },
	}}}
}

func apiServerVerb(s *session) *cli.Command {
	return &cli.Command{Name: "apiserver", Usage: "stop or start kube-apiserver", Subcommands: []*cli.Command{{
		Name: "stop", Usage: "kill kube-apiserver with SIGKILL",
		Action: func(*cli.Context) error { s.bed.StopAPIServer(); return nil },
	}, {
		Name: "start", Usage: "start kube-apiserver, with its old address and data",
		Action: func(c *cli.Context) error { return s.bed.StartAPIServer(c.Context) },
	}}}
}
