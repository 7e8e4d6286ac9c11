package marks

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Change is a change to a Node's marks. Whatever it does not name stays as it is.
type Change struct {
	// Labels and Taints are what the node must have.
	Labels map[string]string
	Taints []corev1.Taint
	// DropLabel and DropTaint, if set, pick what must go unless it is named above.
	DropLabel func(key string) bool
	DropTaint func(corev1.Taint) bool
}

// labels returns the labels of node that must change: to a value, or to nil for none.
func (c Change) labels(node *corev1.Node) map[string]*string {
	labels := map[string]*string{}
	for key := range node.Labels {
		if _, wanted := c.Labels[key]; !wanted && c.DropLabel != nil && c.DropLabel(key) {
			labels[key] = nil
		}
	}
	for key, value := range c.Labels {
		if have, ok := node.Labels[key]; !ok || have != value {
			labels[key] = &value
		}
	}
	return labels
}

func (c Change) missingTaints(node *corev1.Node) []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(c.Taints), func(t corev1.Taint) bool { return Has(node.Spec.Taints, t) })
}

// Patch returns the JSON merge patch that makes the change on node, or nil if there is nothing to do.
// The list of taints can only be replaced whole, so the patch holds node's resourceVersion: the API
// server answers Conflict if anyone has written the Node since.
func (c Change) Patch(node *corev1.Node) ([]byte, error) {
	var patch struct {
		Metadata struct {
			ResourceVersion string             `json:"resourceVersion"`
			Labels          map[string]*string `json:"labels,omitempty"`
		} `json:"metadata"`
		Spec struct {
			Taints *[]corev1.Taint `json:"taints,omitempty"`
		} `json:"spec,omitzero"`
	}
	patch.Metadata.ResourceVersion, patch.Metadata.Labels = node.ResourceVersion, c.labels(node)
	kept := slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool {
		return c.DropTaint != nil && c.DropTaint(t) && !Has(c.Taints, t)
	})
	if missing := c.missingTaints(node); len(missing) > 0 || len(kept) != len(node.Spec.Taints) {
		patch.Spec.Taints = new(append(kept, missing...))
	} else if len(patch.Metadata.Labels) == 0 {
		return nil, nil
	}
	return json.Marshal(patch)
}

// operation is one of a JSON patch. A test for null must spell its value out, or the API server panics.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// Overtake returns a JSON patch that makes the change whatever others have written since node was read,
// or nil if there is nothing to do. It drops no taint, which cannot be done safely that way. The
// Node must have a label already, as any does that a policy holds.
func (c Change) Overtake(node *corev1.Node) ([]byte, error) {
	patch := []operation{{"test", "/metadata/uid", node.UID}}
	labels, taints := c.labels(node), c.missingTaints(node)
	for key, value := range labels {
		path := "/metadata/labels/" + strings.ReplaceAll(key, "/", "~1")
		if value == nil {
			patch = append(patch, operation{"remove", path, nil})
		} else {
			patch = append(patch, operation{"add", path, *value})
		}
	}
	if len(taints) > 0 && len(node.Spec.Taints) == 0 {
		patch = append(patch, operation{"test", "/spec/taints", nil}, operation{"add", "/spec/taints", []corev1.Taint{}})
	}
	for _, taint := range taints {
		patch = append(patch, operation{"add", "/spec/taints/-", taint})
	}
	if len(labels)+len(taints) == 0 {
		return nil, nil
	}
	return json.Marshal(patch)
}
