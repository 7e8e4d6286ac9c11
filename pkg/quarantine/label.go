// Package quarantine says how the pods of an Untrusted node are cut off, and how far that holds. The
// node enforces nothing, so every rule acts at the healthy end, on a label that only the aggregator sets.
package quarantine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

// Label is "true" on the pods of a quarantined node.
const Label = "plinth.dev/quarantined"

// Applies reports whether a node is quarantined.
func Applies(report *v1alpha1.NodeReport) bool {
	return report.Status.Enforcement.Quarantine && report.Status.Enforcement.Withdrawal == v1alpha1.WithdrawalActive
}

// AsksFor reports whether a policy switches quarantine on.
func AsksFor(policy *v1alpha1.TrustPolicy) bool {
	return policy.Spec.Mode == v1alpha1.Enforce && policy.Spec.Quarantine
}

// Labelled reports whether a pod has the label.
func Labelled(pod *corev1.Pod) bool {
	_, labelled := pod.Labels[Label]
	return labelled
}

// Covers reports whether a quarantined node's pod must have the label. One in the host's network must not:
// policies cannot tell it from its node, and a plugin that tried would cut off the node's agent.
func Covers(pod *corev1.Pod) bool { return !pod.Spec.HostNetwork }

// Slim returns as much of a pod as this package reads. The rest is the node's to make as large as it likes.
func Slim(pod *corev1.Pod) *corev1.Pod {
	slim := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion},
		Spec:       corev1.PodSpec{NodeName: pod.Spec.NodeName, HostNetwork: pod.Spec.HostNetwork, ServiceAccountName: pod.Spec.ServiceAccountName},
	}
	if Labelled(pod) {
		slim.Labels = map[string]string{Label: pod.Labels[Label]}
	}
	return slim
}

// Mark gives that very pod the label, or takes it away. It is no error if the pod has gone.
func Mark(ctx context.Context, api kubernetes.Interface, pod *corev1.Pod, quarantined bool) error {
	value := "null"
	if quarantined {
		value = `"true"`
	}
	// A successor of the same name may be on a healthy node. The UID cannot change, so it makes the patch fail.
	patch := fmt.Sprintf(`{"metadata":{"uid":%q,"labels":{%q:%s}}}`, pod.UID, Label, value)
	_, err := api.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("labelling pod %s/%s: %w", pod.Namespace, pod.Name, err)
	}
	return nil
}

// Lift takes the label off the pods of the nodes that picks accepts, and returns how many there were. It
// is for commands that work while the aggregator is down.
func Lift(ctx context.Context, api kubernetes.Interface, picks func(node string) bool) (lifted int, err error) {
	pods, err := api.CoreV1().Pods("").List(ctx, metav1.ListOptions{LabelSelector: Label})
	if err != nil {
		return 0, fmt.Errorf("listing quarantined pods: %w", err)
	}
	var errs []error
	for i := range pods.Items {
		if !picks(pods.Items[i].Spec.NodeName) {
			continue
		}
		if err := Mark(ctx, api, &pods.Items[i], false); err != nil {
			errs = append(errs, err)
		} else {
			lifted++
		}
	}
	return lifted, errors.Join(errs...)
}

// Exclude keeps quarantined pods out of each peer of a policy that selects pods. A rule with no peers and
// an ipBlock cannot be narrowed so, and stay as they are.
func Exclude(policy *networkingv1.NetworkPolicySpec) {
	narrow := func(peers []networkingv1.NetworkPolicyPeer) {
		for i := range peers {
			peers[i] = Excluding(peers[i])
		}
	}
	for _, rule := range policy.Ingress {
		narrow(rule.From)
	}
	for _, rule := range policy.Egress {
		narrow(rule.To)
	}
}

// Excluding returns a peer less the quarantined pods.
func Excluding(peer networkingv1.NetworkPolicyPeer) networkingv1.NetworkPolicyPeer {
	if peer.IPBlock != nil || excludes(peer) {
		return peer
	}
	if peer.PodSelector = peer.PodSelector.DeepCopy(); peer.PodSelector == nil {
		peer.PodSelector = &metav1.LabelSelector{}
	}
	peer.PodSelector.MatchExpressions = append(peer.PodSelector.MatchExpressions,
		metav1.LabelSelectorRequirement{Key: Label, Operator: metav1.LabelSelectorOpDoesNotExist})
	return peer
}

func excludes(peer networkingv1.NetworkPolicyPeer) bool {
	return peer.PodSelector != nil && slices.ContainsFunc(peer.PodSelector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool {
		return r.Key == Label && (r.Operator == metav1.LabelSelectorOpDoesNotExist || r.Operator == metav1.LabelSelectorOpNotIn && slices.Contains(r.Values, "true"))
	})
}
