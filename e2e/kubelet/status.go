package kubelet

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// crashes is the restart count of a container that has just begun to crash-loop.
const crashes = 3

// setStatus gives the pod the status that its play calls for. Times move only with what they describe,
// so a pod that is as it should be stays the same.
func setStatus(pod *corev1.Pod, play Play, hostIP, bootID string) {
	status := &pod.Status
	if status.StartTime == nil {
		status.StartTime = new(metav1.Now())
	}
	status.HostIP, status.HostIPs = hostIP, []corev1.HostIP{{IP: hostIP}}
	if play.State != Held && play.IP != "" {
		status.PodIP, status.PodIPs = play.IP, []corev1.PodIP{{IP: play.IP}}
	}
	switch play.State {
	case Held:
		status.Phase = corev1.PodPending
	case Succeeded:
		status.Phase = corev1.PodSucceeded
	case Failed:
		status.Phase = corev1.PodFailed
	default:
		status.Phase = corev1.PodRunning
	}

	// A reboot restarts every container, so their IDs follow from the boot's.
	id := func(container corev1.Container) string {
		return fmt.Sprintf("containerd://%x", sha256.Sum256([]byte(bootID+string(pod.UID)+container.Name)))
	}
	var inits, containers []corev1.ContainerStatus
	for _, container := range pod.Spec.InitContainers {
		state := play.State
		if sidecar := container.RestartPolicy != nil; !sidecar && state != Held {
			state = Succeeded
		}
		next := containerStatus(status.InitContainerStatuses, container, state, id(container))
		next.Ready = next.Ready || state == Succeeded
		inits = append(inits, next)
	}
	for i, container := range pod.Spec.Containers {
		containerID := id(container)
		if i == 0 && play.ContainerID != "" {
			containerID = play.ContainerID
		}
		containers = append(containers, containerStatus(status.ContainerStatuses, container, play.State, containerID))
	}
	status.InitContainerStatuses, status.ContainerStatuses = inits, containers

	gated := slices.ContainsFunc(pod.Spec.ReadinessGates, func(gate corev1.PodReadinessGate) bool {
		return !slices.ContainsFunc(status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == gate.ConditionType && c.Status == corev1.ConditionTrue
		})
	})
	setCondition(status, corev1.PodScheduled, true)
	setCondition(status, corev1.PodInitialized, play.State != Held || len(inits) == 0)
	setCondition(status, corev1.ContainersReady, play.State == Ready)
	setCondition(status, corev1.PodReady, play.State == Ready && !gated)
}

func containerStatus(before []corev1.ContainerStatus, container corev1.Container, state State, id string) corev1.ContainerStatus {
	var status corev1.ContainerStatus
	if i := slices.IndexFunc(before, func(s corev1.ContainerStatus) bool { return s.Name == container.Name }); i >= 0 {
		status = before[i]
	}
	old, now := status.State, metav1.Now()
	running := state == Ready || state == Unready
	status.Name, status.Image, status.Ready, status.Started = container.Name, container.Image, state == Ready, &running
	if state == Held {
		status.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}}
		return status
	}
	if status.ContainerID != "" && status.ContainerID != id {
		status.RestartCount++
		old = corev1.ContainerState{}
	}
	status.ContainerID, status.ImageID = id, imageID(container.Image)
	end := &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", StartedAt: now, FinishedAt: now, ContainerID: id}
	if state == Succeeded {
		end.ExitCode, end.Reason = 0, "Completed"
	}
	switch {
	case running && old.Running == nil:
		status.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}}
	case state == CrashLoop && (old.Waiting == nil || old.Waiting.Reason != "CrashLoopBackOff"):
		status.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{
			Reason: "CrashLoopBackOff", Message: "back-off 40s restarting failed container=" + container.Name,
		}}
		status.LastTerminationState = corev1.ContainerState{Terminated: end}
		status.RestartCount += crashes
	case (state == Succeeded || state == Failed) && old.Terminated == nil:
		status.State = corev1.ContainerState{Terminated: end}
	}
	return status
}

// imageID makes up a digest for an image that names none.
func imageID(image string) string {
	if strings.Contains(image, "@") {
		return image
	}
	return fmt.Sprintf("%s@sha256:%x", image, sha256.Sum256([]byte(image)))
}

func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, value bool) {
	want := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}
	if value {
		want.Status = corev1.ConditionTrue
	}
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	if i < 0 {
		status.Conditions = append(status.Conditions, want)
	} else if status.Conditions[i].Status != want.Status {
		status.Conditions[i] = want
	}
}
