// Package propagation plans what a Propagation copies: which objects it selects, what they may refer to,
// what their copies look like, and whether a cluster's trust lets them travel.
package propagation

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/member"
)

// OwnerKind is the kind of a Propagation's apply.Owner.
const OwnerKind = "Propagation"

// Hub is where a Propagation is planned.
type Hub struct {
	ID member.Hub
	// Namespace is Plinth's own. It holds the members' kubeconfigs, so nothing travels from it or to it.
	Namespace string
}

// Plan is a valid Propagation. It is immutable.
type Plan struct {
	hub       Hub
	owner     apply.Owner
	spec      *v1alpha1.PropagationSpec
	rules     []*rule
	referable labels.Selector
	overrides []override
}

// rule is one of the resources.
type rule struct {
	v1alpha1.PropagatedResource
	gvk schema.GroupVersionKind
	// namespaces is nil without a namespaceSelector.
	objects, namespaces labels.Selector
	references          []referenceRule
	omit                []path
}

// Compile checks a Propagation. The error names the field.
func Compile(p *v1alpha1.Propagation, hub Hub) (*Plan, error) {
	spec := &p.Spec
	plan := &Plan{hub: hub, owner: apply.Owner{Kind: OwnerKind, Name: p.Name}, spec: spec}
	_, err := spec.ClusterSelector.Compile()
	if err != nil {
		return nil, fmt.Errorf("clusterSelector: %w", err)
	}
	referable := cmp.Or(spec.Referable.Secrets, &v1alpha1.Selector{MatchLabels: map[string]v1alpha1.LabelValue{v1alpha1.ReferableLabel: "true"}})
	if plan.referable, err = referable.Compile(); err != nil {
		return nil, fmt.Errorf("referable.secrets: %w", err)
	}
	for i, resource := range Resources(spec) {
		r, err := plan.compileRule(resource)
		if err != nil {
			return nil, fmt.Errorf("resources[%d] (%s): %w", i, resource.Kind, err)
		}
		plan.rules = append(plan.rules, r)
	}
	if !spec.Mapping.Unique && slices.ContainsFunc(plan.rules, func(r *rule) bool { return len(r.references) > 0 }) && plan.mergesNamespaces() {
		return nil, errors.New("mapping: several namespaces can become one, where a reference could reach another's copy; set mapping.unique")
	}
	for i, given := range spec.Overrides {
		o, err := compileOverride(given)
		if err != nil {
			return nil, fmt.Errorf("overrides[%d]: %w", i, err)
		}
		plan.overrides = append(plan.overrides, o)
	}
	return plan, nil
}

// Resources returns a spec's resources and then its preset's, each with its direction.
func Resources(spec *v1alpha1.PropagationSpec) []v1alpha1.PropagatedResource {
	resources := slices.Concat(spec.Resources, presets[spec.Preset])
	for i := range resources {
		resources[i].Direction = cmp.Or(resources[i].Direction, v1alpha1.Push)
	}
	return resources
}

// Selects reports whether a spec has objects travel in a direction between the hub and a cluster.
func Selects(spec *v1alpha1.PropagationSpec, cluster *v1alpha1.MemberCluster, direction v1alpha1.Direction) bool {
	selector, err := spec.ClusterSelector.Compile()
	return err == nil && selector.Matches(labels.Set(cluster.Labels)) && cluster.DeletionTimestamp == nil &&
		slices.ContainsFunc(Resources(spec), func(r v1alpha1.PropagatedResource) bool { return r.Direction == direction })
}

func (p *Plan) compileRule(resource v1alpha1.PropagatedResource) (r *rule, err error) {
	r = &rule{PropagatedResource: resource, gvk: schema.FromAPIVersionAndKind(resource.APIVersion, resource.Kind), objects: labels.Everything()}
	switch kind := r.gvk.GroupKind(); {
	case string(r.Namespace) == p.hub.Namespace:
		return nil, fmt.Errorf("nothing travels from Plinth's own namespace, %s", p.hub.Namespace)
	case r.Direction == v1alpha1.Pull && !isCustom(kind) && !isReferable(kind):
		return nil, errors.New("only ConfigMaps, Secrets and custom resources can be pulled: this kind would let a member govern the hub, or run on it")
	case r.Status == v1alpha1.StatusAlways && governs(kind):
		return nil, errors.New("the status of this kind never comes back, since it would let a member govern the hub")
	case isReferable(kind) && len(r.References) > 0:
		return nil, errors.New("a ConfigMap or a Secret cannot have references")
	}
	if r.Selector != nil {
		if r.objects, err = r.Selector.Compile(); err != nil {
			return nil, fmt.Errorf("selector: %w", err)
		}
	}
	if r.NamespaceSelector != nil {
		if r.namespaces, err = r.NamespaceSelector.Compile(); err != nil {
			return nil, fmt.Errorf("namespaceSelector: %w", err)
		}
	}
	for _, reference := range r.References {
		at, err := parsePath(reference.Path)
		if err != nil {
			return nil, fmt.Errorf("references: %w", err)
		}
		// A field that is rewritten twice would end up naming an object that nobody checked.
		if slices.ContainsFunc(r.references, func(other referenceRule) bool { return overlap(at, other.path) }) {
			return nil, fmt.Errorf("references: %q names a field that another reference does", reference.Path)
		}
		r.references = append(r.references, referenceRule{FieldReference: reference, path: at})
	}
	for _, text := range r.Omit {
		at, err := parsePath(text)
		if err == nil && at[len(at)-1] == each {
			err = fmt.Errorf("%q must end in a field, not in [*]", text)
		}
		if err != nil {
			return nil, fmt.Errorf("omit: %w", err)
		}
		r.omit = append(r.omit, at)
	}
	return r, nil
}

func overlap(a, b path) bool {
	n := min(len(a), len(b))
	return slices.Equal(a[:n], b[:n])
}

// mergesNamespaces reports whether copies from two namespaces may land in one.
func (p *Plan) mergesNamespaces() bool {
	sources := slices.Clone(p.spec.Referable.Namespaces)
	for _, r := range p.rules {
		if r.namespaces != nil && (p.spec.Mapping.Namespace != "" || len(p.spec.Mapping.Namespaces) > 0) {
			return true
		} else if r.Namespace != "" {
			sources = append(sources, r.Namespace)
		}
	}
	from := map[string]v1alpha1.NamespaceName{}
	for _, source := range sources {
		to := p.namespaceFor(string(source))
		if other, taken := from[to]; taken && other != source {
			return true
		}
		from[to] = source
	}
	return false
}

// isCustom reports whether a kind is neither Kubernetes' nor Plinth's.
func isCustom(kind schema.GroupKind) bool {
	return strings.Contains(kind.Group, ".") && !strings.HasSuffix(kind.Group, ".k8s.io") && !governs(kind)
}

// governs reports whether objects of a kind decide who may do what in a cluster, or whom it trusts.
func governs(kind schema.GroupKind) bool {
	group, builtin := strings.CutSuffix(kind.Group, ".k8s.io")
	return kind.Group == v1alpha1.GroupVersion.Group ||
		kind.Group == "" && slices.Contains([]string{"Namespace", "Node", "PersistentVolume", "ServiceAccount"}, kind.Kind) ||
		builtin && slices.Contains([]string{"admissionregistration", "apiextensions", "apiregistration", "certificates", "flowcontrol.apiserver", "rbac.authorization"}, group)
}
