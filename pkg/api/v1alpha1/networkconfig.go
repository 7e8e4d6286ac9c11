package v1alpha1

// NetworkConfig holds the cluster-wide settings of network baselines.
type NetworkConfig struct{}
