package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/text"
)

// The kstatus conditions.
const (
	// ConditionReady is true when the object has the effect that its spec asks for.
	ConditionReady = "Ready"
	// ConditionStalled is present while only an edit can make the object Ready.
	ConditionStalled = "Stalled"
)

// MaxMessage is the most bytes that any message in a status holds.
const MaxMessage = 1024

// Observed is the part of a status that every kind has.
type Observed struct {
	// ObservedGeneration is the generation that this status describes; -1 until the aggregator has seen the object.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// SetCondition sets one condition. Its transition time moves only when its status does.
func (o *Observed) SetCondition(generation int64, conditionType string, value bool, reason, message string) {
	status := metav1.ConditionFalse
	if value {
		status = metav1.ConditionTrue
	}
	o.ObservedGeneration = generation
	meta.SetStatusCondition(&o.Conditions, metav1.Condition{
		Type: conditionType, Status: status, ObservedGeneration: generation,
		Reason: reason, Message: text.Line(message, MaxMessage),
	})
}

// SetReady sets the Ready condition and clears Stalled.
func (o *Observed) SetReady(generation int64, ready bool, reason, message string) {
	o.SetCondition(generation, ConditionReady, ready, reason, message)
	meta.RemoveStatusCondition(&o.Conditions, ConditionStalled)
}

// SetStalled says that the object is not Ready and that retrying will not help.
func (o *Observed) SetStalled(generation int64, reason, message string) {
	o.SetCondition(generation, ConditionReady, false, reason, message)
	o.SetCondition(generation, ConditionStalled, true, reason, message)
}

// Ready returns the Ready condition, or nil if it has not been set.
func (o *Observed) Ready() *metav1.Condition {
	return meta.FindStatusCondition(o.Conditions, ConditionReady)
}
