package fleet

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/policy"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/verdict"
)

// scenario plays a fixed story in the model's world, with policies of its own. c is not approved.
func scenario(t *testing.T, play func(m *model, c *machine)) {
	m := newModel(t)
	m.written = func(_, _ client.Object) {}
	c := m.machines[0]
	e := m.find(&v1alpha1.Enrollment{}, c.name).(*v1alpha1.Enrollment).DeepCopy()
	e.Spec.Approved = false
	m.put(e, false)
	play(m, c)
}

// enforce replaces the policies. One with a rule does not compile.
func (m *model) enforce(specs ...v1alpha1.TrustPolicySpec) {
	m.policies = nil
	for i, spec := range specs {
		spec.Mode = v1alpha1.Enforce
		terms, _ := new(policy.Compiler).Compile(&spec, nil)
		p, err := verdict.NewPolicy(&v1alpha1.TrustPolicy{ObjectMeta: metav1.ObjectMeta{Name: string(rune('a' + i))}}, &spec, terms)
		if err != nil {
			m.t.Fatal(err)
		}
		m.policies = append(m.policies, p)
	}
}

// rounds lets intervals pass in which every machine quotes, but for silent.
func (m *model) rounds(count int, silent *machine) {
	for range count {
		m.now = m.now.Add(interval)
		for _, c := range m.machines {
			if c != silent {
				m.quote(c)
				m.publish(c)
			}
		}
		m.settle()
	}
}

func (m *model) edit(c *machine, change func(*corev1.Node)) {
	node := m.node(c)
	change(node)
	m.put(node, false)
	m.settle()
}

func (m *model) expect(c *machine, want v1alpha1.Verdict, why reason.Code) {
	if r := m.report(c); r.Verdict != want || r.Reason != why {
		m.t.Fatalf("%s is %s (%s), want %s (%s)", c.name, r.Verdict, r.Reason, want, why)
	}
}

var (
	byLabel  = v1alpha1.Selector{MatchLabels: map[string]v1alpha1.LabelValue{"opt": "in"}}
	external = v1alpha1.TrustPolicySpec{External: &v1alpha1.External{}}
)

func optIn(node *corev1.Node) { node.Labels["opt"] = "in" }

func TestAKubeletCannotExcuseItsSilence(t *testing.T) {
	for name, dodge := range map[string]func(*model, *machine){
		"a second Ready condition": func(m *model, c *machine) {
			m.edit(c, func(n *corev1.Node) {
				n.Status.Conditions = append(n.Status.Conditions, corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionFalse})
			})
		},
		"no Ready condition":                  func(m *model, c *machine) { m.edit(c, func(n *corev1.Node) { n.Status.Conditions = nil }) },
		"a policy that does not know its TPM": func(m *model, c *machine) { m.edit(c, optIn) },
		"and a new leader": func(m *model, c *machine) {
			m.edit(c, optIn)
			m.elect()
			for _, other := range m.machines {
				other.link = nil
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(m *model, c *machine) {
				m.enforce(v1alpha1.TrustPolicySpec{Endorsement: &v1alpha1.Endorsement{TrustOnFirstUse: true}}, v1alpha1.TrustPolicySpec{NodeSelector: byLabel})
				m.rounds(1, nil)
				m.expect(c, v1alpha1.Trusted, reason.Verified)
				dodge(m, c)
				m.rounds(20, c)
				m.expect(c, v1alpha1.Untrusted, reason.Silent)
			})
		})
	}
}

// vouchesForAll is an external verifier.
type vouchesForAll struct{}

func (vouchesForAll) Check(*v1alpha1.External) error { return nil }
func (vouchesForAll) Loaded() <-chan struct{}        { return nil }
func (vouchesForAll) Statement(_ *v1alpha1.External, _ string, now time.Time) verdict.Statement {
	return verdict.Statement{Outcome: v1alpha1.Pass, Expires: now.Add(time.Hour)}
}

func TestAPolicyThatNeverCompiledVouchesForNoTPM(t *testing.T) {
	scenario(t, func(m *model, c *machine) {
		m.fleet.external = vouchesForAll{}
		m.enforce(external, v1alpha1.TrustPolicySpec{NodeSelector: byLabel, Rules: []v1alpha1.Rule{{Expression: "1 +"}}})
		m.rounds(1, nil)
		m.edit(c, optIn)
		m.rounds(1, nil)
		if s := c.link.Standing(); s.Verdict != v1alpha1.Trusted || !s.External || s.Acceptance != "" || s.Grants() {
			m.t.Fatalf("it stands as %+v", s)
		}
	})
}

func TestAnotherTPMIsNoWayOutOfARevocation(t *testing.T) {
	scenario(t, func(m *model, c *machine) {
		m.fleet.external = vouchesForAll{}
		m.enforce(external)
		m.put(&v1alpha1.Revocation{ObjectMeta: metav1.ObjectMeta{Name: string(c.proof.EndorsementKey)}}, false)
		c.proof = &v1alpha1.Proof{EndorsementKey: v1alpha1.KeyHash(strings.Repeat("f", 64))}
		m.rounds(1, nil)
		m.expect(c, v1alpha1.Untrusted, reason.Revoked)
	})
}

func TestADeletedEnrollmentNeedsANewProof(t *testing.T) {
	scenario(t, func(m *model, c *machine) {
		m.rounds(1, nil)
		m.put(m.find(&v1alpha1.Enrollment{}, c.name), true)
		if m.settle(); m.find(&v1alpha1.Enrollment{}, c.name) != nil {
			m.t.Fatal("it was made again from the old connection")
		}
	})
}

func TestAGrantNeedsAQuoteOnThatConnection(t *testing.T) {
	scenario(t, func(m *model, c *machine) {
		m.enforce(v1alpha1.TrustPolicySpec{Endorsement: &v1alpha1.Endorsement{TrustOnFirstUse: true}})
		m.rounds(1, nil)
		rider, err := m.fleet.Attach(c.name, m.node(c).UID, silentConn{})
		if err != nil || !m.fleet.Standing(c.name).Grants() || rider.Standing().Grants() || c.link.Standing().Grants() {
			m.t.Fatalf("the new connection stands as %+v (%v)", rider.Standing(), err)
		}
	})
}

func TestAKubeletCannotKeepItsMarksByWinningEveryConflict(t *testing.T) {
	m := newModel(t)
	c := m.machines[0]
	m.rounds(1, nil)
	c.bad, m.contested = true, true
	m.quote(c)
	m.publish(c)
	for range 2 * contested {
		m.run(task{c.name, stepMark})
		m.run(task{c.name, stepRecord})
		m.catchUp(kindOf(&corev1.Node{}))
	}
	m.expect(c, v1alpha1.Untrusted, reason.PCRsNotAllowed)
	if node := m.node(c); node.Labels[marks.Trusted] != "false" || !marks.Has(node.Spec.Taints, keys.UntrustedTaint(corev1.TaintEffectNoSchedule)) {
		t.Fatalf("it has labels %v and taints %v", node.Labels, node.Spec.Taints)
	}
}

// A leader that died between the two could otherwise give the same slot to another node.
func TestNoEvictionBeforeItsSlotIsStored(t *testing.T) {
	m := newModel(t)
	c, evict := m.machines[0], keys.UntrustedTaint(corev1.TaintEffectNoExecute)
	m.rounds(1, nil)
	c.bad = true
	m.quote(c)
	m.publish(c)
	m.run(task{c.name, stepMark})
	if node := m.node(c); node.Labels[marks.Trusted] != "false" || marks.Has(node.Spec.Taints, evict) {
		t.Fatalf("before its report is written it has labels %v and taints %v", node.Labels, node.Spec.Taints)
	}
	if m.settle(); !marks.Has(m.node(c).Spec.Taints, evict) {
		t.Fatal("it is never evicted")
	}
}

func TestTwoNodesCannotEnrolOneTPM(t *testing.T) {
	scenario(t, func(m *model, first *machine) {
		second := m.machines[1]
		second.proof = first.proof
		for _, c := range []*machine{first, second} {
			m.put(m.find(&v1alpha1.Enrollment{}, c.name), true)
		}
		m.enforce(v1alpha1.TrustPolicySpec{Endorsement: &v1alpha1.Endorsement{TrustOnFirstUse: true}})
		m.settle()
		m.rounds(1, nil)
		m.expect(first, v1alpha1.Trusted, reason.Verified)
		m.expect(second, v1alpha1.Untrusted, reason.TPMInUse)
		if m.find(&v1alpha1.Enrollment{}, second.name) != nil {
			m.t.Fatal("both have an Enrollment for it")
		}
	})
}
