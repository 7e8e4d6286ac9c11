package apidoc

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

var update = flag.Bool("update", false, "write docs/api.md")

func TestPageIsCurrent(t *testing.T) {
	const path = "../../docs/api.md"
	files, err := filepath.Glob("../../deploy/plinth/files/crds/*.yaml")
	if err != nil || files == nil {
		t.Fatal("found no CRDs", err)
	}
	var crds []apiextensionsv1.CustomResourceDefinition
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		crds = append(crds, parse(t, data))
	}
	want := Render(crds)
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	have, err := os.ReadFile(path)
	if diff := cmp.Diff(want, string(have)); diff != "" {
		t.Errorf("run `go test ./e2e/apidoc -update`: %v\n%s", err, diff)
	}
}
