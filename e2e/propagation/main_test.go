// Package propagation_test runs Propagations between three real API servers, each with its own Plinth.
package propagation_test

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"plinth.dev/plinth/e2e/process"
	"plinth.dev/plinth/e2e/testbed"
)

//go:embed testdata/crds.yaml
var crds string

// hubRights is what a hub's own user may do on a member that was registered by hand.
const hubRights = `
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: hubs}, rules: [
  {apiGroups: ["", apps, batch, example.com, kubean.io], verbs: [get, list, watch, create, patch, delete],
   resources: [configmaps, secrets, services, namespaces, deployments, jobs, widgets, gadgets, clusters, manifests]},
  {apiGroups: [plinth.dev, coordination.k8s.io], resources: [clusterconfigs, leases], verbs: [get, watch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: hubs},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hubs}, subjects: [{kind: User, name: hub, apiGroup: rbac.authorization.k8s.io}]}
`

// beds are the hub and its two members. alpha has two attested nodes, and is no hub itself. beta has no
// nodes and no controllers.
var beds struct{ hub, alpha, beta *testbed.Testbed }

var start = sync.OnceValue(func() error {
	bare := testbed.Options{NoAgents: true, NoControllers: true}
	ctx := context.Background()
	var group errgroup.Group
	for bed, options := range map[**testbed.Testbed]testbed.Options{
		&beds.hub: bare, &beds.beta: bare,
		&beds.alpha: {Nodes: testbed.Nodes(2), Values: []string{"features: {propagation: {enabled: false}}"}},
	} {
		group.Go(func() (err error) {
			if *bed, err = testbed.Start(ctx, options); err != nil {
				return err
			}
			return errors.Join((*bed).Apply(ctx, crds+"---"+hubRights), process.Poll(ctx, "the CRDs", func(ctx context.Context) (err error) {
				for _, kind := range []string{"Cluster", "Manifest", "Widget"} {
					list := &unstructured.UnstructuredList{}
					list.SetGroupVersionKind(kinds[kind].WithKind(kind + "List"))
					err = errors.Join(err, (*bed).Client.List(ctx, list))
				}
				return err
			}))
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := beds.hub.Join(ctx, "alpha", beds.alpha, append([]string{"--label", "name=alpha,shared=yes"}, testbed.EveryRight...)...); err != nil {
		return err
	}
	manifests, err := registration("beta", "shared: 'yes'", beds.beta.ControlPlane, beds.beta.Config.Host)
	return errors.Join(err, beds.hub.Apply(ctx, manifests))
})

func TestMain(m *testing.M) {
	code := m.Run()
	for _, bed := range []*testbed.Testbed{beds.hub, beds.alpha, beds.beta} {
		if bed != nil {
			bed.Stop()
		}
	}
	os.Exit(code)
}

var kinds = map[string]schema.GroupVersion{
	"ConfigMap": {Version: "v1"}, "Secret": {Version: "v1"}, "Service": {Version: "v1"}, "Namespace": {Version: "v1"},
	"Deployment": {Group: "apps", Version: "v1"}, "Job": {Group: "batch", Version: "v1"},
	"Widget": {Group: "example.com", Version: "v1"}, "Gadget": {Group: "example.com", Version: "v1"},
	"Cluster": {Group: "kubean.io", Version: "v1alpha1"}, "Manifest": {Group: "kubean.io", Version: "v1alpha1"},
	"Propagation": {Group: "plinth.dev", Version: "v1alpha1"}, "MemberCluster": {Group: "plinth.dev", Version: "v1alpha1"},
}

// fleet is the three clusters in the hands of one test. In every string that its clusters take, $ stands for
// the test's name: that of a namespace in each, and of its Propagation.
type fleet struct {
	hub, alpha, beta cluster
}

func newFleet(t *testing.T, name string) fleet {
	t.Helper()
	if err := start(); err != nil {
		t.Fatalf("starting the clusters: %v", err)
	}
	in := func(bed *testbed.Testbed) cluster {
		c := cluster{Test: bed.For(t), t: t, name: name}
		c.apply(`{kind: Namespace, metadata: {name: $}}`)
		return c
	}
	return fleet{in(beds.hub), in(beds.alpha), in(beds.beta)}
}

// propagate applies the test's Propagation, to the member of that name or with "*" to alpha and beta.
func (c cluster) propagate(to, spec string) { c.t.Helper(); c.propagateAs("$", to, spec) }

func (c cluster) propagateAs(name, to, spec string) {
	c.t.Helper()
	selector := "shared: 'yes'"
	if to != "*" {
		selector = "name: " + to
	}
	c.apply(fmt.Sprintf(`{kind: Propagation, metadata: {name: %s}, spec: {clusterSelector: {matchLabels: {%s}}, %s}}`, name, selector, strings.TrimSpace(spec)))
}

// Everything of one kind in the test's namespace.
const (
	configMaps = `{apiVersion: v1, kind: ConfigMap, namespace: $, selector: {}}`
	secrets    = `{apiVersion: v1, kind: Secret, namespace: $, selector: {}}`
	widgets    = `{apiVersion: example.com/v1, kind: Widget, namespace: $, selector: {}}`
)
