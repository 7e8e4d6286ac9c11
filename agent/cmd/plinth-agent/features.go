package main

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"

	"plinth.dev/plinth/agent/attest"
	"plinth.dev/plinth/agent/cluster"
	"plinth.dev/plinth/agent/link"
	"plinth.dev/plinth/agent/pods"
	"plinth.dev/plinth/hardware/tpm"
)

// features holds what --features can switch on. Each adds itself from its own file, feature_NAME.go. It
// is called before anything runs, registers its callbacks, and returns.
var features = map[string]func(context.Context, *environment) error{}

// environment is what a feature can use.
type environment struct {
	node      string
	namespace string
	log       *slog.Logger
	metrics   prometheus.Registerer
	config    *rest.Config
	// events.Emit records an event about the Node.
	events *cluster.Events
	// pods.Watch tells of the pods on this node.
	pods *pods.Local
	// link.Handle tells of each connection to the aggregator.
	link *link.Link
	// boot.OnChange tells of a reset of the TPM, or a boot PCR that has moved.
	boot *attest.Monitor
	tpm  *tpm.TPM
	// running.Go runs a goroutine for which the agent waits before it exits. It must end with the context.
	running *sync.WaitGroup
}

func startFeatures(ctx context.Context, names []string, env *environment) error {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if start, ok := features[name]; ok {
			if err := start(ctx, env); err != nil {
				return fmt.Errorf("feature %s: %w", name, err)
			}
		} else if name != "" {
			env.log.Warn("the agent has no such feature; ignoring it", "feature", name)
		}
	}
	return nil
}
