package v1alpha1

import "plinth.dev/plinth/pkg/reason"

// SelfReported is what the agent says of its node. Nothing proves it, and it never makes a node Trusted.
type SelfReported struct {
	// +kubebuilder:validation:MaxLength=128
	// +optional
	AgentVersion string `json:"agentVersion,omitempty"`
	// +optional
	Platform Platform `json:"platform,omitzero"`
	// Problems are what keeps the agent from gathering evidence.
	// +kubebuilder:validation:MaxItems=8
	// +optional
	Problems []Finding `json:"problems,omitempty"`
	// +optional
	Pods PodSummary `json:"pods,omitzero"`
}

// Finding is one thing that is wrong.
type Finding struct {
	Reason reason.Code `json:"reason"`
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message"`
}

// Platform describes the machine.
type Platform struct {
	// Vendor and Model are the machine's, from DMI.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	Vendor string `json:"vendor,omitempty"`
	// +kubebuilder:validation:MaxLength=128
	// +optional
	Model string `json:"model,omitempty"`
	// +kubebuilder:validation:MaxLength=128
	// +optional
	TPMManufacturer string `json:"tpmManufacturer,omitempty"`
	// TPMFirmware is the TPM's firmware version.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	TPMFirmware string `json:"tpmFirmware,omitempty"`
	// +optional
	SGX bool `json:"sgx,omitempty"`
	// +optional
	TDX bool `json:"tdx,omitempty"`
	// +optional
	SEV bool `json:"sev,omitempty"`
	// +optional
	IOMMU bool `json:"iommu,omitempty"`
	// +optional
	SRIOV bool `json:"sriov,omitempty"`
	// Lockdown is the kernel's lockdown mode: none, integrity or confidentiality.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	Lockdown string `json:"lockdown,omitempty"`
	// KernelModules are the loaded modules, sorted.
	// +kubebuilder:validation:MaxItems=512
	// +kubebuilder:validation:items:MaxLength=64
	// +optional
	KernelModules []string `json:"kernelModules,omitempty"`
}

// The bounds of a SelfReported, as in its schema.
const (
	MaxProblems      = 8
	MaxKernelModules = 512
	MaxTroubledPods  = 16
)

// PodSummary sums up the pods on a node.
type PodSummary struct {
	Total   int32 `json:"total"`
	Running int32 `json:"running"`
	Ready   int32 `json:"ready"`
	// Troubled names the first pods, in order of namespace and name, that have a container which cannot start or keeps crashing.
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Troubled []TroubledPod `json:"troubled,omitempty"`
}

// TroubledPod is a pod with a container that does not run.
type TroubledPod struct {
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// +kubebuilder:validation:MaxLength=63
	Container string `json:"container"`
	// Reason is the kubelet's, such as CrashLoopBackOff.
	// +kubebuilder:validation:MaxLength=64
	Reason string `json:"reason"`
}
