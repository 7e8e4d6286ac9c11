package propagation

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
)

// maxReferences is the most that one object may make.
const maxReferences = 256

var (
	// SecretKind is the kind that the trust gate is for.
	SecretKind    = schema.GroupKind{Kind: "Secret"}
	configMapKind = schema.GroupKind{Kind: "ConfigMap"}
)

func isReferable(kind schema.GroupKind) bool { return kind == SecretKind || kind == configMapKind }

type referenceRule struct {
	v1alpha1.FieldReference
	path path
}

// rewrite replaces each reference in an object of a namespace by what rename makes of it.
func (r *rule) rewrite(object map[string]any, namespace string, rename func(apply.Ref) apply.Ref) error {
	for _, reference := range r.references {
		kind := schema.GroupKind{Kind: reference.Kind}
		if _, err := reference.path.edit(object, func(value any) (any, error) {
			fields, isObject := value.(map[string]any)
			if !isObject {
				fields = map[string]any{"name": value}
			}
			name, isText := fields["name"].(string)
			given, isNamespace := fields["namespace"].(string)
			switch {
			case !isText && len(fields) > 0 || !isNamespace && fields["namespace"] != nil:
				return nil, errors.New("it holds neither a name nor an object with a name")
			case name == "":
				return value, nil
			case given == "" && namespace == "":
				return nil, errors.New("it names no namespace, and the object has none")
			}
			to := rename(apply.Ref{GroupKind: kind, Namespace: cmp.Or(given, namespace), Name: name})
			if !isObject {
				return to.Name, nil
			}
			if fields["name"] = to.Name; given != "" {
				fields["namespace"] = to.Namespace
			}
			return fields, nil
		}); err != nil {
			return fmt.Errorf("the reference %s: %w", reference.Path, err)
		}
	}
	return nil
}

// referencesIn returns what an object refers to, without repeats.
func (r *rule) referencesIn(live *apply.Live) ([]apply.Ref, error) {
	if len(r.references) == 0 {
		return nil, nil
	}
	var refs []apply.Ref
	err := r.rewrite(live.Unstructured().Object, live.Ref.Namespace, func(ref apply.Ref) apply.Ref {
		if len(refs) <= maxReferences && !slices.Contains(refs, ref) {
			refs = append(refs, ref)
		}
		return ref
	})
	if len(refs) > maxReferences {
		return nil, fmt.Errorf("it refers to more than %d objects", maxReferences)
	}
	return refs, err
}

// resolve finds what an object in namespace from, selected by r, refers to. The error is the same for a
// Secret that is missing and one that is out of bounds, so that a reference cannot probe for names.
func (s *Selection) resolve(r *rule, from string, ref apply.Ref) (*apply.Live, error) {
	plan := s.plan
	listed := slices.Contains(plan.spec.Referable.Namespaces, v1alpha1.NamespaceName(ref.Namespace))
	if ref.Namespace == plan.hub.Namespace || ref.Namespace != from && !listed {
		return nil, fmt.Errorf("it refers to %s, in a namespace that is neither its own nor among referable.namespaces", ref)
	}
	watched := ref.Namespace
	if r.namespaces != nil && !listed {
		watched = "" // One watch serves all the namespaces that a selector may pick.
	}
	live, err := s.reader.Find(ref.WithVersion("v1"), watched, ref)
	switch {
	case err != nil:
		return nil, fmt.Errorf("it refers to %s, which cannot be read: %w", ref, &unreadableError{err})
	case ref.GroupKind == SecretKind && (live == nil || live.Meta.DeletionTimestamp != nil || !plan.referable.Matches(labels.Set(live.Meta.Labels))):
		return nil, fmt.Errorf("it refers to %s, which does not exist or does not match referable.secrets (%s)", ref, plan.referable)
	case live == nil || live.Meta.DeletionTimestamp != nil:
		return nil, fmt.Errorf("it refers to %s, which does not exist", ref)
	case plan.isCopy(live):
		return nil, fmt.Errorf("it refers to %s, which is itself a copy that this hub made", ref)
	}
	return live, nil
}

// unreadableError says that it is not known whether an object exists.
type unreadableError struct{ error }

func (e *unreadableError) Unwrap() error { return e.error }

// StillReferred returns a test for copies that are no longer wanted: true for one that a copy in the
// cluster still refers to, unless its source is gone or out of bounds. So an object that cannot be brought
// up to date keeps what it had. copies lists the Propagation's copies of a kind.
func (s *Selection) StillReferred(copies func(schema.GroupKind) []*apply.Live) func(*apply.Live) bool {
	type referrer struct {
		rule      *rule
		namespace string
	}
	var referrers map[apply.Ref][]referrer
	return func(live *apply.Live) bool {
		if !isReferable(live.Ref.GroupKind) {
			return false
		}
		if referrers == nil {
			referrers = map[apply.Ref][]referrer{}
			for _, r := range s.plan.rules {
				if len(r.references) == 0 || r.Direction != s.direction {
					continue
				}
				for _, object := range copies(r.gvk.GroupKind()) {
					refs, _ := r.referencesIn(object) // What cannot be read keeps nothing.
					for _, ref := range refs {
						referrers[ref] = append(referrers[ref], referrer{r, SourceOf(object).Namespace})
					}
				}
			}
		}
		source := SourceOf(live)
		return slices.ContainsFunc(referrers[live.Ref], func(by referrer) bool {
			// The names are the other cluster's word, and must not have the hub look into a namespace of its choice.
			if !s.covers(by.rule, by.namespace) || source.Namespace == "" {
				return false
			}
			_, err := s.resolve(by.rule, by.namespace, source)
			_, unknown := errors.AsType[*unreadableError](err)
			return err == nil || unknown
		})
	}
}
