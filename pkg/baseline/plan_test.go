package baseline

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

func parse[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func catalog(t testing.TB, network string) *Catalog {
	return NewCatalog(parse[[]v1alpha1.NetworkBaseline](t, `
- {metadata: {name: default}, spec: {namespaceSelector: {}, preset: dns-only}}
- {metadata: {name: floor}, spec: {namespaceSelector: {}, required: true, preset: block-metadata}}
- {metadata: {name: open}, spec: {offered: true, excludeNamespaces: [bank], preset: no-internet}}
- {metadata: {name: own}, spec: {offered: true, preset: own-namespace}}
- {metadata: {name: broken}, spec: {offered: true, policy: {policyTypes: [Sideways]}}}
- {metadata: {name: going, deletionTimestamp: "2026-01-01T00:00:00Z"}, spec: {namespaceSelector: {}, offered: true, preset: dns-only}}`),
		Settings{Namespace: "plinth-system", Network: parse[v1alpha1.NetworkConfig](t, network)})
}

func choosing(name string, choice *string) *corev1.Namespace {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if choice != nil {
		namespace.Annotations = map[string]string{ChoiceAnnotation: *choice}
	}
	return namespace
}

func names(plan Plan) string {
	var names []string
	for _, wanted := range plan.Wanted {
		names = append(names, wanted.Name)
	}
	return strings.Join(names, " ")
}

func TestPlan(t *testing.T) {
	for name, tc := range map[string]struct {
		network, namespace string
		choice             *string
		before             []string
		want, mistake      string
	}{
		"no choice":                {want: "default floor"},
		"a choice replaces":        {choice: new("own"), want: "floor own"},
		"as people write it":       {choice: new(" Own ;\r\n open, "), want: "floor open own"},
		"enforced":                 {network: "enforce: true", choice: new("own"), before: []string{"own"}, want: "default floor"},
		"a typo":                   {choice: new("own, opne"), want: "default floor", mistake: `"opne" is not a baseline on offer; choose among open, own`},
		"a typo after a choice":    {choice: new("opne"), before: []string{"own"}, want: "floor own", mistake: "opne"},
		"empty is no opt-out":      {choice: new(" "), want: "default floor", mistake: "names no baseline"},
		"not on offer":             {choice: new("default"), want: "default floor", mistake: "not a baseline on offer"},
		"not on offer to this one": {namespace: "bank", choice: new("open"), before: []string{"open"}, want: "default floor", mistake: "choose among own"},
		"the choice is deleted":    {choice: new("going"), before: []string{"going"}, want: "default floor", mistake: "going"},
		"the choice has no policy": {choice: new("broken"), before: []string{"broken"}, want: "default floor", mistake: "choose among open, own"},
		"too long":                 {choice: new(strings.Repeat("own,", 2000)), want: "default floor", mistake: "longer than"},
		"the choice is taken back": {before: []string{"own"}, want: "default floor"},
		"kube-system":              {namespace: "kube-system", choice: new("own")},
		"kube-system, when asked":  {namespace: "kube-system", network: "includeKubeSystem: true", want: "default floor"},
		"Plinth's own":             {namespace: "plinth-system", network: "includeKubeSystem: true"},
		"excluded for the cluster": {namespace: "shop", network: "excludeNamespaces: [shop]", choice: new("own")},
	} {
		plan := catalog(t, tc.network).Plan(choosing(tc.namespace, tc.choice), tc.before)
		if names(plan) != tc.want || plan.Mistake != (tc.mistake != "") || !strings.Contains(plan.Ignored, tc.mistake) {
			t.Errorf("%s: got %q, ignored because %q; want %q, %q", name, names(plan), plan.Ignored, tc.want, tc.mistake)
		}
	}
}

func FuzzNoAnnotationLeavesANamespaceOpen(f *testing.F) {
	for _, seed := range []string{"", "own", "own;open", ",", "\xff", "\x1b[2J"} {
		f.Add(seed)
	}
	c := catalog(f, "")
	f.Fuzz(func(t *testing.T, choice string) {
		plan := c.Plan(choosing("shop", &choice), nil)
		if len(plan.Wanted) < 2 || !strings.Contains(names(plan), "floor") || len(plan.Ignored) > v1alpha1.MaxMessage || strings.Contains(plan.Ignored, "\x1b") {
			t.Errorf("got %q, ignored because %q", names(plan), plan.Ignored)
		}
	})
}

func TestCheckConfig(t *testing.T) {
	for network, valid := range map[string]bool{
		`clusterRanges: [10.0.0.0/8, "fd00::/8"]`: true, `clusterRanges: [0.0.0.0/0]`: false, `dns: {addresses: [10.0.0.10]}`: false,
	} {
		if err := CheckConfig(new(parse[v1alpha1.NetworkConfig](t, network))); (err == nil) != valid {
			t.Errorf("%s: %v", network, err)
		}
	}
}

func TestAPolicyHasALimit(t *testing.T) {
	var rule networkingv1.NetworkPolicyIngressRule
	for i := range 20000 {
		rule.From = append(rule.From, peer{IPBlock: &networkingv1.IPBlock{CIDR: fmt.Sprintf("10.%d.%d.0/24", i>>8, i&255)}})
	}
	if err := Validate(&networkingv1.NetworkPolicySpec{Ingress: []networkingv1.NetworkPolicyIngressRule{rule}}); !strings.Contains(fmt.Sprint(err), "the limit is 256") {
		t.Errorf("got %v", err)
	}
}

func TestWidens(t *testing.T) {
	shop := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", Labels: map[string]string{corev1.LabelMetadataName: "shop"}}}
	base := new(parse[networkingv1.NetworkPolicySpec](t, `
podSelector: {matchLabels: {tier: web}}
policyTypes: [Ingress]
ingress:
- from: [{podSelector: {matchExpressions: [{key: plinth.dev/quarantined, operator: DoesNotExist}]}}]
- {from: [{ipBlock: {cidr: 10.0.0.0/8, except: [10.9.0.0/16]}}], ports: [{port: 80, endPort: 90}]}`))
	for other, want := range map[string][]string{
		`{}`:              nil,
		`{ingress: [{}]}`: {"ingress from anywhere"},
		`{egress: [{}]}`:  nil,
		`{podSelector: {matchLabels: {tier: db}}, ingress: [{}]}`:                    nil,
		`{ingress: [{from: [{ipBlock: {cidr: 10.1.0.0/16}}], ports: [{port: 85}]}]}`: nil,
		`{ingress: [{from: [{ipBlock: {cidr: 10.8.0.0/15}}], ports: [{port: 85}]}]}`: {"ingress from 10.8.0.0/15 on TCP 85"},
		`{ingress: [{from: [{podSelector: {}}]}]}`:                                   {"ingress from quarantined pods in this namespace"},
		`{ingress: [{from: [{namespaceSelector: {matchLabels: {team: ops}}}]}]}`:     {"ingress from pods in any namespace with team in (ops)"},
	} {
		spec := new(parse[networkingv1.NetworkPolicySpec](t, other))
		fillDefaults(spec)
		if diff := cmp.Diff(want, Widens(spec, base, shop)); diff != "" {
			t.Errorf("%s:\n%s", other, diff)
		}
	}
}
