package propagation

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/member"
)

func TestCompileRefuses(t *testing.T) {
	const widget = "apiVersion: example.com/v1, kind: Widget, "
	for resource, want := range map[string]string{
		"apiVersion: v1, kind: Secret, namespace: plinth-system":                                                                                          "Plinth's own namespace",
		"apiVersion: plinth.dev/v1alpha1, kind: Enrollment, direction: Pull":                                                                              "govern the hub",
		"apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, direction: Pull":                                                                    "govern the hub",
		"apiVersion: apps/v1, kind: Deployment, direction: Pull":                                                                                          "govern the hub",
		"apiVersion: plinth.dev/v1alpha1, kind: Enrollment, status: Always":                                                                               "govern the hub",
		widget + "namespace: a, references: [{path: spec.a, kind: Secret}]}], mapping: {namespaces: {a: b}}, referable: {namespaces: [b]}, overrides: [{": "set mapping.unique",
		"apiVersion: v1, kind: Node, direction: Pull":                                                                                                     "govern the hub",
		"apiVersion: v1, kind: ConfigMap, references: [{path: data.a, kind: Secret}]":                                                                     "cannot have references",
		widget + "references: [{path: spec.a, kind: Secret}, {path: spec.a.name, kind: Secret}]":                                                          "another reference",
		widget + "references: [{path: metadata.name, kind: Secret}]":                                                                                      "identity",
		widget + "omit: ['spec.a[*]']":                                                                                                                    "must end in a field",
		widget + "omit: ['spec..a']":                                                                                                                      `goes wrong at "..a"`,
	} {
		if _, err := compile(t, "resources: [{"+resource+"}]"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", resource, err, want)
		}
	}
	if _, err := compile(t, "overrides: [{kind: A, cluster: a, patch: [{op: frob}]}]"); err == nil || !strings.Contains(err.Error(), "overrides[0]: patch") {
		t.Errorf("a bad patch: %v", err)
	}
}

func TestWhatAReferenceReaches(t *testing.T) {
	const referable = `labels: {plinth.dev/referable: "true"}`
	secrets := []string{
		`metadata: {namespace: shop, name: open, ` + referable + `}`, `metadata: {namespace: shop, name: closed}`,
		`metadata: {namespace: bank, name: open, ` + referable + `}`, `metadata: {namespace: plinth-system, name: open, ` + referable + `}`,
		`{type: kubernetes.io/service-account-token, metadata: {namespace: shop, name: token, ` + referable + `}}`,
		`metadata: {namespace: shop, name: pulled, labels: {plinth.dev/referable: "true", applied.plinth.dev/by: 0123456789-abc}}`,
	}
	for _, c := range []struct{ spec, refs, want string }{
		{"trust: {}", "[open, {name: open}, {name: ''}, {}]", "copy Secret shop/open\ncopy Widget shop/w"},
		{"trust: {}", "[closed]", "does not exist or does not match referable.secrets"},
		{"trust: {}", "[absent]", "does not exist or does not match referable.secrets"},
		{"trust: {}", "[open, closed]", "does not exist or does not match referable.secrets"},
		{"trust: {}, referable: {secrets: {}}", "[closed]", "copy Secret shop/closed\ncopy Widget shop/w"},
		{"trust: {}", "[{namespace: bank, name: open}]", "neither its own nor among"},
		{"trust: {}, referable: {namespaces: [bank]}", "[{namespace: bank, name: open}]", "copy Secret bank/open\ncopy Widget shop/w"},
		{"trust: {}, referable: {namespaces: [plinth-system]}", "[{namespace: plinth-system, name: open}]", "neither its own nor among"},
		{"trust: {}", "[../bank/open]", "does not exist"},
		{"trust: {}", "[token]", "never travels"},
		{"trust: {}", "[pulled]", "itself a copy"},
		{"trust: {}", "[[closed]]", "neither a name nor an object"},
		{"trust: {}", "[{secretName: closed}]", "neither a name nor an object"},
		{"trust: {}", "[{name: open, namespace: [bank]}]", "neither a name nor an object"},
		{"trust: {}", "{name: closed}", "needs a list"},
		{"", "[open]", "needs a trust requirement"},
		{"allowSecretsWithoutTrust: true, mapping: {namespace: plinth-system}", "[open]", "nothing travels to Plinth's own namespace"},
		{"trust: {}, mapping: {namespace: plinth-hubs}", "[open]", "nothing travels to Plinth's own namespace"},
	} {
		_, got := travel(t, `resources: [{apiVersion: example.com/v1, kind: Widget, namespace: shop, name: w, references: [{path: "spec.refs[*]", kind: Secret}]}], `+c.spec,
			map[string][]string{"secrets": secrets, "widgets": {`{metadata: {namespace: shop, name: w}, spec: {refs: ` + c.refs + `}}`}})
		if !strings.Contains(got, c.want) || strings.Contains(got, "copy Widget") != strings.HasPrefix(c.want, "copy") {
			t.Errorf("%s with %s: got\n%s\nwant %s", c.refs, c.spec, got, c.want)
		}
	}
}

func TestAMemberCannotChooseTheNamespaceOrPlantARelease(t *testing.T) {
	_, got := travel(t, `resources: [{apiVersion: v1, kind: ConfigMap, namespace: shop, selector: {}, direction: Pull}]`,
		map[string][]string{"configmaps": {`metadata: {namespace: shop, name: a}`, `metadata: {namespace: kube-system, name: b}`, `metadata: {name: c}`,
			`metadata: {namespace: shop, name: d, labels: {owner: helm}}`}})
	if !strings.HasPrefix(got, "copy ConfigMap shop/a\nConfigMap shop/d: a record of a Helm release") {
		t.Error(got)
	}
}

func TestWhatCannotBeReadIsNotGone(t *testing.T) {
	copies, got := travel(t, `resources: [{apiVersion: v1, kind: ConfigMap, namespace: shop, selector: {}}, {apiVersion: example.com/v1, kind: Widget, selector: {}}]`, nil)
	asks := func(namespace string) bool {
		return copies.Asks(apply.Ref{GroupKind: configMapKind, Namespace: namespace, Name: "a"})
	}
	if !copies.Incomplete || !asks("shop") || asks("bank") || !strings.Contains(got, "give the resource a namespace") {
		t.Error(got)
	}
}

func TestTooManyObjects(t *testing.T) {
	objects := make([]string, MaxObjects+1)
	for i := range objects {
		objects[i] = fmt.Sprintf(`metadata: {namespace: shop, name: c%d}`, i)
	}
	copies, got := travel(t, `resources: [{apiVersion: v1, kind: ConfigMap, namespace: shop, selector: {}}]`, map[string][]string{"configmaps": objects})
	if len(copies.Wanted) > 0 || !strings.Contains(got, "split it") || !copies.Asks(apply.Ref{GroupKind: configMapKind, Namespace: "shop", Name: "c1"}) {
		t.Errorf("%.200s", got)
	}
}

func TestUniqueNames(t *testing.T) {
	type source struct{ hub, origin, namespace, name string }
	short := rapid.StringMatching(`[ab]([ab-]?[ab])?`)
	sources := rapid.Custom(func(t *rapid.T) source {
		long := rapid.StringMatching(`(a{45,52}[.-])?(b{190})?`).Draw(t, "long")
		return source{short.Draw(t, "hub"), short.Draw(t, "origin"), short.Draw(t, "namespace"), long + short.Draw(t, "name")}
	})
	rapid.Check(t, func(t *rapid.T) {
		taken := map[apply.Ref]source{}
		for _, s := range rapid.SliceOfDistinct(sources, rapid.ID).Draw(t, "sources") {
			plan := &Plan{hub: Hub{ID: testHub.ID + member.Hub(s.hub)}, spec: &v1alpha1.PropagationSpec{Mapping: v1alpha1.NameMapping{Namespace: "one", Prefix: "p-", Unique: true}}}
			to := plan.rename(apply.Ref{GroupKind: schema.GroupKind{Kind: "A"}, Namespace: s.namespace, Name: s.name}, s.origin)
			if other, clash := taken[to]; clash || len(validation.IsDNS1123Subdomain(to.Name)) > 0 || len(to.Name) > max(63, len(s.name)) {
				t.Fatalf("%v became %s; %v", s, to, other)
			}
			taken[to] = s
		}
	})
}

func FuzzPath(f *testing.F) {
	for _, seed := range []string{"spec.a[*].b", ".spec", "metadata.labels[a.b/c]", "a[0]", "", "[*]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := parsePath(v1alpha1.FieldPath(text))
		if err != nil {
			return
		}
		var object any = "leaf"
		for _, step := range slices.Backward(p) {
			if step == each {
				object = []any{object}
			} else {
				object = map[string]any{step: object}
			}
		}
		found := 0
		if _, err := p.edit(object, func(value any) (any, error) { found++; return value, nil }); err != nil || found != 1 {
			t.Fatalf("%q found %d: %v", text, found, err)
		}
	})
}
