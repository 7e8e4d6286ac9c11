package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"plinth.dev/plinth/pkg/cleanup"
	"plinth.dev/plinth/pkg/cmdline"
	"plinth.dev/plinth/pkg/installation"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/text"
)

func init() {
	register(&cli.Command{
		Name: "cleanup", Usage: "Stop Plinth, and remove its taints, labels, webhooks, admission policies and finalizers", Category: installCategory,
		Description: describe("`helm uninstall` runs this by itself. Addons, network policies, propagated objects and enrolments stay\n"+
			"unless --delete names them. It can be run again. Off a terminal it needs --yes.",
			"plinth cleanup", "plinth cleanup --yes --delete addons,enrollments"),
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "delete", Usage: "delete `WHAT` too: addons, network-policies, propagated or enrollments"},
			&cli.StringSliceFlag{Name: "taint", Usage: "also lift the taint with this `KEY`, which an earlier install used"},
			&cli.DurationFlag{Name: "timeout", Value: 3 * time.Minute, Usage: "how long the aggregator has to remove each thing that --delete names"},
			yesFlag(),
		},
		Action: online(cleanUp),
	})
}

func cleanUp(s *session, cluster *kube.Cluster) error {
	options := cleanup.Options{Patience: s.Duration("timeout"), Progress: func(step string) { s.note("%s.", step) }}
	for _, name := range cmdline.List(s.Context, "delete") {
		if !slices.Contains(cleanup.Extras, cleanup.Extra(name)) {
			return fmt.Errorf("--delete %.64q: the choices are %s", name, cleanup.Extras)
		}
		options.Delete = append(options.Delete, cleanup.Extra(name))
	}
	setup, err := installation.Read(s.ctx, cluster)
	if err != nil && !errors.Is(err, kube.ErrNotInstalled) {
		return err
	}
	recorded, usual := setup.Taints(), marks.DefaultTaintKeys
	options.TaintKeys = append(cmdline.List(s.Context, "taint"), recorded.Unverified, recorded.Untrusted, usual.Unverified, usual.Untrusted)
	options.Namespace = cmp.Or(s.String("namespace"), setup.Config.Status.Aggregator.Namespace, "plinth-system")
	if home := setup.Config.Status.Aggregator.Namespace; setup.Aggregator(s.ctx, cluster).State == installation.Up && home != options.Namespace {
		return fmt.Errorf("the aggregator runs in namespace %s, not %s; nothing was changed", home, options.Namespace)
	}
	besides := ""
	if len(options.Delete) > 0 {
		besides = " It also deletes: " + text.List(cmdline.List(s.Context, "delete")) + "."
	}
	if err := s.confirm("This stops Plinth in namespace %s of %s, and lets any pod onto any node.%s", options.Namespace, cluster.Config.Host, besides); err != nil {
		return err
	}
	result, err := cleanup.Run(s.ctx, cluster, options)
	return errors.Join(err, s.print(result, func(p *page) {
		p.line("Deleted %s. Unmarked %s, %s and %s. Removed %s.", count(len(result.Deleted)+result.Enrollments, "object"),
			count(result.Nodes, "node"), count(result.Pods, "pod"), count(result.Namespaces, "namespace"), count(result.Finalizers, "finalizer"))
		if len(result.KeptLabels) > 0 {
			p.line("These node labels stay, since running addons require them: %s. Run this again once those DaemonSets are gone.", text.List(result.KeptLabels))
		}
		if len(result.Lingering) > 0 {
			p.line("These pods have not ended: %s. Run this again once they have.", text.List(result.Lingering))
		}
		if err == nil {
			p.line("Take %s out of your node templates and kubelet flags: nothing lifts it now.", recorded.Unverified)
		}
	}))
}
