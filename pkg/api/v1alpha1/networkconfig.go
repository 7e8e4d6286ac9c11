package v1alpha1

// NamespaceName is the name of a namespace.
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
type NamespaceName string

// CIDR is a range of IPv4 or IPv6 addresses, such as 10.0.0.0/8.
// +kubebuilder:validation:MaxLength=43
// +kubebuilder:validation:Format=cidr
type CIDR string

// NetworkConfig holds the cluster-wide settings of network baselines.
type NetworkConfig struct {
	// Enforce ignores the annotation by which a namespace chooses its baselines.
	// +optional
	Enforce bool `json:"enforce,omitempty"`
	// ExcludeNamespaces get no baseline. Nor does Plinth's own namespace, nor kube-system by default.
	// +kubebuilder:validation:MaxItems=1024
	// +optional
	ExcludeNamespaces []NamespaceName `json:"excludeNamespaces,omitempty"`
	// IncludeKubeSystem lets baselines select kube-system.
	// +optional
	IncludeKubeSystem bool `json:"includeKubeSystem,omitempty"`

	// SystemNamespaces are closed to other namespaces by the presets, as kube-system and Plinth's own are.
	// +kubebuilder:validation:MaxItems=64
	// +optional
	SystemNamespaces []NamespaceName `json:"systemNamespaces,omitempty"`
	// ClusterRanges are the addresses of the cluster's pods and nodes, which the preset block-metadata
	// leaves out of the outside world. Default: every private range, for each address family not named.
	// +kubebuilder:validation:MaxItems=64
	// +optional
	ClusterRanges []CIDR `json:"clusterRanges,omitempty"`
	// +optional
	DNS DNSConfig `json:"dns,omitzero"`
}

// DNSConfig says where the cluster's DNS is, which every preset allows.
type DNSConfig struct {
	// Namespace holds its pods. Default kube-system.
	// +optional
	Namespace NamespaceName `json:"namespace,omitempty"`
	// PodLabels pick them. Default k8s-app=kube-dns.
	// +kubebuilder:validation:MaxProperties=8
	// +kubebuilder:validation:XValidation:rule="self.all(k, !format.qualifiedName().validate(k).hasValue())",message="every key must be a valid label key"
	// +optional
	PodLabels map[string]LabelValue `json:"podLabels,omitempty"`
	// Port is the one that they listen on. Default 53.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	// +optional
	Port int32 `json:"port,omitempty"`
	// Addresses are further servers, on port 53, such as a node-local cache.
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Addresses []CIDR `json:"addresses,omitempty"`
}
