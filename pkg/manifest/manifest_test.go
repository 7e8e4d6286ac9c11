package manifest

import (
	"bytes"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	twoYAML = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: b\n"
	jsonA   = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"}}`
	jsonB   = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"b"}}`
)

func TestReadTakesFilesAsTheyAreSaved(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(twoYAML)
	if err != nil {
		t.Fatal(err)
	}
	for name, file := range map[string]string{
		"YAML":                 twoYAML,
		"CRLF":                 strings.ReplaceAll(twoYAML, "\n", "\r\n"),
		"CR":                   strings.ReplaceAll(twoYAML, "\n", "\r"),
		"BOM":                  "\ufeff" + twoYAML,
		"UTF-16":               utf16,
		"empty documents":      "# Title\n\n---\n---\n" + twoYAML + "--- # end\n\n",
		"flow YAML":            "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: b}}",
		"a JSON stream":        jsonA + "\n" + jsonB,
		"kubectl's list":       `{"apiVersion":"v1","kind":"List","items":[` + jsonA + "," + jsonB + "]}",
		"an API server's list": `{"apiVersion":"v1","kind":"ConfigMapList","items":[{"metadata":{"name":"a"}},{"metadata":{"name":"b"}}]}`,
	} {
		objects, err := Read(strings.NewReader(file))
		var all []runtime.Object
		for _, object := range objects {
			all = append(all, object)
		}
		var out strings.Builder
		if err == nil {
			err = Write(&out, all...)
		}
		if err != nil || out.String() != twoYAML {
			t.Errorf("%s: got %q, %v", name, out.String(), err)
		}
	}
}

func TestReadNamesWhatIsWrongAndQuotesNothing(t *testing.T) {
	for file, want := range map[string]string{
		twoYAML + "---\npassword: hunter2\n": "document 3: not a Kubernetes object",
		"hunter2":                            "document 1: not a Kubernetes object",
		"kind: List\nitems: [hunter2]":       "not Kubernetes objects",
		"kind: A\n\tpassword: hunter2":       "line 2",
		strings.Repeat(" ", MaxSize+1):       "limit of 32 MiB",
	} {
		if _, err := Read(strings.NewReader(file)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q: got %v, want %q", file, err, want)
		}
	}
}

func TestIntoRefusesAMisspeltField(t *testing.T) {
	objects, err := Read(strings.NewReader("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, date: {}}"))
	if err != nil {
		t.Fatal(err)
	}
	if err := Into(objects[0], &corev1.ConfigMap{}); err == nil || !strings.Contains(err.Error(), `"date"`) {
		t.Errorf("got %v", err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(twoYAML))
	f.Add([]byte(`{"kind":"List","items":[` + jsonA + `,null]}`))
	f.Fuzz(func(t *testing.T, file []byte) {
		if objects, err := Read(bytes.NewReader(file)); err != nil && objects != nil {
			t.Errorf("%d objects along with %v", len(objects), err)
		}
	})
}
