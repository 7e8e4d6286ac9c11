package testbed

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/machine"
	"plinth.dev/plinth/e2e/process"
	"plinth.dev/plinth/pkg/sampleboot"
)

// Reboot resets the TPM, replays a boot, and starts the kubelet and then the agent. The kernel's boot ID
// and the Node's change. It also powers on a node that is off.
func (n *Node) Reboot(ctx context.Context, boot sampleboot.Boot) error {
	return n.reboot(ctx, boot, true)
}

// RebootWithoutAgent is Reboot for a node whose agent does not come back.
func (n *Node) RebootWithoutAgent(ctx context.Context, boot sampleboot.Boot) error {
	return n.reboot(ctx, boot, false)
}

func (n *Node) reboot(ctx context.Context, boot sampleboot.Boot, agent bool) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.boot(ctx, boot); err != nil {
		return err
	}
	return n.startSoftware(ctx, agent)
}

// PowerOff silences the agent, the kubelet and the TPM. It then marks the Node's readiness Unknown at
// once, which the node controller would do only after 50 seconds.
func (n *Node) PowerOff(ctx context.Context) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.stopSoftware()
	if n.Machine != nil {
		n.Machine.PowerOff()
	}
	patch := fmt.Appendf(nil, `{"status": {"conditions": [{"type": "Ready", "status": "Unknown", "reason": "NodeStatusUnknown",
		"message": "Kubelet stopped posting node status.", "lastTransitionTime": %q}]}}`, time.Now().Format(time.RFC3339))
	_, err := n.bed.Clientset.CoreV1().Nodes().Patch(ctx, n.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	return client.IgnoreNotFound(err)
}

// SwapTPM replaces the motherboard, and boots well. The Enrollment is left to name the old TPM.
func (n *Node) SwapTPM(ctx context.Context, chip machine.Chip) error {
	if n.Machine == nil {
		return errors.New("this testbed has no TPMs")
	}
	n.Agent.Kill()
	if err := n.Machine.SwapTPM(ctx, chip); err != nil {
		return err
	}
	return n.Reboot(ctx, sampleboot.Good)
}

// Deregister stops the kubelet and the agent, and deletes the Node. The machine stays on. It also deletes
// the node's pods, which the pod garbage collector would do only after a minute.
func (n *Node) Deregister(ctx context.Context) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.stopSoftware()
	if err := n.bed.Client.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name}}); client.IgnoreNotFound(err) != nil {
		return err
	}
	var pods corev1.PodList
	if err := n.bed.Client.List(ctx, &pods, client.MatchingFields{"spec.nodeName": n.Name}); err != nil {
		return err
	}
	for i := range pods.Items {
		if err := n.bed.Client.Delete(ctx, &pods.Items[i], client.GracePeriodSeconds(0)); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// Register undoes Deregister, with no reboot: the kubelet makes a new Node, with Kubelet.Labels, and the
// agent starts in a new pod, unless the node's spec says NoAgent.
func (n *Node) Register(ctx context.Context) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.startSoftware(ctx, !n.spec.NoAgent)
}

// Remove deregisters the node and scraps its machine, which frees the name. Plinth's objects stay.
func (n *Node) Remove(ctx context.Context) error {
	return errors.Join(n.Deregister(ctx), n.forget())
}

// awaitSchedulable waits for the node controller to lift the taints of a Node that is new or was lost.
func (n *Node) awaitSchedulable(ctx context.Context) error {
	return process.Poll(ctx, n.Name+" to be schedulable", func(ctx context.Context) error {
		node, err := n.Object(ctx)
		if err != nil {
			return err
		}
		for _, taint := range node.Spec.Taints {
			if taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable {
				return fmt.Errorf("it has the taint %s", taint.ToString())
			}
		}
		return nil
	})
}
