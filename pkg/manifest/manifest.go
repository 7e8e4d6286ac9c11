// Package manifest reads and writes files of Kubernetes objects.
package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

// MaxSize is the most bytes that Read takes.
const MaxSize = 32 << 20

// Read returns the objects in a stream of YAML or JSON documents, with the items of lists in their place.
func Read(r io.Reader) ([]*unstructured.Unstructured, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), MaxSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxSize {
		return nil, fmt.Errorf("larger than the limit of %d MiB", MaxSize>>20)
	}
	// YAML takes a lone CR for a line break, but the decoder splits documents only at LF, and would drop all but the first.
	data = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)))
	var objects []*unstructured.Unstructured
	documents := utilyaml.NewYAMLOrJSONDecoder(bytes.NewReader(data), 4096)
	for n := 1; ; n++ {
		var document runtime.RawExtension
		err := documents.Decode(&document)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err == nil && document.Raw != nil {
			objects, err = appendDocument(objects, document.Raw)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", n, err)
		}
	}
}

// appendDocument's errors never quote the document, which may be a Secret.
func appendDocument(objects []*unstructured.Unstructured, document []byte) ([]*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	if json.Unmarshal(document, &object.Object) != nil || object.GetKind() == "" {
		return nil, errors.New("not a Kubernetes object: it has no kind")
	}
	if !object.IsList() {
		return append(objects, object), nil
	}
	// The list's decoder gives items the kind that the API server leaves out of them.
	var list unstructured.UnstructuredList
	if list.UnmarshalJSON(document) != nil {
		return nil, fmt.Errorf("the items of this %s are not Kubernetes objects", object.GetKind())
	}
	for i := range list.Items {
		objects = append(objects, &list.Items[i])
	}
	return objects, nil
}

// Into fills a typed object from one that Read returned, and refuses fields that the type lacks.
func Into(object *unstructured.Unstructured, typed runtime.Object) error {
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, typed, true); err != nil {
		return fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
	}
	return nil
}

// Write writes objects as YAML documents for kubectl apply. Each must have its apiVersion and kind set.
func Write(w io.Writer, objects ...runtime.Object) error {
	for i, object := range objects {
		document, err := yaml.Marshal(object)
		if err != nil {
			return err
		}
		if i > 0 {
			document = append([]byte("---\n"), document...)
		}
		if _, err := w.Write(document); err != nil {
			return err
		}
	}
	return nil
}
