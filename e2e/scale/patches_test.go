package scale_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
)

// timeWrites returns how long it takes from calling cause until a watch has shown every Node, and
// every NodeReport, as trusted or as not.
func timeWrites(b *testing.B, bed *testbed.Test, nodes int, trusted bool, cause func()) (marked, reported time.Duration) {
	ctx, cancel := context.WithTimeout(b.Context(), 2*time.Minute)
	defer cancel()
	follow := func(list client.ObjectList, done func(client.Object) bool) <-chan time.Time {
		bed.Must(bed.Client.List(ctx, list, client.Limit(1)))
		watch, err := bed.Client.Watch(ctx, list, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.GetResourceVersion()}})
		bed.Must(err)
		finished := make(chan time.Time, 1)
		go func() {
			defer close(finished)
			defer watch.Stop()
			seen := map[string]bool{}
			for event := range watch.ResultChan() {
				if object, ok := event.Object.(client.Object); ok && done(object) {
					if seen[object.GetName()] = true; len(seen) == nodes {
						finished <- time.Now()
						return
					}
				}
			}
		}()
		return finished
	}
	marking := follow(&corev1.NodeList{}, func(o client.Object) bool { return o.GetLabels()[marks.Trusted] == fmt.Sprint(trusted) })
	reporting := follow(&v1alpha1.NodeReportList{}, func(o client.Object) bool {
		return (o.(*v1alpha1.NodeReport).Status.Verdict == v1alpha1.Trusted) == trusted
	})
	start := time.Now()
	cause()
	if marked, reported = (<-marking).Sub(start), (<-reporting).Sub(start); marked < 0 || reported < 0 {
		b.Fatal("a watch ended early")
	}
	return marked, reported
}

func median(values []time.Duration) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2].Seconds()
}

// A policy edit that flips 1,000 nodes, against the least that could store the same verdicts: one small
// patch of each Node and each NodeReport, by the same account, with the aggregator stopped.
func BenchmarkFigureNodePatches(b *testing.B) {
	const nodes, rounds = 1000, 5
	bed := startFleet(b, nodes)
	var subject, nodesFirst, floor []time.Duration
	for round := range rounds {
		trusted := round%2 == 1
		marked, reported := timeWrites(b, bed, nodes, trusted, func() {
			bed.Patch(testbed.PolicyName, &v1alpha1.TrustPolicy{}, fmt.Sprintf("spec: {rules: [{expression: '%v'}]}", trusted))
		})
		subject, nodesFirst = append(subject, max(marked, reported)), append(nodesFirst, marked)
	}

	bed.Aggregator.Kill()
	token, err := bed.Token(b.Context(), testbed.Namespace, "plinth-aggregator", "")
	bed.Must(err)
	writer := bed.ClientFor(bed.TokenConfig(token))
	for round := range rounds {
		trusted := round%2 == 0
		verdict, taints := v1alpha1.Untrusted, `[{"key":"plinth.dev/untrusted","effect":"NoSchedule"}]`
		if trusted {
			verdict, taints = v1alpha1.Trusted, "[]"
		}
		mark := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"labels":{%q:"%v"}},"spec":{"taints":%s}}`, marks.Trusted, trusted, taints))
		report := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status":{"verdict":%q}}`, verdict))
		marked, reported := timeWrites(b, bed, nodes, trusted, func() {
			bed.Must(each(nodes, func(name string) error {
				return writer.Patch(b.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}, mark)
			}))
			bed.Must(each(nodes, func(name string) error {
				return writer.Status().Patch(b.Context(), &v1alpha1.NodeReport{ObjectMeta: metav1.ObjectMeta{Name: name}}, report)
			}))
		})
		floor = append(floor, max(marked, reported))
	}
	b.Logf("flips took %v (Nodes alone %v); the floor %v", subject, nodesFirst, floor)
	b.ReportMetric(median(subject)/median(floor), "node_patches_vs_floor")
	b.ReportMetric(median(nodesFirst), "node_patches_marked_s")
}
