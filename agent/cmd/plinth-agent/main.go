// Command plinth-agent runs on every node. It answers the aggregator with its TPM's evidence, labels its
// Node, and takes the Node's trust away when the boot changes. docs/agent.md describes it.
//
// Unlike the other programs it does not use pkg/cmdline. urfave/cli prints help with text/template, which
// calls methods by name, so the linker keeps every method of every type: a sixth of the agent's memory.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/text"
	"plinth.dev/plinth/pkg/version"
)

const (
	program = "plinth-agent"
	// exitFailed is what all of Plinth's programs exit with when they could not do what was asked.
	exitFailed = 2
)

func main() {
	economise()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process.
	context.AfterFunc(ctx, stop)
	os.Exit(execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) (exitCode int) {
	o, err := parse(args)
	switch {
	case err != nil:
		err = fmt.Errorf("%w; see `%s --help`", err, program)
	case o.help:
		_, err = io.WriteString(stdout, usage())
	case o.version:
		_, err = fmt.Fprintln(stdout, program, "version", version.String())
	case o.evidence:
		err = saveEvidence(o, stdout, stderr)
	default:
		err = run(ctx, o, stderr)
	}
	if err != nil {
		fmt.Fprintf(stderr, "%s: %s\n", program, text.Line(err.Error(), v1alpha1.MaxMessage))
		return exitFailed
	}
	return 0
}
