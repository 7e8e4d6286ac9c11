package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/urfave/cli/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"plinth.dev/plinth/agent/attest"
	"plinth.dev/plinth/agent/cluster"
	"plinth.dev/plinth/agent/latest"
	"plinth.dev/plinth/agent/link"
	"plinth.dev/plinth/agent/marker"
	"plinth.dev/plinth/agent/pods"
	"plinth.dev/plinth/agent/report"
	"plinth.dev/plinth/pkg/cmdline"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/version"
	"plinth.dev/plinth/pkg/wire"
)

const minPoll = 10 * time.Millisecond

// run wires the agent's parts together, and runs them until a signal ends it.
func run(c *cli.Context) error {
	if err := checkFlags(c); err != nil {
		return err
	}
	name := c.String("node-name")
	log := cmdline.Logger(c).With("node", name)
	klog.SetSlogLogger(log)
	config, err := loadConfig(c.String("kubeconfig"))
	if err != nil {
		return err
	}
	client, err := cluster.New(config, name)
	if err != nil {
		return err
	}
	machine, err := hardware(c, log)
	if err != nil {
		return err
	}
	defer machine.TPM.Close()

	var (
		running sync.WaitGroup
		node    latest.Value[*corev1.Node]
		local   pods.Local
	)
	defer running.Wait()
	ctx, stop := context.WithCancel(c.Context)
	defer stop()

	metrics, events := newRegistry(), client.Events(log)
	self := report.New(report.Options{
		Machine: machine.Machine, SecurityFS: machine.SecurityFS, Pods: &local, Emit: events.Emit, Log: log, Metrics: metrics,
	})
	monitor, err := attest.NewMonitor(attest.Options{Hardware: machine, Poll: c.Duration("poll-interval"), Report: self, Log: log, Metrics: metrics})
	if err != nil {
		return fmt.Errorf("%w; check --procfs", err)
	}
	mark := &marker.Marker{
		Nodes: client, Node: &node, Fingerprint: &monitor.Fingerprint, Report: &self.Current,
		Taint: marks.TaintKeys{Unverified: c.String("unverified-taint")}.UnverifiedTaint(), Emit: events.Emit, Log: log, Metrics: metrics,
	}
	connection := link.New(link.Options{Node: name, TokenFile: c.String("token-file"), Address: c.String("aggregator"), Log: log, Metrics: metrics})
	connection.Handle(self.Serve)
	connection.Handle(monitor.Serve)
	if err := startFeatures(ctx, c.StringSlice("features"), &environment{
		node: name, namespace: c.String("namespace"), log: log, metrics: metrics, config: config,
		events: events, pods: &local, link: connection, boot: monitor, tpm: machine.TPM, running: &running,
	}); err != nil {
		return err
	}

	log.Info("starting", "version", version.String(), "tpm", c.String("tpm"))
	for _, part := range []func(context.Context){
		events.Run, self.Run, monitor.Run, mark.Run, connection.Run,
		func(ctx context.Context) { client.WatchNode(ctx, node.Set) },
		func(ctx context.Context) { client.WatchPods(ctx, local.Set) },
		func(ctx context.Context) {
			client.WatchConfigMap(ctx, c.String("namespace"), wire.EndpointName, func(m *corev1.ConfigMap) {
				if m != nil {
					connection.SetEndpoint(m.Data)
				}
			})
		},
	} {
		running.Go(func() { part(ctx) })
	}
	// A node with no TPM, or a cluster with no aggregator, must not hold up a rollout of the agents.
	return serve(ctx, c.String("metrics-address"), metrics, func() error {
		if node.Load() == nil {
			return fmt.Errorf("the API server has not shown Node %s", name)
		} else if self.Current.Load() == nil {
			return errors.New("the TPM has not been tried yet, or the pods not listed")
		}
		return nil
	})
}

func checkFlags(c *cli.Context) error {
	if c.String("node-name") == "" {
		return errors.New("--node-name is missing; to save evidence with no cluster, run `plinth-agent evidence`")
	}
	for flag, check := range map[string]func(string) []string{
		"node-name": validation.IsDNS1123Subdomain, "namespace": validation.IsDNS1123Label, "unverified-taint": validation.IsQualifiedName,
	} {
		if faults := check(c.String(flag)); len(faults) > 0 {
			return fmt.Errorf("--%s %q: %s", flag, c.String(flag), strings.Join(faults, "; "))
		}
	}
	if address := c.String("aggregator"); address != "" {
		if _, _, err := net.SplitHostPort(address); err != nil {
			return fmt.Errorf("--aggregator must be HOST:PORT: %w", err)
		}
	}
	if c.Duration("poll-interval") < minPoll {
		return fmt.Errorf("--poll-interval must be at least %s", minPoll)
	}
	return nil
}

func loadConfig(kubeconfig string) (config *rest.Config, err error) {
	if kubeconfig != "" {
		config, err = clientcmd.BuildConfigFromFlags("", kubeconfig)
	} else {
		config, err = rest.InClusterConfig()
	}
	if err != nil {
		return nil, fmt.Errorf("finding the API server (outside a pod, give --kubeconfig): %w", err)
	}
	config.UserAgent = "plinth-agent/" + version.String()
	return config, nil
}
