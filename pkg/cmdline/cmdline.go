// Package cmdline runs a urfave/cli application the way all of Plinth's programs behave: flags may
// stand anywhere, nothing on the command line is silently dropped, and the exit code tells "no" from
// "could not tell".
package cmdline

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"plinth.dev/plinth/pkg/text"
	"plinth.dev/plinth/pkg/version"
)

// The exit codes.
const (
	ExitOK      = 0
	ExitNo      = 1
	ExitUnknown = 2
)

// ErrNo ends a program with ExitNo and no message, for a command that has printed its answer.
var ErrNo error = refusal("")

// No returns an error that ends a program with ExitNo. Every other error ends it with ExitUnknown.
func No(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }

type refusal string

func (r refusal) Error() string { return string(r) }

// Main runs app on the process's arguments and exits. The first SIGINT or SIGTERM cancels the
// action's context, and a second one ends the process.
func Main(app *cli.App) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	os.Exit(Run(ctx, app, os.Args[1:]))
}

// Run runs app on args, which exclude the program's name, prints any error, and returns the exit code.
//
// A command's ArgsUsage is also its contract: "NODE" takes one argument, "[NODE]" at most one,
// "NODE..." at least one, "[NODE...]" any number, and an empty one none.
func Run(ctx context.Context, app *cli.App, args []string) int {
	prepare(app)
	args, err := arrange(app, args)
	if err == nil {
		err = app.RunContext(ctx, append([]string{app.Name}, args...))
	}
	if err == nil {
		return ExitOK
	}
	const maxLine = 4096
	for line := range strings.Lines(err.Error()) {
		fmt.Fprintf(app.ErrWriter, "%s: %s\n", app.Name, text.Line(strings.TrimSuffix(line, "\n"), maxLine))
	}
	if _, no := errors.AsType[refusal](err); no {
		return ExitNo
	}
	return ExitUnknown
}

func prepare(app *cli.App) {
	app.Version = version.String()
	app.DisableSliceFlagSeparator = true
	app.HideHelpCommand = true
	app.ExitErrHandler = func(*cli.Context, error) {}
	app.OnUsageError = usageError
	prepareCommands(app.Commands)
	app.Setup()
}

func prepareCommands(commands []*cli.Command) {
	for _, command := range commands {
		// The library's help command would swallow an argument that reads "help" or "h".
		command.HideHelpCommand = true
		command.OnUsageError = usageError
		prepareCommands(command.Subcommands)
	}
}

// usageError keeps the library from printing the whole help to standard output.
func usageError(c *cli.Context, err error, _ bool) error {
	return fmt.Errorf("%w; see `%s --help`", err, c.Command.HelpName)
}

// List returns the values of a StringSliceFlag whose values may also be separated by commas.
func List(c *cli.Context, flag string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(c.StringSlice(flag), " "), ",", " "))
}
