package v1alpha1

import (
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NetworkBaseline keeps the NetworkPolicy plinth-NAME in each namespace that it selects.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=plinth
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name has at most 63 characters"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Preset",type=string,JSONPath=`.spec.preset`
// +kubebuilder:printcolumn:name="Namespaces",type=integer,JSONPath=`.status.namespaces.targets`
// +kubebuilder:printcolumn:name="Failed",type=integer,JSONPath=`.status.namespaces.failed`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type NetworkBaseline struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec NetworkBaselineSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status NetworkBaselineStatus `json:"status,omitzero"`
}

// Preset names a built-in policy. Each covers IPv4 and IPv6, and allows the cluster's DNS.
// +kubebuilder:validation:Enum=block-metadata;no-internet;own-namespace;dns-only
type Preset string

// The presets.
const (
	// PresetBlockMetadata allows all egress but to cloud metadata services and system namespaces.
	PresetBlockMetadata Preset = "block-metadata"
	// PresetNoInternet allows only traffic with pods outside the system namespaces.
	PresetNoInternet Preset = "no-internet"
	// PresetOwnNamespace allows only traffic within the namespace.
	PresetOwnNamespace Preset = "own-namespace"
	// PresetDNSOnly allows nothing else.
	PresetDNSOnly Preset = "dns-only"
)

// NetworkBaselineSpec is a policy and the namespaces that get it.
// +kubebuilder:validation:XValidation:rule="has(self.policy) != has(self.preset)",message="give either policy or preset"
// +kubebuilder:validation:XValidation:rule="has(self.namespaceSelector) || (has(self.offered) && self.offered)",message="give a namespaceSelector ({} selects every namespace), or set offered so that namespaces can choose this baseline"
type NetworkBaselineSpec struct {
	// NamespaceSelector picks the namespaces that get the policy. {} picks all; without it, only those
	// that choose the baseline get it.
	// +optional
	NamespaceSelector *Selector `json:"namespaceSelector,omitempty"`
	// ExcludeNamespaces never get it.
	// +kubebuilder:validation:MaxItems=1024
	// +optional
	ExcludeNamespaces []NamespaceName `json:"excludeNamespaces,omitempty"`
	// ExcludeSelector picks more namespaces that never get it.
	// +optional
	ExcludeSelector *Selector `json:"excludeSelector,omitempty"`
	// Offered lets a namespace choose this baseline with the annotation plinth.dev/network-baselines, in
	// place of those that select it.
	// +optional
	Offered bool `json:"offered,omitempty"`
	// Required keeps this baseline in the namespaces that it selects, whatever they choose.
	// +optional
	Required bool `json:"required,omitempty"`

	// Policy is the spec of the NetworkPolicy.
	// +optional
	Policy *networkingv1.NetworkPolicySpec `json:"policy,omitempty"`
	// +optional
	Preset Preset `json:"preset,omitempty"`
}

// NetworkBaselineStatus says how many namespaces have the policy.
type NetworkBaselineStatus struct {
	Observed `json:",inline"`
	// Applied is the last valid spec, which is the one in force.
	// +optional
	Applied *NetworkBaselineSpec `json:"applied,omitempty"`
	// +optional
	Namespaces *Delivery `json:"namespaces,omitempty"`
}

// NetworkBaselineList is a list of NetworkBaselines.
// +kubebuilder:object:root=true
type NetworkBaselineList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NetworkBaseline `json:"items"`
}

func init() { kinds = append(kinds, &NetworkBaseline{}, &NetworkBaselineList{}) }
