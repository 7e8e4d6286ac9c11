package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// ClusterConfigName is the name of the one ClusterConfig.
const ClusterConfigName = "cluster"

// ClusterConfig holds the settings that apply live. Its status is the cluster's trust summary.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=plinth
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="self.metadata.name == 'cluster'",message="there is one ClusterConfig, and it is named cluster"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Nodes",type=integer,JSONPath=`.status.nodes.total`
// +kubebuilder:printcolumn:name="Trusted",type=integer,JSONPath=`.status.nodes.trusted`
// +kubebuilder:printcolumn:name="Untrusted",type=integer,JSONPath=`.status.nodes.untrusted`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type ClusterConfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec ClusterConfigSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status ClusterConfigStatus `json:"status,omitzero"`
}

// ClusterConfigSpec holds the settings. A field that is left out has its default.
type ClusterConfigSpec struct {
	// +optional
	Attestation AttestationConfig `json:"attestation,omitzero"`
	// +optional
	Enforcement EnforcementConfig `json:"enforcement,omitzero"`
	// +optional
	Network NetworkConfig `json:"network,omitzero"`
	// +optional
	Vault VaultConfig `json:"vault,omitzero"`
}

// Duration is a length of time such as 10s, 5m or 1h30m.
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')",message="must be a length of time with its unit, such as 10s, 5m or 1h30m"
type Duration string

// AttestationConfig says how often nodes prove themselves.
type AttestationConfig struct {
	// Interval is the time between a node's quotes, from 100ms to 1h. Default 10s.
	// +optional
	Interval Duration `json:"interval,omitempty"`
	// Expiry is how long a quote keeps a node Trusted, from two intervals to 24h. Default 60s.
	// +optional
	Expiry Duration `json:"expiry,omitempty"`
	// SilenceLimit is how long an enrolled node may stay Pending or Stale, while its kubelet is Ready
	// and other nodes report, before it becomes Untrusted. At least the expiry. Default 10m.
	// +optional
	SilenceLimit Duration `json:"silenceLimit,omitempty"`
}

// EnforcementConfig bounds the harm that a verdict can do.
type EnforcementConfig struct {
	// Budget is how many Untrusted nodes may be evicted, quarantined or stripped of addons at one time:
	// a number, or a percentage of the managed nodes, rounded down but at least one. 0 means none. Default 10%.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 : self.matches('^(100|[0-9]{1,2})%$')",message="must be a number of nodes, or a percentage from 0% to 100%"
	// +optional
	Budget *intstr.IntOrString `json:"budget,omitempty"`
	// MaintenanceLimit is the longest that a maintenance window lasts, from 1s to 168h. Default 2h.
	// +optional
	MaintenanceLimit Duration `json:"maintenanceLimit,omitempty"`
}

// ClusterConfigStatus is the cluster's trust summary.
type ClusterConfigStatus struct {
	Observed `json:",inline"`
	// Applied is the last valid spec, which is the one in force.
	// +optional
	Applied *ClusterConfigSpec `json:"applied,omitempty"`
	// +optional
	Nodes NodeCounts `json:"nodes,omitzero"`
	// Census is what the trust gate of a hub reads. It is absent until the leader has counted every node.
	// +optional
	Census *CensusStatus `json:"census,omitempty"`
	// +optional
	Budget BudgetStatus `json:"budget,omitzero"`
	// +optional
	Aggregator AggregatorStatus `json:"aggregator,omitzero"`
}

// NodeCounts counts the cluster's Nodes by verdict.
type NodeCounts struct {
	Total     int32 `json:"total"`
	Trusted   int32 `json:"trusted"`
	Pending   int32 `json:"pending"`
	Stale     int32 `json:"stale"`
	Untrusted int32 `json:"untrusted"`
	Unmanaged int32 `json:"unmanaged"`
	// Released counts the nodes, of any verdict, whose taints an admin has lifted.
	Released int32 `json:"released"`
}

// BudgetStatus says how much of the budget is spent.
type BudgetStatus struct {
	// Limit is the number of slots.
	Limit int32 `json:"limit"`
	// Used counts the nodes that hold a slot, deleted ones included.
	Used int32 `json:"used"`
	// Waiting counts the Untrusted nodes that keep their pods for lack of a slot.
	Waiting int32 `json:"waiting"`
}

// AggregatorStatus says how the aggregator was installed, for commands that must work while it is down.
type AggregatorStatus struct {
	// +kubebuilder:validation:MaxLength=128
	Version string `json:"version"`
	// Namespace holds the aggregator's Lease.
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`
	// Node is where the active aggregator runs, if it runs in a pod.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Node            string   `json:"node,omitempty"`
	UnverifiedTaint LabelKey `json:"unverifiedTaint"`
	UntrustedTaint  LabelKey `json:"untrustedTaint"`
	// Features names the optional features that are switched on.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=63
	// +optional
	Features []string `json:"features,omitempty"`
}

// ClusterConfigList is a list of ClusterConfigs.
// +kubebuilder:object:root=true
type ClusterConfigList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterConfig `json:"items"`
}

func init() { kinds = append(kinds, &ClusterConfig{}, &ClusterConfigList{}) }
