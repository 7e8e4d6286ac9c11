package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/urfave/cli/v2"

	"plinth.dev/plinth/pkg/cmdline"
	"plinth.dev/plinth/pkg/installation"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/overview"
)

func init() {
	register(&cli.Command{
		Name: "status", Usage: "Show the fleet and every feature on one screen", Category: lookCategory,
		Description: describe("Exits with 1 if a managed node is not Trusted, and otherwise with 2 if the aggregator is down\nor part of the fleet cannot be read.",
			"plinth status", "plinth status --wait --timeout 2m", "plinth status -o json | jq .nodes"),
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "wait", Usage: "first wait until every managed node is Trusted", DisableDefaultText: true},
			&cli.DurationFlag{Name: "timeout", Value: 5 * time.Minute, Usage: "stop waiting after this `DURATION`"},
			&cli.BoolFlag{Name: "watch", Aliases: []string{"w"}, Usage: "show each change until interrupted", DisableDefaultText: true},
		},
		Action: online(func(s *session, cluster *kube.Cluster) error {
			switch {
			case s.Bool("wait") && s.Bool("watch"):
				return errors.New("--wait and --watch exclude each other")
			case s.IsSet("timeout") && !s.Bool("wait"):
				return errors.New("--timeout needs --wait")
			case s.Bool("watch"):
				return watchStatus(s, cluster)
			case s.Bool("wait"):
				return awaitStatus(s, cluster)
			}
			return printStatus(s, cluster)
		}),
	})
}

type fleetStatus struct {
	*overview.Fleet
	Features map[string]gathered `json:"features"`

	sections features
}

func readStatus(ctx context.Context, cluster *kube.Cluster) (*fleetStatus, error) {
	setup, err := installation.Read(ctx, cluster)
	if err != nil {
		return nil, err
	}
	var status fleetStatus
	var both sync.WaitGroup
	both.Go(func() { status.Fleet = overview.Read(ctx, cluster, setup) })
	status.sections = gatherSections(ctx, cluster, setup, statusSections, struct{}{})
	both.Wait()
	status.Features = status.sections.byKey()
	return &status, ctx.Err()
}

func printStatus(s *session, cluster *kube.Cluster) error {
	status, err := readStatus(s.ctx, cluster)
	if err != nil {
		return err
	}
	if err := s.print(status, status.render); err != nil {
		return err
	}
	switch {
	case status.NotTrusted() > 0:
		return cmdline.ErrNo
	case len(status.Errors) > 0:
		return errors.New("part of the fleet could not be read")
	}
	return current(status.Aggregator)
}

// current returns an error unless verdicts are being kept current.
func current(aggregator installation.Aggregator) error {
	if aggregator.State != installation.Up {
		return errors.New("no aggregator is known to be up, so the verdicts may be out of date")
	}
	return nil
}

// awaitStatus outlasts errors, since a script calls it right after it installs Plinth.
func awaitStatus(s *session, cluster *kube.Cluster) error {
	ctx, cancel := context.WithTimeout(s.ctx, s.Duration("timeout"))
	defer cancel()
	var told string
	outstanding := func(ctx context.Context) string {
		setup, err := installation.Read(ctx, cluster)
		if err != nil {
			return err.Error()
		}
		return overview.Read(ctx, cluster, setup).Outstanding(ctx, cluster)
	}
	// Each look runs to its end, so that a short timeout still gets one.
	poll(ctx, 250*time.Millisecond, func() bool {
		now := outstanding(s.ctx)
		if now != "" && now != told && s.ctx.Err() == nil {
			s.note("Waiting: %s", now)
		}
		told = now
		return now == ""
	})
	err := printStatus(s, cluster)
	if told == "" || err != nil && !errors.Is(err, cmdline.ErrNo) {
		return err
	}
	return cmdline.No("gave up after %s: %s", s.Duration("timeout"), told)
}

func watchStatus(s *session, cluster *kube.Cluster) (err error) {
	const clearScreen = "\x1b[H\x1b[2J"
	redraw := isTerminal(s.App.Writer) && !s.wantsJSON()
	var last []byte
	poll(s.ctx, time.Second, func() bool {
		status, readErr := readStatus(s.ctx, cluster)
		if s.ctx.Err() != nil {
			return true
		}
		if readErr != nil {
			if message := []byte(readErr.Error()); !bytes.Equal(message, last) {
				s.note("Trying again: %v", readErr)
				last = message
			}
			return false
		}
		var now []byte
		if now, err = json.Marshal(status); err != nil {
			return true
		}
		switch {
		case redraw:
			fmt.Fprint(s.App.Writer, clearScreen)
		case bytes.Equal(now, last):
			return false
		case !s.wantsJSON():
			fmt.Fprintf(s.App.Writer, "--- %s\n", time.Now().UTC().Format(time.RFC3339))
		}
		last = now
		err = s.print(status, status.render)
		return err != nil
	})
	return err
}

// poll calls done until it returns true or ctx ends. The pause grows with the time that a call takes,
// so that a large fleet's API server is left mostly in peace.
func poll(ctx context.Context, pause time.Duration, done func() bool) {
	for {
		start := time.Now()
		if done() {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(pause, 3*time.Since(start))):
		}
	}
}
