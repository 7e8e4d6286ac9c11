package vault_test

import (
	"crypto/tls"
	"crypto/x509"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/e2e/vaultpods"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/sampleboot"
	"plinth.dev/plinth/pkg/wire"
)

// askWithoutQuote connects as a node's agent, with its token and not its TPM, and asks for shares.
func (f *fixture) askWithoutQuote(node string, want reason.Code) {
	f.t.Helper()
	ctx, bed := f.t.Context(), f.bed
	agent := bed.Node(node).Agent
	agent.Kill()
	defer func() { bed.Must(agent.Start(ctx)) }()
	token, err := agent.Token(ctx, wire.Audience)
	bed.Must(err)
	pod, err := f.Pods[0].Object(ctx)
	bed.Must(err)
	var endpoint corev1.ConfigMap
	bed.Get(testbed.Namespace+"/"+wire.EndpointName, &endpoint)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(endpoint.Data[wire.EndpointCA]))
	conn, err := tls.Dial("tcp", endpoint.Data[wire.EndpointAddress], &tls.Config{RootCAs: roots, ServerName: wire.ServerName, NextProtos: []string{wire.Protocol}})
	bed.Must(err)
	defer conn.Close()
	bed.Must(conn.SetDeadline(time.Now().Add(testbed.Deadline)))
	bed.Must(wire.Write(conn, &wire.ToAggregator{Hello: &wire.Hello{Node: node, Token: token}}))
	ask := &wire.Ask{ID: wire.TargetID{Namespace: f.Namespace, VaultUnseal: "vault", Server: pod.Name, Pod: pod.UID}, Serial: 1}
	bed.Must(wire.Write(conn, &wire.ToAggregator{Unseal: &wire.UnsealRequest{Ask: ask}}))
	for {
		m, err := wire.Read[wire.ToAgent](conn, wire.MaxMessage)
		bed.Must(err)
		switch {
		case m.Unseal == nil:
		case m.Unseal.Assignment != nil:
			for _, target := range m.Unseal.Assignment.Targets {
				if target.TLS.Key != nil {
					f.t.Error("the client certificate's key was sent")
				}
			}
		case m.Unseal.Release != nil:
			if r := m.Unseal.Release; r.Refusal == nil || r.Refusal.Reason != want || r.Shares != nil || r.Envelope != nil {
				f.t.Fatalf("got %d shares and the refusal %v, want %s", len(r.Shares), r.Refusal, want)
			}
			f.wantEvent("SharesRefused", node, string(want))
			return
		}
	}
}

func TestSharesFollowTrust(t *testing.T) {
	bed := shared.For(t)
	f := start(t, bed, vaultpods.Options{Namespace: "trust", Nodes: []string{"node-2"}})
	node := bed.Node("node-2")
	bed.Apply(f.Manifest())
	f.wantUnsealed()

	t.Log("shares that wait for Vault to start are dropped with the trust")
	f.Pods[0].Crash()
	f.wantMetric(&node.Agent.Program, 1, "plinth_agent_vault_shares_in_memory")
	bed.Must(node.Machine.Extend(4, [32]byte{1}))
	bed.WaitVerdict("node-2", v1alpha1.Untrusted)
	f.wantMetric(&node.Agent.Program, 0, "plinth_agent_vault_shares_in_memory")
	f.restart()
	f.wantMetric(&node.Agent.Program, 1, "plinth_agent_vault_servers", "reason=NodeNotTrusted")
	f.wantSealed(reason.NodeNotTrusted)
	f.wantEvent("SharesRefused", "node-2", "Untrusted")
	f.plinth(1, "explain vault", "", "node-2 is Untrusted")

	t.Log("requireTrusted: false is not for an Untrusted node, whose refusal writes nothing more")
	f.patch("{requireTrusted: false}")
	f.wantSealed(reason.NodeNotTrusted)
	bed.WaitQuiet(1500 * time.Millisecond)
	bed.Must(f.untouched())
	f.patch("{requireTrusted: null}")
	f.askWithoutQuote("node-2", reason.NodeNotTrusted)

	t.Log("a good boot earns them")
	bed.Must(node.Reboot(t.Context(), sampleboot.Good))
	f.wantUnsealed()

	t.Log("a Trusted node's token is not enough, for its own pod or another's")
	f.patch("{tls: {clientCertificate: {secret: vault-tls}}}")
	f.wantUnsealed()
	f.askWithoutQuote("node-2", reason.EvidenceNotFresh)
	f.askWithoutQuote("node-1", reason.PodRefused)

	t.Log("with the aggregator down, the agent says why Vault stays sealed")
	f.wantMetric(&node.Agent.Program, 1, "plinth_agent_vault_servers", "reason=Unsealed")
	bed.Aggregator.Kill()
	f.wantMetric(&node.Agent.Program, 0, "plinth_agent_connected")
	f.replace()
	f.wantMetric(&node.Agent.Program, 1, "plinth_agent_vault_servers", "reason=AggregatorDown")
	bed.Eventually("the agent to say why", func() error {
		return contains(bed.Kubectl("get", "events", "-n", "default").Stdout, "AggregatorDown", "trust/vault stays sealed")
	})
	bed.Must(f.untouched())
	bed.Must(bed.Aggregator.Start(t.Context()))
	f.wantUnsealed()
}

func TestTPMsThatNobodyNamed(t *testing.T) {
	bed := shared.For(t)
	bed.AddNode(testbed.NodeSpec{Name: "stranger", Unapproved: true, Labels: map[string]string{"stranger": "yes"}})
	bed.WaitVerdict("stranger", v1alpha1.Trusted)
	f := start(t, bed, vaultpods.Options{Namespace: "stranger", Nodes: []string{"stranger"}})
	bed.Apply(f.Manifest())
	f.wantSealed(reason.TPMNotApproved)
	f.wantEvent("SharesRefused", "plinth approve stranger")
	f.plinth(2, "unseal wrap vault --node stranger", "", "neither approved nor pinned")

	t.Log("an Unmanaged node gets the shares only if that is asked for")
	policy := testbed.Policy().Name
	bed.Patch(policy, &v1alpha1.TrustPolicy{}, "spec: {nodeSelector: {matchExpressions: [{key: stranger, operator: DoesNotExist}]}}")
	t.Cleanup(func() { bed.Patch(policy, &v1alpha1.TrustPolicy{}, "spec: {nodeSelector: {matchExpressions: null}}") })
	bed.WaitVerdict("stranger", v1alpha1.Unmanaged)
	f.wantSealed(reason.NodeNotTrusted)
	f.patch("{requireTrusted: false}")
	f.wantUnsealed()

	t.Log("and not once its TPM is revoked, which leaves it Unmanaged")
	bed.MustPlinth("approve", "stranger")
	f.plinth(0, "unseal wrap vault --node stranger,node-1", "")
	f.wantCondition(v1alpha1.ConditionRedundant, "EnoughHolders")
	bed.MustPlinth("revoke", "stranger")
	f.wantCondition(v1alpha1.ConditionRedundant, reason.TooFewHolders)
	f.replace()
	f.wantSealed(reason.NodeNotTrusted)
	f.wantEvent("SharesRefused", "the TPM of stranger is revoked")

	t.Log("nor are new shares wrapped to it, though its Enrollment is still approved")
	f.plinth(2, "unseal wrap vault --file - --yes", string(f.Keys.Output), "the TPM of stranger is revoked", "--remove stranger")
}

func TestOnlyTheStatefulSetsPods(t *testing.T) {
	t.Parallel()
	bed := shared.For(t)
	f := start(t, bed, vaultpods.Options{Namespace: "impostor", Nodes: []string{"node-1"}})
	var set appsv1.StatefulSet
	bed.Get("impostor/vault", &set)
	// The name vault-1 is taken before the StatefulSet wants it. The controller leaves alone a pod that
	// has another controller, and vault-0's real Vault answers at this one's address.
	bed.Apply(`
apiVersion: v1
kind: ConfigMap
metadata: {name: vault, namespace: impostor}`)
	var other corev1.ConfigMap
	bed.Get("impostor/vault", &other)
	f.bed.Apply(`
apiVersion: v1
kind: Pod
metadata:
  name: vault-1
  namespace: impostor
  labels: {app: vault}
  annotations: {testbed.plinth.dev/ip: 127.0.0.1}
  ownerReferences:
  - {apiVersion: v1, kind: ConfigMap, name: vault, uid: ` + string(other.UID) + `, controller: true}
  - {apiVersion: apps/v1, kind: StatefulSet, name: vault, uid: ` + string(set.UID) + `}
spec:
  nodeName: node-1
  containers: [{name: vault, image: vault, env: [{name: VAULT_ADDR, value: "` + f.Pods[0].Address() + `"}]}]`)
	bed.Patch("impostor/vault", &set, "spec: {ordinals: {start: 1}}")
	bed.Apply(f.Manifest())
	f.wantSealed(reason.PodRefused)
	f.wantEvent("PodRefused", "not controlled by the StatefulSet")
	f.staysSealed()

	t.Log("nor does a mirror pod get them, even one that the StatefulSet controls")
	bed.Apply(`
apiVersion: v1
kind: Pod
metadata:
  name: vault-2
  namespace: impostor
  labels: {app: vault}
  annotations: {testbed.plinth.dev/ip: 127.0.0.1, kubernetes.io/config.mirror: hash}
  ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: vault, uid: ` + string(other.UID) + `, controller: true}]
spec:
  nodeName: node-1
  containers: [{name: vault, image: vault, env: [{name: VAULT_ADDR, value: "` + f.Pods[0].Address() + `"}]}]`)
	bed.Patch("impostor/vault", &set, "spec: {ordinals: {start: 2}}")
	f.wantEvent("PodRefused", "vault-2", "mirror pod")
	bed.Patch("impostor/vault-2", &corev1.Pod{},
		"metadata: {ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: vault, uid: "+string(set.UID)+", controller: true}]}")
	f.staysSealed()
	f.wantSealed(reason.PodRefused)
}

func TestSecretsOnlyWhereGranted(t *testing.T) {
	bed := shared.For(t)
	f := start(t, bed, vaultpods.Options{Namespace: "ungranted", Nodes: []string{"node-1"}})
	grant := func(namespaces string) {
		bed.Must(bed.InstallChart(bed.Context(), bed.Aggregator.WebhookValues(), "features: {vault: {namespaces: "+namespaces+"}}"))
	}
	if err := bed.AsAgent("node-1").Get(t.Context(), testbed.Key("ungranted/vault-shares"), &corev1.Secret{}); !apierrors.IsForbidden(err) {
		t.Errorf("an agent reads a Secret: got %v, want Forbidden", err)
	}
	grant("[default]")
	t.Cleanup(func() { grant(`["*"]`) })
	bed.Apply(f.Manifest())
	f.wantCondition(v1alpha1.ConditionReady, reason.NamespaceNotGranted)
	f.plinth(1, "explain vault", "", "features.vault.namespaces")
	bed.Must(f.untouched())
	grant("[default, ungranted]")
	f.wantUnsealed()
}
