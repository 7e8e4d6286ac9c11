package baseline

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"plinth.dev/plinth/pkg/quarantine"
)

// Widens says, in words, what other allows that base does not, where both are policies in the namespace
// as the API server returns them. It may name traffic that only several of base's rules allow together,
// but it misses none.
func Widens(other, base *networkingv1.NetworkPolicySpec, namespace *corev1.Namespace) (allowed []string) {
	if disjoint(&other.PodSelector, &base.PodSelector) {
		return nil
	}
	for _, direction := range other.PolicyTypes {
		if !slices.Contains(base.PolicyTypes, direction) {
			continue
		}
		baseRules := rulesOf(base, direction)
		for _, r := range rulesOf(other, direction) {
			for _, p := range each(r.peers) {
				switch {
				case covered(baseRules, p, r.ports, namespace):
				case p != nil && p.IPBlock == nil && covered(baseRules, new(quarantine.Excluding(*p)), r.ports, namespace):
					allowed = append(allowed, describe(direction, "quarantined "+describePeer(p), r.ports))
				default:
					allowed = append(allowed, describe(direction, describePeer(p), r.ports))
				}
			}
		}
	}
	return allowed
}

// each returns pointers to the items, or one nil, which stands for all, if there are none.
func each[T any](items []T) []*T {
	pointers := make([]*T, max(len(items), 1))
	for i := range items {
		pointers[i] = &items[i]
	}
	return pointers
}

func covered(rules []rule, p *peer, ports []networkingv1.NetworkPolicyPort, namespace *corev1.Namespace) bool {
	var open []*networkingv1.NetworkPolicyPort
	for _, r := range rules {
		if slices.ContainsFunc(each(r.peers), func(outer *peer) bool { return peerWithin(p, outer, namespace) }) {
			open = append(open, each(r.ports)...)
		}
	}
	return !slices.ContainsFunc(each(ports), func(port *networkingv1.NetworkPolicyPort) bool {
		return !slices.ContainsFunc(open, func(outer *networkingv1.NetworkPolicyPort) bool { return portWithin(port, outer) })
	})
}

func portWithin(inner, outer *networkingv1.NetworkPolicyPort) bool {
	switch {
	case outer == nil:
		return true
	case inner == nil || ptr.Deref(inner.Protocol, corev1.ProtocolTCP) != ptr.Deref(outer.Protocol, corev1.ProtocolTCP):
		return false
	case outer.Port == nil:
		return true
	case inner.Port == nil:
		return false
	case inner.Port.Type == intstr.String || outer.Port.Type == intstr.String:
		return *inner.Port == *outer.Port
	}
	return outer.Port.IntVal <= inner.Port.IntVal && ptr.Deref(inner.EndPort, inner.Port.IntVal) <= ptr.Deref(outer.EndPort, outer.Port.IntVal)
}

func peerWithin(inner, outer *peer, namespace *corev1.Namespace) bool {
	switch {
	case outer == nil:
		return true
	case inner == nil || (inner.IPBlock == nil) != (outer.IPBlock == nil):
		return false
	case inner.IPBlock != nil:
		return blockWithin(inner.IPBlock, outer.IPBlock)
	case !implies(inner.PodSelector, outer.PodSelector):
		return false
	}
	here := &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace.Name}}
	if outer.NamespaceSelector != nil && implies(cmp.Or(inner.NamespaceSelector, here), here) {
		selector, err := metav1.LabelSelectorAsSelector(outer.NamespaceSelector)
		return err == nil && selector.Matches(labels.Set(namespace.Labels))
	}
	return implies(cmp.Or(inner.NamespaceSelector, here), cmp.Or(outer.NamespaceSelector, here))
}

func blockWithin(inner, outer *networkingv1.IPBlock) bool {
	// A range that cannot be read is the zero prefix, which holds and overlaps nothing.
	parse := func(cidr string) netip.Prefix { prefix, _ := netip.ParsePrefix(cidr); return prefix }
	holds := func(big, small netip.Prefix) bool { return big.Overlaps(small) && big.Bits() <= small.Bits() }
	block := parse(inner.CIDR)
	return holds(parse(outer.CIDR), block) && !slices.ContainsFunc(outer.Except, func(hole string) bool {
		return parse(hole).Overlaps(block) && !slices.ContainsFunc(inner.Except, func(own string) bool { return holds(parse(own), parse(hole)) })
	})
}

type requirement = metav1.LabelSelectorRequirement

func requirements(selector *metav1.LabelSelector) (all []requirement) {
	if selector == nil {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(selector.MatchLabels)) {
		all = append(all, requirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{selector.MatchLabels[key]}})
	}
	return append(all, selector.MatchExpressions...)
}

// implies reports whether whatever narrow selects, wide does. Nil selects everything.
func implies(narrow, wide *metav1.LabelSelector) bool {
	have := requirements(narrow)
	return !slices.ContainsFunc(requirements(wide), func(need requirement) bool {
		return !slices.ContainsFunc(have, func(r requirement) bool { return ensures(r, need) })
	})
}

// disjoint reports whether it is certain that nothing meets both selectors.
func disjoint(a, b *metav1.LabelSelector) bool {
	opposite := map[metav1.LabelSelectorOperator]metav1.LabelSelectorOperator{
		metav1.LabelSelectorOpIn: metav1.LabelSelectorOpNotIn, metav1.LabelSelectorOpNotIn: metav1.LabelSelectorOpIn,
		metav1.LabelSelectorOpExists: metav1.LabelSelectorOpDoesNotExist, metav1.LabelSelectorOpDoesNotExist: metav1.LabelSelectorOpExists,
	}
	have := requirements(a)
	return slices.ContainsFunc(requirements(b), func(need requirement) bool {
		need.Operator = opposite[need.Operator]
		return slices.ContainsFunc(have, func(r requirement) bool { return ensures(r, need) })
	})
}

// ensures reports whether labels that meet have also meet need.
func ensures(have, need requirement) bool {
	const in, notIn, exists, absent = metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn, metav1.LabelSelectorOpExists, metav1.LabelSelectorOpDoesNotExist
	if have.Key != need.Key {
		return false
	}
	subset := func(small, big []string) bool {
		return !slices.ContainsFunc(small, func(value string) bool { return !slices.Contains(big, value) })
	}
	switch [2]metav1.LabelSelectorOperator{have.Operator, need.Operator} {
	case [...]metav1.LabelSelectorOperator{in, in}:
		return subset(have.Values, need.Values)
	case [...]metav1.LabelSelectorOperator{notIn, notIn}:
		return subset(need.Values, have.Values)
	case [...]metav1.LabelSelectorOperator{in, notIn}:
		return !slices.ContainsFunc(have.Values, func(value string) bool { return slices.Contains(need.Values, value) })
	case [...]metav1.LabelSelectorOperator{in, exists}, [...]metav1.LabelSelectorOperator{absent, notIn}:
		return true
	}
	return have.Operator == need.Operator
}

func describe(direction networkingv1.PolicyType, who string, ports []networkingv1.NetworkPolicyPort) string {
	words := "ingress from " + who
	if direction == networkingv1.PolicyTypeEgress {
		words = "egress to " + who
	}
	var numbers []string
	for _, port := range ports {
		number := string(ptr.Deref(port.Protocol, corev1.ProtocolTCP))
		if port.Port != nil {
			number += " " + port.Port.String()
		}
		if port.EndPort != nil {
			number += fmt.Sprintf("-%d", *port.EndPort)
		}
		numbers = append(numbers, number)
	}
	if len(numbers) > 0 {
		words += " on " + strings.Join(numbers, ", ")
	}
	return words
}

func describePeer(p *peer) string {
	if p == nil {
		return "anywhere"
	}
	if p.IPBlock != nil {
		if n := len(p.IPBlock.Except); n > 0 {
			return fmt.Sprintf("%s less %d of its ranges", p.IPBlock.CIDR, n)
		}
		return p.IPBlock.CIDR
	}
	with := func(noun string, selector *metav1.LabelSelector) string {
		tests := slices.DeleteFunc(requirements(selector), func(r requirement) bool {
			return r.Key == quarantine.Label && r.Operator == metav1.LabelSelectorOpDoesNotExist
		})
		if len(tests) == 0 {
			return noun
		}
		return noun + " with " + metav1.FormatLabelSelector(&metav1.LabelSelector{MatchExpressions: tests})
	}
	if p.NamespaceSelector == nil {
		return with("pods", p.PodSelector) + " in this namespace"
	}
	return with("pods", p.PodSelector) + " in " + with("any namespace", p.NamespaceSelector)
}
