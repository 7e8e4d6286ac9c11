// Package cleanup takes Plinth out of a cluster. It stops the programs, and then removes what would
// outlast them and get in the way: admission rules, marks and finalizers. Each step can be repeated.
package cleanup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/client-go/metadata"

	"plinth.dev/plinth/pkg/kube"
)

// Options says what is Plinth's, and what goes besides.
type Options struct {
	// Namespace is the release's.
	Namespace string
	// TaintKeys are the keys of the taints to lift.
	TaintKeys []string
	// Delete lists what would otherwise stay.
	Delete []Extra
	// Patience bounds the wait for the aggregator to remove each Extra.
	Patience time.Duration
	// Progress is told of each step before it starts.
	Progress func(step string)
}

// Result is what was done.
type Result struct {
	// Deleted names objects, as RESOURCE/NAME.
	Deleted []string `json:"deleted"`
	// Enrollments counts the Enrollments and NodeReports that were deleted.
	Enrollments int `json:"enrollments"`
	// Nodes, Pods and Namespaces count those that had marks, and Finalizers the objects that had one.
	Nodes      int `json:"nodes"`
	Pods       int `json:"pods"`
	Namespaces int `json:"namespaces"`
	Finalizers int `json:"finalizers"`
	// KeptLabels are the Node labels that stay, since an addon's pods would go with them.
	KeptLabels []string `json:"keptLabels,omitempty"`
	// Lingering names the aggregator's pods that had not ended, as on a node that is down.
	Lingering []string `json:"lingering,omitempty"`
}

// run is one clean-up.
type run struct {
	Options
	Result
	cluster *kube.Cluster
	objects metadata.Interface
}

// Run cleans up. It returns what it did even if it fails.
func Run(ctx context.Context, cluster *kube.Cluster, options Options) (Result, error) {
	objects, err := metadata.NewForConfig(cluster.Config)
	if err != nil {
		return Result{}, err
	}
	r := &run{Options: options, cluster: cluster, objects: objects, Result: Result{Deleted: []string{}}}
	err = r.all(ctx)
	slices.Sort(r.Deleted)
	return r.Result, err
}

func (r *run) all(ctx context.Context) error {
	if err := r.withdraw(ctx); err != nil {
		return err
	}
	// Agents that could still write must not be freed from the policy that confines them.
	r.Progress("Stopping the agents and the aggregator")
	if err := r.stop(ctx); err != nil {
		return fmt.Errorf("stopping Plinth: %w", err)
	}
	r.Progress("Removing webhooks and admission policies")
	errs := []error{r.dropAdmission(ctx)}
	r.Progress("Removing taints, labels and finalizers")
	for _, sweep := range []func(context.Context) (bool, error){r.unmarkNodes, r.unmarkPods, r.unmarkNamespaces, r.dropFinalizers} {
		errs = append(errs, settle(ctx, sweep))
	}
	return errors.Join(append(errs, r.dropQuarantine(ctx), r.dropState(ctx))...)
}

// settle repeats a sweep until it finds nothing to do. The API server learns of a deleted binding or
// policy a moment late, and until then may refuse a write, or let one of Plinth's through.
func settle(ctx context.Context, sweep func(context.Context) (changed bool, err error)) error {
	const attempts, pause = 8, 500 * time.Millisecond
	for attempt := 1; ; attempt++ {
		changed, err := sweep(ctx)
		if err == nil && !changed {
			return nil
		} else if attempt == attempts {
			if err == nil {
				err = errors.New("something keeps putting Plinth's marks back; stop it, and run this again")
			}
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}
