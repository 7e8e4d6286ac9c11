package propagation_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"plinth.dev/plinth/e2e/controlplane"
	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
)

// cluster names objects as "Kind NAME" or "Kind NAMESPACE/NAME", and compares them as compact JSON.
type cluster struct {
	*testbed.Test
	t    *testing.T
	name string
}

func (c cluster) expand(s string) string { return strings.ReplaceAll(s, "$", c.name) }

// apply applies objects in flow style, and fills in their apiVersion.
func (c cluster) apply(objects ...string) {
	c.t.Helper()
	for _, object := range objects {
		kind, _, _ := strings.Cut(strings.TrimPrefix(object, "{kind: "), ",")
		c.Apply(c.expand("{apiVersion: " + kinds[kind].String() + ", " + object[1:]))
	}
}

func (c cluster) object(name string) *unstructured.Unstructured {
	kind, key, _ := strings.Cut(c.expand(name), " ")
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kinds[kind].WithKind(kind))
	object.SetNamespace(testbed.Key(key).Namespace)
	object.SetName(testbed.Key(key).Name)
	return object
}

func (c cluster) read(name string) (*unstructured.Unstructured, error) {
	object := c.object(name)
	return object, c.Client.Get(c.Context(), client.ObjectKeyFromObject(object), object)
}

func (c cluster) get(name string) *unstructured.Unstructured {
	c.t.Helper()
	object, err := c.read(name)
	c.Must(err)
	return object
}

func (c cluster) mergePatch(patch string) client.Patch {
	c.t.Helper()
	data, err := yaml.YAMLToJSON([]byte(c.expand(patch)))
	c.Must(err)
	return client.RawPatch(types.MergePatchType, data)
}

func (c cluster) patch(name, patch string) {
	c.t.Helper()
	c.Must(c.Client.Patch(c.Context(), c.object(name), c.mergePatch(patch)))
}

func (c cluster) setStatus(name, status string) {
	c.t.Helper()
	c.Must(c.Client.Status().Patch(c.Context(), c.object(name), c.mergePatch("{status: "+status+"}")))
}

func (c cluster) delete(name string) {
	c.t.Helper()
	c.Must(c.Client.Delete(c.Context(), c.object(name)))
}

// holds returns an error unless the object's JSON has each of the parts, and none that starts with "!".
func (c cluster) holds(name string, parts ...string) error {
	object, err := c.read(name)
	if err != nil {
		return err
	}
	object.SetManagedFields(nil)
	data, err := json.Marshal(object)
	for _, part := range parts {
		if part, absent := strings.CutPrefix(c.expand(part), "!"); strings.Contains(string(data), part) == absent {
			return fmt.Errorf("%s has %s: %t; it is %s", name, part, absent, data)
		}
	}
	return err
}

func (c cluster) lacks(name string) error {
	if _, err := c.read(name); err == nil {
		return errors.New(name + " exists")
	} else if !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

func (c cluster) await(name string, parts ...string) {
	c.t.Helper()
	c.Eventually(name, func() error { return c.holds(name, parts...) })
}

func (c cluster) awaitGone(names ...string) {
	c.t.Helper()
	for _, name := range names {
		c.Eventually(name+" to go", func() error { return c.lacks(name) })
	}
}

// awaitReady waits until a Propagation's Ready condition is about its present spec, and has the reason.
func (c cluster) awaitReady(name, reason string, parts ...string) *v1alpha1.PropagationStatus {
	c.t.Helper()
	var p v1alpha1.Propagation
	c.Eventually("Propagation "+name+" to be "+reason, func() error {
		if err := c.Client.Get(c.Context(), testbed.Key(c.expand(name)), &p); err != nil {
			return err
		}
		if ready := p.Status.Ready(); ready == nil || ready.ObservedGeneration != p.Generation || ready.Reason != reason {
			return fmt.Errorf("it is %+v", ready)
		}
		return c.holds("Propagation "+name, parts...)
	})
	return &p.Status
}

// awhile is for what must not happen: it can only let a fault slip, never fail a sound program.
func (c cluster) awhile(check func() error) {
	c.t.Helper()
	c.Consistently("no change", 400*time.Millisecond, check)
}

// says runs the CLI, and checks its exit code and that it prints each of the parts.
func (c cluster) says(line string, code int, parts ...string) {
	c.t.Helper()
	result := c.Plinth(strings.Fields(c.expand(line))...)
	for _, part := range append(parts, "") {
		if result.Code != code || !strings.Contains(result.Stdout+result.Stderr, c.expand(part)) {
			c.t.Fatalf("plinth %s: want code %d and %q, got %s", line, code, part, result)
		}
	}
}

// registration returns a MemberCluster and its Secret, for the user hub of a cluster that is reached at server.
func registration(name, labels string, member *controlplane.ControlPlane, server string) (string, error) {
	config, err := member.UserConfig("hub")
	if err != nil {
		return "", err
	}
	kubeconfig, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:  map[string]*clientcmdapi.Cluster{"c": {Server: server, CertificateAuthorityData: config.CAData}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"u": {ClientCertificateData: config.CertData, ClientKeyData: config.KeyData}},
		Contexts:  map[string]*clientcmdapi.Context{"x": {Cluster: "c", AuthInfo: "u"}},
	})
	return fmt.Sprintf(`
{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: %s}, stringData: {kubeconfig: %q}}
---
{apiVersion: plinth.dev/v1alpha1, kind: MemberCluster, metadata: {name: %[1]s, labels: {name: %[1]s, %[4]s}}, spec: {kubeconfig: {secret: %[1]s}}}
`, name, testbed.Namespace, kubeconfig, labels), err
}

// wire is the network between a hub and one member.
type wire struct {
	// flow is held while nothing gets through.
	flow sync.RWMutex

	mu     sync.Mutex // guards the rest
	broken bool
	open   []net.Conn
}

// register makes a cluster a member under a name of the test's own, over a wire that the test can spoil.
func (c cluster) register(name string, member cluster) *wire {
	c.t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	c.Must(err)
	w := &wire{}
	c.t.Cleanup(func() { listener.Close(); w.cut(true) })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			w.connect(near, strings.TrimPrefix(member.Config.Host, "https://"))
		}
	}()
	manifests, err := registration(c.expand(name), "test: "+c.name, member.ControlPlane, "https://"+listener.Addr().String())
	c.Must(err)
	c.Apply(manifests)
	c.await("MemberCluster "+name, `"reachable":true`)
	return w
}

func (w *wire) connect(near net.Conn, address string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	far, err := net.Dial("tcp", address)
	if err != nil {
		near.Close()
		return
	}
	w.open = append(w.open, near, far)
	for from, to := range map[net.Conn]net.Conn{near: far, far: near} {
		if w.broken {
			to.Close()
		}
		go func() {
			defer to.Close()
			_, _ = io.Copy(slowed{to, &w.flow}, from) // Either end may hang up.
		}()
	}
}

type slowed struct {
	io.Writer
	flow *sync.RWMutex
}

func (s slowed) Write(p []byte) (int, error) {
	s.flow.RLock()
	s.flow.RUnlock() //nolint:staticcheck // It only waits for its turn.
	return s.Writer.Write(p)
}

// cut breaks the wire, or mends it.
func (w *wire) cut(broken bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.broken = broken; broken {
		for _, conn := range w.open {
			conn.Close()
		}
	}
}
