package apply

import (
	"context"
	"errors"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

// leftover is an object that must go.
type leftover struct {
	entry
	source source
}

// prune removes what is not wanted, and then takes the kinds that are gone off the record.
func (p *pass) prune(ctx context.Context, kinds []v1alpha1.AppliedKind, needed map[v1alpha1.AppliedKind]bool) {
	stages := map[int][]leftover{}
	watches := map[*watch]bool{}
	var inUse []v1alpha1.AppliedKind
	for _, kind := range kinds {
		s := p.sourceOf(kind)
		// A kind that is not served has no objects. Wanted objects have reported their own failures.
		unknown := s.err != nil && !errors.Is(s.err, ErrNotServed)
		if unknown && !needed[kind] {
			p.fail(Ref{GroupKind: s.gvk.GroupKind()}, Owner{}, s.err)
		}
		if occupied := p.sortOut(s, stages); occupied || unknown || needed[kind] || p.Record == nil || !p.confirmEmpty(ctx, s) {
			inUse = append(inUse, kind)
			watches[s.watch] = true
		}
	}
	p.removeStages(context.WithValue(ctx, userKey{}, p.As), stages)
	if err := p.record(ctx, inUse); err != nil {
		p.fail(Ref{}, Owner{}, err)
	}
	for key, s := range p.sources {
		if key.gvk.Version != "" {
			watches[s.watch] = watches[s.watch] || needed[v1alpha1.AppliedKind{Group: key.gvk.Group, Kind: key.gvk.Kind, Namespace: key.namespace}]
		}
	}
	p.cluster.unfollow(p.Scope, watches)
}

// sourceOf returns a watch of the kind in any version, since all show the same objects. It prefers one
// that is there already.
func (p *pass) sourceOf(kind v1alpha1.AppliedKind) source {
	gvk := schema.GroupVersionKind{Group: kind.Group, Kind: kind.Kind}
	var versions []string
	p.cluster.mu.RLock()
	for key := range p.cluster.watches {
		if key.gvk.GroupKind() == gvk.GroupKind() && key.namespace == kind.Namespace && key.gvk.Version != "" {
			versions = append(versions, key.gvk.Version)
		}
	}
	p.cluster.mu.RUnlock()
	slices.Sort(versions)
	for _, version := range versions {
		if s := p.source(gvk.GroupKind().WithVersion(version), kind.Namespace); !errors.Is(s.err, ErrNotServed) {
			return s
		}
	}
	return p.source(gvk, kind.Namespace)
}

// sortOut files the scope's unwanted objects of one kind, and reports whether any keeps the kind in use.
func (p *pass) sortOut(s source, stages map[int][]leftover) (occupied bool) {
	for _, e := range s.store.in(p.Scope) {
		if p.wants(e.live.Ref) {
			continue
		}
		switch {
		case e.live.kept:
			p.result.Kept = append(p.result.Kept, e.live)
			continue
		case p.Spare != nil && p.Spare(e.live):
			if !e.missing {
				p.result.Spared = append(p.result.Spared, e.live)
			}
		default:
			stages[e.live.stage()] = append(stages[e.live.stage()], leftover{e, s})
		}
		occupied = true
	}
	return occupied
}

func (p *pass) wants(ref Ref) bool {
	if _, wanted := p.wanted[ref]; wanted || ref.Namespace != "" {
		return wanted
	}
	// A wanted object keeps a needless namespace if the cluster could not be asked about its version.
	return slices.ContainsFunc(p.Objects, func(o *Object) bool { return o.ref.GroupKind == ref.GroupKind && o.ref.Name == ref.Name })
}

// confirmEmpty asks the cluster itself, since a create whose answer was lost may not have reached the
// watch yet.
func (p *pass) confirmEmpty(ctx context.Context, s source) bool {
	if s.err != nil {
		return true
	}
	objects, _, err := s.list(ctx, s.resource)
	if err != nil {
		p.fail(Ref{GroupKind: s.gvk.GroupKind()}, Owner{}, err)
		return false
	}
	before := len(p.result.Leftovers)
	for _, live := range objects {
		if p.Scope.holds(live.Owner, live.Ref) && !live.kept {
			p.result.Leftovers = append(p.result.Leftovers, live)
		}
	}
	return len(p.result.Leftovers) == before
}

// removeStages starts on a stage only when the one after it is seen gone.
func (p *pass) removeStages(ctx context.Context, stages map[int][]leftover) {
	blocked := p.blocked()
	for _, stage := range slices.Backward(slices.Sorted(maps.Keys(stages))) {
		var jobs []func()
		before := len(p.result.Leftovers)
		for _, l := range stages[stage] {
			if going := !l.missing && (l.deleted || l.live.Meta.DeletionTimestamp != nil); blocked || going || l.source.err != nil {
				p.result.Leftovers = append(p.result.Leftovers, l.live)
			} else {
				jobs = append(jobs, func() { p.remove(ctx, l) })
			}
		}
		p.together(jobs)
		blocked = blocked || !p.Independent && len(p.result.Leftovers) > before
	}
}

func (p *pass) remove(ctx context.Context, l leftover) {
	action, do := Deleted, p.delete
	if p.Orphan {
		action, do = Orphaned, p.orphan
	}
	existed, err := do(ctx, l.source, l.live)
	if err != nil {
		p.fail(l.live.Ref, l.live.Owner, redact(l.live.Ref, err))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if existed {
		p.result.Changes = append(p.result.Changes, Change{Ref: l.live.Ref, Owner: l.live.Owner, Action: action, Before: l.live})
	}
	if err != nil || existed && action == Deleted && !p.dryRun {
		p.result.Leftovers = append(p.result.Leftovers, l.live)
	}
}

// delete deletes that very object, and reports whether it was still there.
func (p *pass) delete(ctx context.Context, s source, live *Live) (existed bool, err error) {
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &live.Meta.UID}, PropagationPolicy: new(metav1.DeletePropagationBackground)}
	if p.Foreground {
		options.PropagationPolicy = new(metav1.DeletePropagationForeground)
	}
	if p.dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	data, err := json.Marshal(options)
	if err != nil {
		return false, err
	}
	before := entry{live: live, missing: s.store.get(live.Ref).missing}
	_, err = send(ctx, s.resource.at(p.cluster.client.Delete(), live.Ref.Namespace).Name(live.Ref.Name).
		SetHeader("Content-Type", "application/json").Body(data))
	// A conflict is another object under the same name.
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		s.store.forget(live)
		return false, nil
	}
	if err == nil && !p.dryRun {
		s.store.deleting(before)
	}
	return err == nil, err
}

// orphan takes the marks and the proof off an object, so that no later owner of the same name prunes it.
func (p *pass) orphan(ctx context.Context, s source, live *Live) (existed bool, err error) {
	data, err := send(ctx, s.resource.at(p.cluster.client.Get(), live.Ref.Namespace).Name(live.Ref.Name))
	if err != nil && !apierrors.IsNotFound(err) {
		return false, err
	}
	if err == nil {
		now, err := s.parse(s.resource, data)
		if err != nil {
			return false, err
		}
		if existed = now.Meta.UID == live.Meta.UID; existed && !p.dryRun {
			if err := p.disown(ctx, s, now); err != nil {
				return false, err
			}
		}
	}
	if !p.dryRun {
		s.store.forget(live)
	}
	return existed, nil
}

func (p *pass) disown(ctx context.Context, s source, live *Live) error {
	// A list with one empty entry is how a client clears the records; an empty list changes nothing.
	records := slices.DeleteFunc(slices.Clone(live.Meta.ManagedFields), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == live.proven.manager(live.Ref)
	})
	if len(records) == 0 {
		records = []metav1.ManagedFieldsEntry{{}}
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{
		"resourceVersion": live.Meta.ResourceVersion, "managedFields": records,
		"labels":      map[string]*string{Label: nil},
		"annotations": map[string]*string{OwnerAnnotation: nil, digestAnnotation: nil, stageAnnotation: nil, keepAnnotation: nil},
	}})
	if err != nil {
		return err
	}
	_, err = send(ctx, s.resource.at(p.cluster.client.Patch(types.MergePatchType), live.Ref.Namespace).Name(live.Ref.Name).Body(patch))
	return err
}
