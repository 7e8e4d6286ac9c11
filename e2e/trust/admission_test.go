package trust_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
)

const (
	unverified = "plinth.dev/unverified:NoSchedule"
	untrusted  = "plinth.dev/untrusted:NoSchedule"
)

func nodeNamed(name string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func patchOf(text string) client.Patch {
	return client.RawPatch(types.MergePatchType, must(yaml.YAMLToJSON([]byte(text))))
}

func mergePatch(c client.Client, node, patch string) error {
	return c.Patch(context.Background(), nodeNamed(node), patchOf(patch))
}

func label(key, value string) string {
	return fmt.Sprintf("{metadata: {labels: {%q: %s}}}", key, value)
}

func TestAnAgentCanOnlyLowerItsOwnNode(t *testing.T) {
	bed := shared.For(t)
	gpu := "{key: gpu, effect: NoSchedule}"
	bed.AddNode(testbed.NodeSpec{Name: "confined", Labels: map[string]string{"pool": "a"}, Taints: []corev1.Taint{{Key: "gpu", Effect: "NoSchedule"}}})
	bed.WaitVerdict("confined", v1alpha1.Trusted)
	agent := client.NewDryRunClient(bed.AsAgent("confined"))
	taints := func(list string) string { return "{spec: {taints: [" + list + "]}}" }
	addTaint := taints(gpu + ", {key: plinth.dev/unverified, effect: NoSchedule}")

	for _, patch := range []string{label("platform.plinth.dev/sgx", `"true"`), label(marks.Trusted, "null"), addTaint} {
		if err := mergePatch(agent, "confined", patch); err != nil {
			t.Errorf("%s: %v", patch, err)
		}
		if err := mergePatch(agent, "node-1", patch); !apierrors.IsForbidden(err) {
			t.Errorf("%s on another node: %v", patch, err)
		}
	}
	refused := func(patches ...string) {
		t.Helper()
		for _, patch := range patches {
			if err := mergePatch(agent, "confined", patch); !apierrors.IsForbidden(err) {
				t.Errorf("%s: %v", patch, err)
			}
		}
	}
	refused(
		label("pool", "b"), label("pool", "null"), label("new", "x"), label("x.platform.plinth.dev/a", "x"),
		label(marks.Trusted, `"false"`), label(marks.Enforced, "null"), label(marks.Boot, "x"), label(marks.Released, `"true"`), label(marks.Maintenance, `"true"`),
		taints(""), taints(gpu+", {key: other, effect: NoSchedule}"), taints(gpu+", {key: plinth.dev/unverified, effect: NoExecute}"),
		"{spec: {unschedulable: true}}", "{spec: {providerID: x}}",
		"{metadata: {annotations: {a: b}}}", "{metadata: {finalizers: [example.com/x]}}",
		"{metadata: {ownerReferences: [{apiVersion: v1, kind: Namespace, name: x, uid: x}]}}",
	)
	unbound := client.NewDryRunClient(bed.ClientFor(bed.TokenConfig(must(bed.Token(t.Context(), testbed.Namespace, "plinth-agent", "")))))
	if err := mergePatch(unbound, "confined", label("platform.plinth.dev/sgx", "x")); !apierrors.IsForbidden(err) {
		t.Errorf("with a token that names no node: %v", err)
	}

	// The policy holds even where RBAC is wider than the chart's.
	bed.ApplyForTest(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: too-wide},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: plinth-agent, namespace: plinth-system}]}`)
	for what, try := range map[string]func() error{
		"status": func() error {
			return agent.Status().Patch(t.Context(), nodeNamed("confined"), patchOf(label("pool", "b")))
		},
		"delete": func() error { return agent.Delete(t.Context(), nodeNamed("confined")) },
		"create": func() error { return agent.Create(t.Context(), nodeNamed("twin")) },
	} {
		bed.Eventually("the admission policy to refuse "+what, func() error {
			if err := try(); err == nil || !strings.Contains(err.Error(), "plinth-agent-own-node") {
				return fmt.Errorf("got %w", err)
			}
			return nil
		})
	}

	bed.Must(mergePatch(bed.Client, "confined", label(marks.Released, `"true"`)))
	refused(addTaint)
	bed.Must(mergePatch(bed.Client, "confined", label(marks.Released, "null")))
	bed.Must(bed.Node("confined").Machine.Extend(7, [32]byte{1}))
	bed.WaitMarks("confined", "false", "gpu:NoSchedule", untrusted)
	refused(label(marks.Trusted, "null"), label(marks.Trusted, `"true"`), taints(gpu))
}

func TestAnAgentsOtherRights(t *testing.T) {
	bed := shared.For(t)
	agent := client.NewDryRunClient(bed.AsAgent("node-1"))
	for what, err := range map[string]error{
		"read a Secret":       agent.Get(t.Context(), testbed.Key("plinth-system/plinth-aggregator"), &corev1.Secret{}),
		"write its report":    agent.Status().Patch(t.Context(), &v1alpha1.NodeReport{ObjectMeta: metav1.ObjectMeta{Name: "node-1"}}, patchOf("{}")),
		"write an Enrollment": agent.Patch(t.Context(), &v1alpha1.Enrollment{ObjectMeta: metav1.ObjectMeta{Name: "node-1"}}, patchOf("{}")),
		"move the aggregator": agent.Patch(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: testbed.Namespace, Name: "plinth-aggregator"}}, patchOf("{}")),
	} {
		if !apierrors.IsForbidden(err) {
			t.Errorf("an agent may %s: %v", what, err)
		}
	}
}

func TestOnlyTheAggregatorSetsTrustLabels(t *testing.T) {
	bed := shared.For(t)
	admin := client.NewDryRunClient(bed.Client)
	// In the kubelets' group but not one of them, so that NodeRestriction does not stand in for the policy.
	kubelet := client.NewDryRunClient(bed.ClientFor(must(bed.UserConfig("not-restricted", "system:nodes", "system:masters"))))
	born := nodeNamed("born-trusted")
	born.Labels = map[string]string{marks.Trusted: "true"}
	for what, err := range map[string]error{
		"an admin changes the label":    mergePatch(admin, "node-1", label(marks.Trusted, `"false"`)),
		"an admin sets a tag":           mergePatch(admin, "node-1", label(marks.TagPrefix+"country", "de")),
		"an admin goes through status":  admin.Status().Patch(t.Context(), nodeNamed("node-1"), patchOf(label(marks.External, `"true"`))),
		"a Node is created with it":     admin.Create(t.Context(), born),
		"a kubelet releases itself":     mergePatch(kubelet, "node-1", label(marks.Released, `"true"`)),
		"a kubelet opens a window":      mergePatch(kubelet, "node-1", label(marks.Maintenance, `"true"`)),
		"a kubelet removes the label":   mergePatch(kubelet, "node-1", label(marks.Enforced, "null")),
		"a kubelet invites aggregators": mergePatch(kubelet, "node-1", label(marks.Aggregator, `"true"`)),
	} {
		if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "plinth-trust-labels") {
			t.Errorf("%s: %v", what, err)
		}
	}
	for _, patch := range []string{label(marks.Trusted, "null"), label(marks.Released, `"true"`), label(marks.Maintenance, `"true"`), label("team", "blue")} {
		if err := mergePatch(admin, "node-1", patch); err != nil {
			t.Errorf("an admin may not %s: %v", patch, err)
		}
	}
}

func TestInvalidObjectsAreRefusedWhenApplied(t *testing.T) {
	bed := shared.For(t)
	digest := strings.Repeat("ab", 32)
	for object, want := range map[string]string{
		"kind: TrustPolicy, spec: {mode: enforce}":                                                        `supported values: "Audit", "Enforce"`,
		"kind: TrustPolicy, spec: {nodeSelector: {matchExpressions: [{key: a, operator: In}]}}":           "In and NotIn need values",
		"kind: TrustPolicy, spec: {nodeSelector: {matchLabels: {'a b': c}}}":                              "valid label key",
		"kind: TrustPolicy, spec: {boot: {allowed: [{name: a, pcrs: {'7': xyz}}]}}":                       "spec.boot.allowed[0].pcrs",
		"kind: TrustPolicy, spec: {boot: {allowed: [{name: a, pcrs: {'16': " + digest + "}}]}}":           "software can reset 16 and 23",
		"kind: TrustPolicy, spec: {boot: {secureBoot: true}, external: {hostAttributes: {publicKey: x}}}": "sees no TPM evidence",
		"kind: Enrollment, spec: {endorsementKey: abc}":                                                   "64 hex digits",
		"kind: Enrollment, spec: {endorsementKey: " + digest + ", tags: {'a/b': c}}":                      "a tag's name",
		"kind: Revocation":    "named after the endorsement key",
		"kind: ClusterConfig": "it is named cluster",
	} {
		err := bed.Testbed.Apply(t.Context(), "{apiVersion: plinth.dev/v1alpha1, metadata: {name: invalid}, "+object+"}")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", object, err, want)
		}
	}
}

// The patch for a contested Node, on the API server's own implementation of JSON Patch.
func TestOvertakingKeepsWhatOthersWrote(t *testing.T) {
	bed := shared.For(t)
	bed.AddNode(testbed.NodeSpec{Name: "contested", NoAgent: true, TPM: "none", Unapproved: true})
	bed.WaitVerdict("contested", v1alpha1.Pending)
	bed.Must(mergePatch(bed.Client, "contested", label(marks.Released, `"true"`)))
	bed.WaitMarks("contested", "")
	change := marks.Change{Labels: map[string]string{"example.com/a": "b"}, Taints: []corev1.Taint{{Key: "ours", Effect: "NoSchedule"}}}
	overtake := func(seen *corev1.Node) error {
		return bed.Client.Patch(t.Context(), nodeNamed(seen.Name), client.RawPatch(types.JSONPatchType, must(change.Overtake(seen))))
	}
	var bare, tainted corev1.Node
	bed.Get("contested", &bare)
	bed.Patch("contested", &tainted, "spec: {taints: [{key: theirs, effect: NoSchedule}]}")
	if overtake(&bare) == nil {
		t.Error("a list of taints that had appeared since was replaced")
	}
	bed.Must(mergePatch(bed.Client, "contested", label("later", "write")))
	bed.Must(overtake(&tainted))
	bed.Must(bed.HasMarks("contested", "", "theirs:NoSchedule", "ours:NoSchedule"))
	bed.Must(mergePatch(bed.Client, "contested", "spec: {taints: null}"))
	bed.Must(overtake(&bare))
	bed.Must(bed.HasMarks("contested", "", "ours:NoSchedule"))
}
