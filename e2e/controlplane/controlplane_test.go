package controlplane_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/controlplane"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestControlPlane(t *testing.T) {
	cp, err := controlplane.Start(t.Context(), controlplane.Options{Values: []string{"features: {addons: {enabled: false}}"}})
	must(t, err)
	t.Cleanup(cp.Stop)
	const forgedNode = `{apiVersion: v1, kind: Node, metadata: {name: forged, labels: {` + marks.Trusted + `: "true"}}}`

	t.Run("the chart acts from the first request", func(t *testing.T) {
		if err := cp.Apply(t.Context(), forgedNode); !apierrors.IsForbidden(err) {
			t.Errorf("a Node that labels itself trusted: got %v, want Forbidden", err)
		}
		must(t, cp.Client.List(t.Context(), &v1alpha1.NodeReportList{}))
	})

	t.Run("values override the default of every feature on", func(t *testing.T) {
		features := strings.Join(cp.Release().EnabledFeatures(), ",")
		if strings.Contains(features, "addons") || !strings.Contains(features, "vault") {
			t.Errorf("features %q: want vault and not addons", features)
		}
	})

	t.Run("a misspelt field is refused", func(t *testing.T) {
		if err := cp.Apply(t.Context(), `{apiVersion: v1, kind: ConfigMap, metadata: {name: typo}, date: {}}`); err == nil {
			t.Error("it was applied")
		}
	})

	t.Run("only stored writes count", func(t *testing.T) {
		const objects = `
{apiVersion: v1, kind: Node, metadata: {name: counted}}
---
# Only a comment.
---
{apiVersion: plinth.dev/v1alpha1, kind: TrustPolicy, metadata: {name: counted}, spec: {mode: Audit}}`
		since := cp.Revision()
		must(t, cp.Apply(t.Context(), objects))
		must(t, cp.Client.Patch(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "counted"}}, client.RawPatch("application/merge-patch+json", []byte("{}"))))
		must(t, cp.Delete(t.Context(), objects))
		writes, err := cp.WritesSince(t.Context(), since)
		must(t, err)
		want := controlplane.Writes{
			{Resource: "nodes", Name: "counted"}, {Resource: "trustpolicies", Name: "counted"},
			{Resource: "nodes", Name: "counted", Deleted: true}, {Resource: "trustpolicies", Name: "counted", Deleted: true},
		}
		if diff := cmp.Diff(want, writes.Without("leases", "services", "ipaddresses", "servicecidrs", "configmaps", "flowschemas")); diff != "" {
			t.Error(diff)
		}
	})

	t.Run("an upgrade deletes what the chart no longer has", func(t *testing.T) {
		roles := func() int {
			var list rbacv1.ClusterRoleList
			must(t, cp.Client.List(t.Context(), &list))
			return len(list.Items)
		}
		before := roles()
		must(t, cp.InstallChart(t.Context(), "features: {vault: {enabled: false}}"))
		if after := roles(); after >= before {
			t.Errorf("switching a feature off took the ClusterRoles from %d to %d", before, after)
		}
	})

	t.Run("a restart keeps the data and the policies", func(t *testing.T) {
		cp.StopAPIServer()
		if err := cp.Client.List(t.Context(), &corev1.NodeList{}); err == nil {
			t.Fatal("a stopped API server answered")
		}
		must(t, cp.StartAPIServer(t.Context()))
		if err := cp.Apply(t.Context(), forgedNode); !apierrors.IsForbidden(err) {
			t.Errorf("got %v, want Forbidden", err)
		}
	})
}
