package testbed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"plinth.dev/plinth/e2e/controlplane"
	"plinth.dev/plinth/e2e/kubelet"
	"plinth.dev/plinth/e2e/process"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
)

// Deadline is how long a Test waits for anything.
const Deadline = 60 * time.Second

// Test is a testbed in the hands of one test. Its methods fail that test instead of returning an error.
// Where one hides a method of the same name, Testbed has the plain one. They all work in t.Cleanup too.
type Test struct {
	*Testbed
	t testing.TB
}

// Must fails the test on an error.
func (b *Test) Must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// do runs a step within the Deadline.
func (b *Test) do(step func(context.Context) error) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.life, Deadline)
	defer cancel()
	b.Must(step(ctx))
}

// Eventually waits until check returns nil. On failure it shows what was awaited, and check's last error.
func (b *Test) Eventually(what string, check func() error) {
	b.t.Helper()
	b.do(func(ctx context.Context) error {
		return process.Poll(ctx, what, func(context.Context) error { return check() })
	})
}

// Consistently fails if check returns an error at any time in the period.
func (b *Test) Consistently(what string, period time.Duration, check func() error) {
	b.t.Helper()
	for end := time.Now().Add(period); ; time.Sleep(50 * time.Millisecond) {
		if err := check(); err != nil {
			b.t.Fatalf("expected %s: %v", what, err)
		}
		if time.Now().After(end) {
			return
		}
	}
}

// WaitVerdict is AwaitVerdict.
func (b *Test) WaitVerdict(node string, verdict v1alpha1.Verdict, reasons ...reason.Code) (report *v1alpha1.NodeReport) {
	b.t.Helper()
	b.do(func(ctx context.Context) (err error) {
		report, err = b.AwaitVerdict(ctx, node, verdict, reasons...)
		return err
	})
	return report
}

// Node returns a node by name.
func (b *Test) Node(name string) *Node {
	b.t.Helper()
	node, err := b.Testbed.Node(name)
	b.Must(err)
	return node
}

// AddNode adds a node until the test ends. Its Enrollment and NodeReport then go too, which frees its
// slot of the budget.
func (b *Test) AddNode(spec NodeSpec) (node *Node) {
	b.t.Helper()
	b.do(func(ctx context.Context) (err error) {
		node, err = b.Testbed.AddNode(ctx, spec)
		return err
	})
	b.t.Cleanup(func() {
		b.do(node.Remove)
		b.Delete(fmt.Sprintf("{apiVersion: %s, kind: Enrollment, metadata: {name: %q}}\n---\n{apiVersion: %[1]s, kind: NodeReport, metadata: {name: %[2]q}}",
			v1alpha1.GroupVersion, spec.Name))
	})
	return node
}

// PlayPods adds a hook on every node's pods until the test ends, or until remove.
func (b *Test) PlayPods(hook kubelet.Hook) (remove func()) {
	remove = b.Pods.Hook(hook)
	b.t.Cleanup(remove)
	return remove
}

// Apply applies a YAML stream as an admin.
func (b *Test) Apply(manifests string) {
	b.t.Helper()
	b.do(func(ctx context.Context) error { return b.Testbed.Apply(ctx, manifests) })
}

// Delete deletes the objects of a YAML stream.
func (b *Test) Delete(manifests string) {
	b.t.Helper()
	b.do(func(ctx context.Context) error { return b.Testbed.Delete(ctx, manifests) })
}

// ApplyForTest is Apply, with a Delete when the test ends.
func (b *Test) ApplyForTest(manifests string) {
	b.t.Helper()
	b.Apply(manifests)
	b.t.Cleanup(func() { b.Delete(manifests) })
}

// Get reads an object, whose key is NAME or NAMESPACE/NAME.
func (b *Test) Get(key string, into client.Object) {
	b.t.Helper()
	b.Must(b.Client.Get(b.life, Key(key), into))
}

// Patch reads an object, whose key is NAME or NAMESPACE/NAME, after an admin's merge patch in YAML.
func (b *Test) Patch(key string, into client.Object, patch string) {
	b.t.Helper()
	data, err := yaml.YAMLToJSON([]byte(patch))
	b.Must(err)
	into.SetNamespace(Key(key).Namespace)
	into.SetName(Key(key).Name)
	b.Must(b.Client.Patch(b.life, into, client.RawPatch(types.MergePatchType, data), client.FieldValidation("Strict")))
}

// WaitGone waits until there is no such object.
func (b *Test) WaitGone(key string, kind client.Object) {
	b.t.Helper()
	b.Eventually(fmt.Sprintf("%T %s to go", kind, key), func() error {
		err := b.Client.Get(b.life, Key(key), kind)
		if apierrors.IsNotFound(err) {
			return nil
		}
		return cmp.Or(err, errors.New("it is still there"))
	})
}

// WaitPod waits until a pod, NAMESPACE/NAME, is in a phase, and returns it.
func (b *Test) WaitPod(key string, phase corev1.PodPhase) (pod *corev1.Pod) {
	b.t.Helper()
	b.do(func(ctx context.Context) (err error) {
		pod, err = b.AwaitPod(ctx, key, phase)
		return err
	})
	return pod
}

// ClientFor returns a client for a configuration, such as a Node's KubeletConfig.
func (b *Test) ClientFor(config *rest.Config) client.WithWatch {
	b.t.Helper()
	c, err := controlplane.NewClient(config)
	b.Must(err)
	return c
}

// AsKubelet returns a client that acts as a node's kubelet.
func (b *Test) AsKubelet(node string) client.WithWatch {
	b.t.Helper()
	return b.ClientFor(b.Node(node).KubeletConfig)
}

// AsAgent returns a client that acts as a node's agent.
func (b *Test) AsAgent(node string) client.WithWatch {
	b.t.Helper()
	config, err := b.Node(node).Agent.Config(b.life)
	b.Must(err)
	return b.ClientFor(config)
}

// Plinth runs the CLI as an admin, whatever its exit code.
func (b *Test) Plinth(args ...string) Result {
	b.t.Helper()
	result, err := b.Testbed.Plinth(b.life, "", args...)
	b.Must(err)
	return result
}

// MustPlinth runs the CLI, fails unless it exits with 0, and returns its standard output.
func (b *Test) MustPlinth(args ...string) string {
	b.t.Helper()
	result := b.Plinth(args...)
	if result.Code != 0 {
		b.t.Fatalf("plinth %q: %s", args, result)
	}
	return result.Stdout
}

// Kubectl runs kubectl as an admin, whatever its exit code.
func (b *Test) Kubectl(args ...string) Result {
	b.t.Helper()
	result, err := b.Testbed.Kubectl(b.life, "", args...)
	b.Must(err)
	return result
}

// Metric is the first aggregator's Metric.
func (b *Test) Metric(name string, labels ...string) float64 {
	b.t.Helper()
	value, err := b.Aggregator.Metric(b.life, name, labels...)
	b.Must(err)
	return value
}

// Logs returns all that every agent and aggregator has printed.
func (b *Test) Logs() string {
	var all strings.Builder
	for _, program := range b.programs() {
		log, _ := program.Log() // One that never ran has none.
		all.WriteString(log)
	}
	return all.String()
}

// WaitQuiet waits for a period in which the API server stores nothing but Leases. If none comes, it
// shows what keeps being written.
func (b *Test) WaitQuiet(period time.Duration) {
	b.t.Helper()
	b.Eventually("a steady state", func() error {
		since := b.Revision()
		time.Sleep(period)
		writes, err := b.WritesSince(b.life, since)
		if writes = writes.Without("leases"); err == nil && len(writes) > 0 {
			err = fmt.Errorf("%v were written, first %s", writes.Count(), writes[0].Name)
		}
		return err
	})
}
