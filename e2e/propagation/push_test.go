package propagation_test

import (
	"strings"
	"testing"
)

func TestCopiesFollowTheirSources(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "follow")
	f.hub.apply(
		`{kind: ConfigMap, data: {a: "1"}, metadata: {namespace: $, name: app, labels: {share: "yes", team: blue, kustomize.toolkit.fluxcd.io/name: apps},
		  annotations: {note: kept, argocd.argoproj.io/tracking-id: apps, meta.helm.sh/release-name: shop}}}`,
		`{kind: ConfigMap, metadata: {namespace: $, name: private}}`)
	f.hub.propagate("*", `resources: [{apiVersion: v1, kind: ConfigMap, namespace: $, selector: {matchLabels: {share: "yes"}}}],
	  overrides: [{cluster: beta, kind: ConfigMap, merge: {data: {region: eu}}, patch: [{op: copy, from: /data/a, path: /data/b}]}]`)
	f.hub.awaitReady("$", "Delivered", `"ready":2`, `"objects":1`)
	f.hub.Must(f.alpha.holds("ConfigMap $/app", `"data":{"a":"1"}`, `"team":"blue"`, `"note":"kept"`, "!fluxcd", "!argoproj", "!helm", "!finalizers"))
	f.hub.Must(f.beta.holds("ConfigMap $/app", `"data":{"a":"1","b":"1","region":"eu"}`))
	f.hub.Must(f.alpha.lacks("ConfigMap $/private"))
	f.hub.await("MemberCluster beta", `"ConfigMap $/app"`)
	f.hub.says("explain propagation $", 0, "alpha: Delivered, 1 copy on alpha", "ConfigMap $/app")
	f.hub.says("cluster list -o json", 0, `"name": "beta"`, `"version": "v1.`)

	f.hub.patch("ConfigMap $/app", `{data: {a: "2"}}`)
	f.alpha.await("ConfigMap $/app", `"a":"2"`)

	// A cluster that is no longer selected loses its copies, and a source that is not loses them all.
	f.hub.patch("Propagation $", `{spec: {clusterSelector: {matchLabels: {name: alpha}}}}`)
	f.beta.awaitGone("ConfigMap $/app")
	f.hub.awaitReady("$", "Delivered", `"targets":1`)
	f.hub.patch("ConfigMap $/app", `{metadata: {labels: {share: null}}}`)
	f.alpha.awaitGone("ConfigMap $/app")
	f.hub.await("ConfigMap $/app", "!finalizers")

	f.hub.patch("ConfigMap $/private", `{metadata: {labels: {share: "yes"}}}`)
	f.alpha.await("ConfigMap $/private")
	f.hub.delete("Propagation $")
	f.hub.awaitGone("Propagation $")
	f.hub.Must(f.alpha.lacks("ConfigMap $/private"))
	f.hub.Must(f.hub.holds("ConfigMap $/private", "!finalizers"))
}

func TestASourceOutlastsItsCopies(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "outlast")
	f.hub.apply(`{kind: ConfigMap, metadata: {namespace: $, name: a}}`, `{kind: ConfigMap, metadata: {namespace: $, name: b}}`)
	f.hub.propagate("beta", `resources: [`+configMaps+`]`)
	f.hub.awaitReady("$", "Delivered")
	for _, name := range []string{"ConfigMap $/a", "ConfigMap $/b"} {
		f.beta.patch(name, `{metadata: {finalizers: [example.com/slow]}}`)
		f.hub.delete(name)
		f.beta.await(name, "deletionTimestamp")
	}
	f.hub.awaitReady("$", "Removing", "the deletion of ConfigMap $/a waits")
	f.hub.awhile(func() error { return f.hub.holds("ConfigMap $/a") })

	f.beta.patch("ConfigMap $/a", `{metadata: {finalizers: null}}`)
	f.hub.awaitGone("ConfigMap $/a")
	f.hub.patch("ConfigMap $/b", `{metadata: {annotations: {plinth.dev/abandon: "true"}}}`)
	f.hub.awaitGone("ConfigMap $/b")
}

func TestOrphaning(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "orphan")
	f.hub.apply(`{kind: ConfigMap, metadata: {namespace: $, name: a}}`, `{kind: ConfigMap, metadata: {namespace: $, name: b}}`)
	f.hub.propagate("beta", `deletionPolicy: Orphan, resources: [`+configMaps+`]`)
	f.hub.awaitReady("$", "Delivered")
	f.hub.Must(f.hub.holds("ConfigMap $/a", "!finalizers"))
	f.hub.delete("ConfigMap $/a")
	f.beta.await("ConfigMap $/a", "!applied.plinth.dev")
	f.hub.delete("Propagation $")
	f.hub.awaitGone("Propagation $")
	f.hub.Must(f.beta.holds("ConfigMap $/b", "!applied.plinth.dev"))
}

func TestWhatEachClusterSetsForItself(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "local")
	const pods = `template: {metadata: {labels: {app: a}}, spec: {restartPolicy: POLICY, containers: [{name: c, image: a}]}}`
	f.beta.apply(`{kind: Service, metadata: {namespace: $, name: squatter}, spec: {clusterIP: 10.96.0.77, ports: [{port: 80}]}}`)
	f.hub.apply(
		`{kind: Service, metadata: {namespace: $, name: web}, spec: {clusterIP: 10.96.0.77, type: NodePort, ports: [{port: 80}]}}`,
		`{kind: Service, metadata: {namespace: $, name: headless}, spec: {clusterIP: None}}`,
		`{kind: Job, metadata: {namespace: $, name: once}, spec: {`+strings.ReplaceAll(pods, "POLICY", "Never")+`}}`,
		`{kind: Deployment, metadata: {namespace: $, name: web}, spec: {replicas: 2, selector: {matchLabels: {app: a}}, `+strings.ReplaceAll(pods, "POLICY", "Always")+`}}`)
	f.hub.propagate("beta", `resources: [{apiVersion: v1, kind: Service, namespace: $, selector: {}}, {apiVersion: batch/v1, kind: Job, namespace: $, name: once},
	  {apiVersion: apps/v1, kind: Deployment, namespace: $, name: web, omit: [spec.replicas], status: Always}]`)
	f.hub.awaitReady("$", "Delivered", `"objects":4`)
	f.hub.Must(f.beta.holds("Service $/web", "!10.96.0.77"))
	f.hub.Must(f.beta.holds("Service $/headless", `"clusterIP":"None"`))

	// The member's status of a built-in kind comes back only where that was asked for.
	f.beta.setStatus("Job $/once", `{active: 1, startTime: "2020-01-01T00:00:00Z"}`)
	f.beta.patch("Deployment $/web", `{spec: {replicas: 7}}`)
	f.beta.setStatus("Deployment $/web", `{replicas: 7, observedGeneration: 2}`)
	f.hub.await("Deployment $/web", `"status":{"observedGeneration":1,"replicas":7}`)
	f.hub.patch("Deployment $/web", `{spec: {minReadySeconds: 5}}`)
	f.beta.await("Deployment $/web", `"minReadySeconds":5,"progressDeadlineSeconds":600,"replicas":7`)
	f.hub.Must(f.hub.holds("Job $/once", "!active"))
}

func TestNamespacesByLabel(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "tenants")
	for _, namespace := range []string{"$-a", "kube-system", "plinth-system"} {
		f.hub.apply(`{kind: Namespace, metadata: {name: `+namespace+`, labels: {tier: $}}}`, `{kind: ConfigMap, metadata: {namespace: `+namespace+`, name: $}}`)
	}
	f.hub.apply(`{kind: ConfigMap, metadata: {namespace: $, name: $}}`)
	f.hub.propagate("beta", `resources: [{apiVersion: v1, kind: Namespace, name: $-a},
	  {apiVersion: v1, kind: ConfigMap, namespaceSelector: {matchLabels: {tier: $}}, name: $}]`)
	f.hub.awaitReady("$", "Delivered", `"objects":2`)
	f.hub.Must(f.beta.holds("ConfigMap $-a/$"))
	f.hub.patch("Namespace $", `{metadata: {labels: {tier: $}}}`)
	f.beta.await("ConfigMap $/$")

	f.hub.delete("Propagation $")
	f.hub.awaitGone("Propagation $")
	f.hub.Must(f.beta.lacks("ConfigMap $-a/$"))
	f.hub.Must(f.beta.holds("Namespace $-a", "!deletionTimestamp"))
}

func TestARenameCreatesBeforeItPrunes(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "rename")
	f.hub.apply(`{kind: ConfigMap, metadata: {namespace: $, name: a}}`)
	f.hub.propagate("beta", `resources: [`+configMaps+`]`)
	f.hub.awaitReady("$", "Delivered")

	f.hub.patch("Propagation $", `{spec: {resources: [{apiVersion: v1, kind: ConfigMap, namespace: $, selector: {}, omit: ["data[0]"]}]}}`)
	f.hub.awaitReady("$", "Invalid", "Stalled", "resources[0] (ConfigMap): omit")
	f.hub.awhile(func() error { return f.beta.holds("ConfigMap $/a") })

	f.hub.patch("Propagation $", `{spec: {mapping: {prefix: hub-, namespaces: {$: $-new}}, resources: [`+configMaps+`]}}`)
	f.hub.awaitReady("$", "Failed", `namespaces \"$-new\" not found`)
	f.hub.Must(f.beta.holds("ConfigMap $/a"))
	f.beta.apply(`{kind: Namespace, metadata: {name: $-new}}`)
	f.beta.await("ConfigMap $-new/hub-a", `"propagation.plinth.dev/source":"$/a"`)
	f.beta.awaitGone("ConfigMap $/a")
}

func TestWhatATenantCannotMakeTravel(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "tenant")
	if err := f.hub.Testbed.Apply(t.Context(), f.hub.expand(`{apiVersion: plinth.dev/v1alpha1, kind: Propagation, metadata: {name: $},
	  spec: {clusterSelector: {}, resources: [`+secrets+`]}}`)); err == nil || !strings.Contains(err.Error(), "allowSecretsWithoutTrust") {
		t.Fatalf("Secrets without a trust requirement: %v", err)
	}
	f.hub.apply(
		`{kind: Secret, type: kubernetes.io/service-account-token, metadata: {namespace: $, name: token, annotations: {kubernetes.io/service-account.name: admin}}}`,
		`{kind: Secret, immutable: true, metadata: {namespace: $, name: fine}, stringData: {k: v}}`)
	f.hub.propagate("beta", `allowSecretsWithoutTrust: true, resources: [`+secrets+`]`)
	f.hub.awaitReady("$", "Refused", "Secret $/token: a token of a service account", `"ready":1`)
	f.hub.Must(f.beta.lacks("Secret $/token"))
	f.hub.Must(f.beta.holds("Secret $/fine", `"k":"dg=="`))

	f.hub.propagateAs("$-own", "beta", `allowSecretsWithoutTrust: true, resources: [{apiVersion: v1, kind: Secret, namespace: plinth-system, name: beta}]`)
	f.hub.awaitReady("$-own", "Invalid", "Plinth's own namespace")
}

func TestTheHubsAccountCannotChangeRights(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "rights")
	f.hub.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: rights, labels: {a: b}}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}`)
	for line, allowed := range map[string]bool{
		`patch role rights --type merge -p {"metadata":{"finalizers":["example.com/a"]}}`:             true,
		`patch role rights --type merge -p {"rules":null}`:                                            false,
		`patch clusterconfig cluster --type merge --subresource status -p {"status":{"census":null}}`: false,
		`delete role rights --wait=false`:                                                             false,
	} {
		result := f.hub.Kubectl(append(strings.Fields(line), "--as", "system:serviceaccount:plinth-system:plinth-propagation")...)
		if (result.Code == 0) != allowed || !allowed && !strings.Contains(result.Stderr, "only the finalizers") {
			t.Errorf("%s: %s", line, result)
		}
	}
}

func TestPull(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "pull")
	const pulled = `resources: [{apiVersion: v1, kind: ConfigMap, namespace: $, selector: {matchLabels: {up: "yes"}}, direction: Pull}]`
	f.hub.apply(`{kind: ConfigMap, metadata: {namespace: $, name: ours}, data: {by: hub}}`)
	f.beta.apply(`{kind: ConfigMap, metadata: {namespace: $, name: facts, labels: {up: "yes"}, annotations: {plinth.dev/abandon: "true"}}, data: {by: beta}}`)
	f.hub.propagate("*", pulled)
	f.hub.await("ConfigMap $/facts", `"by":"beta"`, `"propagation.plinth.dev/cluster":"beta"`, "!abandon")
	f.hub.Must(f.beta.holds("ConfigMap $/facts", "!finalizers"))

	// A member can replace neither the hub's objects nor another member's.
	f.alpha.apply(`{kind: ConfigMap, metadata: {namespace: $, name: facts, labels: {up: "yes"}}, data: {by: alpha}}`,
		`{kind: ConfigMap, metadata: {namespace: $, name: ours, labels: {up: "yes"}}, data: {by: alpha}}`)
	f.hub.awaitReady("$", "Failed", "cluster alpha: 2 objects failed")
	f.hub.Must(f.hub.holds("ConfigMap $/facts", `"by":"beta"`))
	f.hub.Must(f.hub.holds("ConfigMap $/ours", `"by":"hub"`))

	// Nor can it have what it sends passed on.
	f.hub.propagateAs("$-on", "beta", `mapping: {prefix: on-}, resources: [`+configMaps+`]`)
	f.hub.awaitReady("$-on", "Delivered", `"objects":1`)
	f.hub.Must(f.beta.lacks("ConfigMap $/on-facts"))

	f.hub.patch("Propagation $", `{spec: {mapping: {unique: true}}}`)
	f.hub.awaitReady("$", "Delivered")
	f.hub.awaitGone("ConfigMap $/facts")
	count := func(want int) {
		t.Helper()
		if out := f.hub.Kubectl("get", "configmaps", "-n", "pull", "-l", "propagation.plinth.dev/cluster", "-o", "name").Stdout; strings.Count(out, "\n") != want {
			t.Fatalf("want %d pulled copies, got %s", want, out)
		}
	}
	count(3)
	f.hub.delete("Propagation $")
	f.hub.awaitGone("Propagation $")
	count(0)
	f.hub.Must(f.beta.holds("ConfigMap $/facts"))
}

func TestStatusComesBackFromOneCluster(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "status")
	f.hub.apply(`{kind: Widget, metadata: {namespace: $, name: w}, spec: {size: 1}}`, `{kind: Widget, metadata: {namespace: $, name: managed}, spec: {size: 2}}`)
	f.hub.setStatus("Widget $/managed", `{by: hub}`)
	f.hub.propagate("*", `resources: [`+widgets+`]`)
	f.hub.awaitReady("$", "Delivered", `"statusFrom":"alpha"`)
	f.alpha.setStatus("Widget $/managed", `{by: alpha}`)
	f.beta.setStatus("Widget $/w", `{by: beta}`)
	f.alpha.setStatus("Widget $/w", `{by: alpha}`)
	f.hub.await("Widget $/w", `"status":{"by":"alpha"}`)
	f.hub.Must(f.hub.holds("Widget $/managed", `"status":{"by":"hub"}`))

	f.hub.patch("Propagation $", `{spec: {statusFrom: beta}}`)
	f.hub.await("Widget $/w", `"status":{"by":"beta"}`)
	f.beta.setStatus("Widget $/w", `{by: `+strings.Repeat("x", 300<<10)+`}`)
	f.hub.awaitReady("$", "Failed", "larger than 256 KiB")
	f.hub.Must(f.hub.holds("Widget $/w", `"status":{"by":"beta"}`))
	f.beta.setStatus("Widget $/w", `{by: null}`)
	f.hub.await("Widget $/w", `!"by"`)
}
