package vaults

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/unseal"
	"plinth.dev/plinth/pkg/wire"
)

func TestAReportCannotBreakTheStatus(t *testing.T) {
	huge := strings.Repeat("\x1b[2J\xff", 1000)
	r := bounded(wire.VaultReport{
		State: "Open", Finding: v1alpha1.Finding{Reason: reason.VaultFailed, Message: huge},
		SeenUnsealed: v1alpha1.SeenUnsealed{ContainerID: huge}, Wrong: slices.Repeat([]string{huge}, 100),
	})
	if r.State != v1alpha1.StateUnknown || len(r.Message) > v1alpha1.MaxMessage || strings.Contains(r.Message, "\x1b") ||
		len(r.SeenUnsealed.ContainerID) > 256 || len(r.Wrong) > wire.MaxWrong || len(r.Wrong[0]) > wire.MaxShareName {
		t.Errorf("got %.200v", r)
	}
	if r := bounded(wire.VaultReport{Finding: v1alpha1.Finding{Reason: "not a reason"}}); r.Reason != reason.AwaitingShares {
		t.Errorf("got the reason %q", r.Reason)
	}
}

func TestANodeReportsOnlyOnItsOwnServers(t *testing.T) {
	id := wire.TargetID{Namespace: "ns", VaultUnseal: "vault", Server: "vault-0", Pod: "uid"}
	vault := &tracked{plan: &plan{offers: map[wire.TargetID]*offer{id: {node: "own"}}}, seen: map[wire.TargetID]v1alpha1.SeenUnsealed{}}
	k := &keeper{vaults: map[types.NamespacedName]*tracked{vaultOf(id): vault}}
	for _, node := range []string{"other", "own"} {
		l := &line{node: node, reports: map[wire.TargetID]wire.VaultReport{}}
		k.reported(l, []wire.VaultReport{{ID: id, SeenUnsealed: v1alpha1.SeenUnsealed{ContainerID: "c"}}})
		if taken := len(l.reports)+len(vault.seen) > 0; taken != (node == "own") {
			t.Errorf("the report of %s was taken: %t", node, taken)
		}
	}
}

// offering returns a keeper with one offer, its VaultUnseal, and the line to its node.
func offering(o *offer) (*keeper, *tracked, *line) {
	vault := &tracked{
		plan: &plan{vault: &v1alpha1.VaultUnseal{}, offers: map[wire.TargetID]*offer{o.target.ID: o}},
		seen: map[wire.TargetID]v1alpha1.SeenUnsealed{}, kv: &kvSource{wake: make(chan struct{}, 1)},
	}
	k := &keeper{vaults: map[types.NamespacedName]*tracked{vaultOf(o.target.ID): vault}}
	return k, vault, &line{node: o.node, reports: map[wire.TargetID]wire.VaultReport{}}
}

func TestANodeCannotMakeUpAResume(t *testing.T) {
	for claimed, want := range map[int64]int64{3: 3, 7: 7, math.MaxInt64 - 1: 7} {
		k, vault, l := offering(&offer{target: wire.Target{Resume: 7}})
		k.reported(l, []wire.VaultReport{{SeenUnsealed: v1alpha1.SeenUnsealed{ContainerID: "c", Resume: claimed}}})
		if got := vault.seen[wire.TargetID{}].Resume; got != want {
			t.Errorf("%d is on record as %d, want %d", claimed, got, want)
		}
	}
}

func TestOnlyANodeThatMayHaveTheSharesCanDisputeThem(t *testing.T) {
	for _, refusal := range []error{nil, errors.New("it is Untrusted")} {
		k, vault, l := offering(&offer{refusal: refusal})
		k.reported(l, []wire.VaultReport{{Finding: v1alpha1.Finding{Reason: reason.SharesRejected}, Wrong: []string{"one"}}})
		if read, blamed := len(vault.kv.wake) > 0, len(vault.wrong) > 0; read != (refusal == nil) || blamed != read {
			t.Errorf("with the refusal %v: KV is read again: %t; a share is blamed: %t", refusal, read, blamed)
		}
	}
}

func TestATenantCannotCrowdOutAnother(t *testing.T) {
	other := wire.TargetID{Namespace: "other", VaultUnseal: "vault", Server: "vault-0", Pod: "a"}
	k, vault, l := offering(&offer{target: wire.Target{ID: other}})
	for i := range wire.MaxTargets {
		id := wire.TargetID{Namespace: "greedy", VaultUnseal: fmt.Sprint(i), Server: "vault-0", Pod: "b"}
		k.vaults[vaultOf(id)] = &tracked{plan: &plan{vault: vault.plan.vault, offers: map[wire.TargetID]*offer{id: {target: wire.Target{ID: id}}}}}
	}
	targets := k.assignment(l, unseal.Node{}).Targets
	if len(targets) != wire.MaxTargets || !slices.ContainsFunc(targets, func(t wire.Target) bool { return t.ID == other }) {
		t.Errorf("want %d targets with the other tenant's among them, got %d", wire.MaxTargets, len(targets))
	}
}

func TestAPassForgetsTheNodesOfEarlierOnes(t *testing.T) {
	k, vault, _ := offering(&offer{})
	vault.kv, vault.nodes = nil, map[string]bool{"named by an earlier envelope": true}
	(&pass{keeper: k, tracked: vault, vault: &v1alpha1.VaultUnseal{Spec: v1alpha1.VaultUnsealSpec{Suspend: true}}}).run()
	if len(vault.nodes) > 0 || vault.anyNode {
		t.Errorf("it still watches %v; any node: %t", vault.nodes, vault.anyNode)
	}
}
