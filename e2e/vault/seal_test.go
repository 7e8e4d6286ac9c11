package vault_test

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"plinth.dev/plinth/e2e/vaultpods"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
)

func TestASealHoldsAndARestartDoesNot(t *testing.T) {
	bed := shared.For(t)
	f := start(t, bed, vaultpods.Options{Namespace: "seal", Nodes: []string{"node-1"}})
	agent := bed.Node("node-1").Agent
	bed.Apply(f.Manifest())
	f.wantUnsealed()
	f.wantEvent("SharesReleased", "node-1", "vault-0")
	f.wantMetric(&agent.Program, 0, "plinth_agent_vault_shares_in_memory")
	f.plinth(0, "explain vault vault", "", "1/1 unsealed", "vault-0", "node-1", "5 shares")

	t.Log("an operator seals it")
	f.seal()
	f.wantSealed(reason.HeldSealed)
	f.wantCondition(v1alpha1.ConditionHeldSealed, reason.HeldSealed)
	f.wantMetric(&bed.Aggregator.Program, 1, "plinth_vault_held_sealed", "namespace=seal")
	f.plinth(1, "explain vault", "", "plinth unseal resume vault -n seal")
	f.plinth(0, "explain node node-1", "", "seal/vault", "HeldSealed")
	if status := bed.Plinth("status"); contains(status.Stdout, "seal/vault", "HeldSealed") != nil {
		t.Errorf("plinth status: %s", status)
	}

	t.Log("the hold outlasts a suspension, and both programs")
	f.patch("{suspend: true}")
	f.wantServers(reason.UnsealSuspended)
	agent.Kill()
	bed.Aggregator.Kill()
	bed.Must(bed.Aggregator.Start(t.Context()))
	bed.Must(agent.Start(t.Context()))
	f.patch("{suspend: false}")
	f.wantSealed(reason.HeldSealed)
	bed.WaitQuiet(1500 * time.Millisecond)

	t.Log("resume lifts it once")
	f.plinth(2, "unseal resume vault vault-7", "", "no pod vault-7")
	f.plinth(0, "unseal resume vault", "", "Resumed vault-0")
	f.wantUnsealed()
	f.seal()
	f.wantSealed(reason.HeldSealed)

	t.Log("a resume for one pod lifts its hold, and no other's")
	bed.Patch("seal/vault", &appsv1.StatefulSet{}, "spec: {replicas: 2, template: {spec: {nodeName: null}}}")
	f.wantServers(reason.HeldSealed, reason.PodNotScheduled)
	f.plinth(0, "unseal resume vault vault-1", "", "No pod was known to be held")
	f.staysSealed()
	f.plinth(0, "unseal resume vault vault-0", "", "Resumed vault-0")
	f.wantUnsealed()
	bed.Patch("seal/vault", &appsv1.StatefulSet{}, "spec: {replicas: 1}")
	f.seal()
	f.wantSealed(reason.HeldSealed)

	t.Log("so does a restart")
	f.restart()
	f.wantUnsealed()
	f.wantMetric(&bed.Aggregator.Program, 0, "plinth_vault_held_sealed", "namespace=seal")

	t.Log("onSeal: Unseal undoes a seal, unless suspended")
	f.patch("{onSeal: Unseal}")
	f.seal()
	f.wantUnsealed()
	f.patch("{suspend: true}")
	f.wantMetric(&agent.Program, 0, "plinth_agent_vault_servers")
	f.seal()
	f.staysSealed()
}
