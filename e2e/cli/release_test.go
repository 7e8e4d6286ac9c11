package cli_test

import (
	"errors"
	"fmt"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/quarantine"
	"plinth.dev/plinth/pkg/sampleboot"
	"plinth.dev/plinth/pkg/wire"
)

// marked returns a check of a node's trusted label and of the keys of its taints.
func marked(bed *testbed.Test, name, trusted string, taints ...string) func() error {
	return func() error {
		var node corev1.Node
		bed.Get(name, &node)
		var keys []string
		for _, taint := range node.Spec.Taints {
			keys = append(keys, taint.Key)
		}
		if fmt.Sprint(keys) != fmt.Sprint(taints) || node.Labels[marks.Trusted] != trusted {
			return fmt.Errorf("%s has the taints %v and trusted=%q; want %v and %q", name, keys, node.Labels[marks.Trusted], taints, trusted)
		}
		return nil
	}
}

func TestReleaseWithTheAggregatorDown(t *testing.T) {
	const theirs = "example.com/gpu"
	keys := marks.DefaultTaintKeys
	bed := shared.For(t)
	bed.AddNode(testbed.NodeSpec{Name: "bad", Boot: sampleboot.SecureBootOff, Taints: []corev1.Taint{{Key: theirs, Effect: corev1.TaintEffectNoSchedule}}})
	bed.WaitVerdict("bad", v1alpha1.Untrusted)

	bed.Aggregator.Kill()
	defer func() {
		if !bed.Aggregator.Running() {
			bed.Must(bed.Aggregator.Start(t.Context()))
		}
	}()
	// A shorter Lease only saves the wait for it to lapse.
	bed.Patch(testbed.Namespace+"/"+wire.EndpointName, &coordinationv1.Lease{}, "spec: {leaseDurationSeconds: 1}")
	eventuallySays(bed, "The aggregator is down, so the verdicts are not current", "status")
	expect(t, bed.Plinth("explain", "node", "node-1"), 2, "is Trusted", "may not be current")

	// Only the aggregator may quarantine a pod.
	config, err := bed.UserConfig("system:serviceaccount:"+testbed.Namespace+":plinth-aggregator", "system:masters")
	bed.Must(err)
	bed.Must(bed.ClientFor(config).Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "held", Labels: map[string]string{quarantine.Label: "true"}},
		Spec:       corev1.PodSpec{NodeName: "bad", Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}))

	expect(t, bed.Plinth("release", "--all"), 2, "pass --yes")
	bed.Must(marked(bed, "bad", "false", theirs, keys.Untrusted)())
	expect(t, bed.Plinth("release", "bad", "missing"), 2, "Released: bad", "Lifted the quarantine of 1 pod", `"missing" not found`)
	bed.Must(marked(bed, "bad", "false", theirs)())

	expect(t, bed.Plinth("release", "--all", "--yes"), 0, "Released policies: "+testbed.PolicyName, "Released: node-1, node-2", "Released already: bad")
	bed.Eventually("admission to learn of the release", func() error {
		probe := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "probe"}}
		if bed.Must(bed.Client.Create(t.Context(), probe, client.DryRunAll)); marks.Has(probe.Spec.Taints, keys.UnverifiedTaint()) {
			return errors.New("it still taints new nodes")
		}
		return nil
	})
	bed.AddNode(testbed.NodeSpec{Name: "late", NoAgent: true})
	bed.Must(marked(bed, "late", "")())

	bed.Must(bed.Aggregator.Start(t.Context()))
	bed.WaitVerdict("late", v1alpha1.Pending)
	bed.Eventually("the aggregator to honour the release", func() error {
		if report := bed.WaitVerdict("bad", v1alpha1.Untrusted); !report.Status.Enforcement.Released {
			return fmt.Errorf("got %+v", report.Status.Enforcement)
		}
		return nil
	})
	bed.Must(marked(bed, "bad", "false", theirs)())
	bed.Must(marked(bed, "late", "")())
	expect(t, bed.Plinth("status"), 1, "plinth resume --all")
	expect(t, bed.Plinth("resume", "bad"), 0, "stay released until `plinth resume --all`")

	expect(t, bed.Plinth("resume", "--all"), 0, "Resumed: node-1, node-2")
	bed.Eventually("the taint to return", marked(bed, "bad", "false", theirs, keys.Untrusted))
	bed.Eventually("the late node to be tainted", marked(bed, "late", "", keys.Unverified))
}

func TestMaintenance(t *testing.T) {
	bed := shared.For(t)
	rebooter := kubeconfigFor(t, bed, "rebooter", `[{apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}]`)
	expect(t, bed.Plinth("maintenance", "node-1", "--for", "10m", "--kubeconfig", rebooter), 0, "In maintenance: node-1")
	eventuallySays(bed, "It is in maintenance until", "explain", "node", "node-1")
	expect(t, bed.Plinth("maintenance", "node-1", "--for", "100h"), 0, "Shortened to 2h")
	expect(t, bed.Plinth("maintenance", "node-1", "node-2", "--end"), 0, "Out of maintenance: node-1", "Not in maintenance: node-2")
}
