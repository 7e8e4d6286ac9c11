package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Addon keeps a catalogue entry or a Helm chart installed, with its DaemonSets on the nodes that qualify.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=plinth
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 53",message="the name is also the Helm release's, so it has at most 53 characters"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Available",type=string,JSONPath=`.status.conditions[?(@.type=="Available")].status`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.observedVersion`
// +kubebuilder:printcolumn:name="Target",type=string,priority=1,JSONPath=`.status.targetVersion`
// +kubebuilder:printcolumn:name="Nodes",type=integer,JSONPath=`.status.nodes`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Addon struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec AddonSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status AddonStatus `json:"status,omitzero"`
}

// AddonSpec is what to install, and how to go about it.
// +kubebuilder:validation:XValidation:rule="has(self.catalog) != has(self.chart)",message="give either catalog or chart"
type AddonSpec struct {
	AddonContent `json:",inline"`

	// DependsOn names the Addons that must be Ready before this one is installed or changed. They outlast it.
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=53
	// +listType=set
	// +optional
	DependsOn []string `json:"dependsOn,omitempty"`
	// Suspend leaves the addon's objects as they are: no upgrade and no repair. Nodes still gain and lose it.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
	// DowngradeTo allows a change to this chart version, although a later one is installed.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	DowngradeTo string `json:"downgradeTo,omitempty"`
	// Unfreeze allows a change to these values, although the chart says that it is unsafe.
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=253
	// +optional
	Unfreeze []string `json:"unfreeze,omitempty"`
	// Adopt takes over objects that exist under the chart's names. They are then removed with the addon.
	// +optional
	Adopt bool `json:"adopt,omitempty"`
	// ServiceAccountName is the account in Plinth's namespace that writes the objects, in place of plinth-addons.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +optional
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
	// ProgressDeadlineSeconds is how long a rollout may stand still before the addon is Degraded.
	// +kubebuilder:default=600
	// +kubebuilder:validation:Minimum=1
	// +optional
	ProgressDeadlineSeconds int32 `json:"progressDeadlineSeconds,omitempty"`
}

// AddonContent is the part of a spec that decides what runs, and where.
type AddonContent struct {
	// Catalog names a chart that is built into Plinth.
	// +kubebuilder:validation:Enum=multus;linux-bridge;ovs;macvtap;kubemacpool
	// +optional
	Catalog string `json:"catalog,omitempty"`
	// +optional
	Chart *ChartSource `json:"chart,omitempty"`
	// Namespace is the release's. It is created if it is missing, and never deleted.
	// +kubebuilder:default=kube-system
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="an addon cannot move to another namespace; delete it and create it again"
	// +optional
	Namespace NamespaceName `json:"namespace,omitempty"`
	// ValuesFrom lists files of values. Each overrides those before it.
	// +kubebuilder:validation:MaxItems=16
	// +optional
	ValuesFrom []ValuesSource `json:"valuesFrom,omitempty"`
	// Values override those of ValuesFrom.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Values *runtime.RawExtension `json:"values,omitempty"`
	// +optional
	Images AddonImages `json:"images,omitzero"`
	// Nodes picks the nodes for the DaemonSets. Without it, every node qualifies.
	// +optional
	Nodes AddonNodes `json:"nodes,omitzero"`
	// +optional
	Placement AddonPlacement `json:"placement,omitzero"`
}

// ChartSource is where a packaged Helm chart comes from.
// +kubebuilder:validation:XValidation:rule="[has(self.oci), has(self.repository), has(self.configMap)].exists_one(given, given)",message="give one of oci, repository and configMap"
type ChartSource struct {
	// OCI is a repository in a registry, with no tag: oci://HOST/PATH/CHART.
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:XValidation:rule="self.matches('^oci://[^/@ ]+/[a-z0-9._/-]+$')",message="must be oci://HOST/PATH/CHART, with no tag, digest or password"
	// +optional
	OCI string `json:"oci,omitempty"`
	// PlainHTTP reaches the registry without TLS.
	// +optional
	PlainHTTP bool `json:"plainHTTP,omitempty"`
	// Repository is the URL of a chart repository, whose index.yaml lists the digest.
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[^/@ ]+(/[^?# ]*)?$')",message="must be an http or https URL, with no password or query"
	// +optional
	Repository string `json:"repository,omitempty"`
	// ConfigMap, in Plinth's namespace, holds the archive under any key of its binaryData.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	ConfigMap string `json:"configMap,omitempty"`
	// Digest pins the chart: for OCI the manifest's, which helm push prints, and otherwise the archive's.
	// +kubebuilder:validation:MaxLength=71
	// +kubebuilder:validation:XValidation:rule="self.matches('^sha256:[0-9a-f]{64}$')",message="must be sha256: and 64 lower-case hex digits"
	Digest string `json:"digest"`
	// Secret, in Plinth's namespace, may hold username and password, and ca.crt.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Secret string `json:"secret,omitempty"`
	// EmptyLookups lets the chart call lookup, which then finds nothing, as under helm template.
	// +optional
	EmptyLookups bool `json:"emptyLookups,omitempty"`
}

// ValuesSource is a YAML file in a Secret or ConfigMap in Plinth's namespace.
// +kubebuilder:validation:XValidation:rule="has(self.secret) != has(self.configMap)",message="give either secret or configMap"
type ValuesSource struct {
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Secret string `json:"secret,omitempty"`
	// +kubebuilder:validation:MaxLength=253
	// +optional
	ConfigMap string `json:"configMap,omitempty"`
	// +kubebuilder:default=values.yaml
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Key string `json:"key,omitempty"`
}

// AddonImages says how every container of the chart gets its image.
type AddonImages struct {
	// Mirror replaces each image's registry: HOST or HOST/PATH.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[A-Za-z0-9.-]+(:[0-9]+)?(/[a-z0-9._-]+)*$')",message="must be HOST or HOST/PATH, with no scheme"
	// +optional
	Mirror string `json:"mirror,omitempty"`
	// +kubebuilder:validation:Enum=Always;IfNotPresent;Never
	// +optional
	PullPolicy corev1.PullPolicy `json:"pullPolicy,omitempty"`
	// PullSecrets name Secrets in the pods' namespace.
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:items:MaxLength=253
	// +optional
	PullSecrets []string `json:"pullSecrets,omitempty"`
}

// AddonNodes is what a node must meet, all of it.
type AddonNodes struct {
	// RequireTrusted lets a node gain the addon only on fresh evidence, and lose it when it is Untrusted, within the budget.
	// +optional
	RequireTrusted bool `json:"requireTrusted,omitempty"`
	// +optional
	Selector *Selector `json:"selector,omitempty"`
	// Rules are CEL over the NodeReport. What the agent merely says is under selfReported; a rule that reads
	// anything else implies RequireTrusted.
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Rules []Rule `json:"rules,omitempty"`
}

// AddonPlacement overrides where the chart puts its pods.
type AddonPlacement struct {
	// Infra is for everything but DaemonSets.
	// +optional
	Infra *PodPlacement `json:"infra,omitempty"`
	// Workloads is for DaemonSets.
	// +optional
	Workloads *PodPlacement `json:"workloads,omitempty"`
}

// PodPlacement replaces these three fields of a pod together.
type PodPlacement struct {
	// +kubebuilder:validation:MaxProperties=32
	// +optional
	NodeSelector map[string]LabelValue `json:"nodeSelector,omitempty"`
	// +optional
	Affinity *corev1.Affinity `json:"affinity,omitempty"`
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
}

// An Addon's further conditions. They are about what runs, whatever became of the last edit.
const (
	// ConditionAvailable is true once the addon has rolled out, while each workload has a pod available.
	ConditionAvailable = "Available"
	// ConditionProgressing is true while objects or pods are on their way in or out.
	ConditionProgressing = "Progressing"
	// ConditionDegraded is true while a write fails, a container cannot run or a rollout is past its deadline.
	ConditionDegraded = "Degraded"
)

// SkipCleanupAnnotation, when "true" on an Addon that is being deleted, removes it without cleaning the hosts.
const SkipCleanupAnnotation = "plinth.dev/skip-cleanup"

// The bounds of an AddonStatus, as in its schema.
const (
	MaxAddonImages = 64
	MaxAddonKinds  = 128
)

// AddonStatus says what runs.
type AddonStatus struct {
	Observed `json:",inline"`
	// Chart is the name of the chart in force.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Chart string `json:"chart,omitempty"`
	// TargetVersion is its version.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	TargetVersion string `json:"targetVersion,omitempty"`
	// ObservedVersion is the last version that finished rolling out.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	ObservedVersion string `json:"observedVersion,omitempty"`
	// Nodes counts the nodes that may run the DaemonSets. It is absent if there are none of those.
	// +optional
	Nodes *int32 `json:"nodes,omitempty"`
	// Images are those of the first containers, init containers included.
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Images []ContainerImage `json:"images,omitempty"`
	// Kinds are those of which the addon may have objects.
	// +kubebuilder:validation:MaxItems=256
	// +optional
	Kinds []AppliedKind `json:"kinds,omitempty"`
	// CleanupDue is true from when a DaemonSet may have changed the hosts until the chart's clean-up has run.
	// +optional
	CleanupDue bool `json:"cleanupDue,omitempty"`
}

// ContainerImage is the image of one container of a workload.
type ContainerImage struct {
	// Workload is its kind, namespace and name.
	// +kubebuilder:validation:MaxLength=512
	Workload string `json:"workload"`
	// +kubebuilder:validation:MaxLength=63
	Container string `json:"container"`
	// +kubebuilder:validation:MaxLength=1024
	Image string `json:"image"`
}

// AddonList is a list of Addons.
// +kubebuilder:object:root=true
type AddonList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Addon `json:"items"`
}

func init() { kinds = append(kinds, &Addon{}, &AddonList{}) }
