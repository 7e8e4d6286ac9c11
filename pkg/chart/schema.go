package chart

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	helm "helm.sh/helm/v4/pkg/chart/v2"
)

// validate checks values against the schemas of a chart and its subcharts. Helm's own check follows a $ref to
// any file or URL, and its errors quote the values.
func validate(c *helm.Chart, values map[string]any, at []string) error {
	if c.Schema != nil {
		schema, err := compileSchema(c.Schema)
		if err != nil {
			return fmt.Errorf("values.schema.json of %s: %w", c.Name(), err)
		}
		if err := schema.Validate(values); err != nil {
			failure, ok := errors.AsType[*jsonschema.ValidationError](err)
			if !ok {
				return fmt.Errorf("the values could not be checked against the schema of %s", c.Name())
			}
			return fmt.Errorf("the values do not fit the chart's schema: %s", strings.Join(slices.Compact(slices.Sorted(slices.Values(faults(failure, at)))), "; "))
		}
	}
	for _, sub := range c.Dependencies() {
		if below, ok := values[sub.Name()].(map[string]any); ok {
			if err := validate(sub, below, append(slices.Clone(at), sub.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("a $ref may point only into the schema itself")
}

func compileSchema(data []byte) (*jsonschema.Schema, error) {
	const name = "file:///values.schema.json"
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noLoader{})
	if err := compiler.AddResource(name, document); err != nil {
		return nil, err
	}
	return compiler.Compile(name)
}

// faults says what the schema wants at each place, and never what it found there.
func faults(failure *jsonschema.ValidationError, at []string) (found []string) {
	for _, cause := range failure.Causes {
		found = append(found, faults(cause, at)...)
	}
	if found != nil {
		return found
	}
	want := "does not meet the schema's " + strings.Join(failure.ErrorKind.KeywordPath(), ".")
	switch k := failure.ErrorKind.(type) {
	case *kind.Type:
		want = "must be of type " + strings.Join(k.Want, " or ")
	case *kind.Enum:
		want = fmt.Sprintf("must be one of %q", k.Want)
	case *kind.Pattern:
		want = "must match " + k.Want
	case *kind.Required:
		want = "needs " + strings.Join(k.Missing, ", ")
	case *kind.AdditionalProperties:
		want = "has no field " + strings.Join(slices.Sorted(slices.Values(k.Properties)), ", ")
	}
	return []string{strings.Join(slices.Concat([]string{"values"}, at, failure.InstanceLocation), ".") + " " + want}
}
