package v1alpha1

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// KeyHash names an endorsement key: the SHA-256 of its DER SubjectPublicKeyInfo, in hex. Letter case
// and a leading 0x or sha256: do not matter.
// +kubebuilder:validation:MaxLength=71
// +kubebuilder:validation:XValidation:rule="self.matches('^(0[xX]|sha256:)?[0-9a-fA-F]{64}$')",message="must be the endorsement key's SHA-256: 64 hex digits"
type KeyHash string

// Canonical returns the 64 lower-case digits. Compare hashes only in this form.
func (h KeyHash) Canonical() KeyHash {
	return KeyHash(strings.ToLower(string(h[max(len(h)-64, 0):])))
}

// Short returns enough of the hash for a person to tell keys apart.
func (h KeyHash) Short() string { return fmt.Sprintf("%.12s", h.Canonical()) }

// Enrollment pins one TPM to the node that it is named after, both ways, and outlives that Node. The
// aggregator makes an unapproved one when a node first proves its TPM; an admin can make one ahead.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=plinth
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Approved",type=boolean,JSONPath=`.spec.approved`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Key",type=string,priority=1,JSONPath=`.spec.endorsementKey`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Enrollment struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec EnrollmentSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status EnrollmentStatus `json:"status,omitzero"`
}

// EnrollmentSpec is what an admin says of a TPM.
type EnrollmentSpec struct {
	EndorsementKey KeyHash `json:"endorsementKey"`
	// Approved is an admin's word that this TPM is the node's own. Every policy accepts an approved TPM.
	// +kubebuilder:default=true
	// +optional
	Approved bool `json:"approved"`
	// Tags become labels tag.plinth.node-restriction.kubernetes.io/NAME on the node while it is Trusted.
	// +kubebuilder:validation:MaxProperties=32
	// +kubebuilder:validation:XValidation:rule="self.all(k, k.matches('^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))",message="a tag's name is at most 63 letters, digits, '-', '_' and '.', and starts and ends with a letter or digit"
	// +optional
	Tags map[string]LabelValue `json:"tags,omitempty"`
}

// EnrollmentStatus is what the TPM has proved.
type EnrollmentStatus struct {
	Observed `json:",inline"`
	// Proof is set once a TPM has shown that it holds the endorsement key.
	// +optional
	Proof *Proof `json:"proof,omitempty"`
	// Acceptance is the ground on which the enforcing policies accepted this TPM; empty if they have not.
	// +optional
	Acceptance Acceptance `json:"acceptance,omitempty"`
}

// Proof records a credential activation: both keys live in one TPM.
type Proof struct {
	// EndorsementKey is the hash of EndorsementPublic. A proof for another key than the spec's is void.
	EndorsementKey KeyHash `json:"endorsementKey"`
	// EndorsementPublic is the endorsement key's TPMT_PUBLIC.
	// +kubebuilder:validation:MaxLength=2048
	EndorsementPublic []byte `json:"endorsementPublic"`
	// AttestationPublic is the attestation key's TPMT_PUBLIC.
	// +kubebuilder:validation:MaxLength=2048
	AttestationPublic []byte `json:"attestationPublic"`
	// Certificate is the endorsement key's certificate in DER, if the TPM has one. It names that key,
	// but whether it chains to a CA is for each policy to say.
	// +kubebuilder:validation:MaxLength=8192
	// +optional
	Certificate []byte `json:"certificate,omitempty"`
	// Intermediates are the CA certificates that the TPM stores, in DER. They are not trusted.
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:items:MaxLength=8192
	// +optional
	Intermediates [][]byte `json:"intermediates,omitempty"`
	// Bank is the PCR bank that the node is held to.
	// +optional
	Bank Bank `json:"bank,omitempty"`
	// Time is when the endorsement key was first proved. Certificates are checked as of then.
	Time metav1.Time `json:"time"`
}

// Acceptance is a ground for believing that a TPM is the node's own.
// +kubebuilder:validation:Enum=FirstUse;CA;Pinned;Approved
type Acceptance string

// The grounds, weakest first.
const (
	// AcceptedOnFirstUse means that it was the first TPM that the node showed.
	AcceptedOnFirstUse Acceptance = "FirstUse"
	// AcceptedByCA means that it is a genuine TPM, though not whose.
	AcceptedByCA Acceptance = "CA"
	// AcceptedByPin means that a policy lists its key.
	AcceptedByPin Acceptance = "Pinned"
	// AcceptedByAdmin means that its Enrollment is approved.
	AcceptedByAdmin Acceptance = "Approved"
)

// Owned reports whether an admin has named this very TPM, which a CA or first use does not show.
func (a Acceptance) Owned() bool { return a == AcceptedByPin || a == AcceptedByAdmin }

// Proved returns the proof if it is for the key in the spec, and otherwise nil.
func (e *Enrollment) Proved() *Proof {
	if e == nil || e.Status.Proof == nil || e.Status.Proof.EndorsementKey != e.Spec.EndorsementKey.Canonical() {
		return nil
	}
	return e.Status.Proof
}

// EnrollmentList is a list of Enrollments.
// +kubebuilder:object:root=true
type EnrollmentList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Enrollment `json:"items"`
}

func init() { kinds = append(kinds, &Enrollment{}, &EnrollmentList{}) }
