package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"plinth.dev/plinth/pkg/cmdline"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/manifest"
)

// session is one run of a command: its flags and arguments, and its terminal.
type session struct {
	*cli.Context
	// ctx ends on Ctrl-C.
	ctx context.Context
}

// offline makes the Action of a command that needs no cluster, or calls connect when it does.
func offline(run func(*session) error) cli.ActionFunc {
	return func(c *cli.Context) error { return run(&session{Context: c, ctx: c.Context}) }
}

// online makes the Action of a command that needs the cluster.
func online(run func(*session, *kube.Cluster) error) cli.ActionFunc {
	return offline(func(s *session) error {
		cluster, err := s.connect()
		if err != nil {
			return err
		}
		return run(s, cluster)
	})
}

func (s *session) connect() (*kube.Cluster, error) {
	return kube.Connect(kube.Options{
		Kubeconfig: s.String("kubeconfig"), Context: s.String("context"),
		Namespace: s.String("namespace"), Timeout: s.Duration("request-timeout"),
	})
}

func (s *session) wantsJSON() bool { return s.String("output") == "json" }

// print writes a command's answer to standard output: result as JSON, or the page that render makes of it.
func (s *session) print(result any, render func(*page)) error {
	if !s.wantsJSON() {
		return show(s.App.Writer, render)
	}
	encoder := json.NewEncoder(s.App.Writer)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}

// note writes a line that is not part of the answer, such as progress or a warning, to standard error.
func (s *session) note(format string, args ...any) {
	_ = show(s.App.ErrWriter, func(p *page) { p.line(format, args...) }) // there is nowhere to report it
}

// interactive reports whether there is a person to ask.
func (s *session) interactive() bool { return isTerminal(s.App.Reader) }

// yesFlag is the flag of every command that calls confirm.
func yesFlag() cli.Flag {
	return &cli.BoolFlag{Name: "yes", Aliases: []string{"y"}, Usage: "do not ask first", DisableDefaultText: true}
}

// switchFlag is a flag without a value.
func switchFlag(name, usage string) cli.Flag {
	return &cli.BoolFlag{Name: name, Usage: usage, DisableDefaultText: true}
}

// ask is confirm for a step that a script may take without --yes.
func (s *session) ask(format string, args ...any) error {
	if !s.interactive() {
		return nil
	}
	return s.confirm(format, args...)
}

// confirm returns nil if --yes is set or the person agrees to the question. Off a terminal it refuses.
func (s *session) confirm(format string, args ...any) error {
	if s.Bool("yes") {
		return nil
	}
	s.note(format, args...)
	if !s.interactive() {
		return errors.New("there is no terminal to ask on, so nothing was changed: pass --yes to go ahead")
	}
	fmt.Fprint(s.App.ErrWriter, "Go ahead? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(s.App.Reader).ReadString('\n') // the end of input is a no
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-s.ctx.Done():
	}
	return cmdline.No("nothing was changed")
}

// open opens a file that the user named; "-" is standard input.
func (s *session) open(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(s.App.Reader), nil
	}
	return os.Open(path)
}

// readManifests returns the objects in the YAML or JSON files that the user named.
func (s *session) readManifests(paths ...string) ([]*unstructured.Unstructured, error) {
	var all []*unstructured.Unstructured
	for _, path := range paths {
		file, err := s.open(path)
		if err != nil {
			return nil, err
		}
		objects, err := manifest.Read(file)
		file.Close()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		all = append(all, objects...)
	}
	return all, nil
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
