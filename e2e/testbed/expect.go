package testbed

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
)

// HasMarks returns an error unless a Node's trusted label has this value ("" for none), and its taints,
// Kubernetes' own aside, are exactly these, each as KEY:EFFECT.
func (b *Test) HasMarks(name, trusted string, taints ...string) error {
	var node corev1.Node
	b.Get(name, &node)
	var have []string
	for _, taint := range node.Spec.Taints {
		if !strings.HasPrefix(taint.Key, "node.kubernetes.io/") {
			have = append(have, taint.Key+":"+string(taint.Effect))
		}
	}
	slices.Sort(have)
	if node.Labels[marks.Trusted] != trusted || !slices.Equal(have, slices.Sorted(slices.Values(taints))) {
		return fmt.Errorf("%s has trusted=%q and taints %v", name, node.Labels[marks.Trusted], have)
	}
	return nil
}

// WaitMarks waits until HasMarks holds.
func (b *Test) WaitMarks(name, trusted string, taints ...string) {
	b.t.Helper()
	b.Eventually(fmt.Sprintf("%s to have trusted=%q and taints %v", name, trusted, taints), func() error { return b.HasMarks(name, trusted, taints...) })
}

// WaitReport waits until a node's report is as described, and returns its status.
func (b *Test) WaitReport(name, what string, is func(*v1alpha1.NodeReportStatus) bool) *v1alpha1.NodeReportStatus {
	b.t.Helper()
	var report v1alpha1.NodeReport
	b.Eventually("the report of "+name+" to show "+what, func() error {
		report = v1alpha1.NodeReport{}
		if err := b.Client.Get(b.Context(), Key(name), &report); err != nil || is(&report.Status) {
			return err
		}
		s := report.Status
		return fmt.Errorf("it is %s (%s: %s), refusal %v, policies %+v, enforcement %+v", s.Verdict, s.Reason, s.Message, s.Refusal, s.Policies, s.Enforcement)
	})
	return &report.Status
}

// WaitEvent waits for an event about the object with this name, with the reason and with fragment in its message.
func (b *Test) WaitEvent(name, reason, fragment string) {
	b.t.Helper()
	b.Eventually(fmt.Sprintf("event %s about %s", reason, name), func() error {
		var events corev1.EventList
		b.Must(b.Client.List(b.Context(), &events, client.MatchingFields{"involvedObject.name": name, "reason": reason}))
		if !slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return strings.Contains(e.Message, fragment) }) {
			return fmt.Errorf("none of %d says %q", len(events.Items), fragment)
		}
		return nil
	})
}

// Configure replaces the ClusterConfig's spec, given in YAML, until the test ends, and returns the
// object once the aggregator has seen it.
func (b *Test) Configure(spec string) *v1alpha1.ClusterConfig {
	b.t.Helper()
	var config v1alpha1.ClusterConfig
	set := func(spec string) {
		data, err := yaml.YAMLToJSON([]byte(spec))
		b.Must(err)
		config.Name = v1alpha1.ClusterConfigName
		b.Must(b.Client.Patch(b.Context(), &config, client.RawPatch(types.JSONPatchType, fmt.Appendf(nil, `[{"op":"add","path":"/spec","value":%s}]`, data))))
		b.Eventually("the ClusterConfig to be seen", func() error {
			config = v1alpha1.ClusterConfig{}
			if b.Get(v1alpha1.ClusterConfigName, &config); config.Status.ObservedGeneration != config.Generation {
				return fmt.Errorf("generation %d is observed, of %d", config.Status.ObservedGeneration, config.Generation)
			}
			return nil
		})
	}
	b.t.Cleanup(func() { set("{}") })
	set(spec)
	return config.DeepCopy()
}

// MustKubectl runs kubectl as an admin, and fails unless it exits with 0.
func (b *Test) MustKubectl(args ...string) {
	b.t.Helper()
	if result := b.Kubectl(args...); result.Code != 0 {
		b.t.Fatalf("kubectl %s: %s", strings.Join(args, " "), result)
	}
}
