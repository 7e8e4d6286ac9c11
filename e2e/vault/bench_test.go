package vault_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/e2e/vaultpods"
	"plinth.dev/plinth/e2e/vaultserver"
)

// gate stands for Vault's listener, so that the moment when it opens can be chosen. It passes bytes on.
type gate struct {
	address, vault string
	listener       net.Listener
	conns          sync.Map
}

func (g *gate) open() (err error) {
	if g.listener, err = net.Listen("tcp", g.address); err != nil {
		return err
	}
	go func(listener net.Listener) {
		for {
			in, err := listener.Accept()
			if err != nil {
				return
			}
			g.conns.Store(in, nil)
			go g.pass(in)
		}
	}(g.listener)
	return nil
}

func (g *gate) pass(in net.Conn) {
	defer in.Close()
	out, err := net.Dial("tcp", g.vault)
	if err != nil {
		return
	}
	defer out.Close()
	go func() { _, _ = io.Copy(in, out) }()
	_, _ = io.Copy(out, in)
}

func (g *gate) close() {
	g.listener.Close()
	for conn := range g.conns.Range {
		conn.(net.Conn).Close()
	}
	g.conns.Clear()
}

// BenchmarkFigureUnseal times from Vault listening to unsealed, against three direct calls on a new
// connection through the same gate. The pod's new container is the agent's first news of each restart.
func BenchmarkFigureUnseal(b *testing.B) {
	bed := testbed.New(b, testbed.Options{Nodes: testbed.Nodes(1)})
	f := start(b, bed, vaultpods.Options{Namespace: "bench", Nodes: []string{"node-1"}})
	pod, agent := f.Pods[0], bed.Node("node-1").Agent
	address, err := bed.Ports.Reserve()
	bed.Must(err)
	g := &gate{address: address, vault: pod.Listen}
	bed.Must(g.open())
	b.Cleanup(g.close)
	_, port, _ := net.SplitHostPort(address)
	bed.Apply(f.Manifest() + "  port: " + port)
	f.wantUnsealed()

	direct := func() time.Duration {
		server := vaultserver.Server{Options: vaultserver.Options{Listen: address, TLS: f.TLS}}
		server.API, err = server.Client()
		bed.Must(err)
		f.seal()
		time.Sleep(100 * time.Millisecond)
		began := time.Now()
		bed.Must(server.Unseal(b.Context(), f.Keys))
		return time.Since(began)
	}
	plinth := func(gap time.Duration) time.Duration {
		pods, err := bed.Client.Watch(b.Context(), &corev1.PodList{}, client.InNamespace(f.Namespace))
		bed.Must(err)
		defer pods.Stop()
		g.close()
		f.seal()
		time.Sleep(100 * time.Millisecond)
		id := pod.Run()
		for event := range pods.ResultChan() {
			if event.Object.(*corev1.Pod).Status.ContainerStatuses[0].ContainerID == id {
				break
			}
		}
		time.Sleep(gap)
		began := time.Now()
		bed.Must(g.open())
		// Asking Vault meanwhile would slow it, so the end is read from the agent's log afterwards.
		time.Sleep(200 * time.Millisecond)
		var ended time.Time
		bed.Eventually("the agent to unseal Vault", func() error {
			log, err := agent.Log()
			if ended = lastUnseal(log); !ended.After(began) {
				return errors.Join(err, errors.New("it has not"))
			}
			return nil
		})
		f.wantUnsealed()
		return ended.Sub(began)
	}

	var floors []time.Duration
	var worst time.Duration
	for _, gap := range []int{0, 1, 2, 10} {
		var times []time.Duration
		for range map[int]int{0: 15, 1: 7, 2: 5, 10: 3}[gap] {
			floors, times = append(floors, direct()), append(times, plinth(time.Duration(gap)*time.Second))
		}
		worst = max(worst, median(times))
		b.ReportMetric(median(times).Seconds()*1000, fmt.Sprintf("unseal_gap_%ds_ms", gap))
	}
	b.ReportMetric(median(floors).Seconds()*1000, "unseal_floor_ms")
	b.ReportMetric(float64(worst)/float64(median(floors)), "unseal_vs_floor")

	f.patch("{onSeal: Unseal}")
	var undone time.Duration
	for range 5 {
		f.seal()
		began := time.Now()
		bed.Must(pod.AwaitUnsealed(b.Context()))
		undone = max(undone, time.Since(began))
	}
	b.ReportMetric(undone.Seconds()*1000, "unseal_on_seal_max_ms")
	rss, err := agent.RSS()
	bed.Must(err)
	b.ReportMetric(float64(rss)/(1<<20), "agent_unsealing_rss_mib")
}

func lastUnseal(log string) (last time.Time) {
	for line := range strings.Lines(log) {
		var entry struct {
			Time time.Time
			Msg  string
		}
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Msg == "unsealed Vault" {
			last = entry.Time
		}
	}
	return last
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}
