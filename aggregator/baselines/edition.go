package baselines

import (
	"maps"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/baseline"
)

// edition is the baselines and settings of one moment, with their policies ready to apply. It is immutable.
type edition struct {
	settings baseline.Settings
	// objects are the NetworkBaselines that it was made from, those being deleted included.
	objects map[string]v1alpha1.NetworkBaseline
	catalog *baseline.Catalog
	// policies lacks the baselines that have never been valid.
	policies map[baseline.Wanted]*apply.Object
}

func newEdition(objects map[string]v1alpha1.NetworkBaseline, settings baseline.Settings) *edition {
	e := &edition{
		settings: settings, objects: maps.Clone(objects), policies: map[baseline.Wanted]*apply.Object{},
		catalog: baseline.NewCatalog(slices.Collect(maps.Values(objects)), settings),
	}
	for _, b := range e.catalog.Baselines {
		for _, wanted := range []baseline.Wanted{{Baseline: b}, {Baseline: b, Chosen: true}} {
			if b.Policy == nil {
				continue
			}
			if policy, err := render(wanted); err != nil {
				b.Invalid = err
			} else {
				e.policies[wanted] = policy
			}
		}
	}
	return e
}

func owner(name string) apply.Owner { return apply.Owner{Kind: baseline.Kind, Name: name} }

func render(wanted baseline.Wanted) (*apply.Object, error) {
	policy := &networkingv1.NetworkPolicy{Spec: *wanted.Policy}
	policy.SetGroupVersionKind(baseline.PolicyKind)
	if policy.Name = baseline.PolicyName(wanted.Name); wanted.Chosen {
		policy.Annotations = map[string]string{baseline.ChosenAnnotation: "true"}
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(policy)
	if err != nil {
		return nil, err
	}
	return apply.NewObject(owner(wanted.Name), &unstructured.Unstructured{Object: fields}, apply.Handling{Whole: true})
}
