package network_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/baseline"
	"plinth.dev/plinth/pkg/quarantine"
)

// world is a cluster on paper. Each place has an IPv4 and an IPv6 address.
type world struct {
	objects   []runtime.Object
	addresses map[string][2]string
	shop      *corev1.Namespace
}

func newWorld() *world {
	w := &world{addresses: map[string][2]string{
		"internet": {"203.0.113.7", "2001:db8::7"},
		"metadata": {"169.254.169.254", "fd00:ec2::254"},
		"alibaba":  {"100.100.100.200", "fe80::a9fe:a9fe"},
		"private":  {"192.168.1.1", "fd12::1"},
	}}
	for _, name := range []string{"other", "kube-system", "plinth-system", "shop"} {
		w.shop = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelMetadataName: name}}}
		w.objects = append(w.objects, w.shop)
	}
	for i, pod := range []struct{ name, namespace, key, value string }{
		{"self", "shop", "app", "web"}, {"sibling", "shop", "app", "db"}, {"quarantined", "shop", quarantine.Label, "true"},
		{"neighbour", "other", "app", "web"}, {"impostor", "other", "k8s-app", "kube-dns"},
		{"dns", "kube-system", "k8s-app", "kube-dns"}, {"system", "kube-system", "app", "etcd"}, {"plinth", "plinth-system", "app", "aggregator"},
	} {
		w.addresses[pod.name] = [2]string{fmt.Sprint("10.244.0.", i+1), fmt.Sprint("fd10:244::", i+1)}
		w.objects = append(w.objects, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.namespace, Name: pod.name, Labels: map[string]string{pod.key: pod.value}},
			Status:     corev1.PodStatus{PodIPs: []corev1.PodIP{{IP: w.addresses[pod.name][0]}, {IP: w.addresses[pod.name][1]}}},
		})
	}
	return w
}

// under returns the world's objects with these policies in the namespace shop.
func (w *world) under(specs ...*networkingv1.NetworkPolicySpec) []runtime.Object {
	objects := slices.Clone(w.objects)
	for i, spec := range specs {
		objects = append(objects, &networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: fmt.Sprint("p", i)}, Spec: *spec})
	}
	return objects
}

func compiled(spec v1alpha1.NetworkBaselineSpec, settings baseline.Settings) *baseline.Baseline {
	settings.Namespace = "plinth-system"
	return baseline.NewCatalog([]v1alpha1.NetworkBaseline{{Spec: spec}}, settings).Baselines[0]
}

func TestWhoReachesWhomUnderEachPreset(t *testing.T) {
	w, e := newWorld(), newEvaluator(t)
	ranges := baseline.Settings{Network: v1alpha1.NetworkConfig{ClusterRanges: []v1alpha1.CIDR{"10.244.0.0/16", "fd10:244::/48"}}}
	everyone := []string{"alibaba", "dns", "impostor", "internet", "metadata", "neighbour", "plinth", "private", "quarantined", "sibling", "system"}
	for name, tc := range map[string]struct {
		preset   v1alpha1.Preset
		settings baseline.Settings
		out, in  []string
	}{
		"block-metadata":              {v1alpha1.PresetBlockMetadata, baseline.Settings{}, []string{"impostor", "internet", "neighbour", "quarantined", "sibling"}, everyone},
		"block-metadata with ranges":  {v1alpha1.PresetBlockMetadata, ranges, []string{"impostor", "internet", "neighbour", "private", "quarantined", "sibling"}, everyone},
		"no-internet":                 {v1alpha1.PresetNoInternet, baseline.Settings{}, []string{"impostor", "neighbour", "quarantined", "sibling"}, []string{"impostor", "neighbour", "quarantined", "sibling"}},
		"no-internet with quarantine": {v1alpha1.PresetNoInternet, baseline.Settings{Quarantine: true}, []string{"impostor", "neighbour", "sibling"}, []string{"impostor", "neighbour", "sibling"}},
		"own-namespace":               {v1alpha1.PresetOwnNamespace, baseline.Settings{}, []string{"quarantined", "sibling"}, []string{"quarantined", "sibling"}},
		"dns-only":                    {v1alpha1.PresetDNSOnly, baseline.Settings{}, nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			equal(t, "error", e.load(w.under(compiled(v1alpha1.NetworkBaselineSpec{Preset: tc.preset}, tc.settings).Policy)...), nil)
			for family := range 2 {
				self := w.addresses["self"][family]
				var out, in, lookups []string
				for _, place := range everyone {
					address := w.addresses[place][family]
					if e.allows(self, address, corev1.ProtocolTCP, 443) {
						out = append(out, place)
					} else if e.allows(self, address, corev1.ProtocolUDP, 53) && e.allows(self, address, corev1.ProtocolTCP, 53) {
						lookups = append(lookups, place)
					}
					if e.allows(address, self, corev1.ProtocolTCP, 443) {
						in = append(in, place)
					}
				}
				equal(t, "reached from "+self, out, tc.out)
				equal(t, "reached only on port 53 from "+self, lookups, []string{"dns"})
				equal(t, "reaching "+self, in, tc.in)
			}
		})
	}
}

func policies() *rapid.Generator[*networkingv1.NetworkPolicySpec] {
	selector := func(key string, values ...string) *rapid.Generator[*metav1.LabelSelector] {
		choices := []*metav1.LabelSelector{{}, {MatchLabels: map[string]string{key: values[0]}}}
		for _, r := range []metav1.LabelSelectorRequirement{
			{Operator: "In", Values: values}, {Operator: "NotIn", Values: values}, {Operator: "NotIn", Values: values[1:]}, {Operator: "Exists"}, {Operator: "DoesNotExist"},
		} {
			r.Key = key
			choices = append(choices, &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{r}})
		}
		return rapid.SampledFrom(choices)
	}
	pods, namespaces := selector("app", "web", "db"), selector(corev1.LabelMetadataName, "shop", "other")
	peers := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) (peer networkingv1.NetworkPolicyPeer) {
		switch form := rapid.IntRange(0, 3).Draw(t, "form"); form {
		case 0:
			peer.IPBlock = rapid.SampledFrom([]*networkingv1.IPBlock{
				{CIDR: "0.0.0.0/0"}, {CIDR: "0.0.0.0/0", Except: []string{"10.0.0.0/8"}}, {CIDR: "10.244.0.0/16"}, {CIDR: "10.0.0.0/8", Except: []string{"10.244.0.0/30"}},
			}).Draw(t, "block")
		default:
			if form&1 != 0 {
				peer.PodSelector = pods.Draw(t, "pods")
			}
			if form&2 != 0 {
				peer.NamespaceSelector = namespaces.Draw(t, "namespaces")
			}
		}
		return peer
	}), 0, 2)
	ports := rapid.SliceOfN(rapid.SampledFrom([]networkingv1.NetworkPolicyPort{
		{Port: new(intstr.FromInt32(80))}, {Port: new(intstr.FromInt32(80)), EndPort: new(int32(443))}, {Protocol: new(corev1.ProtocolUDP)},
	}), 0, 1)
	return rapid.Custom(func(t *rapid.T) *networkingv1.NetworkPolicySpec {
		spec := &networkingv1.NetworkPolicySpec{PodSelector: *pods.Draw(t, "subject")}
		for range rapid.IntRange(0, 2).Draw(t, "ingress") {
			spec.Ingress = append(spec.Ingress, networkingv1.NetworkPolicyIngressRule{From: peers.Draw(t, "from"), Ports: ports.Draw(t, "ports")})
		}
		for range rapid.IntRange(0, 1).Draw(t, "egress") {
			spec.Egress = append(spec.Egress, networkingv1.NetworkPolicyEgressRule{To: peers.Draw(t, "to"), Ports: ports.Draw(t, "ports")})
		}
		return compiled(v1alpha1.NetworkBaselineSpec{Policy: spec}, baseline.Settings{Quarantine: rapid.Bool().Draw(t, "quarantine")}).Policy
	})
}

func TestNoWideningIsMissed(t *testing.T) {
	w, e := newWorld(), newEvaluator(t)
	allowed := func(specs ...*networkingv1.NetworkPolicySpec) map[string]bool {
		equal(t, "error", e.load(w.under(specs...)...), nil)
		flows := map[string]bool{}
		for _, own := range []string{"self", "sibling", "quarantined"} {
			for place, addresses := range w.addresses {
				for _, port := range []int{80, 443} {
					for _, protocol := range []corev1.Protocol{corev1.ProtocolTCP, corev1.ProtocolUDP} {
						flows[fmt.Sprint(own, " to ", place, protocol, port)] = e.allows(w.addresses[own][0], addresses[0], protocol, port)
						flows[fmt.Sprint(place, " to ", own, protocol, port)] = e.allows(addresses[0], w.addresses[own][0], protocol, port)
					}
				}
			}
		}
		return flows
	}
	generator, unwidened := policies(), 0
	for seed := range 800 {
		base, other := generator.Example(2*seed), generator.Example(2*seed+1)
		equal(t, "how a policy widens itself", baseline.Widens(base, base, w.shop), nil)
		if len(baseline.Widens(other, base, w.shop)) > 0 {
			continue
		}
		unwidened++
		before := allowed(base)
		for flow, after := range allowed(base, other) {
			if after && !before[flow] {
				t.Fatalf("%s is allowed once\n%v\njoins\n%v", flow, other, base)
			}
		}
	}
	equal(t, "many pairs were compared", unwidened > 150, true)
}

func TestValidationAgreesWithTheAPIServer(t *testing.T) {
	s := newScene(t)
	specs := []string{
		`{}`, `{policyTypes: [ingress]}`, `{policyTypes: [Ingress, Egress, Ingress]}`, `{policyTypes: [Ingress, Ingress]}`,
		`{podSelector: {matchLabels: {"a b": c}}}`, `{podSelector: {matchExpressions: [{key: a, operator: In}]}}`,
	}
	for _, peer := range []string{
		`{}`, `{podSelector: {}}`, `{podSelector: {}, ipBlock: {cidr: "::/0"}}`, `{namespaceSelector: {matchLabels: {a: "b c"}}}`,
		`{ipBlock: {cidr: ""}}`, `{ipBlock: {cidr: 10.0.0.1}}`, `{ipBlock: {cidr: 10.0.0.1/8}}`, `{ipBlock: {cidr: 10.0.0.0/8, except: [10.0.0.0/8]}}`,
		`{ipBlock: {cidr: 10.0.0.0/8, except: [11.0.0.0/9]}}`, `{ipBlock: {cidr: 10.0.0.0/8, except: [10.1.0.0/16]}}`, `{ipBlock: {cidr: 0.0.0.0/0, except: ["fc00::/7"]}}`,
	} {
		specs = append(specs, `{egress: [{to: [`+peer+`]}]}`)
	}
	for _, port := range []string{
		`{}`, `{protocol: tcp}`, `{protocol: SCTP}`, `{port: 0}`, `{port: 65536}`, `{port: "80"}`, `{port: http}`, `{port: http, endPort: 90}`,
		`{endPort: 90}`, `{port: 80, endPort: 80}`, `{port: 80, endPort: 79}`, `{port: 80, endPort: 65536}`,
	} {
		specs = append(specs, `{ingress: [{ports: [`+port+`]}]}`)
	}
	for _, spec := range specs {
		policy := &networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: s.id}}
		s.Must(yaml.UnmarshalStrict([]byte(spec), &policy.Spec))
		ours := compiled(v1alpha1.NetworkBaselineSpec{Policy: policy.Spec.DeepCopy()}, baseline.Settings{})
		if err := s.Client.Create(t.Context(), policy, client.DryRunAll); apierrors.IsInvalid(err) != (ours.Invalid != nil) {
			t.Errorf("%s: the API server says %v, and Plinth %v", spec, err, ours.Invalid)
		} else if err == nil {
			equal(t, "the defaults of "+spec, *ours.Policy, policy.Spec)
		}
	}
}
