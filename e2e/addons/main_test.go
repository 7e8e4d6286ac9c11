// Package addons_test drives Addons through the real aggregator, agents and controller manager. The kubelet is
// played, so no container runs.
package addons_test

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/kubelet"
	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/chart"
	"plinth.dev/plinth/pkg/chart/charttest"
)

var shared = testbed.Shared{Options: testbed.Options{
	Nodes: testbed.Nodes(2), Values: []string{"features: {addons: {serviceAccounts: [narrow]}}"},
}}

func TestMain(m *testing.M) { shared.Main(m) }

type files = charttest.Files

// rig is the testbed in the hands of a test that has one addon. Its objects are in kube-system, under its name.
type rig struct {
	*testbed.Test
	t    testing.TB
	name string
	// key is that of an object named after the addon.
	key string
}

// newRig removes the addon when the test ends.
func newRig(t testing.TB, name string) *rig {
	r := &rig{Test: shared.For(t), t: t, name: name, key: "kube-system/" + name}
	t.Cleanup(func() {
		r.remove()
		r.WaitGone(name, &v1alpha1.Addon{})
	})
	return r
}

func (r *rig) manifest(spec string) string {
	return fmt.Sprintf("{apiVersion: plinth.dev/v1alpha1, kind: Addon, metadata: {name: %s}, spec: {%s}}", r.name, spec)
}

// put creates the addon, or replaces its spec.
func (r *rig) put(spec ...string) { r.t.Helper(); r.Apply(r.manifest(strings.Join(spec, ", "))) }

// install is put, and waits until the addon is Ready.
func (r *rig) install(spec ...string) *v1alpha1.Addon {
	r.t.Helper()
	r.put(spec...)
	return r.wait("Running", "")
}

func (r *rig) remove() { r.t.Helper(); r.Delete(r.manifest("")) }

// chart stores a chart in a ConfigMap, and returns the field of a spec that names it.
func (r *rig) chart(version string, parts ...files) string {
	r.t.Helper()
	all := files{}
	for _, part := range parts {
		maps.Copy(all, part)
	}
	archive := charttest.Package("demo", version, all)
	digest := chart.Digest(archive)
	name := "chart-" + digest[len(digest)-12:]
	r.Apply(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: %s}, binaryData: {demo.tgz: %s}}",
		name, testbed.Namespace, base64.StdEncoding.EncodeToString(archive)))
	return fmt.Sprintf("chart: {configMap: %s, digest: %q}", name, digest)
}

func (r *rig) addon() *v1alpha1.Addon {
	r.t.Helper()
	var addon v1alpha1.Addon
	r.Get(r.name, &addon)
	return &addon
}

// wait waits until the Ready condition of the present spec has the reason, and the fragment in its message.
func (r *rig) wait(reason, fragment string) (addon *v1alpha1.Addon) {
	r.t.Helper()
	r.Eventually(fmt.Sprintf("addon %s to be %s: %s", r.name, reason, fragment), func() error {
		addon = r.addon()
		if ready := addon.Status.Ready(); ready == nil || ready.ObservedGeneration != addon.Generation || ready.Reason != reason || !strings.Contains(ready.Message, fragment) {
			return fmt.Errorf("at generation %d it is %+v", addon.Generation, ready)
		}
		return nil
	})
	return addon
}

// expect fails unless exactly these conditions are true, and the versions are these.
func (r *rig) expect(addon *v1alpha1.Addon, observed, target string, conditions ...string) {
	r.t.Helper()
	var have []string
	for _, condition := range addon.Status.Conditions {
		if meta.IsStatusConditionTrue(addon.Status.Conditions, condition.Type) {
			have = append(have, condition.Type)
		}
	}
	slices.Sort(have)
	if s := addon.Status; !slices.Equal(have, conditions) || s.ObservedVersion != observed || s.TargetVersion != target {
		r.t.Fatalf("got %q -> %q with %v, want %q -> %q with %v: %+v", s.ObservedVersion, s.TargetVersion, have, observed, target, conditions, s.Conditions)
	}
}

func (r *rig) pods() []corev1.Pod {
	r.t.Helper()
	var pods corev1.PodList
	r.Must(r.Client.List(r.Context(), &pods, client.MatchingLabels{"app.kubernetes.io/instance": r.name}))
	return pods.Items
}

// runsOn returns an error unless the addon's pods are on exactly these nodes.
func (r *rig) runsOn(nodes ...string) error {
	var have []string
	for _, pod := range r.pods() {
		have = append(have, pod.Spec.NodeName)
	}
	if slices.Sort(have); !slices.Equal(have, nodes) {
		return fmt.Errorf("its pods are on %q", have)
	}
	return nil
}

func (r *rig) waitOn(nodes ...string) {
	r.t.Helper()
	r.Eventually(fmt.Sprintf("%s to run on %v", r.name, nodes), func() error { return r.runsOn(nodes...) })
}

// play has hook direct the addon's pods, until stop.
func (r *rig) play(hook kubelet.Hook) (stop func()) {
	return r.PlayPods(func(pod *corev1.Pod, play *kubelet.Play) {
		if pod.Labels["app.kubernetes.io/instance"] == r.name {
			hook(pod, play)
		}
	})
}

// exists reports whether an object is there and not being deleted.
func (r *rig) exists(key string, object client.Object) bool {
	r.t.Helper()
	err := r.Client.Get(r.Context(), testbed.Key(key), object)
	if !apierrors.IsNotFound(err) {
		r.Must(err)
	}
	return err == nil && object.GetDeletionTimestamp() == nil
}

func (r *rig) data(key string) map[string]string {
	r.t.Helper()
	var configMap corev1.ConfigMap
	r.Get(key, &configMap)
	return configMap.Data
}

func (r *rig) restartAggregator() {
	r.t.Helper()
	r.Aggregator.Kill()
	r.Must(r.Aggregator.Start(r.Context()))
}

func contains(t testing.TB, text string, fragments ...string) {
	t.Helper()
	for _, fragment := range fragments {
		if !strings.Contains(text, fragment) {
			t.Errorf("there is no %q in:\n%s", fragment, text)
		}
	}
}

// daemon is a DaemonSet whose image has the chart's version.
var daemon = files{"templates/daemon.yaml": `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {matchLabels: {app.kubernetes.io/instance: {{ .Release.Name }}}}
  template:
    metadata: {labels: {app.kubernetes.io/instance: {{ .Release.Name }}}}
    spec:
      tolerations: {{ toJson .Values.tolerations }}
      containers: [{name: main, image: "example.com/demo:{{ .Chart.Version }}"}]
`}

// config is a ConfigMap named after the release, with a suffix.
func config(suffix, data string) files {
	return files{"templates/config" + suffix + ".yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }}" + suffix + "}\ndata: {" + data + " }"}
}

// versioned is such a ConfigMap with the chart's version in it.
var versioned = config("", "version: {{ quote .Chart.Version }}")

// deny has admission refuse an operation on a ConfigMap in kube-system, which must exist for DELETE, until lift.
func (r *rig) deny(operation, name string) (lift func()) {
	r.t.Helper()
	policy := fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [%[2]s], resources: [configmaps]}]}
  validations: [{expression: "request.name != '%[1]s'", message: not today}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`, name, operation)
	r.ApplyForTest(policy)
	r.Eventually("the policy to act", func() error {
		probe := &corev1.ConfigMap{}
		probe.Namespace, probe.Name = "kube-system", name
		err := r.Client.Create(r.Context(), probe.DeepCopy(), client.DryRunAll)
		if operation == "DELETE" {
			err = r.Client.Delete(r.Context(), probe, client.DryRunAll)
		}
		if !strings.Contains(fmt.Sprint(err), "not today") {
			return fmt.Errorf("the answer is %v", err) //nolint:errorlint // It may be nil.
		}
		return nil
	})
	return func() { r.Delete(policy) }
}
