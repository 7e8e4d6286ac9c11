package addons_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"plinth.dev/plinth/e2e/kubelet"
	"plinth.dev/plinth/pkg/api/v1alpha1"
)

// CD2: what a version drops is found by its owner, not by rendering the new one.
func TestAnUpgradeRollsThenPrunes(t *testing.T) {
	t.Parallel()
	r := newRig(t, "rolling")
	one, two := r.chart("1.0.0", daemon, config("-old", "")), r.chart("2.0.0", daemon, config("-new", ""))
	r.expect(r.install(one), "1.0.0", "1.0.0", "Available", "Ready")

	release := r.play(func(pod *corev1.Pod, play *kubelet.Play) {
		if strings.HasSuffix(pod.Spec.Containers[0].Image, "2.0.0") {
			play.State = kubelet.Unready
		}
	})
	r.put(two)
	r.expect(r.wait("RollingOut", "1 of 2 pods updated"), "1.0.0", "2.0.0", "Available", "Progressing")
	if !r.exists(r.key+"-old", &corev1.ConfigMap{}) {
		t.Error("a ConfigMap went while a pod of its version still ran")
	}
	release()
	addon := r.wait("Running", "")
	r.expect(addon, "2.0.0", "2.0.0", "Available", "Ready")
	want := v1alpha1.ContainerImage{Workload: "DaemonSet " + r.key, Container: "main", Image: "example.com/demo:2.0.0"}
	if len(addon.Status.Images) != 1 || addon.Status.Images[0] != want || r.exists(r.key+"-old", &corev1.ConfigMap{}) {
		t.Errorf("the images are %v, or the old ConfigMap is still there", addon.Status.Images)
	}
	r.WaitEvent(r.name, "RolledOut", "demo 2.0.0")

	r.put(one)
	r.expect(r.wait("Unsafe", "set downgradeTo: 1.0.0"), "2.0.0", "2.0.0", "Available", "Stalled")
	r.expect(r.install(one, "downgradeTo: 1.0.0"), "1.0.0", "1.0.0", "Available", "Ready")
}

// CD6: a refused edit makes nothing unavailable.
func TestARefusedEditChangesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, "refused")
	good := r.chart("1.0.0", daemon, versioned)
	r.install(good)
	object := func(yaml string) files { return files{"templates/extra.yaml": yaml} }
	reselected := files{"templates/daemon.yaml": strings.ReplaceAll(daemon["templates/daemon.yaml"], "app.kubernetes.io/instance", "app")}
	for _, edit := range []struct{ spec, reason, message string }{
		{r.chart("2.0.0", daemon, versioned, object(`{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, annotations: {helm.sh/hook: pre-upgrade}}}`)), "Invalid", "Job migrate (pre-upgrade)"},
		{r.chart("2.0.0", reselected, versioned), "Rejected", "field is immutable"},
		{r.chart("2.0.0", daemon, versioned, object(`{apiVersion: example.com/v1, kind: Absent, metadata: {name: x}}`)), "Rejected", "does not serve this kind"},
		{good + ", nodes: {rules: [{expression: 'selfReported.gpu'}]}", "Invalid", "nodes.rules[0]"},
		{good + ", valuesFrom: [{secret: absent}]", "SourceUnavailable", "there is no Secret plinth-system/absent"},
		{"catalog: ovs", "Unsafe", "ovs cannot replace demo"},
	} {
		r.put(edit.spec)
		addon := r.wait(edit.reason, edit.message)
		conditions := []string{"Available"}
		if edit.reason == "Invalid" || edit.reason == "Unsafe" {
			conditions = append(conditions, "Stalled")
		}
		if r.expect(addon, "1.0.0", "1.0.0", conditions...); r.data(r.key)["version"] != "1.0.0" {
			t.Fatalf("%s was applied in part", edit.spec)
		}
	}
	r.WaitEvent(r.name, "Unsafe", "demo 1.0.0 stays as it is")

	// The running version is still looked after.
	r.Patch(r.key, &corev1.ConfigMap{}, "data: {version: tampered}")
	r.waitVersion("1.0.0")
}

func (r *rig) waitVersion(want string) {
	r.t.Helper()
	r.Eventually("the ConfigMap of "+want, func() error {
		var configMap corev1.ConfigMap
		if r.exists(r.key, &configMap); configMap.Data["version"] != want {
			return fmt.Errorf("it has %v", configMap.Data)
		}
		return nil
	})
}

// CD4 and CD5.
func TestAnUpgradeAddsAWebhookAndKeepsWhatOthersSet(t *testing.T) {
	t.Parallel()
	r := newRig(t, "webhooks")
	webhooks := func(names ...string) files {
		yaml := "apiVersion: admissionregistration.k8s.io/v1\nkind: MutatingWebhookConfiguration\nmetadata: {name: webhooks}\nwebhooks:\n"
		for _, name := range names {
			yaml += "- {name: " + name + ".example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {name: none, namespace: none}}}\n"
		}
		return files{"templates/webhooks.yaml": yaml}
	}
	r.install(r.chart("1.0.0", webhooks("first"), versioned))
	r.MustKubectl("patch", "mutatingwebhookconfiguration/webhooks", "-p", `{"webhooks": [{"name": "first.example.com", "clientConfig": {"caBundle": "Y2E="}}]}`)
	r.Patch(r.key, &corev1.ConfigMap{}, "{metadata: {finalizers: [example.com/mine]}, data: {theirs: kept}}")

	r.install(r.chart("1.1.0", webhooks("first", "second"), versioned))
	var configuration admissionv1.MutatingWebhookConfiguration
	if r.Get("webhooks", &configuration); len(configuration.Webhooks) != 2 || string(configuration.Webhooks[0].ClientConfig.CABundle) != "ca" {
		t.Errorf("the webhooks are %+v", configuration.Webhooks)
	}
	var configMap corev1.ConfigMap
	if r.Get(r.key, &configMap); configMap.Data["version"] != "1.1.0" || configMap.Data["theirs"] != "kept" || len(configMap.Finalizers) != 1 {
		t.Errorf("the ConfigMap is %+v", configMap)
	}
	r.Patch(r.key, &corev1.ConfigMap{}, "metadata: {finalizers: null}")
}

func TestSuspend(t *testing.T) {
	t.Parallel()
	r := newRig(t, "suspended")
	one, two := r.chart("1.0.0", versioned), r.chart("2.0.0", versioned)
	r.install(one)
	r.put(two, "suspend: true")
	r.expect(r.wait("Suspended", "not in force"), "1.0.0", "1.0.0", "Available")
	r.Patch(r.key, &corev1.ConfigMap{}, "data: {version: by-hand}")
	r.Consistently("no repair", 500*time.Millisecond, func() error {
		if r.data(r.key)["version"] != "by-hand" {
			return errors.New("it was written")
		}
		return nil
	})
	r.install(two)
	r.waitVersion("2.0.0")
}

func TestDependsOn(t *testing.T) {
	t.Parallel()
	base, top := newRig(t, "base"), newRig(t, "top")
	chart := base.chart("1.0.0", daemon)
	top.put(chart, "dependsOn: [base]")
	top.expect(top.wait("Waiting", "base, which does not exist"), "", "")
	release := base.play(func(_ *corev1.Pod, play *kubelet.Play) { play.State = kubelet.Held })
	base.put(chart)
	top.wait("Waiting", "base, which is not Ready")
	if top.exists(top.key, &appsv1.DaemonSet{}) {
		t.Error("it did not wait")
	}
	release()
	top.wait("Running", "")

	base.put(chart, "dependsOn: [top]")
	base.wait("Invalid", "circle: base, top, base")
	base.install(chart)

	base.remove()
	base.wait("Deleting", "the addon top, which depends on it")
	base.Must(base.runsOn("node-1", "node-2"))
	top.remove()
	base.WaitGone(base.name, &v1alpha1.Addon{})
}

// CD6.
func TestACrashLoopIsDegraded(t *testing.T) {
	t.Parallel()
	r := newRig(t, "crashing")
	chart := r.chart("1.0.0", daemon)
	r.install(chart)
	on := func(state kubelet.State) func() {
		return r.play(func(pod *corev1.Pod, play *kubelet.Play) {
			if pod.Spec.NodeName == "node-2" {
				play.State = state
			}
		})
	}
	mend := on(kubelet.CrashLoop)
	addon := r.wait("PodsFailing", "on node node-2 is in CrashLoopBackOff")
	r.expect(addon, "1.0.0", "1.0.0", "Available", "Degraded", "Progressing")
	contains(t, addon.Status.Ready().Message, "container main of pod kube-system/crashing-")
	if r.Metric("plinth_addon_condition", "addon="+r.name, "condition=Degraded") != 1 {
		t.Error("the metric does not say Degraded")
	}
	if result := r.Plinth("addon", "list"); result.Code != 1 || !strings.Contains(result.Stdout, "node-2 is in CrashLoopBackOff") {
		t.Errorf("addon list: %s", result)
	}
	mend()
	r.expect(r.wait("Running", ""), "1.0.0", "1.0.0", "Available", "Ready")

	// No agent reports a pod that merely never gets ready.
	mend = on(kubelet.Unready)
	r.put(chart, "progressDeadlineSeconds: 1")
	r.expect(r.wait("DeadlineExceeded", "1 of 2 pods available"), "1.0.0", "1.0.0", "Available", "Degraded", "Progressing")
	mend()
	r.wait("Running", "")
}

// CD10: the API server refuses what it can, and nothing is frozen without a reason.
func TestAdmission(t *testing.T) {
	t.Parallel()
	r := newRig(t, "admitted")
	digest := `digest: "sha256:` + strings.Repeat("a", 64) + `"`
	chart := r.chart("1.0.0", daemon)
	r.install(chart, "images: {pullPolicy: Never}")
	for spec, want := range map[string]string{
		"":                                 "give either catalog or chart",
		"catalog: nmstate":                 "supported values",
		"chart: {configMap: a}":            "digest: Required",
		"chart: {configMap: a, digest: x}": "64 lower-case hex digits",
		"chart: {" + digest + "}":          "give one of oci, repository and configMap",
		"chart: {oci: 'oci://example.com/a:1.0', " + digest + "}":          "with no tag",
		"chart: {repository: 'https://me:pw@example.com', " + digest + "}": "with no password",
		"catalog: ovs, images: {pullPolicy: Sometimes}":                    "supported values",
		"catalog: ovs, images: {mirror: 'https://example.com'}":            "with no scheme",
		"catalog: ovs, namespace: elsewhere":                               "cannot move",
	} {
		if err := r.Testbed.Apply(t.Context(), r.manifest(spec)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
	r.install(chart, "images: {pullPolicy: Always}")
	for _, pod := range r.pods() {
		if policy := pod.Spec.Containers[0].ImagePullPolicy; policy != corev1.PullAlways {
			t.Errorf("%s pulls %s", pod.Name, policy)
		}
	}
}
