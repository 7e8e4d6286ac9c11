package propagation_test

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"

	"plinth.dev/plinth/e2e/controlplane"
	"plinth.dev/plinth/e2e/process"
	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
)

const (
	figureObjects = 1000
	figureMembers = 3
	figureRounds  = 5
	figureEdits   = 300
	floorWorkers  = 16
)

// bench is a hub with three members that are bare API servers.
type bench struct {
	*testbed.Test
	b        *testing.B
	accounts []kubernetes.Interface
	profiler string
}

func newBench(b *testing.B) *bench {
	var ports process.Ports
	b.Cleanup(ports.Release)
	profiler, err := ports.Reserve()
	if err != nil {
		b.Fatal(err)
	}
	hub := testbed.New(b, testbed.Options{NoAgents: true, NoControllers: true, AggregatorFlags: []string{"--profiler-address", profiler}})
	bench := &bench{Test: hub, b: b, profiler: profiler}
	for i := range figureMembers {
		member, err := controlplane.Start(b.Context(), controlplane.Options{NoChart: true})
		hub.Must(err)
		b.Cleanup(member.Stop)
		hub.Must(member.Apply(b.Context(), hubRights))
		manifests, err := registration(fmt.Sprint("m", i), "", member, member.Config.Host)
		hub.Must(err)
		hub.Apply(manifests)
		config, err := member.UserConfig("hub")
		hub.Must(err)
		bench.accounts = append(bench.accounts, kubernetes.NewForConfigOrDie(config))
	}
	return bench
}

// fill makes a namespace in each of the clusters, and returns how long it takes to create the objects in all.
func (h *bench) fill(namespace string, clusters ...kubernetes.Interface) time.Duration {
	h.addNamespace(namespace, clusters...)
	var group errgroup.Group
	group.SetLimit(floorWorkers)
	began := time.Now()
	for i := range figureObjects * len(clusters) {
		group.Go(func() error {
			object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("c", i/len(clusters))}, Data: map[string]string{"k": strings.Repeat("x", 200)}}
			_, err := clusters[i%len(clusters)].CoreV1().ConfigMaps(namespace).Create(h.Context(), object, metav1.CreateOptions{})
			return err
		})
	}
	h.Must(group.Wait())
	return time.Since(began)
}

func (h *bench) addNamespace(name string, clusters ...kubernetes.Interface) {
	for _, cluster := range clusters {
		_, err := cluster.CoreV1().Namespaces().Create(h.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		h.Must(err)
	}
}

// propagate returns how long it takes from applying a namespace's Propagation until it says that the members have all.
func (h *bench) propagate(namespace, selector string, members int32) time.Duration {
	began := time.Now()
	h.Apply(fmt.Sprintf(`{apiVersion: plinth.dev/v1alpha1, kind: Propagation, metadata: {name: %s}, spec: {clusterSelector: %s,
	  resources: [{apiVersion: v1, kind: ConfigMap, namespace: %[1]s, selector: {}}]}}`, namespace, selector))
	stream, err := h.Client.Watch(h.Context(), &v1alpha1.PropagationList{})
	h.Must(err)
	defer time.AfterFunc(process.Patience, stream.Stop).Stop()
	defer stream.Stop()
	for event := range stream.ResultChan() {
		if p, ok := event.Object.(*v1alpha1.Propagation); ok && p.Name == namespace && p.Status.Objects == figureObjects && p.Status.Clusters.Ready == members {
			return time.Since(began)
		}
	}
	h.b.Fatalf("Propagation %s did not finish", namespace)
	return 0
}

// heap returns the aggregator's live memory in MiB.
func (h *bench) heap() float64 {
	var profile []byte
	// The second collection empties the pools that the first only set aside.
	for range 2 {
		var err error
		profile, err = process.Get(h.Context(), http.DefaultClient, "http://"+h.profiler+"/debug/pprof/heap?gc=1&debug=1")
		h.Must(err)
	}
	bytes, err := strconv.ParseFloat(string(regexp.MustCompile(`# HeapAlloc = (\d+)`).FindSubmatch(profile)[1]), 64)
	h.Must(err)
	return bytes / (1 << 20)
}

// edits returns, in order of length, how long each of many edits takes to show on every member.
func (h *bench) edits(namespace string) []float64 {
	ctx, cancel := context.WithTimeout(h.Context(), process.Patience)
	defer cancel()
	var streams []watch.Interface
	for _, member := range h.accounts {
		stream, err := member.CoreV1().ConfigMaps(namespace).Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=c0"})
		h.Must(err)
		streams = append(streams, stream)
	}
	times := make([]float64, figureEdits)
	for i := range times {
		value, began := fmt.Sprint("edit", i), time.Now()
		h.Patch(namespace+"/c0", &corev1.ConfigMap{}, "{data: {k: "+value+"}}")
		for _, stream := range streams {
			for arrived := false; !arrived; {
				object, ok := (<-stream.ResultChan()).Object.(*corev1.ConfigMap)
				if !ok {
					h.b.Fatalf("edit %d did not arrive", i)
				}
				arrived = object.Data["k"] == value
			}
		}
		times[i] = float64(time.Since(began)) / float64(time.Millisecond)
	}
	slices.Sort(times)
	return times
}

func BenchmarkFigurePropagation(b *testing.B) {
	h := newBench(b)
	prepare := func(namespace string) {
		h.addNamespace(namespace, h.accounts...)
		h.fill(namespace, h.Clientset)
	}
	prepare("first")
	h.propagate("first", "{matchLabels: {name: m0}}", 1)
	one := h.heap()
	h.propagate("first", "{}", figureMembers)
	b.ReportMetric((h.heap()-one)/(figureMembers-1), "propagation_member_mib")

	times := h.edits("first")
	b.ReportMetric(times[len(times)/2], "propagation_edit_p50_ms")
	b.ReportMetric(times[len(times)*99/100], "propagation_edit_p99_ms")

	var ratios []float64
	for round := range figureRounds {
		namespace := fmt.Sprint("round-", round)
		prepare(namespace)
		floor, subject := h.fill(namespace+"-floor", h.accounts...), h.propagate(namespace, "{}", figureMembers)
		b.Logf("floor %s, propagation %s", floor, subject)
		ratios = append(ratios, float64(subject)/float64(floor))
	}
	slices.Sort(ratios)
	b.ReportMetric(ratios[len(ratios)/2], "propagation_vs_floor")
}
