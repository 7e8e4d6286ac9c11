package addon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
)

// CleanupAnnotation, when "true" on a chart's DaemonSet, keeps it back until the addon is removed. It then runs,
// after the other workloads have gone, until it is ready on every node.
const CleanupAnnotation = "plinth.dev/cleanup"

// Release is a Record that is ready to apply. It is immutable.
type Release struct {
	Record
	// Digest is the Input's.
	Digest           string
	Objects, Cleanup []*apply.Object
	Picker           *Picker
	// OnNodes is true if it has a DaemonSet.
	OnNodes bool

	// defines holds the kinds of its own CustomResourceDefinitions.
	defines map[schema.GroupKind]bool
	// lateBindings names its admission policies' bindings that come after the workloads.
	lateBindings map[string]bool
	// stored is the Record as its Secret holds it.
	stored []byte
}

// newRelease's errors may quote values.
func newRelease(record Record) (r *Release, err error) {
	if r, err = restore(record); err == nil {
		r.stored, err = record.encode()
	}
	return r, err
}

func restore(record Record) (r *Release, err error) {
	r = &Release{Record: record, Digest: record.Input.Digest(), defines: map[schema.GroupKind]bool{}, lateBindings: map[string]bool{}}
	if len(record.Version) > 128 || len(record.Chart) > 253 {
		return nil, errors.New("the chart's name may have 253 characters at most, and its version 128")
	}
	if r.Picker, err = NewPicker(record.Input.Name, &record.Input.Content.Nodes); err != nil {
		return nil, err
	}
	seen, kinds := map[apply.Ref]bool{}, map[schema.GroupKind]bool{}
	for _, data := range record.Manifests {
		source := &unstructured.Unstructured{}
		if err := json.Unmarshal(data, &source.Object); err != nil {
			return nil, err
		}
		object, err := r.add(source)
		if err != nil {
			return nil, fmt.Errorf("the chart's %s %s: %w", source.GetKind(), source.GetName(), err)
		}
		if seen[object.Ref()] {
			return nil, fmt.Errorf("the chart has %s twice", object.Ref())
		}
		seen[object.Ref()], kinds[object.Ref().GroupKind] = true, true
	}
	if len(r.Objects) == 0 {
		return nil, errors.New("the chart renders no objects; to remove the addon, delete it")
	}
	if len(kinds) > v1alpha1.MaxAddonKinds {
		return nil, fmt.Errorf("the chart has more than the limit of %d kinds", v1alpha1.MaxAddonKinds)
	}
	return r, nil
}

func (r *Release) add(source *unstructured.Unstructured) (*apply.Object, error) {
	kind, annotations := source.GroupVersionKind().GroupKind(), source.GetAnnotations()
	if source.GetName() == "" && source.GetGenerateName() != "" {
		return nil, errors.New("it has generateName, where Plinth needs a name to find it by")
	}
	if ttl, _, _ := unstructured.NestedFieldNoCopy(source.Object, "spec", "ttlSecondsAfterFinished"); kind == jobKind && ttl != nil {
		return nil, errors.New("it has ttlSecondsAfterFinished, so it would run again each time that it is deleted")
	}
	if source.GetNamespace() == "" {
		source.SetNamespace(string(r.Input.Content.Namespace))
	}
	if kind == crdKind {
		group, _, _ := unstructured.NestedString(source.Object, "spec", "group")
		name, _, _ := unstructured.NestedString(source.Object, "spec", "names", "kind")
		r.defines[schema.GroupKind{Group: group, Kind: name}] = true
	}
	if kind == policyBindingKind {
		r.lateBindings[source.GetName()] = stageOf(source) > stageWorkloads
	}
	cleanup := kind == DaemonSetKind && annotations[CleanupAnnotation] == "true"
	if err := r.place(source, cleanup); err != nil {
		return nil, err
	}
	object, err := apply.NewObject(Owner(r.Input.Name), source, apply.Handling{
		Stage: stageOf(source), Keep: kept(source),
		Recreate: kind == jobKind || kind == podKind,
	})
	if cleanup {
		r.Cleanup = append(r.Cleanup, object)
	} else {
		r.Objects, r.OnNodes = append(r.Objects, object), r.OnNodes || kind == DaemonSetKind
	}
	return object, err
}

// kept reports whether an object outlasts the addon. It reads the annotation as helm uninstall does.
func kept(object *unstructured.Unstructured) bool {
	policy := strings.TrimSpace(object.GetAnnotations()["helm.sh/resource-policy"])
	return holdsData(object.GroupVersionKind().GroupKind()) || strings.EqualFold(policy, "keep")
}

// Due reports whether a certificate must be replaced.
func (r *Release) Due(now time.Time) bool {
	renew := r.Generated.Renew()
	return !renew.IsZero() && !now.Before(renew)
}

// MakesNamespace reports whether the chart has an object for the release's own namespace.
func (r *Release) MakesNamespace() bool {
	return slices.ContainsFunc(r.Objects, func(o *apply.Object) bool {
		return o.Ref().GroupKind == namespaceKind && o.Ref().Name == string(r.Input.Content.Namespace)
	})
}

// IsCleanup reports whether ref is one of the DaemonSets that run at removal.
func (r *Release) IsCleanup(ref apply.Ref) bool {
	return slices.ContainsFunc(r.Cleanup, func(o *apply.Object) bool { return o.Ref() == ref })
}

// AwaitsKind reports whether an object failed only because the kind that the chart itself defines is not served yet.
func (r *Release) AwaitsKind(failure apply.Failure) bool {
	return r.defines[failure.Ref.GroupKind] && errors.Is(failure.Err, apply.ErrNotServed)
}

// Set returns an addon's Set, with no objects yet. namespace is Plinth's.
func Set(addon *v1alpha1.Addon, namespace string) apply.Set {
	return apply.Set{
		Scope: apply.Scope{Owner: Owner(addon.Name)}, Recorded: addon.Status.Kinds,
		Adopt: addon.Spec.Adopt, As: User(namespace, addon.Spec.ServiceAccountName),
		// Pods need their accounts until they have cleaned up.
		Foreground: true,
	}
}

// Try makes a dry run of set, and refuses a release that would be applied only in part. running may be nil.
func (r *Release) Try(ctx context.Context, cluster *apply.Cluster, set apply.Set, running *Release) (*apply.Result, error) {
	result := cluster.Diff(ctx, set)
	failures := slices.DeleteFunc(slices.Clone(result.Failures), func(f apply.Failure) bool {
		// A dry run is judged by the old definition of a kind, and does not find the role that a new binding names.
		_, taken := errors.AsType[*apply.ConflictError](f.Err)
		return !taken && r.defines[f.Ref.GroupKind] || f.Ref.Group == rbacGroup && apierrors.IsNotFound(f.Err)
	})
	if len(failures) > 0 {
		return result, &Refusal{Rejected, errors.New(r.over(running).Describe(failures))}
	}
	return result, nil
}

// over returns r, hiding the values of the release that it replaces too: a refusal can quote the old object.
func (r *Release) over(running *Release) *Release {
	if running == nil {
		return r
	}
	both := *r
	// The longest go first, or a value that starts another would leave its end showing.
	both.Private = slices.Concat(r.Private, running.Private)
	slices.SortStableFunc(both.Private, func(a, b string) int { return len(b) - len(a) })
	return &both
}

// Describe puts failures on one line, with no value in it. r may be nil.
func (r *Release) Describe(failures []apply.Failure) string {
	first := r.Hide(failures[0]).Error()
	if conflict, ok := errors.AsType[*apply.ConflictError](failures[0].Err); ok && conflict.Identity == "" {
		first += ", or set adopt"
	}
	if len(failures) > 1 {
		return fmt.Sprintf("%d objects failed, first %s", len(failures), first)
	}
	return first
}

// Hide returns a failure with no value in it. The API server quotes what it refuses. r may be nil.
func (r *Release) Hide(failure apply.Failure) apply.Failure {
	if r != nil {
		failure.Err = errors.New(r.Private.Hide(failure.Err.Error()))
	}
	return failure
}
