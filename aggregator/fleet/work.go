package fleet

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/aggregator/loop"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/verdict"
)

// step is a kind of work on a node. Its value is its priority.
type step int

const (
	// stepRecord writes the node's Enrollment and NodeReport.
	stepRecord step = iota
	// stepMark writes its Node.
	stepMark
	// stepAnnounce calls the watchers, with no lock held.
	stepAnnounce
)

func (s step) options() priorityqueue.AddOpts { return priorityqueue.AddOpts{Priority: new(int(s))} }

type task struct {
	node string
	step step
}

// Recheck has a node judged again, and what follows written.
func (f *Fleet) Recheck(node string) { f.recheckAfter(node, 0) }

func (f *Fleet) recheckAfter(node string, delay time.Duration) {
	options := stepMark.options()
	options.After = delay
	f.queue.AddWithOpts(options, task{node, stepMark})
}

func (f *Fleet) recheckAll(nodes []string) {
	for _, node := range nodes {
		f.Recheck(node)
	}
}

func (f *Fleet) work(ctx context.Context) bool {
	t, shutdown := f.queue.Get()
	if shutdown {
		return false
	}
	defer f.queue.Done(t)
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()

	var err error
	switch t.step {
	case stepAnnounce:
		for _, changed := range *f.watchers.Load() {
			changed(t.node)
		}
	case stepMark:
		err = f.mark(ctx, t.node)
	case stepRecord:
		err = f.record(ctx, t.node)
	}
	if err == nil {
		f.queue.Forget(t)
		return true
	}
	if !loop.Outdated(err) && !apierrors.IsNotFound(err) && !errors.Is(err, context.Canceled) {
		writeErrors.Inc()
		f.log.Error(err, "Could not bring a node up to date; will retry", "node", t.node)
	}
	options := t.step.options()
	options.RateLimited = true
	f.queue.AddWithOpts(options, t)
	return true
}

// markPatch returns the patch that the node's Node needs, or nil.
func (f *Fleet) markPatch(n *node, d *decision) ([]byte, error) {
	object := n.present()
	if d == nil || object == nil {
		return nil, nil
	}
	m := verdict.Marking{Verdict: d.verdict, Assessment: d.assessment, Released: d.enforcement.Released, Fingerprint: object.Labels[marks.Boot]}
	if n.evidence != nil {
		m.Fingerprint = n.evidence.Fingerprint
	}
	if e := n.enrollment.get(); e != nil {
		m.Tags = e.Spec.Tags
	}
	// Evict only once the slot is stored, or a crash could spend it twice.
	if report := n.report.get(); report != nil {
		m.Evict = d.enforcement.Withdrawal == v1alpha1.WithdrawalActive && report.Status.Enforcement.Withdrawal == v1alpha1.WithdrawalActive
	}
	return m.Change(f.taints).Patch(object)
}

// mark brings a Node's labels and taints up to date, and then has its report written.
func (f *Fleet) mark(ctx context.Context, name string) error {
	n := f.lock(name, false)
	if n == nil {
		return nil
	}
	d := f.decide(n)
	object := n.present()
	patch, err := f.markPatch(n, d)
	n.mu.Unlock()

	if patch != nil {
		patched := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
		err = f.client.Patch(ctx, patched, client.RawPatch(types.MergePatchType, patch))
		n.mu.Lock()
		if err == nil {
			n.object.wrote(object, SlimNode(patched))
			// If the agent lowers the marks before the watch shows them raised, that must still count.
			n.raised = n.state.Verdict == v1alpha1.Trusted && (n.raised || verdict.Raised(patched, f.taints))
		}
		// A kubelet that writes its Node without pause wins every conflict; its report must not wait for that.
		n.unmarkable = err != nil && (!loop.Outdated(err) || f.queue.NumRequeues(task{name, stepMark}) >= 3)
		n.mu.Unlock()
	}
	f.queue.AddWithOpts(stepRecord.options(), task{name, stepRecord})
	if d != nil && !d.wake.IsZero() {
		f.recheckAfter(name, max(d.wake.Sub(f.now()), time.Millisecond))
	}
	return err
}
