package addons

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/aggregator/applier"
	"plinth.dev/plinth/aggregator/loop"
	"plinth.dev/plinth/pkg/addon"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
)

// A refused change is tried again after these times. Even a final refusal can end, as when Kubernetes is upgraded.
const (
	firstRetry = 100 * time.Millisecond
	lastRetry  = 30 * time.Second
	finalRetry = 10 * time.Minute
)

// state is what the passes over one addon hand on. All of it can be rebuilt after a restart.
type state struct {
	// object is the Addon as last read or written, which the cache may not have yet.
	object  *v1alpha1.Addon
	builder addon.Builder
	// loaded is set once release, which may be nil, is known to be the one in force.
	loaded  bool
	release *addon.Release
	// stored keeps the release's Secret, and labelled is the release by which the nodes are picked.
	stored   apply.Set
	labelled *addon.Release
	// rolledOut is set once the release's workloads have finished.
	rolledOut bool
	// stopped is set once the workloads of an addon that is being deleted are gone.
	stopped bool

	change, renewal attempt
	// progress is how far the rollout had come at progressAt.
	progress   string
	progressAt time.Time
}

// attempt remembers a refusal, so that a pod's every change does not fetch and render the chart again.
type attempt struct {
	key     string
	refusal *addon.Refusal
	delay   time.Duration
	retryAt time.Time
}

// pass is one run over one addon.
type pass struct {
	*controller
	*state
	name string
	// refusal and awaited say why the spec is not the release in force.
	refusal *addon.Refusal
	awaited string
	// dependents hold up its deletion.
	dependents []string
}

func (c *controller) plan(ctx context.Context, name string) (*applier.Pass, error) {
	all := c.all()
	if object := all[name]; object == nil || object.DeletionTimestamp != nil && !applier.Claimed(object) {
		c.forget(name)
		return nil, nil
	}
	p := &pass{controller: c, state: c.stateOf(all[name]), name: name}
	claimed := p.object.DeepCopy()
	if err := applier.Claim(ctx, c.mgr.GetClient(), claimed); loop.Outdated(err) || apierrors.IsNotFound(err) {
		return nil, nil // The event that the cache has yet to see brings the next pass.
	} else if err != nil {
		return nil, err
	}
	p.object = claimed
	err := p.load(ctx)
	if p.object.DeletionTimestamp != nil {
		if p.dependents = all.Dependents(name); applier.Abandoned(p.object) || p.dependents == nil && (err == nil || errors.Is(err, addon.ErrDamaged)) {
			return p.remove(), nil
		}
	}
	if err != nil {
		p.refusal = addon.RefusalOf(err)
		c.passes.EnqueueAfter(name, lastRetry)
	} else if p.object.DeletionTimestamp == nil {
		p.advance(ctx, all)
	}
	return p.keep(ctx), nil
}

func (c *controller) stateOf(object *v1alpha1.Addon) *state {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.states[object.Name]
	if s == nil || s.object.UID != object.UID {
		s = &state{object: object, builder: addon.Builder{Store: c, API: c.api}}
		c.states[object.Name] = s
	}
	s.object = newest(s.object, object)
	return s
}

// newest returns the later of two versions of an object.
func newest[T metav1.Object](known, seen T) T {
	if order, err := resourceversion.CompareResourceVersion(known.GetResourceVersion(), seen.GetResourceVersion()); err == nil && order > 0 && known.GetUID() == seen.GetUID() {
		return known
	}
	return seen
}

func (c *controller) forget(name string) {
	c.mu.Lock()
	delete(c.states, name)
	c.mu.Unlock()
	c.cluster.Forget(addon.RecordScope(name))
	c.nodes.forget(name)
	conditions.DeletePartialMatch(prometheus.Labels{"addon": name})
}

// load reads the release in force, once. Its nodes are picked from then on, whatever becomes of the spec.
func (p *pass) load(ctx context.Context) error {
	if p.loaded {
		return nil
	}
	release, err := addon.Load(ctx, p.api, p.Namespace, p.name)
	if err != nil {
		return err
	}
	if p.stored, err = addon.RecordSet(p.Namespace, p.name, release); err != nil {
		return err
	}
	p.release, p.loaded = release, true
	p.label(ctx)
	return nil
}

// label comes before a DaemonSet is written, whose controller would otherwise report a rollout to no nodes as done.
func (p *pass) label(ctx context.Context) {
	if p.labelled != p.release {
		p.nodes.pickBy(ctx, p.name, p.release)
		p.labelled = p.release
	}
}

// advance puts the spec in force if it can, and replaces certificates that are due even if it cannot.
func (p *pass) advance(ctx context.Context, all addon.Addons) {
	input, err := addon.Gather(ctx, p.controller, p.object, p.Taints)
	awaited, circle := all.Awaited(p.object)
	switch err = cmp.Or(circle, err); {
	case err != nil:
		p.refusal = addon.RefusalOf(err)
		p.passes.EnqueueAfter(p.name, lastRetry)
	case p.release != nil && p.release.Digest == input.Digest():
	case p.object.Spec.Suspend:
		p.awaited = "it is suspended, and its spec is not in force"
	case awaited != "":
		p.awaited = awaited
	default:
		p.refusal = p.try(ctx, &p.change, input)
	}
	if p.release == nil || p.object.Spec.Suspend {
		return
	}
	if p.release.Due(time.Now()) {
		if refusal := p.try(ctx, &p.renewal, &p.release.Input); refusal != nil && p.refusal == nil {
			p.refusal = &addon.Refusal{Reason: refusal.Reason, Err: fmt.Errorf("renewing certificates: %w", refusal)}
		}
	}
	if wait := time.Until(p.release.Generated.Renew()); wait > 0 {
		p.passes.EnqueueAfter(p.name, wait)
	}
}

func (p *pass) try(ctx context.Context, last *attempt, input *addon.Input) *addon.Refusal {
	if key := fmt.Sprint(p.object.Generation, input.Digest()); last.key != key {
		*last = attempt{key: key}
	}
	if !time.Now().Before(last.retryAt) {
		err := p.replace(ctx, input)
		if err == nil {
			*last = attempt{}
			return nil
		}
		if last.refusal, last.delay = addon.RefusalOf(err), min(max(2*last.delay, firstRetry), lastRetry); last.refusal.Final() {
			last.delay = finalRetry
		}
		last.retryAt = time.Now().Add(last.delay)
	}
	p.passes.EnqueueAfter(p.name, time.Until(last.retryAt))
	return last.refusal
}

// replace builds a release, tries it, and stores it. Nothing is applied that is not stored, or a restart would
// generate other passwords.
func (p *pass) replace(ctx context.Context, input *addon.Input) error {
	next, err := p.builder.Build(ctx, p.object, input, p.release, time.Now())
	if err != nil {
		return err
	}
	if err := p.makeNamespace(ctx, next); err != nil {
		return &addon.Refusal{Reason: addon.Rejected, Err: err}
	}
	// An install has nothing running to protect.
	if len(p.object.Status.Kinds) > 0 {
		set := addon.Set(p.object, p.Namespace)
		set.Objects, set.Spare = next.Objects, apply.Everything
		if _, err := next.Try(ctx, p.cluster, set, p.release); err != nil {
			return err
		}
	}
	stored, err := addon.RecordSet(p.Namespace, p.name, next)
	if err != nil {
		return err
	}
	if err := p.store(ctx, stored); err != nil {
		return &addon.Refusal{Reason: addon.Rejected, Err: err}
	}
	p.release, p.stored, p.rolledOut, p.progressAt = next, stored, false, time.Now()
	return nil
}

// errStoring says that the release's Secret is on its way in or out.
var errStoring = errors.New("waiting for its predecessor to go")

func (p *pass) store(ctx context.Context, set apply.Set) error {
	set.Notify = func() { p.passes.Enqueue(p.name) }
	if result := p.cluster.Sync(ctx, set); !result.Settled() {
		return fmt.Errorf("storing the release: %w", cmp.Or(result.Err(), errStoring))
	}
	return nil
}

// makeNamespace does not go through the applier: addons share namespaces, so none owns one.
func (p *pass) makeNamespace(ctx context.Context, release *addon.Release) error {
	namespace := &corev1.Namespace{}
	name := string(release.Input.Content.Namespace)
	if err := p.mgr.GetCache().Get(ctx, types.NamespacedName{Name: name}, namespace); !apierrors.IsNotFound(err) {
		return err
	} else if release.MakesNamespace() {
		return nil
	}
	api, err := corev1client.NewForConfig(p.as(addon.User(p.Namespace, p.object.Spec.ServiceAccountName)))
	if err == nil {
		namespace.Name = name
		_, err = api.Namespaces().Create(ctx, namespace, metav1.CreateOptions{})
	}
	if client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("creating the namespace %s: %w", name, err)
	}
	return nil
}

// keep returns the pass that holds the cluster to the release in force.
func (p *pass) keep(ctx context.Context) *applier.Pass {
	set := p.set()
	var upkeep error
	if p.release != nil {
		p.label(ctx)
		upkeep = p.store(ctx, p.stored)
	}
	switch {
	case p.release == nil || p.object.Spec.Suspend:
		set.Spare = apply.Everything
	case !p.rolledOut:
		// The old pods need the old version's ConfigMaps and roles until they are replaced.
		set.Spare = func(live *apply.Live) bool { return p.release.Supports(live.Ref) }
		fallthrough
	default:
		set.Objects, upkeep = p.release.Objects, errors.Join(upkeep, p.makeNamespace(ctx, p.release))
	}
	return &applier.Pass{Cluster: p.cluster, Set: set, Done: func(ctx context.Context, result *apply.Result) error {
		return errors.Join(p.report(ctx, result, p.describe), upkeep)
	}}
}

func (p *pass) set() apply.Set {
	set := addon.Set(p.object, p.Namespace)
	set.Record = func(ctx context.Context, kinds []v1alpha1.AppliedKind) error {
		// With no lock, since only this loop writes the status, and an edit of the spec must not fail the pass.
		next := p.object.DeepCopy()
		next.Status.Kinds = kinds
		if err := p.mgr.GetClient().Status().Patch(ctx, next, client.MergeFrom(p.object)); err != nil {
			return err
		}
		if next.UID == p.object.UID && next.Generation == p.object.Generation {
			p.object = next
		}
		return nil
	}
	return set
}
