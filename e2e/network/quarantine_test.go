package network_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	adminv1 "sigs.k8s.io/network-policy-api/apis/v1alpha1"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/quarantine"
	"plinth.dev/plinth/pkg/sampleboot"
)

// allowOwn limits only ingress, so that whatever is refused is refused at the receiving end.
const allowOwn = `policy: {ingress: [{from: [{podSelector: {}}]}]}`

// switchOn asks for quarantine, and for no eviction, until the test ends.
func (s *scene) switchOn() {
	s.Patch(testbed.PolicyName, &v1alpha1.TrustPolicy{}, `{spec: {quarantine: true, action: NoSchedule}}`)
	s.t.Cleanup(func() {
		s.Patch(testbed.PolicyName, &v1alpha1.TrustPolicy{}, `{spec: {quarantine: null, action: null}}`)
	})
}

// compromise makes a node Untrusted until restore, or the end of the test.
func (s *scene) compromise(name string) (restore func()) {
	s.t.Helper()
	node, restored := s.Node(name), false
	s.Must(node.Reboot(s.Context(), sampleboot.CmdlineChanged))
	s.WaitVerdict(name, v1alpha1.Untrusted)
	restore = func() {
		if !restored {
			restored = true
			s.Must(node.Reboot(s.Context(), sampleboot.Good))
			s.WaitVerdict(name, v1alpha1.Trusted)
		}
	}
	s.t.Cleanup(restore)
	return restore
}

// run creates a pod, which goes when the test ends.
func (s *scene) run(as client.Client, pod *corev1.Pod) {
	s.t.Helper()
	s.Must(as.Create(s.Context(), pod))
	s.t.Cleanup(func() { s.Must(client.IgnoreNotFound(s.Client.Delete(s.Context(), pod, client.GracePeriodSeconds(0)))) })
}

// labelled waits until just these pods of the cluster have the label.
func (s *scene) labelled(names ...string) {
	s.t.Helper()
	s.Eventually(fmt.Sprintf("the label to be on %v", names), func() error {
		var pods corev1.PodList
		s.Must(s.Client.List(s.Context(), &pods, client.HasLabels{quarantine.Label}))
		var got []string
		for _, pod := range pods.Items {
			got = append(got, pod.Name)
		}
		if !slices.Equal(got, names) {
			return fmt.Errorf("it is on %v", got)
		}
		return nil
	})
}

// reaches gives the evaluator the scene's namespace as the cluster has it now, and asks about two of its pods.
func (s *scene) reaches(e *evaluator, from, to string, more ...runtime.Object) bool {
	s.t.Helper()
	source, target := s.WaitPod(s.id+"/"+from, corev1.PodRunning), s.WaitPod(s.id+"/"+to, corev1.PodRunning)
	var namespace corev1.Namespace
	var policies networkingv1.NetworkPolicyList
	s.Get(s.id, &namespace)
	s.Must(s.Client.List(s.Context(), &policies, client.InNamespace(s.id)))
	objects, err := meta.ExtractList(&policies)
	s.Must(err)
	s.Must(e.load(slices.Concat(objects, more, []runtime.Object{&namespace, source, target})...))
	return e.allows(source.Status.PodIP, target.Status.PodIP, corev1.ProtocolTCP, 443)
}

func (s *scene) assessment(node string) quarantine.Assessment {
	s.t.Helper()
	var account struct {
		Features struct {
			Quarantine struct {
				Data struct{ Nodes []quarantine.Assessment }
			}
		}
	}
	result := s.Plinth("explain", "node", node, "-o", "json")
	s.Must(json.Unmarshal([]byte(result.Stdout), &account))
	if len(account.Features.Quarantine.Data.Nodes) != 1 {
		s.t.Fatalf("no assessment in %s", result)
	}
	return account.Features.Quarantine.Data.Nodes[0]
}

// condition waits until the ClusterConfig's condition has the reason, or is absent if that is "".
func (s *scene) condition(reason string) {
	s.t.Helper()
	s.Eventually("the condition to say "+reason, func() error {
		var config v1alpha1.ClusterConfig
		s.Get("cluster", &config)
		if c := meta.FindStatusCondition(config.Status.Conditions, quarantine.Condition); c == nil && reason != "" || c != nil && c.Reason != reason {
			return fmt.Errorf("it is %+v", c)
		}
		return nil
	})
}

func TestQuarantineThroughBaselines(t *testing.T) {
	s, e := newScene(t), newEvaluator(t)
	s.namespaces("ID")
	s.baseline("ID", "MINE, "+allowOwn)
	s.has("ID", "plinth-ID")
	s.switchOn()
	s.Eventually("the baseline to exclude the label", func() error {
		if policy := s.policy("ID/plinth-ID"); !strings.Contains(policy.Spec.String(), quarantine.Label) {
			return errors.New("not yet")
		}
		return nil
	})
	host := newPod(s.id, "host", "node-2")
	host.Spec.HostNetwork = true
	for _, pod := range []*corev1.Pod{newPod(s.id, "healthy", "node-1"), newPod(s.id, "suspect", "node-2"), newPod(s.id, "third", "node-3"), host} {
		s.run(s.Client, pod)
	}
	equal(t, "traffic before", s.reaches(e, "suspect", "healthy"), true)

	since := s.Revision()
	restore := s.compromise("node-2")
	s.labelled("suspect")
	equal(t, "traffic from the quarantined pod", s.reaches(e, "suspect", "healthy"), false)
	equal(t, "traffic between healthy pods", s.reaches(e, "third", "healthy"), true)

	t.Run("pods that arrive later are labelled, mirror pods too", func(t *testing.T) {
		s := &scene{shared.For(t), t, s.id}
		mirror := newPod(s.id, "mirror", "node-2")
		node, err := s.Node("node-2").Object(t.Context())
		s.Must(err)
		mirror.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "hash"}
		mirror.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID, Controller: new(true)}}
		s.run(s.AsKubelet("node-2"), mirror)
		s.run(s.Client, newPod(s.id, "late", "node-2"))
		s.labelled("late", "mirror", "suspect")
	})

	t.Run("a node's pods do not have the cluster's policies listed", func(t *testing.T) {
		s := &scene{shared.For(t), t, s.id}
		began, before := time.Now(), s.requests("networkpolicies", "LIST")
		for i := range 4 {
			pod := newPod(s.id, fmt.Sprint("churn-", i), "node-2")
			pod.Spec.HostNetwork = true
			s.run(s.Client, pod)
			s.Eventually("the condition to name "+pod.Name, func() error {
				var config v1alpha1.ClusterConfig
				s.Get("cluster", &config)
				if c := meta.FindStatusCondition(config.Status.Conditions, quarantine.Condition); c == nil || !strings.Contains(c.Message, pod.Name) {
					return fmt.Errorf("it is %+v", c)
				}
				return nil
			})
			s.Must(s.Client.Delete(t.Context(), pod, client.GracePeriodSeconds(0)))
		}
		// One list may be left over from the start of the quarantine, and one is due every 15 s.
		if lists, took := s.requests("networkpolicies", "LIST")-before, time.Since(began); lists > 2+took.Seconds()/15 {
			t.Errorf("they were listed %v times in %v", lists, took)
		}
	})

	t.Run("only the aggregator sets the label", func(t *testing.T) {
		s := &scene{shared.For(t), t, s.id}
		label := func(value string) client.Patch {
			return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"labels":{%q:%s}}}`, quarantine.Label, value))
		}
		tenant, born := s.tenant(), newPod(s.id, "born", "node-1")
		born.Labels = map[string]string{quarantine.Label: "true"}
		for _, err := range []error{
			tenant.Patch(t.Context(), newPod(s.id, "suspect", ""), label("null")),
			tenant.Patch(t.Context(), newPod(s.id, "suspect", ""), label(`"false"`)),
			tenant.Status().Patch(t.Context(), newPod(s.id, "suspect", ""), label("null")),
			tenant.Create(t.Context(), born),
			s.Client.Patch(t.Context(), newPod(s.id, "healthy", ""), label(`"true"`)),
		} {
			s.contains(fmt.Sprint(err), "only the Plinth aggregator")
		}
		s.contains(fmt.Sprint(s.AsKubelet("node-2").Status().Patch(t.Context(), newPod(s.id, "suspect", ""), label("null"))), "forbidden")
		s.Must(tenant.Patch(t.Context(), newPod(s.id, "suspect", ""), client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"other":"label"}}}`))))

		token, err := s.Token(t.Context(), testbed.Namespace, "plinth-aggregator", "")
		s.Must(err)
		image := client.RawPatch(types.StrategicMergePatchType, []byte(`{"spec":{"containers":[{"name":"app","image":"other"}]}}`))
		s.contains(fmt.Sprint(s.ClientFor(s.TokenConfig(token)).Patch(t.Context(), newPod(s.id, "healthy", ""), image)), "not change its spec")

		// An admin may take it off, and a running aggregator puts it back.
		lifted, err := quarantine.Lift(t.Context(), s.Clientset, func(string) bool { return true })
		s.Must(err)
		equal(t, "some were lifted", lifted > 0, true)
		s.labelled("suspect")
	})

	t.Run("a node over the budget is not quarantined", func(t *testing.T) {
		s := &scene{shared.For(t), t, s.id}
		s.compromise("node-3")
		equal(t, "withdrawal", s.WaitVerdict("node-3", v1alpha1.Untrusted).Status.Enforcement.Withdrawal, v1alpha1.WithdrawalOverBudget)
		s.restartAggregator()
		s.run(s.Client, newPod(s.id, "witness", "node-2"))
		s.labelled("suspect", "witness")
	})
	writes, err := s.WritesSince(t.Context(), since)
	s.Must(err)
	equal(t, "policies rewritten during the incident", writes.Count()["networkpolicies"], 0)

	s.tenantPolicy("ID", "door", "ingress: [{}]")
	equal(t, "traffic through a tenant's policy", s.reaches(e, "suspect", "healthy"), true)
	a := s.assessment("node-2")
	equal(t, "isolation", a.Isolation, quarantine.Partial)
	for name, named := range map[string]bool{"NetworkPolicy ID/door": true, "NetworkPolicy ID/plinth-ID": false} {
		equal(t, name+" escapes", slices.Contains(a.Policies, s.x(name)), named)
	}
	equal(t, "the host-network pod escapes", slices.Contains(a.HostNetwork, s.x("ID/host")), true)
	equal(t, "default is open, the scene's is not", []bool{slices.Contains(a.OpenNamespaces, "default"), slices.Contains(a.OpenNamespaces, s.id)}, []bool{true, false})
	s.condition("Partial")
	s.event("node-2", "Quarantined", "ID/host")
	s.contains(s.Plinth("status").Stdout, "Quarantine", "Partial")
	s.Must(s.Client.Delete(t.Context(), s.policy("ID/door")))

	// Trust returns to a leader that did not see it lost.
	start := s.stopAggregator()
	s.Must(s.Node("node-2").Reboot(t.Context(), sampleboot.Good))
	start()
	restore()
	s.labelled()
	s.condition("")
	equal(t, "traffic after", s.reaches(e, "suspect", "healthy"), true)
}

// The project's last release has no definition of its older kind. The policy is read back strictly into that kind's Go type.
const adminPolicies = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: adminnetworkpolicies.policy.networking.k8s.io, annotations: {api-approved.kubernetes.io: "unapproved, for a test"}}
spec:
  group: policy.networking.k8s.io
  scope: Cluster
  names: {kind: AdminNetworkPolicy, plural: adminnetworkpolicies}
  versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`

func TestQuarantineThroughAClusterWideDeny(t *testing.T) {
	s, e := newScene(t), newEvaluator(t)
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/network-policy-api").Output()
	s.Must(err)
	clusterPolicies, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(module)), "config/crd/standard/policy.networking.k8s.io_clusternetworkpolicies.yaml"))
	s.Must(err)
	s.ApplyForTest(string(clusterPolicies) + "\n---\n" + adminPolicies)
	s.namespaces("ID")
	s.tenantPolicy("ID", "door", "ingress: [{}]")
	s.run(s.Client, newPod(s.id, "healthy", "node-1"))
	s.run(s.Client, newPod(s.id, "suspect", "node-2"))
	s.run(s.Client, newPod(s.id, "third", "node-3"))
	s.switchOn()
	restore := s.compromise("node-2")
	s.labelled("suspect")

	stored := map[string]*unstructured.Unstructured{}
	for kind, version := range map[string]string{"AdminNetworkPolicy": "v1alpha1", "ClusterNetworkPolicy": "v1alpha2"} {
		stored[kind] = &unstructured.Unstructured{Object: map[string]any{"apiVersion": "policy.networking.k8s.io/" + version, "kind": kind}}
		s.Eventually("the "+kind, func() error { return s.Client.Get(t.Context(), testbed.Key(quarantine.DenyName), stored[kind]) })
	}
	var deny adminv1.AdminNetworkPolicy
	s.Must(runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(stored["AdminNetworkPolicy"].Object, &deny, true))
	equal(t, "traffic to the quarantined pod", s.reaches(e, "healthy", "suspect", &deny), false)
	// Its kubelet can give the pod any address, such as another node's or the API server's.
	var own, tenants corev1.Namespace
	s.Get(testbed.Namespace, &own)
	s.Get(s.id, &tenants)
	const claimed, serving = "192.0.2.1", "192.0.2.2"
	impostor, aggregator := s.WaitPod(s.id+"/suspect", corev1.PodRunning), newPod(testbed.Namespace, "aggregator", "node-1")
	impostor.Status.PodIP, impostor.Status.PodIPs = claimed, []corev1.PodIP{{IP: claimed}}
	aggregator.Status = corev1.PodStatus{Phase: corev1.PodRunning, PodIP: serving, PodIPs: []corev1.PodIP{{IP: serving}}}
	s.Must(e.load(&own, &tenants, impostor, aggregator, &deny))
	equal(t, "traffic from the claimed address to the aggregator", e.allows(claimed, serving, corev1.ProtocolTCP, 443), true)
	equal(t, "traffic from the aggregator to the claimed address", e.allows(serving, claimed, corev1.ProtocolTCP, 443), true)

	// The quarantined node would not apply the egress rules.
	deny.Spec.Egress = nil
	equal(t, "traffic from the quarantined pod, despite the tenant's policy", s.reaches(e, "suspect", "healthy", &deny), false)
	equal(t, "traffic between healthy pods", s.reaches(e, "third", "healthy", &deny), true)
	a := s.assessment("node-2")
	equal(t, "isolation", a.Isolation, quarantine.Full)
	equal(t, "denies", len(a.Deny), 2)
	s.condition("Full")

	s.ApplyForTest(s.x(`{apiVersion: policy.networking.k8s.io/v1alpha2, kind: ClusterNetworkPolicy, metadata: {name: ID},
 spec: {tier: Admin, priority: 0, subject: {namespaces: {}}, ingress: [{action: Accept, from: [{namespaces: {}}]}]}}`))
	a = s.assessment("node-2")
	equal(t, "isolation beside a rival", a.Isolation, quarantine.Partial)
	equal(t, "what escapes", a.Policies, []string{s.x("ClusterNetworkPolicy ID")})

	restore()
	s.labelled()
	equal(t, "traffic after", s.reaches(e, "suspect", "healthy", &deny), true)
	s.Patch(testbed.PolicyName, &v1alpha1.TrustPolicy{}, `{spec: {quarantine: null}}`)
	for _, policy := range stored {
		s.WaitGone(quarantine.DenyName, policy)
	}
}
