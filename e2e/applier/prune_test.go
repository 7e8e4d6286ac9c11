package applier_test

import (
	"errors"
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"plinth.dev/plinth/aggregator/applier"
	"plinth.dev/plinth/pkg/apply"
)

const account = `{apiVersion: v1, kind: ServiceAccount, metadata: {name: account}}`

func TestNothingIsPrunedUntilItsSuccessorExists(t *testing.T) {
	f := newFixture(t, apply.Options{})
	f.settle(f.object(account, apply.Handling{}))
	f.drain()
	later := f.object(configMap("later", ""), apply.Handling{Stage: 1})
	result := f.sync(f.object(configMap("new", `"a b": x`), apply.Handling{}), later)
	equal(t, "waiting", result.Waiting, []apply.Ref{later.Ref()})
	f.sent("record ConfigMap ServiceAccount", "PATCH new")

	f.restart()
	f.settle(f.object(configMap("new", ""), apply.Handling{}), later)
	f.sent("PATCH new", "PATCH later", "DELETE account", "record ConfigMap")
}

func TestSpareKeepsTheLastGoodState(t *testing.T) {
	f := newFixture(t, apply.Options{})
	f.settle(f.object(account, apply.Handling{}))
	f.drain()
	f.restart()
	f.base.Spare = apply.Everything
	equal(t, "spared", len(f.sync().Spared), 1)
	f.sent()
}

func TestRemovalRunsBackwardsAndWaitsForEachStage(t *testing.T) {
	f := newFixture(t, apply.Options{})
	f.settle(f.object(account, apply.Handling{}), f.object(configMap("workload", ""), apply.Handling{Stage: 1}))
	f.edit(configMap("workload", ""), `{metadata: {finalizers: [example.com/clean-the-host]}}`)
	f.drain()
	for range 2 {
		f.restart()
		equal(t, "leftovers", len(f.sync().Leftovers), 2)
	}
	f.sent("DELETE workload")
	f.edit(configMap("workload", ""), `{metadata: {finalizers: null}}`)
	f.settle()
	f.sent("DELETE account", "record ServiceAccount", "record")
}

func TestARefusedDeleteIsNotForgotten(t *testing.T) {
	f := newFixture(t, apply.Options{})
	f.settle(f.object(account, apply.Handling{}))
	f.base.As = "nobody"
	result := f.sync()
	equal(t, "forbidden", apierrors.IsForbidden(result.Err()), true)
	equal(t, "leftovers", len(result.Leftovers), 1)
	f.restart()
	f.base.As = ""
	f.settle()
	equal(t, "it exists", f.exists(account), false)
}

func TestQuickEditsAndRestartsLeaveNothingBehind(t *testing.T) {
	f := newFixture(t, apply.Options{})
	for i := range 20 {
		manifest := configMap(fmt.Sprint("c", i), "")
		if i%2 == 0 {
			manifest = account
		}
		if f.sync(f.object(manifest, apply.Handling{})); i%3 == 0 {
			f.restart()
		}
	}
	f.settle()
	equal(t, "the account exists", f.exists(account), false)
	for i := range 20 {
		equal(t, "a ConfigMap exists", f.exists(configMap(fmt.Sprint("c", i), "")), false)
	}
}

func TestAnUnreachableClusterLosesNothingAndListsItsLeftovers(t *testing.T) {
	f := newFixture(t, apply.Options{})
	f.settle(f.object(account, apply.Handling{}))
	leftovers := func() []string {
		var board applier.Board
		board.Post("owner", "member", applier.OutcomeOf(f.owner, 1, f.sync()))
		return board.Leftovers("owner")
	}
	f.offline.Store(true)
	equal(t, "leftovers", leftovers(), []string{"member: ServiceAccount " + f.ns + "/account"})
	f.restart()
	equal(t, "leftovers of a cluster never seen", len(leftovers()), 1)
	if err := f.sync().Err(); err == nil || errors.Is(err, apply.ErrNotServed) {
		t.Errorf("got %v, want the outage", err)
	}
	f.offline.Store(false)
	f.settle()
	equal(t, "it exists", f.exists(account), false)
}
