// Command plinth-aggregator verifies the agents' evidence, and reconciles what follows from it.
package main

import (
	"log/slog"
	"time"

	"github.com/urfave/cli/v2"

	"plinth.dev/plinth/pkg/cmdline"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/version"
)

// options are the program's flags.
type options struct {
	kubeconfig, namespace, identity  string
	pod, node                        string
	agents, https, metrics, profiler string
	host                             string
	keyLifetime                      time.Duration
	taints                           marks.TaintKeys
	features                         []string
}

func main() {
	var o options
	text := func(into *string, name, fallback, usage string, env ...string) cli.Flag {
		return &cli.StringFlag{Destination: into, Name: name, Value: fallback, Usage: usage, EnvVars: env}
	}
	cmdline.Main(&cli.App{
		Name:    "plinth-aggregator",
		Usage:   "verify the evidence of a cluster's nodes, and reconcile what follows from it",
		Version: version.String(),
		Flags: []cli.Flag{
			text(&o.kubeconfig, "kubeconfig", "", "`FILE` that says how to reach the API server, outside a pod"),
			text(&o.namespace, "namespace", "plinth-system", "the `NAMESPACE` that Plinth is installed in", "POD_NAMESPACE"),
			text(&o.pod, "pod-name", "", "this aggregator's `POD`, which is labelled for the Service while it leads", "POD_NAME"),
			text(&o.node, "node-name", "", "the `NODE` that this aggregator runs on", "NODE_NAME"),
			text(&o.identity, "identity", "", "`NAME` to hold the Lease under; a restart under the same one leads at once (default: the pod's name, or a random one)"),
			text(&o.agents, "agent-address", ":8443", "`HOST:PORT` to serve agents on"),
			text(&o.https, "https-address", ":9443", "`HOST:PORT` to serve webhooks and trust reports on"),
			text(&o.metrics, "metrics-address", ":8080", "`HOST:PORT` to serve /metrics, /healthz and /readyz on"),
			text(&o.profiler, "profiler-address", "", "`HOST:PORT` to serve Go's profiles on, to anyone who can reach it"),
			&cli.StringFlag{Destination: &o.host, Name: "advertise-host", Required: true, Usage: "the `IP` at which agents reach this aggregator", EnvVars: []string{"POD_IP"}},
			&cli.DurationFlag{Destination: &o.keyLifetime, Name: "key-lifetime", Value: 90 * 24 * time.Hour, Usage: "how long a CA and a signing key last; each is replaced before then"},
			text(&o.taints.Unverified, "unverified-taint", marks.DefaultTaintKeys.Unverified, "`KEY` of the taint on Pending and Stale nodes"),
			text(&o.taints.Untrusted, "untrusted-taint", marks.DefaultTaintKeys.Untrusted, "`KEY` of the taint on Untrusted nodes"),
			&cli.StringSliceFlag{Name: "features", Usage: "optional features to switch on, by their `NAMES` in the chart"},
			cmdline.LogLevelFlag(slog.LevelInfo),
		},
		Action: func(c *cli.Context) error {
			o.features = cmdline.List(c, "features")
			return run(c.Context, &o, cmdline.Logger(c))
		},
	})
}
