package addon

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/text"
)

// Trouble is a container that does not run, by the word of its node's agent.
type Trouble struct {
	Node string
	v1alpha1.TroubledPod
}

// Health is how an addon's workloads stand. Each string is empty if there is nothing of the sort.
type Health struct {
	// Unavailable names a workload that has no pod available.
	Unavailable string
	// Pending names a workload that has not finished rolling out.
	Pending string
	// Failing names a container that cannot run.
	Failing string
	// Progress changes whenever a rollout moves on. A pod that comes and goes does not change it.
	Progress string
	Images   []v1alpha1.ContainerImage
}

// workload is what the kinds of workload have in common.
type workload struct {
	ref apply.Ref
	pod *corev1.PodSpec
	// seen is true once its controller has seen its spec.
	seen bool
	// outdated counts pods of an earlier spec, where updated does not tell.
	wanted, updated, available, outdated int32
	// suffix matches what its pods' names add to its own.
	suffix *regexp.Regexp
	// once is true if it runs to an end, and failed says why it never will.
	once   bool
	failed string
}

var (
	randomSuffix  = regexp.MustCompile(`^-[a-z0-9]{5}$`)
	replicaSuffix = regexp.MustCompile(`^-[a-z0-9]{1,10}-[a-z0-9]{5}$`)
	ordinalSuffix = regexp.MustCompile(`^-[0-9]+$`)
)

// Decode returns the typed form of an object of one of the WorkloadKinds.
func Decode(live *apply.Live) (runtime.Object, error) {
	var typed runtime.Object
	switch live.Ref.GroupKind {
	case DaemonSetKind:
		typed = &appsv1.DaemonSet{}
	case deploymentKind:
		typed = &appsv1.Deployment{}
	case statefulSetKind:
		typed = &appsv1.StatefulSet{}
	default:
		typed = &batchv1.Job{}
	}
	return typed, live.Decode(typed)
}

// Assess judges workloads. dead are the nodes that are not Ready, whose pods nobody waits for.
func Assess(objects []runtime.Object, dead []*corev1.Node, troubles []Trouble) (h Health) {
	workloads := make([]workload, len(objects))
	for i, object := range objects {
		workloads[i] = newWorkload(object, dead)
	}
	slices.SortFunc(workloads, func(a, b workload) int { return strings.Compare(a.ref.String(), b.ref.String()) })
	var failing []Trouble
	for _, w := range workloads {
		for _, c := range slices.Concat(w.pod.InitContainers, w.pod.Containers) {
			h.Images = append(h.Images, v1alpha1.ContainerImage{Workload: w.ref.String(), Container: c.Name, Image: text.Line(c.Image, v1alpha1.MaxMessage)})
		}
		h.Progress += fmt.Sprintf("%d ", w.updated)
		if w.seen && w.updated >= w.wanted && w.available >= w.wanted && w.outdated <= 0 {
			continue
		}
		h.Pending, h.Failing = cmp.Or(h.Pending, w.pending()), cmp.Or(h.Failing, w.failed)
		if w.available == 0 && (w.wanted > 0 || !w.seen) && !w.once {
			h.Unavailable = cmp.Or(h.Unavailable, fmt.Sprintf("%s has no pod available", w.ref))
		}
		// An agent's word counts only here, where the workload's own status bears it out.
		for _, trouble := range troubles {
			if w.owns(&trouble.TroubledPod) {
				failing = append(failing, trouble)
			}
		}
	}
	if len(failing) > 0 {
		t := slices.MinFunc(failing, func(a, b Trouble) int { return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Name, b.Name)) })
		h.Failing = fmt.Sprintf("container %s of pod %s/%s on node %s is in %s", t.Container, t.Namespace, t.Name, t.Node, t.Reason)
		if len(failing) > 1 {
			h.Failing += fmt.Sprintf(", and %d more cannot run", len(failing)-1)
		}
	}
	h.Images = h.Images[:min(len(h.Images), v1alpha1.MaxAddonImages)]
	return h
}

func newWorkload(object runtime.Object, dead []*corev1.Node) (w workload) {
	replicas := func(n *int32) int32 { return *cmp.Or(n, new(int32(1))) }
	switch o := object.(type) {
	case *appsv1.DaemonSet:
		w = workload{
			ref: apply.Ref{GroupKind: DaemonSetKind, Namespace: o.Namespace, Name: o.Name}, pod: &o.Spec.Template.Spec, suffix: randomSuffix,
			seen: o.Status.ObservedGeneration >= o.Generation, updated: o.Status.UpdatedNumberScheduled, available: o.Status.NumberAvailable,
			wanted: o.Status.DesiredNumberScheduled - scheduled(&o.Spec.Template.Spec, dead),
		}
	case *appsv1.Deployment:
		w = workload{
			ref: apply.Ref{GroupKind: deploymentKind, Namespace: o.Namespace, Name: o.Name}, pod: &o.Spec.Template.Spec, suffix: replicaSuffix,
			seen: o.Status.ObservedGeneration >= o.Generation, updated: o.Status.UpdatedReplicas, available: o.Status.AvailableReplicas,
			wanted: replicas(o.Spec.Replicas), outdated: o.Status.Replicas - o.Status.UpdatedReplicas,
		}
	case *appsv1.StatefulSet:
		w = workload{
			ref: apply.Ref{GroupKind: statefulSetKind, Namespace: o.Namespace, Name: o.Name}, pod: &o.Spec.Template.Spec, suffix: ordinalSuffix,
			seen: o.Status.ObservedGeneration >= o.Generation, updated: o.Status.UpdatedReplicas, available: o.Status.AvailableReplicas,
			wanted: replicas(o.Spec.Replicas),
		}
	case *batchv1.Job:
		w = workload{
			ref: apply.Ref{GroupKind: jobKind, Namespace: o.Namespace, Name: o.Name}, pod: &o.Spec.Template.Spec, suffix: randomSuffix,
			seen: true, once: true, wanted: 1, updated: o.Status.Succeeded,
		}
		for _, c := range o.Status.Conditions {
			if c.Status == corev1.ConditionTrue && c.Type == batchv1.JobComplete {
				w.wanted = 0
			} else if c.Status == corev1.ConditionTrue && c.Type == batchv1.JobFailed {
				w.failed = fmt.Sprintf("%s has failed: %s", w.ref, c.Reason)
			}
		}
	}
	return w
}

// scheduled counts the nodes on which the DaemonSet controller wants a pod.
func scheduled(pod *corev1.PodSpec, nodes []*corev1.Node) (n int32) {
	affinity := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: *pod})
	repels := func(t *corev1.Taint) bool {
		// The controller adds tolerations for the rest of Kubernetes' own taints.
		if strings.HasPrefix(t.Key, "node.kubernetes.io/") {
			return t.Effect == corev1.TaintEffectNoSchedule && (t.Key == corev1.TaintNodeNotReady || t.Key == corev1.TaintNodeUnreachable)
		}
		return t.Effect != corev1.TaintEffectPreferNoSchedule
	}
	for _, node := range nodes {
		matches, _ := affinity.Match(node) // The API server has checked the terms.
		if _, repelled := corev1helpers.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, pod.Tolerations, repels, true); matches && !repelled {
			n++
		}
	}
	return n
}

func (w *workload) pending() string {
	switch {
	case !w.seen:
		return fmt.Sprintf("%s waits for its controller", w.ref)
	case w.once:
		return fmt.Sprintf("%s has not completed", w.ref)
	case w.updated < w.wanted:
		return fmt.Sprintf("%s has %d of %d pods updated", w.ref, w.updated, w.wanted)
	case w.outdated > 0:
		return fmt.Sprintf("%s still has %d old pods", w.ref, w.outdated)
	}
	return fmt.Sprintf("%s has %d of %d pods available", w.ref, w.available, w.wanted)
}

func (w *workload) owns(pod *v1alpha1.TroubledPod) bool {
	if pod.Namespace != w.ref.Namespace {
		return false
	}
	// The API server cuts a generated name's prefix to this length, and adds five characters.
	const maxPrefix = 58
	if prefix := w.ref.Name + "-"; len(pod.Name) == maxPrefix+5 && strings.HasPrefix(pod.Name, prefix[:min(len(prefix), maxPrefix)]) {
		return true
	}
	suffix, found := strings.CutPrefix(pod.Name, w.ref.Name)
	return found && w.suffix.MatchString(suffix)
}
