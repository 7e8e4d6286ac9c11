package agent_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/agent/attest"
	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/sampleboot"
)

// BenchmarkFigureDetect times from the extend of a boot PCR until a watch shows a taint on the Node.
func BenchmarkFigureDetect(b *testing.B) {
	const samples = 31
	bed := shared.For(b)
	node := addTrusted(bed, testbed.NodeSpec{Name: "timed"})
	var times []time.Duration
	for range samples {
		watch, err := bed.Clientset.CoreV1().Nodes().Watch(b.Context(), metav1.ListOptions{
			FieldSelector: "metadata.name=" + node.Name, TimeoutSeconds: new(int64(testbed.Deadline.Seconds())),
		})
		bed.Must(err)
		// The agent has just started, so without this each extend would fall at one phase of its polling.
		time.Sleep(rand.N(5 * attest.DefaultPoll))
		if taints := object(bed, node.Name).Spec.Taints; len(taints) > 0 {
			b.Fatalf("the node has %v before the extend", taints)
		}
		began := time.Now()
		bed.Must(node.Machine.Extend(8, tampering))
		for tainted := false; !tainted; {
			now, ok := (<-watch.ResultChan()).Object.(*corev1.Node)
			if !ok {
				b.Fatal("no taint came")
			}
			tainted = slices.ContainsFunc(now.Spec.Taints, marks.DefaultTaintKeys.Owns)
		}
		times = append(times, time.Since(began))
		watch.Stop()
		bed.WaitVerdict(node.Name, v1alpha1.Untrusted)
		bed.Must(node.Reboot(b.Context(), sampleboot.Good))
		bed.WaitVerdict(node.Name, v1alpha1.Trusted)
	}
	slices.Sort(times)
	b.Logf("fastest %s, slowest %s", times[0], times[samples-1])
	b.ReportMetric(times[samples/2].Seconds()*1000, "detect_p50_ms")
}

// BenchmarkFigureMemory reports the highest resident memory that it sees of an agent which has enrolled,
// has a full node's pods and is scraped. A quote every 100 ms stands in for half an hour of running.
func BenchmarkFigureMemory(b *testing.B) {
	const pods, quotes = 100, 180
	bed := shared.For(b)
	setInterval(b, bed, "100ms", "1m")
	node := addTrusted(bed, testbed.NodeSpec{Name: "weighed"})
	for i := range pods {
		addPod(bed, node.Name, fmt.Sprint("shop-", i), "ready")
	}
	waitMetric(bed, node, pods, "plinth_agent_pods", "state=ready")
	var highest int64
	for end := metric(bed, node, "plinth_agent_quotes_total") + quotes; metric(bed, node, "plinth_agent_quotes_total") < end; time.Sleep(200 * time.Millisecond) {
		rss, err := node.Agent.RSS()
		bed.Must(err)
		highest = max(highest, rss)
	}
	bed.WaitVerdict(node.Name, v1alpha1.Trusted)
	b.ReportMetric(float64(highest)/(1<<20), "agent_rss_mib")
}
