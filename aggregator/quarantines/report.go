package quarantines

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/aggregator/loop"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/quarantine"
	"plinth.dev/plinth/pkg/text"
)

const (
	// settle lets a node's pods be labelled before they are counted.
	settle = 500 * time.Millisecond
	// resurvey is how soon a policy that opens a way through a quarantine shows in the report.
	resurvey = 15 * time.Second
)

var quarantined = prometheus.NewGaugeVec(prometheus.GaugeOpts{
	Name: "plinth_quarantined_nodes", Help: "Quarantined nodes, by how far their pods are cut off: Full, Partial or None.",
}, []string{"isolation"})

// reporter holds the last survey.
type reporter struct {
	loop loop.Loop
	// last is nil until the first survey.
	last atomic.Pointer[survey]
	// outdated is set when the defences must be read again before their time.
	outdated atomic.Bool

	// Only the loop uses the rest. told holds the isolation that each node's last event gave.
	told     map[string]quarantine.Isolation
	defences quarantine.Defences
	readAt   time.Time
}

type survey struct {
	nodes []quarantine.Assessment
	err   error
}

// soon asks for a whole survey.
func (r *reporter) soon() {
	r.outdated.Store(true)
	r.recount()
}

// recount asks for one of the pods alone. A quarantined node can make and delete them without pause, which
// must not have every policy in the cluster listed each time.
func (r *reporter) recount() { r.loop.RunWithin(settle) }

func (c *Controller) survey(ctx context.Context, nodes []string) (_ []quarantine.Assessment, err error) {
	r := &c.reporter
	if len(nodes) == 0 {
		return nil, nil
	}
	if r.outdated.Swap(false) || time.Since(r.readAt) >= resurvey {
		if r.defences, err = quarantine.ReadDefences(ctx, c.mgr.GetConfig(), c.options.Namespace); err != nil {
			r.outdated.Store(true)
			return nil, err
		}
		r.readAt = time.Now()
	}
	return r.defences.Survey(ctx, c.labeller.api, c.options.Namespace, nodes)
}

func (c *Controller) report(ctx context.Context) (time.Duration, error) {
	select {
	case <-c.loaded:
	case <-ctx.Done():
		return 0, nil
	}
	c.mu.Lock()
	nodes := sets.List(c.nodes)
	c.mu.Unlock()
	assessments, err := c.survey(ctx, nodes)
	c.reporter.last.Store(&survey{assessments, err})
	c.options.Settings.Refresh()
	if err != nil {
		return 0, err
	}
	counts, told := map[quarantine.Isolation]float64{}, map[string]quarantine.Isolation{}
	for _, a := range assessments {
		counts[a.Isolation]++
		if told[a.Node] = a.Isolation; c.reporter.told[a.Node] != a.Isolation {
			c.event(ctx, a.Node, corev1.EventTypeWarning, "Quarantined", describe(a))
		}
	}
	for node := range c.reporter.told {
		if _, still := told[node]; !still {
			c.event(ctx, node, corev1.EventTypeNormal, "QuarantineLifted", "its pods are no longer cut off")
		}
	}
	c.reporter.told = told
	for _, isolation := range []quarantine.Isolation{quarantine.Full, quarantine.Partial, quarantine.None} {
		quarantined.WithLabelValues(string(isolation)).Set(counts[isolation])
	}
	if len(nodes) == 0 {
		return 0, nil
	}
	return max(resurvey-time.Since(c.reporter.readAt), settle), nil
}

func (c *Controller) event(ctx context.Context, node, severity, reason, message string) {
	var report v1alpha1.NodeReport
	// A report that was deleted has nobody left to tell.
	if c.mgr.GetClient().Get(ctx, client.ObjectKey{Name: node}, &report) == nil {
		c.options.Events.Eventf(&report, nil, severity, reason, "Quarantine", "%s", text.Line(message, v1alpha1.MaxMessage))
	}
}

func describe(a quarantine.Assessment) string {
	return strings.Join(append([]string{a.Summary()}, a.Gaps(3)...), "; ")
}

// summarise keeps the ClusterConfig's condition. It speaks of the node that is cut off least.
func (r *reporter) summarise(status *v1alpha1.ClusterConfigStatus) {
	last := r.last.Load()
	switch {
	case last == nil:
	case last.err != nil:
		status.SetCondition(status.ObservedGeneration, quarantine.Condition, false, "Unknown", last.err.Error())
	case len(last.nodes) == 0:
		meta.RemoveStatusCondition(&status.Conditions, quarantine.Condition)
	default:
		worst := last.nodes[max(slices.IndexFunc(last.nodes, func(a quarantine.Assessment) bool { return a.Isolation != quarantine.Full }), 0)]
		status.SetCondition(status.ObservedGeneration, quarantine.Condition, worst.Isolation == quarantine.Full, string(worst.Isolation),
			fmt.Sprintf("%d in quarantine; %s: %s", len(last.nodes), worst.Node, describe(worst)))
	}
}
