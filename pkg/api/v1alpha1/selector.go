package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// LabelKey is the key of a Kubernetes label.
// +kubebuilder:validation:MaxLength=317
// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$`
type LabelKey string

// LabelValue is the value of a Kubernetes label.
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$`
type LabelValue string

// Selector is a Kubernetes label selector with bounds, so that the API server can refuse an invalid
// one. An empty selector selects everything.
// +structType=atomic
type Selector struct {
	// +kubebuilder:validation:MaxProperties=32
	// +kubebuilder:validation:XValidation:rule="self.all(k, !format.qualifiedName().validate(k).hasValue())",message="every key must be a valid label key"
	// +optional
	MatchLabels map[string]LabelValue `json:"matchLabels,omitempty"`
	// +kubebuilder:validation:MaxItems=32
	// +optional
	MatchExpressions []Requirement `json:"matchExpressions,omitempty"`
}

// Requirement is one test of a Selector.
// +kubebuilder:validation:XValidation:rule="(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",message="In and NotIn need values; Exists and DoesNotExist take none"
type Requirement struct {
	Key LabelKey `json:"key"`
	// +kubebuilder:validation:Enum=In;NotIn;Exists;DoesNotExist
	Operator metav1.LabelSelectorOperator `json:"operator"`
	// +kubebuilder:validation:MaxItems=256
	// +optional
	Values []LabelValue `json:"values,omitempty"`
}

// Compile returns the selector in the form that matches labels.
func (s *Selector) Compile() (labels.Selector, error) {
	plain := metav1.LabelSelector{MatchLabels: map[string]string{}}
	for key, value := range s.MatchLabels {
		plain.MatchLabels[key] = string(value)
	}
	for _, r := range s.MatchExpressions {
		requirement := metav1.LabelSelectorRequirement{Key: string(r.Key), Operator: r.Operator}
		for _, value := range r.Values {
			requirement.Values = append(requirement.Values, string(value))
		}
		plain.MatchExpressions = append(plain.MatchExpressions, requirement)
	}
	return metav1.LabelSelectorAsSelector(&plain)
}
