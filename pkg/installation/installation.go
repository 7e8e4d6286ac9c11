// Package installation finds out how Plinth is set up in a cluster and whether its aggregator is alive,
// from what the API server holds. It never needs the aggregator to answer.
package installation

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/wire"
)

// Installation is what the aggregator last recorded of itself. The zero value has the defaults.
type Installation struct {
	// Config is empty if no aggregator has run yet.
	Config v1alpha1.ClusterConfig
}

// Read returns the cluster's installation, or the defaults along with an error.
func Read(ctx context.Context, cluster *kube.Cluster) (*Installation, error) {
	config, err := kube.For[v1alpha1.ClusterConfig](cluster).Find(ctx, v1alpha1.ClusterConfigName)
	if config == nil {
		return &Installation{}, err
	}
	return &Installation{Config: *config}, nil
}

// Recorded reports whether an aggregator has described itself.
func (i *Installation) Recorded() bool { return i.Config.Status.Aggregator.Namespace != "" }

// Taints returns the keys of Plinth's taints.
func (i *Installation) Taints() marks.TaintKeys {
	recorded := i.Config.Status.Aggregator
	return marks.TaintKeys{
		Unverified: cmp.Or(string(recorded.UnverifiedTaint), marks.DefaultTaintKeys.Unverified),
		Untrusted:  cmp.Or(string(recorded.UntrustedTaint), marks.DefaultTaintKeys.Untrusted),
	}
}

// NetworkFeature is the feature of the chart that carries out quarantines.
const NetworkFeature = "networkBaselines"

// Enabled reports whether a feature of the chart is on.
func (i *Installation) Enabled(feature string) bool {
	return slices.Contains(i.Config.Status.Aggregator.Features, feature)
}

// MaintenanceLimit returns the longest that a maintenance window lasts.
func (i *Installation) MaintenanceLimit() time.Duration {
	if applied := i.Config.Status.Applied; applied != nil {
		if limit, err := time.ParseDuration(string(applied.Enforcement.MaintenanceLimit)); err == nil {
			return limit
		}
	}
	return DefaultMaintenanceLimit
}

// DefaultMaintenanceLimit applies unless the ClusterConfig sets another.
const DefaultMaintenanceLimit = 2 * time.Hour

// State says whether verdicts are being kept current.
type State string

// The states of the aggregator.
const (
	Up   State = "Up"
	Down State = "Down"
	// Unknown means that its Lease could not be read.
	Unknown State = "Unknown"
)

// Aggregator describes the active aggregator, or the last one.
type Aggregator struct {
	State State `json:"state"`
	// Message says, unless the state is Up, how that shows.
	Message   string `json:"message,omitempty"`
	Holder    string `json:"holder,omitempty"`
	Version   string `json:"version,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Node      string `json:"node,omitempty"`
}

// Aggregator reads the aggregator's Lease.
func (i *Installation) Aggregator(ctx context.Context, cluster *kube.Cluster) Aggregator {
	recorded := i.Config.Status.Aggregator
	a := Aggregator{State: Down, Version: recorded.Version, Namespace: recorded.Namespace, Node: recorded.Node}
	if !i.Recorded() {
		a.Message = "none has written the status of ClusterConfig " + v1alpha1.ClusterConfigName
		return a
	}
	lease, err := cluster.CoordinationV1().Leases(recorded.Namespace).Get(ctx, wire.EndpointName, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		a.Message = "its Lease is missing"
	case err != nil:
		a.State, a.Message = Unknown, err.Error()
	default:
		a.Holder = ptr.Deref(lease.Spec.HolderIdentity, "")
		if a.Message = lapse(&lease.Spec, cluster.Now()); a.Message == "" {
			a.State = Up
		}
	}
	return a
}

// lapse says why nobody holds a Lease, or returns "" if somebody does.
func lapse(lease *coordinationv1.LeaseSpec, now time.Time) string {
	if ptr.Deref(lease.HolderIdentity, "") == "" || lease.RenewTime == nil {
		return "nobody holds its Lease"
	}
	if now.Sub(lease.RenewTime.Time) > time.Duration(ptr.Deref(lease.LeaseDurationSeconds, 0))*time.Second {
		return fmt.Sprintf("its Lease was last renewed at %s", lease.RenewTime.UTC().Format(time.RFC3339))
	}
	return ""
}

// ControlPlaneLabel marks the nodes of the control plane. A kubelet cannot set it.
const ControlPlaneLabel = "node-role.kubernetes.io/control-plane"

// FitForAggregator reports whether an admin has vouched for the node with these labels. The node's
// kubelet can read the aggregator's token, so that node is trusted by assumption.
func FitForAggregator(labels map[string]string) bool {
	_, controlPlane := labels[ControlPlaneLabel]
	return controlPlane || labels[marks.Aggregator] == "true"
}

// PlacementFix is the way out for a cluster whose aggregator has no fit node.
const PlacementFix = "kubectl label node NODE " + marks.Aggregator + "=true"
