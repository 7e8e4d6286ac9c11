package apply

import (
	"maps"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/json"
)

// fieldSet is the FieldsV1 form of the fields that a manager holds: "f:name" is a field, "k:{...}" an
// item of a keyed list, and an empty set a value that is held whole.
type fieldSet map[string]fieldSet

func (l *Live) fields(manager string) fieldSet {
	var held fieldSet
	for _, entry := range l.Meta.ManagedFields {
		if entry.Manager == manager && entry.FieldsV1 != nil {
			_ = json.Unmarshal(entry.FieldsV1.GetRawBytes(), &held) // A set that cannot be read holds nothing, which is drift.
			break
		}
	}
	return held
}

// inPlace reports whether live needs no write to be what is wanted.
//
// An object that is applied server-side is not compared by value, which defaults and normalised
// quantities would defeat. Whoever changes or removes a field takes it from its manager, so the object
// is in place while it has the wanted digest and the manager still holds every wanted field.
func (w *write) inPlace(live *Live) bool {
	if !w.marked(live) {
		return false
	}
	held := live.fields(w.manager)
	if !w.handling.Whole {
		return held.holds(w.content)
	}
	return len(held.dropped("labels", w.labels))+len(held.dropped("annotations", w.annotations)) == 0 && w.sameContent(live)
}

func (w *write) marked(live *Live) bool {
	return live.proven == w.claim && live.kept == w.handling.Keep && contains(live.Meta.Labels, w.labels) && contains(live.Meta.Annotations, w.annotations)
}

func (w *write) sameContent(live *Live) bool {
	return equality.Semantic.DeepEqual(contentOf(live.Unstructured().Object), w.content)
}

// unchanged reports whether nothing that matters differs between live and a version that was in place.
// It keeps an object that the server never stores as it was sent from being written on every event.
func (w *write) unchanged(live, before *Live) bool {
	if live.Meta.UID != before.Meta.UID || !w.marked(live) {
		return false
	}
	if w.handling.Whole {
		return reflect.DeepEqual(contentOf(live.Unstructured().Object), contentOf(before.Unstructured().Object))
	}
	return reflect.DeepEqual(live.fields(w.manager), before.fields(w.manager))
}

// restored reports whether live is what a backup tool makes of the wanted object: it has the marks that
// were written for this very place, and taking it back changes nothing in it.
func (w *write) restored(live *Live) bool {
	if !contains(live.Meta.Labels, w.labels) || !contains(live.Meta.Annotations, w.annotations) {
		return false
	}
	if w.handling.Whole {
		return w.sameContent(live)
	}
	return within(w.content, live.Unstructured().Object)
}

func contains(have, want map[string]string) bool {
	for key, value := range want {
		if found, ok := have[key]; !ok || found != value {
			return false
		}
	}
	return true
}

// within reports whether have is want with, at most, more fields.
func within(want, have any) bool {
	switch want := want.(type) {
	case nil:
		return true
	case map[string]any:
		have, _ := have.(map[string]any)
		for key, value := range want {
			if !within(value, have[key]) {
				return false
			}
		}
		return true
	case []any:
		have, _ := have.([]any)
		for i, item := range want {
			if len(have) != len(want) || !within(item, have[i]) {
				return false
			}
		}
		return true
	}
	// The server leaves out zero values.
	return want == have || have == nil && reflect.ValueOf(want).IsZero()
}

// dropped returns the labels or annotations that the manager once set and no longer wants.
func (s fieldSet) dropped(field string, wanted map[string]string) (keys []string) {
	for element := range s["f:metadata"]["f:"+field] {
		if key, ok := strings.CutPrefix(element, "f:"); ok {
			if _, still := wanted[key]; !still {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

func (s fieldSet) holds(fields map[string]any) bool {
	for name, value := range fields {
		// Null and an empty list ask for nothing, and controllers fill them in: an aggregated role's rules.
		if list, isList := value.([]any); value == nil || isList && len(list) == 0 {
			continue
		}
		below, held := s["f:"+name]
		if !held || !below.holdsValue(value) {
			return false
		}
	}
	return true
}

func (s fieldSet) holdsValue(value any) bool {
	if len(s) == 0 {
		return true
	}
	switch value := value.(type) {
	case map[string]any:
		return s.holds(value)
	case []any:
		return s.holdsItems(value)
	}
	return true
}

func (s fieldSet) holdsItems(items []any) bool {
	elements := maps.Clone(s)
	delete(elements, ".")
	if len(elements) < len(items) {
		return false
	}
	for element, below := range elements {
		var key map[string]any
		if text, keyed := strings.CutPrefix(element, "k:"); !keyed || json.Unmarshal([]byte(text), &key) != nil {
			continue
		}
		for _, item := range items {
			if item, ok := item.(map[string]any); ok && hasKey(item, key) && !below.holds(item) {
				return false
			}
		}
	}
	return true
}

// hasKey allows for a part of the key that the server filled in, such as a port's protocol.
func hasKey(item, key map[string]any) bool {
	for name, value := range key {
		if given, ok := item[name]; ok && !reflect.DeepEqual(given, value) {
			return false
		}
	}
	return true
}

// sameState reports whether a dry run would leave an object as it is.
func sameState(before, after *Live) bool {
	return maps.Equal(before.Meta.Labels, after.Meta.Labels) && maps.Equal(before.Meta.Annotations, after.Meta.Annotations) &&
		reflect.DeepEqual(contentOf(before.Unstructured().Object), contentOf(after.Unstructured().Object))
}
