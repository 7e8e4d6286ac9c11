package marks_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/marks"
)

func TestPatch(t *testing.T) {
	keys := marks.DefaultTaintKeys
	gpu := corev1.Taint{Key: "gpu", Value: "true", Effect: corev1.TaintEffectNoSchedule}
	verdict := func(labels map[string]string, taints ...corev1.Taint) marks.Change {
		return marks.Change{Labels: labels, Taints: taints, DropLabel: marks.IsVerdictLabel, DropTaint: keys.Owns}
	}
	for _, tc := range []struct {
		name   string
		labels map[string]string
		taints []corev1.Taint
		change marks.Change
		want   string
	}{{
		name:   "nothing to do, and no taint twice",
		labels: map[string]string{marks.Trusted: "false"},
		taints: []corev1.Taint{keys.UnverifiedTaint(), gpu},
		change: verdict(map[string]string{marks.Trusted: "false"}, keys.UnverifiedTaint()),
	}, {
		name:   "another's taint with the same effect stays",
		taints: []corev1.Taint{keys.UnverifiedTaint(), gpu},
		change: verdict(nil),
		want:   `{"metadata":{"resourceVersion":"7"},"spec":{"taints":[{"key":"gpu","value":"true","effect":"NoSchedule"}]}}`,
	}, {
		name:   "the last taint goes",
		taints: []corev1.Taint{keys.UnverifiedTaint()},
		change: verdict(nil),
		want:   `{"metadata":{"resourceVersion":"7"},"spec":{"taints":[]}}`,
	}, {
		name:   "one taint replaces another",
		taints: []corev1.Taint{keys.UnverifiedTaint()},
		change: verdict(nil, keys.UntrustedTaint(corev1.TaintEffectNoSchedule)),
		want:   `{"metadata":{"resourceVersion":"7"},"spec":{"taints":[{"key":"plinth.dev/untrusted","effect":"NoSchedule"}]}}`,
	}, {
		name:   "an admin's labels, and one that only contains our prefix, stay",
		labels: map[string]string{marks.Released: "true", "x." + marks.TagPrefix + "a": "b", marks.TagPrefix + "rack": "1"},
		change: verdict(nil),
		want:   `{"metadata":{"resourceVersion":"7","labels":{"tag.plinth.node-restriction.kubernetes.io/rack":null}}}`,
	}} {
		t.Run(tc.name, func(t *testing.T) {
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "7", Labels: tc.labels}, Spec: corev1.NodeSpec{Taints: tc.taints}}
			got, err := tc.change.Patch(node)
			if err != nil || string(got) != tc.want {
				t.Errorf("got %s, %v\nwant %s", got, err, tc.want)
			}
		})
	}
}
