package unseal

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/ekcert"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/softtpm"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

type fixed map[string]Data

func (f fixed) ConfigMap(name string) (Data, error) { return f.Secret(name) }

func (f fixed) Secret(name string) (Data, error) {
	if f[name] == nil {
		return nil, Missing("object", name)
	}
	return f[name], nil
}

func TestGrants(t *testing.T) {
	strict, lax := &v1alpha1.VaultUnsealSpec{}, &v1alpha1.VaultUnsealSpec{RequireTrusted: new(false)}
	for name, c := range map[string]struct {
		change      func(*Node)
		strict, lax reason.Code
	}{
		"approved":  {func(*Node) {}, "", ""},
		"pinned":    {func(n *Node) { n.Acceptance = v1alpha1.AcceptedByPin }, "", ""},
		"by a CA":   {func(n *Node) { n.Acceptance = v1alpha1.AcceptedByCA }, reason.TPMNotApproved, reason.TPMNotApproved},
		"first use": {func(n *Node) { n.Acceptance = v1alpha1.AcceptedOnFirstUse }, reason.TPMNotApproved, reason.TPMNotApproved},
		"external":  {func(n *Node) { n.External = true }, reason.ExternalVerdict, reason.ExternalVerdict},
		"not fresh": {func(n *Node) { n.Fresh = false }, reason.EvidenceNotFresh, reason.EvidenceNotFresh},
		"Pending":   {func(n *Node) { n.Verdict = v1alpha1.Pending }, reason.NodeNotTrusted, reason.NodeNotTrusted},
		"Stale":     {func(n *Node) { n.Verdict = v1alpha1.Stale }, reason.NodeNotTrusted, reason.NodeNotTrusted},
		"Untrusted": {func(n *Node) { n.Verdict = v1alpha1.Untrusted }, reason.NodeNotTrusted, reason.NodeNotTrusted},
		"unknown":   {func(n *Node) { *n = Node{} }, reason.NodeNotTrusted, reason.NodeNotTrusted},
		"Unmanaged": {func(n *Node) { *n = Node{Verdict: v1alpha1.Unmanaged} }, reason.NodeNotTrusted, ""},
		"revoked":   {func(n *Node) { *n = Node{Verdict: v1alpha1.Unmanaged, Revoked: true} }, reason.NodeNotTrusted, reason.NodeNotTrusted},
	} {
		node := Node{Verdict: v1alpha1.Trusted, Acceptance: v1alpha1.AcceptedByAdmin, Fresh: true}
		c.change(&node)
		if got, gotLax := reason.Of(Grants(strict, node)), reason.Of(Grants(lax, node)); got != c.strict || gotLax != c.lax {
			t.Errorf("%s: got %q and %q, want %q and %q", name, got, gotLax, c.strict, c.lax)
		}
	}
}

func TestCheckPod(t *testing.T) {
	set := parse[appsv1.StatefulSet](t, "{metadata: {name: vault, namespace: ns, uid: real}, spec: {replicas: 2, ordinals: {start: 1}, selector: {matchLabels: {app: vault}}}}")
	genuine := parse[corev1.Pod](t, `
metadata: {name: vault-2, namespace: ns, labels: {app: vault}, ownerReferences: [{kind: StatefulSet, name: vault, uid: real, controller: true}]}
spec: {nodeName: node-1}`)
	if err := CheckPod(set, genuine); err != nil {
		t.Fatal(err)
	}
	for name, change := range map[string]func(*corev1.Pod){
		"a mirror pod":          func(p *corev1.Pod) { p.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: ""} },
		"an owner by name only": func(p *corev1.Pod) { p.OwnerReferences[0].UID = "made-up" },
		"no controller":         func(p *corev1.Pod) { p.OwnerReferences[0].Controller = nil },
		"another namespace":     func(p *corev1.Pod) { p.Namespace = "other" },
		"other labels":          func(p *corev1.Pod) { p.Labels = nil },
		"an ordinal too low":    func(p *corev1.Pod) { p.Name = "vault-0" },
		"an ordinal too high":   func(p *corev1.Pod) { p.Name = "vault-3" },
		"being deleted":         func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.Now()) },
		"not bound":             func(p *corev1.Pod) { p.Spec.NodeName = "" },
	} {
		pod := genuine.DeepCopy()
		if change(pod); CheckPod(set, pod) == nil {
			t.Errorf("%s passed", name)
		}
	}
}

func TestLocate(t *testing.T) {
	objects := fixed{"env": {"VAULT_ADDR": []byte("https://127.0.0.1:1001\n"), "ADDR": []byte("https://[::1]:1002")}}
	for _, c := range []struct {
		spec, containers string
		want             Listener
		refusal          reason.Code
	}{
		{"{}", "{name: only}", Listener{"only", 8200}, ""},
		{"{}", `{name: agent}, {name: vault, env: [{name: VAULT_ADDR, value: "https://$(POD_IP):8300/"}]}`, Listener{"vault", 8300}, ""},
		{"{}", `{name: openbao, env: [{name: VAULT_ADDR, value: "https://a:1"}, {name: BAO_ADDR, value: "https://a:2"}]}`, Listener{"openbao", 2}, ""},
		{"{}", `{name: vault, env: [{name: VAULT_ADDR, value: "https://[::1]"}], ports: [{name: https, containerPort: 8443}]}`, Listener{"vault", 8443}, ""},
		{"{}", "{name: vault, env: [{name: VAULT_ADDR, valueFrom: {secretKeyRef: {name: env, key: ADDR}}}]}", Listener{"vault", 1002}, ""},
		{"{}", "{name: vault, envFrom: [{configMapRef: {name: env}}, {secretRef: {name: missing}}]}", Listener{"vault", 1001}, ""},
		{"{}", "{name: vault, envFrom: [{prefix: VAULT_, configMapRef: {name: env}}]}", Listener{"vault", 1002}, ""},
		{"{container: b, addressVariable: URL}", `{name: vault}, {name: b, env: [{name: URL, value: "https://a:3"}]}`, Listener{"b", 3}, ""},
		{"{port: 4}", `{name: vault, env: [{name: VAULT_ADDR, value: "https://a:1"}]}`, Listener{"vault", 4}, ""},
		{"{tls: {disabled: true}}", `{name: vault, env: [{name: VAULT_ADDR, value: "http://a:5"}]}`, Listener{"vault", 5}, ""},
		{"{}", `{name: vault, env: [{name: VAULT_ADDR, value: "http://a:5"}]}`, Listener{}, reason.PlainHTTP},
		{"{}", "{name: a}, {name: b}", Listener{}, reason.PodRefused},
	} {
		got, err := Locate(parse[v1alpha1.VaultUnsealSpec](t, c.spec), parse[corev1.Pod](t, "spec: {containers: ["+c.containers+"]}"), objects)
		if got != c.want || reason.Of(err) != c.refusal {
			t.Errorf("%s in %s: got %v and %v", c.spec, c.containers, got, err)
		}
	}
}

func TestAllowed(t *testing.T) {
	config := &v1alpha1.VaultConfig{AllowedAddresses: []string{"https://Vault.example:8200", "https://*.vaults.example/", "http://[::1]:8200"}}
	for address, want := range map[v1alpha1.VaultAddress]bool{
		"https://vault.example:8200/": true, "https://a.b.vaults.example:443": true, "http://[::1]:8200": true,
		"https://vault.example": false, "http://vault.example:8200": false, "https://vault.example.evil.example:8200": false,
		"https://evilvaults.example": false, "https://a.vaults.example:8200": false, "https://vault.example:8200@evil.example": false, "": false,
	} {
		if err := Allowed(config, address); (err == nil) != want {
			t.Errorf("%q: got %v", address, err)
		}
	}
}

func TestTheCABundleCarriesNoKey(t *testing.T) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("vault", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	objects := fixed{
		"noted": {"ca.pem": slices.Concat([]byte("a note\n"), certificate)}, "key": {"ca.crt": slices.Concat(certificate, key)},
		"two":  {"tls.crt": certificate, "tls.key": key},
		"huge": {"ca.crt": bytes.Repeat(certificate, 20)},
	}
	resolve := func(name v1alpha1.VaultObjectName) ([]byte, error) {
		resolved, err := ResolveTLS(&v1alpha1.VaultTLS{CABundle: &v1alpha1.VaultCABundle{Secret: name}}, objects)
		return resolved.CA, err
	}
	if ca, err := resolve("noted"); err != nil || !bytes.Equal(ca, certificate) {
		t.Errorf("got %v and\n%s", err, ca)
	}
	for _, name := range []v1alpha1.VaultObjectName{"key", "two", "huge"} {
		if _, err := resolve(name); reason.Of(err) != reason.TLSInvalid || strings.Contains(err.Error(), string(key[40:60])) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestRecipientIsTheKeyThatTheAdminNamed(t *testing.T) {
	named, _ := softtpm.New(nil)
	other, _ := softtpm.New(nil)
	hash, err := ekcert.KeyHash(named.Endorsement().Public)
	if err != nil {
		t.Fatal(err)
	}
	e := &v1alpha1.Enrollment{Spec: v1alpha1.EnrollmentSpec{EndorsementKey: hash, Approved: true}}
	e.Status.Proof = &v1alpha1.Proof{EndorsementKey: hash, EndorsementPublic: named.Endorsement().Public}
	if _, err := Recipient(e); err != nil {
		t.Fatal(err)
	}
	e.Status.Proof.EndorsementPublic = other.Endorsement().Public
	if _, err := Recipient(e); err == nil {
		t.Error("a key from the status alone was accepted")
	}
}
