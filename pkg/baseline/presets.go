package baseline

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

type peer = networkingv1.NetworkPolicyPeer

// families says, for IPv4 and IPv6, what is not the outside world.
var families = []struct {
	all string
	// metadata holds the clouds' metadata and credential services.
	metadata []string
	// private stands in for the cluster's own ranges. Many network plugins match a pod's address against
	// an ipBlock, which would open the system namespaces again.
	private []string
}{{
	all: "0.0.0.0/0",
	metadata: []string{
		"169.254.0.0/16",     // link-local: AWS, Azure, Google, OpenStack, Oracle and most others
		"100.100.100.200/32", // Alibaba
		"168.63.129.16/32",   // Azure's WireServer
		"192.0.0.192/32",     // Oracle's older address
	},
	private: []string{"10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16"},
}, {
	all: "::/0",
	metadata: []string{
		"fe80::/10",              // link-local: OpenStack
		"fd00:ec2::/32",          // AWS
		"fd20:ce::254/128",       // Google
		"fd00:c1::a9fe:a9fe/128", // Oracle
	},
	private: []string{"fc00::/7"},
}}

// CheckConfig finds what would make a preset invalid.
func CheckConfig(config *v1alpha1.NetworkConfig) error {
	var errs []error
	check := func(field string, ranges []v1alpha1.CIDR) {
		for _, cidr := range ranges {
			if prefix, err := netip.ParsePrefix(string(cidr)); err != nil || prefix.Bits() == 0 || prefix.Addr().Is4In6() {
				errs = append(errs, fmt.Errorf("network.%s: %q must be a range such as 10.0.0.0/8, and not all addresses", field, cidr))
			}
		}
	}
	check("clusterRanges", config.ClusterRanges)
	check("dns.addresses", config.DNS.Addresses)
	return errors.Join(errs...)
}

// preset returns nil for a name that it does not know.
func preset(name v1alpha1.Preset, settings Settings) *networkingv1.NetworkPolicySpec {
	policy := &networkingv1.NetworkPolicySpec{
		PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress},
		Egress:      dnsRules(settings.Network.DNS),
	}
	both := func(allowed peer) {
		policy.Ingress = []networkingv1.NetworkPolicyIngressRule{{From: []peer{*allowed.DeepCopy()}}}
		policy.Egress = append(policy.Egress, networkingv1.NetworkPolicyEgressRule{To: []peer{allowed}})
	}
	own := peer{PodSelector: &metav1.LabelSelector{}}
	switch name {
	case v1alpha1.PresetBlockMetadata:
		policy.PolicyTypes = []networkingv1.PolicyType{networkingv1.PolicyTypeEgress}
		policy.Egress = append(policy.Egress, networkingv1.NetworkPolicyEgressRule{
			To: append(outsideWorld(settings.Network.ClusterRanges), ordinaryPods(settings)),
		})
	case v1alpha1.PresetNoInternet:
		both(ordinaryPods(settings))
	case v1alpha1.PresetOwnNamespace:
		both(own)
	case v1alpha1.PresetDNSOnly:
	default:
		return nil
	}
	return policy
}

// dnsRules name the DNS pods by namespace and label together, and only on their port. Port 53 of any
// address would be a tunnel out, and the label alone is any tenant's to set.
func dnsRules(dns v1alpha1.DNSConfig) []networkingv1.NetworkPolicyEgressRule {
	ports := func(port int32) []networkingv1.NetworkPolicyPort {
		return []networkingv1.NetworkPolicyPort{
			{Protocol: new(corev1.ProtocolUDP), Port: new(intstr.FromInt32(port))},
			{Protocol: new(corev1.ProtocolTCP), Port: new(intstr.FromInt32(port))},
		}
	}
	pods := &metav1.LabelSelector{MatchLabels: map[string]string{"k8s-app": "kube-dns"}}
	if len(dns.PodLabels) > 0 {
		clear(pods.MatchLabels)
	}
	for key, value := range dns.PodLabels {
		pods.MatchLabels[key] = string(value)
	}
	rules := []networkingv1.NetworkPolicyEgressRule{{Ports: ports(cmp.Or(dns.Port, 53)), To: []peer{{
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: cmp.Or(string(dns.Namespace), metav1.NamespaceSystem)}},
		PodSelector:       pods,
	}}}}
	if len(dns.Addresses) > 0 {
		servers := networkingv1.NetworkPolicyEgressRule{Ports: ports(53)}
		for _, cidr := range dns.Addresses {
			servers.To = append(servers.To, peer{IPBlock: &networkingv1.IPBlock{CIDR: string(cidr)}})
		}
		rules = append(rules, servers)
	}
	return rules
}

// ordinaryPods knows the system namespaces by the one label that the API server keeps true.
func ordinaryPods(settings Settings) peer {
	system := []string{metav1.NamespaceSystem, settings.Namespace}
	for _, name := range settings.Network.SystemNamespaces {
		system = append(system, string(name))
	}
	slices.Sort(system)
	return peer{NamespaceSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: slices.Compact(system)},
	}}}
}

func outsideWorld(clusterRanges []v1alpha1.CIDR) (peers []peer) {
	for _, family := range families {
		var inside []string
		for _, cidr := range clusterRanges {
			if prefix, err := netip.ParsePrefix(string(cidr)); err == nil && netip.MustParsePrefix(family.all).Overlaps(prefix) {
				inside = append(inside, prefix.Masked().String())
			}
		}
		if len(inside) == 0 {
			inside = family.private
		}
		peers = append(peers, peer{IPBlock: &networkingv1.IPBlock{CIDR: family.all, Except: slices.Concat(family.metadata, inside)}})
	}
	return peers
}
