package v1alpha1

import "crypto"

// Bank is a PCR bank, named after its hash.
// +kubebuilder:validation:Enum=sha1;sha256;sha384;sha512
type Bank string

// The banks that Plinth can quote.
const (
	SHA1   Bank = "sha1"
	SHA256 Bank = "sha256"
	SHA384 Bank = "sha384"
	SHA512 Bank = "sha512"
)

// Banks lists them, the preferred one first.
var Banks = []Bank{SHA256, SHA384, SHA512, SHA1}

// Hash returns the bank's hash, or zero if it is none of Banks.
func (b Bank) Hash() crypto.Hash {
	switch b {
	case SHA1:
		return crypto.SHA1
	case SHA256:
		return crypto.SHA256
	case SHA384:
		return crypto.SHA384
	case SHA512:
		return crypto.SHA512
	}
	return 0
}

// The bounds of BootClaims, as in the markers below.
const (
	MaxAuthorities     = 32
	MaxApplications    = 64
	MaxCmdline         = 8192
	MaxFirmwareVersion = 128
	MaxClaimName       = 256
)

// Hex is a digest in lower-case hex.
// +kubebuilder:validation:MaxLength=128
type Hex string

// Claims is what a quote, and the logs that replay to it, prove. What cannot be proved is absent.
// Nothing here changes from one quote to the next on a steady node.
type Claims struct {
	TPM TPMClaims `json:"tpm"`
	// Bank is the bank of every digest below.
	Bank Bank `json:"bank"`
	// PCRs maps the index of each boot PCR (0 to 15, but not 10) to its value. One of 0 to 7 is
	// absent if the firmware did not measure into it, since the OS could give it any value.
	// +kubebuilder:validation:MaxProperties=24
	PCRs map[string]Hex `json:"pcrs"`
	// UnmeasuredBanks are allocated but were left empty by the firmware, so the OS could fill them.
	// +kubebuilder:validation:MaxItems=4
	// +optional
	UnmeasuredBanks []Bank `json:"unmeasuredBanks,omitempty"`
	// Boot is absent when the node has no boot log.
	// +optional
	Boot *BootClaims `json:"boot,omitempty"`
}

// TPMClaims is what the TPM signed about itself.
type TPMClaims struct {
	// FirmwareVersion is the TPM's own, as 16 hex digits. It is absent unless the attestation key is a
	// primary key of the endorsement or platform hierarchy: for other keys the TPM masks it.
	// +optional
	FirmwareVersion Hex `json:"firmwareVersion,omitempty"`
	// ResetCount changes with every reboot.
	ResetCount int64 `json:"resetCount"`
	// RestartCount changes when the machine wakes from suspension or hibernation.
	RestartCount int64 `json:"restartCount"`
}

// BootClaims is what the boot log proves.
type BootClaims struct {
	// SecureBoot is false too when it was on but bypassed: by a firmware debugger, or by shim's validation being off.
	// +optional
	SecureBoot *bool `json:"secureBoot,omitempty"`
	// Authorities are the Secure Boot keys that admitted code during this boot.
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Authorities []Authority `json:"authorities,omitempty"`
	// +optional
	Firmware *Firmware `json:"firmware,omitempty"`
	// Applications are the programs that the firmware started, in order: boot loaders and the kernel.
	// Each digest is listed once. If the list is empty, nothing is proved.
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Applications []Measured `json:"applications,omitempty"`
	// Cmdline is the kernel's command line, as /proc/cmdline shows it.
	// +kubebuilder:validation:MaxLength=8192
	// +optional
	Cmdline *string `json:"cmdline,omitempty"`
}

// Authority is a Secure Boot certificate or hash entry.
type Authority struct {
	// Digest is the SHA-256 of the certificate or entry.
	Digest Hex `json:"digest"`
	// Subject is the certificate's subject, if it has a readable one.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Subject string `json:"subject,omitempty"`
}

// Firmware identifies the platform's firmware.
type Firmware struct {
	// Digest is the same on all machines that run this firmware.
	Digest Hex `json:"digest"`
	// +kubebuilder:validation:MaxLength=128
	// +optional
	Version string `json:"version,omitempty"`
}

// Measured is something that was hashed into a PCR.
type Measured struct {
	Digest Hex `json:"digest"`
	// File marks the kernel that GRUB read while Secure Boot was off. Its digest is of the whole file,
	// where others are Authenticode digests, and only the log's word says that this file is the kernel.
	// +optional
	File bool `json:"file,omitempty"`
	// Hint is the name that the log gives it. No digest binds the name: it is for people, and no rule sees it.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Hint string `json:"hint,omitempty"`
}
