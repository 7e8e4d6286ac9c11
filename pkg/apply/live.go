package apply

import (
	"fmt"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// Live is an object as the cluster holds it. It is immutable. It stays JSON until someone asks, which
// takes a fraction of the memory of maps.
type Live struct {
	Ref  Ref
	Meta metav1.ObjectMeta
	// Owner is zero unless the object is this Plinth's.
	Owner Owner

	version string
	proven  claim
	// kept is set if its owner applied it with Keep.
	kept bool
	json []byte
}

func parseLive(identity string, gvk schema.GroupVersionKind, data []byte) (*Live, error) {
	var head struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return nil, fmt.Errorf("reading a %s: %w", gvk.Kind, err)
	}
	l := &Live{
		Ref:  Ref{GroupKind: gvk.GroupKind(), Namespace: head.Metadata.Namespace, Name: head.Metadata.Name},
		Meta: head.Metadata, version: gvk.Version, json: data,
	}
	if l.proven = provenClaim(l.Ref, l.Meta.ManagedFields); l.proven.identity == identity {
		l.Owner = l.proven.owner
		// The annotation counts only as the owner's own. Anyone else's would exempt the object from removal.
		if l.Meta.Annotations[keepAnnotation] == "true" {
			_, l.kept = l.fields(l.proven.manager(l.Ref))["f:metadata"]["f:annotations"]["f:"+keepAnnotation]
		}
	}
	return l, nil
}

// Decode fills a typed object.
func (l *Live) Decode(into any) error {
	if err := json.Unmarshal(l.json, into); err != nil {
		return fmt.Errorf("reading %s: %w", l.Ref, err)
	}
	return nil
}

// Unstructured returns a copy of the whole object.
func (l *Live) Unstructured() *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	_ = json.Unmarshal(l.json, &object.Object) // parseLive has read it as a JSON object.
	// The items of a list do not repeat their type.
	object.SetGroupVersionKind(l.Ref.WithVersion(l.version))
	return object
}

func (l *Live) stage() int {
	stage, _ := strconv.Atoi(l.Meta.Annotations[stageAnnotation]) // None means 0.
	return stage
}

// weight is about what it costs to keep the object. Three bytes of JSON can make an entry of its metadata.
func (l *Live) weight() int {
	m := &l.Meta
	return len(l.json) + baseWeight + entryWeight*(len(m.Labels)+len(m.Annotations)+len(m.Finalizers)+len(m.OwnerReferences)+len(m.ManagedFields))
}

// newer reports whether resource version a comes after b. Versions that cannot be compared, as an
// extension API server may give, count as newer when they differ.
func newer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return order > 0 || err != nil && a != b
}
