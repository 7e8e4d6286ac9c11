// Package vaultpods puts real Vault servers behind the pods of a StatefulSet on a testbed.
package vaultpods

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/kubelet"
	"plinth.dev/plinth/e2e/process"
	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/e2e/vaultserver"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/custody"
)

// Name names the StatefulSet and the VaultUnseal.
const Name = "vault"

// Options describes a Vault.
type Options struct {
	// Namespace is made if need be.
	Namespace string
	// Nodes has a node for each pod. Several make a raft cluster.
	Nodes []string
	// Container is the container's name; by default, vault.
	Container string
	// IP is the address of a single pod; by default, 127.0.0.1.
	IP        string
	PlainHTTP bool
	// NoShares leaves out the Secret vault-shares.
	NoShares bool
	// RequireClientCertificate is as in vaultserver.Options.
	RequireClientCertificate bool
}

// Vault is a StatefulSet whose first pod has been initialised, with the Secrets vault-shares and vault-tls.
type Vault struct {
	Options
	Pods []*Pod
	Keys *vaultserver.Keys
	// TLS is nil for plain HTTP.
	TLS *vaultserver.Certificates

	bed    *testbed.Testbed
	unhook func()
}

// Pod is one server, and the pod that it stands behind.
type Pod struct {
	*vaultserver.Server
	Name string

	vault *Vault
	mu    sync.Mutex // guards play
	play  kubelet.Play
}

// Start returns once every server answers and its pod runs. It makes no VaultUnseal.
func Start(ctx context.Context, bed *testbed.Testbed, options Options) (*Vault, error) {
	v := &Vault{Options: options, bed: bed, unhook: func() {}}
	bed.OnStop(v.Stop)
	if err := v.start(ctx); err != nil {
		v.Stop()
		return nil, err
	}
	return v, nil
}

func (v *Vault) start(ctx context.Context) error {
	port, err := v.makeServers()
	if err != nil {
		return err
	}
	group, starting := errgroup.WithContext(ctx)
	for _, pod := range v.Pods {
		group.Go(func() error { return pod.Start(starting) })
	}
	group.Go(func() error { return v.bed.CreateNamespace(starting, v.Namespace, nil) })
	if err := group.Wait(); err != nil {
		return err
	}
	if v.Keys, err = v.Pods[0].Init(ctx); err != nil {
		return err
	}
	var secrets []*corev1.Secret
	if !v.NoShares {
		secrets = append(secrets, custody.NewSecret(v.Namespace, "vault-shares", v.Keys.Shares.Fields()))
	}
	scheme := "http"
	if v.TLS != nil {
		scheme = "https"
		secrets = append(secrets, custody.NewSecret(v.Namespace, "vault-tls", map[string][]byte{"ca.crt": v.TLS.CA, "tls.crt": v.TLS.Certificate, "tls.key": v.TLS.Key}))
	}
	for _, secret := range secrets {
		if err := v.bed.Client.Create(ctx, secret); err != nil {
			return err
		}
	}
	v.unhook = v.bed.Pods.Hook(v.direct)
	// No scheduler has this name: Place binds each pod. It stays on a tampered node, which is where it matters.
	if err := v.bed.Apply(ctx, fmt.Sprintf(`
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: vault, namespace: %q}
spec:
  replicas: %d
  podManagementPolicy: Parallel
  updateStrategy: {type: OnDelete}
  selector: {matchLabels: {app: vault}}
  template:
    metadata: {labels: {app: vault}}
    spec:
      schedulerName: plinth-testbed
      tolerations: [{operator: Exists}]
      containers:
      - {name: %q, image: vault, env: [{name: %s, value: "%s://127.0.0.1:%s"}]}`,
		v.Namespace, len(v.Pods), cmp.Or(v.Container, "vault"), map[bool]string{false: "VAULT_ADDR", true: "BAO_ADDR"}[v.Container == "openbao"], scheme, port)); err != nil {
		return err
	}
	for i, pod := range v.Pods {
		pod.API.SetToken(v.Keys.Token)
		if err := pod.Place(ctx, v.Nodes[i]); err != nil {
			return err
		}
	}
	return nil
}

// makeServers gives the servers one port, as a StatefulSet does, and an address each.
func (v *Vault) makeServers() (port string, err error) {
	dir, err := os.MkdirTemp(v.bed.Dir, "vault-")
	if err != nil {
		return "", err
	}
	if !v.PlainHTTP {
		if v.TLS, err = vaultserver.NewCertificates(dir, Name+"."+v.Namespace+".svc"); err != nil {
			return "", err
		}
	}
	reserved, err := v.bed.Ports.Reserve()
	if err != nil {
		return "", err
	}
	_, port, _ = net.SplitHostPort(reserved)
	for i := range v.Nodes {
		name, ip := Name+"-"+strconv.Itoa(i), cmp.Or(v.IP, "127.0.0."+strconv.Itoa(i+1))
		options := vaultserver.Options{
			Dir: filepath.Join(dir, name), Listen: net.JoinHostPort(ip, port), TLS: v.TLS, RequireClientCertificate: v.RequireClientCertificate,
		}
		if len(v.Nodes) > 1 {
			if options.Raft, err = v.bed.Ports.Reserve(); err != nil {
				return "", err
			}
		}
		if i > 0 {
			options.Join = v.Pods[0].Listen
		}
		server, err := vaultserver.New(options)
		if err != nil {
			return "", err
		}
		v.Pods = append(v.Pods, &Pod{Server: server, Name: name, vault: v, play: kubelet.Play{State: kubelet.Ready, IP: ip, ContainerID: newContainerID()}})
	}
	return port, nil
}

func newContainerID() string { return "containerd://" + strings.ToLower(rand.Text()) }

func (v *Vault) direct(pod *corev1.Pod, play *kubelet.Play) {
	if i := slices.IndexFunc(v.Pods, func(p *Pod) bool { return p.Name == pod.Name }); i >= 0 && pod.Namespace == v.Namespace {
		v.Pods[i].mu.Lock()
		defer v.Pods[i].mu.Unlock()
		*play = v.Pods[i].play
	}
}

// Stop kills the servers. The objects stay.
func (v *Vault) Stop() {
	v.unhook()
	for _, pod := range v.Pods {
		pod.Stop()
	}
}

// Manifest returns the VaultUnseal that fits this Vault. More of its spec can be appended.
func (v *Vault) Manifest() string {
	tls := "{disabled: true}"
	if v.TLS != nil {
		tls = "{serverName: " + v.TLS.Name + ", caBundle: {secret: vault-tls}}"
	}
	return fmt.Sprintf(`apiVersion: plinth.dev/v1alpha1
kind: VaultUnseal
metadata: {name: vault, namespace: %s}
spec:
  statefulSet: vault
  shares: {secret: {name: vault-shares}}
  tls: %s
`, v.Namespace, tls)
}

// Key returns the key of the VaultUnseal.
func (v *Vault) Key() types.NamespacedName {
	return types.NamespacedName{Namespace: v.Namespace, Name: Name}
}

// Await waits until the VaultUnseal's status, for its present spec, passes a check.
func (v *Vault) Await(ctx context.Context, check func(*v1alpha1.VaultUnsealStatus) error) error {
	return process.Poll(ctx, "the VaultUnseal "+v.Key().String(), func(ctx context.Context) error {
		var vault v1alpha1.VaultUnseal
		if err := v.bed.Client.Get(ctx, v.Key(), &vault); err != nil {
			return err
		}
		if vault.Status.ObservedGeneration != vault.Generation {
			return fmt.Errorf("its status is for generation %d", vault.Status.ObservedGeneration)
		}
		if err := check(&vault.Status); err != nil {
			return fmt.Errorf("%w, in %+v", err, vault.Status)
		}
		return nil
	})
}

// Place puts the pod on a node, in place of any that is on another, and waits until it runs there.
func (p *Pod) Place(ctx context.Context, node string) error {
	api := p.vault.bed.Client
	if len(p.vault.Pods) == 1 {
		// So it also comes back if someone deletes it.
		set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: p.vault.Namespace, Name: Name}}
		if err := api.Patch(ctx, set, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"template":{"spec":{"nodeName":%q}}}}`, node))); err != nil {
			return err
		}
	}
	return process.Poll(ctx, p.Name+" to run on "+node, func(ctx context.Context) error {
		pod, err := p.Object(ctx)
		switch {
		case err != nil:
		case pod.Spec.NodeName == "":
			err = api.SubResource("binding").Create(ctx, pod, &corev1.Binding{Target: corev1.ObjectReference{Name: node}})
		case pod.Spec.NodeName != node:
			err = api.Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID})
		case pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil:
			return nil
		}
		return cmp.Or(err, fmt.Errorf("it is %s on %q", pod.Status.Phase, pod.Spec.NodeName))
	})
}

// Object returns the pod as the API server has it.
func (p *Pod) Object(ctx context.Context) (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	return pod, p.vault.bed.Client.Get(ctx, types.NamespacedName{Namespace: p.vault.Namespace, Name: p.Name}, pod)
}

// Crash kills the server, and has the kubelet say so.
func (p *Pod) Crash() {
	p.Stop()
	p.Play(func(play *kubelet.Play) { play.State = kubelet.CrashLoop })
}

// Run has the kubelet say that a new container runs, and returns its ID. It starts no server.
func (p *Pod) Run() string {
	id := newContainerID()
	p.Play(func(play *kubelet.Play) { play.State, play.ContainerID = kubelet.Ready, id })
	return id
}

// Play changes what the kubelet says of the pod.
func (p *Pod) Play(change func(*kubelet.Play)) {
	p.mu.Lock()
	change(&p.play)
	p.mu.Unlock()
	p.vault.bed.Pods.Replay()
}

// Restart gives the pod a new container with a new server, and returns once that answers.
func (p *Pod) Restart(ctx context.Context) error {
	p.Stop()
	p.Run()
	return p.Start(ctx)
}
