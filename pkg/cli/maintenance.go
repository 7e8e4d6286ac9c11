package cli

import (
	"errors"
	"time"

	"github.com/urfave/cli/v2"

	"plinth.dev/plinth/pkg/installation"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/override"
)

func init() {
	register(&cli.Command{
		Name: "maintenance", Usage: "Let nodes change their boot for a while without eviction", ArgsUsage: "NODE...", Category: adminCategory,
		Description: describe("A node that fails in its window is still Untrusted and takes no new pods, but keeps those that it has.\n"+
			"The ClusterConfig's enforcement.maintenanceLimit caps the window.",
			"plinth maintenance worker-7 --for 1h", "plinth maintenance worker-7 --end"),
		Flags: []cli.Flag{
			&cli.DurationFlag{Name: "for", Value: 30 * time.Minute, Usage: "the window's `DURATION`"},
			switchFlag("end", "close the window now"),
		},
		Action: online(maintenance),
	})
}

func maintenance(s *session, cluster *kube.Cluster) error {
	nodes, err := s.nodes()
	length := s.Duration("for")
	switch {
	case err != nil:
		return err
	case s.Bool("end") && s.IsSet("for"):
		return errors.New("--for and --end exclude each other")
	case s.Bool("end"):
		result := override.Result{Nodes: override.EndMaintenance(s.ctx, cluster, nodes)}
		return printOverride(s, result, "Out of maintenance", "Not in maintenance", func(*page) {})
	case length < time.Second:
		return errors.New("--for must be at least 1s")
	}
	// A reboot tool may have the right to patch Nodes and no other. The aggregator applies the limit anyway.
	if setup, err := installation.Read(s.ctx, cluster); err == nil && length > setup.MaintenanceLimit() {
		length = setup.MaintenanceLimit()
		s.note("Shortened to %s, the ClusterConfig's enforcement.maintenanceLimit.", length)
	}
	until := cluster.Now().Add(length).Truncate(time.Second).UTC()
	result := override.Result{Nodes: override.Maintain(s.ctx, cluster, nodes, until), Until: until}
	return printOverride(s, result, "In maintenance", "In maintenance already", func(p *page) {
		p.line("The window ends at %s.", until.Format(time.RFC3339))
	})
}
