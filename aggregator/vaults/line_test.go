package vaults

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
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
