// Package trial holds what the parts of a trial agree on. In a trial each agent has a simulated TPM with
// a sample boot, which proves nothing and lets Plinth be tried on a cluster without TPMs.
package trial

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"plinth.dev/plinth/pkg/sampleboot"
)

// BootAnnotation, on an agent's pod, names the boot that its machine has.
const BootAnnotation = "plinth.dev/trial-boot"

// Boots are those that a simulated machine can have. The trial's policy allows the first.
var Boots = []sampleboot.Boot{sampleboot.Good, sampleboot.CmdlineChanged, sampleboot.SecureBootOff}

// ParseBoot returns the boot with a name. No name means the good one.
func ParseBoot(name string) (sampleboot.Boot, error) {
	boot := cmp.Or(sampleboot.Boot(strings.TrimSpace(name)), sampleboot.Good)
	if !slices.Contains(Boots, boot) {
		return "", fmt.Errorf("there is no boot %.64q: the choices are %s", name, Boots)
	}
	return boot, nil
}

// Pods is the part of a client for pods that Reboot needs.
type Pods interface {
	List(context.Context, metav1.ListOptions) (*corev1.PodList, error)
	Patch(ctx context.Context, name string, kind types.PatchType, patch []byte, options metav1.PatchOptions, subresources ...string) (*corev1.Pod, error)
}

// Reboot asks the simulated machine of a node for a boot. pods are those of Plinth's namespace.
func Reboot(ctx context.Context, pods Pods, node string, boot sampleboot.Boot) error {
	agents, err := pods.List(ctx, metav1.ListOptions{
		LabelSelector: "app.kubernetes.io/name=plinth,app.kubernetes.io/component=agent", FieldSelector: "spec.nodeName=" + node,
	})
	if err != nil {
		return fmt.Errorf("finding the agent of %s: %w", node, err)
	}
	i := slices.IndexFunc(agents.Items, func(pod corev1.Pod) bool {
		return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == "simulator" })
	})
	if i < 0 {
		return fmt.Errorf("%s has no agent with a simulated TPM; check the name, and that the chart has trial.enabled=true", node)
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, BootAnnotation, boot)
	if _, err := pods.Patch(ctx, agents.Items[i].Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return fmt.Errorf("annotating the agent of %s: %w", node, err)
	}
	return nil
}
