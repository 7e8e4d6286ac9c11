package propagation

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/member"
)

// The stages of the copies.
const (
	containerStage = iota - 1
	referableStage
	otherStage
)

// Copy is what another cluster must hold of a source.
type Copy struct {
	Source *Source
	Object *apply.Object
	err    error
}

// Copies is a Selection as one cluster gets it. It is immutable.
type Copies struct {
	*Selection
	// Wanted is in the order of the sources.
	Wanted []*Copy
	// Unrendered says why some sources have no copy.
	Unrendered []Refusal

	bySource map[*Source]*Copy
}

// Renderer makes copies. Clusters to which the same overrides apply share theirs, and a source is rendered
// again only when it changes. The zero value is ready for concurrent use.
type Renderer struct {
	mu   sync.Mutex
	plan *Plan
	// variants holds the last result for each set of overrides.
	variants map[string]*Copies
}

// Render returns the copies of a selection that travel in a direction between the hub and a cluster. A
// Renderer that pulls must serve that one cluster.
func (r *Renderer) Render(s *Selection, cluster *v1alpha1.MemberCluster, direction v1alpha1.Direction) *Copies {
	var origin string
	if direction == v1alpha1.Pull {
		origin = cluster.Name
	}
	var overrides []int
	for i := range s.plan.overrides {
		if s.plan.overrides[i].covers(cluster) {
			overrides = append(overrides, i)
		}
	}
	variant := fmt.Sprint(overrides)

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.plan != s.plan {
		r.plan, r.variants = s.plan, map[string]*Copies{}
	}
	last := r.variants[variant]
	if last == nil {
		last = &Copies{}
	} else if last.Selection == s {
		return last
	}
	copies := &Copies{Selection: s, bySource: make(map[*Source]*Copy, len(s.Sources))}
	for _, source := range s.Sources {
		c := last.bySource[source]
		if c == nil {
			c = &Copy{Source: source}
			c.Object, c.err = s.plan.render(source, origin, overrides)
		}
		copies.bySource[source] = c
	}
	copies.sortOut()
	r.variants[variant] = copies
	return copies
}

// sortOut gives each name to its oldest source. What refers to a loser goes without too, since its
// reference would reach the winner.
func (c *Copies) sortOut() {
	taken, lost := make(map[apply.Ref]apply.Ref, len(c.Sources)), map[apply.Ref]error{}
	for _, source := range c.Sources {
		made := c.bySource[source]
		if made.err != nil {
			lost[source.Ref] = made.err
		} else if first, clash := taken[made.Object.Ref()]; clash {
			lost[source.Ref] = fmt.Errorf("its copy would be %s, as that of %s is; set mapping.unique", made.Object.Ref(), first)
		} else {
			taken[made.Object.Ref()] = source.Ref
		}
	}
	for _, source := range c.Sources {
		err := lost[source.Ref]
		if i := slices.IndexFunc(source.needs, func(need apply.Ref) bool { return lost[need] != nil }); err == nil && i >= 0 {
			err = fmt.Errorf("it refers to %s: %w", source.needs[i], lost[source.needs[i]])
		}
		if err != nil {
			c.Unrendered = append(c.Unrendered, Refusal{source.Ref, err})
		} else {
			c.Wanted = append(c.Wanted, c.bySource[source])
		}
	}
}

// KeepOut returns an error if a copy would be in, or be, a namespace of Plinth's.
func KeepOut(to apply.Ref, namespace string) error {
	if namespace != "" && (to.Namespace == namespace || to.GroupKind == namespaceKind && to.Name == namespace) {
		return fmt.Errorf("nothing travels to Plinth's own namespace, %s", namespace)
	}
	return nil
}

func (p *Plan) render(source *Source, origin string, overrides []int) (*apply.Object, error) {
	to := p.rename(source.Ref, origin)
	if err := errors.Join(KeepOut(to, p.hub.Namespace), KeepOut(to, member.AccountNamespace)); err != nil {
		return nil, err
	}
	if origin != "" && isReferable(to.GroupKind) && (source.Meta.Labels["owner"] == "helm" || strings.HasPrefix(to.Name, "sh.helm.release.")) {
		return nil, errors.New("a record of a Helm release is never pulled: the hub's admin would apply its manifest at the next rollback")
	}
	object := source.Unstructured()
	gvk, omitted := object.GroupVersionKind(), localFields(source, object.Object)
	delete(object.Object, "metadata")
	object.SetLabels(portable(source.Meta.Labels, origin != ""))
	object.SetAnnotations(portable(source.Meta.Annotations, origin != ""))
	if source.rule != nil {
		omitted = append(omitted, source.rule.omit...)
		if err := source.rule.rewrite(object.Object, source.Ref.Namespace, func(ref apply.Ref) apply.Ref { return p.rename(ref, origin) }); err != nil {
			return nil, err
		}
	}
	for _, field := range omitted {
		if err := field.remove(object.Object); err != nil {
			return nil, fmt.Errorf("leaving a field out: %w", err)
		}
	}
	for _, i := range overrides {
		if o := &p.overrides[i]; o.changes(source.Ref) {
			patched, err := o.apply(object.Object)
			if err != nil {
				return nil, fmt.Errorf("overrides[%d]: %w", i, err)
			}
			object.Object = patched
		}
	}

	// These come last, so that no override changes which object it is.
	object.SetGroupVersionKind(gvk)
	object.SetNamespace(to.Namespace)
	object.SetName(to.Name)
	err := unstructured.SetNestedField(object.Object, sourceMark(source.Ref), "metadata", "annotations", SourceAnnotation)
	if err == nil && origin != "" {
		err = unstructured.SetNestedField(object.Object, origin, "metadata", "labels", ClusterLabel)
	}
	if err != nil {
		return nil, fmt.Errorf("marking the copy: %w", err)
	}
	return apply.NewObject(p.owner, object, p.handling(source, origin))
}

func (p *Plan) handling(source *Source, origin string) apply.Handling {
	switch kind := source.Ref.GroupKind; {
	case kind == namespaceKind || kind == crdKind:
		// Deleting one would delete everybody's objects in it.
		return apply.Handling{Stage: containerStage, Keep: true}
	case isReferable(kind):
		// An immutable one can be brought up to date in no other way.
		return apply.Handling{Stage: referableStage, Recreate: true}
	}
	handling := apply.Handling{Stage: otherStage}
	for _, need := range source.needs {
		handling.Needs = append(handling.Needs, p.rename(need, origin))
	}
	return handling
}
