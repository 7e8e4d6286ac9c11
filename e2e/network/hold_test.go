package network_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/pkg/baseline"
)

func newPod(namespace, name, node string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: corev1.PodSpec{
			NodeName: node, Containers: []corev1.Container{{Name: "app", Image: "app"}},
			Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		},
	}
}

// tenant returns a client that may do anything to namespaces and pods, and nothing to Plinth's kinds.
func (s *scene) tenant() client.Client {
	s.ApplyForTest(s.x(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: ID}, rules: [{apiGroups: [""], resources: [namespaces, pods, pods/status], verbs: ["*"]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: ID},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ID}, subjects: [{kind: User, name: ID}]}`))
	config, err := s.UserConfig(s.id)
	s.Must(err)
	tenant := s.ClientFor(config)
	s.Eventually("the tenant's rights", func() error { return tenant.List(s.Context(), &corev1.NamespaceList{}, client.Limit(1)) })
	return tenant
}

func TestPodsWaitForANewNamespacesBaselines(t *testing.T) {
	s := newScene(t)
	tryPod := func(namespace string) error {
		return s.Client.Create(t.Context(), newPod(s.x(namespace), "app", ""), client.DryRunAll)
	}
	s.namespaces("ID-old")
	s.tenantPolicy("ID-old", "plinth-ID", "")
	// Creation times have whole seconds, and this namespace must be older than the admission policy.
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
	s.baseline("ID", "MINE, "+denyIngress)
	s.reports("ID", "Failed", "ID-old")
	s.Must(s.InstallChart(t.Context(), "features: {networkBaselines: {holdNewNamespaces: true}}"))
	t.Cleanup(func() { s.Must(s.InstallChart(s.Context())) })
	s.Eventually("pods in an old namespace, though its baseline fails", func() error { return tryPod("ID-old") })
	s.Eventually("pods in a namespace with no baseline", func() error { return tryPod("default") })

	start := s.stopAggregator()
	s.namespaces("ID-new", "ID-taken")
	s.tenantPolicy("ID-taken", "plinth-ID", "")
	s.contains(fmt.Sprint(tryPod("ID-new")), "does not have its network baselines yet")

	var held, ready corev1.Namespace
	s.Get(s.x("ID-new"), &held)
	s.Get("default", &ready)
	tenant := s.tenant()
	held.Annotations = map[string]string{baseline.ReadyAnnotation: string(held.UID)}
	s.contains(fmt.Sprint(tenant.Update(t.Context(), &held)), "marks a namespace as ready")
	held.Annotations = ready.Annotations
	s.Must(tenant.Update(t.Context(), &held))
	s.contains(fmt.Sprint(tryPod("ID-new")), "does not have its network baselines yet")

	start()
	s.Eventually("pods in the new namespace", func() error { return tryPod("ID-new") })
	s.policy("ID-new/plinth-ID")
	s.reports("ID", "Failed", "1 of 3")
	s.contains(fmt.Sprint(tryPod("ID-taken")), "plinth explain namespace ID-taken")
	s.contains(s.Plinth("explain", "namespace", s.x("ID-taken")).Stdout, "pods are refused")
}
