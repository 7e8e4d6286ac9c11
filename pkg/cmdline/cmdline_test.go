package cmdline

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
)

// run runs a program that prints what it was given.
func run(t *testing.T, args ...string) (code int, stdout, stderr string) {
	var out, errOut strings.Builder
	echo := func(c *cli.Context) error {
		fmt.Fprintf(&out, "%q o=%s dry=%t f=%q list=%q %s", c.Args().Slice(), c.String("output"), c.Bool("dry-run"), c.StringSlice("file"), List(c, "file"), LogLevel(c))
		return nil
	}
	fail := func(err error) cli.ActionFunc { return func(*cli.Context) error { return err } }
	app := &cli.App{
		Name: "prog", Writer: &out, ErrWriter: &errOut,
		Flags: []cli.Flag{&cli.StringFlag{Name: "output", Aliases: []string{"o"}}, LogLevelFlag(slog.LevelInfo)},
		Commands: []*cli.Command{
			{Name: "explain", Subcommands: []*cli.Command{{Name: "node", ArgsUsage: "NODE", Action: echo}}},
			{Name: "many", ArgsUsage: "[NODE...]", Action: echo, Flags: []cli.Flag{
				&cli.BoolFlag{Name: "dry-run"}, &cli.StringSliceFlag{Name: "file", Aliases: []string{"f"}},
			}},
			{Name: "no", Action: fail(ErrNo)},
			{Name: "refuse", Action: fail(fmt.Errorf("node-1: %w", No("it is revoked")))},
			{Name: "break", Action: fail(errors.New("first\x1b[2J\nsecond"))},
		},
	}
	return Run(t.Context(), app, args), out.String(), errOut.String()
}

func TestRun(t *testing.T) {
	for _, c := range []struct {
		line           string
		code           int
		stdout, stderr string
	}{
		{line: "explain node a -o json", stdout: `["a"] o=json`},
		{line: "explain -o json node a", stdout: `["a"] o=json`},
		{line: "--output=json explain node a", stdout: `["a"] o=json`},
		{line: "explain node a -ojson", stdout: `["a"] o=json`},
		{line: "explain node help", stdout: `["help"]`},
		{line: "explain node node", stdout: `["node"]`},
		{line: "many a --dry-run b", stdout: `["a" "b"] o= dry=true`},
		{line: "many a --dry-run=false", stdout: `dry=false`},
		{line: "many - -- --dry-run", stdout: `["-" "--dry-run"] o= dry=false`},
		{line: "many -f a,b x --file c -f -", stdout: `f=["a,b" "c" "-"] list=["a" "b" "c" "-"]`},
		{line: "many --log-level debug", stdout: "DEBUG"},
		{line: "explain node a --help", stdout: "prog explain node [command options] NODE"},
		{line: "help explain", stdout: "prog explain"},
		{line: "--version", stdout: "prog version"},
		{line: "explain node a b", code: ExitUnknown, stderr: `unexpected argument "b"`},
		{line: "explain node", code: ExitUnknown, stderr: "missing argument: expected NODE"},
		{line: "explain node a --dry-run", code: ExitUnknown, stderr: "unknown flag --dry-run; see `prog explain node --help`"},
		{line: "many --token=secret", code: ExitUnknown, stderr: "unknown flag --token;"},
		{line: "explain node a -o", code: ExitUnknown, stderr: "--output needs a value"},
		{line: "explain a", code: ExitUnknown, stderr: `unknown command "a": the choices are node`},
		{line: "mayn --dry-run", code: ExitUnknown, stderr: `unknown command "mayn"`},
		{line: "many --log-level loud", code: ExitUnknown, stderr: "loud"},
		{line: "no", code: ExitNo},
		{line: "refuse", code: ExitNo, stderr: "prog: node-1: it is revoked\n"},
		{line: "break", code: ExitUnknown, stderr: "prog: first\ufffd[2J\nprog: second\n"},
	} {
		code, stdout, stderr := run(t, strings.Fields(c.line)...)
		matches := func(got, want string) bool { return strings.Contains(got, want) && (want != "" || got == "") }
		if code != c.code || !matches(stdout, c.stdout) || !matches(stderr, c.stderr) {
			t.Errorf("%s: got %d, %q, %q; want %d, %q, %q", c.line, code, stdout, stderr, c.code, c.stdout, c.stderr)
		}
	}
}

// A line either runs or is refused with a message, and a flag at its end is never lost.
func FuzzRun(f *testing.F) {
	f.Add("a -f b")
	f.Add("-o -- -=x ---")
	f.Fuzz(func(t *testing.T, line string) {
		words := strings.Fields(line)
		code, stdout, stderr := run(t, append(append([]string{"many"}, words...), "x", "--dry-run")...)
		if code != ExitOK && (stderr == "" || stdout != "") {
			t.Errorf("exit code %d with %q and %q", code, stdout, stderr)
		}
		if strings.Contains(stdout, " dry=false") && !strings.Contains(stdout, `"--dry-run"]`) {
			t.Errorf("the last flag was lost: %s", stdout)
		}
	})
}
