package network_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/baseline"
)

func TestEveryInputTakesEffectAtOnce(t *testing.T) {
	s := newScene(t)
	s.namespaces("ID-a", "ID-b")
	s.baseline("ID", "MINE, "+denyIngress)
	s.namespaces("ID-later")
	for _, namespace := range []string{"ID-a", "ID-b", "ID-later"} {
		s.has(namespace, "plinth-ID")
	}
	s.has("default")
	s.reports("ID", "Applied", "3 of 3")

	s.Apply(s.manifest("ID", "MINE, preset: dns-only, excludeNamespaces: [ID-b], excludeSelector: {matchLabels: {exempt: 'yes'}}"))
	s.reports("ID", "Applied", "2 of 2")
	s.has("ID-b")
	equal(t, "policy types", len(s.policy("ID-a/plinth-ID").Spec.PolicyTypes), 2)

	s.Patch(s.x("ID-later"), &corev1.Namespace{}, `{metadata: {labels: {exempt: "yes"}}}`)
	s.has("ID-later")
	s.Patch(s.x("ID-later"), &corev1.Namespace{}, `{metadata: {labels: {exempt: null}}}`)
	s.has("ID-later", "plinth-ID")

	s.configure("{excludeNamespaces: [ID-later], dns: {port: 5353}}")
	s.has("ID-later")
	s.reports("ID", "Applied", "1 of 1")
	equal(t, "the DNS port", s.policy("ID-a/plinth-ID").Spec.Egress[0].Ports[0].Port.IntValue(), 5353)

	s.Delete(s.manifest("ID", ""))
	s.WaitGone(s.id, &v1alpha1.NetworkBaseline{})
	equal(t, "the policy is gone with it", apierrors.IsNotFound(s.Client.Get(t.Context(), testbed.Key(s.x("ID-a/plinth-ID")), &networkingv1.NetworkPolicy{})), true)
}

func TestSystemNamespacesAreLeftAlone(t *testing.T) {
	s := newScene(t)
	s.baseline("ID", "namespaceSelector: {matchExpressions: [{key: scene, operator: DoesNotExist}]}, "+denyIngress)
	s.reports("ID", "Applied", "")
	s.has("default", "plinth-ID")
	s.has("kube-system")
	s.configure("{includeKubeSystem: true}")
	s.has("kube-system", "plinth-ID")
	s.has(testbed.Namespace)
}

func TestDriftAndDeletionAreRepaired(t *testing.T) {
	s := newScene(t)
	s.namespaces("ID")
	s.baseline("ID", "MINE, "+denyIngress)
	s.has("ID", "plinth-ID")
	want := s.policy("ID/plinth-ID").Spec
	repaired := func() {
		s.Eventually("the repair", func() error {
			s.has("ID", "plinth-ID")
			if got := s.policy("ID/plinth-ID").Spec; got.String() != want.String() {
				return fmt.Errorf("the spec is %v", &got)
			}
			return nil
		})
	}
	s.Patch(s.x("ID/plinth-ID"), &networkingv1.NetworkPolicy{}, `{metadata: {labels: {cost: shop}}, spec: {ingress: [{}], podSelector: {matchLabels: {a: b}}}}`)
	repaired()
	equal(t, "another's label", s.policy("ID/plinth-ID").Labels["cost"], "shop")

	s.Must(s.Client.Delete(t.Context(), s.policy("ID/plinth-ID")))
	repaired()

	s.Patch(s.x("ID/plinth-ID"), &networkingv1.NetworkPolicy{}, `{metadata: {finalizers: [example.com/stuck]}}`)
	s.Must(s.Client.Delete(t.Context(), s.policy("ID/plinth-ID")))
	s.reports("ID", "Failed", "remove its finalizers")
	s.Patch(s.x("ID/plinth-ID"), &networkingv1.NetworkPolicy{}, `{metadata: {finalizers: null}}`)
	s.reports("ID", "Applied", "1 of 1")

	start := s.stopAggregator()
	s.Patch(s.x("ID/plinth-ID"), &networkingv1.NetworkPolicy{}, `{metadata: {labels: null, annotations: null}, spec: {ingress: [{}]}}`)
	start()
	repaired()
}

func TestATenantsPolicyIsNeverTouched(t *testing.T) {
	s := newScene(t)
	s.namespaces("ID-taken", "ID-free")
	s.tenantPolicy("ID-taken", "plinth-ID", "ingress: [{}]")
	s.baseline("ID", "MINE, "+denyIngress)
	s.reports("ID", "Failed", "1 of 2 namespaces have plinth-ID; ID-taken: NetworkPolicy ID-taken/plinth-ID: an object of that name exists")
	s.event("ID-taken", "BaselineNameTaken", "plinth-ID")
	equal(t, "the tenant's rules", len(s.policy("ID-taken/plinth-ID").Spec.Ingress), 1)
	result := s.Plinth("explain", "namespace", s.x("ID-taken"))
	equal(t, "exit code", result.Code, 1)
	s.contains(result.Stdout, "NameTaken")

	for _, key := range []string{"ID-free/copy", "default/plinth-ID"} {
		duplicate := s.policy("ID-free/plinth-ID")
		duplicate.Namespace, duplicate.Name, _ = strings.Cut(s.x(key), "/")
		duplicate.ResourceVersion = ""
		s.Must(s.Client.Create(t.Context(), duplicate))
		t.Cleanup(func() { s.Must(s.Client.Delete(s.Context(), duplicate)) })
	}
	s.Delete(s.manifest("ID", ""))
	s.WaitGone(s.id, &v1alpha1.NetworkBaseline{})
	s.has("ID-taken", "plinth-ID")
	s.has("ID-free", "copy")
	s.has("default", "plinth-ID")

	s.Apply(s.manifest("ID", "MINE, "+denyIngress))
	s.reports("ID", "Failed", "ID-taken")
	s.Must(s.Client.Delete(t.Context(), s.policy("ID-taken/plinth-ID")))
	s.reports("ID", "Applied", "2 of 2")
}

func TestANamespaceChoosesAmongWhatIsOffered(t *testing.T) {
	s := newScene(t)
	s.namespaces("ID")
	s.baseline("ID-default", "MINE, preset: dns-only")
	s.baseline("ID-floor", "MINE, required: true, "+denyIngress)
	s.baseline("ID-offer", "offered: true, preset: own-namespace")
	s.has("ID", "plinth-ID-default", "plinth-ID-floor")

	s.choose("ID", "ID-ofer")
	s.event("ID", "UnknownBaseline", `"ID-ofer" is not a baseline on offer; choose among ID-offer`)
	s.has("ID", "plinth-ID-default", "plinth-ID-floor")

	s.choose("ID", `" ID-offer ;"`)
	s.has("ID", "plinth-ID-floor", "plinth-ID-offer")

	// A mistake keeps the choice before it: across a restart, and against deletion.
	s.choose("ID", "ID-default")
	s.event("ID", "UnknownBaseline", `"ID-default" is not a baseline on offer`)
	s.restartAggregator()
	s.Patch(s.x("ID/plinth-ID-offer"), &networkingv1.NetworkPolicy{}, `{spec: {ingress: null}}`)
	s.Eventually("the repair", func() error {
		if len(s.policy("ID/plinth-ID-offer").Spec.Ingress) == 0 {
			return errors.New("not yet")
		}
		return nil
	})
	s.Must(s.Client.Delete(t.Context(), s.policy("ID/plinth-ID-offer")))
	s.has("ID", "plinth-ID-floor", "plinth-ID-offer")
	result := s.Plinth("explain", "namespace", s.id)
	equal(t, "exit code", result.Code, 1)
	s.contains(result.Stdout, "is ignored", "the namespace chose it")

	s.choose("ID", "ID-offer")
	s.configure("{enforce: true}")
	s.has("ID", "plinth-ID-default", "plinth-ID-floor")
}

func TestAnInvalidEditKeepsTheLastValidSpec(t *testing.T) {
	s := newScene(t)
	const invalid = "MINE, policy: {ingress: [{from: [{ipBlock: {cidr: 10.0.0.0/33}}]}]}"
	s.namespaces("ID-old")
	s.baseline("ID", "MINE, preset: dns-only")
	s.reports("ID", "Applied", "1 of 1")
	s.Apply(s.manifest("ID", invalid))
	s.reports("ID", "Invalid", "spec.policy.ingress[0].from[0].ipBlock.cidr")
	s.restartAggregator()
	s.namespaces("ID-new")
	s.has("ID-new", "plinth-ID")
	equal(t, "the new namespace's spec", s.policy("ID-new/plinth-ID").Spec, s.policy("ID-old/plinth-ID").Spec)

	// Nor does a baseline go while its successor has never been valid.
	s.baseline("ID-next", invalid)
	s.reports("ID-next", "Invalid", "cidr")
	s.Delete(s.manifest("ID", ""))
	s.reports("ID", "Deleting", v1alpha1.AbandonAnnotation)
	s.has("ID-old", "plinth-ID")
	s.Apply(s.manifest("ID-next", "MINE, "+denyIngress))
	s.has("ID-old", "plinth-ID-next")
}

func TestTheAPIServerRefusesWhatMakesNoSense(t *testing.T) {
	s := newScene(t)
	for manifest, want := range map[string]string{
		s.manifest("ID", "MINE"):                                      "either policy or preset",
		s.manifest("ID", "MINE, preset: dns-only, "+denyIngress):      "either policy or preset",
		s.manifest("ID", "preset: dns-only"):                          "give a namespaceSelector",
		s.manifest("ID", "MINE, preset: dns"):                         "dns-only",
		s.manifest(strings.Repeat("a", 64), "MINE, preset: dns-only"): "at most 63",
	} {
		s.contains(fmt.Sprint(s.Testbed.Apply(t.Context(), manifest)), want)
	}
}

func TestOneNamespacesTroubleIsItsOwn(t *testing.T) {
	s := newScene(t)
	s.namespaces("ID-refusing", "ID-fine", "ID-going")
	s.Apply(s.x(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: ID-going, name: stuck, finalizers: [example.com/stuck]}}`))
	s.Delete(s.x(`{apiVersion: v1, kind: Namespace, metadata: {name: ID-going}}`))
	defer s.Patch(s.x("ID-going/stuck"), &corev1.ConfigMap{}, `{metadata: {finalizers: null}}`)
	allow := s.refuse("ID-refusing", "CREATE")
	s.baseline("ID", "MINE, "+denyIngress)
	status := s.reports("ID", "Failed", "not today").Status.Namespaces
	equal(t, "targets, ready and failed", []int32{status.Targets, status.Ready, status.Failed}, []int32{2, 1, 1})
	equal(t, "the failure", status.Failures[0].Target, s.x("ID-refusing"))
	allow()
	s.reports("ID", "Applied", "2 of 2")
}

func TestARefusedDeleteBlocksUntilAbandonedAndIsRetriedAfter(t *testing.T) {
	s := newScene(t)
	s.namespaces("ID")
	s.baseline("ID", "MINE, "+denyIngress)
	s.reports("ID", "Applied", "1 of 1")
	allow := s.refuse("ID", "DELETE")
	s.Delete(s.manifest("ID", ""))
	s.reports("ID", "Deleting", "NetworkPolicy ID/plinth-ID")
	s.Patch(s.id, &v1alpha1.NetworkBaseline{}, `{metadata: {annotations: {`+v1alpha1.AbandonAnnotation+`: "true"}}}`)
	s.WaitGone(s.id, &v1alpha1.NetworkBaseline{})
	s.event("ID", "Abandoned", "NetworkPolicy ID/plinth-ID")
	allow()
	s.has("ID")
}

func TestASteadyStateWritesNothing(t *testing.T) {
	s := newScene(t)
	s.namespaces("ID")
	s.baseline("ID-defaults", "MINE, policy: {ingress: [], egress: [{to: [], ports: [{port: 443}]}], podSelector: {matchLabels: {}}}")
	for _, preset := range []string{"block-metadata", "no-internet", "own-namespace", "dns-only"} {
		s.baseline("ID-"+preset, "MINE, preset: "+preset)
		s.reports("ID-"+preset, "Applied", "1 of 1")
	}
	s.reports("ID-defaults", "Applied", "1 of 1")
	requests := func() float64 { return s.requests("networkpolicies|networkbaselines", "POST|PUT|PATCH|APPLY|DELETE") }
	s.WaitQuiet(500 * time.Millisecond)
	before := requests()
	s.restartAggregator()
	s.counted(5)
	s.WaitQuiet(time.Second)
	equal(t, "requests to write", requests()-before, 0)
	equal(t, "there were some before", before > 0, true)
}

func TestWorkThatWaitsIsNotStored(t *testing.T) {
	s := newScene(t)
	const namespaces, edits = 40, 5
	s.Must(inParallel(namespaces, func(i int) error {
		return s.CreateNamespace(t.Context(), fmt.Sprint(s.id, "-", i), map[string]string{"scene": s.id})
	}))
	s.refuse("ID-0", "CREATE")
	s.WaitQuiet(500 * time.Millisecond)
	since := s.Revision()
	s.baseline("ID", "MINE, "+denyIngress)
	for port := range edits {
		s.Apply(s.manifest("ID", fmt.Sprintf("MINE, policy: {ingress: [{ports: [{port: %d}]}]}", port+1)))
	}
	s.reports("ID", "Failed", "39 of 40")

	writes, err := s.WritesSince(t.Context(), since)
	s.Must(err)
	stored := map[string]bool{}
	for _, write := range writes {
		// Leases are renewed, and what earlier tests made may still be going.
		if !write.Deleted && write.Resource != "leases" && (write.Resource != "networkpolicies" || !strings.HasSuffix(write.Name, "/plinth-"+s.id)) {
			stored[write.Resource+" "+write.Name] = true
		}
	}
	if !stored["networkbaselines "+s.id] || len(stored) >= namespaces/2 {
		t.Errorf("besides the policies, want the baseline and nothing for each namespace or retry; got %v", stored)
	}
}

func TestAKillInTheMiddleLeavesNoOrphanAndNoNamespaceOpen(t *testing.T) {
	s := newScene(t)
	const namespaces = 100
	s.Must(inParallel(namespaces, func(i int) error {
		return s.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(s.id, "-", i), Labels: map[string]string{"scene": s.id}}})
	}))
	s.baseline("ID-0", "MINE, "+denyIngress)
	s.reports("ID-0", "Applied", "100 of 100")
	since := s.Revision()

	// Each round replaces the baseline while the aggregator is down, and kills it at its first such write.
	for round, killAt := range []string{"ADDED", "DELETED", ""} {
		start := s.stopAggregator()
		s.Delete(s.manifest(fmt.Sprint("ID-", round), ""))
		s.baseline(fmt.Sprint("ID-", round+1), "MINE, "+denyIngress)
		var list networkingv1.NetworkPolicyList
		s.Must(s.Client.List(t.Context(), &list, client.Limit(1)))
		watch, err := s.Clientset.NetworkingV1().NetworkPolicies("").Watch(t.Context(), metav1.ListOptions{ResourceVersion: list.ResourceVersion, TimeoutSeconds: new(int64(60))})
		s.Must(err)
		defer watch.Stop()
		if killAt == "" {
			start()
			break
		}
		started := make(chan struct{})
		go func() { _ = s.Aggregator.Start(t.Context()); close(started) }() // The kill may come before it has finished.
		for event := range watch.ResultChan() {
			if string(event.Type) == killAt {
				break
			}
		}
		s.Aggregator.Kill()
		<-started
	}
	s.reports("ID-3", "Applied", "100 of 100")
	for round := range 3 {
		s.WaitGone(s.x(fmt.Sprint("ID-", round)), &v1alpha1.NetworkBaseline{})
	}

	writes, err := s.WritesSince(t.Context(), since)
	s.Must(err)
	policies := map[string]map[string]bool{}
	for _, write := range writes {
		namespace, name, _ := strings.Cut(write.Name, "/")
		if write.Resource != "networkpolicies" || !strings.HasPrefix(namespace, s.id) {
			continue
		}
		if policies[namespace] == nil {
			policies[namespace] = map[string]bool{s.x("plinth-ID-0"): true}
		}
		if policies[namespace][name] = true; write.Deleted {
			delete(policies[namespace], name)
		}
		if len(policies[namespace]) == 0 {
			t.Errorf("%s was open after %s was deleted", namespace, name)
		}
	}
	equal(t, "namespaces", len(policies), namespaces)
	for namespace, left := range policies {
		equal(t, "the policies of "+namespace, left, map[string]bool{s.x("plinth-ID-3"): true})
	}
}

func TestExplainNamesWhatWidensABaseline(t *testing.T) {
	s := newScene(t)
	s.namespaces("ID")
	s.baseline("ID-strict", "MINE, preset: own-namespace")
	s.baseline("ID-loose", "MINE, preset: block-metadata")
	s.tenantPolicy("ID", "door", "ingress: [{ports: [{port: 8080}]}]")
	s.tenantPolicy("ID", "harmless", "ingress: [{from: [{podSelector: {matchLabels: {app: web}}}]}]")
	s.reports("ID-strict", "Applied", "1 of 1")
	s.reports("ID-loose", "Applied", "1 of 1")

	var explanation baseline.Explanation
	s.Must(json.Unmarshal([]byte(s.MustPlinth("explain", "namespace", s.id, "-o", "json")), &explanation))
	widened := map[string][]string{}
	for _, b := range explanation.Baselines {
		for _, w := range b.WidenedBy {
			widened[b.Name] = append(widened[b.Name], w.Policy)
		}
	}
	equal(t, "widened", widened, map[string][]string{s.x("ID-strict"): {"door", s.x("plinth-ID-loose")}})
	s.contains(s.MustPlinth("explain", "namespace", s.id), "tenant's NetworkPolicy door", "ingress from anywhere on TCP 8080", "the baseline ID-loose")
	s.contains(s.Plinth("status").Stdout, "ID-strict", "1 of 1 namespaces")
	s.contains(s.MustPlinth("explain", "namespace", "kube-system"), "excluded")
	equal(t, "exit code for no such namespace", s.Plinth("explain", "namespace", "nowhere").Code, 2)
}
