package kubelet

import (
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
)

// State is what a pod's containers do.
type State string

// The states. Unless told otherwise, a pod whose restartPolicy is Always is Ready, and any other Succeeded.
const (
	// Held pods stay Pending, with their containers not yet created.
	Held State = "held"
	// Ready pods run and pass their probes.
	Ready State = "ready"
	// Unready pods run and fail their readiness probes.
	Unready State = "unready"
	// CrashLoop pods wait in CrashLoopBackOff.
	CrashLoop State = "crash-loop"
	// Succeeded and Failed pods have ended for good.
	Succeeded State = "succeeded"
	Failed    State = "failed"
)

var states = []State{Held, Ready, Unready, CrashLoop, Succeeded, Failed}

// Play says how one pod behaves.
type Play struct {
	State State
	// IP replaces the address that the pod would be given.
	IP string
	// ContainerID, such as containerd://abc, replaces the first container's. A change counts as a restart.
	ContainerID string
	// Linger keeps a deleted pod Terminating.
	Linger bool
}

// These annotations on a pod, or on its template, set the fields of its Play.
const (
	StateAnnotation       = "testbed.plinth.dev/state"
	IPAnnotation          = "testbed.plinth.dev/ip"
	ContainerIDAnnotation = "testbed.plinth.dev/container-id"
	LingerAnnotation      = "testbed.plinth.dev/linger"
)

// Hook may change a pod's Play. It is called whenever the pod changes, Terminating or not, and on
// Replay, from the goroutine of the pod's kubelet. It must not modify the pod.
type Hook func(pod *corev1.Pod, play *Play)

// Director tells any number of kubelets how their pods behave. Its zero value is ready to use.
type Director struct {
	// mu guards the rest.
	mu      sync.Mutex
	serial  int
	hooks   map[int]Hook
	replays map[*player]func()
}

// Hook adds a hook, which runs after the annotations and the earlier hooks, on old pods too.
func (d *Director) Hook(hook Hook) (remove func()) {
	defer d.Replay()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.hooks == nil {
		d.hooks = map[int]Hook{}
	}
	d.serial++
	id := d.serial
	d.hooks[id] = hook
	return func() {
		defer d.Replay()
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.hooks, id)
	}
}

// Replay has every pod looked at again. Call it when a hook would now answer differently.
func (d *Director) Replay() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, replay := range d.replays {
		replay()
	}
}

func (d *Director) subscribe(p *player, replay func()) (cancel func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.replays == nil {
		d.replays = map[*player]func(){}
	}
	d.replays[p] = replay
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.replays, p)
	}
}

func (d *Director) direct(pod *corev1.Pod) Play {
	play := Play{
		State: State(pod.Annotations[StateAnnotation]), IP: pod.Annotations[IPAnnotation],
		ContainerID: pod.Annotations[ContainerIDAnnotation], Linger: pod.Annotations[LingerAnnotation] == "true",
	}
	if play.State == "" {
		play.State = Succeeded
		if pod.Spec.RestartPolicy == corev1.RestartPolicyAlways {
			play.State = Ready
		}
	}
	d.mu.Lock()
	hooks := maps.Clone(d.hooks)
	d.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(hooks)) {
		hooks[id](pod, &play)
	}
	return play
}
