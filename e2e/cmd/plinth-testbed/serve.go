package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"
	"github.com/urfave/cli/v2"

	"plinth.dev/plinth/e2e/checkout"
	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/e2e/tools"
)

// readyLine is the last line that the server prints to `up`.
const readyLine = "ready"

func serveCommand() *cli.Command {
	return &cli.Command{Name: "serve", Hidden: true, Flags: upFlags(), Action: serve}
}

// serve is the process that `up` leaves behind. It runs until SIGTERM.
func serve(c *cli.Context) error {
	dir, err := stateDirOf(c)
	if err != nil {
		return err
	}
	lock := flock.New(dir.file(pidFile))
	if locked, err := lock.TryLock(); err != nil {
		return err
	} else if !locked {
		return fmt.Errorf("another testbed is starting in %s", dir)
	}
	defer lock.Close()
	if err := os.WriteFile(dir.file(pidFile), []byte(strconv.Itoa(os.Getpid())), 0o600); err != nil {
		return err
	}

	// Should `up` be killed, the next line of progress ends this process with SIGPIPE.
	progress := os.Stdout
	os.Stdout = os.Stderr
	options := testbed.Options{
		Dir: string(dir), Nodes: testbed.Nodes(int(c.Uint("nodes"))), NoPolicy: c.Bool("no-policy"),
		Progress: func(step string) { fmt.Fprintln(progress, step) },
	}
	for _, file := range c.StringSlice("values") {
		values, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		options.Values = append(options.Values, string(values))
	}
	s, err := startSession(c.Context, options)
	if err != nil {
		return err
	}
	defer s.bed.Stop()
	if err := writeEnv(c, s.bed); err != nil {
		return err
	}
	if err := s.listen(c.Context); err != nil {
		return err
	}
	options.Progress(readyLine)
	<-c.Done()
	return nil
}

func writeEnv(c *cli.Context, bed *testbed.Testbed) error {
	plinth, err := checkout.CLI.Build(c.Context)
	if err != nil {
		return err
	}
	bin := filepath.Join(bed.Dir, "bin")
	if err := tools.Link(c.Context, bin, tools.Kubectl, tools.Vault); err != nil {
		return err
	}
	if err := os.Symlink(plinth, filepath.Join(bin, "kubectl-plinth")); err != nil {
		return err
	}
	// No Service leads to the aggregator here, so the CLI goes straight to it.
	return os.WriteFile(filepath.Join(bed.Dir, envFile), fmt.Appendf(nil, "export KUBECONFIG=%s\nexport PATH=%s:%s:\"$PATH\"\nexport PLINTH_AGGREGATOR_ADDRESS=%s\n",
		shellQuote(bed.Kubeconfig), shellQuote(filepath.Dir(plinth)), shellQuote(bin), bed.Aggregator.HTTPSAddress), 0o600)
}

// shellQuote makes one word of s for a POSIX shell.
func shellQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
