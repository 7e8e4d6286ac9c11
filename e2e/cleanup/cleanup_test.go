// Package cleanup_test runs `plinth cleanup` beside programs that do not stop. e2e/cluster runs it as a hook.
package cleanup_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/quarantine"
)

const startup = "startup-taint.cluster-autoscaler.kubernetes.io/plinth"

const objects = `
apiVersion: plinth.dev/v1alpha1
kind: NetworkBaseline
metadata: {name: deny}
spec: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: default}}, policy: {podSelector: {}, policyTypes: [Ingress]}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: shared, finalizers: [example.com/theirs]}}
---
apiVersion: plinth.dev/v1alpha1
kind: Propagation
metadata: {name: config}
spec: {resources: [{apiVersion: v1, kind: ConfigMap, namespace: default, name: shared}], clusterSelector: {}}
---
apiVersion: v1
kind: Pod
metadata: {name: stayer}
spec: {nodeName: node-1, containers: [{name: main, image: main}]}
---
{apiVersion: v1, kind: Node, metadata: {name: silent}, spec: {taints: [{key: theirs, effect: NoSchedule}]}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: addon, labels: {applied.plinth.dev/by: elsewhere}}
spec:
  selector: {matchLabels: {app: addon}}
  template:
    metadata: {labels: {app: addon}}
    spec:
      nodeSelector: {platform.plinth.dev/lockdown: integrity, plinth.node-restriction.kubernetes.io/trusted: "false"}
      containers: [{name: main, image: main}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: plinth-of-theirs}
`

func TestCleanupLeavesOnlyWhatIsOthersOrInUse(t *testing.T) {
	bed := testbed.New(t, testbed.Options{Nodes: testbed.Nodes(1), Values: []string{"taints: {unverified: " + startup + "}"}})
	bed.Patch(testbed.PolicyName, &v1alpha1.TrustPolicy{}, `{"spec":{"action":"NoSchedule","quarantine":true}}`)
	bed.Apply(objects)
	bed.WaitPod("default/stayer", corev1.PodRunning)
	bed.Must(bed.Node("node-1").Machine.Extend(9, [32]byte{1}))
	var pod corev1.Pod
	var source corev1.ConfigMap
	var silent corev1.Node
	look := func() {
		pod, source, silent = corev1.Pod{}, corev1.ConfigMap{}, corev1.Node{}
		bed.Get("default/stayer", &pod)
		bed.Get("default/shared", &source)
		bed.Get("silent", &silent)
	}
	bed.Eventually("each kind of mark", func() error {
		if look(); !quarantine.Labelled(&pod) || len(source.Finalizers) != 2 || !strings.Contains(fmt.Sprint(silent.Spec.Taints), startup) {
			return fmt.Errorf("there are %v, %v and %v", pod.Labels, source.Finalizers, silent.Spec.Taints)
		} else if bed.Kubectl("get", "networkpolicy/plinth-deny").Code != 0 {
			return errors.New("the baseline has no policy")
		}
		return nil
	})

	refused := func(want string, args ...string) {
		t.Helper()
		if result := bed.Plinth(append([]string{"cleanup"}, args...)...); result.Code != 2 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%q should fail with %q: %s", args, want, result)
		}
		bed.MustKubectl("get", "clusterrolebinding/plinth-aggregator")
	}
	refused("pass --yes")
	refused("the choices are", "--yes", "--delete", "everything")
	refused("not default", "--yes", "-n", "default")
	// It is no pod here, so nothing else would stop it. The agent runs on.
	bed.Aggregator.Kill()
	refused("has not removed these networkbaselines: deny", "--yes", "--delete", "network-policies", "--timeout", "1ms")

	if output := bed.MustPlinth("cleanup", "--yes"); !strings.Contains(output, "running addons require them: platform.plinth.dev/lockdown.") {
		t.Errorf("it does not name the label that stays:\n%s", output)
	}
	if look(); quarantine.Labelled(&pod) || !slices.Equal(source.Finalizers, []string{"example.com/theirs"}) {
		t.Errorf("the pod has %v, and the source %v", pod.Labels, source.Finalizers)
	}
	nodes := bed.Kubectl("get", "nodes", "-o", "jsonpath={.items[*].metadata.labels} {.items[*].spec.taints}").Stdout
	if strings.Count(nodes, marks.PlatformPrefix) != 1 || strings.Contains(nodes, marks.Domain) || strings.Contains(nodes, startup) ||
		strings.Contains(nodes, marks.DefaultTaintKeys.Untrusted) || !strings.Contains(nodes, "theirs") {
		t.Errorf("the nodes have %s", nodes)
	}
	admission := bed.Kubectl("get", "-o", "name", "validatingwebhookconfigurations,mutatingwebhookconfigurations,validatingadmissionpolicies,"+
		"validatingadmissionpolicybindings,mutatingadmissionpolicies,mutatingadmissionpolicybindings")
	if left := strings.Fields(admission.Stdout); len(left) != 1 || !strings.HasSuffix(left[0], "/plinth-of-theirs") {
		t.Errorf("of the admission rules, these are left: %s", admission)
	}
	bed.WaitGone("deny", &v1alpha1.NetworkBaseline{})
	bed.MustKubectl("get", "networkpolicy/plinth-deny", "enrollment/node-1", "propagation/config")

	bed.MustPlinth("cleanup", "--yes", "--delete", "enrollments,propagated")
	bed.WaitGone("node-1", &v1alpha1.Enrollment{})
	bed.WaitGone("config", &v1alpha1.Propagation{})
}
