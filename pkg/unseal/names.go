package unseal

import (
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
)

// ServiceAccount is the account, in a VaultUnseal's namespace, that logs in by Kubernetes auth. The name
// is fixed so that the aggregator's right to make tokens reaches no other.
const ServiceAccount = "plinth-unseal"

const holderDomain = ".vault." + marks.Domain + "/"

// HolderLabel is "true" on the nodes that can open a VaultUnseal's wrapped shares. No kubelet can set it.
func HolderLabel(vault types.NamespacedName) string {
	return vault.Namespace + holderDomain + vault.Name
}

// HeldFor is the inverse of HolderLabel.
func HeldFor(label string) (vault types.NamespacedName, ok bool) {
	vault.Namespace, vault.Name, ok = strings.Cut(label, holderDomain)
	return vault, ok
}

// ResumeAnnotation returns the annotation by which `plinth unseal resume` lifts the hold on one pod, or
// with no name on all. It holds a number that only grows, so removing it lifts nothing.
func ResumeAnnotation(pod string) string {
	if pod == "" {
		return "plinth.dev/resume"
	}
	return "resume.plinth.dev/" + pod
}

// Resume returns the number of the last resume that applies to a pod.
func Resume(vault *v1alpha1.VaultUnseal, pod string) int64 {
	// What is not a number counts as none.
	all, _ := strconv.ParseInt(vault.Annotations[ResumeAnnotation("")], 10, 64)
	one, _ := strconv.ParseInt(vault.Annotations[ResumeAnnotation(pod)], 10, 64)
	return max(all, one, 0)
}
