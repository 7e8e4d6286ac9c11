package chart_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"plinth.dev/plinth/pkg/chart"
	"plinth.dev/plinth/pkg/chart/charttest"
)

type files = charttest.Files

// configMap is a template whose data is the given YAML.
func configMap(name, data string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\ndata:\n  " + strings.ReplaceAll(data, "\n", "\n  ") + "\n"
}

func request(chartFiles files, values ...string) *chart.Request {
	r := &chart.Request{
		Archive: charttest.Package("demo", "1.0.0", chartFiles), Release: "one", Namespace: "here", Revision: 1, Now: time.Now(),
		Cluster: &chart.Cluster{ID: "this", Version: "v1.34.3-gke.1", APIs: []string{"v1", "example.com/v1"}},
	}
	for _, document := range values {
		r.Values = append(r.Values, chart.ValuesFile{Name: "the file", Data: []byte(document)})
	}
	return r
}

// mustRender returns the data of all the ConfigMaps together.
func mustRender(t *testing.T, r *chart.Request) (map[string]string, *chart.Result) {
	t.Helper()
	result, err := chart.Render(t.Context(), r)
	if err != nil {
		t.Fatal(err)
	}
	var all struct{ Data map[string]string }
	for _, object := range result.Objects {
		if err := json.Unmarshal(object, &all); err != nil {
			t.Fatal(err)
		}
	}
	return all.Data, result
}

func mustRefuse(t *testing.T, r *chart.Request, want string) string {
	t.Helper()
	_, err := chart.Render(t.Context(), r)
	if _, final := errors.AsType[*chart.InvalidError](err); !final || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want a refusal with %q", err, want)
	}
	return err.Error()
}

func TestRendersAsHelmInstallDoes(t *testing.T) {
	data, result := mustRender(t, request(files{
		"Chart.yaml": `{apiVersion: v2, name: demo, version: 1.2.3, kubeVersion: ">=1.30", dependencies: [
			{name: sub, version: 1.0.0, alias: left}, {name: sub, version: 1.0.0, alias: right}, {name: sub, version: 1.0.0, alias: unused, condition: unused.enabled}]}`,
		"values.yaml":                  "{a: default, b: default, c: default, unused: {enabled: false}}",
		"crds/kind.yaml":               "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: x}}",
		"templates/NOTES.txt":          "Thank you: {{ .Release.Name }}: for installing",
		"templates/empty.yaml":         "{{- if false }}x{{ end -}}\n# nothing",
		"templates/test.yaml":          "{apiVersion: v1, kind: Pod, metadata: {name: test, annotations: {helm.sh/hook: test}}}",
		"templates/main.yaml":          configMap("main", `all: {{ .Values.a }} {{ .Values.b }} {{ .Values.c }} {{ .Release.Namespace }} {{ .Capabilities.APIVersions.Has "example.com/v1" }}`),
		"charts/sub/Chart.yaml":        "{apiVersion: v2, name: sub, version: 1.0.0}",
		"charts/sub/templates/cm.yaml": configMap("sub", "{{ .Chart.Name }}: x{{ randAlphaNum 16 }}"),
	}, "\ufeffb: first\r\nc: first\r\n", `{"c": "second"}`))
	if data["all"] != "default first second here true" || len(result.Objects) != 4 || result.Version != "1.2.3" {
		t.Errorf("got %v in %d objects", data, len(result.Objects))
	}
	if data["left"] == data["right"] {
		t.Error("two aliases of one subchart got the same password")
	}
}

func TestAsksForTheClusterOnlyIfTheChartDoes(t *testing.T) {
	for template, want := range map[string]bool{"a: b": false, "a: {{ .Capabilities.KubeVersion.Version }}": true, "a: {{ clusterSeed }}": true} {
		r := request(files{"templates/a.yaml": configMap("a", template)})
		r.Cluster = nil
		if _, result := mustRender(t, r); result.NeedsCluster != want {
			t.Errorf("%s: NeedsCluster is %t", template, !want)
		}
	}
}

func TestRefusesByName(t *testing.T) {
	secret := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(secret, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	server := charttest.NewServer(t)
	for want, chartFiles := range map[string]files{
		"hooks, which Plinth does not run; switch them off in its values: Job migrate (pre-install,pre-upgrade)": {
			"templates/a.yaml": `{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, annotations: {helm.sh/hook: "pre-install,pre-upgrade"}}}`,
		},
		"demo/templates/a.yaml calls lookup":        {"templates/a.yaml": `{{ tpl "{{ lookup \"v1\" \"Secret\" \"a\" \"b\" }}" . }}`},
		"demo/templates/a.yaml calls getHostByName": {"templates/a.yaml": `{{ getHostByName "localhost" }}`},
		`function "env" not defined`:                {"templates/a.yaml": `{{ env "HOME" }}`},
		"needs Kubernetes <1.20":                    {"Chart.yaml": `{apiVersion: v2, name: demo, version: 1.0.0, kubeVersion: "<1.20"}`},
		"dependency sub is not in the archive":      {"Chart.yaml": `{apiVersion: v2, name: demo, version: 1.0.0, dependencies: [{name: sub}]}`},
		"library chart":                             {"Chart.yaml": `{apiVersion: v2, name: demo, version: 1.0.0, type: library}`},
		"demo/templates/a.yaml: document 2":         {"templates/a.yaml": configMap("a", "a: b") + "---\n[unclosed"},
		"a $ref may point only":                     {"values.schema.json": `{"$ref": "file://` + secret + `"}`},
		"only into the schema itself":               {"values.schema.json": `{"$ref": "` + server.URL + `/schema.json"}`},
		"limit of 2000 objects":                     {"templates/a.yaml": "{{ range until 2001 }}---\nkind: A\n{{ end }}"},
		"renders to more than the limit of 32 MiB":  {"templates/a.yaml": `{{ repeat 34000000 "#" }}`},
		"larger than the maximum":                   {"big": strings.Repeat("x", chart.MaxUnpacked+1)},
	} {
		mustRefuse(t, request(chartFiles), want)
	}
	mustRefuse(t, &chart.Request{Archive: []byte("apiVersion: v2")}, "not a packaged Helm chart")
	if n := server.Requests.Load(); n > 0 {
		t.Errorf("a schema made %d requests", n)
	}
}

func TestWhatLeavesTheWorkerIsBounded(t *testing.T) {
	aliases := `{{ range until 12 }}` + "\n---\n" + `{kind: A, a: &a {{ repeat 100000 "x" }}, b: [{{ repeat 30 "*a, " }}]}{{ end }}`
	mustRefuse(t, request(files{"templates/a.yaml": aliases}), "renders to more than the limit of 32 MiB")
	mustRefuse(t, request(files{"templates/a.yaml": `{{ $_ := randBytes 2000000 }}`}), "generates more than the limit of 2 MiB")
}

func TestEmptyLookups(t *testing.T) {
	r := request(files{"templates/a.yaml": configMap("a", `found: "{{ lookup "v1" "Secret" "a" "b" | len }}"`)})
	r.EmptyLookups = true
	if data, _ := mustRender(t, r); data["found"] != "0" {
		t.Errorf("got %v", data)
	}
}

func TestRunawayChartsEndAndHarmNothing(t *testing.T) {
	for template, want := range map[string]string{
		`{{ repeat 700000000 "x" | len }}`:                        "limit of 512 MiB",
		`{{ $d := dict }}{{ $_ := set $d "d" $d }}{{ print $d }}`: "", // Either the stack or the watchdog gives out first.
	} {
		mustRefuse(t, request(files{"templates/a.yaml": template}), want)
	}
	// This loop calls no function and writes nothing, so there is nowhere to stop it from within.
	err := chart.RenderWithin(t.Context(), request(files{"templates/a.yaml": "{{ range 1000000000000 }}{{ end }}"}), 200*time.Millisecond)
	if err == nil || !strings.Contains(err.Error(), "longer than the limit") {
		t.Errorf("got %v", err)
	}
	if data, _ := mustRender(t, request(files{"templates/a.yaml": configMap("a", "a: b")})); data["a"] != "b" {
		t.Errorf("the next chart got %v", data)
	}
}

func TestErrorsQuoteNoValue(t *testing.T) {
	const secret = "hunter2-hunter2"
	values := "password: " + secret
	for want, r := range map[string]*chart.Request{
		"bad: " + chart.Hidden:               request(files{"templates/a.yaml": `{{ fail (print "bad: " .Values.password) }}`}, values),
		"packed: " + chart.Hidden:            request(files{"templates/a.yaml": `{{ fail (print "packed: " (b64enc .Values.password)) }}`}, values),
		"pin: " + chart.Hidden:               request(files{"templates/a.yaml": `{{ fail (print "pin: " .Values.pin) }}`}, "pin: 12345678"),
		"made: " + chart.Hidden:              request(files{"templates/a.yaml": `{{ fail (print "made: " (randAlphaNum 20)) }}`}),
		"unknown anchor":                     request(files{"templates/a.yaml": `a: *{{ .Values.password }}`}, values),
		"values.password must match ^x$":     request(files{"values.schema.json": `{"properties": {"password": {"pattern": "^x$"}}}`}, values),
		"values.password must be one of":     request(files{"values.schema.json": `{"properties": {"password": {"enum": ["x"]}}}`}, values),
		"values has no field password":       request(files{"values.schema.json": `{"additionalProperties": false}`}, values),
		"the file is not a YAML map of valu": request(files{}, "password: *"+secret),
	} {
		if message := mustRefuse(t, r, want); strings.Contains(message, secret) {
			t.Errorf("the error quotes the value: %s", message)
		}
	}
}

func TestGeneratedValuesStay(t *testing.T) {
	chartFiles := files{
		"templates/secret.yaml": configMap("s", "a: x{{ randAlphaNum 16 }}\nb: x{{ randAlphaNum 16 }}\nid: {{ uuidv4 }}\nn: x{{ randInt 0 1000000000 }}\nbytes: x{{ randBytes 9 }}"),
		"templates/user.yaml":   configMap("u", `copy: {{ (include "demo/templates/secret.yaml" . | fromYaml).data.b }}`),
	}
	first, result := mustRender(t, request(chartFiles))
	if first["a"] == first["b"] || first["copy"] != first["b"] {
		t.Errorf("got %v", first)
	}
	// A later version draws more values, before and after.
	chartFiles["templates/a.yaml"], chartFiles["templates/z.yaml"] = configMap("a", "early: x{{ randAlphaNum 16 }}"), configMap("z", "late: x{{ randAlphaNum 16 }}")
	next := request(chartFiles)
	next.Generated = result.Generated
	second, _ := mustRender(t, next)
	for key, value := range first {
		if second[key] != value {
			t.Errorf("%s changed from %s to %s", key, value, second[key])
		}
	}
	if other, _ := mustRender(t, request(chartFiles)); other["a"] == first["a"] {
		t.Error("another release got the same password")
	}
}

func TestCertificatesRotateWithOverlap(t *testing.T) {
	r := request(files{"templates/a.yaml": `{{ $ca := genCA "ca" 30 }}{{ $leaf := genSignedCert "hook" nil (list "hook.svc") 3 $ca }}` + "\n" +
		configMap("a", "ca: {{ quote $ca.Cert }}\ncert: {{ quote $leaf.Cert }}\nkey: {{ quote $leaf.Key }}")})
	start := r.Now
	at := func(days time.Duration) map[string]string {
		r.Now = start.Add(days * 24 * time.Hour)
		data, result := mustRender(t, r)
		if r.Generated = result.Generated; !r.Generated.Renew().After(r.Now) {
			t.Fatalf("on day %d a certificate is still due", days)
		}
		return data
	}
	verify := func(served, trusted map[string]string) {
		t.Helper()
		pair, err := tls.X509KeyPair([]byte(served["cert"]), []byte(served["key"]))
		if err == nil {
			roots := x509.NewCertPool()
			roots.AppendCertsFromPEM([]byte(trusted["ca"]))
			_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: "hook.svc"})
		}
		if err != nil {
			t.Error(err)
		}
	}
	first, same, leafDue, caDue := at(0), at(1), at(2), at(21)
	if same["cert"] != first["cert"] || leafDue["cert"] == first["cert"] || leafDue["ca"] != first["ca"] || caDue["ca"] == first["ca"] {
		t.Error("a certificate must change after two thirds of its life, and not before")
	}
	verify(caDue, caDue)
	verify(leafDue, caDue)
	if n := bytes.Count([]byte(at(42)["ca"]), []byte("BEGIN")); n != 2 {
		t.Errorf("the bundle has grown to %d certificates", n)
	}
}

func FuzzHide(f *testing.F) {
	f.Add("line one\n\t\"two\"  words", "before ", " after")
	f.Fuzz(func(t *testing.T, value, before, after string) {
		hidden := chart.PrivateOf(value).Hide(before + value + after)
		for line := range strings.Lines(value) {
			// What is left around a hidden part can happen to spell a line again.
			if line = strings.TrimSpace(line); len(line) >= 4 && !strings.Contains(hidden, chart.Hidden) {
				t.Errorf("%q is not hidden in %q", line, hidden)
			}
		}
	})
}
