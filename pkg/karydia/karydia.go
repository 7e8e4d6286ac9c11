// Package karydia converts karydia's config and network policy templates to Plinth's objects.
package karydia

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/baseline"
)

// GroupVersion is karydia's API.
var GroupVersion = schema.GroupVersion{Group: "karydia.gardener.cloud", Version: "v1alpha1"}

// The kinds of that API, and the name of the config that karydia follows unless told otherwise.
const (
	ConfigKind    = "KarydiaConfig"
	TemplateKind  = "KarydiaNetworkPolicy"
	DefaultConfig = "karydia-config"
)

const (
	choiceAnnotation = "karydia.gardener.cloud/networkPolicy"
	// nameLabel is what karydia's installer puts on kube-system, for its templates to select.
	nameLabel = "karydia.gardener.cloud/name"
)

// successors are the presets that do the jobs of the templates that karydia ships, without their holes.
var successors = map[string]v1alpha1.Preset{
	"karydia-default-network-policy-l1": v1alpha1.PresetBlockMetadata,
	"karydia-default-network-policy-l2": v1alpha1.PresetNoInternet,
	"karydia-default-network-policy-l3": v1alpha1.PresetOwnNamespace,
}

// Claims reports whether an object is karydia's, or a Namespace that chooses among its templates.
func Claims(object *unstructured.Unstructured) bool {
	_, chooses := object.GetAnnotations()[choiceAnnotation]
	return object.GroupVersionKind().Group == GroupVersion.Group || chooses && object.GetKind() == "Namespace"
}

// Options holds what karydia takes from its flags.
type Options struct {
	// Config is --config: the one to follow, if there are several.
	Config string
	// Excludes is --default-network-policy-excludes. Empty means kube-system.
	Excludes []string
}

// Conversion is the result of Convert.
type Conversion struct {
	Objects []runtime.Object
	// LeftOut has a line for each thing that was not carried over.
	LeftOut []string
	// Advice is what else to know before applying the objects.
	Advice []string
}

func (c *Conversion) leaveOut(format string, args ...any) {
	c.LeftOut = append(c.LeftOut, fmt.Sprintf(format, args...))
}

// Convert takes the objects that Claims accepts.
func Convert(objects []*unstructured.Unstructured, options Options) (*Conversion, error) {
	c := &Conversion{}
	byKind := map[string]map[string]*unstructured.Unstructured{ConfigKind: {}, TemplateKind: {}, "Namespace": {}}
	for _, object := range objects {
		if named, known := byKind[object.GetKind()]; !known {
			c.leaveOut("%s %s: Plinth has nothing of this kind", object.GetKind(), object.GetName())
		} else if named[object.GetName()] != nil {
			return nil, fmt.Errorf("%s %s is given twice; drop one", object.GetKind(), object.GetName())
		} else {
			named[object.GetName()] = object
		}
	}
	defaults, enforce, err := c.readConfig(byKind[ConfigKind], options.Config)
	if err != nil {
		return nil, err
	}
	converted := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(byKind[TemplateKind])) {
		if err := c.convertTemplate(byKind[TemplateKind][name], slices.Contains(defaults, name)); err != nil {
			c.leaveOut("%s %s: %v", TemplateKind, name, err)
		} else {
			converted[name] = true
		}
	}
	for _, name := range defaults {
		if !converted[name] {
			c.leaveOut("the config's default %q: there is no such valid template in the input, so namespaces will not get it", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byKind["Namespace"])) {
		c.convertChoice(byKind["Namespace"][name], converted)
	}
	if err := c.convertSettings(enforce, options.Excludes); err != nil {
		return nil, err
	}
	c.Advice = append(c.Advice, "karydia leaves its NetworkPolicies behind when it is uninstalled; delete them once the baselines are Ready, or they will widen any stricter baseline")
	return c, nil
}

func (c *Conversion) readConfig(configs map[string]*unstructured.Unstructured, followed string) (defaults []string, enforce bool, err error) {
	names := slices.Sorted(maps.Keys(configs))
	switch {
	case len(names) == 0:
		c.leaveOut("which templates are the default: the input has no %s, so the baselines are offered and select no namespace", ConfigKind)
		return nil, false, nil
	case len(names) == 1 && followed == DefaultConfig:
		followed = names[0]
	case configs[followed] == nil:
		return nil, false, fmt.Errorf("there is no %s named %s; choose among %s with --karydia-config", ConfigKind, followed, strings.Join(names, ", "))
	}
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == followed }) {
		c.leaveOut("%s %s: karydia follows only %s", ConfigKind, name, followed)
	}
	spec, _ := configs[followed].Object["spec"].(map[string]any)
	for _, field := range slices.Sorted(maps.Keys(spec)) {
		ok := true
		switch value := spec[field]; {
		case value == nil:
		case field == "enforcement":
			enforce, ok = value.(bool)
		case field == "networkPolicies":
			var list string
			list, ok = value.(string)
			defaults = baseline.SplitNames(list)
		case field == "automountServiceAccountToken" || field == "seccompProfile" || field == "podSecurityContext":
			c.leaveOut("%s %s: spec.%s is for karydia's pod webhook; use Pod Security admission or a MutatingAdmissionPolicy", ConfigKind, followed, field)
		default:
			c.leaveOut("%s %s: spec.%s is not a field that Plinth knows", ConfigKind, followed, field)
		}
		if !ok {
			return nil, false, fmt.Errorf("%s %s: spec.enforcement must be true or false, and spec.networkPolicies one string of names joined by ;", ConfigKind, followed)
		}
	}
	if len(defaults) == 0 {
		c.leaveOut("%s %s names no default in spec.networkPolicies, so the baselines are offered and select no namespace", ConfigKind, followed)
	}
	return defaults, enforce, nil
}

// convertTemplate offers every template, as karydia does.
func (c *Conversion) convertTemplate(template *unstructured.Unstructured, isDefault bool) error {
	name := template.GetName()
	if len(name) > apply.MaxOwnerName || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("a baseline needs a valid name of at most %d characters", apply.MaxOwnerName)
	}
	spec, ok := template.Object["spec"].(map[string]any)
	if !ok {
		return errors.New("it has no spec")
	}
	policy := &networkingv1.NetworkPolicySpec{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(spec, policy, true); err != nil {
		return fmt.Errorf("its spec is not that of a NetworkPolicy: %w", err)
	}
	for _, rule := range policy.Ingress {
		useStandardLabel(rule.From)
	}
	for _, rule := range policy.Egress {
		useStandardLabel(rule.To)
	}
	if err := baseline.Validate(policy); err != nil {
		return err
	}
	converted := &v1alpha1.NetworkBaseline{Spec: v1alpha1.NetworkBaselineSpec{Offered: true, Policy: policy}}
	converted.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(baseline.Kind))
	if converted.Name = name; isDefault {
		converted.Spec.NamespaceSelector = &v1alpha1.Selector{}
	}
	c.Objects = append(c.Objects, converted)
	if preset, shipped := successors[name]; shipped {
		c.Advice = append(c.Advice, fmt.Sprintf("%s was carried over as it is; preset %s does its job for IPv6 too, and opens DNS only to the cluster's own", name, preset))
	}
	return nil
}

// useStandardLabel keeps a selector working once karydia's label is gone from kube-system. A test for the
// label's presence means a test for kube-system, the only namespace that has it.
func useStandardLabel(peers []networkingv1.NetworkPolicyPeer) {
	for _, peer := range peers {
		selector := peer.NamespaceSelector
		if selector == nil {
			continue
		}
		if value, selects := selector.MatchLabels[nameLabel]; selects {
			delete(selector.MatchLabels, nameLabel)
			selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{Key: nameLabel, Operator: metav1.LabelSelectorOpIn, Values: []string{value}})
		}
		for i := range selector.MatchExpressions {
			r := &selector.MatchExpressions[i]
			if r.Key != nameLabel {
				continue
			}
			switch r.Key = corev1.LabelMetadataName; r.Operator {
			case metav1.LabelSelectorOpExists:
				r.Operator, r.Values = metav1.LabelSelectorOpIn, []string{metav1.NamespaceSystem}
			case metav1.LabelSelectorOpDoesNotExist:
				r.Operator, r.Values = metav1.LabelSelectorOpNotIn, []string{metav1.NamespaceSystem}
			}
		}
	}
}

// convertChoice prints a command rather than a Namespace, which, if applied, could drop others' labels.
func (c *Conversion) convertChoice(namespace *unstructured.Unstructured, converted map[string]bool) {
	name, choice := namespace.GetName(), baseline.SplitNames(namespace.GetAnnotations()[choiceAnnotation])
	switch wrong := slices.IndexFunc(choice, func(template string) bool { return !converted[template] }); {
	case len(validation.IsDNS1123Label(name)) > 0:
		c.leaveOut("Namespace %q: that is not a namespace's name", name)
	case len(choice) == 0:
		c.leaveOut("Namespace %s opts out with an empty annotation; it will get the defaults unless you add it to --karydia-excludes", name)
	case wrong >= 0:
		c.leaveOut("Namespace %s chooses %q, which was not converted; it will get the defaults", name, choice[wrong])
	default:
		c.leaveOut("Namespace %s chooses its templates; run: kubectl annotate namespace %s %s=%s", name, name, baseline.ChoiceAnnotation, strings.Join(choice, ","))
	}
}

func (c *Conversion) convertSettings(enforce bool, excludes []string) error {
	config := &v1alpha1.ClusterConfig{}
	network := &config.Spec.Network
	network.Enforce, network.IncludeKubeSystem = enforce, len(excludes) > 0 && !slices.Contains(excludes, metav1.NamespaceSystem)
	for _, name := range excludes {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return fmt.Errorf("--karydia-excludes: %q is not a namespace's name", name)
		}
		if name != metav1.NamespaceSystem {
			network.ExcludeNamespaces = append(network.ExcludeNamespaces, v1alpha1.NamespaceName(name))
		}
	}
	if enforce || len(network.ExcludeNamespaces) > 0 {
		config.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("ClusterConfig"))
		config.Name = v1alpha1.ClusterConfigName
		c.Objects = append(c.Objects, config)
		c.Advice = append(c.Advice, "the ClusterConfig holds only spec.network; if you keep one of your own, merge it into that")
	}
	return nil
}
