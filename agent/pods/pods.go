// Package pods follows the pods on the agent's node, and sums them up.
package pods

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"plinth.dev/plinth/agent/cluster"
	"plinth.dev/plinth/agent/latest"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/text"
)

// maxReason is the length that the schema of v1alpha1.TroubledPod allows.
const maxReason = 64

// Local holds the pods on this node. Its zero value is ready to use.
type Local struct {
	// Current is nil until the pods have been listed.
	Current  latest.Value[cluster.Pods]
	watchers []func(cluster.Pods)
}

// Watch has changed called with all the pods whenever one changes, with no delay. It must not block, nor
// alter them. Call Watch before the first Set.
func (l *Local) Watch(changed func(cluster.Pods)) { l.watchers = append(l.watchers, changed) }

// Set takes the pods from a watch.
func (l *Local) Set(pods cluster.Pods) {
	l.Current.Set(pods)
	for _, changed := range l.watchers {
		changed(pods)
	}
}

// Summarise returns a summary whose size does not depend on the number of pods.
func Summarise(pods cluster.Pods) v1alpha1.PodSummary {
	summary := v1alpha1.PodSummary{Total: int32(len(pods))}
	for _, pod := range pods {
		if pod.Status.Phase == corev1.PodRunning {
			summary.Running++
		}
		if slices.ContainsFunc(pod.Status.Conditions, isReady) {
			summary.Ready++
		}
		if container, reason := trouble(pod); reason != "" {
			summary.Troubled = append(summary.Troubled, v1alpha1.TroubledPod{
				Namespace: pod.Namespace, Name: pod.Name, Container: container, Reason: text.Line(reason, maxReason),
			})
		}
	}
	slices.SortFunc(summary.Troubled, func(a, b v1alpha1.TroubledPod) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	summary.Troubled = summary.Troubled[:min(len(summary.Troubled), v1alpha1.MaxTroubledPods)]
	return summary
}

func isReady(c corev1.PodCondition) bool {
	return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
}

// trouble returns the first container that cannot start or keeps crashing, and the kubelet's reason.
func trouble(pod *corev1.Pod) (container, reason string) {
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed || pod.DeletionTimestamp != nil {
		return "", ""
	}
	for _, s := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		switch waiting, ended := s.State.Waiting, s.State.Terminated; {
		case waiting != nil && !slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, waiting.Reason):
			// The kubelet swings between these two for as long as a pull fails, and each swing would be a write.
			if waiting.Reason == "ErrImagePull" {
				return s.Name, "ImagePullBackOff"
			}
			return s.Name, waiting.Reason
		case ended != nil && ended.ExitCode != 0 && s.RestartCount > 0:
			return s.Name, "CrashLoopBackOff"
		}
	}
	return "", ""
}
