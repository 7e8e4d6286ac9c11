package fleet

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/aggregator/settings"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/policy"
	"plinth.dev/plinth/pkg/verdict"
)

const (
	interval = 10 * time.Second
	expiry   = time.Minute
	slots    = 1
)

var (
	keys    = marks.DefaultTaintKeys
	foreign = corev1.Taint{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}
	goodPCR = strings.Repeat("a", 64)
)

// TestMain seeds the search. Flags such as -rapid.seed=0 -rapid.checks=100000 widen it.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"seed": "1", "checks": "300", "steps": "150", "nofailfile": "true"} {
		if err := flag.Set("rapid."+name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

type silentConn struct{}

func (silentConn) Requote()     {}
func (silentConn) Notify()      {}
func (silentConn) Refuse(error) {}

// machine is the truth about a node, and what the model knows the leader to have been told.
type machine struct {
	name  string
	proof *v1alpha1.Proof
	boot  int
	bad   bool
	link  *Link
	// inFlight is a quote that has been made and not yet delivered.
	inFlight *Evidence

	// told is the last quote that this leader got.
	told *Evidence
	// doubtSeen is when the leader last saw a write of its Node that calls for a new quote.
	doubtSeen time.Time
	// lapsed is true from being marked Untrusted until a passing quote is delivered.
	lapsed bool
}

func (m *machine) bootID() string { return fmt.Sprint("boot-", m.boot) }

func passes(e *Evidence) bool { return e != nil && string(e.Claims.PCRs["7"]) == goodPCR }

// model drives three nodes under one policy, and holds what the fleet stores to the trust rules.
type model struct {
	*world
	t        rapid.TB
	machines []*machine
	writes   int
}

func newModel(t rapid.TB) *model {
	m := &model{t: t, world: &world{
		now: time.Unix(1_800_000_000, 0), stored: map[string]map[string]client.Object{}, lagging: map[string][]func(){},
		settings: settings.Settings{
			Timing: verdict.Timing{Interval: interval, Expiry: expiry, SilenceLimit: 2 * expiry},
			Budget: intstr.FromInt32(slots), MaintenanceLimit: time.Hour,
		},
	}}
	m.written = m.checkWrite
	object := &v1alpha1.TrustPolicy{ObjectMeta: metav1.ObjectMeta{Name: "p"}, Spec: v1alpha1.TrustPolicySpec{
		Mode: v1alpha1.Enforce, Action: v1alpha1.ActionNoExecute,
		NodeSelector: v1alpha1.Selector{MatchLabels: map[string]v1alpha1.LabelValue{"pool": "a"}},
		Boot:         &v1alpha1.BootPolicy{Allowed: []v1alpha1.PCRSet{{Name: "good", PCRs: map[string]v1alpha1.Digest{"7": v1alpha1.Digest(goodPCR)}}}},
	}}
	terms, err := new(policy.Compiler).Compile(&object.Spec, nil)
	if err != nil {
		t.Fatal(err)
	}
	p, err := verdict.NewPolicy(object, &object.Spec, terms)
	if err != nil {
		t.Fatal(err)
	}
	m.policies = []*verdict.Policy{p}
	for i := range 3 {
		key := v1alpha1.KeyHash(strings.Repeat(fmt.Sprint(i), 64))
		c := &machine{name: fmt.Sprint("n", i), proof: &v1alpha1.Proof{EndorsementKey: key, AttestationPublic: []byte{1}, Bank: v1alpha1.SHA256}}
		m.machines = append(m.machines, c)
		m.put(&v1alpha1.Enrollment{ObjectMeta: metav1.ObjectMeta{Name: c.name}, Spec: v1alpha1.EnrollmentSpec{EndorsementKey: key, Approved: true}}, false)
		m.register(c, "a")
	}
	m.elect()
	m.settle()
	return m
}

func (m *model) register(c *machine, pool string) {
	m.put(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: c.name, Labels: map[string]string{"pool": pool}},
		Spec:       corev1.NodeSpec{Taints: []corev1.Taint{foreign, keys.UnverifiedTaint()}},
		Status: corev1.NodeStatus{
			NodeInfo:   corev1.NodeSystemInfo{BootID: c.bootID()},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}, false)
}

func (m *model) pick(t *rapid.T) *machine {
	// Each step takes a moment, so that no two things happen at the same time.
	m.now = m.now.Add(time.Millisecond)
	return m.machines[rapid.IntRange(0, len(m.machines)-1).Draw(t, "node")]
}

func (m *model) node(c *machine) *corev1.Node {
	if object := m.find(&corev1.Node{}, c.name); object != nil {
		return object.(*corev1.Node).DeepCopy()
	}
	return nil
}

func (m *model) report(c *machine) *v1alpha1.NodeReportStatus {
	if object := m.find(&v1alpha1.NodeReport{}, c.name); object != nil {
		return &object.(*v1alpha1.NodeReport).Status
	}
	return &v1alpha1.NodeReportStatus{}
}

// noteDoubt has the model learn when the leader sees the Node's latest write.
func (m *model) noteDoubt(c *machine, counts func() bool) {
	kind := kindOf(&corev1.Node{})
	last := &m.lagging[kind][len(m.lagging[kind])-1]
	deliver := *last
	*last = func() {
		if counts() {
			c.doubtSeen = m.now
		}
		deliver()
	}
}

func (m *model) quote(c *machine) {
	node := m.node(c)
	if node == nil {
		return
	}
	if c.link == nil || c.link.node.link != c.link {
		if c.link, _ = m.fleet.Attach(c.name, node.UID, silentConn{}); c.link == nil {
			return
		}
	}
	pcr := goodPCR
	if c.bad {
		pcr = strings.Repeat("b", 64)
	}
	c.inFlight = &Evidence{At: m.now, Proof: c.proof, BootID: c.bootID(), Fingerprint: c.bootID(), Claims: &v1alpha1.Claims{
		Bank: v1alpha1.SHA256, TPM: v1alpha1.TPMClaims{ResetCount: int64(c.boot)}, PCRs: map[string]v1alpha1.Hex{"7": v1alpha1.Hex(pcr)},
	}}
}

func (m *model) publish(c *machine) {
	if e := c.inFlight; e != nil && c.link != nil && c.link.node.link == c.link {
		c.told, c.lapsed = e, c.lapsed && !passes(e)
		c.link.Publish(e)
	}
	c.inFlight = nil
}

func (m *model) actions() map[string]func(*rapid.T) {
	on := func(act func(*machine)) func(*rapid.T) { return func(t *rapid.T) { act(m.pick(t)) } }
	edit := func(change func(*machine, *corev1.Node) bool, after func(*machine)) func(*rapid.T) {
		return on(func(c *machine) {
			if node := m.node(c); node != nil && change(c, node) {
				m.put(node, false)
				after(c)
			}
		})
	}
	work := func(t *rapid.T) {
		if tasks := m.ready(); len(tasks) > 0 {
			m.run(rapid.SampledFrom(tasks).Draw(t, "task"))
		}
	}
	watch := func(t *rapid.T) {
		m.now = m.now.Add(time.Millisecond)
		if kinds := m.behind(); len(kinds) > 0 {
			m.catchUp(rapid.SampledFrom(kinds).Draw(t, "kind"))
		}
	}
	return map[string]func(*rapid.T){
		"work": work, "work again": work, "work on": work, "watch": watch, "watch again": watch,
		"a quote is made": on(m.quote),
		"a quote arrives": on(m.publish),
		"a quote is made and arrives": on(func(c *machine) {
			m.quote(c)
			m.publish(c)
		}),
		"reboot": func(t *rapid.T) {
			c := m.pick(t)
			c.boot, c.bad = c.boot+1, rapid.Bool().Draw(t, "bad")
		},
		"the kubelet reports its boot": edit(func(c *machine, node *corev1.Node) bool {
			changed := node.Status.NodeInfo.BootID != c.bootID()
			node.Status.NodeInfo.BootID = c.bootID()
			return changed
		}, func(c *machine) {
			boot := c.bootID()
			m.noteDoubt(c, func() bool { return c.told == nil || c.told.BootID != boot })
		}),
		"the agent lowers its node": edit(func(c *machine, node *corev1.Node) bool {
			if node.Labels[marks.Trusted] != "true" || node.Labels[marks.Boot] == c.bootID() {
				return false
			}
			delete(node.Labels, marks.Trusted)
			node.Spec.Taints = append(node.Spec.Taints, keys.UnverifiedTaint())
			return true
		}, func(c *machine) { m.noteDoubt(c, func() bool { return c.told == nil || c.told.BootID != c.bootID() }) }),
		"the kubelet relabels": edit(func(_ *machine, node *corev1.Node) bool {
			node.Labels["pool"] = "b"
			return true
		}, func(*machine) {}),
		"delete or register the Node": on(func(c *machine) {
			if node := m.node(c); node != nil {
				m.put(node, true)
			} else {
				m.register(c, "b")
			}
		}),
		"time passes": func(t *rapid.T) {
			m.now = m.now.Add(rapid.SampledFrom([]time.Duration{time.Second, interval, expiry - time.Second, 3 * expiry}).Draw(t, "for"))
		},
		"another leader, with another clock": m.failOver,
		"settle":                             func(*rapid.T) { m.checkSettled() },
	}
}

func (m *model) failOver(t *rapid.T) {
	quiet := len(m.behind())+len(m.ready()) == 0
	m.now = m.now.Add(rapid.SampledFrom([]time.Duration{time.Second, -24 * time.Hour, 24 * time.Hour}).Draw(t, "clock"))
	for _, c := range m.machines {
		c.link, c.inFlight, c.told, c.doubtSeen = nil, nil, nil, time.Time{}
		// A verdict that only a deleted Node had stored dies with its leader. The node comes back Pending.
		node := m.node(c)
		c.lapsed = c.lapsed && (m.report(c).Verdict == v1alpha1.Untrusted || node != nil && node.Labels[marks.Trusted] == "false")
	}
	m.elect()
	if before := m.writes; quiet && (!m.settle() || m.writes != before) {
		t.Fatalf("a new leader stored %d changes although nothing had happened", m.writes-before)
	}
}

// checkWrite holds each of the fleet's writes to the rules.
func (m *model) checkWrite(before, after client.Object) {
	m.writes++
	if after == nil {
		m.t.Fatalf("%s %s was deleted", kindOf(before), before.GetName())
	}
	holders, evicting := 0, 0
	for _, c := range m.machines {
		if m.report(c).Enforcement.Withdrawal == v1alpha1.WithdrawalActive {
			holders++
		}
		if node := m.node(c); node != nil && marks.Has(node.Spec.Taints, keys.UntrustedTaint(corev1.TaintEffectNoExecute)) {
			evicting++
		}
	}
	if holders > slots || evicting > slots {
		m.t.Fatalf("%d nodes hold a slot and %d are evicted, with a budget of %d", holders, evicting, slots)
	}

	node, ok := after.(*corev1.Node)
	if !ok {
		return
	}
	c := m.machines[slices.IndexFunc(m.machines, func(c *machine) bool { return c.name == node.Name })]
	was, is := before.GetLabels()[marks.Trusted], node.Labels[marks.Trusted]
	switch {
	case !marks.Has(node.Spec.Taints, foreign):
		m.t.Fatalf("%s lost another's taint", c.name)
	case is != "true" && len(node.Spec.Taints) < 2:
		m.t.Fatalf("%s is neither trusted nor tainted", c.name)
	case is != "false" && c.lapsed:
		m.t.Fatalf("%s stopped being Untrusted with no passing quote", c.name)
	case is == "true" && was != "true" && !passes(c.told):
		m.t.Fatalf("%s was raised with no passing quote", c.name)
	case is == "true" && was != "true" && c.told.At.Before(c.doubtSeen):
		m.t.Fatalf("%s was raised on a quote from before the reason for its taint", c.name)
	case is == "true" && was != "true" && m.now.Sub(c.told.At) >= expiry:
		m.t.Fatalf("%s was raised on an expired quote", c.name)
	}
	if is == "false" && !passes(c.told) && c.told != nil {
		c.lapsed = true
	}
}

// checkSettled lets the fleet catch up, and then holds what is stored to the rules.
func (m *model) checkSettled() {
	if !m.settle() {
		m.t.Fatal("the fleet never stops working")
	}
	untrusted, holders := 0, 0
	for _, c := range m.machines {
		node, report := m.node(c), m.report(c)
		if report.Enforcement.Withdrawal == v1alpha1.WithdrawalActive {
			holders++
		}
		if report.Verdict == v1alpha1.Unmanaged || node == nil && report.Verdict == v1alpha1.Trusted {
			m.t.Fatalf("%s is %s", c.name, report.Verdict)
		}
		if node == nil {
			continue
		}
		label := map[v1alpha1.Verdict]string{v1alpha1.Trusted: "true", v1alpha1.Untrusted: "false"}[report.Verdict]
		if node.Labels[marks.Trusted] != label || marks.Has(node.Spec.Taints, keys.UnverifiedTaint()) != (label == "") {
			m.t.Fatalf("%s is %s, with labels %v and taints %v", c.name, report.Verdict, node.Labels, node.Spec.Taints)
		}
		heard := m.settings.Timing.Epoch
		if c.told != nil {
			heard = c.told.At
		}
		if report.Verdict == v1alpha1.Trusted && (m.now.Sub(heard) >= expiry || c.told != nil && !passes(c.told)) {
			m.t.Fatalf("%s is Trusted on evidence that failed or is %v old", c.name, m.now.Sub(heard))
		}
		if c.told == nil && m.fleet.Standing(c.name).Grants() {
			m.t.Fatalf("%s gets grants from a leader that has not verified it", c.name)
		}
		if report.Verdict == v1alpha1.Untrusted {
			untrusted++
		}
	}
	if untrusted > 0 && holders == 0 {
		m.t.Fatal("a slot is free while a node is Untrusted")
	}
}

// Whatever the order of quotes, watch events, writes, reboots, restarts and jumps of the clock, the
// trust rules hold at every write; and once the nodes boot well and answer, all are Trusted.
func TestVerdictsUnderAnyOrderOfEvents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newModel(t)
		t.Repeat(m.actions())

		for _, c := range m.machines {
			if c.bad = false; m.node(c) == nil {
				m.register(c, "b")
			}
		}
		m.checkSettled()
		m.now = m.now.Add(time.Second)
		for _, c := range m.machines {
			m.quote(c)
			m.publish(c)
		}
		m.checkSettled()
		for _, c := range m.machines {
			if report := m.report(c); report.Verdict != v1alpha1.Trusted || report.Enforcement.Withdrawal != "" {
				t.Fatalf("%s passes, but is %s (%s), withdrawal %q", c.name, report.Verdict, report.Message, report.Enforcement.Withdrawal)
			}
		}
	})
}
