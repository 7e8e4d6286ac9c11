package pods

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"plinth.dev/plinth/agent/cluster"
	"plinth.dev/plinth/pkg/api/v1alpha1"
)

func waiting(reason string) []corev1.ContainerStatus {
	return []corev1.ContainerStatus{{Name: "c", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}}}
}

func exited(restarts int32) []corev1.ContainerStatus {
	return []corev1.ContainerStatus{{Name: "c", RestartCount: restarts, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}}}}
}

func podsOf(statuses map[string]corev1.PodStatus) cluster.Pods {
	pods := cluster.Pods{}
	for name, status := range statuses {
		pods[types.UID(name)] = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name}, Status: status}
	}
	return pods
}

func TestSummarise(t *testing.T) {
	got := Summarise(podsOf(map[string]corev1.PodStatus{
		"ready":       {Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
		"unready":     {Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse}}},
		"starting":    {Phase: corev1.PodPending, ContainerStatuses: waiting("ContainerCreating")},
		"failed-once": {Phase: corev1.PodRunning, ContainerStatuses: exited(0)},
		"finished":    {Phase: corev1.PodFailed, ContainerStatuses: exited(6)},
		"c-crashed":   {Phase: corev1.PodRunning, ContainerStatuses: exited(3)},
		"b-init":      {Phase: corev1.PodPending, InitContainerStatuses: waiting("CrashLoopBackOff"), ContainerStatuses: waiting("PodInitializing")},
		"a-pull":      {Phase: corev1.PodPending, ContainerStatuses: waiting("ErrImagePull")},
	}))
	want := v1alpha1.PodSummary{Total: 8, Running: 4, Ready: 1, Troubled: []v1alpha1.TroubledPod{
		{Namespace: "ns", Name: "a-pull", Container: "c", Reason: "ImagePullBackOff"},
		{Namespace: "ns", Name: "b-init", Container: "c", Reason: "CrashLoopBackOff"},
		{Namespace: "ns", Name: "c-crashed", Container: "c", Reason: "CrashLoopBackOff"},
	}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestSummaryIsBounded(t *testing.T) {
	statuses := map[string]corev1.PodStatus{}
	for i := range 500 {
		statuses[fmt.Sprintf("p%03d", i)] = corev1.PodStatus{ContainerStatuses: waiting("CrashLoopBackOff")}
	}
	if got := Summarise(podsOf(statuses)); got.Total != 500 || len(got.Troubled) != v1alpha1.MaxTroubledPods || got.Troubled[15].Name != "p015" {
		t.Errorf("got %+v", got)
	}
}
