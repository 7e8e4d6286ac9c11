package cli

import (
	"errors"

	"github.com/urfave/cli/v2"

	"plinth.dev/plinth/pkg/installation"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/sampleboot"
	"plinth.dev/plinth/pkg/trial"
)

func init() {
	register(&cli.Command{
		Name: "trial", Usage: "Reboot a trial's simulated machine, to tamper with it or to mend it", ArgsUsage: "NODE", Category: installCategory,
		Description: describe("It needs a chart installed with trial.enabled=true. The node itself does not restart.",
			"plinth trial kind-worker --boot cmdline-changed", "plinth trial kind-worker --boot good"),
		Flags:  []cli.Flag{&cli.StringFlag{Name: "boot", Required: true, Usage: "the sample `BOOT`: good, cmdline-changed or secureboot-off"}},
		Action: online(rebootTrial),
	})
}

func rebootTrial(s *session, cluster *kube.Cluster) error {
	nodes, nodesErr := s.nodes()
	boot, bootErr := trial.ParseBoot(s.String("boot"))
	if err := errors.Join(nodesErr, bootErr); err != nil {
		return err
	}
	setup, err := installation.Read(s.ctx, cluster)
	if err != nil {
		return err
	} else if !setup.Enabled("trial") {
		return errors.New("this cluster runs no trial: install the chart with --set trial.enabled=true")
	}
	if err := trial.Reboot(s.ctx, cluster.CoreV1().Pods(setup.Config.Status.Aggregator.Namespace), nodes[0], boot); err != nil {
		return err
	}
	return s.print(struct {
		Node string          `json:"node"`
		Boot sampleboot.Boot `json:"boot"`
	}{nodes[0], boot}, func(p *page) {
		p.line("%s boots %s. In a few seconds, see `plinth explain node %s`.", nodes[0], boot, nodes[0])
	})
}
