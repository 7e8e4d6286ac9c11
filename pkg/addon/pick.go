package addon

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/rules"
)

// LabelPrefix starts the label that lets a node run an addon's DaemonSets. Only the aggregator can set it.
const LabelPrefix = "addon." + marks.Domain + "/"

// The label's values say on what ground a node got it, which matters when an addon starts to require trust.
const (
	Selected = "selected"
	Granted  = "trusted"
)

// Label returns an addon's label.
func Label(addon string) string { return LabelPrefix + addon }

// Picker decides which nodes have an addon. It is safe for concurrent use.
type Picker struct {
	label string
	trust bool
	// marked is what nodes.selector asks of the labels that follow from a verdict, and selector is the rest.
	selector, marked labels.Selector
	rules            []*rules.Selection
}

// NewPicker compiles an Addon's nodes.
func NewPicker(addon string, nodes *v1alpha1.AddonNodes) (p *Picker, err error) {
	p = &Picker{label: Label(addon), trust: nodes.RequireTrusted, selector: labels.Everything(), marked: labels.Everything()}
	if nodes.Selector != nil {
		selector, err := nodes.Selector.Compile()
		if err != nil {
			return nil, fmt.Errorf("nodes.selector: %w", err)
		}
		requirements, _ := selector.Requirements()
		for _, requirement := range requirements {
			if marks.IsVerdictLabel(requirement.Key()) {
				p.marked = p.marked.Add(requirement)
			} else {
				p.selector = p.selector.Add(requirement)
			}
		}
	}
	for i, source := range nodes.Rules {
		rule, err := rules.CompileSelection(source)
		if err != nil {
			return nil, fmt.Errorf("nodes.rules[%d]: %w", i, err)
		}
		p.rules, p.trust = append(p.rules, rule), p.trust || rule.ReadsClaims()
	}
	return p, nil
}

// NeedsTrust reports whether only Trusted nodes gain the addon.
func (p *Picker) NeedsTrust() bool { return p.trust }

// Gated reports whether the DaemonSets require the label. If not, they reach new nodes with the aggregator down.
// Nodes get the label all the same, so that a requirement can be added without a gap.
func (p *Picker) Gated() bool {
	return p.trust || !p.selector.Empty() || !p.marked.Empty() || p.rules != nil
}

// Node is what is known of a node.
type Node struct {
	Name   string
	Labels map[string]string
	// Report is never nil. It is empty if the node has none.
	Report *v1alpha1.NodeReportStatus
	// Verdict is the one at this moment, which the Report may lag behind.
	Verdict v1alpha1.Verdict
	// Grants is true if there is fresh evidence of trust.
	Grants bool
	Tags   map[string]v1alpha1.LabelValue
}

// Decision is what a node's label must be, or "" for none, and why.
type Decision struct{ Value, Why string }

// Decide gives a node the addon on proof that it qualifies, and takes it away only on proof that it does not.
func (p *Picker) Decide(n *Node) Decision {
	const unselected = "its labels do not match nodes.selector"
	held, verdict := n.Labels[p.label], n.Report.Verdict
	if n.Verdict != verdict || verdict == "" {
		verdict = v1alpha1.Pending
	}
	withdrawal := n.Report.Enforcement.Withdrawal
	if !p.selector.Matches(labels.Set(n.Labels)) {
		return Decision{"", unselected}
	}
	if p.trust && withdrawal == v1alpha1.WithdrawalActive {
		return Decision{"", "it is Untrusted"}
	}
	if p.trust && verdict == v1alpha1.Unmanaged && held != Granted {
		return Decision{"", "the addon requires trust, and no enforcing policy selects the node"}
	}
	unmet := p.check(n, verdict)
	// What a node says between a reboot and its verdict, or of itself while it is Untrusted, costs it nothing.
	believed := verdict == v1alpha1.Trusted || verdict == v1alpha1.Unmanaged || withdrawal == v1alpha1.WithdrawalActive
	marked := p.marked.Matches(labels.Set(n.Labels))
	switch {
	// Those labels all go with trust, and come back a moment after it.
	case !marked && believed && (verdict != v1alpha1.Trusted || n.Labels[marks.Trusted] == "true"):
		return Decision{"", unselected}
	case unmet != nil && !errors.Is(unmet, rules.ErrUnknown) && believed:
		return Decision{"", unmet.Error()}
	case p.trust && verdict == v1alpha1.Untrusted && held != "":
		return Decision{held, "it is Untrusted, but keeps what it has until it gets a slot of the budget"}
	case p.trust && verdict != v1alpha1.Trusted:
		return Decision{held, fmt.Sprintf("it is %s, so it neither gains nor loses", verdict)}
	case p.trust && !n.Grants:
		return Decision{held, "a grant needs a recent quote of its own TPM"}
	case !marked:
		return Decision{held, "nodes.selector reads labels that follow from a verdict, so it neither gains nor loses for now"}
	case unmet != nil:
		return Decision{held, unmet.Error()}
	case p.trust:
		return Decision{Granted, "it is Trusted and qualifies"}
	}
	return Decision{Selected, "it qualifies"}
}

// check returns why the node does not meet the rules. One that is false outranks one that cannot be told.
func (p *Picker) check(n *Node, verdict v1alpha1.Verdict) (unknown error) {
	var facts *rules.Facts
	if verdict == v1alpha1.Trusted && !n.Report.External && n.Report.Claims != nil {
		facts = &rules.Facts{Claims: n.Report.Claims, Node: n.Name, Tags: n.Tags}
	}
	for _, rule := range p.rules {
		if err := rule.Check(facts, &n.Report.SelfReported); errors.Is(err, rules.ErrUnknown) {
			unknown = err
		} else if err != nil {
			return err
		}
	}
	return unknown
}
