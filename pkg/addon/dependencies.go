package addon

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

// Addons holds a cluster's Addons by name.
type Addons map[string]*v1alpha1.Addon

// IsReady reports whether the aggregator has found an addon Ready under its present spec.
func IsReady(addon *v1alpha1.Addon) bool {
	ready := addon.Status.Ready()
	return ready != nil && ready.Status == metav1.ConditionTrue && ready.ObservedGeneration == addon.Generation
}

// Awaited says which dependency holds an addon back, or returns "". A circle is an error.
func (all Addons) Awaited(addon *v1alpha1.Addon) (string, error) {
	if circle := all.path(addon.Name, addon.Name, map[string]bool{}); circle != nil {
		return "", refuse(Invalid, "dependsOn goes in a circle: %s", strings.Join(circle, ", "))
	}
	for _, name := range addon.Spec.DependsOn {
		if all[name] == nil {
			return fmt.Sprintf("it depends on the addon %s, which does not exist", name), nil
		} else if !IsReady(all[name]) {
			return fmt.Sprintf("it depends on the addon %s, which is not Ready", name), nil
		}
	}
	return "", nil
}

// Dependents names the installed addons that must go before this one. In a circle none must, or none could.
func (all Addons) Dependents(name string) (dependents []string) {
	for _, other := range slices.Sorted(maps.Keys(all)) {
		if addon := all[other]; slices.Contains(addon.Spec.DependsOn, name) && len(addon.Status.Kinds) > 0 && all.path(name, other, map[string]bool{}) == nil {
			dependents = append(dependents, other)
		}
	}
	return dependents
}

// path returns a chain of at least one dependency between two addons, or nil.
func (all Addons) path(from, to string, seen map[string]bool) []string {
	if seen[from] || all[from] == nil {
		return nil
	}
	seen[from] = true
	for _, next := range all[from].Spec.DependsOn {
		if next == to {
			return []string{from, to}
		}
		if rest := all.path(next, to, seen); rest != nil {
			return append([]string{from}, rest...)
		}
	}
	return nil
}
