package propagation

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/text"
)

// Expose lists Secrets as exposed on a cluster at a time.
func Expose(status *v1alpha1.PropagationStatus, secrets []apply.Ref, cluster string, at metav1.Time) {
	at = at.Rfc3339Copy()
	for _, ref := range secrets {
		// A pulled Secret's name is the member's word.
		secret := v1alpha1.ExposedSecret{Namespace: text.Line(ref.Namespace, 63), Name: text.Line(ref.Name, 253)}
		i, listed := slices.BinarySearchFunc(status.ExposedSecrets, secret, func(a, b v1alpha1.ExposedSecret) int {
			return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
		})
		if !listed && len(status.ExposedSecrets) == v1alpha1.MaxExposed {
			status.ExposedMore = &at
			continue
		} else if !listed {
			status.ExposedSecrets = slices.Insert(status.ExposedSecrets, i, secret)
		}
		entry := &status.ExposedSecrets[i]
		if entry.Time = at; len(entry.Clusters) < v1alpha1.MaxExposedOn && !slices.Contains(entry.Clusters, cluster) {
			entry.Clusters = append(entry.Clusters, cluster)
		}
	}
}

// Acknowledge takes off the list what the annotation plinth.dev/rotated, which may be empty, says is rotated.
func Acknowledge(status *v1alpha1.PropagationStatus, annotation string, now time.Time) error {
	if annotation == "" {
		return nil
	}
	rotated, err := time.Parse(time.RFC3339, annotation)
	// A time far ahead would hide exposures that are yet to come, once it had passed. A minute is for clocks.
	if err != nil || rotated.After(now.Add(time.Minute)) {
		return fmt.Errorf("the annotation %s is ignored: it must be a past time such as 2006-01-02T15:04:05Z", v1alpha1.RotatedAnnotation)
	}
	status.ExposedSecrets = slices.DeleteFunc(status.ExposedSecrets, func(s v1alpha1.ExposedSecret) bool { return !s.Time.After(rotated) })
	if status.ExposedMore != nil && !status.ExposedMore.After(rotated) {
		status.ExposedMore = nil
	}
	return nil
}

// LastExposure returns the value of plinth.dev/rotated that clears the whole list, or "" if it is empty.
func LastExposure(status *v1alpha1.PropagationStatus) string {
	last := cmp.Or(status.ExposedMore, &metav1.Time{}).Time
	for _, secret := range status.ExposedSecrets {
		if secret.Time.After(last) {
			last = secret.Time.Time
		}
	}
	if last.IsZero() {
		return ""
	}
	return last.UTC().Format(time.RFC3339)
}
