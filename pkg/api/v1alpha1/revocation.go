package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Revocation bars the TPM whose endorsement key hash it is named after, under any node's name. It is
// an object of its own so that it outlives the Enrollment, and so that no sync from Git undoes it.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=plinth
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[0-9a-f]{64}$')",message="a Revocation is named after the endorsement key's SHA-256: 64 lower-case hex digits"
// +kubebuilder:printcolumn:name="Node",type=string,JSONPath=`.spec.node`
// +kubebuilder:printcolumn:name="Note",type=string,JSONPath=`.spec.note`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Revocation struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec RevocationSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status Observed `json:"status,omitzero"`
}

// RevocationSpec is for people; only the Revocation's name has an effect.
type RevocationSpec struct {
	// Node is the node that had the TPM.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Node string `json:"node,omitempty"`
	// Note says why it was revoked.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	Note string `json:"note,omitempty"`
}

// RevocationList is a list of Revocations.
// +kubebuilder:object:root=true
type RevocationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Revocation `json:"items"`
}

func init() { kinds = append(kinds, &Revocation{}, &RevocationList{}) }
