// Package vault_test unseals real Vault servers on the testbed. Each test has a namespace of its own.
package vault_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/e2e/vaultpods"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/shares"
)

var debug = []string{"--log-level", "debug"}

var shared = testbed.Shared{Options: testbed.Options{Nodes: testbed.Nodes(3), AgentFlags: debug, AggregatorFlags: debug}}

func TestMain(m *testing.M) { shared.Main(m) }

// fixture is a Vault in the hands of one test.
type fixture struct {
	*vaultpods.Vault
	bed *testbed.Test
	t   testing.TB
}

// start runs a Vault with no VaultUnseal yet. When the test ends, its shares must not have leaked.
func start(t testing.TB, bed *testbed.Test, options vaultpods.Options) *fixture {
	t.Helper()
	vault, err := vaultpods.Start(t.Context(), bed.Testbed, options)
	bed.Must(err)
	f := &fixture{Vault: vault, bed: bed, t: t}
	t.Cleanup(func() {
		f.checkNoLeak()
		vault.Stop()
		bed.Must(bed.Client.DeleteAllOf(bed.Context(), &v1alpha1.VaultUnseal{}, client.InNamespace(options.Namespace)))
		bed.Must(bed.Client.DeleteAllOf(bed.Context(), &appsv1.StatefulSet{}, client.InNamespace(options.Namespace)))
	})
	return f
}

func (f *fixture) patch(spec string) {
	f.t.Helper()
	f.bed.Patch(f.Key().String(), &v1alpha1.VaultUnseal{}, "spec: "+spec)
}

func (f *fixture) await(check func(*v1alpha1.VaultUnsealStatus) error) {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), testbed.Deadline)
	defer cancel()
	f.bed.Must(f.Await(ctx, check))
}

// wantServers waits until the servers have these reasons, in order.
func (f *fixture) wantServers(reasons ...reason.Code) {
	f.t.Helper()
	f.await(func(status *v1alpha1.VaultUnsealStatus) error {
		if !slices.EqualFunc(status.Servers, reasons, func(s v1alpha1.VaultServer, r reason.Code) bool { return s.Reason == r }) {
			return fmt.Errorf("want the servers %s", reasons)
		}
		return nil
	})
}

func (f *fixture) wantCondition(kind string, why reason.Code) {
	f.t.Helper()
	f.await(func(status *v1alpha1.VaultUnsealStatus) error {
		if c := meta.FindStatusCondition(status.Conditions, kind); c == nil || c.Reason != string(why) {
			return fmt.Errorf("want %s for the reason %s", kind, why)
		}
		return nil
	})
}

// wantUnsealed waits until every server says so itself, and the status has recorded its container.
func (f *fixture) wantUnsealed() {
	f.t.Helper()
	f.await(func(status *v1alpha1.VaultUnsealStatus) error {
		for i, pod := range f.Pods {
			object, err := pod.Object(f.t.Context())
			if err != nil {
				return err
			}
			if sealed, err := pod.Sealed(f.t.Context()); sealed {
				return errors.Join(fmt.Errorf("%s is sealed", pod.Name), err)
			}
			if len(status.Servers) <= i || status.Servers[i].State != v1alpha1.StateUnsealed ||
				status.Servers[i].SeenUnsealed.ContainerID != object.Status.ContainerStatuses[0].ContainerID {
				return fmt.Errorf("%s is not on record as unsealed", pod.Name)
			}
		}
		return nil
	})
}

// wantSealed waits until the one server is sealed for a reason, and checks that it was sent no share.
func (f *fixture) wantSealed(why reason.Code) {
	f.t.Helper()
	f.wantServers(why)
	f.bed.Must(f.untouched())
}

func (f *fixture) untouched() error {
	status, err := f.Pods[0].API.Sys().SealStatus()
	if err == nil && (!status.Sealed || status.Progress > 0) {
		err = fmt.Errorf("Vault was sent shares: %+v", *status)
	}
	return err
}

// staysSealed watches for longer than an agent's interval.
func (f *fixture) staysSealed() {
	f.t.Helper()
	f.bed.Consistently("Vault to stay sealed", 1500*time.Millisecond, f.untouched)
}

func (f *fixture) restart() {
	f.t.Helper()
	f.bed.Must(f.Pods[0].Restart(f.t.Context()))
}

// replace stands for a restart where only the container matters, and saves Vault's time to start.
func (f *fixture) replace() {
	f.t.Helper()
	f.seal()
	f.Pods[0].Run()
}

func (f *fixture) seal() {
	f.t.Helper()
	f.bed.Eventually("the seal", f.Pods[0].API.Sys().Seal)
}

func (f *fixture) events() []corev1.Event {
	f.t.Helper()
	var events corev1.EventList
	f.bed.Must(f.bed.Client.List(f.bed.Context(), &events, client.InNamespace(f.Namespace)))
	return events.Items
}

func (f *fixture) wantEvent(why string, words ...string) {
	f.t.Helper()
	f.bed.Eventually(fmt.Sprintf("the event %s with %q", why, words), func() error {
		if !slices.ContainsFunc(f.events(), func(e corev1.Event) bool { return e.Reason == why && contains(e.Message, words...) == nil }) {
			return errors.New("there is none")
		}
		return nil
	})
}

func (f *fixture) wantMetric(program *testbed.Program, want float64, name string, labels ...string) {
	f.t.Helper()
	f.bed.Eventually(name, func() error {
		got, err := program.Metric(f.t.Context(), name, labels...)
		if err == nil && got != want {
			err = fmt.Errorf("it is %v, want %v", got, want)
		}
		return err
	})
}

// plinth runs the CLI in the Vault's namespace, and checks its exit code and its words.
func (f *fixture) plinth(code int, line, stdin string, words ...string) string {
	f.t.Helper()
	result, err := f.bed.Testbed.Plinth(f.t.Context(), stdin, append(strings.Fields(line), "-n", f.Namespace)...)
	f.bed.Must(err)
	if err := contains(result.Stdout+result.Stderr, words...); err != nil || result.Code != code {
		f.t.Fatalf("plinth %s: want exit code %d (%v): %s", line, code, err, result)
	}
	f.checkClean("the output of plinth "+line, []byte(result.String()))
	return result.Stdout
}

func contains(text string, words ...string) error {
	for _, word := range words {
		if !strings.Contains(text, word) {
			return fmt.Errorf("%q is missing", word)
		}
	}
	return nil
}

// checkNoLeak looks for the shares in events, status and metrics, and in every file of the testbed: logs,
// the nodes' folders and, unless the test has stored them in a Secret, etcd.
func (f *fixture) checkNoLeak() {
	var vaults v1alpha1.VaultUnsealList
	f.bed.Must(f.bed.Client.List(f.bed.Context(), &vaults))
	objects, err := json.Marshal([]any{vaults, f.events()})
	f.bed.Must(err)
	f.checkClean("a status or an event", objects)
	for _, program := range []*testbed.Program{&f.bed.Aggregator.Program, &f.bed.Node(f.Nodes[0]).Agent.Program} {
		metrics, err := program.Get(f.bed.Context(), "/metrics")
		f.bed.Must(err)
		f.checkClean("the metrics of "+program.Name, metrics)
	}
	f.bed.Must(filepath.WalkDir(f.bed.Dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist): // another test has removed it
		case err != nil:
			return err
		case entry.IsDir() && (strings.HasPrefix(entry.Name(), "vault-") || entry.Name() == "etcd" && !f.NoShares):
			return filepath.SkipDir
		case entry.Type().IsRegular():
			data, _ := os.ReadFile(path)
			f.checkClean(path, bytes.TrimRight(data, "\x00"))
		}
		return nil
	}))
}

func (f *fixture) checkClean(where string, data []byte) {
	f.t.Helper()
	forms := []string{f.Keys.Token}
	for _, share := range f.Keys.Shares {
		forms = append(forms, string(share.Key), share.Encode(), hex.EncodeToString(share.Key),
			base64.StdEncoding.EncodeToString([]byte(share.Encode()))[:56], strings.Trim(fmt.Sprintf("%d", share.Key), "[]"))
	}
	if slices.ContainsFunc(forms, func(form string) bool { return bytes.Contains(data, []byte(form)) }) {
		f.t.Errorf("a share or the root token is in %s", where)
	}
}

// store replaces the Secret vault-shares.
func (f *fixture) store(set shares.Set) {
	f.t.Helper()
	secret := &corev1.Secret{}
	f.bed.Get(f.Namespace+"/vault-shares", secret)
	secret.Data = set.Fields()
	f.bed.Must(f.bed.Client.Update(f.t.Context(), secret))
}
