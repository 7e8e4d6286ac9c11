// Package network_test runs baselines and quarantine on a testbed.
package network_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/baseline"
)

var shared = testbed.Shared{Options: testbed.Options{Nodes: testbed.Nodes(3)}}

func TestMain(m *testing.M) { shared.Main(m) }

const denyIngress = `policy: {podSelector: {}, policyTypes: [Ingress]}`

// scene gives one test names of its own: ID stands for its id in every name and manifest, and MINE for a
// selector of its namespaces.
type scene struct {
	*testbed.Test
	t  testing.TB
	id string
}

func newScene(t testing.TB) *scene { return &scene{shared.For(t), t, "t" + rand.String(5)} }

func (s *scene) x(text string) string {
	return strings.NewReplacer("MINE", "namespaceSelector: {matchLabels: {scene: "+s.id+"}}", "ID", s.id).Replace(text)
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func (s *scene) contains(text string, wants ...string) {
	s.t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, s.x(want)) {
			s.t.Fatalf("%q is missing from:\n%s", s.x(want), text)
		}
	}
}

func (s *scene) namespaces(names ...string) {
	s.t.Helper()
	for _, name := range names {
		s.Must(s.CreateNamespace(s.t.Context(), s.x(name), map[string]string{"scene": s.id}))
	}
}

func (s *scene) manifest(name, spec string) string {
	return s.x(fmt.Sprintf("{apiVersion: plinth.dev/v1alpha1, kind: NetworkBaseline, metadata: {name: %s}, spec: {%s}}", name, spec))
}

// baseline applies a baseline, which goes when the test ends.
func (s *scene) baseline(name, spec string) {
	s.t.Helper()
	s.Apply(s.manifest(name, spec))
	s.t.Cleanup(func() {
		s.Delete(s.manifest(name, spec))
		s.WaitGone(s.x(name), &v1alpha1.NetworkBaseline{})
	})
}

func (s *scene) tenantPolicy(namespace, name, spec string) {
	s.t.Helper()
	s.Apply(s.x(fmt.Sprintf("{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {namespace: %s, name: %s}, spec: {%s}}", namespace, name, spec)))
}

// configure sets the ClusterConfig's network settings until the test ends.
func (s *scene) configure(network string) {
	s.t.Helper()
	set := func(network string) {
		var config v1alpha1.ClusterConfig
		s.Patch("cluster", &config, s.x("{spec: {network: "+network+"}}"))
		s.Eventually("the settings to be in force", func() error {
			if s.Get("cluster", &config); config.Status.ObservedGeneration != config.Generation {
				return fmt.Errorf("its status is %+v", config.Status.Conditions)
			}
			return nil
		})
	}
	set(network)
	s.t.Cleanup(func() { set("null") })
}

func (s *scene) choose(namespace, choice string) {
	s.t.Helper()
	s.Patch(s.x(namespace), &corev1.Namespace{}, s.x(fmt.Sprintf("{metadata: {annotations: {%s: %s}}}", baseline.ChoiceAnnotation, choice)))
}

func (s *scene) policy(key string) *networkingv1.NetworkPolicy {
	s.t.Helper()
	var policy networkingv1.NetworkPolicy
	s.Get(s.x(key), &policy)
	return &policy
}

// has waits until a namespace has just these policies.
func (s *scene) has(namespace string, policies ...string) {
	s.t.Helper()
	want := strings.Fields(s.x(strings.Join(policies, " ")))
	s.Eventually(fmt.Sprintf("%s to have %v", s.x(namespace), want), func() error {
		var list networkingv1.NetworkPolicyList
		s.Must(s.Client.List(s.Context(), &list, client.InNamespace(s.x(namespace))))
		var got []string
		for _, policy := range list.Items {
			got = append(got, policy.Name)
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("it has %v", got)
		}
		return nil
	})
}

// reports waits until a baseline's Ready condition, for its present spec, has the reason and the words.
func (s *scene) reports(name, reason, words string) *v1alpha1.NetworkBaseline {
	s.t.Helper()
	object := &v1alpha1.NetworkBaseline{}
	s.Eventually(fmt.Sprintf("%s to report %s: %s", s.x(name), reason, words), func() error {
		*object = v1alpha1.NetworkBaseline{}
		s.Get(s.x(name), object)
		ready := object.Status.Ready()
		if ready == nil || ready.ObservedGeneration != object.Generation || ready.Reason != reason || !strings.Contains(ready.Message, s.x(words)) ||
			(ready.Status == metav1.ConditionTrue) != (reason == "Applied") {
			return fmt.Errorf("its condition is %+v", ready)
		}
		return nil
	})
	return object
}

func (s *scene) event(about, reason, words string) {
	s.t.Helper()
	s.Eventually(fmt.Sprintf("an event %s about %s", reason, s.x(about)), func() error {
		var events eventsv1.EventList
		s.Must(s.Client.List(s.Context(), &events, client.MatchingFields{"regarding.name": s.x(about), "reason": reason}))
		if !slices.ContainsFunc(events.Items, func(e eventsv1.Event) bool { return strings.Contains(e.Note, s.x(words)) }) {
			return fmt.Errorf("there are %+v", events.Items)
		}
		return nil
	})
}

// refuse has admission refuse an operation on the NetworkPolicies of a namespace, until allow.
func (s *scene) refuse(namespace, operation string) (allow func()) {
	s.t.Helper()
	manifests := s.x(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: ID}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [networking.k8s.io], apiVersions: [v1], operations: [%s], resources: [networkpolicies]}]
  validations: [{expression: "request.namespace != '%s'", message: not today}]
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: ID}, spec: {policyName: ID, validationActions: [Deny]}}`,
		operation, namespace))
	s.ApplyForTest(manifests)
	s.Must(s.AwaitAdmission(s.t.Context()))
	return func() { s.Delete(manifests) }
}

func (s *scene) restartAggregator() {
	s.t.Helper()
	s.Aggregator.Kill()
	s.Must(s.Aggregator.Start(s.Context()))
}

// stopAggregator kills it until start, or the end of the test.
func (s *scene) stopAggregator() (start func()) {
	s.Aggregator.Kill()
	start = func() {
		if !s.Aggregator.Running() {
			s.Must(s.Aggregator.Start(s.Context()))
		}
	}
	s.t.Cleanup(start)
	return start
}

// counted waits until the aggregator has been through every namespace, and found so many policies in place.
func (s *scene) counted(policies float64) {
	s.t.Helper()
	s.Eventually("the aggregator to count the policies", func() error {
		if ready := s.Metric("plinth_baseline_policies", "state=ready"); ready != policies {
			return fmt.Errorf("it counts %v", ready)
		}
		return nil
	})
}

// requests counts those that the API server has answered. Its arguments are regular expressions.
func (s *scene) requests(resources, verbs string) (count float64) {
	s.t.Helper()
	metrics, err := s.Clientset.RESTClient().Get().AbsPath("/metrics").DoRaw(s.Context())
	s.Must(err)
	series := regexp.MustCompile(fmt.Sprintf(`(?m)^apiserver_request_total\{.*,resource="(?:%s)".*,verb="(?:%s)".* (\S+)$`, resources, verbs))
	for _, match := range series.FindAllStringSubmatch(string(metrics), -1) {
		var n float64
		_, err := fmt.Sscan(match[1], &n)
		s.Must(err)
		count += n
	}
	return count
}
