// Package vaults reconciles VaultUnseals. It tells each agent which Vault servers to look after, releases
// shares to those that have earned them, and reports how every server stands.
package vaults

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"plinth.dev/plinth/aggregator/agents"
	"plinth.dev/plinth/aggregator/fleet"
	"plinth.dev/plinth/aggregator/loop"
	"plinth.dev/plinth/aggregator/settings"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/unseal"
	"plinth.dev/plinth/pkg/wire"
)

// gather lets the reports of one unsealing share a write of the status.
const gather = 50 * time.Millisecond

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

type keeper struct {
	client   client.Client
	live     kubernetes.Interface
	fleet    *fleet.Fleet
	settings *settings.Store
	log      logr.Logger
	// life ends with the aggregator.
	life  context.Context
	queue atomic.Pointer[queue]

	mu     sync.Mutex // guards these maps, and what tracked and line say that it does
	vaults map[types.NamespacedName]*tracked
	lines  map[string]*line
}

// tracked is what is remembered of one VaultUnseal between passes.
type tracked struct {
	uid types.UID
	// since is when this leader first saw it.
	since time.Time
	// Only the pass uses these.
	inputs *inputs
	// unheard is since when each server's agent has said nothing.
	unheard map[wire.TargetID]time.Time

	// keeper.mu guards the rest.
	kv *kvSource
	// plan is the last pass's, and is not changed.
	plan *plan
	// nodes are those whose standing mattered to the last pass, and anyNode says that any other's may.
	nodes   map[string]bool
	anyNode bool
	// seen, wrong and wrongIn are from reports, and outlast the connection that brought them.
	seen    map[wire.TargetID]v1alpha1.SeenUnsealed
	wrong   []string
	wrongIn string
	rewrap  *rewrapping
}

// Setup adds the feature to mgr.
func Setup(ctx context.Context, mgr manager.Manager, nodes *fleet.Fleet, server *agents.Server, store *settings.Store) error {
	live, err := kubernetes.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	k := &keeper{
		client: mgr.GetClient(), live: live, fleet: nodes, settings: store, log: mgr.GetLogger().WithName("vault"), life: ctx,
		vaults: map[types.NamespacedName]*tracked{}, lines: map[string]*line{},
	}
	server.Handle(k.connect)
	nodes.Watch(k.nodeChanged)
	store.Watch(func() { k.enqueueWhere(func(*tracked) bool { return true }) })
	return errors.Join(
		metrics.Registry.Register(collector{k}), metrics.Registry.Register(answers),
		mgr.GetFieldIndexer().IndexField(ctx, &corev1.Node{}, holderIndex, holderLabels),
		builder.ControllerManagedBy(mgr).For(&v1alpha1.VaultUnseal{}).
			WithOptions(controller.Options{RateLimiter: loop.Backoff[reconcile.Request](), MaxConcurrentReconciles: 4}).
			Watches(&corev1.Node{}, handler.EnqueueRequestsFromMapFunc(k.labelsChanged), builder.WithPredicates(predicate.LabelChangedPredicate{})).
			WatchesRawSource(source.Func(func(_ context.Context, q queue) error {
				k.queue.Store(&q)
				return nil
			})).Complete(k),
	)
}

func (k *keeper) enqueue(vault types.NamespacedName, delay time.Duration) {
	if q := k.queue.Load(); q != nil {
		(*q).AddAfter(reconcile.Request{NamespacedName: vault}, delay)
	}
}

func (k *keeper) enqueueWhere(concerned func(*tracked) bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for vault, t := range k.vaults {
		if concerned(t) {
			k.enqueue(vault, 0)
		}
	}
}

func (k *keeper) nodeChanged(node string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for vault, t := range k.vaults {
		if t.nodes[node] {
			k.enqueue(vault, 0)
		} else if t.anyNode {
			// Looking at every node is too dear to do for each quote of a large fleet.
			k.enqueue(vault, time.Second)
		}
	}
}

// Reconcile makes one pass over a VaultUnseal. It never waits for a Vault or an agent.
func (k *keeper) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	select {
	case <-k.fleet.Loaded():
	case <-ctx.Done():
		return reconcile.Result{}, nil
	}
	vault := &v1alpha1.VaultUnseal{}
	if err := k.client.Get(ctx, request.NamespacedName, vault); apierrors.IsNotFound(err) {
		k.forget(request.NamespacedName)
		return reconcile.Result{}, k.labelHolders(ctx, request.NamespacedName, nil)
	} else if err != nil {
		return reconcile.Result{}, err
	}

	p := &pass{keeper: k, tracked: k.track(vault), ctx: ctx, vault: vault, now: time.Now()}
	next := p.run()
	if p.inputs.settle() {
		// What is not loaded yet must not look missing. Its watch brings the next pass.
		return reconcile.Result{}, nil
	}
	k.publish(p.tracked, next)
	var labelErr error
	if p.envelope != nil || vault.Spec.Shares.Wrapped == nil {
		labelErr = k.labelHolders(ctx, request.NamespacedName, p.holders)
	}
	return reconcile.Result{RequeueAfter: p.again}, errors.Join(labelErr, k.writeStatus(ctx, vault, &next.status))
}

func (k *keeper) writeStatus(ctx context.Context, vault *v1alpha1.VaultUnseal, status *v1alpha1.VaultUnsealStatus) error {
	if equality.Semantic.DeepEqual(&vault.Status, status) {
		return nil
	}
	updated := vault.DeepCopy()
	status.DeepCopyInto(&updated.Status)
	if err := k.client.Status().Update(ctx, updated); loop.Outdated(err) || apierrors.IsNotFound(err) {
		return nil // the newer version is on its way through the watch
	} else if err != nil {
		return fmt.Errorf("writing the status: %w", err)
	}
	k.announce(vault, status)
	return nil
}

func (k *keeper) track(vault *v1alpha1.VaultUnseal) *tracked {
	name := client.ObjectKeyFromObject(vault)
	k.mu.Lock()
	t := k.vaults[name]
	k.mu.Unlock()
	if t != nil && t.uid == vault.UID {
		return t
	}
	k.forget(name)
	t = &tracked{
		uid: vault.UID, since: time.Now(), inputs: newInputs(k.life, k.live, vault.Namespace, func() { k.enqueue(name, 0) }),
		plan: &plan{vault: vault}, nodes: map[string]bool{}, seen: map[wire.TargetID]v1alpha1.SeenUnsealed{},
		wrong: vault.Status.Shares.Wrong, wrongIn: vault.Status.Shares.Revision,
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.vaults[name] = t
	return t
}

func (k *keeper) forget(name types.NamespacedName) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if t := k.vaults[name]; t != nil {
		delete(k.vaults, name)
		t.inputs.close()
		t.kv.close()
		k.wakeLines(t.plan)
	}
}

// publish puts a plan in force.
func (k *keeper) publish(t *tracked, next *plan) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.wakeLines(t.plan)
	k.wakeLines(next)
	t.plan = next
	for id := range t.seen {
		if server(&next.status, id) == nil {
			delete(t.seen, id)
		}
	}
}

func standingOf(node string, s fleet.Standing) unseal.Node {
	return unseal.Node{
		Name: node, Verdict: s.Verdict, Finding: s.Finding, Acceptance: s.Acceptance, External: s.External, Fresh: s.Fresh,
		Revoked: s.Refusal != nil && s.Refusal.Reason == reason.Revoked,
	}
}
