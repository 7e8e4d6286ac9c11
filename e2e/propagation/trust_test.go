package propagation_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/propagation"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/sampleboot"
)

// The steps share alpha's nodes, and each leaves them attested.
func TestTrustGate(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "gate")
	f.alpha.Patch("cluster", &v1alpha1.ClusterConfig{}, `{spec: {attestation: {interval: 1s, expiry: 2s, silenceLimit: 2s}}}`)
	secret := func(name string) {
		f.hub.apply(`{kind: Secret, metadata: {namespace: $, name: ` + name + `}, stringData: {password: correct-horse}}`)
	}
	secret("first")
	for name, trust := range map[string]string{
		"strict": "minTrustedPercent: 100, onLoss: Withdraw, withdrawAfter: 0s", "hold": "onLoss: Hold", "half": "minTrustedPercent: 50, onLoss: Withdraw, withdrawAfter: 0s",
	} {
		f.hub.propagateAs("$-"+name, "alpha", fmt.Sprintf(`trust: {%s}, mapping: {prefix: %s-}, resources: [%s]`, trust, name, secrets))
	}
	delivered := func(f fleet, name string) {
		f.hub.t.Helper()
		for _, gate := range []string{"strict", "hold", "half"} {
			f.alpha.await("Secret $/" + gate + "-" + name)
		}
	}
	delivered(f, "first")
	uid := string(f.alpha.get("Secret $/strict-first").GetUID())
	// stopped checks that a new Secret is held back, and that the first has never left.
	stopped := func(f fleet, name string) {
		f.hub.t.Helper()
		secret(name)
		f.hub.await("Secret $/"+name, "propagation.plinth.dev/$-strict")
		f.hub.awhile(func() error {
			return cmp.Or(f.alpha.lacks("Secret $/strict-"+name), f.alpha.holds("Secret $/strict-first", uid), f.hub.holds("Propagation $-strict", "!exposed"))
		})
	}
	run := func(name string, step func(*testing.T, fleet)) {
		if !t.Run(name, func(t *testing.T) { step(t, newFleet(t, "gate")) }) {
			t.FailNow()
		}
	}

	run("an empty cluster is not trusted", func(_ *testing.T, f fleet) {
		f.hub.propagate("beta", `trust: {minTrustedPercent: 1}, resources: [`+secrets+`]`)
		f.hub.awaitReady("$", "Held", "an empty cluster is not trusted")
		f.hub.Must(f.beta.lacks("Secret $/first"))
	})

	run("an unreachable member withdraws nothing", func(_ *testing.T, f fleet) {
		wire := f.hub.register("$", f.alpha)
		f.hub.propagate("$", `trust: {onLoss: Withdraw, withdrawAfter: 0s}, resources: [`+secrets+`]`)
		f.hub.awaitReady("$", "Delivered")
		uid := string(f.alpha.get("Secret $/first").GetUID())
		wire.cut(true)
		f.hub.awaitReady("$", "Held", "the member is unreachable")
		wire.cut(false)
		f.hub.awaitReady("$", "Delivered", "!exposed")
		f.hub.Must(f.alpha.holds("Secret $/first", uid))
		f.hub.delete("Propagation $")
		f.hub.awaitGone("Propagation $")
	})

	run("a silent node withdraws nothing", func(t *testing.T, f fleet) {
		f.alpha.Node("node-2").Agent.Kill()
		f.alpha.WaitVerdict("node-2", v1alpha1.Untrusted, reason.Silent)
		f.hub.awaitReady("$-strict", "Held", "1 of 2 nodes are attested; 100% must be")
		stopped(f, "second")
		f.alpha.await("Secret $/half-second")
		f.hub.Must(f.alpha.Node("node-2").Agent.Start(t.Context()))
		delivered(f, "second")
	})

	run("a dead aggregator's summary does not count", func(t *testing.T, f fleet) {
		f.alpha.Aggregator.Kill()
		f.hub.awaitReady("$-strict", "Held", "has not been seen alive")
		stopped(f, "third")
		// Deleting a source is no delivery.
		f.hub.delete("Secret $/second")
		f.alpha.awaitGone("Secret $/strict-second")
		f.hub.Must(f.alpha.Aggregator.Start(t.Context()))
		delivered(f, "third")
	})

	run("only failed evidence withdraws", func(t *testing.T, f fleet) {
		f.hub.Must(f.alpha.Node("node-2").RebootWithoutAgent(t.Context(), sampleboot.CmdlineChanged))
		f.alpha.WaitVerdict("node-2", v1alpha1.Untrusted, reason.Silent)
		f.hub.awaitReady("$-strict", "Held", "1 of 2 nodes are attested; 100% must be")
		stopped(f, "late")
		// A member cannot hide that it had a Secret, and does not get it again while the gate is shut.
		f.alpha.delete("Secret $/strict-third")

		f.hub.Must(f.alpha.Node("node-2").Agent.Start(t.Context()))
		f.alpha.awaitGone("Secret $/strict-first")
		for _, name := range []string{"$-hold", "$-strict"} {
			status := f.hub.awaitReady(name, "Held", "1 failed", `"type":"Exposed"`)
			if got := fmt.Sprint(status.ExposedSecrets); len(status.ExposedSecrets) != 2 || !strings.Contains(got, "gate first [alpha]") || !strings.Contains(got, "gate third [alpha]") {
				t.Errorf("%s lists %s", name, got)
			}
		}
		f.alpha.await("Secret $/half-late")
		f.hub.Must(cmp.Or(f.alpha.holds("Secret $/hold-first"), f.alpha.lacks("Secret $/hold-late"), f.hub.holds("Propagation $-half", "!exposed")))
		f.hub.await("MemberCluster alpha", `"state":"Withdrawn"`)
		f.hub.says("explain cluster alpha", 1, "$-strict: Withdrawn", "$-hold: Held", "1 failed", "$/first")
		if got := f.hub.Metric("plinth_exposed_secrets"); got != 4 {
			t.Errorf("plinth_exposed_secrets is %v", got)
		}

		f.hub.Must(f.alpha.Node("node-2").Reboot(t.Context(), sampleboot.Good))
		delivered(f, "first")
		status := f.hub.awaitReady("$-strict", "Delivered", "exposedSecrets")
		f.hub.says("status", 0, "2 exposed Secrets to rotate: plinth explain propagation $-strict")
		f.hub.patch("Propagation $-strict", fmt.Sprintf(`{metadata: {annotations: {plinth.dev/rotated: %q}}}`, propagation.LastExposure(status)))
		f.hub.await("Propagation $-strict", "!xposed")
	})

	run("a joining node counts once it has a workload", func(_ *testing.T, f fleet) {
		f.alpha.AddNode(testbed.NodeSpec{Name: "node-3", NoAgent: true})
		f.hub.await("MemberCluster alpha", `"nodes":{"counted":2,"failed":0,"leftOut":1,"trusted":2}`)
		secret("fourth")
		delivered(f, "fourth")
		f.alpha.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: early}, spec: {nodeName: node-3, containers: [{name: c, image: c}]}}`)
		f.hub.awaitReady("$-strict", "Held", "2 of 3 nodes")
	})

	f.alpha.Patch("cluster", &v1alpha1.ClusterConfig{}, `{spec: {attestation: null}}`)
	if logs := f.hub.Logs(); strings.Contains(logs, "correct-horse") || strings.Contains(logs, "Y29ycmVjdC1ob3JzZQ") {
		t.Error("a Secret's data is in the hub's log")
	}
}
