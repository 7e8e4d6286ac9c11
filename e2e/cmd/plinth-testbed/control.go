package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"plinth.dev/plinth/e2e/process"
	"plinth.dev/plinth/e2e/testbed"
)

// request is a verb's command line, on its way to the server. The answer is a testbed.Result.
type request struct {
	Args []string
	Dir  string
}

// forwardVerbs makes each command send its command line to the server. Help and misuse are dealt
// with before any action runs, and so need no server.
func forwardVerbs(commands []*cli.Command) {
	for _, command := range commands {
		if command.Action != nil {
			command.Action = forward
		}
		forwardVerbs(command.Subcommands)
	}
}

func forward(c *cli.Context) error {
	dir, err := stateDirOf(c)
	if err != nil {
		return err
	}
	callerDir, err := os.Getwd()
	if err != nil {
		return err
	}
	conn, err := dir.dial()
	if err != nil {
		return fmt.Errorf("no testbed is up in %s: start one with `make up`", dir)
	}
	defer conn.Close()
	defer context.AfterFunc(c.Context, func() { _ = conn.Close() })()
	if err := json.NewEncoder(conn).Encode(request{Args: os.Args[1:], Dir: callerDir}); err != nil {
		return err
	}
	var result testbed.Result
	if err := json.NewDecoder(conn).Decode(&result); err != nil {
		return fmt.Errorf("the testbed gave no answer, and may still do it (see %s): %w", dir.file(serverLog), err)
	}
	fmt.Fprint(c.App.Writer, result.Stdout)
	fmt.Fprint(c.App.ErrWriter, result.Stderr)
	if result.Code != 0 {
		os.Exit(result.Code)
	}
	return nil
}

func (d stateDir) dial() (net.Conn, error) {
	short, release, err := process.ShortPath(string(d))
	if err != nil {
		return nil, err
	}
	defer release()
	return net.Dial("unix", filepath.Join(short, socketFile))
}

// listen serves verbs until the testbed stops. Only its user can enter its folder.
func (s *session) listen(ctx context.Context) error {
	short, release, err := process.ShortPath(s.bed.Dir)
	if err != nil {
		return err
	}
	s.bed.OnStop(release)
	listener, err := net.Listen("unix", filepath.Join(short, socketFile))
	if err != nil {
		return err
	}
	s.bed.OnStop(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go s.answer(ctx, conn)
		}
	}()
	return nil
}

// answer finishes the verb even if its caller goes, since half a reboot helps nobody.
func (s *session) answer(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	var r request
	if json.NewDecoder(conn).Decode(&r) != nil {
		return
	}
	var stdout, stderr strings.Builder
	code := s.run(ctx, r.Dir, r.Args, &stdout, &stderr)
	_ = json.NewEncoder(conn).Encode(testbed.Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: code})
}
