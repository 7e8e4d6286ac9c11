package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// TrustPolicy says which TPMs, boots and files are acceptable on the nodes that it selects. A node
// must meet every enforcing policy that selects it.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=plinth
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Mode",type=string,JSONPath=`.spec.mode`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Nodes",type=integer,JSONPath=`.status.nodes.selected`
// +kubebuilder:printcolumn:name="Passing",type=integer,JSONPath=`.status.nodes.passing`
// +kubebuilder:printcolumn:name="Failing",type=integer,JSONPath=`.status.nodes.failing`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type TrustPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec TrustPolicySpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status TrustPolicyStatus `json:"status,omitzero"`
}

// Mode says whether a policy acts.
// +kubebuilder:validation:Enum=Audit;Enforce
type Mode string

// The modes.
const (
	// Audit only reports what the policy would decide.
	Audit Mode = "Audit"
	// Enforce decides verdicts.
	Enforce Mode = "Enforce"
)

// Action is what happens to a node that is not Trusted.
// +kubebuilder:validation:Enum=Label;NoSchedule;Drain;NoExecute
type Action string

// The actions, mildest first.
const (
	// ActionLabel sets labels and no taints.
	ActionLabel Action = "Label"
	// ActionNoSchedule also keeps new pods off.
	ActionNoSchedule Action = "NoSchedule"
	// ActionDrain also evicts an Untrusted node's pods, honouring PodDisruptionBudgets.
	ActionDrain Action = "Drain"
	// ActionNoExecute evicts them with a taint instead, which ignores PodDisruptionBudgets.
	ActionNoExecute Action = "NoExecute"
)

// Actions lists every action, mildest first.
var Actions = []Action{ActionLabel, ActionNoSchedule, ActionDrain, ActionNoExecute}

// TrustPolicySpec is a policy's terms.
// +kubebuilder:validation:XValidation:rule="!has(self.external) || !(has(self.endorsement) || has(self.boot) || has(self.runtime) || has(self.rules))",message="a policy with external verdicts sees no TPM evidence: leave out endorsement, boot, runtime and rules"
type TrustPolicySpec struct {
	// +kubebuilder:default=Audit
	// +optional
	Mode Mode `json:"mode,omitempty"`
	// NodeSelector picks the nodes; empty picks all. An enforcing policy keeps a node that it has
	// picked, whatever becomes of its labels, until this selector is edited.
	// +optional
	NodeSelector Selector `json:"nodeSelector"`
	// Endorsement says which TPMs are accepted besides those that an admin has approved.
	// +optional
	Endorsement *Endorsement `json:"endorsement,omitempty"`
	// +optional
	Boot *BootPolicy `json:"boot,omitempty"`
	// Runtime judges the files that the kernel's IMA measures.
	// +optional
	Runtime *RuntimePolicy `json:"runtime,omitempty"`
	// Rules are CEL expressions over verified claims. Each must be true.
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Rules []Rule `json:"rules,omitempty"`
	// External takes verdicts from another verifier in place of a TPM.
	// +optional
	External *External `json:"external,omitempty"`
	// Action is what happens to a node that is not Trusted.
	// +kubebuilder:default=Drain
	// +optional
	Action Action `json:"action,omitempty"`
	// Quarantine makes pods on other nodes refuse traffic from an Untrusted node's pods, within the budget.
	// +optional
	Quarantine bool `json:"quarantine,omitempty"`
	// Ephemeral lets a node's Enrollment go with its Node, unless it was revoked or Untrusted, so that
	// an autoscaler can reuse the name.
	// +optional
	Ephemeral bool `json:"ephemeral,omitempty"`
}

// External names another verifier.
type External struct {
	HostAttributes HostAttributesSource `json:"hostAttributes"`
}

// HostAttributesSource reads the HostAttributesCrd objects that Intel SecL's Integration Hub writes.
type HostAttributesSource struct {
	// Namespace holds the objects.
	// +kubebuilder:default=default
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// PublicKey is the Integration Hub's RSA key or certificate, in PEM.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=8192
	PublicKey string `json:"publicKey"`
}

// TrustPolicyStatus says which version of the policy is in force, and how the fleet fares.
type TrustPolicyStatus struct {
	Observed `json:",inline"`
	// Applied is the last spec that compiled, which is the one in force.
	// +optional
	Applied *TrustPolicySpec `json:"applied,omitempty"`
	// +optional
	Nodes PolicyCounts `json:"nodes,omitzero"`
}

// PolicyCounts counts a policy's nodes by outcome.
type PolicyCounts struct {
	Selected int32 `json:"selected"`
	Passing  int32 `json:"passing"`
	Failing  int32 `json:"failing"`
}

// TrustPolicyList is a list of TrustPolicies.
// +kubebuilder:object:root=true
type TrustPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []TrustPolicy `json:"items"`
}

func init() { kinds = append(kinds, &TrustPolicy{}, &TrustPolicyList{}) }
