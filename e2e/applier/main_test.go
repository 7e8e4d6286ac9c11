// Package applier_test runs the applier against a real API server.
package applier_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"plinth.dev/plinth/e2e/controlplane"
	"plinth.dev/plinth/e2e/process"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
)

var cp *controlplane.ControlPlane

func TestMain(m *testing.M) {
	var err error
	if cp, err = controlplane.Start(context.Background(), controlplane.Options{NoChart: true}); err != nil {
		log.Fatal(err)
	}
	defer cp.Stop()
	m.Run()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	must(t, process.Poll(ctx, what, func(context.Context) error { return check() }))
}

// fixture is an owner with a namespace of its own, whose name stands in for NS in manifests.
type fixture struct {
	t       testing.TB
	ns      string
	owner   apply.Owner
	options apply.Options
	cluster *apply.Cluster
	kill    context.CancelFunc
	// base is the set to which each pass adds its objects.
	base    apply.Set
	offline atomic.Bool

	mu sync.Mutex
	// log holds the writes that were sent and the records that were made, in order.
	log      []string
	recorded []v1alpha1.AppliedKind
}

func newFixture(t testing.TB, options apply.Options) *fixture {
	ns := "t-" + rand.String(8)
	f := &fixture{t: t, ns: ns, owner: apply.Owner{Kind: "Test", Name: ns}, options: options}
	f.admin(`{apiVersion: v1, kind: Namespace, metadata: {name: NS}}`)
	f.restart()
	return f
}

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return r(request) }

// restart loses all that the applier had in memory.
func (f *fixture) restart() {
	if f.kill != nil {
		f.kill()
	}
	config := rest.CopyConfig(cp.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			if f.offline.Load() {
				return nil, errors.New("the cluster is offline")
			}
			if request.Method != http.MethodGet {
				f.note(request.Method + " " + request.URL.Path[strings.LastIndex(request.URL.Path, "/")+1:])
			}
			return next.RoundTrip(request)
		})
	})
	ctx, cancel := context.WithCancel(f.t.Context())
	cluster, err := apply.Connect(ctx, config, f.options)
	must(f.t, err)
	f.cluster, f.kill = cluster, cancel
}

func (f *fixture) note(line string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.log = append(f.log, line)
}

// sent checks what has been logged since the last call.
func (f *fixture) sent(want ...string) {
	f.t.Helper()
	equal(f.t, "writes", f.drain(), want)
}

func (f *fixture) drain() (log []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	log, f.log = f.log, nil
	return log
}

func (f *fixture) admin(manifests string) {
	f.t.Helper()
	must(f.t, cp.Apply(f.t.Context(), strings.ReplaceAll(manifests, "NS", f.ns)))
}

func (f *fixture) parse(manifest string) *unstructured.Unstructured {
	f.t.Helper()
	object := &unstructured.Unstructured{}
	must(f.t, yaml.Unmarshal([]byte(strings.ReplaceAll(manifest, "NS", f.ns)), object))
	if object.GetNamespace() == "" {
		object.SetNamespace(f.ns)
	}
	return object
}

func (f *fixture) object(manifest string, handling apply.Handling) *apply.Object {
	f.t.Helper()
	object, err := apply.NewObject(f.owner, f.parse(manifest), handling)
	must(f.t, err)
	return object
}

func configMap(name, data string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %q}, data: {%s}}`, name, data)
}

func (f *fixture) set(objects ...*apply.Object) apply.Set {
	f.mu.Lock()
	defer f.mu.Unlock()
	set := f.base
	set.Scope, set.Objects, set.Recorded = apply.Scope{Owner: f.owner}, objects, f.recorded
	if set.Record == nil {
		set.Record = func(_ context.Context, kinds []v1alpha1.AppliedKind) error {
			line := "record"
			for _, kind := range kinds {
				line += " " + kind.Kind
			}
			f.mu.Lock()
			defer f.mu.Unlock()
			f.recorded, f.log = slices.Clone(kinds), append(f.log, line)
			return nil
		}
	}
	return set
}

func (f *fixture) sync(objects ...*apply.Object) *apply.Result {
	return f.cluster.Sync(f.t.Context(), f.set(objects...))
}

func (f *fixture) settle(objects ...*apply.Object) {
	f.t.Helper()
	eventually(f.t, "the set to settle", func() error {
		if result := f.sync(objects...); !result.Settled() {
			return fmt.Errorf("waiting %v, %d leftovers, failures %v", result.Waiting, len(result.Leftovers), result.Failures)
		}
		return nil
	})
}

// until makes passes until one does the action.
func (f *fixture) until(action apply.Action, objects ...*apply.Object) {
	f.t.Helper()
	eventually(f.t, "an object to be "+string(action), func() error {
		result := f.sync(objects...)
		if !slices.ContainsFunc(result.Changes, func(c apply.Change) bool { return c.Action == action }) {
			return fmt.Errorf("%d other changes, failures %v", len(result.Changes), result.Failures)
		}
		return nil
	})
}

// live returns the cluster's version of a manifest's object, or nil.
func (f *fixture) live(manifest string) *unstructured.Unstructured {
	f.t.Helper()
	object := f.parse(manifest)
	if err := cp.Client.Get(f.t.Context(), client.ObjectKeyFromObject(object), object); err != nil {
		must(f.t, client.IgnoreNotFound(err))
		return nil
	}
	return object
}

func (f *fixture) exists(manifest string) bool { return f.live(manifest) != nil }

func (f *fixture) data(name string) map[string]string {
	f.t.Helper()
	data, _, err := unstructured.NestedStringMap(f.live(configMap(name, "")).Object, "data")
	must(f.t, err)
	return data
}

// edit makes a merge patch as a tenant, and returns the resource version.
func (f *fixture) edit(manifest, patch string) string {
	f.t.Helper()
	object := f.parse(manifest)
	data, err := yaml.YAMLToJSON([]byte(patch))
	must(f.t, err)
	must(f.t, cp.Client.Patch(f.t.Context(), object, client.RawPatch(types.MergePatchType, data), client.FieldOwner("tenant")))
	return object.GetResourceVersion()
}

// seen returns once the applier's watch has delivered a version of an object of the manifest's kind.
func (f *fixture) seen(manifest, version string) {
	f.t.Helper()
	eventually(f.t, "the watch", func() error {
		for _, live := range f.cluster.Objects(f.parse(manifest).GroupVersionKind().GroupKind()) {
			if live.Meta.ResourceVersion == version {
				return nil
			}
		}
		return errors.New("not yet")
	})
}

// inBothModes runs a test for objects that are owned whole, and for those that are applied server-side.
func inBothModes(t *testing.T, test func(*testing.T, *fixture, apply.Handling)) {
	for name, whole := range map[string]bool{"whole": true, "fields": false} {
		t.Run(name, func(t *testing.T) { test(t, newFixture(t, apply.Options{}), apply.Handling{Whole: whole}) })
	}
}

// conflicts returns the identity of the Plinth whose object is in the way, if it is a Plinth's.
func conflicts(t *testing.T, result *apply.Result) string {
	t.Helper()
	var conflict *apply.ConflictError
	if !errors.As(result.Err(), &conflict) {
		t.Fatalf("got %v, want a conflict", result.Err())
	}
	return conflict.Identity
}
