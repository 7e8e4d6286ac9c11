package v1alpha1

// TermLabel, on the aggregator's Lease, has a new value for each process that holds it.
const TermLabel = "plinth.dev/term"

// Census counts a cluster's nodes for the trust gate of a hub.
type Census struct {
	// Counted is every Node but those left out.
	Counted int32 `json:"counted"`
	// Trusted counts those that are Trusted on a recent quote which the present leader verified.
	Trusted int32 `json:"trusted"`
	// Failed counts those whose evidence failed. Silence is not failure.
	Failed int32 `json:"failed"`
	// LeftOut counts the nodes that are joining or departing and run no workloads.
	LeftOut int32 `json:"leftOut"`
}

// CensusStatus is a Census, and who took it.
type CensusStatus struct {
	Census `json:",inline"`
	// Term names the leader that took it. It counts only while that one renews the Lease.
	// +kubebuilder:validation:MaxLength=512
	Term string `json:"term"`
}
