package v1alpha1

const (
	// Finalizer keeps a NetworkBaseline, Addon or Propagation until what it applied is seen gone.
	Finalizer = "plinth.dev/applied-objects"
	// AbandonAnnotation, when "true" on such an object that is being deleted, lets it go at once. An
	// event lists what it leaves behind.
	AbandonAnnotation = "plinth.dev/abandon"
	// MaxNamed is the most failures, and the most leftovers, that a Delivery names.
	MaxNamed = 16
)

// AppliedKind is a kind of which objects may exist. It is recorded before the first of them is written,
// and the objects themselves say whose they are.
type AppliedKind struct {
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Group string `json:"group,omitempty"`
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`
	// Namespace is set where Plinth may not list the kind in the whole cluster.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Namespace string `json:"namespace,omitempty"`
}

// Delivery says how far an object's targets, which are namespaces or clusters, have what it asks for.
type Delivery struct {
	// Targets counts the selected targets.
	Targets int32 `json:"targets"`
	// Ready counts those that have everything.
	Ready int32 `json:"ready"`
	// Failed counts the targets, selected or not, whose last attempt failed.
	Failed int32 `json:"failed"`
	// Failures names the first of them.
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Failures []TargetFailure `json:"failures,omitempty"`
	// Leftover counts the objects that are no longer wanted and not yet seen gone.
	// +optional
	Leftover int32 `json:"leftover,omitempty"`
	// Leftovers names the first of them.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=1024
	// +optional
	Leftovers []string `json:"leftovers,omitempty"`
}

// TargetFailure is why one target lacks something. It is being retried.
type TargetFailure struct {
	// +kubebuilder:validation:MaxLength=253
	Target string `json:"target"`
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message"`
}
