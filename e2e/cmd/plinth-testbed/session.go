package main

import (
	"context"
	"io"
	"path/filepath"
	"sync"

	"github.com/urfave/cli/v2"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/cmdline"
)

// verbs are the commands that act on a running testbed. Each function is called for every command
// line, and may use its session only within an Action. An Action prints to c.App.Writer, returns once
// its effect has been made, and gives whatever it starts to s.bed.OnStop.
var verbs []func(s *session) *cli.Command

// onStart holds what must be done once a testbed is ready, before `up` returns or the demo begins.
var onStart []func(ctx context.Context, s *session) error

// session is a running testbed, in the server or in the demo.
type session struct {
	// bed is the main testbed. Its Dir is .testbed, or the demo's temporary folder.
	bed *testbed.Testbed

	// mu lets one verb run at a time, and guards the rest.
	mu sync.Mutex
	// others are further testbeds, whose nodes the verbs can name too.
	others []*testbed.Testbed
	// callerDir is the working folder of whoever asked for the verb that runs.
	callerDir string
}

func startSession(ctx context.Context, options testbed.Options) (*session, error) {
	bed, err := testbed.Start(ctx, options)
	if err != nil {
		return nil, err
	}
	s := &session{bed: bed}
	for _, start := range onStart {
		if err := start(ctx, s); err != nil {
			bed.Stop()
			return nil, err
		}
	}
	return s, nil
}

// run runs a verb's command line, and returns its exit code.
func (s *session) run(ctx context.Context, callerDir string, args []string, stdout, stderr io.Writer) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.callerDir = callerDir
	app := newApp(s)
	app.Writer, app.ErrWriter = stdout, stderr
	return cmdline.Run(ctx, app, args)
}

// adopt makes a further testbed end with the main one, and lets verbs name its nodes.
func (s *session) adopt(other *testbed.Testbed) {
	s.others = append(s.others, other)
	s.bed.OnStop(other.Stop)
}

// node finds a node in any testbed.
func (s *session) node(name string) (*testbed.Node, error) {
	for _, other := range s.others {
		if node, err := other.Node(name); err == nil {
			return node, nil
		}
	}
	return s.bed.Node(name)
}

// onNode returns an action for a verb whose first argument names a node.
func (s *session) onNode(act func(c *cli.Context, node *testbed.Node) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		node, err := s.node(c.Args().First())
		if err != nil {
			return err
		}
		return act(c, node)
	}
}

// path resolves a file's name as the verb's caller meant it.
func (s *session) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(s.callerDir, name)
}
