// Package kubelet plays a kubelet. It speaks to the API server as a real one does, under the same
// identity and limits, and runs no containers.
package kubelet

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"runtime"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	"plinth.dev/plinth/e2e/tools"
)

// A real kubelet's defaults.
const (
	leaseSeconds  = 40
	leaseInterval = 10 * time.Second
)

// Kubelet plays one node's kubelet. Its methods are not for concurrent use.
type Kubelet struct {
	// Name is the node's name.
	Name string
	// Labels and Taints are what it registers the Node with. NodeRestriction refuses some labels.
	Labels map[string]string
	Taints []corev1.Taint
	// Client acts as system:node:Name.
	Client kubernetes.Interface
	// Director says how its pods behave.
	Director *Director
	// Errors hears of failures that the kubelet will retry.
	Errors func(error)

	address netip.Addr
	podCIDR netip.Prefix
	stop    func()
}

// Start registers the Node, unless it exists, and reports it Ready with the boot ID. Until Stop, the
// kubelet then renews the Lease and plays the pods. Like a real one, it registers only when it starts.
func (k *Kubelet) Start(ctx context.Context, bootID string) error {
	k.Stop()
	if !k.address.IsValid() {
		k.address, k.podCIDR = nextNetwork()
	}
	if err := k.register(ctx, bootID); err != nil {
		return fmt.Errorf("registering %s: %w", k.Name, err)
	}
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	k.stop = func() { cancel(); running.Wait() }
	running.Go(func() {
		wait.UntilWithContext(life, func(ctx context.Context) {
			if err := k.heartbeat(ctx, bootID); err != nil && ctx.Err() == nil {
				k.Errors(fmt.Errorf("heartbeat of %s: %w", k.Name, err))
			}
		}, leaseInterval)
	})
	running.Go(func() { k.playPods(life, bootID) })
	return nil
}

// Stop silences the kubelet, as a power cut would.
func (k *Kubelet) Stop() {
	if k.stop != nil {
		k.stop()
		k.stop = nil
	}
}

func (k *Kubelet) register(ctx context.Context, bootID string) error {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: k.Name, Labels: map[string]string{
			corev1.LabelHostname: k.Name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: runtime.GOARCH,
		}},
		Spec: corev1.NodeSpec{Taints: k.Taints, PodCIDR: k.podCIDR.String(), PodCIDRs: []string{k.podCIDR.String()}},
	}
	maps.Copy(node.Labels, k.Labels)
	k.describe(&node.Status, bootID)
	_, err := k.Client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		_, err = k.reportStatus(ctx, bootID)
	}
	return err
}

// reportStatus writes only if the Node is not Ready or names another boot.
func (k *Kubelet) reportStatus(ctx context.Context, bootID string) (node *corev1.Node, err error) {
	err = retry.RetryOnConflict(wait.Backoff{Steps: 20, Duration: 5 * time.Millisecond}, func() error {
		node, err = k.Client.CoreV1().Nodes().Get(ctx, k.Name, metav1.GetOptions{})
		if err != nil || IsReady(node) && node.Status.NodeInfo.BootID == bootID {
			return err
		}
		k.describe(&node.Status, bootID)
		node, err = k.Client.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
		return err
	})
	return node, err
}

// IsReady reports whether the Node's Ready condition is true.
func IsReady(node *corev1.Node) bool {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition.Status == corev1.ConditionTrue
		}
	}
	return false
}

func (k *Kubelet) describe(status *corev1.NodeStatus, bootID string) {
	status.Capacity = corev1.ResourceList{
		corev1.ResourceCPU:              resource.MustParse("32"),
		corev1.ResourceMemory:           resource.MustParse("128Gi"),
		corev1.ResourceEphemeralStorage: resource.MustParse("500Gi"),
		corev1.ResourcePods:             resource.MustParse("250"),
	}
	status.Allocatable = status.Capacity
	status.Addresses = []corev1.NodeAddress{
		{Type: corev1.NodeInternalIP, Address: k.address.String()}, {Type: corev1.NodeHostName, Address: k.Name},
	}
	status.NodeInfo = corev1.NodeSystemInfo{
		BootID: bootID, KubeletVersion: "v" + tools.KubernetesVersion, OperatingSystem: "linux", Architecture: runtime.GOARCH,
		OSImage: "Plinth testbed", ContainerRuntimeVersion: "played://0",
	}
	now := metav1.Now()
	condition := func(kind corev1.NodeConditionType, status corev1.ConditionStatus, reason string) corev1.NodeCondition {
		return corev1.NodeCondition{Type: kind, Status: status, Reason: reason, LastHeartbeatTime: now, LastTransitionTime: now}
	}
	status.Conditions = []corev1.NodeCondition{
		condition(corev1.NodeMemoryPressure, corev1.ConditionFalse, "KubeletHasSufficientMemory"),
		condition(corev1.NodeDiskPressure, corev1.ConditionFalse, "KubeletHasNoDiskPressure"),
		condition(corev1.NodePIDPressure, corev1.ConditionFalse, "KubeletHasSufficientPID"),
		condition(corev1.NodeReady, corev1.ConditionTrue, "KubeletReady"),
	}
}

// heartbeat renews the Lease, and undoes the node controller's Unknown after an outage.
func (k *Kubelet) heartbeat(ctx context.Context, bootID string) error {
	node, err := k.reportStatus(ctx, bootID)
	if err != nil {
		return err
	}
	leases := k.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	lease, err := leases.Get(ctx, k.Name, metav1.GetOptions{})
	missing := apierrors.IsNotFound(err)
	if missing {
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: k.Name}}
	} else if err != nil {
		return err
	}
	lease.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: k.Name, UID: node.UID}}
	lease.Spec = coordinationv1.LeaseSpec{
		HolderIdentity: &k.Name, LeaseDurationSeconds: ptr.To[int32](leaseSeconds), RenewTime: new(metav1.NowMicro()),
	}
	if missing {
		_, err = leases.Create(ctx, lease, metav1.CreateOptions{})
	} else {
		_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	return err
}
