// Package apidoc turns CustomResourceDefinitions into the API reference, docs/api.md.
package apidoc

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

const preamble = `# API reference

Every field of Plinth's kinds, as the API server checks it. In a path, ` + "`[]`" + ` is each item of a list and ` + "`.*`" + ` each value
of a map. ` + "`kubectl explain`" + ` has the same text, and the patterns that strings must match.

<!-- Made from deploy/plinth/files/crds by: go test ./e2e/apidoc -update -->

`

type schema = apiextensionsv1.JSONSchemaProps

// page is the reference so far.
type page struct {
	strings.Builder
	// kind is the one being written, and seen says where each set of fields was first listed.
	kind string
	seen map[string]place
}

type place struct{ kind, path string }

// Render returns the reference in Markdown.
func Render(crds []apiextensionsv1.CustomResourceDefinition) string {
	p := &page{seen: map[string]place{}}
	p.WriteString(preamble)
	for _, crd := range crds {
		fmt.Fprintf(p, "- %s\n", link(crd.Spec.Names.Kind))
	}
	for _, crd := range crds {
		for _, version := range crd.Spec.Versions {
			p.writeKind(crd.Spec, version)
		}
	}
	return p.String()
}

func link(kind string) string { return fmt.Sprintf("[%s](#%s)", kind, strings.ToLower(kind)) }

func (p *page) writeKind(crd apiextensionsv1.CustomResourceDefinitionSpec, version apiextensionsv1.CustomResourceDefinitionVersion) {
	p.kind = crd.Names.Kind
	root := version.Schema.OpenAPIV3Schema
	scope := map[apiextensionsv1.ResourceScope]string{apiextensionsv1.ClusterScoped: "cluster-scoped", apiextensionsv1.NamespaceScoped: "namespaced"}[crd.Scope]
	fmt.Fprintf(p, "\n## %s\n\n%s\n\n`%s/%s`, %s; `kubectl get %s`.\n", p.kind, prose(root.Description), crd.Group, version.Name, scope,
		strings.Join(append([]string{crd.Names.Plural}, crd.Names.ShortNames...), "` or `"))
	if rules := rules(root); rules != nil {
		fmt.Fprintf(p, "\n- %s\n", strings.Join(rules, "\n- "))
	}
	for _, part := range []string{"spec", "status"} {
		if s, ok := root.Properties[part]; ok {
			p.WriteString("\n| Field | Type | Description | Checks |\n|---|---|---|---|\n")
			p.writeField(part, &s, slices.Contains(root.Required, part))
		}
	}
}

// writeField writes a field's row, and then those of the fields within it, unless they are known already.
func (p *page) writeField(path string, s *schema, required bool) {
	checks := limits(s)
	if required {
		checks = slices.Insert(checks, 0, "required")
	}
	inner, innerPath := s, path
	for next, step := element(inner); next != nil; next, step = element(inner) {
		inner, innerPath = next, innerPath+step
		if each := limits(inner); each != nil {
			checks = append(checks, "each: "+strings.Join(each, ", "))
		}
	}
	description := prose(s.Description)
	elsewhere := p.elsewhere(innerPath, inner)
	fmt.Fprintf(p, "| `%s` | %s | %s | %s |\n", path, typeName(s), cell(strings.TrimSpace(description+" "+elsewhere)), cell(strings.Join(checks, "; ")))
	if elsewhere != "" {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(inner.Properties)) {
		field := inner.Properties[name]
		p.writeField(innerPath+"."+name, &field, slices.Contains(inner.Required, name))
	}
}

// elsewhere says where an object's fields are described, or else notes that this is the place.
func (p *page) elsewhere(path string, s *schema) string {
	has := func(field string) bool { _, ok := s.Properties[field]; return ok }
	switch {
	case len(s.Properties) == 0:
		return ""
	case len(s.Properties) == 2 && has("matchLabels") && has("matchExpressions"):
		return "A Kubernetes label selector."
	case has("lastTransitionTime") && has("observedGeneration"):
		return "Kubernetes conditions."
	case has("podSelector") && has("policyTypes"):
		return "The `spec` of a Kubernetes NetworkPolicy."
	case len(s.Properties) <= 2:
		return "" // Shorter than looking it up.
	}
	fields, _ := json.Marshal(s.Properties) // They came from JSON.
	first, ok := p.seen[string(fields)]
	switch {
	case !ok:
		p.seen[string(fields)] = place{p.kind, path}
		return ""
	case first.kind == p.kind:
		return fmt.Sprintf("Its fields are those of `%s`.", first.path)
	}
	return fmt.Sprintf("Its fields are those of `%s` in %s.", first.path, link(first.kind))
}

// element returns what a list or a map holds, and the step that leads there.
func element(s *schema) (*schema, string) {
	switch {
	case s.Items != nil:
		return s.Items.Schema, "[]"
	case s.AdditionalProperties != nil:
		return s.AdditionalProperties.Schema, ".*"
	}
	return nil, ""
}

func typeName(s *schema) string {
	switch inner, step := element(s); {
	case inner != nil:
		return map[string]string{"[]": "list of ", ".*": "map of "}[step] + typeName(inner)
	case s.XIntOrString:
		return "integer or string"
	case s.Format == "date-time":
		return "time"
	case s.Format == "byte":
		return "base64"
	case s.XPreserveUnknownFields != nil && len(s.Properties) == 0:
		return "free-form " + cmp.Or(s.Type, "value")
	}
	return s.Type
}

func limits(s *schema) (limits []string) {
	if s.Default != nil && string(s.Default.Raw) != "{}" {
		limits = append(limits, "default "+literal(*s.Default))
	}
	var values []string
	for _, value := range s.Enum {
		values = append(values, literal(value))
	}
	if values != nil {
		limits = append(limits, "one of "+strings.Join(values, ", "))
	}
	return slices.Concat(limits, span(s.Minimum, s.Maximum, ""), span(s.MinLength, s.MaxLength, " characters"),
		span(s.MinItems, s.MaxItems, " items"), span(s.MinProperties, s.MaxProperties, " entries"), rules(s))
}

func span[N int64 | float64](least, most *N, unit string) []string {
	switch {
	case least != nil && most != nil:
		return []string{fmt.Sprintf("%d to %d%s", int64(*least), int64(*most), unit)}
	case least != nil:
		return []string{fmt.Sprintf("%d or more%s", int64(*least), unit)}
	case most != nil:
		return []string{fmt.Sprintf("up to %d%s", int64(*most), unit)}
	}
	return nil
}

// rules gives each CEL rule by what the API server says when it is broken.
func rules(s *schema) (messages []string) {
	for _, rule := range s.XValidations {
		messages = append(messages, cmp.Or(prose(rule.Message), "`"+strings.Join(strings.Fields(rule.Rule), " ")+"`"))
	}
	return messages
}

func literal(value apiextensionsv1.JSON) string {
	return "`" + cmp.Or(strings.Trim(string(value.Raw), `"`), `""`) + "`"
}

// prose puts a comment on one line, and keeps Markdown from reading its globs and placeholders as markup.
func prose(comment string) string {
	parts := strings.Split(strings.Join(strings.Fields(comment), " "), "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = strings.NewReplacer("*", `\*`, "<", `\<`).Replace(parts[i])
	}
	return strings.Join(parts, "`")
}

func cell(text string) string { return strings.ReplaceAll(text, "|", `\|`) }
