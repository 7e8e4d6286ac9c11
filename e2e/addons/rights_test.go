package addons_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/chart/charttest"
)

func TestAnAddonHasOnlyTheRightsOfItsAccount(t *testing.T) {
	bed := shared.For(t)
	bed.Must(bed.InstallChart(t.Context(), `features: {addons: {clusterRole: ""}}`))
	t.Cleanup(func() { bed.Must(bed.InstallChart(bed.Context())) })
	r := newRig(t, "narrow")
	if result := r.Kubectl("auth", "can-i", "create", "daemonsets", "-n", "kube-system", "--as", "system:serviceaccount:plinth-system:plinth-aggregator"); result.Code != 1 {
		t.Errorf("the aggregator's own account may install addons: %s", result)
	}
	r.Apply(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: narrow, namespace: kube-system}, rules: [{apiGroups: [""], resources: [configmaps], verbs: ["*"]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: narrow, namespace: kube-system},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: narrow}, subjects: [{kind: ServiceAccount, name: narrow, namespace: plinth-system}]}`)
	small := r.chart("1.0.0", versioned)
	r.put(small)
	r.wait("ApplyFailed", `"system:serviceaccount:plinth-system:plinth-addons" cannot patch`)
	r.put(small, "serviceAccountName: plinth-agent")
	r.wait("ApplyFailed", `cannot impersonate`)
	r.install(small, "serviceAccountName: narrow")
	r.put(r.chart("2.0.0", versioned, daemon), "serviceAccountName: narrow")
	r.wait("Rejected", `"system:serviceaccount:plinth-system:narrow" cannot patch resource "daemonsets"`)
	r.waitVersion("1.0.0")
}

func (r *rig) diff(spec ...string) testbed.Result {
	r.t.Helper()
	file := filepath.Join(r.t.TempDir(), "addon.yaml")
	r.Must(os.WriteFile(file, []byte("---\n"+r.manifest(strings.Join(spec, ", "))), 0o600))
	return r.Plinth("addon", "diff", "-f", file)
}

func TestValuesAreNeverShown(t *testing.T) {
	t.Parallel()
	r := newRig(t, "private")
	passwords := []string{"First Password!", "Second Password!", "Third Password!"}
	setPassword := func(password string) {
		r.Apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: private-values, namespace: plinth-system}, stringData: {values.yaml: 'password: %s'}}", password))
	}
	uses := files{"templates/uses.yaml": `
{apiVersion: v1, kind: Secret, metadata: {name: private}, stringData: {sum: {{ sha256sum .Values.password | quote }} }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: private}, data: {version: {{ quote .Values.password }}, url: "db://me:{{ b64enc .Values.password }}@db"}}`}
	invalid := files{"templates/bad.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: private-bad, labels: {a: {{ quote .Values.password }} }}"}
	const from = "valuesFrom: [{secret: private-values}]"
	var shown strings.Builder
	look := func() { shown.WriteString(r.Kubectl("get", "addon/private", "-o", "jsonpath={.status}").Stdout) }

	setPassword(passwords[0])
	r.put(r.chart("1.0.0", uses, invalid), from)
	r.wait("ApplyFailed", `Invalid value: "(hidden)"`)
	r.WaitEvent(r.name, "ApplyFailed", "(hidden)")
	look()
	chart := r.chart("1.0.0", uses)
	r.install(chart, from)
	setPassword(passwords[1])
	r.waitVersion(passwords[1])

	changed := r.diff(chart, from, "values: {password: "+passwords[2]+"}")
	contains(t, changed.Stdout, "data.sum: (hidden) -> (hidden)", "data.url: (hidden) -> (hidden)", "data.version: (hidden) -> (hidden)")
	refused := r.diff(r.chart("1.0.0", uses, invalid), from)
	contains(t, refused.Stdout, "would be refused (Rejected)")
	r.put(r.chart("1.0.0", uses, invalid), from)
	r.wait("Rejected", "(hidden)")
	look()

	shown.WriteString(changed.String() + refused.String() + r.Logs() + r.Kubectl("get", "events", "-A", "-o", "yaml").Stdout + r.Plinth("addon", "list", "-o", "json").Stdout)
	for _, password := range passwords {
		if strings.Contains(shown.String(), password) || strings.Contains(shown.String(), base64.StdEncoding.EncodeToString([]byte(password))) {
			t.Errorf("%q was shown", password)
		}
	}
}

func TestDiffWritesNothing(t *testing.T) {
	r := newRig(t, "compared")
	server := r.registry()
	publish := func(version string, chartFiles files) string {
		chartFiles["templates/daemon.yaml"] = daemon["templates/daemon.yaml"]
		url, digest := server.Publish("demo-"+version+".tgz", charttest.Package("demo", version, chartFiles))
		return fmt.Sprintf("namespace: compared, chart: {repository: %q, digest: %q, secret: compared}", url, digest)
	}
	one, two := publish("1.0.0", config("-old", "")), publish("2.0.0", config("-new", ""))
	expect := func(result testbed.Result, code int, fragments ...string) {
		t.Helper()
		if contains(t, result.String(), fragments...); result.Code != code {
			t.Errorf("want exit code %d: %s", code, result)
		}
	}
	expect(r.diff(one), 1, "version none -> 1.0.0", "create Namespace compared", "create DaemonSet compared/compared", "2 nodes would gain it")
	if r.exists(r.name, &v1alpha1.Addon{}) || r.exists(r.name, &corev1.Namespace{}) {
		t.Fatal("diff created something")
	}
	r.install(one)
	contains(t, r.Plinth("status").Stdout, "Addons", "demo 1.0.0 has rolled out")
	r.WaitQuiet(500 * time.Millisecond)
	since := r.Revision()
	expect(r.diff(one), 0, "nothing would change")
	expect(r.diff(two, "nodes: {selector: {matchLabels: {kubernetes.io/hostname: node-1}}}"), 1,
		"version 1.0.0 -> 2.0.0", "create ConfigMap compared/compared-new", "delete ConfigMap compared/compared-old", "1 node would lose it: node-2",
		`spec.template.spec.containers[main].image: "example.com/demo:1.0.0" -> "example.com/demo:2.0.0"`)
	expect(r.diff(two, "suspnd: true"), 1, `unknown field "spec.suspnd"`)
	writes, err := r.WritesSince(t.Context(), since)
	r.Must(err)
	for _, write := range writes.Without("events") {
		if strings.Contains(write.Name, r.name) {
			t.Errorf("%+v was written", write)
		}
	}
}
