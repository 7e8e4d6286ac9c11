package v1alpha1

import "strings"

// Digest is a hash in hex. Letter case and a leading 0x do not matter.
// +kubebuilder:validation:MaxLength=130
// +kubebuilder:validation:Pattern=`^(0[xX])?([0-9a-fA-F]{40}|[0-9a-fA-F]{64}|[0-9a-fA-F]{96}|[0-9a-fA-F]{128})$`
type Digest string

// Canonical returns the digest as claims hold it. Compare digests only in this form.
func (d Digest) Canonical() Hex {
	return Hex(strings.TrimPrefix(strings.ToLower(string(d)), "0x"))
}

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
	// Simulated accepts the simulated TPMs of a trial, whose keys anyone can compute. No other ground does.
	// +optional
	Simulated bool `json:"simulated,omitempty"`
}

// BootPolicy says which boots are acceptable. A boot must meet every field that is set.
type BootPolicy struct {
	// SecureBoot demands proof that Secure Boot was on.
	// +optional
	SecureBoot bool `json:"secureBoot,omitempty"`
	// Allowed lists sets of PCR values. Any one suffices, so an upgrade can overlap.
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:XValidation:rule="size(self) > 0",message="list at least one set of PCRs, or leave the field out to accept any"
	// +optional
	Allowed []PCRSet `json:"allowed,omitempty"`
	// Firmware lists the acceptable firmware, by the digest in a node's claims.
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:XValidation:rule="size(self) > 0",message="list at least one firmware, or leave the field out to accept any"
	// +optional
	Firmware []NamedDigest `json:"firmware,omitempty"`
	// Applications lists the boot loaders and kernels that may start. Each that did start must be here.
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:XValidation:rule="size(self) > 0",message="list at least one application, or leave the field out to accept any"
	// +optional
	Applications []NamedDigest `json:"applications,omitempty"`
	// Cmdlines lists the acceptable kernel command lines. Any one suffices.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:XValidation:rule="size(self) > 0",message="list at least one command line, or leave the field out to accept any"
	// +optional
	Cmdlines []CmdlinePattern `json:"cmdlines,omitempty"`
	// AllowSHA1 accepts a TPM whose only usable PCR bank is SHA-1.
	// +optional
	AllowSHA1 bool `json:"allowSHA1,omitempty"`
	// AllowUnmeasuredBanks accepts a TPM with a further bank that its firmware leaves empty. Whatever
	// boots such a machine can fill that bank with any boot that it likes.
	// +optional
	AllowUnmeasuredBanks bool `json:"allowUnmeasuredBanks,omitempty"`
}

// The bounds of a BootPolicy, as in its schema.
const (
	MaxBootEntries = 256
	MaxCmdlines    = 64
	MaxEntryName   = 128
)

// NamedDigest is one entry of an allow list.
type NamedDigest struct {
	// Name is for people.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	Name   string `json:"name,omitempty"`
	Digest Digest `json:"digest"`
}

// CmdlinePattern is a kernel command line, argument for argument and in order. Within a value, a mask
// stands for what differs from host to host: <uuid>, <mac>, <ip>, <number>, <hex>, <version> or <name>.
// +kubebuilder:validation:MaxLength=8192
// +kubebuilder:validation:XValidation:rule="self.matches('^([^<]|<(uuid|mac|ip|number|hex|version|name|lt)>)*$')",message="the masks are <uuid>, <mac>, <ip>, <number>, <hex>, <version> and <name>; write a plain < as <lt>"
// +kubebuilder:validation:XValidation:rule="!self.matches('(^|[[:space:]])[^=/[:space:]]*<([^l]|l[^t])')",message="a mask can stand only for part of a value, after the argument's ="
type CmdlinePattern string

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

// RuntimePolicy says which files may be measured. A file passes if its digest is allowed, a listed key
// signed it, or its path is excluded.
// +kubebuilder:validation:XValidation:rule="(has(self.lists) && size(self.lists) > 0) || (has(self.digests) && size(self.digests) > 0) || has(self.signingKeys) || (has(self.exclude) && size(self.exclude) > 0)",message="this would allow no file at all: give lists, digests or signingKeys"
type RuntimePolicy struct {
	// Lists hold allowed digests: the output of sha256sum, a Keylime runtime policy, or what
	// `plinth policy allowlist` makes of larger ones.
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Lists []ConfigMapRef `json:"lists,omitempty"`
	// Digests are a few more allowed digests.
	// +kubebuilder:validation:MaxItems=256
	// +optional
	Digests []NamedDigest `json:"digests,omitempty"`
	// SigningKeys holds the certificates or public keys, in PEM or DER, whose IMA signatures admit a file.
	// +optional
	SigningKeys *ConfigMapRef `json:"signingKeys,omitempty"`
	// Exclude lists paths that are not judged: * matches within one name and ** across directories.
	// A container chooses its own paths, so anyone who can run one can use an exclusion.
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=512
	// +optional
	Exclude []string `json:"exclude,omitempty"`
	// AllowViolations accepts entries for files that were open for writing while they were read.
	// Nothing proves which files those were, so Exclude does not apply to them.
	// +optional
	AllowViolations bool `json:"allowViolations,omitempty"`
	// AllowSHA1 accepts SHA-1 file digests, and kernels before 5.8, which extend every bank with SHA-1.
	// +optional
	AllowSHA1 bool `json:"allowSHA1,omitempty"`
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
