package cli_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/e2e/controlplane"
	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/preflight"
)

func expectLevels(t *testing.T, result testbed.Result, want map[string]preflight.Level) {
	t.Helper()
	got := map[string]preflight.Level{}
	for _, check := range decode[preflight.Report](t, result).Checks {
		if _, wanted := want[check.Name]; wanted {
			got[check.Name] = check.Level
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s\n%s", diff, result)
	}
}

func coreDNS(tolerations string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: coredns, namespace: kube-system}, spec: {replicas: 0,
  selector: {matchLabels: {app: dns}}, template: {metadata: {labels: {app: dns}}, spec: {tolerations: [%s], containers: [{name: dns, image: coredns}]}}}}`, tolerations)
}

func TestPreflightOfAnInstallation(t *testing.T) {
	bed := shared.For(t)
	expect(t, bed.Plinth("preflight"), 0, "kubectl label node NODE "+marks.Aggregator+"=true")
	bed.Patch("node-1", &corev1.Node{}, fmt.Sprintf(`metadata: {labels: {%s: "true"}}`, marks.Aggregator))
	defer bed.Patch("node-1", &corev1.Node{}, fmt.Sprintf(`metadata: {labels: {%s: null}}`, marks.Aggregator))
	expectLevels(t, bed.Plinth("preflight", "-o", "json"), map[string]preflight.Level{
		"Kubernetes version": preflight.Pass, "NodeRestriction": preflight.Pass, "Pod Security": preflight.Pass,
		"Admission policies": preflight.Pass, "Taint on new nodes": preflight.Pass, "Webhooks": preflight.Pass,
		"Aggregator placement": preflight.Pass, "Cold start": preflight.Pass,
	})

	// The toleration that it prints is the one that mends it.
	const toleration = "{key: plinth.dev/unverified, operator: Exists, effect: NoSchedule}"
	bed.ApplyForTest(coreDNS(""))
	expect(t, bed.Plinth("preflight"), 1, "Deployment kube-system/coredns (DNS) does not tolerate", toleration)
	bed.Apply(coreDNS(toleration))
	expect(t, bed.Plinth("preflight"), 0)
	expect(t, bed.Plinth("preflight", "--unverified-taint", "example.com/new"), 1, "{key: example.com/new")
}

func TestPreflightOfAWeakCluster(t *testing.T) {
	plane, err := controlplane.Start(t.Context(), controlplane.Options{
		NoChart: true, NoMutatingAdmissionPolicy: true, APIServerFlags: []string{"--enable-admission-plugins=NamespaceLifecycle"},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(plane.Stop)
	bed := shared.For(t)
	plinth := func(args ...string) testbed.Result {
		return bed.Plinth(append(args, "--kubeconfig", plane.Kubeconfig)...)
	}

	expect(t, plinth("status"), 2, "install Plinth's chart")
	expect(t, plinth("preflight"), 1, "a kubelet can lift its own taints", "not installed yet", "--register-with-taints=plinth.dev/unverified:NoSchedule")

	// Taints can outlast an installation.
	bed.Must(plane.Apply(t.Context(), `{apiVersion: v1, kind: Node, metadata: {name: left}, spec: {taints: [{key: plinth.dev/unverified, effect: NoSchedule}]}}`))
	expect(t, plinth("release", "--all", "--yes"), 0, "Assuming the taints", "Released: left")

	bed.Must(plane.InstallChart(t.Context()))
	bed.Must(plane.Client.Delete(t.Context(), &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: metav1.ObjectMeta{Name: "plinth-trust-labels"}}))
	bed.Must(plane.Apply(t.Context(), coreDNS("{operator: Exists}")+`
---
{apiVersion: v1, kind: Namespace, metadata: {name: kube-system, labels: {plinth.dev/require-trusted: "true"}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: plinth-system, labels: {pod-security.kubernetes.io/enforce: baseline}}}`))
	expect(t, plinth("preflight"), 1, "a kubelet can lift its own taints", "plinth-trust-labels has no binding", "no caBundle",
		"is in a namespace that requires trust", "enforces the level baseline")
	expect(t, plinth("status"), 1, "The aggregator is down", "1 Pending")
}
