// Command plinth-testbed runs a cluster with Plinth on loopback, and acts on its nodes.
//
// `up` leaves a server in the background, which owns every process of the testbed. A verb's command
// line is sent to that server and runs there. Verbs, and acts of the demo, each register themselves
// from a file of their own.
package main

import (
	"path/filepath"

	"github.com/urfave/cli/v2"

	"plinth.dev/plinth/e2e/checkout"
	"plinth.dev/plinth/pkg/cmdline"
)

const programName = "plinth-testbed"

func main() {
	app := newApp(nil)
	forwardVerbs(app.Commands)
	app.Commands = append([]*cli.Command{upCommand(), downCommand(), serveCommand(), demoCommand(), benchCommand(), toolsCommand()}, app.Commands...)
	cmdline.Main(app)
}

// newApp returns an application with every verb. Outside the server, s is nil and no verb's action runs.
func newApp(s *session) *cli.App {
	app := &cli.App{
		Name:  programName,
		Usage: "run a cluster with Plinth on loopback, and act on its nodes",
		Flags: []cli.Flag{&cli.StringFlag{Name: "dir", Usage: "the testbed's `FOLDER`", DefaultText: ".testbed in the source tree"}},
	}
	for _, verb := range verbs {
		command := verb(s)
		command.Category = "Verbs, for a testbed that is up"
		app.Commands = append(app.Commands, command)
	}
	return app
}

// stateDir is the folder of a testbed that runs in the background.
type stateDir string

func stateDirOf(c *cli.Context) (stateDir, error) {
	if dir := c.String("dir"); dir != "" {
		dir, err := filepath.Abs(dir)
		return stateDir(dir), err
	}
	root, err := checkout.Root()
	return stateDir(filepath.Join(root, ".testbed")), err
}

// The server's files. It holds a lock on pidFile for as long as it lives.
const (
	pidFile    = "plinth-testbed.pid"
	socketFile = "control.sock"
	envFile    = "env"
	serverLog  = "server.log"
)

func (d stateDir) file(name string) string { return filepath.Join(string(d), name) }
