package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"

	corev1 "k8s.io/api/core/v1"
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
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/version"
	"plinth.dev/plinth/pkg/wire"
)

// run wires the agent's parts together, and runs them until ctx ends.
func run(ctx context.Context, o *options, stderr io.Writer) error {
	name := o.node
	log := slog.New(slog.NewJSONHandler(stderr, &slog.HandlerOptions{Level: o.logLevel})).With("node", name)
	klog.SetSlogLogger(log)
	config, err := loadConfig(o.kubeconfig)
	if err != nil {
		return err
	}
	client, err := cluster.New(config, name)
	if err != nil {
		return err
	}
	machine, err := o.hardware(log)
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
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	metrics, events := newRegistry(), client.Events(log)
	self := report.New(report.Options{
		Machine: machine.Machine, SecurityFS: machine.SecurityFS, Pods: &local, Emit: events.Emit, Log: log, Metrics: metrics,
	})
	monitor, err := attest.NewMonitor(attest.Options{Hardware: machine, Poll: o.poll, Report: self, Log: log, Metrics: metrics})
	if err != nil {
		return fmt.Errorf("%w; check --procfs", err)
	}
	mark := &marker.Marker{
		Nodes: client, Node: &node, Fingerprint: &monitor.Fingerprint, Report: &self.Current,
		Taint: marks.TaintKeys{Unverified: o.taint}.UnverifiedTaint(), Emit: events.Emit, Log: log, Metrics: metrics,
	}
	connection := link.New(link.Options{Node: name, TokenFile: o.tokenFile, Address: o.aggregator, Log: log, Metrics: metrics})
	connection.Handle(self.Serve)
	connection.Handle(monitor.Serve)
	if err := startFeatures(ctx, o.features, &environment{
		node: name, namespace: o.namespace, log: log, metrics: metrics, config: config,
		events: events, pods: &local, link: connection, boot: monitor, tpm: machine.TPM, running: &running,
	}); err != nil {
		return err
	}

	log.Info("starting", "version", version.String(), "tpm", o.tpm)
	for _, part := range []func(context.Context){
		events.Run, self.Run, monitor.Run, mark.Run, connection.Run,
		func(ctx context.Context) { client.WatchNode(ctx, node.Set) },
		func(ctx context.Context) { client.WatchPods(ctx, local.Set) },
		func(ctx context.Context) {
			client.WatchConfigMap(ctx, o.namespace, wire.EndpointName, func(m *corev1.ConfigMap) {
				if m != nil {
					connection.SetEndpoint(m.Data)
				}
			})
		},
	} {
		running.Go(func() { part(ctx) })
	}
	// A node with no TPM, or a cluster with no aggregator, must not hold up a rollout of the agents.
	return serve(ctx, o.metricsAddress, metrics, func() error {
		if node.Load() == nil {
			return fmt.Errorf("the API server has not shown Node %s", name)
		} else if self.Current.Load() == nil {
			return errors.New("the TPM has not been tried yet, or the pods not listed")
		}
		return nil
	})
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
