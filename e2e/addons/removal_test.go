package addons_test

import (
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/kubelet"
	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/addon"
	"plinth.dev/plinth/pkg/api/v1alpha1"
)

// Multus that is removed in the wrong order leaves a file on each host that stops every new pod.
func TestRemovalStopsThenCleansThenRevokes(t *testing.T) {
	r := newRig(t, "multus")
	r.install("catalog: multus", "nodes: {requireTrusted: true}")
	r.ApplyForTest("{apiVersion: k8s.cni.cncf.io/v1, kind: NetworkAttachmentDefinition, metadata: {name: mine, namespace: default}, spec: {config: '{}'}}")
	hasRights := func() bool {
		return r.exists(r.key, &corev1.ServiceAccount{}) && r.exists("plinth-addon-multus", &rbacv1.ClusterRoleBinding{})
	}
	letGo := r.play(func(_ *corev1.Pod, play *kubelet.Play) { play.Linger = true })
	letClean := r.play(func(pod *corev1.Pod, play *kubelet.Play) {
		if pod.Labels["app.kubernetes.io/component"] == "cleanup" && pod.Spec.NodeName == "node-2" {
			play.State = kubelet.CrashLoop
		}
	})

	r.remove()
	r.wait("Deleting", "first DaemonSet kube-system/multus-daemon")
	if !hasRights() || r.exists(r.key+"-cleanup", &appsv1.DaemonSet{}) {
		t.Fatal("the daemons must keep their rights, and the clean-up wait, until they have gone")
	}
	letGo()
	r.wait("Deleting", "cleaning the hosts: container")
	r.restartAggregator()
	r.waitOn("node-1", "node-2")
	if contains(t, r.wait("Deleting", "on node node-2").Status.Ready().Message, v1alpha1.SkipCleanupAnnotation); !hasRights() {
		t.Fatal("the rights went before every host was clean")
	}
	letClean()
	r.WaitGone(r.name, &v1alpha1.Addon{})

	if r.Must(r.runsOn()); r.exists(r.key, &corev1.ServiceAccount{}) || r.exists(testbed.Namespace+"/"+addon.RecordName(r.name), &corev1.Secret{}) {
		t.Error("its account or its release is still there")
	}
	r.MustKubectl("get", "-n", "default", "network-attachment-definitions.k8s.cni.cncf.io/mine")
	r.Eventually("its label to go", func() error {
		var nodes corev1.NodeList
		if r.Must(r.Client.List(t.Context(), &nodes, client.HasLabels{addon.Label(r.name)})); len(nodes.Items) > 0 {
			return fmt.Errorf("%s has it", nodes.Items[0].Name)
		}
		return nil
	})
}

// CD1 and CD11: neither a pass that failed nor a spec that has changed hides an object from removal.
func TestRemovalFindsWhatNoSpecNames(t *testing.T) {
	t.Parallel()
	r := newRig(t, "leaky")
	r.install(r.chart("1.0.0", config("-stuck", "")))
	lift := r.deny("DELETE", "leaky-stuck")
	r.put(r.chart("2.0.0", files{"templates/account.yaml": "{apiVersion: v1, kind: ServiceAccount, metadata: {name: leaky}}"}))
	r.expect(r.wait("ApplyFailed", "not today"), "1.0.0", "2.0.0", "Available", "Degraded", "Progressing")
	r.put("catalog: ovs")
	r.wait("Unsafe", "")

	r.remove()
	r.wait("Deleting", "ConfigMap kube-system/leaky-stuck")
	lift()
	r.WaitGone(r.name, &v1alpha1.Addon{})
	if r.exists(r.key+"-stuck", &corev1.ConfigMap{}) || r.exists(r.key, &corev1.ServiceAccount{}) {
		t.Error("an object was left behind")
	}
}

// CD7.
func TestNothingIsAdoptedUnasked(t *testing.T) {
	t.Parallel()
	r := newRig(t, "taken")
	theirs := "{apiVersion: v1, kind: ServiceAccount, metadata: {name: taken, namespace: kube-system}}"
	r.Apply(theirs)
	since := r.Revision()
	r.put("catalog: macvtap")
	r.expect(r.wait("ApplyFailed", "Plinth did not create it; delete or rename it, or set adopt"), "", "1.0.0", "Degraded", "Progressing")
	r.remove()
	r.WaitGone(r.name, &v1alpha1.Addon{})
	writes, err := r.WritesSince(t.Context(), since)
	r.Must(err)
	for _, write := range writes {
		if slices.Contains([]string{r.key, r.key + "-plugin", r.key + "-cleanup"}, write.Name) {
			t.Errorf("%+v: it must neither touch their object nor clean hosts that it never changed", write)
		}
	}

	r.install("catalog: macvtap", "adopt: true")
	r.play(func(_ *corev1.Pod, play *kubelet.Play) { play.State = kubelet.Held })
	r.remove()
	r.wait("Deleting", "cleaning the hosts")
	r.MustKubectl("annotate", "addon/taken", v1alpha1.SkipCleanupAnnotation+"=true")
	r.WaitGone(r.key, &corev1.ServiceAccount{})
}

func TestAbandon(t *testing.T) {
	t.Parallel()
	r := newRig(t, "abandoned")
	r.install(r.chart("1.0.0", versioned))
	r.deny("DELETE", r.name)
	r.remove()
	r.wait("Deleting", v1alpha1.AbandonAnnotation)
	r.MustKubectl("annotate", "addon/abandoned", v1alpha1.AbandonAnnotation+"=true")
	r.WaitEvent(r.name, "Abandoned", "ConfigMap kube-system/abandoned, Secret plinth-system/plinth-addon-abandoned")
}

func TestAChartsOwnKindIsAppliedAfterItsDefinition(t *testing.T) {
	t.Parallel()
	r := newRig(t, "widgets")
	version := func(version, field string) string {
		return r.chart(version, files{
			"crds/widget.yaml": `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com}, spec: {
  group: example.com, scope: Cluster, names: {kind: Widget, plural: widgets},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}, ` + field + `: {type: integer}}}}}]}}`,
			"templates/widget.yaml": "{apiVersion: example.com/v1, kind: Widget, metadata: {name: one, annotations: {helm.sh/resource-policy: keep}}, " + field + ": 1}",
		})
	}
	r.install(version("1.0.0", "old"))
	// A dry run is judged by the old definition, which lacks this field.
	r.install(version("2.0.0", "new"))
	r.remove()
	r.WaitGone(r.name, &v1alpha1.Addon{})
	if result := r.Kubectl("get", "widgets.example.com/one", "-o", "jsonpath={.new}"); result.Stdout != "1" {
		t.Errorf("what the chart asked to keep: %s", result)
	}
}
