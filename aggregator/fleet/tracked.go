package fleet

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// tracked is the latest known version of one object, whether it came from a watch or as the answer to
// a write. A watch lags behind our own writes: without this, a Node that was just raised would seem to
// have been lowered again. It never orders resource versions, so it survives a restored etcd.
type tracked[T any, P interface {
	*T
	metav1.Object
}] struct {
	current P
	// superseded are the versions that our writes replaced, and that the watch may still bring.
	superseded []string
}

// get returns nil if the object does not exist. The result is shared and must not be changed.
func (t *tracked[T, P]) get() P { return t.current }

// observed takes in a version from the watch.
func (t *tracked[T, P]) observed(object P) {
	if !slices.Contains(t.superseded, object.GetResourceVersion()) {
		t.current, t.superseded = object, nil
	}
}

// deleted takes in that object is gone, and reports whether it was the current one.
func (t *tracked[T, P]) deleted(object P) bool {
	if t.current == nil || t.current.GetUID() != object.GetUID() {
		return false
	}
	t.current, t.superseded = nil, nil
	return true
}

// wrote takes in the answer to a write that was conditional on base, or to a create if base is nil.
// If the watch has moved on from base, it has the result already, or something newer.
func (t *tracked[T, P]) wrote(base, result P) {
	switch {
	case base == nil && t.current == nil:
		t.current = result
	case base != nil && t.current != nil && t.current.GetResourceVersion() == base.GetResourceVersion():
		if base.GetResourceVersion() != result.GetResourceVersion() {
			t.superseded = append(t.superseded, base.GetResourceVersion())
		}
		t.current = result
	}
}
