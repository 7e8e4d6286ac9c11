package cli_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"plinth.dev/plinth/e2e/machine"
	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/reason"
)

func keyOf(bed *testbed.Test, node *testbed.Node) string {
	key, err := node.Machine.EndorsementKey()
	bed.Must(err)
	return string(key)
}

func hasTag(t *testing.T, bed *testbed.Test, node *testbed.Node, name, value string) {
	t.Helper()
	bed.WaitVerdict(node.Name, v1alpha1.Trusted)
	bed.Eventually("the tag "+name, func() error {
		object, err := node.Object(t.Context())
		if err == nil && object.Labels[marks.TagPrefix+name] != value {
			err = fmt.Errorf("the labels are %v", object.Labels)
		}
		return err
	})
}

func TestTheLifeOfATPM(t *testing.T) {
	bed := shared.For(t)
	node := bed.AddNode(testbed.NodeSpec{Name: "new", TPM: machine.Uncertified, Unapproved: true})
	first := keyOf(bed, node)
	bed.WaitVerdict("new", v1alpha1.Pending, reason.UnknownTPM)
	eventuallySays(bed, "TPMs await approval: new", "status")
	expect(t, bed.Plinth("explain", "node", "new"), 1, "`plinth approve new`", first)

	expect(t, bed.Plinth("approve", "new", "--key", strings.Repeat("0", 64)), 1, "holds the TPM with key "+first)
	expect(t, bed.Plinth("approve", "--all"), 0, "Approved the TPM of new: key "+first)
	expect(t, bed.Plinth("approve", "new"), 0, "approved already")
	bed.Patch("new", &v1alpha1.Enrollment{}, "spec: {tags: {rack: r12}}")
	hasTag(t, bed, node, "rack", "r12")

	// Revoking writes nothing that may be kept in Git.
	var before, after v1alpha1.Enrollment
	bed.Get("new", &before)
	expect(t, bed.Plinth("revoke", "new", "--note", "left on a train"), 0, first)
	bed.WaitVerdict("new", v1alpha1.Untrusted, reason.Revoked)
	if bed.Get("new", &after); after.Generation != before.Generation {
		t.Errorf("revoke changed the Enrollment to %+v", after.Spec)
	}
	expect(t, bed.Plinth("explain", "node", "new"), 1, "left on a train")
	expect(t, bed.Plinth("approve", "new"), 1, "--reinstate")
	expect(t, bed.Plinth("approve", "new", "--reinstate"), 0, "Lifted its revocation")
	bed.WaitVerdict("new", v1alpha1.Trusted)

	bed.Must(node.SwapTPM(t.Context(), machine.Foreign))
	second := keyOf(bed, node)
	bed.WaitVerdict("new", v1alpha1.Untrusted, reason.TPMChanged)
	expect(t, bed.Plinth("approve", "new"), 1, "--replace")
	expect(t, bed.Plinth("approve", "new", "--replace"), 0, "key "+second, "Revoked its earlier TPM: key "+first)
	hasTag(t, bed, node, "rack", "r12")
	bed.Get(first, &v1alpha1.Revocation{})

	expect(t, bed.Plinth("revoke", "--key", "sha256:"+strings.ToUpper(second)), 0, "the TPM of new")
	bed.WaitVerdict("new", v1alpha1.Untrusted, reason.Revoked)
	bed.Must(node.Deregister(t.Context()))
	eventuallySays(bed, "plinth forget new", "status")
	expect(t, bed.Plinth("explain", "node", "new"), 1, "The Node was deleted")
	expect(t, bed.Plinth("forget", "new"), 0, "Deleted the report", "Deleted the Enrollment")
	eventuallySays(bed, "0 of 1 slot used", "status")
	bed.Get(second, &v1alpha1.Revocation{})
	expect(t, bed.Plinth("forget", "new"), 1, "nothing to forget")
}

func TestARenamedMachineTakesItsTPMAlong(t *testing.T) {
	bed := shared.For(t)
	node := bed.AddNode(testbed.NodeSpec{Name: "renamed", TPM: machine.Uncertified, Unapproved: true, NoAgent: true})
	expect(t, bed.Plinth("approve", "renamed"), 1, "has shown no TPM")
	expect(t, bed.Plinth("approve", "former", "--key", keyOf(bed, node)), 0, "yet to prove")
	bed.Patch("former", &v1alpha1.Enrollment{}, "spec: {tags: {country: se}}")

	bed.Must(node.Agent.Start(t.Context()))
	bed.WaitVerdict("renamed", v1alpha1.Untrusted, reason.TPMInUse)
	expect(t, bed.Plinth("revoke", "renamed"), 1, "has no Enrollment")
	expect(t, bed.Plinth("approve", "renamed"), 1, "belongs to former", "--move")
	expect(t, bed.Plinth("approve", "renamed", "--move"), 0, "Deleted the Enrollment of former")
	hasTag(t, bed, node, "country", "se")
	bed.WaitGone("former", &v1alpha1.Enrollment{})
}

func TestForgetLetsARelabelledNodeLeaveAPolicy(t *testing.T) {
	bed := shared.For(t)
	bed.Patch("node-2", &corev1.Node{}, "metadata: {labels: {pool: blue}}")
	bed.ApplyForTest(`{apiVersion: plinth.dev/v1alpha1, kind: TrustPolicy, metadata: {name: blue},
  spec: {mode: Enforce, nodeSelector: {matchLabels: {pool: blue}}, boot: {secureBoot: true}}}`)
	eventuallySays(bed, "blue (Enforce): Pass", "explain", "node", "node-2")
	bed.Patch("node-2", &corev1.Node{}, "metadata: {labels: {pool: null}}")
	eventuallySays(bed, "`plinth forget node-2`", "explain", "node", "node-2")

	expect(t, bed.Plinth("forget", "node-2"), 0, "it keeps its TPM")
	if policies := bed.WaitVerdict("node-2", v1alpha1.Trusted).Status.Policies; len(policies) != 1 {
		t.Errorf("got %+v", policies)
	}
}
