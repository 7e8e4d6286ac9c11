// Package marks names the labels and taints that Plinth puts on Nodes, and plans changes to them.
package marks

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Domain is under node-restriction.kubernetes.io, which a kubelet cannot write.
const Domain = "plinth.node-restriction.kubernetes.io"

// Labels that only the aggregator sets.
const (
	// Trusted is "true" on a Trusted node, "false" on an Untrusted one, and otherwise absent.
	Trusted = Domain + "/trusted"
	// Enforced is on every node that an enforcing policy holds: EnforcedTaints or EnforcedLabels.
	Enforced = Domain + "/enforced"
	// Boot is the agent's fingerprint of the boot that was verified. It stands beside Trusted=true, so
	// that an agent with no state of its own can tell that the label is about another boot.
	Boot = Domain + "/boot"
	// Attested is "true" on a node that the aggregator found Trusted on a quote of its own TPM.
	Attested = Domain + "/attested"
	// External is "true" on a node that is Trusted on another verifier's word.
	External = Domain + "/external"
	// TagPrefix starts the labels for an Enrollment's tags.
	TagPrefix = "tag." + Domain + "/"
	// SecLPrefix starts the labels for what Intel SecL says of a node.
	SecLPrefix = "secl." + Domain + "/"
)

// The values of Enforced.
const (
	EnforcedTaints = "taints"
	EnforcedLabels = "labels"
)

// Labels that an admin sets.
const (
	// Released, when "true", keeps Plinth's taints off a node.
	Released = Domain + "/released"
	// Maintenance opens a maintenance window: until the Unix time that it holds, or for the longest
	// time allowed if it holds anything else.
	Maintenance = Domain + "/maintenance"
	// Aggregator, when "true", lets the aggregator run on a node outside the control plane.
	Aggregator = Domain + "/aggregator"
	// RequireTrusted, when "true" on a Namespace, keeps its pods on Trusted nodes.
	RequireTrusted = "plinth.dev/require-trusted"
)

// ReleasedAnnotation, when "true" on a TrustPolicy, releases the nodes that join under it too.
const ReleasedAnnotation = "plinth.dev/released"

// PlatformPrefix starts the labels that an agent sets. They are self-reported.
const PlatformPrefix = "platform.plinth.dev/"

// IsVerdictLabel reports whether key is one of the labels that follow from a verdict.
func IsVerdictLabel(key string) bool {
	return key == Trusted || key == Enforced || key == Boot || key == Attested || key == External ||
		strings.HasPrefix(key, TagPrefix) || strings.HasPrefix(key, SecLPrefix)
}

// TaintKeys are the keys of Plinth's two taints. Autoscalers want their own prefixes on them.
type TaintKeys struct {
	Unverified string
	Untrusted  string
}

// DefaultTaintKeys are the keys unless the chart sets others.
var DefaultTaintKeys = TaintKeys{Unverified: "plinth.dev/unverified", Untrusted: "plinth.dev/untrusted"}

// Owns reports whether taint is one of Plinth's.
func (k TaintKeys) Owns(taint corev1.Taint) bool {
	return taint.Key == k.Unverified || taint.Key == k.Untrusted
}

// UnverifiedTaint is on Pending and Stale nodes.
func (k TaintKeys) UnverifiedTaint() corev1.Taint {
	return corev1.Taint{Key: k.Unverified, Effect: corev1.TaintEffectNoSchedule}
}

// UntrustedTaint is on Untrusted nodes.
func (k TaintKeys) UntrustedTaint(effect corev1.TaintEffect) corev1.Taint {
	return corev1.Taint{Key: k.Untrusted, Effect: effect}
}

// Has reports whether taints holds one with the key and effect of taint.
func Has(taints []corev1.Taint, taint corev1.Taint) bool {
	return slices.ContainsFunc(taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
}
