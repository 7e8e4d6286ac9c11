// Package enforcement_test drives what follows from a verdict, with the real scheduler, taint eviction
// and disruption controller.
package enforcement_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
)

const (
	unverified = "plinth.dev/unverified:NoSchedule"
	untrusted  = "plinth.dev/untrusted:NoSchedule"
	evicting   = "plinth.dev/untrusted:NoExecute"
)

// There is no policy but those that a test makes for the nodes of its own pool.
var shared = testbed.Shared{Options: testbed.Options{NoPolicy: true}}

func TestMain(m *testing.M) { shared.Main(m) }

// enforce holds the nodes labelled pool=name to the good boot, until the test ends.
func enforce(t *testing.T, bed *testbed.Test, name string, amend func(*v1alpha1.TrustPolicySpec)) {
	t.Helper()
	p := testbed.Policy()
	p.Name, p.Spec.NodeSelector.MatchLabels = name, map[string]v1alpha1.LabelValue{"pool": v1alpha1.LabelValue(name)}
	if amend != nil {
		amend(&p.Spec)
	}
	bed.Must(bed.Client.Create(t.Context(), p))
	t.Cleanup(func() { bed.Must(client.IgnoreNotFound(bed.Client.Delete(bed.Context(), p))) })
	bed.MustKubectl("wait", "trustpolicy/"+name, "--for=condition=Ready", "--timeout=60s")
}

// join adds Trusted nodes to a pool.
func join(bed *testbed.Test, pool string, names ...string) (nodes []*testbed.Node) {
	for _, name := range names {
		nodes = append(nodes, bed.AddNode(testbed.NodeSpec{Name: name, Labels: map[string]string{"pool": pool}}))
	}
	for _, name := range names {
		bed.WaitVerdict(name, v1alpha1.Trusted)
	}
	return nodes
}

// tamper makes a node Untrusted until it reboots.
func tamper(bed *testbed.Test, node *testbed.Node) {
	bed.Must(node.Machine.Extend(8, [32]byte{1}))
	bed.WaitVerdict(node.Name, v1alpha1.Untrusted)
}

func waitWithdrawal(bed *testbed.Test, node string, want v1alpha1.Withdrawal) {
	bed.WaitReport(node, fmt.Sprintf("withdrawal %q", want), func(s *v1alpha1.NodeReportStatus) bool { return s.Enforcement.Withdrawal == want })
}

func guardedNamespace(t *testing.T, bed *testbed.Test, name string) {
	bed.Must(bed.CreateNamespace(t.Context(), name, map[string]string{marks.RequireTrusted: "true"}))
}

var tolerateAll = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}

// newPod returns a pod, NAMESPACE/NAME, for a node or else for the scheduler.
func newPod(key, node string, tolerations ...corev1.Toleration) *corev1.Pod {
	name := testbed.Key(key)
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name, Labels: map[string]string{"app": name.Name}},
		Spec:       corev1.PodSpec{NodeName: node, Tolerations: tolerations, Containers: []corev1.Container{{Name: "c", Image: "app"}}},
	}
}

func run(bed *testbed.Test, pod *corev1.Pod) *corev1.Pod {
	bed.Must(bed.Client.Create(bed.Context(), pod))
	return bed.WaitPod(client.ObjectKeyFromObject(pod).String(), corev1.PodRunning)
}

func stays(bed *testbed.Test, keys ...string) error {
	for _, key := range keys {
		var pod corev1.Pod
		if err := bed.Client.Get(bed.Context(), testbed.Key(key), &pod); err != nil || pod.DeletionTimestamp != nil {
			return fmt.Errorf("%s is evicted (%w)", key, err)
		}
	}
	return nil
}

func setLabel(bed *testbed.Test, node, key, value string) {
	bed.Patch(node, &corev1.Node{}, fmt.Sprintf("metadata: {labels: {%q: %s}}", key, value))
}
