package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// MemberCluster is another cluster, with which Propagations exchange objects.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=plinth
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name has at most 63 characters"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.version`
// +kubebuilder:printcolumn:name="Nodes",type=integer,JSONPath=`.status.trust.nodes.counted`
// +kubebuilder:printcolumn:name="Trusted",type=integer,JSONPath=`.status.trust.nodes.trusted`
// +kubebuilder:printcolumn:name="Failed",type=integer,JSONPath=`.status.trust.nodes.failed`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type MemberCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec MemberClusterSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status MemberClusterStatus `json:"status,omitzero"`
}

// MemberClusterSpec says how to reach a member.
type MemberClusterSpec struct {
	Kubeconfig KubeconfigRef `json:"kubeconfig"`
	// Namespaces are those in which the kubeconfig's account has rights. Leave it out if they are cluster-wide.
	// +kubebuilder:validation:MaxItems=128
	// +optional
	Namespaces []NamespaceName `json:"namespaces,omitempty"`
}

// DefaultKubeconfigKey is the key of a KubeconfigRef that names none.
const DefaultKubeconfigKey = "kubeconfig"

// KubeconfigRef names a kubeconfig in a Secret of Plinth's namespace. It must hold its credentials and
// its CA itself, and verify the server.
type KubeconfigRef struct {
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Secret string `json:"secret"`
	// Key is the Secret's key. Default kubeconfig.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Key string `json:"key,omitempty"`
}

// The bounds of a MemberClusterStatus, as in its schema.
const (
	MaxPlacements       = 256
	MaxPlacedKinds      = 512
	MaxPlacedNames      = 10
	MaxPlacedName       = 200
	MaxPlacementMessage = 512
	MaxMemberLeftovers  = 500
)

// MemberClusterStatus is what the hub knows of a member.
type MemberClusterStatus struct {
	Observed `json:",inline"`
	// Reachable is true while the member's API server answers to the kubeconfig.
	// +optional
	Reachable bool `json:"reachable"`
	// Version is the member's version of Kubernetes, when it last answered.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	Version string `json:"version,omitempty"`
	// Identity is the value of the label applied.plinth.dev/by on the copies made to and from this member.
	// +optional
	Identity LabelValue `json:"identity,omitempty"`
	// +optional
	Trust MemberTrust `json:"trust,omitzero"`
	// Placements has an entry for each Propagation that selects the member, or still has copies to remove.
	// +kubebuilder:validation:MaxItems=256
	// +optional
	Placements []Placement `json:"placements,omitempty"`
	// Leftover counts the copies that keep a deleted MemberCluster from going.
	// +optional
	Leftover int32 `json:"leftover,omitempty"`
	// Leftovers names the first of them.
	// +kubebuilder:validation:MaxItems=500
	// +kubebuilder:validation:items:MaxLength=512
	// +optional
	Leftovers []string `json:"leftovers,omitempty"`
}

// MemberTrust is a member's own trust summary.
type MemberTrust struct {
	// Nodes is absent unless the summary counts: the member's aggregator is alive, and wrote it.
	// +optional
	Nodes *Census `json:"nodes,omitempty"`
	// Message says why it is absent.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Message string `json:"message,omitempty"`
}

// PlacementState is how a Propagation stands with one member.
// +kubebuilder:validation:Enum=Pending;Delivered;Failed;Held;Withdrawn;Removing
type PlacementState string

// The states of a placement.
const (
	// PlacementPending means that the first delivery is under way.
	PlacementPending PlacementState = "Pending"
	// PlacementDelivered means that every copy is in place.
	PlacementDelivered PlacementState = "Delivered"
	// PlacementFailed means that something is not, and is being retried.
	PlacementFailed PlacementState = "Failed"
	// PlacementHeld means that the trust gate is shut, and the copies stay as they are.
	PlacementHeld PlacementState = "Held"
	// PlacementWithdrawn means that the copies are being deleted, or have been, because evidence failed.
	PlacementWithdrawn PlacementState = "Withdrawn"
	// PlacementRemoving means that the copies are no longer wanted, and not all seen gone.
	PlacementRemoving PlacementState = "Removing"
)

// PlacementStates lists every state.
var PlacementStates = []PlacementState{PlacementPending, PlacementDelivered, PlacementFailed, PlacementHeld, PlacementWithdrawn, PlacementRemoving}

// Placement is one direction of one Propagation, on one member.
type Placement struct {
	// +kubebuilder:validation:MaxLength=63
	Propagation string         `json:"propagation"`
	Direction   Direction      `json:"direction"`
	State       PlacementState `json:"state"`
	// +kubebuilder:validation:MaxLength=512
	// +optional
	Message string `json:"message,omitempty"`
	// Stopped is when the trust gate shut, while it is shut.
	// +optional
	Stopped *metav1.Time `json:"stopped,omitempty"`
	// Lost is when failed evidence took the member below the gate, until its summary says otherwise.
	// +optional
	Lost *metav1.Time `json:"lost,omitempty"`
	// Copies counts the copies, as last seen.
	// +optional
	Copies int32 `json:"copies"`
	// Objects names the first of them.
	// +kubebuilder:validation:MaxItems=10
	// +kubebuilder:validation:items:MaxLength=200
	// +optional
	Objects []string `json:"objects,omitempty"`
	// Kinds are those of which copies may exist.
	// +kubebuilder:validation:MaxItems=512
	// +optional
	Kinds []AppliedKind `json:"kinds,omitempty"`
}

// MemberClusterList is a list of MemberClusters.
// +kubebuilder:object:root=true
type MemberClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []MemberCluster `json:"items"`
}

func init() { kinds = append(kinds, &MemberCluster{}, &MemberClusterList{}) }
