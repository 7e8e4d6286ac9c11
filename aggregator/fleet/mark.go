package fleet

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/aggregator/loop"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/verdict"
)

// contested is how many conflicts in a row show that someone writes a Node without pause. A hostile
// kubelet could win every one of them, and so keep its marks.
const contested = 3

// marksFor returns the marks that the node's Node needs.
func (f *Fleet) marksFor(n *node, d *decision) marks.Change {
	m := verdict.Marking{Verdict: d.verdict, Assessment: d.assessment, Released: d.enforcement.Released, Fingerprint: n.present().Labels[marks.Boot]}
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
	return m.Change(f.taints)
}

// markPatch returns the patch that the node's Node needs, or nil.
func (f *Fleet) markPatch(n *node, d *decision) ([]byte, error) {
	if d == nil || n.present() == nil {
		return nil, nil
	}
	return f.marksFor(n, d).Patch(n.present())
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

	unmarkable := false
	if patch != nil {
		patched := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
		if err = f.client.Patch(ctx, patched, client.RawPatch(types.MergePatchType, patch)); err == nil {
			n.mu.Lock()
			n.object.wrote(object, SlimNode(patched))
			// If the agent lowers the marks before the watch shows them raised, that must still count.
			n.raised = n.state.Verdict == v1alpha1.Trusted && (n.raised || verdict.Raised(patched, f.taints))
			n.mu.Unlock()
		} else if unmarkable = !loop.Outdated(err); !unmarkable && f.queue.NumRequeues(task{name, stepMark}) >= contested {
			unmarkable = true
			f.lower(ctx, n)
		}
	}
	n.mu.Lock()
	n.unmarkable = unmarkable
	n.mu.Unlock()

	f.queue.AddWithOpts(stepRecord.options(), task{name, stepRecord})
	if d != nil && !d.wake.IsZero() {
		f.recheckAfter(name, max(d.wake.Sub(f.now()), time.Millisecond))
	}
	return err
}

// lower marks a contested Node that is not Trusted, with a patch that cannot conflict. Trust is never
// raised this way, since the write that it overtook may be the agent's taint.
func (f *Fleet) lower(ctx context.Context, n *node) {
	n.mu.Lock()
	var patch []byte
	var err error
	if d := f.decide(n); d != nil && n.present() != nil && d.verdict != v1alpha1.Trusted && d.verdict != v1alpha1.Unmanaged {
		patch, err = f.marksFor(n, d).Overtake(n.present())
	}
	n.mu.Unlock()
	if patch != nil {
		err = f.client.Patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.name}}, client.RawPatch(types.JSONPatchType, patch))
	}
	if err != nil {
		f.log.V(1).Info("Could not overtake the writer of a Node; will retry", "node", n.name, "error", err)
	}
}
