package quarantine

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestNoMoreIsolationIsReportedThanThereIs(t *testing.T) {
	const (
		labelled = `{metadata: {namespace: shop, name: web, labels: {` + Label + `: "true"}}}`
		agent    = `{metadata: {namespace: plinth-system, name: agent}, spec: {hostNetwork: true, serviceAccountName: plinth-agent}}`
	)
	deny := *Deny(DenyKinds[0].WithVersion("v1alpha2"), "plinth-system")
	weakened := *deny.DeepCopy()
	weakened.Object["spec"].(map[string]any)["priority"] = int64(5)
	admin := func(spec string) unstructured.Unstructured {
		return parse[unstructured.Unstructured](t, `{apiVersion: policy.networking.k8s.io/v1alpha2, kind: ClusterNetworkPolicy, metadata: {name: theirs}, spec: `+spec+`}`)
	}
	type policies = []unstructured.Unstructured
	for name, tc := range map[string]struct {
		clusterWide policies
		// alsoServed is a kind with no objects.
		alsoServed string
		ingress    string
		pods       string
		want       Isolation
		gaps       string
	}{
		"no policy":          {want: None, gaps: "namespaces open to all: shop"},
		"only an allow-all":  {ingress: `[{}]`, want: None, gaps: "policies that can let its pods in: NetworkPolicy shop/p"},
		"a tenant may widen": {ingress: `[]`, want: Partial},
		"an ipBlock":         {ingress: `[{from: [{ipBlock: {cidr: 192.0.2.0/24}}]}]`, want: Partial, gaps: "policies that can let its pods in: NetworkPolicy shop/p"},
		"any selector":       {ingress: `[{from: [{podSelector: {matchLabels: {a: b}}}]}]`, want: Partial, gaps: "policies that can let its pods in: NetworkPolicy shop/p"},
		"one that excludes":  {ingress: `[{from: [{podSelector: {matchExpressions: [{key: ` + Label + `, operator: DoesNotExist}]}}]}]`, want: Partial},
		"a deny":             {clusterWide: policies{deny}, ingress: `[{}]`, pods: agent, want: Full, gaps: "host-network pods: plinth-system/agent"},
		"an edited deny":     {clusterWide: policies{weakened}, want: None, gaps: "namespaces open to all: shop"},
		"a pod to label":     {clusterWide: policies{deny}, pods: `{metadata: {namespace: shop, name: new}}`, want: Partial, gaps: "pods not labelled yet: shop/new"},
		"not the agent":      {clusterWide: policies{deny}, pods: strings.Replace(agent, "plinth-agent", "default", 1), want: Partial, gaps: "host-network pods: plinth-system/agent"},
		"a rival":            {clusterWide: policies{deny, admin(`{tier: Admin, priority: 0, ingress: [{action: Pass}]}`)}, want: Partial, gaps: "policies that can let its pods in: ClusterNetworkPolicy theirs"},
		"one kind of two":    {clusterWide: policies{deny}, alsoServed: "AdminNetworkPolicy", want: Partial, gaps: "kinds that are served and lack the deny: AdminNetworkPolicy"},
		"a later policy":     {clusterWide: policies{deny, admin(`{tier: Admin, priority: 1, ingress: [{action: Accept}]}`)}, want: Full},
		"a later tier":       {clusterWide: policies{deny, admin(`{tier: Baseline, priority: 0, ingress: [{action: Accept}]}`)}, want: Full},
	} {
		var namespaced []networkingv1.NetworkPolicy
		if tc.ingress != "" {
			namespaced = parse[[]networkingv1.NetworkPolicy](t, `[{metadata: {namespace: shop, name: p}, spec: {policyTypes: [Ingress], ingress: `+tc.ingress+`}}]`)
		}
		clusterWide := ClusterWide{clusterKind: tc.clusterWide}
		if tc.alsoServed != "" {
			clusterWide[tc.alsoServed] = nil
		}
		a := Defend("plinth-system", []string{"shop"}, namespaced, clusterWide).Assess("node", parse[[]corev1.Pod](t, "["+labelled+", "+tc.pods+"]"), "plinth-system")
		if gaps := strings.Join(a.Gaps(3), "; "); a.Isolation != tc.want || gaps != tc.gaps {
			t.Errorf("%s: got %s (%s), want %s (%s)", name, a.Isolation, gaps, tc.want, tc.gaps)
		}
	}
}
