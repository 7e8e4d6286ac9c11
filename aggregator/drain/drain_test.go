package drain

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
)

func TestWhichPodsLeave(t *testing.T) {
	d := &drainer{Options: Options{Taints: marks.DefaultTaintKeys, Self: types.NamespacedName{Namespace: "plinth", Name: "leader"}}}
	tolerant := corev1.PodSpec{Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}}
	for name, tc := range map[string]struct {
		pod              corev1.Pod
		action           v1alpha1.Action
		requires, leaves bool
	}{
		"one that its kubelet calls finished": {pod: corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodSucceeded}}, action: v1alpha1.ActionDrain, leaves: true},
		"a static one":                        {pod: corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{corev1.MirrorPodAnnotationKey: "x"}}}, action: v1alpha1.ActionDrain},
		"the leader":                          {pod: corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "plinth", Name: "leader"}}, action: v1alpha1.ActionDrain},
		"an agent, whatever its namespace":    {pod: corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "plinth"}, Spec: tolerant}, action: v1alpha1.ActionDrain, requires: true},
		"one that requires trust":             {pod: corev1.Pod{Spec: tolerant}, action: v1alpha1.ActionLabel, requires: true, leaves: true},
		"one that the taint evicts":           {action: v1alpha1.ActionNoExecute},
	} {
		if got := d.mustLeave(&tc.pod, tc.action, tc.requires); got != tc.leaves {
			t.Errorf("%s: leaves is %v", name, got)
		}
	}
}
