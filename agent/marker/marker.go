// Package marker writes what an agent may write on its own Node: it labels the platform, and takes away
// trust that was given to another boot. It keeps no state: each pass compares the Node with the present.
package marker

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"plinth.dev/plinth/agent/latest"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
)

const (
	// If somebody keeps undoing a mark, it is redone patchBurst times and then once each patchPeriod.
	patchBurst, patchPeriod = 10, time.Second
	firstRetry              = 100 * time.Millisecond
)

// Nodes reaches the agent's own Node.
type Nodes interface {
	Node(ctx context.Context) (*corev1.Node, error)
	PatchNode(ctx context.Context, patch []byte) error
}

// Marker keeps a Node's marks, while its Run runs.
type Marker struct {
	Nodes Nodes
	// Node is what a watch last showed, which may be behind. It is nil while there is none.
	Node        *latest.Value[*corev1.Node]
	Fingerprint *latest.Value[string]
	Report      *latest.Value[*v1alpha1.SelfReported]
	Taint       corev1.Taint
	// Emit records an event about the Node.
	Emit    func(eventType, reason, message string)
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Run marks the Node until ctx ends. The two kinds of mark have a patch each, so that a label which is
// refused cannot hold back a taint.
func (m *Marker) Run(ctx context.Context) {
	patches := promauto.With(m.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "plinth_agent_node_patches_total", Help: "Patches of the agent's Node, by purpose and result.",
	}, []string{"purpose", "result"})
	trust := keeper[string]{
		Marker: m, purpose: "lower", patches: patches, input: m.Fingerprint, lastRetry: 2 * time.Second, urgent: true,
		plan: func(node *corev1.Node, fingerprint string) marks.Change { return Lower(node, fingerprint, m.Taint) },
		done: m.lowered,
	}
	labels := keeper[*v1alpha1.SelfReported]{
		Marker: m, purpose: "label", patches: patches, input: m.Report, lastRetry: time.Minute,
		plan: func(_ *corev1.Node, report *v1alpha1.SelfReported) marks.Change { return Describe(report) },
		done: func(change marks.Change) { m.Log.Info("labelled the node", "labels", change.Labels) },
	}
	var both sync.WaitGroup
	both.Go(func() { trust.run(ctx) })
	both.Go(func() { labels.run(ctx) })
	both.Wait()
}

func (m *Marker) lowered(change marks.Change) {
	message := "the node has rebooted or a boot PCR has moved since it was verified, so its agent removed the trusted label"
	if len(change.Taints) > 0 {
		message += " and added the taint " + m.Taint.ToString()
	}
	m.Log.Warn(message)
	m.Emit(corev1.EventTypeWarning, "BootChanged", message+"; a quote that passes undoes this")
}

// keeper keeps one kind of mark in step with one input.
type keeper[T comparable] struct {
	*Marker
	purpose string
	patches *prometheus.CounterVec
	input   *latest.Value[T]
	plan    func(*corev1.Node, T) marks.Change
	done    func(marks.Change)
	// lastRetry is the longest pause after a failure.
	lastRetry time.Duration
	// urgent asks the API server, and not only the watch, whether a new input leaves nothing to do.
	urgent bool
}

func (k *keeper[T]) run(ctx context.Context) {
	limit := rate.NewLimiter(rate.Every(patchPeriod), patchBurst)
	var (
		settled T
		pause   time.Duration
	)
	for ctx.Err() == nil {
		node, nodeChanged := k.Node.Get()
		input, inputChanged := k.input.Get()
		var retry <-chan time.Time
		if err := k.pass(ctx, limit, node, k.urgent && input != settled); err == nil {
			settled, pause = input, 0
		} else if ctx.Err() == nil {
			if pause == 0 {
				k.Log.Error("cannot mark the node; trying again", "purpose", k.purpose, "error", err)
			}
			pause = min(max(2*pause, firstRetry), k.lastRetry)
			retry = time.After(pause)
		}
		select {
		case <-ctx.Done():
		case <-nodeChanged:
		case <-inputChanged:
		case <-retry:
		}
	}
}

// pass patches the Node until it needs no patch. node may be nil or out of date: a patch names the
// version that it was planned for, so it can only fail. With doubt, nothing is concluded from node.
func (k *keeper[T]) pass(ctx context.Context, limit *rate.Limiter, node *corev1.Node, doubt bool) error {
	for {
		var (
			change marks.Change
			patch  []byte
			err    error
		)
		if node != nil {
			// The input is read after the Node, so it is at least as new as what the Node's labels are about.
			change = k.plan(node, k.input.Load())
			if patch, err = change.Patch(node); err != nil {
				return err
			}
		}
		if patch == nil && !doubt {
			return nil
		}
		if patch != nil {
			if err = limit.Wait(ctx); err == nil {
				err = k.patch(ctx, patch)
			}
			if err == nil {
				k.done(change)
				return nil
			}
		}
		if err == nil || apierrors.IsConflict(err) {
			doubt = false
			node, err = k.Nodes.Node(ctx)
		}
		if apierrors.IsNotFound(err) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (k *keeper[T]) patch(ctx context.Context, patch []byte) error {
	err := k.Nodes.PatchNode(ctx, patch)
	result := "ok"
	if apierrors.IsConflict(err) {
		result = "conflict"
	} else if err != nil {
		result = "failed"
	}
	k.patches.WithLabelValues(k.purpose, result).Inc()
	return err
}
