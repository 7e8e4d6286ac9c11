package vault_test

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/vault/api"
	corev1 "k8s.io/api/core/v1"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/e2e/vaultpods"
	"plinth.dev/plinth/e2e/vaultserver"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/sampleboot"
)

func TestTheSecretIsWatched(t *testing.T) {
	t.Parallel()
	bed := shared.For(t)
	f := start(t, bed, vaultpods.Options{Namespace: "secret", Nodes: []string{"node-1"}, RequireClientCertificate: true})
	bed.Delete("{apiVersion: v1, kind: Secret, metadata: {name: vault-shares, namespace: secret}}")
	bed.Apply(f.Manifest())
	f.patch("{tls: {serverName: another.svc, clientCertificate: {secret: vault-tls}}}")
	f.wantSealed(reason.VaultTLSFailed)
	f.patch("{tls: {serverName: null}}")
	f.wantSealed(reason.ObjectMissing)

	t.Log("too few shares wait for the rest")
	f.plinth(0, "unseal import -", "\x1b[0mUnseal Key 1: "+f.Keys.Shares[0].Encode()+"\x1b[0m\r\nInitial Root Token: "+f.Keys.Token+"\r\n", "Stored 1 share")
	f.wantServers(reason.TooFewShares)
	f.plinth(0, "unseal import -", string(f.Keys.Output), "Stored 5 shares")
	f.wantUnsealed()
	var secret corev1.Secret
	if bed.Get("secret/vault-shares", &secret); strings.Contains(fmt.Sprintf("%s", secret.Data), f.Keys.Token) {
		t.Error("the root token was stored")
	}

	t.Log("after a rekey the old shares are rejected, and the new ones work at once")
	sys := f.Pods[0].API.Sys()
	begun, err := sys.RekeyInit(&api.RekeyInitRequest{SecretShares: 3, SecretThreshold: 2})
	bed.Must(err)
	var rekeyed *api.RekeyUpdateResponse
	for _, share := range f.Keys.Shares[:3] {
		rekeyed, err = sys.RekeyUpdate(share.Encode(), begun.Nonce)
		bed.Must(err)
	}
	f.replace()
	f.wantCondition(v1alpha1.ConditionSharesValid, reason.SharesRejected)
	f.plinth(2, "unseal import -", strings.Join(rekeyed.Keys, "\n"), "has other shares", "--yes")
	f.plinth(0, "unseal import - --yes", strings.Join(rekeyed.Keys, "\n"), "Stored 3 shares")
	f.wantUnsealed()

	t.Log("once they are wrapped, the Secret can go")
	f.plinth(0, "unseal wrap vault --node node-1,node-2", "", "3 shares", "kubectl delete secret vault-shares")
	bed.Must(bed.Client.Delete(t.Context(), &secret))
	f.wantCondition(v1alpha1.ConditionRedundant, "EnoughHolders")
	f.replace()
	f.wantUnsealed()
	f.plinth(2, "unseal wrap vault --file -", strings.Join(rekeyed.Keys[1:], "\n"), "has wrapped shares already")
	f.plinth(0, "unseal wrap vault --file - --yes", strings.Join(rekeyed.Keys[1:], "\n"), "2 shares", "node-1", "node-2")
}

func TestOpenBaosNamesOverIPv6AndPlainHTTP(t *testing.T) {
	t.Parallel()
	bed := shared.For(t)
	options := vaultpods.Options{Namespace: "bao", Nodes: []string{"node-3"}, Container: "openbao", PlainHTTP: true, IP: "::1"}
	if listener, err := net.Listen("tcp", "[::1]:0"); err == nil {
		listener.Close()
	} else {
		t.Log("this machine has no IPv6, so the pod has an IPv4 address")
		options.IP = ""
	}
	f := start(t, bed, options)

	t.Log("vault-unsealer's Secret is converted, and plain HTTP must be asked for")
	bed.Patch("bao/vault-shares", &corev1.Secret{}, "metadata: {labels: {vault-unsealer.bakito.net/stateful-set: vault}}")
	bed.Apply(f.plinth(0, "import --from vault-unsealer", "", "Not carried over", "--vault-plain-http"))
	f.wantSealed(reason.PlainHTTP)
	bed.Apply(f.plinth(0, "import --from vault-unsealer --vault-plain-http", ""))
	f.wantUnsealed()
}

// enableKV stores a Vault's shares in another, or the same, under the policy "shares".
func enableKV(f *fixture, store *vaultserver.Server, version string) {
	f.t.Helper()
	f.bed.Eventually("an active Vault", func() error {
		return store.API.Sys().Mount("kv", &api.MountInput{Type: "kv", Options: map[string]string{"version": version}})
	})
	f.bed.Must(store.API.Sys().PutPolicy("shares", `path "kv/*" { capabilities = ["read"] }`))
	fields := map[string]any{}
	for name, value := range f.Keys.Shares.Fields() {
		fields[name] = string(value)
	}
	if version == "2" {
		f.bed.Must(store.WriteKV(f.t.Context(), "kv", "shares", fields))
	} else {
		f.bed.Must(store.API.KVv1("kv").Put(f.t.Context(), "shares", fields))
	}
}

func TestRaftCluster(t *testing.T) {
	bed := shared.For(t)
	f := start(t, bed, vaultpods.Options{Namespace: "raft", Nodes: []string{"node-1", "node-2", "node-2"}})

	t.Log("the followers join once the leader is unsealed, despite a wrong share")
	spoilt := f.Keys.Shares.Clone()
	spoilt[1].Key[0] ^= 1
	f.store(spoilt)
	bed.Apply(f.Manifest())
	f.wantUnsealed()
	f.wantCondition(v1alpha1.ConditionSharesValid, reason.WrongShare)
	f.wantEvent("WrongShare", "unsealKey2")
	f.wantMetric(&bed.Aggregator.Program, 3, "plinth_vault_servers", "namespace=raft", "state=Unsealed")

	t.Log("the shares move into this Vault's own KV")
	leader := f.Pods[0].Server
	enableKV(f, leader, "2")
	bed.Must(leader.API.Sys().EnableAuthWithOptions("userpass", &api.EnableAuthOptions{Type: "userpass"}))
	_, err := leader.API.Logical().Write("auth/userpass/users/plinth", map[string]any{"password": "correct horse", "policies": "shares"})
	bed.Must(err)
	bed.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: raft}, stringData: {username: "plinth\n", password: "correct horse\n"}}`)
	f.patch("{shares: {secret: null, kv: {path: kv/shares, userpass: {secret: login}}}}")
	bed.Delete("{apiVersion: v1, kind: Secret, metadata: {name: vault-shares, namespace: raft}}")

	t.Log("an aggregator that restarts reads them again from a pod that is still unsealed")
	bed.Aggregator.Kill()
	bed.Must(f.Pods[2].Restart(t.Context()))
	bed.Must(bed.Aggregator.Start(t.Context()))
	f.wantUnsealed()
	f.wantCondition(v1alpha1.ConditionSharesValid, "SharesRead")

	t.Log("a hung server holds up no other on its node")
	f.Pods[1].Signal(syscall.SIGSTOP)
	bed.Must(f.Pods[2].Restart(t.Context()))
	bed.Must(f.Pods[2].AwaitUnsealed(t.Context()))
	if strings.Contains(bed.Logs(), "correct horse") {
		t.Error("the password was logged")
	}
}

func TestALoginGoesOnlyToATrustedNode(t *testing.T) {
	bed := shared.For(t)
	bed.AddNode(testbed.NodeSpec{Name: "tampered", Boot: sampleboot.CmdlineChanged})
	bed.WaitVerdict("tampered", v1alpha1.Untrusted)
	f := start(t, bed, vaultpods.Options{Namespace: "login", Nodes: []string{"tampered"}})
	bed.Must(f.Pods[0].Unseal(t.Context(), f.Keys))
	bed.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: login}, stringData: {username: plinth, password: secret}}`)
	bed.Apply(strings.Replace(f.Manifest(), "secret: {name: vault-shares}", "kv: {path: kv/shares, userpass: {secret: login}}", 1))
	f.wantServers(reason.Unsealed)
	// Any attempt would have been refused, and that would be the message.
	f.plinth(1, "explain vault", "", "would not be unsealed again", "none of its pods is unsealed on a trusted node")
}

func TestExternalVaultWithSharesInAnother(t *testing.T) {
	t.Parallel()
	bed := shared.For(t)
	f := start(t, bed, vaultpods.Options{Namespace: "external", Nodes: []string{"node-1"}, NoShares: true})
	target := f.Pods[0].Address()

	listen, err := bed.Ports.Reserve()
	bed.Must(err)
	store, err := vaultserver.New(vaultserver.Options{Dir: t.TempDir(), Listen: listen, TLS: f.TLS})
	bed.Must(err)
	t.Cleanup(store.Stop)
	bed.Must(store.Start(t.Context()))
	keys, err := store.Init(t.Context())
	bed.Must(err)
	bed.Must(store.Unseal(t.Context(), keys))
	enableKV(f, store, "1")
	bed.Apply(`
{apiVersion: v1, kind: ServiceAccount, metadata: {name: reviewer, namespace: external}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: vault-reviewer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: system:auth-delegator}
subjects: [{kind: ServiceAccount, name: reviewer, namespace: external}]`)
	reviewer, err := bed.Token(t.Context(), "external", "reviewer", "")
	bed.Must(err)
	bed.Must(store.API.Sys().EnableAuthWithOptions("clusters/one", &api.EnableAuthOptions{Type: "kubernetes"}))
	for path, data := range map[string]map[string]any{
		"config":      {"kubernetes_host": bed.Config.Host, "kubernetes_ca_cert": string(bed.Config.CAData), "token_reviewer_jwt": reviewer, "disable_local_ca_jwt": true},
		"role/unseal": {"bound_service_account_names": "plinth-unseal", "bound_service_account_namespaces": "external", "audience": "vault", "policies": "shares"},
	} {
		_, err := store.API.Logical().Write("auth/clusters/one/"+path, data)
		bed.Must(err)
	}

	bed.Apply(fmt.Sprintf(`
apiVersion: plinth.dev/v1alpha1
kind: VaultUnseal
metadata: {name: vault, namespace: external}
spec:
  external: {addresses: [%q], interval: 100ms}
  tls: {caBundle: {secret: vault-tls}}
  shares:
    kv: {address: %q, tls: {caBundle: {secret: vault-tls}}, path: kv/shares, kubernetes: {role: unseal, mount: clusters/one}}`, target, store.Address()))
	allow := func(settings string) { bed.Patch("cluster", &v1alpha1.ClusterConfig{}, "spec: {vault: "+settings+"}") }
	t.Cleanup(func() { allow("null") })
	f.wantSealed(reason.AddressNotAllowed)
	f.wantCondition(v1alpha1.ConditionSharesValid, reason.AddressNotAllowed)
	allow(fmt.Sprintf("{allowedAddresses: [%q, %q]}", target, store.Address()))
	f.wantSealed(reason.NoEligibleNode)
	f.wantCondition(v1alpha1.ConditionSharesValid, reason.ObjectMissing)
	bed.Apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: plinth-unseal, namespace: external}}")

	for _, node := range []string{"node-3", "node-2"} {
		allow("{externalNodes: {matchLabels: {kubernetes.io/hostname: " + node + "}}}")
		f.await(func(status *v1alpha1.VaultUnsealStatus) error {
			if !slices.ContainsFunc(status.Servers, func(s v1alpha1.VaultServer) bool { return s.Node == node && s.State == v1alpha1.StateUnsealed }) {
				return fmt.Errorf("want it unsealed by %s", node)
			}
			return nil
		})
		f.seal()
		f.wantEvent("SharesReleased", node, target)
		bed.Must(f.Pods[0].AwaitUnsealed(t.Context()))
	}
}
