package apidoc

import (
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

const widgets = `
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets, shortNames: [wd]}
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: Widget is a thing.
        x-kubernetes-validations: [{rule: "true", message: the name is short}]
        properties:
          spec:
            type: object
            required: [mode]
            properties: &spec
              mode: {type: string, default: A, enum: [A, B], description: "Takes a|b\nor /x/** for <id>, or ` + "`*`" + `."}
              parts:
                type: array
                maxItems: 2000000
                items: {type: object, properties: {size: {type: integer, minimum: 1, maximum: 2000000}}}
              tags: {type: object, additionalProperties: {type: string, maxLength: 63}}
          status: {type: object, properties: {applied: {type: object, properties: *spec}}}
`

func parse(t *testing.T, data []byte) (crd apiextensionsv1.CustomResourceDefinition) {
	t.Helper()
	if err := yaml.Unmarshal(data, &crd); err != nil {
		t.Fatal(err)
	}
	return crd
}

func TestRender(t *testing.T) {
	got := Render([]apiextensionsv1.CustomResourceDefinition{parse(t, []byte(widgets))})
	for _, want := range []string{
		"- [Widget](#widget)",
		"`example.com/v1`, namespaced; `kubectl get widgets` or `wd`.",
		"- the name is short",
		"| `spec.mode` | string | Takes a\\|b or /x/\\*\\* for \\<id>, or `*`. | required; default `A`; one of `A`, `B` |",
		"| `spec.parts` | list of object |  | up to 2000000 items |",
		"| `spec.parts[].size` | integer |  | 1 to 2000000 |",
		"| `spec.tags` | map of string |  | each: up to 63 characters |",
		"| `status.applied` | object | Its fields are those of `spec`. |  |",
	} {
		if !strings.Contains(got, want+"\n") {
			t.Errorf("no line %s", want)
		}
	}
	if t.Failed() || strings.Contains(got, "status.applied.mode") {
		t.Errorf("got:\n%s", got)
	}
}
