package dryrun

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/manifest"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/policy"
)

// Proposal is the policies and ConfigMaps in a user's files.
type Proposal struct {
	Policies   []*v1alpha1.TrustPolicy
	ConfigMaps map[string]*corev1.ConfigMap
	// Ignored names the objects of other kinds.
	Ignored []string
}

// NewProposal sorts objects by kind. Of two with one name the later counts, as with kubectl apply.
func NewProposal(objects []*unstructured.Unstructured) (*Proposal, error) {
	p := &Proposal{ConfigMaps: map[string]*corev1.ConfigMap{}}
	for _, object := range objects {
		switch object.GetKind() {
		case "TrustPolicy":
			read := &v1alpha1.TrustPolicy{}
			if err := manifest.Into(object, read); err != nil {
				return nil, err
			}
			if _, ok := object.Object["spec"]; !ok || read.Name == "" {
				return nil, fmt.Errorf("TrustPolicy %q needs a metadata.name and a spec", read.Name)
			}
			p.Policies = append(slices.DeleteFunc(p.Policies, func(other *v1alpha1.TrustPolicy) bool { return other.Name == read.Name }), read)
		case "ConfigMap":
			read := &corev1.ConfigMap{}
			if err := manifest.Into(object, read); err != nil {
				return nil, err
			}
			p.ConfigMaps[read.Name] = read
		default:
			p.Ignored = append(p.Ignored, object.GetKind()+" "+object.GetName())
		}
	}
	return p, nil
}

// Over returns the proposal's ConfigMaps, and those of others where it has none.
func (p *Proposal) Over(others policy.ConfigMaps) policy.ConfigMaps {
	return func(name string) (*corev1.ConfigMap, error) {
		if configMap, ok := p.ConfigMaps[name]; ok {
			return configMap, nil
		}
		return others(name)
	}
}

// Validate asks the API server whether it would take the policies, if the caller may create any.
func (p *Proposal) Validate(ctx context.Context, cluster *kube.Cluster) error {
	for _, object := range p.Policies {
		_, err := kube.For[v1alpha1.TrustPolicy](cluster).DryRun(ctx, Clean(object))
		// The API server validates an object before it finds that the name is taken.
		if err != nil && !apierrors.IsAlreadyExists(err) && !apierrors.IsForbidden(err) {
			return err
		}
	}
	return nil
}

// Clean returns a copy of a policy as a user would keep it in a file.
func Clean(object *v1alpha1.TrustPolicy) *v1alpha1.TrustPolicy {
	source := object.DeepCopy()
	clean := &v1alpha1.TrustPolicy{Spec: source.Spec}
	clean.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("TrustPolicy"))
	clean.Name, clean.Labels, clean.Annotations = source.Name, source.Labels, source.Annotations
	delete(clean.Annotations, corev1.LastAppliedConfigAnnotation)
	// An emergency release that came along into Git would never end.
	delete(clean.Annotations, marks.ReleasedAnnotation)
	return clean
}
