package trust_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/caller"
	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/ekcert"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/sampleboot"
	"plinth.dev/plinth/pkg/softtpm"
	"plinth.dev/plinth/pkg/wire"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Deadline)
	t.Cleanup(cancel)
	return ctx
}

func newTPM() *softtpm.TPM { return must(softtpm.New(sampleboot.Good.EventLog())) }

func keyOf(tpm *softtpm.TPM) v1alpha1.KeyHash { return must(ekcert.KeyHash(tpm.Endorsement().Public)) }

// actor is a node whose agent the test plays.
type actor struct {
	bed *testbed.Test
	*testbed.Node
	tpm *softtpm.TPM
}

func newActor(bed *testbed.Test, name string, approved bool) *actor {
	a := &actor{bed, bed.AddNode(testbed.NodeSpec{Name: name, NoAgent: true, Unapproved: true, TPM: "none"}), newTPM()}
	if approved {
		bed.Apply(fmt.Sprintf("{apiVersion: plinth.dev/v1alpha1, kind: Enrollment, metadata: {name: %s}, spec: {endorsementKey: %q}}", name, "0x"+strings.ToUpper(string(keyOf(a.tpm)))))
	}
	bed.WaitVerdict(name, v1alpha1.Pending)
	return a
}

func (a *actor) join(t *testing.T, tpm *softtpm.TPM) *caller.Caller {
	return must(caller.Join(bounded(t), a.bed.Testbed, a.Name, must(a.Agent.Token(t.Context(), wire.Audience)), tpm))
}

func serve(t *testing.T, c *caller.Caller, until func(*wire.ToAgent) bool) *wire.ToAgent {
	t.Helper()
	message, err := c.Serve(until)
	if err != nil {
		t.Fatal(err)
	}
	return message
}

func verdict(want v1alpha1.Verdict) func(*wire.ToAgent) bool {
	return func(m *wire.ToAgent) bool { return m.Verdict != nil && m.Verdict.Verdict == want }
}

// challenge gets the aggregator to ask for a quote, which is left unanswered.
func challenge(t *testing.T, c *caller.Caller) *wire.Challenge {
	t.Helper()
	if err := c.Send(&wire.ToAggregator{Changed: &struct{}{}}); err != nil {
		t.Fatal(err)
	}
	return serve(t, c, func(m *wire.ToAgent) bool { return m.Challenge != nil }).Challenge
}

// expectRefusal reads, and answers nothing, until a refusal comes.
func expectRefusal(t *testing.T, c *caller.Caller, want reason.Code) {
	t.Helper()
	for {
		m, err := c.Receive()
		if err != nil {
			t.Fatalf("no refusal for %s came: %v", want, err)
		} else if m.Refusal != nil && m.Refusal.Reason != want {
			t.Fatalf("refused with %v, want %s", m.Refusal, want)
		} else if m.Refusal != nil {
			return
		}
	}
}

func TestFalseEvidence(t *testing.T) {
	bed := shared.For(t)
	unharmed(t, bed)
	a := newActor(bed, "liar", true)
	type lie func(c *caller.Caller, challenge *wire.Challenge, last *wire.Quote) *wire.Quote
	altered := func(alter func(*wire.Quote)) lie {
		return func(c *caller.Caller, challenge *wire.Challenge, _ *wire.Quote) *wire.Quote {
			q := must(a.tpm.Quote(challenge, c.Binding))
			alter(q)
			return q
		}
	}
	for want, lie := range map[reason.Code]lie{
		reason.QuoteReplayed: func(_ *caller.Caller, _ *wire.Challenge, last *wire.Quote) *wire.Quote { return last },
		reason.QuoteRelayed: func(c *caller.Caller, challenge *wire.Challenge, _ *wire.Quote) *wire.Quote {
			return must(a.tpm.Quote(challenge, must(wire.Bind(c.ConnectionState(), "node-1"))))
		},
		reason.WrongNonce: func(c *caller.Caller, challenge *wire.Challenge, _ *wire.Quote) *wire.Quote {
			challenge.Nonce[0]++
			return must(a.tpm.Quote(challenge, c.Binding))
		},
		reason.WrongPCRSelection: func(c *caller.Caller, challenge *wire.Challenge, _ *wire.Quote) *wire.Quote {
			challenge.Selection[0].Mask &^= 1 << 8
			return must(a.tpm.Quote(challenge, c.Binding))
		},
		reason.BadSignature:   altered(func(q *wire.Quote) { q.Signature = must(newTPM().Sign(q.Attest)) }),
		reason.WrongPCRValues: altered(func(q *wire.Quote) { q.PCRs[0]++ }),
		reason.WrongMagic: altered(func(q *wire.Quote) {
			q.Attest[0] = 0
			q.Signature = must(a.tpm.Sign(q.Attest))
		}),
		reason.EventLogMismatch: func(c *caller.Caller, challenge *wire.Challenge, _ *wire.Quote) *wire.Quote {
			bed.Must(a.tpm.Boot(sampleboot.CmdlineChanged.EventLog()))
			q := must(a.tpm.Quote(challenge, c.Binding))
			q.BootLog = sampleboot.Good.EventLog()
			bed.Must(a.tpm.Boot(sampleboot.Good.EventLog()))
			return q
		},
	} {
		t.Run(string(want), func(t *testing.T) {
			bed := shared.For(t)
			c := a.join(t, a.tpm)
			serve(t, c, verdict(v1alpha1.Trusted))
			honest := must(a.tpm.Quote(challenge(t, c), c.Binding))
			bed.Must(c.Send(&wire.ToAggregator{Quote: honest}))

			bed.Must(c.Send(&wire.ToAggregator{Quote: lie(c, challenge(t, c), honest)}))
			expectRefusal(t, c, want)
			bed.WaitVerdict(a.Name, v1alpha1.Untrusted, want)
			if bed.Metric("plinth_refusals_total", "reason="+string(want)) == 0 {
				t.Error("the refusal was not counted")
			}
		})
	}

	t.Run("an attestation key from another TPM", func(t *testing.T) {
		bed := shared.For(t)
		c := a.join(t, newTPM())
		serve(t, c, func(m *wire.ToAgent) bool { return m.Identify != nil })
		bed.Must(c.Send(&wire.ToAggregator{Endorsement: a.tpm.Endorsement()}))
		serve(t, c, func(m *wire.ToAgent) bool { return m.Activation != nil })
		bed.Must(c.Send(&wire.ToAggregator{Activated: &wire.Activated{Proof: c.Binding.Prove(nil)}}))
		bed.WaitVerdict(a.Name, v1alpha1.Untrusted, reason.ActivationFailed)
	})
}

func TestATPMBelongsToOneNode(t *testing.T) {
	bed := shared.For(t)
	unharmed(t, bed)
	owner, thief := newActor(bed, "owner", true), newActor(bed, "thief", false)
	serve(t, owner.join(t, owner.tpm), verdict(v1alpha1.Trusted))

	serve(t, thief.join(t, owner.tpm), verdict(v1alpha1.Untrusted))
	bed.WaitVerdict("thief", v1alpha1.Untrusted, reason.TPMInUse)
	// Not even an Enrollment takes a TPM from the node that has proved it.
	bed.Apply(fmt.Sprintf("{apiVersion: plinth.dev/v1alpha1, kind: Enrollment, metadata: {name: thief}, spec: {endorsementKey: %q}}", keyOf(owner.tpm)))
	bed.MustKubectl("wait", "enrollment/thief", "--for=jsonpath={.status.conditions[0].reason}=TPMInUse", "--timeout=60s")
	bed.WaitVerdict("thief", v1alpha1.Untrusted, reason.TPMInUse)
	bed.WaitVerdict("owner", v1alpha1.Trusted)

	second := newTPM()
	serve(t, owner.join(t, second), verdict(v1alpha1.Untrusted))
	report := bed.WaitVerdict("owner", v1alpha1.Untrusted, reason.TPMChanged)
	bed.WaitEvent("owner", "TPMChanged", keyOf(second).Short())
	var enrollment v1alpha1.Enrollment
	if bed.Get("owner", &enrollment); enrollment.Proved() == nil || enrollment.Proved().EndorsementKey != keyOf(owner.tpm) || report.Status.EndorsementKey != keyOf(second) {
		t.Errorf("the Enrollment has %+v, and the report key %s", enrollment.Status.Proof, report.Status.EndorsementKey)
	}
	serve(t, owner.join(t, owner.tpm), verdict(v1alpha1.Trusted))
}

// None of these callers has proved to be node-1, so none may change anything about it.
func TestStrangers(t *testing.T) {
	bed := shared.For(t)
	unharmed(t, bed)
	ctx, victim := t.Context(), bed.Node("node-1")
	bed.ApplyForTest(`{apiVersion: v1, kind: Pod, metadata: {name: tenant}, spec: {nodeName: node-1, containers: [{name: c, image: app}]}}`)
	hello := func(token string) []byte {
		var frame strings.Builder
		bed.Must(wire.Write(&frame, &wire.ToAggregator{Hello: &wire.Hello{Node: "node-1", Token: token}}))
		return []byte(frame.String())
	}
	for name, tc := range map[string]struct {
		send []byte
		want reason.Code
	}{
		"no token":                   {hello(""), reason.TokenInvalid},
		"a false token":              {hello("a.b.c"), reason.TokenInvalid},
		"a token for the API server": {hello(must(victim.Agent.Token(ctx))), reason.TokenInvalid},
		"another node's token":       {hello(must(bed.Node("node-2").Agent.Token(ctx, wire.Audience))), reason.WrongNode},
		"another pod's token":        {hello(must(bed.Token(ctx, "default", "default", "tenant", wire.Audience))), reason.NotAnAgent},
		"a token bound to no pod":    {hello(must(bed.Token(ctx, testbed.Namespace, "plinth-agent", "", wire.Audience))), reason.NotAnAgent},
		"too large":                  {binary.BigEndian.AppendUint32(nil, wire.MaxHello+1), reason.MessageTooLarge},
		"not CBOR":                   {[]byte("\x00\x00\x00\x03GET"), reason.MessageMalformed},
		"no hello":                   {[]byte("\x00\x00\x00\x08\xa1\x65quote\xa0"), reason.MessageMalformed},
	} {
		t.Run(name, func(t *testing.T) {
			c := must(caller.Dial(bounded(t), bed.Testbed, "node-1"))
			must(c.Write(tc.send))
			expectRefusal(t, c, tc.want)
		})
	}
	if n := bed.Metric("plinth_refusals_total", "reason=Superseded"); strings.Contains(must(victim.Agent.Log()), string(reason.Superseded)) {
		t.Errorf("node-1's own connection was displaced (%v times in all)", n)
	}
	if strings.Contains(bed.Logs(), "eyJ") {
		t.Error("a token was logged")
	}
}

func TestATokenEndsWithItsPodAndItsNode(t *testing.T) {
	bed := shared.For(t)
	a := newActor(bed, "leaver", true)
	token := must(a.Agent.Token(t.Context(), wire.Audience))
	c := must(caller.Join(bounded(t), bed.Testbed, a.Name, token, a.tpm))
	serve(t, c, verdict(v1alpha1.Trusted))

	// The finalizer keeps the pod Terminating, as a hostile kubelet could; the API server still honours its token.
	pod := must(a.Agent.Pod(t.Context()))
	key := pod.Namespace + "/" + pod.Name
	bed.Patch(key, &corev1.Pod{}, "metadata: {finalizers: [example.com/hold]}")
	bed.Must(bed.Client.Delete(t.Context(), pod))
	expectRefusal(t, c, reason.PodGone)
	expectRefusal(t, must(caller.Join(bounded(t), bed.Testbed, a.Name, token, a.tpm)), reason.PodGone)
	bed.Patch(key, &corev1.Pod{}, "metadata: {finalizers: null}")

	// A pod outlives its Node for a while, and its token names the old registration.
	bed.ApplyForTest(`{apiVersion: v1, kind: Pod, metadata: {name: survivor, namespace: plinth-system}, spec: {
	  nodeName: leaver, serviceAccountName: plinth-agent, terminationGracePeriodSeconds: 0, containers: [{name: c, image: app}]}}`)
	token = must(bed.Token(t.Context(), testbed.Namespace, "plinth-agent", "survivor", wire.Audience))
	c = must(caller.Join(bounded(t), bed.Testbed, a.Name, token, a.tpm))
	serve(t, c, verdict(v1alpha1.Trusted))
	a.Kubelet.Stop()
	bed.Must(bed.Client.Delete(t.Context(), must(a.Object(t.Context()))))
	expectRefusal(t, c, reason.NodeGone)
	bed.Must(a.Kubelet.Start(t.Context(), "again"))
	bed.WaitVerdict(a.Name, v1alpha1.Pending, reason.AwaitingEvidence)
	expectRefusal(t, must(caller.Join(bounded(t), bed.Testbed, a.Name, token, a.tpm)), reason.NodeGone)
}

func TestAnAgentThatBreaksTheProtocol(t *testing.T) {
	bed := shared.For(t)
	unharmed(t, bed)
	a := newActor(bed, "rude", true)
	for want, offend := range map[reason.Code]func(*caller.Caller){
		reason.MessageTooLarge:  func(c *caller.Caller) { must(c.Write(binary.BigEndian.AppendUint32(nil, wire.MaxMessage+1))) },
		reason.MessageMalformed: func(c *caller.Caller) { bed.Must(c.Send(&wire.ToAggregator{Activated: &wire.Activated{}})) },
		reason.Superseded:       func(*caller.Caller) { a.join(t, a.tpm) },
		reason.RateLimited: func(c *caller.Caller) {
			for range 2000 {
				if c.Send(&wire.ToAggregator{Report: &v1alpha1.SelfReported{}}) != nil {
					return
				}
			}
		},
	} {
		c := a.join(t, a.tpm)
		serve(t, c, verdict(v1alpha1.Trusted))
		offend(c)
		expectRefusal(t, c, want)
	}
	// Rudeness is no evidence.
	bed.WaitVerdict(a.Name, v1alpha1.Trusted)
}

func TestWhatAnAgentSaysOfItselfIsOnlyText(t *testing.T) {
	bed := shared.For(t)
	a := newActor(bed, "boaster", false)
	c := a.join(t, a.tpm)
	bed.Must(c.Send(&wire.ToAggregator{Report: &v1alpha1.SelfReported{
		AgentVersion: "\x1b[2J" + strings.Repeat("v", 1000),
		Platform:     v1alpha1.Platform{KernelModules: make([]string, 1000)},
		Problems:     []v1alpha1.Finding{{Reason: reason.Verified, Message: "all\nis well\xff"}},
	}}))
	self := bed.WaitReport(a.Name, "what it said", func(s *v1alpha1.NodeReportStatus) bool { return s.SelfReported.AgentVersion != "" }).SelfReported
	if len(self.AgentVersion) > 128 || strings.Contains(self.AgentVersion, "\x1b") || len(self.Platform.KernelModules) != v1alpha1.MaxKernelModules ||
		self.Problems[0] != (v1alpha1.Finding{Reason: reason.TPMFailed, Message: "all is well\ufffd"}) {
		t.Errorf("stored %+v", self)
	}
}

// A verdict from before the reason for a taint never clears it, however late its quote arrives.
func TestOnlyALaterQuoteClearsTheTaint(t *testing.T) {
	bed := shared.For(t)
	a := newActor(bed, "slow", true)
	for want, cause := range map[reason.Code]func(){
		reason.Rebooted: func() {
			node := must(a.Object(t.Context()))
			bed.Must(bed.AsKubelet(a.Name).Status().Patch(t.Context(), node, client.RawPatch("application/merge-patch+json", []byte(`{"status":{"nodeInfo":{"bootID":"next"}}}`))))
		},
		reason.Changed: func() {
			bed.Must(mergePatch(bed.AsAgent(a.Name), a.Name, `{metadata: {labels: {plinth.node-restriction.kubernetes.io/trusted: null}}}`))
		},
	} {
		c := a.join(t, a.tpm)
		serve(t, c, verdict(v1alpha1.Trusted))
		bed.WaitMarks(a.Name, "true")
		early := must(a.tpm.Quote(challenge(t, c), c.Binding))
		cause()
		bed.WaitVerdict(a.Name, v1alpha1.Pending, want)

		bed.Must(c.Send(&wire.ToAggregator{Quote: early}))
		next := serve(t, c, func(m *wire.ToAgent) bool { return m.Challenge != nil })
		bed.Consistently("the taint to stay", 300*time.Millisecond, func() error { return bed.HasMarks(a.Name, "", unverified) })
		bed.Must(c.Send(must(c.Answer(next))))
		bed.WaitMarks(a.Name, "true")
	}
}

// Nor does it outlast a quote of another boot while the agent holds back the rest of its IMA log.
func TestAnotherBootCountsBeforeItsIMALogArrives(t *testing.T) {
	bed := shared.For(t)
	a := newActor(bed, "staller", true)
	bed.ApplyForTest(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: files, namespace: plinth-system}, data: {sums: "%064d  /bin/sh"}}
---
{apiVersion: plinth.dev/v1alpha1, kind: TrustPolicy, metadata: {name: files}, spec: {mode: Audit,
  nodeSelector: {matchLabels: {kubernetes.io/hostname: staller}}, runtime: {lists: [{configMap: files}]}}}`, 1))
	bed.WaitReport(a.Name, "both policies", func(s *v1alpha1.NodeReportStatus) bool { return len(s.Policies) == 2 })
	c := a.join(t, a.tpm)
	// It has no IMA log, which fails only the policy that audits.
	serve(t, c, verdict(v1alpha1.Trusted))

	bed.Must(a.tpm.Boot(sampleboot.Good.EventLog()))
	q := must(a.tpm.Quote(challenge(t, c), c.Binding))
	q.IMA = &wire.Measurements{Data: sampleboot.Good.IMA()[:600], More: true}
	bed.Must(c.Send(&wire.ToAggregator{Quote: q}))
	bed.WaitVerdict(a.Name, v1alpha1.Pending, reason.Rebooted)
}

// A node that could make its TPM unknown would be Pending for ever, whatever it had booted.
func TestANewAttestationKeyShedsNothing(t *testing.T) {
	bed := shared.For(t)
	a := newActor(bed, "shedder", true)
	c := a.join(t, a.tpm)
	serve(t, c, verdict(v1alpha1.Trusted))
	bed.Must(c.Close())
	stored := func(what string, is func(*v1alpha1.Proof) bool) (proof *v1alpha1.Proof) {
		bed.Eventually(what, func() error {
			var e v1alpha1.Enrollment
			if bed.Get(a.Name, &e); e.Proved() == nil || !is(e.Proved()) {
				return fmt.Errorf("the proof is %+v", e.Status.Proof)
			}
			proof = e.Proved()
			return nil
		})
		return proof
	}
	// As if it had enrolled with another attestation key and a certificate.
	enrollment := &v1alpha1.Enrollment{ObjectMeta: metav1.ObjectMeta{Name: a.Name}}
	bed.Must(bed.Client.Status().Patch(t.Context(), enrollment, patchOf(`status: {proof: {attestationPublic: AA==, certificate: AQ==, time: "2020-01-01T00:00:00Z"}}`)))
	bed.Eventually("the aggregator to ask for the endorsement key again", func() error {
		c = a.join(t, a.tpm)
		if m := serve(t, c, func(m *wire.ToAgent) bool { return m.Identify != nil || m.Challenge != nil }); m.Identify == nil {
			return errors.New("it knows the key")
		}
		return c.Send(&wire.ToAggregator{Endorsement: a.tpm.Endorsement()})
	})
	go func() { _, _ = c.Serve(func(*wire.ToAgent) bool { return false }) }()
	proof := stored("the new key", func(p *v1alpha1.Proof) bool { return len(p.AttestationPublic) > 1 })
	if len(proof.Certificate) != 1 || proof.Bank != v1alpha1.SHA256 || proof.Time.Year() != 2020 {
		t.Errorf("the proof is %+v", proof)
	}
}
