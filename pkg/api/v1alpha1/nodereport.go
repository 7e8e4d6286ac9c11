package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"plinth.dev/plinth/pkg/reason"
)

// Verdict is what Plinth holds of a node.
// +kubebuilder:validation:Enum=Unmanaged;Pending;Trusted;Stale;Untrusted
type Verdict string

// The verdicts.
const (
	// Unmanaged means that no enforcing policy selects the node.
	Unmanaged Verdict = "Unmanaged"
	// Pending means that the node joined, rebooted or changed and is not verified since, or that its TPM is unknown.
	Pending Verdict = "Pending"
	// Trusted means that fresh evidence meets every enforcing policy that selects the node.
	Trusted Verdict = "Trusted"
	// Stale means that the evidence expired.
	Stale Verdict = "Stale"
	// Untrusted means that the evidence is false or fails an enforcing policy, or that the TPM is revoked.
	Untrusted Verdict = "Untrusted"
)

// Verdicts lists every verdict.
var Verdicts = []Verdict{Trusted, Pending, Stale, Untrusted, Unmanaged}

// NodeReport is the aggregator's account of the node that it is named after. A report under
// enforcement outlives its Node, so that registering again gains a node nothing.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=plinth
// +kubebuilder:subresource:status
// +kubebuilder:selectablefield:JSONPath=`.status.verdict`
// +kubebuilder:printcolumn:name="Verdict",type=string,JSONPath=`.status.verdict`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.reason`
// +kubebuilder:printcolumn:name="Since",type=date,JSONPath=`.status.since`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.message`
type NodeReport struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status NodeReportStatus `json:"status,omitzero"`
}

// NodeReportStatus is a node's verdict and its grounds.
type NodeReportStatus struct {
	Observed `json:",inline"`
	// +optional
	Verdict Verdict `json:"verdict,omitempty"`
	// +optional
	Reason reason.Code `json:"reason,omitempty"`
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Message string `json:"message,omitempty"`
	// Since is when the verdict last changed.
	// +optional
	Since metav1.Time `json:"since,omitzero"`
	// External is true when the verdict rests on another verifier's word. It earns labels and taints only.
	// +optional
	External bool `json:"external,omitempty"`

	// Node is the registration and the boot that the report is about.
	// +optional
	Node NodeIdentity `json:"node,omitzero"`
	// EndorsementKey is the TPM that the node last proved to hold. It differs from the Enrollment's
	// when the reason is TPMChanged or TPMInUse.
	// +optional
	EndorsementKey KeyHash `json:"endorsementKey,omitempty"`
	// Refusal says why the node's last evidence was refused, whether or not a policy selects it.
	// +optional
	Refusal *Finding `json:"refusal,omitempty"`
	// Policies holds the result of each policy that selects the node or keeps it, by name.
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Policies []PolicyResult `json:"policies,omitempty"`
	// Claims is what the last true quote proved.
	// +optional
	Claims *Claims `json:"claims,omitempty"`
	// LastTrusted is what the node proved when it was last Trusted, kept while that differs from Claims.
	// +optional
	LastTrusted *Claims `json:"lastTrusted,omitempty"`
	// +optional
	SelfReported SelfReported `json:"selfReported,omitzero"`
	// +optional
	Enforcement Enforcement `json:"enforcement,omitzero"`
}

// NodeIdentity tells one registration and boot of a node from another.
type NodeIdentity struct {
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=64
	// +optional
	UID types.UID `json:"uid,omitempty"`
	// BootID is the one that the kubelet reports.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	BootID string `json:"bootID,omitempty"`
	// Pin is the key that the node's Enrollment named while this Node existed.
	// +optional
	Pin KeyHash `json:"pin,omitempty"`
	// ExternalSpent is the expiry of the external verdict that was current when the node last rebooted
	// or registered again. Only a verdict that expires later can be about this boot.
	// +optional
	ExternalSpent *metav1.Time `json:"externalSpent,omitempty"`
	// Gone is when the Node was found deleted.
	// +optional
	Gone *metav1.Time `json:"gone,omitempty"`
}

// Outcome is what one policy makes of a node.
// +kubebuilder:validation:Enum=Pass;Fail;Unknown
type Outcome string

// The outcomes.
const (
	Pass    Outcome = "Pass"
	Fail    Outcome = "Fail"
	Unknown Outcome = "Unknown"
)

// The bounds of a report's results, as in its schema.
const (
	MaxPolicies = 64
	MaxFindings = 8
)

// PolicyResult is what one policy makes of a node's last evidence.
type PolicyResult struct {
	// +kubebuilder:validation:MaxLength=253
	Name    string  `json:"name"`
	Mode    Mode    `json:"mode"`
	Outcome Outcome `json:"outcome"`
	// Findings say why the outcome is not Pass.
	// +kubebuilder:validation:MaxItems=8
	// +optional
	Findings []Finding `json:"findings,omitempty"`
	// Selector is a hash of the node selector that chose the node. An enforcing policy keeps a node
	// until its selector is edited.
	// +optional
	Selector Hex `json:"selector,omitempty"`
	// Kept is true when the node's labels no longer match, and the policy applies all the same.
	// +optional
	Kept bool `json:"kept,omitempty"`
}

// Withdrawal says whether an Untrusted node loses what it already has: its pods, traffic and addons.
// +kubebuilder:validation:Enum=Active;OverBudget;Maintenance
type Withdrawal string

// The states of a withdrawal.
const (
	// WithdrawalActive means that the node holds a slot of the budget.
	WithdrawalActive Withdrawal = "Active"
	// WithdrawalOverBudget means that the node waits for a slot.
	WithdrawalOverBudget Withdrawal = "OverBudget"
	// WithdrawalMaintenance means that a maintenance window holds it back.
	WithdrawalMaintenance Withdrawal = "Maintenance"
)

// Enforcement is what follows from the verdict.
type Enforcement struct {
	// Action is the strictest that the enforcing policies ask for.
	// +optional
	Action Action `json:"action,omitempty"`
	// Quarantine is true when an enforcing policy asks for it. It applies while Withdrawal is Active.
	// +optional
	Quarantine bool `json:"quarantine,omitempty"`
	// Ephemeral is true when every enforcing policy lets the node's pin go with its Node.
	// +optional
	Ephemeral bool `json:"ephemeral,omitempty"`
	// Released is true when an admin has lifted Plinth's taints.
	// +optional
	Released bool `json:"released,omitempty"`
	// Withdrawal is empty unless the node is Untrusted and not released.
	// +optional
	Withdrawal Withdrawal `json:"withdrawal,omitempty"`
	// Maintenance is the window that the Node's maintenance label opened. It may have run out.
	// +optional
	Maintenance *MaintenanceWindow `json:"maintenance,omitempty"`
}

// MaintenanceWindow lets a node change its boot without eviction.
type MaintenanceWindow struct {
	// Label is the value that opened the window. Another value opens a new one.
	Label LabelValue  `json:"label"`
	Until metav1.Time `json:"until"`
}

// NodeReportList is a list of NodeReports.
// +kubebuilder:object:root=true
type NodeReportList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NodeReport `json:"items"`
}

func init() { kinds = append(kinds, &NodeReport{}, &NodeReportList{}) }
