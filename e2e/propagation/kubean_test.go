package propagation_test

import (
	"cmp"
	"strings"
	"testing"
)

// kubean is a hub with the preset and a host, beta, on which everything lands in the namespace $-host.
type kubean struct{ hub, host cluster }

// add makes a Cluster with its two ConfigMaps, and waits for its copy unless it has further references.
func (k kubean) add(name, more string) {
	k.hub.t.Helper()
	k.hub.apply(`{kind: ConfigMap, metadata: {namespace: $, name: `+name+`-hosts}, data: {hosts.yml: all}}`,
		`{kind: ConfigMap, metadata: {namespace: $, name: `+name+`-vars}, data: {group_vars.yml: none}}`,
		`{kind: Cluster, metadata: {name: `+name+`}, spec: {hostsConfRef: {namespace: $, name: `+name+`-hosts}, varsConfRef: {namespace: $, name: `+name+`-vars}, `+more+`}}`)
	if more == "" {
		k.host.await("Cluster hub-" + name)
	}
}

// Each subtest is a way in which a controller for this job has been seen to go wrong.
func TestKubean(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "kubean")
	f.beta.apply(`{kind: Namespace, metadata: {name: $-host}}`)
	f.hub.propagate("beta", `preset: kubean, allowSecretsWithoutTrust: true, referable: {namespaces: [$]}, mapping: {prefix: hub-, namespace: $-host}`)
	run := func(name string, test func(*testing.T, kubean)) {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, "kubean")
			test(t, kubean{f.hub, f.beta})
		})
	}

	run("a source goes although its copy went first", func(_ *testing.T, k kubean) {
		k.add("one", "")
		// The copy cannot be put back while a reference dangles.
		k.hub.delete("ConfigMap $/one-vars")
		k.hub.awaitReady("$", "Refused", "Cluster one: it refers to ConfigMap $/one-vars, which does not exist")
		k.host.awaitGone("ConfigMap $-host/hub-one-vars")
		k.host.delete("Cluster hub-one")
		k.hub.Must(k.hub.holds("Cluster one", "propagation.plinth.dev/$"))
		k.hub.delete("Cluster one")
		k.hub.awaitGone("Cluster one")
	})

	run("what is no longer referred to goes, and holds nothing up", func(_ *testing.T, k kubean) {
		k.add("two", "")
		k.hub.patch("Cluster two", `{spec: {varsConfRef: {name: two-new}}}`)
		k.hub.awaitReady("$", "Refused", "two-new")
		k.hub.awhile(func() error { return k.host.holds("ConfigMap $-host/hub-two-vars") })
		k.hub.apply(`{kind: ConfigMap, metadata: {namespace: $, name: two-new}}`)
		k.host.awaitGone("ConfigMap $-host/hub-two-vars")
		k.hub.Must(k.host.holds("Cluster hub-two", `"varsConfRef":{"name":"hub-two-new","namespace":"$-host"}`))
		k.hub.delete("Cluster two")
		k.host.awaitGone("Cluster hub-two", "ConfigMap $-host/hub-two-hosts", "ConfigMap $-host/hub-two-new")
		k.hub.Must(cmp.Or(k.hub.holds("ConfigMap $/two-hosts", "!finalizers"), k.hub.holds("ConfigMap $/two-vars", "!finalizers")))
	})

	run("a reference reaches no Secret that it may not, on either side", func(_ *testing.T, k kubean) {
		k.hub.apply(`{kind: Secret, metadata: {namespace: default, name: four, labels: {plinth.dev/referable: "true"}}}`,
			`{kind: Secret, metadata: {namespace: $, name: four}, stringData: {ssh-privatekey: hub}}`)
		k.host.apply(`{kind: Secret, metadata: {namespace: $-host, name: hub-four}, stringData: {ssh-privatekey: host}}`)
		k.add("four", `sshAuthRef: {namespace: default, name: four}`)
		k.hub.awaitReady("$", "Refused", "neither its own nor among referable.namespaces")
		k.hub.patch("Cluster four", `{spec: {sshAuthRef: {namespace: $}}}`)
		k.hub.awaitReady("$", "Refused", "does not match referable.secrets")
		k.hub.patch("Secret $/four", `{metadata: {labels: {plinth.dev/referable: "true"}}}`)
		k.hub.awaitReady("$", "Failed", "Secret $-host/hub-four: an object of that name exists")
		k.hub.Must(cmp.Or(k.host.lacks("Cluster hub-four"), k.host.holds("Secret $-host/hub-four", "aG9zdA==")))

		k.host.delete("Secret $-host/hub-four")
		k.host.await("Cluster hub-four", `"sshAuthRef":{"name":"hub-four","namespace":"$-host"}`)
		k.hub.Must(k.host.holds("Secret $-host/hub-four", "aHVi"))
		k.hub.patch("Secret $/four", `{metadata: {labels: null}}`)
		k.host.awaitGone("Secret $-host/hub-four")
		k.hub.delete("Cluster four")
	})

	run("status comes back, and only from the copy", func(_ *testing.T, k kubean) {
		k.add("five", "")
		k.host.apply(`{kind: Cluster, metadata: {name: five}, spec: {hostsConfRef: {namespace: a, name: b}, varsConfRef: {namespace: a, name: b}}}`)
		k.host.setStatus("Cluster hub-five", `{conditions: [{clusterOps: install, status: Running}]}`)
		k.hub.await("Cluster five", `"status":"Running"`)
		k.host.setStatus("Cluster five", `{conditions: [{clusterOps: stranger, status: Failed}]}`)
		k.hub.awhile(func() error { return k.hub.holds("Cluster five", "!stranger") })
		// A write that races with edits on the hub is made again.
		k.host.setStatus("Cluster hub-five", `{conditions: [{clusterOps: install, status: Succeeded}]}`)
		for _, value := range []string{"a", "b", "c"} {
			k.hub.patch("Cluster five", `{metadata: {labels: {edit: `+value+`}}}`)
		}
		k.hub.await("Cluster five", `"status":"Succeeded"`)
	})

	run("drift on the host is repaired", func(_ *testing.T, k kubean) {
		k.add("six", "")
		k.host.patch("Cluster hub-six", `{spec: {hostsConfRef: {name: other}}}`)
		k.host.await("Cluster hub-six", "hub-six-hosts")
		k.host.delete("ConfigMap $-host/hub-six-vars")
		k.host.await("ConfigMap $-host/hub-six-vars")
		k.hub.patch("ConfigMap $/six-hosts", `{data: {hosts.yml: some}}`)
		k.host.await("ConfigMap $-host/hub-six-hosts", "some")
	})

	run("a source that is being deleted is not copied again", func(_ *testing.T, k kubean) {
		k.add("seven", "")
		k.hub.patch("Cluster seven", `{metadata: {finalizers: [propagation.plinth.dev/$, example.com/other]}}`)
		k.hub.delete("Cluster seven")
		k.hub.await("Cluster seven", `"finalizers":["example.com/other"]`)
		k.hub.patch("Cluster seven", `{metadata: {labels: {edit: a}}}`)
		k.hub.awhile(func() error { return k.host.lacks("Cluster hub-seven") })
	})

	run("a Manifest arrives with its status and without its passwords", func(_ *testing.T, k kubean) {
		k.host.apply(`{kind: Manifest, metadata: {name: global}, spec: {kubeanVersion: v0.9,
		  localService: {filesRepo: files, imageRepoAuth: [{userName: admin, passwordBase64: c2VjcmV0}]}}}`)
		k.host.setStatus("Manifest global", `{localAvailable: {kubesprayImage: spray}}`)
		arrived := func() { k.hub.await("Manifest hub-global", "v0.9", "files", `"kubesprayImage":"spray"`, "!c2VjcmV0") }
		arrived()
		k.hub.patch("Manifest hub-global", `{spec: {kubeanVersion: edited}}`)
		arrived()
		k.hub.delete("Manifest hub-global")
		arrived()
		k.hub.apply(`{kind: Manifest, metadata: {name: own}, spec: {}}`)
		k.host.delete("Manifest global")
		k.hub.awaitGone("Manifest hub-global")
		k.hub.Must(k.hub.holds("Manifest own"))
	})

	run("the host's owner references are left alone", func(_ *testing.T, k kubean) {
		k.add("nine", "")
		const name = "ConfigMap $-host/hub-nine-hosts"
		k.host.patch(name, `{metadata: {labels: {by: kubean}, ownerReferences: [{apiVersion: kubean.io/v1alpha1, kind: Cluster, name: hub-nine, uid: `+string(k.host.get("Cluster hub-nine").GetUID())+`}]}}`)
		version := k.host.get(name).GetResourceVersion()
		k.hub.awhile(func() error { return k.host.holds(name, `"resourceVersion":"`+version+`"`) })
		k.hub.patch("ConfigMap $/nine-hosts", `{data: {hosts.yml: some}}`)
		k.host.await(name, "some", "ownerReferences", `"by":"kubean"`)
	})

	run("what is referred to arrives first, and Ready says when all has", func(t *testing.T, k kubean) {
		since := k.host.Revision()
		k.add("ten", "")
		k.hub.awaitReady("$", "Delivered")
		writes, err := k.host.WritesSince(t.Context(), since)
		k.hub.Must(err)
		var order []string
		for _, write := range writes {
			if strings.Contains(write.Name, "hub-ten") {
				order = append(order, write.Resource)
			}
		}
		if got := strings.Join(order, " "); got != "configmaps configmaps clusters" {
			t.Errorf("written in the order %s", got)
		}
	})
}

func TestNamesDoNotCollide(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "clash")
	// beta is a second hub of alpha.
	f.beta.register("$", f.alpha)
	f.hub.apply(`{kind: Namespace, metadata: {name: $-b}}`)
	f.hub.apply(`{kind: ConfigMap, metadata: {namespace: $, name: b-c}, data: {from: hub}}`, `{kind: ConfigMap, metadata: {namespace: $-b, name: c}, data: {from: hub-b}}`,
		`{kind: ConfigMap, metadata: {namespace: $-b, name: b-c}, data: {from: late}}`)
	f.beta.apply(`{kind: ConfigMap, metadata: {namespace: $, name: b-c}, data: {from: beta}}`)
	f.alpha.apply(`{kind: ConfigMap, metadata: {namespace: $, name: c, labels: {own: "yes"}}, data: {from: alpha}}`)

	f.hub.propagate("alpha", `mapping: {namespace: $}, resources: [`+configMaps+`, {apiVersion: v1, kind: ConfigMap, namespace: $-b, selector: {}}]`)
	f.hub.awaitReady("$", "Failed", "ConfigMap $-b/b-c: its copy would be ConfigMap $/b-c")
	f.beta.propagate("$", `resources: [`+configMaps+`]`)
	f.beta.awaitReady("$", "Failed", "belongs to Propagation $ of the Plinth")
	f.hub.Must(cmp.Or(f.alpha.holds("ConfigMap $/b-c", `"from":"hub"`), f.alpha.holds("ConfigMap $/c", `"from":"alpha"`)))

	for _, hub := range []cluster{f.hub, f.beta} {
		hub.patch("Propagation $", `{spec: {mapping: {unique: true}}}`)
		hub.awaitReady("$", "Delivered")
	}
	from := func(want string) {
		t.Helper()
		got := f.alpha.Kubectl("get", "configmaps", "-n", "clash", "--sort-by", ".data.from", "--field-selector", "metadata.name!=kube-root-ca.crt", "-o", "jsonpath={..data.from}")
		if got.Stdout != want {
			t.Fatalf("want %s, got %s", want, got)
		}
	}
	from("alpha beta hub hub-b late")
	f.hub.delete("Propagation $")
	f.hub.awaitGone("Propagation $")
	from("alpha beta")
	f.beta.delete("MemberCluster $")
	f.beta.awaitGone("MemberCluster $")
	from("alpha")
}
