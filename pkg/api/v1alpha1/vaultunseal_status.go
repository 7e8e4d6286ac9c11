package v1alpha1

import (
	"k8s.io/apimachinery/pkg/types"

	"plinth.dev/plinth/pkg/reason"
)

// The conditions of a VaultUnseal, beside Ready.
const (
	// ConditionSharesValid is false while the shares cannot be read, or one of them is known to be wrong.
	ConditionSharesValid = "SharesValid"
	// ConditionHeldSealed is true while a pod that someone sealed is left so.
	ConditionHeldSealed = "HeldSealed"
	// ConditionRedundant is false while fewer than two nodes can open wrapped shares.
	ConditionRedundant = "Redundant"
)

// MaxVaultServers bounds the servers of one VaultUnseal, as in its schema.
const MaxVaultServers = 64

// VaultUnsealStatus says how each server stands, and why.
type VaultUnsealStatus struct {
	Observed `json:",inline"`
	// Unsealed counts the unsealed servers out of all, as in 2/3.
	// +kubebuilder:validation:MaxLength=16
	// +optional
	Unsealed string `json:"unsealed,omitempty"`
	// Servers has an entry for each pod or external address.
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Servers []VaultServer `json:"servers,omitempty"`
	// +optional
	Shares SharesStatus `json:"shares,omitzero"`
	// Rewrap answers `plinth unseal wrap` while that waits for a holder.
	// +optional
	Rewrap *RewrapStatus `json:"rewrap,omitempty"`
}

// SealState is what is known of a server's seal.
// +kubebuilder:validation:Enum=Unsealed;Sealed;Unknown
type SealState string

// The states of a seal.
const (
	StateUnsealed SealState = "Unsealed"
	StateSealed   SealState = "Sealed"
	StateUnknown  SealState = "Unknown"
)

// VaultServer is one pod or external address. Its state is what the node's agent reports.
type VaultServer struct {
	// Name is the pod's name, or the address.
	// +kubebuilder:validation:MaxLength=280
	Name string `json:"name"`
	// UID is the pod's.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=64
	// +optional
	UID types.UID `json:"uid,omitempty"`
	// Node is where the agent that looks after it runs.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Node   string      `json:"node,omitempty"`
	State  SealState   `json:"state"`
	Reason reason.Code `json:"reason"`
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Message string `json:"message,omitempty"`
	// SeenUnsealed is how a seal is told from a restart, which look the same from outside.
	// +optional
	SeenUnsealed SeenUnsealed `json:"seenUnsealed,omitzero"`
}

// SeenUnsealed records the last container that was seen unsealed.
type SeenUnsealed struct {
	// +kubebuilder:validation:MaxLength=256
	ContainerID string `json:"containerID"`
	// Resume is the last `plinth unseal resume` before that. A later one lifts the hold.
	// +optional
	Resume int64 `json:"resume,omitempty"`
}

// SharesStatus describes the shares without giving them away.
type SharesStatus struct {
	// Count is how many there are.
	// +optional
	Count int32 `json:"count,omitempty"`
	// Revision changes when they do.
	// +kubebuilder:validation:MaxLength=32
	// +optional
	Revision string `json:"revision,omitempty"`
	// Wrong names those that do not belong with the ones that unsealed Vault.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=128
	// +optional
	Wrong []string `json:"wrong,omitempty"`
	// Holders are the nodes that wrapped shares are encrypted to.
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Holders []ShareHolder `json:"holders,omitempty"`
}

// ShareHolder is a node that wrapped shares are encrypted to.
type ShareHolder struct {
	// +kubebuilder:validation:MaxLength=253
	Node string `json:"node"`
	// Lost, if set, says why the node cannot be counted on to open them.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Lost string `json:"lost,omitempty"`
}

// RewrapStatus answers an order to wrap shares for other nodes, or for another destination.
type RewrapStatus struct {
	// Order is the digest of the order.
	// +kubebuilder:validation:MaxLength=64
	Order string `json:"order"`
	// Node is the holder that was asked.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Node string `json:"node,omitempty"`
	// Result is the holder's answer. Only the new holders' TPMs can read it.
	// +kubebuilder:validation:MaxLength=131072
	// +optional
	Result []byte `json:"result,omitempty"`
	// Error says why there is none.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Error string `json:"error,omitempty"`
}
