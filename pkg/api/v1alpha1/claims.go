package v1alpha1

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

// Hex is a digest in lower-case hex.
// +kubebuilder:validation:MaxLength=128
type Hex string

// Claims is what a quote, and the logs that replay to it, prove. What cannot be proved is absent.
// Nothing here changes from one quote to the next on a steady node.
type Claims struct {
	TPM TPMClaims `json:"tpm"`
	// Bank is the bank of every digest below.
	Bank Bank `json:"bank"`
	// PCRs maps the index of each boot PCR (0 to 15, but not 10) to its value.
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
	// FirmwareVersion is the TPM's own, as 16 hex digits.
	FirmwareVersion Hex `json:"firmwareVersion"`
	// ResetCount changes with every reboot.
	ResetCount int64 `json:"resetCount"`
	// RestartCount changes when the machine wakes from suspension or hibernation.
	RestartCount int64 `json:"restartCount"`
}

// BootClaims is what the boot log proves.
type BootClaims struct {
	// +optional
	SecureBoot *bool `json:"secureBoot,omitempty"`
	// Authorities are the Secure Boot keys that admitted code during this boot.
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Authorities []Authority `json:"authorities,omitempty"`
	// +optional
	Firmware *Firmware `json:"firmware,omitempty"`
	// Applications are the programs that the firmware started, in order: boot loaders and the kernel.
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Applications []Measured `json:"applications,omitempty"`
	// Cmdline is the kernel's command line.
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
	// Hint is the name that the log gives it. No digest binds the name: it is for people, and no rule sees it.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Hint string `json:"hint,omitempty"`
}
