package apply

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
)

// Ref names an object in a cluster. One with no name stands for its whole kind.
type Ref struct {
	schema.GroupKind
	Namespace, Name string
}

func (r Ref) String() string {
	switch {
	case r.Name == "":
		return r.GroupKind.String()
	case r.Namespace == "":
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

// Handling says how an object is applied and removed.
type Handling struct {
	// Stage orders the work: lower stages are applied first and removed last.
	Stage int
	// Whole claims everything but the metadata and the status, so that a field which someone adds is
	// drift. Otherwise the object is applied server-side, and the fields that others set are left alone.
	Whole bool
	// Keep leaves the object in the cluster when it is no longer wanted. It stays its owner's.
	Keep bool
	// Recreate deletes and creates the object when an edit is refused that would be valid in a new one.
	Recreate bool
	// Needs holds the object back while one of these, from an earlier stage, is not in place. It matters
	// only in an Independent set.
	Needs []Ref
}

// Object is a wanted object. It is immutable, so make it once and use it for every pass and cluster.
type Object struct {
	owner    Owner
	ref      Ref
	version  string
	handling Handling

	labels, annotations map[string]string
	// content is everything but the type, the metadata and the status.
	content map[string]any
	digest  string
}

var secretKind = schema.GroupKind{Kind: "Secret"}

// NewObject takes from source its type, name, namespace, labels, annotations and content, and nothing
// else of its metadata or status. The namespace is ignored if the kind turns out to have none. The caller
// must not change source afterwards.
func NewObject(owner Owner, source *unstructured.Unstructured, handling Handling) (*Object, error) {
	gvk := source.GroupVersionKind()
	o := &Object{
		owner: owner, version: gvk.Version, handling: handling, content: contentOf(source.Object),
		ref: Ref{GroupKind: gvk.GroupKind(), Namespace: source.GetNamespace(), Name: source.GetName()},
	}
	if gvk.Version == "" || gvk.Kind == "" || o.ref.Name == "" {
		return nil, fmt.Errorf("an object needs apiVersion, kind and metadata.name; this one has %q, %q and %q", source.GetAPIVersion(), gvk.Kind, o.ref.Name)
	}
	if err := o.fill(source); err != nil {
		return nil, fmt.Errorf("%s: %w", o.ref, err)
	}
	return o, nil
}

func (o *Object) fill(source *unstructured.Unstructured) (err error) {
	if err := o.owner.check(); err != nil {
		return err
	}
	if o.labels, err = unmarked(source, "labels"); err != nil {
		return err
	}
	if o.annotations, err = unmarked(source, "annotations"); err != nil {
		return err
	}
	// Removal must work from the live object alone.
	if o.handling.Stage != 0 {
		o.annotations[stageAnnotation] = strconv.Itoa(o.handling.Stage)
	}
	if o.handling.Keep {
		o.annotations[keepAnnotation] = "true"
	}
	if o.ref.GroupKind == secretKind {
		if err := foldStringData(o.content); err != nil {
			return err
		}
	}
	data, err := json.Marshal([]any{o.version, o.ref.Name, o.handling.Whole, o.labels, o.annotations, o.content})
	if err != nil {
		return err
	}
	sum := sha256.Sum256(data)
	o.digest = hex.EncodeToString(sum[:16])
	if !o.handling.Whole {
		o.annotations[digestAnnotation] = o.digest
	}
	return nil
}

// Ref returns the object's name.
func (o *Object) Ref() Ref { return o.ref }

// In returns the same object in another namespace.
func (o *Object) In(namespace string) *Object {
	moved := *o
	moved.ref.Namespace = namespace
	return &moved
}

func (o *Object) gvk() schema.GroupVersionKind { return o.ref.WithVersion(o.version) }

// unmarked returns source's labels or annotations without the marks of whoever applied source itself.
func unmarked(source *unstructured.Unstructured, field string) (map[string]string, error) {
	found, _, err := unstructured.NestedNullCoercingStringMap(source.Object, "metadata", field)
	if err != nil {
		return nil, fmt.Errorf("metadata.%s must hold only strings: %w", field, err)
	}
	kept := map[string]string{}
	maps.Copy(kept, found)
	maps.DeleteFunc(kept, func(key, _ string) bool { return IsMark(key) })
	return kept, nil
}

func contentOf(object map[string]any) map[string]any {
	content := maps.Clone(object)
	maps.DeleteFunc(content, func(key string, _ any) bool {
		return key == "apiVersion" || key == "kind" || key == "metadata" || key == "status"
	})
	return content
}

// foldStringData does what the API server would. It never returns stringData, so no drift would show in it.
func foldStringData(secret map[string]any) error {
	plain, _, err := unstructured.NestedNullCoercingStringMap(secret, "stringData")
	if err != nil {
		// The library's error would quote the value.
		return errors.New("stringData must hold only strings")
	}
	delete(secret, "stringData")
	if len(plain) == 0 {
		return nil
	}
	data := map[string]any{}
	given, _ := secret["data"].(map[string]any)
	maps.Copy(data, given)
	for key, value := range plain {
		data[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	secret["data"] = data
	return nil
}
