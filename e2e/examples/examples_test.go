// Package examples tries the documentation's YAML on the real API server.
package examples

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"plinth.dev/plinth/e2e/controlplane"
	"plinth.dev/plinth/e2e/machine"
	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/dryrun"
)

// The API server must take each example of one of Plinth's kinds, and each TrustPolicy must compile.
func TestExamples(t *testing.T) {
	bed := testbed.New(t, testbed.Options{Nodes: testbed.Nodes(1), NoPolicy: true})
	certificates, err := machine.Roots(t.Context())
	bed.Must(err)
	bed.Apply(fmt.Sprintf(`
{apiVersion: v1, kind: ConfigMap, metadata: {name: files, namespace: %s}, data: {list: "%064d  /bin/true"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: ima-keys, namespace: %[1]s}, data: {keys: %[3]q}}`, testbed.Namespace, 1, certificates))
	bed.WaitReport("node-1", "claims", func(s *v1alpha1.NodeReportStatus) bool { return s.Claims != nil })

	readme, _ := filepath.Glob("../../*.md")
	pages, _ := filepath.Glob("../../docs/*.md")
	tried := 0
	for _, page := range append(readme, pages...) {
		text, err := os.ReadFile(page)
		bed.Must(err)
		objects, err := examples(string(text))
		if err != nil {
			t.Errorf("%s: %v", page, err)
		}
		for _, object := range objects {
			tried++
			t.Run(filepath.Base(page)+"/"+object.GetKind()+"/"+object.GetName(), func(t *testing.T) { try(t, bed.For(t), object) })
		}
	}
	if tried == 0 {
		t.Error("found no examples")
	}
}

func try(t *testing.T, bed *testbed.Test, object *unstructured.Unstructured) {
	data, err := object.MarshalJSON()
	bed.Must(err)
	if name := object.GetNamespace(); name != "" {
		bed.Must(client.IgnoreAlreadyExists(bed.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})))
	} else {
		object.SetNamespace("default") // The client ignores it on a cluster-scoped kind.
	}
	if err := bed.Client.Patch(t.Context(), object, client.RawPatch(types.ApplyPatchType, data),
		client.DryRunAll, client.FieldOwner("reader"), client.ForceOwnership, client.FieldValidation("Strict")); err != nil {
		t.Fatalf("%v\n%s", err, data)
	}
	// A key that is left out, as "...", cannot compile.
	if object.GetKind() != "TrustPolicy" || strings.Contains(string(data), `\n...\n`) {
		return
	}
	result, err := bed.Testbed.Plinth(t.Context(), string(data), "--aggregator-address", bed.Aggregator.HTTPSAddress, "policy", "test", "-o", "json", "-f", "-")
	bed.Must(err)
	var prediction dryrun.Prediction
	// The code is 1 for a sound policy that the testbed's node would fail.
	if result.Code > 1 || json.Unmarshal([]byte(result.Stdout), &prediction) != nil || len(prediction.Policies) != 1 {
		t.Errorf("plinth policy test: %s", result)
	}
}

var (
	block     = regexp.MustCompile("(?ms)^ *```yaml\n(.*?)^ *```|<<-? ?'?EOF'?[^\n]*\n(.*?)^ *EOF$")
	separator = regexp.MustCompile(`(?m)^ *---\n`)
)

// examples returns the objects of Plinth's kinds in a page's YAML blocks and here-documents. Two sorts of
// fragment vary the page's first object: a lone spec replaces its spec, and indented fields those of its spec.
func examples(page string) (objects []*unstructured.Unstructured, err error) {
	var first *unstructured.Unstructured
	for _, match := range block.FindAllStringSubmatch(page, -1) {
		if match[1] == "" && !strings.Contains(match[2], "kind:") {
			continue
		}
		for _, document := range separator.Split(match[1]+match[2], -1) {
			object := &unstructured.Unstructured{}
			if err := yaml.Unmarshal([]byte(document), &object.Object); err != nil {
				return nil, fmt.Errorf("%w:\n%s", err, document)
			}
			switch kind := object.GetKind(); {
			case controlplane.Scheme.Recognizes(v1alpha1.GroupVersion.WithKind(kind)) || strings.HasPrefix(object.GetAPIVersion(), v1alpha1.GroupVersion.Group):
				first = cmp.Or(first, object)
			case kind != "" || first == nil:
				continue
			case len(object.Object) == 1 && object.Object["spec"] != nil:
				object = vary(first, object.Object, nil)
			case strings.HasPrefix(document, " "):
				object = vary(first, nil, object.Object)
			default:
				continue
			}
			objects = append(objects, object)
		}
	}
	return objects, nil
}

func vary(base *unstructured.Unstructured, top, inSpec map[string]any) *unstructured.Unstructured {
	object := base.DeepCopy()
	maps.Copy(object.Object, top)
	if spec, ok := object.Object["spec"].(map[string]any); ok {
		maps.Copy(spec, inSpec)
	}
	return object
}

func TestExamplesAreFound(t *testing.T) {
	page := strings.ReplaceAll(`
~~~yaml
features: {vault: {enabled: true}}
---
{kind: Propagation, spec: {a: 1, b: 1}}
---
{apiVersion: v1, kind: Secret}
~~~
~~~yaml
  b: 2
~~~
~~~yaml
spec: {c: 3}
~~~
~~~sh
kubectl apply -f - <<'EOF'
{apiVersion: plinth.dev/v1alpha1, kind: Typo}
EOF
~~~
`, "~", "`")
	objects, err := examples(page)
	var got []string
	for _, object := range objects {
		got = append(got, fmt.Sprint(object.GetKind(), " ", object.Object["spec"]))
	}
	if want := "[Propagation map[a:1 b:1] Propagation map[a:1 b:2] Propagation map[c:3] Typo <nil>]"; err != nil || fmt.Sprint(got) != want {
		t.Errorf("got %v and %v, want %s", got, err, want)
	}
}
