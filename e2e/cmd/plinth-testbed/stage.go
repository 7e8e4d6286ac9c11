package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"plinth.dev/plinth/e2e/process"
	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
)

// stage is where the demo's acts play. Each step shows what it does. After the first that fails, the
// rest do nothing, so an act reads as a plain script.
type stage struct {
	*session
	ctx context.Context
	out io.Writer
	err error
}

// do is a step that shows nothing.
func (s *stage) do(step func() error) {
	if s.err == nil {
		s.err = step()
	}
}

func (s *stage) print(format string, args ...any) {
	s.do(func() error { _, err := fmt.Fprintf(s.out, format, args...); return err })
}

func (s *stage) title(title string) { s.print("\n%s\n%s\n", title, strings.Repeat("=", len(title))) }

// say narrates.
func (s *stage) say(format string, args ...any) { s.print("\n%s\n", fmt.Sprintf(format, args...)) }

// quote shows text indented.
func (s *stage) quote(text string) {
	for line := range strings.Lines(text) {
		s.print("%s\n", strings.TrimRight("    "+line, " \n"))
	}
}

// command shows a command line, runs it, shows what it printed, and returns its standard output.
func (s *stage) command(line []string, codes []int, run func() (testbed.Result, error)) string {
	words := slices.Clone(line)
	for i, word := range words {
		if word == "" || strings.ContainsAny(word, " \n\"'{}[]*?$&|;<>()") {
			words[i] = shellQuote(word)
		}
	}
	s.print("\n    $ %s\n", strings.Join(words, " "))
	var result testbed.Result
	s.do(func() (err error) { result, err = run(); return err })
	s.quote(result.Stdout + result.Stderr)
	s.do(func() error {
		if !slices.Contains(codes, result.Code) {
			return fmt.Errorf("`%s` exited with %d", strings.Join(words, " "), result.Code)
		}
		return nil
	})
	return result.Stdout
}

// plinth runs the CLI. Its answer may be no.
func (s *stage) plinth(args ...string) string {
	return s.command(append([]string{"plinth"}, args...), []int{0, 1}, func() (testbed.Result, error) {
		return s.bed.Plinth(s.ctx, "", args...)
	})
}

func (s *stage) kubectl(args ...string) string {
	return s.command(append([]string{"kubectl"}, args...), []int{0}, func() (testbed.Result, error) {
		return s.bed.Kubectl(s.ctx, "", args...)
	})
}

// verb runs one of this program's verbs.
func (s *stage) verb(args ...string) string {
	return s.command(append([]string{programName}, args...), []int{0}, func() (testbed.Result, error) {
		var stdout, stderr strings.Builder
		code := s.run(s.ctx, s.bed.Dir, args, &stdout, &stderr)
		return testbed.Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: code}, nil
	})
}

// apply shows manifests and applies them.
func (s *stage) apply(manifests string) {
	s.quote("\n" + strings.TrimSpace(manifests))
	s.do(func() error { return s.bed.Apply(s.ctx, manifests) })
}

// await waits until check returns nil.
func (s *stage) await(what string, check func() error) {
	s.do(func() error { return process.Poll(s.ctx, what, func(context.Context) error { return check() }) })
}

func (s *stage) awaitVerdict(node string, verdict v1alpha1.Verdict) {
	s.do(func() error { _, err := s.bed.AwaitVerdict(s.ctx, node, verdict); return err })
}

// expect fails the demo unless what a command printed bears out the narration.
func (s *stage) expect(output, want string) {
	s.do(func() error {
		if !strings.Contains(output, want) {
			return fmt.Errorf("the last command should have printed %q", want)
		}
		return nil
	})
}
