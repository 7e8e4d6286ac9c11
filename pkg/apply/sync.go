package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

// Sync makes one pass over the set's scope. If nothing has changed it sends no request. It does not wait
// for anything to go or to become ready: call it again on Notify, and after a while unless it is Settled.
func (c *Cluster) Sync(ctx context.Context, set Set) *Result { return c.run(ctx, set, false) }

// Diff returns what Sync would change, and stores nothing. Its writes are dry runs, so it needs the same
// rights, and reports what admission would refuse.
func (c *Cluster) Diff(ctx context.Context, set Set) *Result {
	set.Record, set.Independent = nil, true
	return c.run(ctx, set, true)
}

// pass is one run over a Set.
type pass struct {
	Set
	cluster *Cluster
	state   *scopeState
	dryRun  bool
	// sources holds each watch that the pass has asked for.
	sources map[watchKey]source
	// wanted holds the objects that may not be pruned, and says which are in place.
	wanted map[Ref]bool

	// mu guards result and wanted while writes are in flight.
	mu     sync.Mutex
	result Result
}

// source is a watch as a pass found it.
type source struct {
	*watch
	resource Resource
	err      error
}

func (c *Cluster) run(ctx context.Context, set Set, dryRun bool) *Result {
	if set.Notify == nil {
		set.Notify = func() {}
	}
	p := &pass{
		Set: set, cluster: c, state: c.state(set.Scope), dryRun: dryRun,
		sources: map[watchKey]source{}, wanted: make(map[Ref]bool, len(set.Objects)),
	}
	needed := map[v1alpha1.AppliedKind]bool{}
	for _, object := range set.Objects {
		needed[p.kindOf(object)] = true
	}
	kinds := sortedKinds(slices.Concat(set.Recorded, p.state.recorded, slices.Collect(maps.Keys(needed))))
	for kind := range needed {
		if !slices.Contains(p.Recorded, kind) || p.state.hasRecorded && !slices.Contains(p.state.recorded, kind) {
			if err := p.record(ctx, kinds); err != nil {
				p.fail(Ref{}, Owner{}, err)
				return &p.result
			}
			break
		}
	}
	p.applyStages(ctx)
	p.prune(ctx, kinds, needed)
	slices.SortStableFunc(p.result.Failures, func(a, b Failure) int { return compareRefs(a.Ref, b.Ref) })
	slices.SortFunc(p.result.Leftovers, func(a, b *Live) int { return compareRefs(a.Ref, b.Ref) })
	return &p.result
}

func (p *pass) kindOf(object *Object) v1alpha1.AppliedKind {
	kind := v1alpha1.AppliedKind{Group: object.ref.Group, Kind: object.ref.Kind}
	if p.cluster.options.PerNamespace {
		kind.Namespace = object.ref.Namespace
	}
	return kind
}

func (p *pass) record(ctx context.Context, kinds []v1alpha1.AppliedKind) error {
	if p.Record == nil || slices.Equal(kinds, p.Recorded) && (!p.state.hasRecorded || slices.Equal(kinds, p.state.recorded)) {
		return nil
	}
	if err := p.Record(ctx, kinds); err != nil {
		return fmt.Errorf("recording the kinds in use: %w", err)
	}
	p.Recorded, p.state.recorded, p.state.hasRecorded = kinds, kinds, true
	return nil
}

func (p *pass) source(gvk schema.GroupVersionKind, namespace string) source {
	key := watchKey{gvk, namespace}
	s, known := p.sources[key]
	if !known {
		s.watch = p.cluster.follow(p.Scope, key, p.Notify)
		s.resource, s.err = s.start()
		p.sources[key] = s
	}
	return s
}

func (p *pass) applyStages(ctx context.Context) {
	stages := map[int][]*Object{}
	for _, object := range p.Objects {
		stages[object.handling.Stage] = append(stages[object.handling.Stage], object)
	}
	for _, stage := range slices.Sorted(maps.Keys(stages)) {
		blocked := p.blocked()
		var writes []func()
		for _, object := range stages[stage] {
			if w := p.prepare(object, blocked); w != nil {
				writes = append(writes, func() { w.run(ctx) })
			}
		}
		p.together(writes)
	}
}

func (p *pass) blocked() bool {
	return !p.Independent && len(p.result.Failures)+len(p.result.Waiting) > 0
}

// prepare returns the write that an object needs, or nil if it has dealt with the object.
func (p *pass) prepare(object *Object, blocked bool) *write {
	s := p.source(object.gvk(), p.kindOf(object).Namespace)
	if s.err == nil && !s.resource.Namespaced && object.ref.Namespace != "" {
		object = object.In("")
	}
	ref := object.ref
	_, twice := p.wanted[ref]
	p.wanted[ref] = false
	unmet := slices.ContainsFunc(object.handling.Needs, func(need Ref) bool { return !p.wanted[need] })
	e := s.store.get(ref)
	switch {
	case twice:
		p.fail(ref, object.owner, errors.New("it is wanted twice; rename or drop one"))
	case !p.Scope.holds(object.owner, ref):
		p.fail(ref, object.owner, errors.New("it is outside the scope of its set"))
	case s.err == nil && e.current(object):
		p.placed(e.live, nil)
	case blocked || unmet:
		p.wait(ref)
	case p.dryRun && errors.Is(s.err, ErrNotServed) && p.wantsKind("CustomResourceDefinition"):
		p.newWrite(object, s).predict()
	case s.err != nil:
		p.fail(ref, object.owner, s.err)
	case s.resource.Namespaced && ref.Namespace == "":
		p.fail(ref, object.owner, errors.New("it needs a namespace"))
	default:
		return p.newWrite(object, s)
	}
	return nil
}

// current is the fast path: the very version that is stored was found in place before.
func (e entry) current(object *Object) bool {
	return e.live != nil && e.live == e.verified && e.digest == object.digest && e.live.Owner == object.owner && !e.missing && !e.deleted
}

func (p *pass) wantsKind(kind string) bool {
	return slices.ContainsFunc(p.Objects, func(object *Object) bool { return object.ref.Kind == kind })
}

// together runs the jobs, within the cluster's bound on writes in flight.
func (p *pass) together(jobs []func()) {
	var group sync.WaitGroup
	for i, job := range jobs {
		p.cluster.writes <- struct{}{}
		run := func() {
			defer func() { <-p.cluster.writes }()
			job()
		}
		if i == len(jobs)-1 {
			run()
		} else {
			group.Go(run)
		}
	}
	group.Wait()
}

func (p *pass) placed(live *Live, change *Change) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wanted[live.Ref] = true
	p.result.Objects = append(p.result.Objects, live)
	if change != nil {
		p.result.Changes = append(p.result.Changes, *change)
	}
}

func (p *pass) wait(ref Ref) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.result.Waiting = append(p.result.Waiting, ref)
}

func (p *pass) fail(ref Ref, owner Owner, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.result.Failures = append(p.result.Failures, Failure{Ref: ref, Owner: owner, Err: err})
}

func sortedKinds(kinds []v1alpha1.AppliedKind) []v1alpha1.AppliedKind {
	slices.SortFunc(kinds, func(a, b v1alpha1.AppliedKind) int {
		return cmp.Or(strings.Compare(a.Group, b.Group), strings.Compare(a.Kind, b.Kind), strings.Compare(a.Namespace, b.Namespace))
	})
	return slices.Compact(kinds)
}

func compareRefs(a, b Ref) int {
	return cmp.Or(strings.Compare(a.Kind, b.Kind), strings.Compare(a.Group, b.Group),
		strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
}
