package propagation_test

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/sampleboot"
)

// It is not parallel, and comes first, since it needs the clusters to itself.
func TestASteadyStateWritesNothingAndAKilledHubLeavesNoOrphan(t *testing.T) {
	f := newFleet(t, "killed")
	f.hub.apply(`{kind: Secret, metadata: {namespace: $, name: s, labels: {plinth.dev/referable: "true"}}}`, `{kind: Widget, metadata: {namespace: $, name: w}, spec: {secret: s}}`)
	f.alpha.apply(`{kind: ConfigMap, metadata: {namespace: $, name: up}}`)
	f.hub.propagateAs("$-steady", "alpha", `trust: {}, resources: [{apiVersion: v1, kind: ConfigMap, namespace: $, name: up, direction: Pull},
	  {apiVersion: example.com/v1, kind: Widget, namespace: $, name: w, references: [{path: spec.secret, kind: Secret}]}]`)
	f.hub.awaitReady("$-steady", "Delivered")
	f.alpha.setStatus("Widget $/w", `{observedGeneration: 1}`)
	f.hub.await("Widget $/w", "observedGeneration")
	f.hub.propagateAs("$-lost", "alpha", `trust: {onLoss: Withdraw, withdrawAfter: 1s}, mapping: {prefix: lost-}, resources: [`+secrets+`]`)
	f.hub.awaitReady("$-lost", "Delivered")
	// Longer than a probe's interval.
	f.hub.Eventually("a steady state on both sides", func() error {
		onHub, onMember := f.hub.Revision(), f.alpha.Revision()
		time.Sleep(2500 * time.Millisecond)
		writes, err := f.hub.WritesSince(t.Context(), onHub)
		more, fault := f.alpha.WritesSince(t.Context(), onMember)
		if writes = append(writes, more...).Without("leases"); len(writes) > 0 {
			return fmt.Errorf("written: %v", writes)
		}
		return cmp.Or(err, fault)
	})

	for i := range 100 {
		f.hub.apply(fmt.Sprintf(`{kind: ConfigMap, metadata: {namespace: $, name: c%d}}`, i))
	}
	watch, err := f.beta.Client.Watch(t.Context(), &corev1.ConfigMapList{}, client.InNamespace("killed"))
	f.hub.Must(err)
	defer watch.Stop()
	f.hub.propagate("beta", `resources: [`+configMaps+`]`)
	select {
	case <-watch.ResultChan():
	case <-time.After(testbed.Deadline):
		t.Fatal("nothing arrived")
	}
	f.hub.Aggregator.Kill()
	// The new leader is told nothing of ConfigMaps, nor of that member.
	f.hub.propagate("alpha", `resources: [{apiVersion: example.com/v1, kind: Widget, namespace: $, name: none}]`)
	f.hub.delete("Propagation $-steady")
	f.hub.Must(f.alpha.Node("node-1").Reboot(t.Context(), sampleboot.SecureBootOff))
	f.hub.Must(f.hub.Aggregator.Start(t.Context()))
	// Nor does it remember what was sent to a member that has failed meanwhile.
	f.alpha.awaitGone("Secret $/lost-s")
	f.hub.Must(f.hub.holds("Propagation $-lost", `"clusters":["alpha"],"name":"s"`))
	f.hub.delete("Propagation $-lost")
	f.hub.Must(f.alpha.Node("node-1").Reboot(t.Context(), sampleboot.Good))
	f.hub.awaitGone("Propagation $-steady", "Propagation $-lost", "ConfigMap $/up")
	f.hub.Must(cmp.Or(f.alpha.lacks("Widget $/w"), f.alpha.lacks("Secret $/s")))
	f.hub.Eventually("no copy and no finalizer to be left", func() error {
		var copies, sources corev1.ConfigMapList
		err := cmp.Or(f.beta.Client.List(t.Context(), &copies, client.InNamespace("killed")), f.hub.Client.List(t.Context(), &sources, client.InNamespace("killed")))
		if len(copies.Items) > 0 || strings.Contains(sources.String(), "propagation.plinth.dev/killed") {
			return fmt.Errorf("%d copies; %s", len(copies.Items), &sources.Items[0])
		}
		return err
	})
}

func TestASlowOrDeadMember(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "flaky")
	wire := f.hub.register("$", f.beta)
	f.hub.register("$-fine", f.alpha)
	f.hub.apply(`{kind: ConfigMap, metadata: {namespace: $, name: a}}`, `{kind: ConfigMap, metadata: {namespace: $, name: b}}`,
		`{kind: Propagation, metadata: {name: $}, spec: {clusterSelector: {matchLabels: {test: $}}, resources: [`+configMaps+`]}}`)
	f.hub.awaitReady("$", "Delivered", `"ready":2`)

	wire.flow.Lock()
	resume := sync.OnceFunc(wire.flow.Unlock)
	defer resume()
	for _, value := range []string{"one", "two"} {
		f.hub.patch("ConfigMap $/a", `{data: {k: `+value+`}}`)
		f.alpha.await("ConfigMap $/a", value)
	}
	f.hub.Must(f.beta.holds("ConfigMap $/a", "!data\":{\"k"))
	resume()
	f.beta.await("ConfigMap $/a", "two")

	wire.cut(true)
	f.hub.await("MemberCluster $", `"reachable":false`)
	f.hub.patch("ConfigMap $/a", `{data: {k: three}}`)
	f.hub.delete("ConfigMap $/b")
	f.alpha.awaitGone("ConfigMap $/b")
	f.hub.awaitReady("$", "Failed", "cluster $: the member is unreachable")
	f.hub.awhile(func() error { return f.hub.holds("ConfigMap $/b") })
	wire.cut(false)
	f.hub.awaitGone("ConfigMap $/b")
	f.hub.Must(f.beta.lacks("ConfigMap $/b"))
	f.beta.await("ConfigMap $/a", "three")
	f.hub.awaitReady("$", "Delivered")

	wire.cut(true)
	f.hub.await("MemberCluster $", `"reachable":false`)
	f.hub.says("cluster remove $", 1, "ConfigMap $/a (Propagation $)", "--abandon")
	f.hub.says("cluster remove $ --abandon", 0, "Left behind", "ConfigMap $/a (Propagation $)")
	f.hub.awaitReady("$", "Delivered", `"targets":1`)
	f.hub.says("cluster remove $-fine", 0, "Removed")
	f.hub.Must(cmp.Or(f.alpha.lacks("ConfigMap $/a"), f.beta.holds("ConfigMap $/a")))
}

func TestAPassStopsSendingWhenItIsOvertaken(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "overtaken")
	wire := f.hub.register("$", f.beta)
	f.hub.apply(`{kind: ConfigMap, metadata: {namespace: $, name: first}}`, `{kind: Widget, metadata: {namespace: $, name: w}, spec: {size: 1}}`)
	f.hub.propagate("$", `resources: [`+configMaps+`, `+widgets+`]`)
	f.hub.awaitReady("$", "Delivered")

	wire.flow.Lock()
	resume := sync.OnceFunc(wire.flow.Unlock)
	defer resume()
	// One edit changes both, and the Widget's turn comes after the ConfigMap's.
	f.hub.patch("Propagation $", `{spec: {overrides: [{cluster: $, kind: ConfigMap, merge: {data: {k: v}}}, {cluster: $, kind: Widget, merge: {spec: {size: 2}}}]}}`)
	f.hub.await("Propagation $", `"observedGeneration":2`)
	f.hub.patch("Propagation $", `{spec: {trust: {}}}`)
	f.hub.await("Propagation $", `"observedGeneration":3`)
	resume()
	f.hub.awaitReady("$", "Held")
	f.hub.Must(f.beta.holds("Widget $/w", `"size":1`))
}

func TestAMissingKindIsRetried(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "kind")
	crd := strings.NewReplacer("widget", "gadget", "Widget", "Gadget").Replace(crds[strings.LastIndex(crds, "---"):])
	f.hub.propagate("beta", `resources: [{apiVersion: example.com/v1, kind: Gadget, namespace: $, selector: {}}, `+configMaps+`]`)
	f.hub.awaitReady("$", "Refused", "does not serve this kind")
	f.hub.Apply(crd)
	f.hub.Eventually("the hub to serve it", func() error {
		return f.hub.Testbed.Apply(t.Context(), `{apiVersion: example.com/v1, kind: Gadget, metadata: {namespace: kind, name: g}}`)
	})
	f.hub.apply(`{kind: ConfigMap, metadata: {namespace: $, name: a}}`)
	f.hub.awaitReady("$", "Failed", "cluster beta: Gadget $/g: the cluster does not serve this kind")
	f.beta.await("ConfigMap $/a")
	f.beta.Apply(crd)
	f.hub.awaitReady("$", "Delivered")
	f.beta.await("Gadget $/g")
}

func TestTheKubeconfigIsWatched(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "config")
	f.hub.apply(`{kind: MemberCluster, metadata: {name: $}, spec: {kubeconfig: {secret: $}}}`)
	f.hub.await("MemberCluster $", "no such Secret", "Stalled")
	f.hub.register("$", f.beta)
	f.hub.patch("Secret plinth-system/$", fmt.Sprintf(`{stringData: {kubeconfig: %q}}`, `{clusters: [{name: c, cluster: {server: "`+f.beta.Config.Host+`"}}],
	  users: [{name: u, user: {exec: {command: "true"}}}], contexts: [{name: x, context: {cluster: c, user: u}}], apiVersion: v1, kind: Config}`))
	f.hub.await("MemberCluster $", "would run a command", `"reachable":false`)
	f.hub.delete("MemberCluster $")
	f.hub.awaitGone("MemberCluster $")
}

func TestJoinGrantsOnlyWhatIsAsked(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "join")
	join := "cluster join $ --label name=$ --member-kubeconfig " + f.alpha.Kubeconfig
	f.hub.says(join, 2, "--namespaces or --all-namespaces")
	f.hub.says(join+" --namespaces $ --push configmapz", 2, `no resource "configmapz"`)
	f.hub.says(join+" --namespaces $,default --pull widgets.example.com --push ConfigMap", 0, "Joined $")
	f.hub.says(join+" --namespaces $ --pull widgets.example.com --push configmaps --rotate", 0, "Joined $")
	f.hub.says("cluster join $ -A --member-kubeconfig "+f.beta.Kubeconfig, 2, "is for another cluster")
	f.hub.await("MemberCluster $", `"nodes":{`)

	identity := f.hub.get("MemberCluster $").Object["status"].(map[string]any)["identity"]
	can := func(request string) bool {
		return f.alpha.Kubectl(append([]string{"auth", "can-i", "--as", fmt.Sprint("system:serviceaccount:plinth-hubs:plinth-hub-", identity)}, strings.Fields(request)...)...).Code == 0
	}
	for request, want := range map[string]bool{
		"delete configmaps -n join": true, "list widgets -n join": true, "patch widgets -n join": false,
		"get configmaps -n default": false, "get secrets -n join": false, "list nodes": false, "patch clusterconfigs/cluster": false,
	} {
		if can(request) != want {
			t.Errorf("%s: want %t", request, want)
		}
	}

	// What the account may not touch is reported, and does not keep the member from being removed.
	f.hub.apply(`{kind: ConfigMap, metadata: {namespace: $, name: a}}`, `{kind: Secret, metadata: {namespace: $, name: s}}`)
	f.hub.propagate("$", `allowSecretsWithoutTrust: true, resources: [`+configMaps+`, `+secrets+`]`)
	f.hub.awaitReady("$", "Failed", "Secret $/s: secrets is forbidden")
	f.alpha.await("ConfigMap $/a")
	f.hub.says("cluster remove $ --member-kubeconfig "+f.alpha.Kubeconfig, 0, "Removed $")
	f.hub.Must(cmp.Or(f.alpha.lacks("ConfigMap $/a"), f.hub.lacks("Secret plinth-system/plinth-member-$")))
	if can("delete configmaps -n join") {
		t.Error("the account outlived the membership")
	}
}

func TestAMemberCannotFloodTheHub(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "flood")
	f.beta.apply(`{kind: ConfigMap, metadata: {namespace: $, name: big}}`)
	f.hub.propagate("beta", `resources: [{apiVersion: v1, kind: ConfigMap, namespace: $, name: big, direction: Pull}]`)
	filler := strings.Repeat("x", 1000<<10)
	for edit, paused := 0, false; !paused; edit++ {
		if edit == 100 {
			t.Fatal("the hub took 100 MB")
		}
		mark := fmt.Sprint("edit-", edit)
		f.hub.Must(f.beta.Client.Update(t.Context(), &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: "flood", Name: "big"}, Data: map[string]string{"k": filler, "mark": mark},
		}))
		f.hub.Eventually("the edit or a pause", func() error {
			var copied corev1.ConfigMap
			paused = f.hub.holds("Propagation $", "pulling is paused") == nil
			if err := f.hub.Client.Get(t.Context(), testbed.Key("flood/big"), &copied); err != nil || !paused && copied.Data["mark"] != mark {
				return cmp.Or(err, fmt.Errorf("the hub has %s", copied.Data["mark"]))
			}
			return nil
		})
	}
	f.hub.delete("Propagation $")
	f.hub.awaitGone("ConfigMap $/big")
}

func TestAMemberCannotPileUpCopiesOnTheHub(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "pile")
	f.hub.propagate("beta", `resources: [{apiVersion: v1, kind: ConfigMap, namespace: $, selector: {}, direction: Pull}]`)
	// Each large source becomes a small one that cannot travel, so its copy stays and the selection is small.
	for i := range 17 {
		source := &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: "pile", Name: fmt.Sprint("big-", i)}, Data: map[string]string{"k": strings.Repeat("x", 1000<<10)},
		}
		f.beta.Must(f.beta.Client.Create(t.Context(), source))
		f.hub.Eventually("the copy", func() error {
			return f.hub.Client.Get(t.Context(), client.ObjectKeyFromObject(source), &corev1.ConfigMap{})
		})
		source.Labels, source.Data = map[string]string{"owner": "helm"}, nil
		f.beta.Must(f.beta.Client.Update(t.Context(), source))
	}
	// The copies are counted after a pass, so it takes one more to stop.
	f.hub.Eventually("the hub to stop pulling", func() error {
		f.beta.patch("ConfigMap $/big-0", fmt.Sprintf(`{data: {k: "%d"}}`, time.Now().UnixNano()))
		return f.hub.holds("Propagation $", "cannot be brought up to date")
	})
	f.beta.apply(`{kind: ConfigMap, metadata: {namespace: $, name: more}}`)
	f.hub.awhile(func() error { return f.hub.lacks("ConfigMap $/more") })
	f.beta.delete("ConfigMap $/big-0")
	f.hub.await("ConfigMap $/more")
	f.hub.delete("Propagation $")
	f.hub.awaitGone("Propagation $")
}

// It is not parallel, since it stops a member's aggregator.
func TestNothingTravelsToAMembersPlinthUnderAnotherName(t *testing.T) {
	f := newFleet(t, "elsewhere")
	f.beta.Aggregator.Kill()
	defer func() { f.beta.Must(f.beta.Aggregator.Start(t.Context())) }()
	f.beta.Must(f.beta.Client.Status().Patch(t.Context(), &v1alpha1.ClusterConfig{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.ClusterConfigName}},
		client.RawPatch(types.MergePatchType, []byte(`{"status":{"aggregator":{"namespace":"elsewhere"}}}`))))
	f.hub.await("MemberCluster beta", "Plinth does not run there") // That namespace has no Lease.
	f.hub.apply(`{kind: ConfigMap, metadata: {namespace: $, name: allowed-files}}`)
	f.hub.propagate("beta", `resources: [`+configMaps+`]`)
	f.hub.awaitReady("$", "Failed", "own namespace, elsewhere")
	f.beta.Must(f.beta.lacks("ConfigMap $/allowed-files"))
	f.hub.delete("Propagation $")
	f.hub.awaitGone("Propagation $")
}
