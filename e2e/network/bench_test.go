package network_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
)

// inParallel is the floor's way of working: 16 workers, unthrottled.
func inParallel(n int, do func(int) error) error {
	var group errgroup.Group
	group.SetLimit(16)
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}

// bench has no controller manager, whose work for each new namespace would be timed too.
type bench struct {
	*scene
	events <-chan watch.Event
}

func newBench(b *testing.B) *bench {
	s := &scene{testbed.New(b, testbed.Options{NoAgents: true, NoControllers: true}), b, "bench"}
	policies, err := s.Clientset.NetworkingV1().NetworkPolicies("").Watch(b.Context(), metav1.ListOptions{})
	s.Must(err)
	b.Cleanup(policies.Stop)
	// The API server drops a watcher that falls behind.
	events := make(chan watch.Event, 1<<16)
	go func() {
		defer close(events)
		for event := range policies.ResultChan() {
			events <- event
		}
	}()
	return &bench{s, events}
}

func (b *bench) addNamespace(i int) error {
	_, err := b.Clientset.CoreV1().Namespaces().Create(b.Context(),
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("ns-", i), Labels: map[string]string{"scene": b.id}}}, metav1.CreateOptions{})
	return err
}

func (b *bench) plainCreate(i int, name string) error {
	_, err := b.Clientset.NetworkingV1().NetworkPolicies(fmt.Sprint("ns-", i)).Create(b.Context(), &networkingv1.NetworkPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: networkingv1.NetworkPolicySpec{PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}},
	}, metav1.CreateOptions{})
	return err
}

// timed returns the seconds from the start of act until the watch has shown n such events for policies of that name.
func (b *bench) timed(n int, kind watch.EventType, name string, act func()) float64 {
	start := time.Now()
	for act(); n > 0; {
		select {
		case event, open := <-b.events:
			policy, ok := event.Object.(*networkingv1.NetworkPolicy)
			if !open || !ok {
				b.t.Fatalf("the watch ended: %v", event.Object)
			}
			if event.Type == kind && policy.Name == name {
				n--
			}
		case <-time.After(testbed.Deadline):
			b.t.Fatalf("%d events for %s never came", n, name)
		}
	}
	return time.Since(start).Seconds()
}

// burst gives n namespaces a policy by plain creates and then by a baseline, and leaves the baseline.
func (b *bench) burst(n int, name string) (floor, subject float64) {
	floor = b.timed(n, watch.Added, "plain", func() { b.Must(inParallel(n, func(i int) error { return b.plainCreate(i, "plain") })) })
	b.timed(n, watch.Deleted, "plain", func() {
		b.Must(inParallel(n, func(i int) error {
			return b.Clientset.NetworkingV1().NetworkPolicies(fmt.Sprint("ns-", i)).Delete(b.Context(), "plain", metav1.DeleteOptions{})
		}))
	})
	subject = b.timed(n, watch.Added, "plinth-"+name, func() { b.Apply(b.manifest(name, "MINE, "+denyIngress)) })
	b.reports(name, "Applied", fmt.Sprintf("%d of %d", n, n))
	return floor, subject
}

func (b *bench) remove(n int, name string) {
	b.timed(n, watch.Deleted, "plinth-"+name, func() { b.Delete(b.manifest(name, "")) })
	b.WaitGone(name, &v1alpha1.NetworkBaseline{})
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func BenchmarkFigureBaselineBurst(t *testing.B) {
	const namespaces, rounds = 300, 15
	b := newBench(t)
	b.Must(inParallel(namespaces, b.addNamespace))
	var ratios, seconds []float64
	for round := range rounds {
		name := fmt.Sprint("round-", round)
		floor, subject := b.burst(namespaces, name)
		ratios, seconds = append(ratios, subject/floor), append(seconds, subject)
		b.remove(namespaces, name)
	}
	t.ReportMetric(median(ratios), "baseline_burst_vs_floor")
	t.ReportMetric(median(seconds)*1000, "baseline_burst_ms")
}

func BenchmarkFigureBaselineLatency(t *testing.B) {
	b := newBench(t)
	b.Apply(b.manifest("one", "MINE, "+denyIngress))
	b.reports("one", "Applied", "0 of 0")
	var creates, arrivals, deletions, edits []float64
	for i := range 200 {
		policies := b.Clientset.NetworkingV1().NetworkPolicies(fmt.Sprint("ns-", i))
		arrivals = append(arrivals, b.timed(1, watch.Added, "plinth-one", func() { b.Must(b.addNamespace(i)) }))
		creates = append(creates, b.timed(0, "", "", func() { b.Must(b.plainCreate(i, "plain")) }))
		deletions = append(deletions, b.timed(1, watch.Added, "plinth-one", func() { b.Must(policies.Delete(b.Context(), "plinth-one", metav1.DeleteOptions{})) }))
		edits = append(edits, b.timed(2, watch.Modified, "plinth-one", func() {
			_, err := policies.Patch(b.Context(), "plinth-one", types.MergePatchType, []byte(`{"spec":{"ingress":[{}]}}`), metav1.PatchOptions{})
			b.Must(err)
		}))
	}
	// Each time includes the request that caused the work.
	repair := max(median(deletions), median(edits))
	t.ReportMetric(median(arrivals)*1000, "baseline_new_namespace_ms")
	t.ReportMetric(median(arrivals)/median(creates), "baseline_new_namespace_vs_create")
	t.ReportMetric(repair*1000, "baseline_repair_ms")
	t.ReportMetric(repair/median(creates), "baseline_repair_vs_create")
}

func BenchmarkFigureBaselineScale(t *testing.B) {
	const few, many = 1000, 10000
	b := newBench(t)
	b.Must(inParallel(few, b.addNamespace))
	_, small := b.burst(few, "few")
	b.remove(few, "few")
	b.Must(inParallel(many-few, func(i int) error { return b.addNamespace(few + i) }))
	floor, large := b.burst(many, "many")
	stored, err := json.Marshal(b.reports("many", "Applied", "").Status)
	b.Must(err)
	memory, err := b.Aggregator.RSS()
	b.Must(err)

	since := b.Revision()
	b.restartAggregator()
	b.counted(many)
	time.Sleep(5 * time.Second)
	writes, err := b.WritesSince(b.Context(), since)
	b.Must(err)

	t.ReportMetric(large, "baseline_10k_seconds")
	t.ReportMetric(large/floor, "baseline_10k_vs_floor")
	t.ReportMetric(large/many/(small/few), "baseline_10k_vs_1k_per_namespace")
	t.ReportMetric(float64(len(stored)), "baseline_10k_status_bytes")
	t.ReportMetric(float64(memory>>20), "baseline_10k_aggregator_mib")
	t.ReportMetric(float64(writes.Count()["networkpolicies"]+writes.Count()["networkbaselines"]), "baseline_10k_idle_writes")
}
