package verdict

import (
	"maps"

	corev1 "k8s.io/api/core/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
)

// Marking is what a Node's marks follow from.
type Marking struct {
	Verdict    v1alpha1.Verdict
	Assessment *Assessment
	Released   bool
	// Evict is true once the node's slot of the budget is on record.
	Evict bool
	// Fingerprint is the agent's, of the boot that was verified.
	Fingerprint string
	Tags        map[string]v1alpha1.LabelValue
}

// Change returns the marks that the Node must have, and no others of Plinth's.
func (m Marking) Change(keys marks.TaintKeys) marks.Change {
	c := marks.Change{Labels: map[string]string{}, DropLabel: marks.IsVerdictLabel, DropTaint: keys.Owns}
	if m.Verdict == v1alpha1.Unmanaged {
		return c
	}
	switch m.Verdict {
	case v1alpha1.Trusted:
		m.grant(c.Labels)
	case v1alpha1.Untrusted:
		c.Labels[marks.Trusted] = "false"
		c.Taints = append(c.Taints, keys.UntrustedTaint(corev1.TaintEffectNoSchedule))
		if m.Evict && m.Assessment.Action == v1alpha1.ActionNoExecute {
			c.Taints = append(c.Taints, keys.UntrustedTaint(corev1.TaintEffectNoExecute))
		}
	default:
		c.Taints = append(c.Taints, keys.UnverifiedTaint())
	}
	c.Labels[marks.Enforced] = marks.EnforcedTaints
	if m.Released || m.Assessment.Action == v1alpha1.ActionLabel {
		c.Labels[marks.Enforced], c.Taints = marks.EnforcedLabels, nil
	}
	return c
}

func (m Marking) grant(labels map[string]string) {
	labels[marks.Trusted] = "true"
	for _, s := range m.Assessment.Statements {
		maps.Copy(labels, s.Labels)
	}
	if !m.Assessment.Quoted {
		labels[marks.External] = "true"
		return
	}
	labels[marks.Attested] = "true"
	labels[marks.Boot] = m.Fingerprint
	for name, value := range m.Tags {
		labels[marks.TagPrefix+name] = string(value)
	}
}

// Raised reports whether a Node bears the marks of a Trusted one.
func Raised(node *corev1.Node, keys marks.TaintKeys) bool {
	return node.Labels[marks.Trusted] == "true" && !marks.Has(node.Spec.Taints, keys.UnverifiedTaint())
}
