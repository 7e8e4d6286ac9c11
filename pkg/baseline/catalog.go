// Package baseline decides which NetworkBaselines a namespace gets, what their policies are, and what
// widens them. It is pure: the aggregator and `plinth explain namespace` both ask it.
package baseline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/quarantine"
)

const (
	// Kind is the kind of the policies' owners.
	Kind = "NetworkBaseline"
	// ChoiceAnnotation, on a Namespace, names the baselines that it wants in place of those that select it.
	ChoiceAnnotation = "plinth.dev/network-baselines"
	// ChosenAnnotation is "true" on a policy that its namespace chose.
	ChosenAnnotation = "plinth.dev/chosen-by-namespace"
	// ReadyAnnotation holds a Namespace's own UID once it has had its baselines, so that a copy of the
	// Namespace is not ready. It is set only while new namespaces are held.
	ReadyAnnotation = "plinth.dev/network-baselines-ready"
	// HoldPolicy names the admission policy, and its binding, that refuses pods until then.
	HoldPolicy = "plinth-hold-new-namespaces"
)

// PolicyName returns the name of a baseline's NetworkPolicy.
func PolicyName(baseline string) string { return "plinth-" + baseline }

// Settings is what bears on every baseline.
type Settings struct {
	Network v1alpha1.NetworkConfig
	// Namespace is Plinth's own.
	Namespace string
	// Quarantine keeps quarantined pods out of the peers that the policies allow.
	Quarantine bool
}

// Baseline is a NetworkBaseline as it is in force.
type Baseline struct {
	Name       string
	Generation int64
	// Invalid says what is wrong with the object's spec, if anything.
	Invalid error
	// Applied is that spec if it is valid, else the last that was, else nil.
	Applied *v1alpha1.NetworkBaselineSpec
	// Policy is nil if Applied is.
	Policy *networkingv1.NetworkPolicySpec

	offered, required  bool
	selector, excluder labels.Selector
	excluded           sets.Set[v1alpha1.NamespaceName]
}

// Catalog holds the baselines in force. It is immutable.
type Catalog struct {
	// Baselines are sorted by name.
	Baselines []*Baseline
	settings  Settings
	excluded  sets.Set[v1alpha1.NamespaceName]
}

// NewCatalog leaves out the objects that are being deleted.
func NewCatalog(objects []v1alpha1.NetworkBaseline, settings Settings) *Catalog {
	c := &Catalog{settings: settings, excluded: sets.New(settings.Network.ExcludeNamespaces...)}
	for i := range objects {
		object := &objects[i]
		if object.DeletionTimestamp != nil {
			continue
		}
		b, err := compile(&object.Spec, settings)
		if err != nil && object.Status.Applied != nil {
			b, _ = compile(object.Status.Applied, settings) // If that fails too, b has no policy.
		}
		b.Name, b.Generation, b.Invalid = object.Name, object.Generation, err
		c.Baselines = append(c.Baselines, b)
	}
	slices.SortFunc(c.Baselines, func(a, b *Baseline) int { return strings.Compare(a.Name, b.Name) })
	return c
}

// Get returns a baseline, or nil.
func (c *Catalog) Get(name string) *Baseline {
	i, found := slices.BinarySearchFunc(c.Baselines, name, func(b *Baseline, name string) int { return cmp.Compare(b.Name, name) })
	if !found {
		return nil
	}
	return c.Baselines[i]
}

// compile returns, even with an error, as much as says which namespaces the baseline was meant for.
func compile(spec *v1alpha1.NetworkBaselineSpec, settings Settings) (*Baseline, error) {
	b := &Baseline{
		offered: spec.Offered, required: spec.Required, excluded: sets.New(spec.ExcludeNamespaces...),
		selector: labels.Nothing(), excluder: labels.Nothing(),
	}
	if spec.NamespaceSelector != nil {
		selector, err := spec.NamespaceSelector.Compile()
		if err != nil {
			return b, fmt.Errorf("spec.namespaceSelector: %w", err)
		}
		b.selector = selector
	}
	if spec.ExcludeSelector != nil {
		excluder, err := spec.ExcludeSelector.Compile()
		if err != nil {
			return b, fmt.Errorf("spec.excludeSelector: %w", err)
		}
		b.excluder = excluder
	}
	policy := spec.Policy.DeepCopy()
	if policy == nil {
		if policy = preset(spec.Preset, settings); policy == nil {
			return b, fmt.Errorf("spec.preset: there is no preset %q", spec.Preset)
		}
	}
	if err := Validate(policy); err != nil {
		return b, err
	}
	fillDefaults(policy)
	if settings.Quarantine {
		quarantine.Exclude(policy)
	}
	b.Applied, b.Policy = spec, policy
	return b, nil
}

// Excludes says why a namespace gets no baseline at all, or returns "".
func (c *Catalog) Excludes(namespace string) string {
	switch {
	case namespace == c.settings.Namespace:
		return "it is Plinth's own, where nothing may cut the agents off from the aggregator"
	case c.excluded.Has(v1alpha1.NamespaceName(namespace)):
		return "it is in the ClusterConfig's network.excludeNamespaces"
	case namespace == metav1.NamespaceSystem && !c.settings.Network.IncludeKubeSystem:
		return "kube-system is excluded unless the ClusterConfig sets network.includeKubeSystem"
	}
	return ""
}
