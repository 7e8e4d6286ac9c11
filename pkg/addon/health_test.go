package addon

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

func TestAssess(t *testing.T) {
	const (
		tolerant = "spec: {template: {spec: {tolerations: [{operator: Exists}]}}}, "
		oneShort = "status: {observedGeneration: 2, desiredNumberScheduled: 3, updatedNumberScheduled: 2, numberAvailable: 2}"
	)
	dead := &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule}}}}
	for _, c := range []struct {
		object runtime.Object
		fields string
		// pod is one that an agent says is crashing.
		pod                           string
		unavailable, pending, failing string
	}{
		{object: &appsv1.DaemonSet{}, fields: "status: {observedGeneration: 1}", unavailable: "no pod", pending: "waits for its controller"},
		{object: &appsv1.DaemonSet{}, fields: "status: {observedGeneration: 2}"},
		{object: &appsv1.DaemonSet{}, fields: tolerant + oneShort, pod: "it-x7k2p"},
		// The controller has already left the dead node out of the three, so a live one is behind.
		{object: &appsv1.DaemonSet{}, fields: oneShort, pending: "2 of 3 pods updated"},
		{object: &appsv1.DaemonSet{}, fields: oneShort, pod: "it-x7k2p", pending: "2 of 3", failing: "container main of pod here/it-x7k2p on node n is in CrashLoopBackOff"},
		{object: &appsv1.DaemonSet{}, fields: oneShort, pod: "it-other-x7k2p", pending: "2 of 3"},
		{object: &appsv1.Deployment{}, fields: "status: {observedGeneration: 2, replicas: 2, updatedReplicas: 1, availableReplicas: 1}", pending: "old pods"},
		{object: &appsv1.Deployment{}, fields: "status: {observedGeneration: 2, replicas: 1, updatedReplicas: 1}", pod: "it-5d8f9c7b6-x7k2p", unavailable: "no pod", pending: "0 of 1", failing: "node n"},
		{object: &appsv1.Deployment{}, fields: "spec: {replicas: 0}, status: {observedGeneration: 2}"},
		{object: &appsv1.StatefulSet{}, fields: "spec: {replicas: 2}, status: {observedGeneration: 2, updatedReplicas: 2, availableReplicas: 1}", pod: "it-1", pending: "1 of 2", failing: "it-1"},
		{object: &batchv1.Job{}, fields: "status: {conditions: [{type: Complete, status: 'True'}]}"},
		{object: &batchv1.Job{}, fields: "status: {conditions: [{type: Failed, status: 'True', reason: BackoffLimitExceeded}]}", pending: "not completed", failing: "BackoffLimitExceeded"},
	} {
		if err := yaml.UnmarshalStrict([]byte("{metadata: {name: it, namespace: here, generation: 2}, "+c.fields+"}"), c.object); err != nil {
			t.Fatal(err)
		}
		troubles := []Trouble{{"n", v1alpha1.TroubledPod{Namespace: "here", Name: c.pod, Container: "main", Reason: "CrashLoopBackOff"}}}
		h := Assess([]runtime.Object{c.object}, []*corev1.Node{dead}, troubles)
		for _, pair := range [][2]string{{h.Unavailable, c.unavailable}, {h.Pending, c.pending}, {h.Failing, c.failing}} {
			if got, want := pair[0], pair[1]; (got == "") != (want == "") || !strings.Contains(got, want) {
				t.Errorf("%T %s: got %q, want %q", c.object, c.fields, got, want)
			}
		}
	}
}
