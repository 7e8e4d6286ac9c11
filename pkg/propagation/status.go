package propagation

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
)

// MaxStatus is the largest status, as JSON, that a member may have written on the hub.
const MaxStatus = 256 << 10

// StatusManager returns the field manager under which a Propagation writes statuses.
func StatusManager(propagation string) string { return "plinth-status/" + propagation }

// CarriesStatus reports whether the member's status of this source, or of its copy, may be written on the hub.
// The hub's own controllers and proxies believe the status of a built-in kind, so that takes Always.
func (s *Source) CarriesStatus() bool {
	if s.rule == nil || s.rule.Status == v1alpha1.StatusNever || isReferable(s.Ref.GroupKind) {
		return false
	}
	return s.rule.Status == v1alpha1.StatusAlways || isCustom(s.Ref.GroupKind)
}

// StatusPatch returns the JSON patch that gives an object on the hub the status of its counterpart on a
// member, or nil if none is due. One of the two is the source. They must have the same spec, since an
// observedGeneration that is current in the one is made current in the other.
func (s *Source) StatusPatch(manager string, onMember, onHub *apply.Live) ([]byte, error) {
	if s.rule.Status != v1alpha1.StatusAlways && slices.ContainsFunc(onHub.Meta.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == "status" && entry.Manager != manager
	}) {
		return nil, nil
	}
	status, _ := onMember.Unstructured().Object["status"].(map[string]any)
	present, _ := onHub.Unstructured().Object["status"].(map[string]any)
	translate := func(holder any) {
		fields, _ := holder.(map[string]any)
		if observed, ok := fields["observedGeneration"].(int64); ok && observed >= onMember.Meta.Generation {
			fields["observedGeneration"] = onHub.Meta.Generation
		} else if ok {
			fields["observedGeneration"] = min(observed, onHub.Meta.Generation-1)
		}
	}
	translate(status)
	conditions, _ := status["conditions"].([]any)
	for _, condition := range conditions {
		translate(condition)
	}
	if len(status)+len(present) == 0 || reflect.DeepEqual(status, present) {
		return nil, nil
	}

	// The version makes the write fail rather than land on a newer spec, or on another object of that name.
	steps := []map[string]any{{"op": "replace", "path": "/metadata/resourceVersion", "value": onHub.Meta.ResourceVersion}}
	if len(status) == 0 {
		steps = append(steps, map[string]any{"op": "remove", "path": "/status"})
	} else {
		steps = append(steps, map[string]any{"op": "add", "path": "/status", "value": status})
	}
	patch, err := json.Marshal(steps)
	if len(patch) > MaxStatus {
		return nil, fmt.Errorf("its status on the member is larger than %d KiB, and is not carried over", MaxStatus>>10)
	}
	return patch, err
}
