package vault_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/machine"
	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/e2e/vaultpods"
	"plinth.dev/plinth/e2e/vaultserver"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/sampleboot"
	"plinth.dev/plinth/pkg/unseal"
	"plinth.dev/plinth/pkg/wrap"
)

func (f *fixture) wantHolders(want ...string) {
	f.t.Helper()
	f.bed.Eventually("the holders' label", func() error {
		var nodes corev1.NodeList
		err := f.bed.Client.List(f.t.Context(), &nodes, client.MatchingLabels{unseal.HolderLabel(f.Key()): "true"})
		if err == nil && !slices.EqualFunc(nodes.Items, want, func(n corev1.Node, name string) bool { return n.Name == name }) {
			err = fmt.Errorf("it is on %d nodes, want %s", len(nodes.Items), want)
		}
		return err
	})
}

func TestWrappedShares(t *testing.T) {
	bed := shared.For(t)
	// With NoShares, the leak check at the end covers etcd's files too.
	f := start(t, bed, vaultpods.Options{Namespace: "wrapped", Nodes: []string{"node-1"}, NoShares: true})
	bed.Apply(f.Manifest())
	f.plinth(2, "unseal wrap vault --file - --node node-1="+fmt.Sprintf("%064d", 0), string(f.Keys.Output), "is enrolled with the key")
	f.plinth(0, "unseal wrap vault --file - --node node-1", string(f.Keys.Output), "one holder", unseal.HolderLabel(f.Key()))
	f.wantUnsealed()
	f.wantHolders("node-1")
	f.wantCondition(v1alpha1.ConditionRedundant, reason.TooFewHolders)

	t.Log("they open after a reboot, for an agent in a new pod of a new Node")
	node := bed.Node("node-1")
	bed.Must(node.Deregister(t.Context()))
	f.seal()
	bed.Must(node.Register(t.Context()))
	bed.Must(node.Reboot(t.Context(), sampleboot.Good))
	bed.Must(f.Pods[0].Place(t.Context(), "node-1"))
	f.wantUnsealed()
	f.wantHolders("node-1")

	t.Log("another node opens them only once a holder has wrapped them to it")
	f.seal()
	bed.Must(f.Pods[0].Place(t.Context(), "node-2"))
	f.wantSealed(reason.NotAHolder)
	f.plinth(2, "unseal wrap vault --node node-2 --remove node-1", "", "would be left")
	f.plinth(0, "unseal wrap vault --node node-2", "", "node-1", "node-2")
	f.wantUnsealed()
	f.wantCondition(v1alpha1.ConditionRedundant, "EnoughHolders")

	t.Log("a lost holder is replaced from the one that survives")
	node.Agent.Kill()
	f.plinth(0, "unseal wrap vault --node node-3 --remove node-1", "")
	bed.Must(node.Agent.Start(t.Context()))
	f.wantHolders("node-2", "node-3")
	f.seal()
	bed.Must(f.Pods[0].Place(t.Context(), "node-3"))
	f.wantUnsealed()

	t.Log("an order for a TPM that no admin approved reaches no holder")
	order := &wrap.Order{Version: wrap.Version, Recipients: []wrap.Recipient{{Node: "node-1", EndorsementKey: v1alpha1.KeyHash(fmt.Sprintf("%064d", 1))}}}
	bed.Patch(f.Key().String(), &v1alpha1.VaultUnseal{}, fmt.Sprintf("metadata: {annotations: {%s: %q}}", wrap.OrderAnnotation, order))
	f.await(func(status *v1alpha1.VaultUnsealStatus) error {
		if status.Rewrap == nil || status.Rewrap.Order != wrap.OrderID(order.String()) {
			return errors.New("the order is not answered")
		}
		return contains(status.Rewrap.Error, "is not enrolled")
	})

	t.Log("a new CA gets nothing until the owner approves it")
	renewed, err := vaultserver.NewCertificates(t.TempDir(), f.TLS.Name)
	bed.Must(err)
	bed.Patch("wrapped/vault-tls", &corev1.Secret{}, fmt.Sprintf("stringData: {ca.crt: %q}", renewed.CA))
	f.wantCondition(v1alpha1.ConditionSharesValid, reason.WrappedForAnother)
	pod := f.Pods[0]
	pod.TLS = renewed
	pod.API, err = pod.Client()
	bed.Must(err)
	f.restart()
	f.wantSealed(reason.WrappedForAnother)
	f.plinth(2, "unseal wrap vault --node node-1", "", "another destination", "other CAs", "--yes")
	f.plinth(0, "unseal wrap vault", "")
	f.wantUnsealed()

	t.Log("the label goes with the VaultUnseal")
	bed.Delete(f.Manifest())
	f.wantHolders()
}

func TestAHolderWhoseTPMIsSwapped(t *testing.T) {
	t.Parallel()
	bed := shared.For(t)
	node := bed.AddNode(testbed.NodeSpec{Name: "swapped", TPM: machine.Uncertified})
	bed.WaitVerdict("swapped", v1alpha1.Trusted)
	f := start(t, bed, vaultpods.Options{Namespace: "swapped", Nodes: []string{"swapped"}, NoShares: true})
	bed.Apply(f.Manifest())
	f.plinth(0, "unseal wrap vault --file - --node swapped,node-1", string(f.Keys.Output))
	f.wantUnsealed()

	bed.Must(node.SwapTPM(t.Context(), machine.Foreign))
	bed.WaitVerdict("swapped", v1alpha1.Untrusted, reason.TPMChanged)
	f.wantCondition(v1alpha1.ConditionRedundant, reason.TooFewHolders)
	f.replace()
	f.wantSealed(reason.NodeNotTrusted)
	f.plinth(2, "unseal wrap vault --node swapped", "", "is Untrusted")

	t.Log("the new TPM is approved, and holds nothing yet")
	bed.MustPlinth("approve", "swapped", "--replace")
	f.wantSealed(reason.NotAHolder)
	f.wantHolders("node-1")
	f.plinth(2, "unseal wrap vault --remove node-1", "", "would be left")

	f.plinth(0, "unseal wrap vault --node swapped", "")
	f.wantUnsealed()
	f.wantHolders("node-1", "swapped")
	f.wantCondition(v1alpha1.ConditionRedundant, "EnoughHolders")
}
