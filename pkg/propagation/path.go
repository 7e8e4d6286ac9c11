package propagation

import (
	"fmt"
	"regexp"
	"strings"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

// each is the step of a path that stands for every item of a list.
const each = "*"

// path names fields, as map keys and each.
type path []string

// step matches `.name`, `[*]` or `[a.key/with-dots]`. A number in brackets is refused: it would read as an index.
var step = regexp.MustCompile(`^(?:\.([A-Za-z0-9_$-]+)|\[(\*|[\w./-]*[A-Za-z_./][\w./-]*)\])`)

func parsePath(text v1alpha1.FieldPath) (path, error) {
	var p path
	for rest := "." + strings.TrimPrefix(string(text), "."); rest != ""; {
		match := step.FindStringSubmatch(rest)
		if match == nil {
			return nil, fmt.Errorf("%q is not a path such as spec.volumes[*].secret.secretName or metadata.labels[example.com/key]: it goes wrong at %q", text, rest)
		}
		p, rest = append(p, match[1]+match[2]), rest[len(match[0]):]
	}
	if p[0] == "apiVersion" || p[0] == "kind" || p[0] == "metadata" && (len(p) != 3 || p[1] != "labels" && p[1] != "annotations") {
		return nil, fmt.Errorf("%q is part of an object's identity; of its metadata, only one label or annotation can be named", text)
	}
	return p, nil
}

func mustPath(text v1alpha1.FieldPath) path {
	p, err := parsePath(text)
	if err != nil {
		panic(err)
	}
	return p
}

// edit replaces each value that the path names by what change makes of it; nil removes a field. It fails
// where the object has another shape than the path, since a reference there would pass unchecked.
func (p path) edit(value any, change func(any) (any, error)) (_ any, err error) {
	if value == nil {
		return nil, nil
	} else if len(p) == 0 {
		return change(value)
	}
	switch value := value.(type) {
	case []any:
		if p[0] != each {
			return nil, fmt.Errorf("there is a list before %q, so the path needs [*]", p[0])
		}
		for i := range value {
			if value[i], err = p[1:].edit(value[i], change); err != nil {
				return nil, err
			}
		}
		return value, nil
	case map[string]any:
		if p[0] == each {
			return nil, fmt.Errorf("[%s] needs a list, but there is an object", each)
		}
		below, err := p[1:].edit(value[p[0]], change)
		if err != nil {
			return nil, err
		}
		if value[p[0]] = below; below == nil {
			delete(value, p[0])
		}
		return value, nil
	}
	return nil, fmt.Errorf("there is neither a list nor an object before %q", p[0])
}

// remove takes the fields that the path names out of object.
func (p path) remove(object map[string]any) error {
	_, err := p.edit(object, func(any) (any, error) { return nil, nil })
	return err
}
