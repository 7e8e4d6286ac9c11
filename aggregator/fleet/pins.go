package fleet

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

// pins knows which node each TPM belongs to, and which TPMs are revoked. An Enrollment's name keeps a
// node to one TPM; this keeps a TPM to one node.
type pins struct {
	mu      sync.Mutex
	revoked map[v1alpha1.KeyHash]bool
	// pinned has the nodes whose Enrollment names a key, or is being made for it.
	pinned relation[pin]
	// shown has the nodes that have proved to hold a key.
	shown relation[struct{}]
}

type pin struct {
	proved  bool
	created time.Time
}

// relation gives each node at most one key, and finds the nodes of a key.
type relation[T any] struct {
	keys  map[string]v1alpha1.KeyHash
	nodes map[v1alpha1.KeyHash]map[string]T
}

// set gives node the key, or none if it is empty, and returns the key that it had.
func (r *relation[T]) set(node string, key v1alpha1.KeyHash, value T) v1alpha1.KeyHash {
	if r.keys == nil {
		r.keys, r.nodes = map[string]v1alpha1.KeyHash{}, map[v1alpha1.KeyHash]map[string]T{}
	}
	old := r.keys[node]
	delete(r.keys, node)
	if delete(r.nodes[old], node); len(r.nodes[old]) == 0 {
		delete(r.nodes, old)
	}
	if key != "" {
		if r.nodes[key] == nil {
			r.nodes[key] = map[string]T{}
		}
		r.keys[node], r.nodes[key][node] = key, value
	}
	return old
}

// concerned returns the nodes whose verdict can depend on key.
func (p *pins) concerned(key v1alpha1.KeyHash) []string {
	return slices.AppendSeq(slices.Collect(maps.Keys(p.pinned.nodes[key])), maps.Keys(p.shown.nodes[key]))
}

// set records a node's Enrollment, or that it has none, and returns the nodes that this concerns.
func (p *pins) set(node string, e *v1alpha1.Enrollment) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var key v1alpha1.KeyHash
	var value pin
	if e != nil {
		key, value = e.Spec.EndorsementKey.Canonical(), pin{proved: e.Proved() != nil, created: e.CreationTimestamp.Time}
	}
	return append(p.concerned(p.pinned.set(node, key, value)), p.concerned(key)...)
}

// reserve pins key to node unless it is pinned, so that two nodes cannot both enrol it at once. The
// next call of set for the node ends the reservation.
func (p *pins) reserve(node string, key v1alpha1.KeyHash) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.pinned.nodes[key]) > 0 {
		return false
	}
	p.pinned.set(node, key, pin{created: time.Now()})
	return true
}

func (p *pins) show(node string, key v1alpha1.KeyHash) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.shown.set(node, key, struct{}{})
}

func (p *pins) revoke(key v1alpha1.KeyHash, revoked bool) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.revoked == nil {
		p.revoked = map[v1alpha1.KeyHash]bool{}
	}
	if delete(p.revoked, key); revoked {
		p.revoked[key] = true
	}
	return p.concerned(key)
}

// lookup returns the node that key belongs to, if any, and whether it is revoked. Where several
// Enrollments name one key, the one that has proved it keeps it, so a new one harms no working node.
func (p *pins) lookup(key v1alpha1.KeyHash) (owner string, revoked bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var best pin
	for node, this := range p.pinned.nodes[key] {
		earlier := cmp.Or(this.created.Compare(best.created), cmp.Compare(node, owner)) < 0
		if owner == "" || this.proved && !best.proved || this.proved == best.proved && earlier {
			owner, best = node, this
		}
	}
	return owner, p.revoked[key]
}

// setupRevocations has each Revocation marked Ready. The watch is what puts it in force.
func (f *Fleet) setupRevocations(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).For(&v1alpha1.Revocation{}).Complete(reconcile.AsReconciler(f.client, acknowledger{f.client}))
}

type acknowledger struct{ client client.Client }

func (a acknowledger) Reconcile(ctx context.Context, r *v1alpha1.Revocation) (reconcile.Result, error) {
	if r.Status.ObservedGeneration == r.Generation {
		return reconcile.Result{}, nil
	}
	before := client.MergeFrom(r.DeepCopy())
	r.Status.SetReady(r.Generation, true, "Revoked", "the TPM is refused under any node's name")
	return reconcile.Result{}, client.IgnoreNotFound(a.client.Status().Patch(ctx, r, before))
}
