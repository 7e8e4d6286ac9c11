package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Propagation copies objects to member clusters or from them, on a condition of trust.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=plinth
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name has at most 63 characters"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Objects",type=integer,JSONPath=`.status.objects`
// +kubebuilder:printcolumn:name="Clusters",type=integer,JSONPath=`.status.clusters.targets`
// +kubebuilder:printcolumn:name="Delivered",type=integer,JSONPath=`.status.clusters.ready`
// +kubebuilder:printcolumn:name="Held",type=integer,JSONPath=`.status.held`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Propagation struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec PropagationSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status PropagationStatus `json:"status,omitzero"`
}

// PropagationSpec says what travels, where to, and on what condition.
// +kubebuilder:validation:XValidation:rule="has(self.resources) || has(self.preset)",message="give resources or a preset"
// +kubebuilder:validation:XValidation:rule="has(self.trust) || (has(self.allowSecretsWithoutTrust) && self.allowSecretsWithoutTrust) || !has(self.resources) || !self.resources.exists(r, r.kind == 'Secret' && r.apiVersion == 'v1')",message="Secrets need a trust requirement: give trust, or set allowSecretsWithoutTrust"
type PropagationSpec struct {
	// Resources select the objects. The first entry that selects an object says how it travels.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Resources []PropagatedResource `json:"resources,omitempty"`
	// Preset adds built-in resources. kubean pushes Clusters with what they refer to, and pulls Manifests.
	// +kubebuilder:validation:Enum=kubean
	// +optional
	Preset string `json:"preset,omitempty"`
	// ClusterSelector picks MemberClusters by their labels. {} picks all.
	ClusterSelector Selector `json:"clusterSelector"`

	// Trust is the condition on each cluster. Without it there is none.
	// +optional
	Trust *TrustGate `json:"trust,omitempty"`
	// AllowSecretsWithoutTrust lets Secrets travel although there is no trust requirement.
	// +optional
	AllowSecretsWithoutTrust bool `json:"allowSecretsWithoutTrust,omitempty"`
	// +optional
	Referable Referable `json:"referable,omitzero"`

	// +optional
	Mapping NameMapping `json:"mapping,omitzero"`
	// Overrides change the copies for some clusters, in order.
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Overrides []ClusterOverride `json:"overrides,omitempty"`
	// StatusFrom names the cluster whose copies' status comes back. Default: the first selected, by name.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	StatusFrom string `json:"statusFrom,omitempty"`
	// DeletionPolicy says what becomes of a copy that is no longer wanted. Default Delete.
	// +optional
	DeletionPolicy CopyDeletionPolicy `json:"deletionPolicy,omitempty"`
}

// Direction says which way objects travel.
// +kubebuilder:validation:Enum=Push;Pull
type Direction string

// The directions.
const (
	// Push copies from the hub to members.
	Push Direction = "Push"
	// Pull copies from members to the hub.
	Pull Direction = "Pull"
)

// Directions lists both.
var Directions = []Direction{Push, Pull}

// CopyDeletionPolicy says what becomes of a copy that is no longer wanted.
// +kubebuilder:validation:Enum=Delete;Orphan
type CopyDeletionPolicy string

// The deletion policies.
const (
	DeleteCopies CopyDeletionPolicy = "Delete"
	OrphanCopies CopyDeletionPolicy = "Orphan"
)

// StatusPolicy says whether an object's status is written on the hub.
// +kubebuilder:validation:Enum=Auto;Always;Never
type StatusPolicy string

// The status policies.
const (
	// StatusAuto writes the status of a custom resource, unless something on the hub writes it too.
	StatusAuto   StatusPolicy = "Auto"
	StatusAlways StatusPolicy = "Always"
	StatusNever  StatusPolicy = "Never"
)

// FieldPath names fields: spec.volumes[*].secret.secretName, metadata.annotations[example.com/key].
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=512
type FieldPath string

// PropagatedResource selects objects of one kind.
// +kubebuilder:validation:XValidation:rule="has(self.name) != has(self.selector)",message="give either name or selector ({} selects every object)"
// +kubebuilder:validation:XValidation:rule="!(has(self.__namespace__) && has(self.namespaceSelector))",message="give namespace or namespaceSelector, not both"
// +kubebuilder:validation:XValidation:rule="!has(self.namespaceSelector) || !has(self.direction) || self.direction == 'Push'",message="a Pull names its namespace, so that a member cannot choose where its objects land"
type PropagatedResource struct {
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:Pattern=`^([a-z0-9][-a-z0-9.]*/)?[a-z][-a-z0-9]*$`
	APIVersion string `json:"apiVersion"`
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Z][A-Za-z0-9]*$`
	Kind string `json:"kind"`
	// Namespace, or NamespaceSelector, is required for a kind that has namespaces.
	// +optional
	Namespace NamespaceName `json:"namespace,omitempty"`
	// NamespaceSelector picks namespaces by their labels, but never kube-system or Plinth's own.
	// +optional
	NamespaceSelector *Selector `json:"namespaceSelector,omitempty"`
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Name string `json:"name,omitempty"`
	// +optional
	Selector *Selector `json:"selector,omitempty"`
	// Direction is Push by default.
	// +optional
	Direction Direction `json:"direction,omitempty"`
	// References name the fields that refer to ConfigMaps and Secrets, which then travel first.
	// +kubebuilder:validation:MaxItems=32
	// +optional
	References []FieldReference `json:"references,omitempty"`
	// Omit leaves fields out of the copies, for the other cluster's controllers to set.
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Omit []FieldPath `json:"omit,omitempty"`
	// Status is Auto by default.
	// +optional
	Status StatusPolicy `json:"status,omitempty"`
}

// FieldReference is a field that holds a name, or an object with a name and perhaps a namespace.
type FieldReference struct {
	Path FieldPath `json:"path"`
	// +kubebuilder:validation:Enum=ConfigMap;Secret
	Kind string `json:"kind"`
}

// ReferableLabel, when "true" on a Secret, lets references reach it unless Referable says otherwise.
const ReferableLabel = "plinth.dev/referable"

// Referable bounds what a reference may reach, since whoever edits an object chooses what it refers to.
type Referable struct {
	// Namespaces may be referred to, besides the referring object's own.
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Namespaces []NamespaceName `json:"namespaces,omitempty"`
	// Secrets picks those that may be referred to; {} picks all. Default: plinth.dev/referable=true.
	// +optional
	Secrets *Selector `json:"secrets,omitempty"`
}

// OnLoss says what becomes of the copies when failed evidence takes a cluster below the gate.
// +kubebuilder:validation:Enum=Hold;Withdraw
type OnLoss string

// What may be done on a loss.
const (
	OnLossHold     OnLoss = "Hold"
	OnLossWithdraw OnLoss = "Withdraw"
)

// TrustGate is the trust that a cluster must have.
type TrustGate struct {
	// MinTrustedPercent is the share of its nodes that must be attested right now. Default 100.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	// +optional
	MinTrustedPercent int32 `json:"minTrustedPercent,omitempty"`
	// OnLoss is Hold by default.
	// +optional
	OnLoss OnLoss `json:"onLoss,omitempty"`
	// WithdrawAfter is how long a loss must last before anything is withdrawn. Default 5s.
	// +optional
	WithdrawAfter Duration `json:"withdrawAfter,omitempty"`
}

// NameMapping gives copies other names than their sources.
type NameMapping struct {
	// Namespaces maps a source's namespace to its copy's.
	// +kubebuilder:validation:MaxProperties=128
	// +optional
	Namespaces map[string]NamespaceName `json:"namespaces,omitempty"`
	// Namespace takes the copies from every other namespace.
	// +optional
	Namespace NamespaceName `json:"namespace,omitempty"`
	// Prefix goes before each name.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^[a-z0-9][-a-z0-9]*$`
	// +optional
	Prefix string `json:"prefix,omitempty"`
	// Unique ends each name in a hash of the hub and of the source's cluster, namespace and name, so that no
	// two sources meet, whichever hub or member they come from.
	// +optional
	Unique bool `json:"unique,omitempty"`
}

// ClusterOverride changes the copies that go to some clusters, or come from them.
// +kubebuilder:validation:XValidation:rule="has(self.cluster) != has(self.clusterSelector)",message="give either cluster or clusterSelector"
type ClusterOverride struct {
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Cluster string `json:"cluster,omitempty"`
	// +optional
	ClusterSelector *Selector `json:"clusterSelector,omitempty"`
	// Kind is that of the objects to change.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`
	// Namespace and Name, if given, are the source's.
	// +optional
	Namespace NamespaceName `json:"namespace,omitempty"`
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Name string `json:"name,omitempty"`
	// Merge is a JSON merge patch (RFC 7386).
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Merge *runtime.RawExtension `json:"merge,omitempty"`
	// Patch is a JSON patch (RFC 6902), applied after Merge.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:XPreserveUnknownFields
	// +optional
	Patch []runtime.RawExtension `json:"patch,omitempty"`
}

const (
	// ConditionExposed is present while a Propagation lists Secrets to rotate.
	ConditionExposed = "Exposed"
	// RotatedAnnotation, on a Propagation, holds an RFC 3339 time. Exposures up to then are taken off its list.
	RotatedAnnotation = "plinth.dev/rotated"
	// MaxExposed is the most exposed Secrets that a status names, and MaxExposedOn the most clusters for each.
	MaxExposed   = 1000
	MaxExposedOn = 4
)

// PropagationStatus says what went where. Each MemberCluster's status has its own part in more detail.
type PropagationStatus struct {
	Observed `json:",inline"`
	// Objects counts the hub's objects that travel, referenced ones included.
	// +optional
	Objects int32 `json:"objects"`
	// Refused counts the hub's objects that are asked for and cannot travel.
	// +optional
	Refused int32 `json:"refused,omitempty"`
	// Refusals says why, for the first of them.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=1024
	// +optional
	Refusals []string `json:"refusals,omitempty"`
	// +optional
	Clusters *Delivery `json:"clusters,omitempty"`
	// Held counts the clusters for which the trust gate is shut.
	// +optional
	Held int32 `json:"held"`
	// Holds says why, for the first of them.
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Holds []TargetFailure `json:"holds,omitempty"`
	// StatusFrom is the cluster whose copies' status comes back.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	StatusFrom string `json:"statusFrom,omitempty"`
	// ExposedSecrets were on a cluster when failed evidence took it below the gate. They stay listed until
	// the annotation plinth.dev/rotated says that they have been rotated.
	// +kubebuilder:validation:MaxItems=1000
	// +optional
	ExposedSecrets []ExposedSecret `json:"exposedSecrets,omitempty"`
	// ExposedMore is when Secrets were last exposed that the list had no room for.
	// +optional
	ExposedMore *metav1.Time `json:"exposedMore,omitempty"`
	// Sources are the kinds of which objects on the hub may have this Propagation's finalizer.
	// +kubebuilder:validation:MaxItems=128
	// +optional
	Sources []AppliedKind `json:"sources,omitempty"`
}

// ExposedSecret is a source Secret that must be rotated.
type ExposedSecret struct {
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// Clusters names the first clusters on which it was exposed.
	// +kubebuilder:validation:MaxItems=4
	// +kubebuilder:validation:items:MaxLength=63
	Clusters []string `json:"clusters"`
	// Time is when it was last exposed.
	Time metav1.Time `json:"time"`
}

// PropagationList is a list of Propagations.
// +kubebuilder:object:root=true
type PropagationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Propagation `json:"items"`
}

func init() { kinds = append(kinds, &Propagation{}, &PropagationList{}) }
