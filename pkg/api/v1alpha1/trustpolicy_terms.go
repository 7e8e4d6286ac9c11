package v1alpha1

// Digest is a hash in hex. Letter case and a leading 0x do not matter.
// +kubebuilder:validation:MaxLength=130
// +kubebuilder:validation:Pattern=`^(0[xX])?([0-9a-fA-F]{40}|[0-9a-fA-F]{64}|[0-9a-fA-F]{96}|[0-9a-fA-F]{128})$`
type Digest string

// ConfigMapRef names a ConfigMap in the aggregator's namespace. Every key of it is read.
type ConfigMapRef struct {
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	ConfigMap string `json:"configMap"`
}

// Endorsement says which TPMs a policy accepts. Any one ground suffices.
type Endorsement struct {
	// CABundle holds the certificates of TPM makers, in PEM or DER.
	// +optional
	CABundle *ConfigMapRef `json:"caBundle,omitempty"`
	// AllowExpired accepts certificates that had expired when the TPM enrolled.
	// +optional
	AllowExpired bool `json:"allowExpired,omitempty"`
	// Keys pins endorsement keys by hash.
	// +kubebuilder:validation:MaxItems=1024
	// +optional
	Keys []KeyHash `json:"keys,omitempty"`
	// TrustOnFirstUse accepts whichever TPM a node shows first.
	// +optional
	TrustOnFirstUse bool `json:"trustOnFirstUse,omitempty"`
}

// BootPolicy says which boots are acceptable.
type BootPolicy struct {
	// SecureBoot demands proof that Secure Boot was on.
	// +optional
	SecureBoot bool `json:"secureBoot,omitempty"`
	// Allowed lists sets of PCR values. Any one suffices, so an upgrade can overlap.
	// +kubebuilder:validation:MaxItems=256
	// +optional
	Allowed []PCRSet `json:"allowed,omitempty"`
}

// PCRSet is one acceptable boot.
type PCRSet struct {
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	Name string `json:"name"`
	// PCRs maps an index to the value that it must have.
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=15
	// +kubebuilder:validation:XValidation:rule="self.all(k, k in ['0','1','2','3','4','5','6','7','8','9','11','12','13','14','15'])",message="only boot PCRs can be pinned: 0 to 9 and 11 to 15 (IMA moves 10; software can reset 16 and 23)"
	PCRs map[string]Digest `json:"pcrs"`
}

// RuntimePolicy says which files may be measured.
type RuntimePolicy struct {
	// Lists hold allowed digests.
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Lists []ConfigMapRef `json:"lists,omitempty"`
}

// Rule is a CEL expression that must be true.
type Rule struct {
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Expression string `json:"expression"`
	// Message says what is wrong when it is false.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Message string `json:"message,omitempty"`
}
