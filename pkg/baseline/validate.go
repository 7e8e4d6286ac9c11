package baseline

import (
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// maxPolicy bounds a policy's size in bytes. Every namespace holds a copy, and the baseline's status one more.
const maxPolicy = 256 << 10

// rule is an ingress or an egress rule.
type rule struct {
	peers []peer
	ports []networkingv1.NetworkPolicyPort
}

var directions = []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress}

func rulesOf(policy *networkingv1.NetworkPolicySpec, direction networkingv1.PolicyType) (rules []rule) {
	if direction == networkingv1.PolicyTypeIngress {
		for _, r := range policy.Ingress {
			rules = append(rules, rule{r.From, r.Ports})
		}
		return rules
	}
	for _, r := range policy.Egress {
		rules = append(rules, rule{r.To, r.Ports})
	}
	return rules
}

// fillDefaults does as the API server does, so that its defaults do not look like drift.
func fillDefaults(policy *networkingv1.NetworkPolicySpec) {
	if len(policy.PolicyTypes) == 0 {
		policy.PolicyTypes = []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}
		if len(policy.Egress) > 0 {
			policy.PolicyTypes = slices.Clone(directions)
		}
	}
	for _, direction := range directions {
		for _, r := range rulesOf(policy, direction) {
			for i := range r.ports {
				if r.ports[i].Protocol == nil {
					r.ports[i].Protocol = new(corev1.ProtocolTCP)
				}
			}
		}
	}
}

// Validate refuses what the API server would, once rather than in every namespace, and before the last
// valid policy is given up.
func Validate(policy *networkingv1.NetworkPolicySpec) error {
	root := field.NewPath("spec", "policy")
	if size := policy.Size(); size > maxPolicy {
		return fmt.Errorf("%s takes %d KiB, and the limit is %d", root, size>>10, maxPolicy>>10)
	}
	errs := validateSelector(&policy.PodSelector, root.Child("podSelector"))
	if len(policy.PolicyTypes) > len(directions) {
		errs = append(errs, field.TooMany(root.Child("policyTypes"), len(policy.PolicyTypes), len(directions)))
	}
	for i, direction := range policy.PolicyTypes {
		if !slices.Contains(directions, direction) {
			errs = append(errs, field.NotSupported(root.Child("policyTypes").Index(i), direction, directions))
		}
	}
	for d, names := range [][2]string{{"ingress", "from"}, {"egress", "to"}} {
		for i, r := range rulesOf(policy, directions[d]) {
			path := root.Child(names[0]).Index(i)
			for j, p := range r.peers {
				errs = append(errs, validatePeer(p, path.Child(names[1]).Index(j))...)
			}
			for j, port := range r.ports {
				errs = append(errs, validatePort(port, path.Child("ports").Index(j))...)
			}
		}
	}
	return errs[:min(len(errs), 8)].ToAggregate()
}

func validateSelector(selector *metav1.LabelSelector, path *field.Path) field.ErrorList {
	return metavalidation.ValidateLabelSelector(selector, metavalidation.LabelSelectorValidationOptions{}, path)
}

func validatePeer(p peer, path *field.Path) field.ErrorList {
	if (p.IPBlock != nil) == (p.PodSelector != nil || p.NamespaceSelector != nil) {
		return field.ErrorList{field.Required(path, "give either ipBlock, or podSelector and/or namespaceSelector")}
	}
	if p.IPBlock == nil {
		return append(validateSelector(p.PodSelector, path.Child("podSelector")), validateSelector(p.NamespaceSelector, path.Child("namespaceSelector"))...)
	}
	path = path.Child("ipBlock")
	block, err := netip.ParsePrefix(p.IPBlock.CIDR)
	if err != nil {
		return field.ErrorList{field.Invalid(path.Child("cidr"), p.IPBlock.CIDR, "must be a range such as 10.0.0.0/8")}
	}
	var errs field.ErrorList
	for i, cidr := range p.IPBlock.Except {
		if except, err := netip.ParsePrefix(cidr); err != nil || !block.Contains(except.Addr()) || except.Bits() <= block.Bits() {
			errs = append(errs, field.Invalid(path.Child("except").Index(i), cidr, "must be a smaller range within "+p.IPBlock.CIDR))
		}
	}
	return errs
}

func validatePort(port networkingv1.NetworkPolicyPort, path *field.Path) (errs field.ErrorList) {
	protocols := []corev1.Protocol{corev1.ProtocolTCP, corev1.ProtocolUDP, corev1.ProtocolSCTP}
	if port.Protocol != nil && !slices.Contains(protocols, *port.Protocol) {
		errs = append(errs, field.NotSupported(path.Child("protocol"), *port.Protocol, protocols))
	}
	numbered := port.Port != nil && port.Port.Type == intstr.Int
	var problems []string
	if numbered {
		problems = validation.IsValidPortNum(port.Port.IntValue())
	} else if port.Port != nil {
		problems = validation.IsValidPortName(port.Port.StrVal)
	}
	if len(problems) > 0 {
		errs = append(errs, field.Invalid(path.Child("port"), port.Port.String(), problems[0]))
	}
	if end := port.EndPort; end != nil && (!numbered || *end < port.Port.IntVal || *end > 65535) {
		errs = append(errs, field.Invalid(path.Child("endPort"), *end, "needs a numeric port, and must be from that port to 65535"))
	}
	return errs
}
