// Package overview sums up a fleet of any size in a few requests and a bounded result.
package overview

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/installation"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/reason"
)

// MaxNodes is the most nodes that a Fleet describes one by one.
const MaxNodes = 10

// Fleet is the state of a cluster's trust.
type Fleet struct {
	Aggregator installation.Aggregator `json:"aggregator"`
	// Nodes is nil if they could not be counted.
	Nodes  *v1alpha1.NodeCounts  `json:"nodes"`
	Budget v1alpha1.BudgetStatus `json:"budget"`
	// Reasons counts the managed nodes that are not Trusted, worst first.
	Reasons []Group `json:"reasons"`
	// Attention describes up to MaxNodes of those, with each reason among them if there is room.
	Attention []Node   `json:"attention"`
	Policies  []Policy `json:"policies"`
	// Notices are what an admin should know or do.
	Notices []Notice `json:"notices"`
	// Errors say what could not be read. The rest of the Fleet holds all the same.
	Errors []string `json:"errors,omitempty"`

	facts *facts
}

// Group is the nodes that have one verdict for one reason.
type Group struct {
	Verdict v1alpha1.Verdict `json:"verdict"`
	Reason  reason.Code      `json:"reason"`
	Count   int              `json:"count"`

	nodes []string
}

// Node is a node that is not Trusted.
type Node struct {
	Name    string           `json:"name"`
	Verdict v1alpha1.Verdict `json:"verdict"`
	Reason  reason.Code      `json:"reason"`
	Since   time.Time        `json:"since,omitzero"`
	Message string           `json:"message"`
}

// Policy is how the fleet fares under one TrustPolicy.
type Policy struct {
	Name string `json:"name"`
	// Mode and Action are those in force.
	Mode   v1alpha1.Mode   `json:"mode"`
	Action v1alpha1.Action `json:"action,omitempty"`
	v1alpha1.PolicyCounts
}

// unreported is said of a Node that has no report yet. As in ClusterConfig, it counts as Pending.
const unreported = "the aggregator has not reported on this node yet"

// Read looks the fleet over. What it cannot read goes into Errors.
func Read(ctx context.Context, cluster *kube.Cluster, setup *installation.Installation) *Fleet {
	f := summarise(gather(ctx, cluster, setup))
	reports := kube.For[v1alpha1.NodeReport](cluster)
	f.Attention = kube.Each(f.Attention, func(n Node) Node {
		// The verdict is known already, so a report that cannot be read or has moved on only lacks detail.
		if report, _ := reports.Find(ctx, n.Name); report != nil && report.Status.Reason == n.Reason {
			n.Since, n.Message = report.Status.Since.Time, report.Status.Message
		}
		return n
	})
	return f
}

// NotTrusted counts the managed nodes that are not Trusted.
func (f *Fleet) NotTrusted() int {
	if f.Nodes == nil {
		return 0
	}
	return int(f.Nodes.Pending + f.Nodes.Stale + f.Nodes.Untrusted)
}

func summarise(facts *facts) *Fleet {
	f := &Fleet{
		Aggregator: facts.aggregator, Budget: facts.config.Status.Budget, Errors: facts.errors, facts: facts,
		Reasons: []Group{}, Policies: []Policy{},
	}
	if facts.counted {
		f.count()
	}
	f.Attention = sample(f.Reasons, facts.verdicts)
	for _, p := range facts.policies {
		spec := inForce(&p)
		policy := Policy{Name: p.Name, Mode: spec.Mode, PolicyCounts: p.Status.Nodes}
		if spec.Mode == v1alpha1.Enforce {
			policy.Action = spec.Action
		}
		f.Policies = append(f.Policies, policy)
	}
	f.Notices = notices(f)
	return f
}

func inForce(p *v1alpha1.TrustPolicy) *v1alpha1.TrustPolicySpec {
	return cmp.Or(p.Status.Applied, &p.Spec)
}

var worstFirst = []v1alpha1.Verdict{v1alpha1.Untrusted, v1alpha1.Stale, v1alpha1.Pending}

// count goes by the reports and not by ClusterConfig's counts, which lag behind them.
func (f *Fleet) count() {
	byVerdict := map[v1alpha1.Verdict]int32{}
	byStanding := map[standing][]string{}
	for _, name := range f.facts.nodes {
		s := cmp.Or(f.facts.verdicts[name], standing{v1alpha1.Pending, reason.AwaitingEvidence})
		byVerdict[s.verdict]++
		if slices.Contains(worstFirst, s.verdict) {
			byStanding[s] = append(byStanding[s], name)
		}
	}
	f.Nodes = &v1alpha1.NodeCounts{
		Total: int32(len(f.facts.nodes)), Trusted: byVerdict[v1alpha1.Trusted], Pending: byVerdict[v1alpha1.Pending],
		Stale: byVerdict[v1alpha1.Stale], Untrusted: byVerdict[v1alpha1.Untrusted], Unmanaged: byVerdict[v1alpha1.Unmanaged],
		Released: int32(len(f.facts.released)),
	}
	for s, nodes := range byStanding {
		f.Reasons = append(f.Reasons, Group{Verdict: s.verdict, Reason: s.reason, Count: len(nodes), nodes: nodes})
	}
	slices.SortFunc(f.Reasons, func(a, b Group) int {
		return cmp.Or(slices.Index(worstFirst, a.Verdict)-slices.Index(worstFirst, b.Verdict), b.Count-a.Count, cmp.Compare(a.Reason, b.Reason))
	})
}

// sample takes from each group in turn, so that a thousand nodes with one fault do not hide one with another.
func sample(groups []Group, verdicts map[string]standing) []Node {
	shares, room := make([]int, len(groups)), MaxNodes
	for round := range MaxNodes {
		for i, g := range groups {
			if room > 0 && round < g.Count {
				shares[i]++
				room--
			}
		}
	}
	nodes := []Node{}
	for i, g := range groups {
		for _, name := range g.nodes[:shares[i]] {
			node := Node{Name: name, Verdict: g.Verdict, Reason: g.Reason}
			if _, reported := verdicts[name]; !reported {
				node.Message = unreported
			}
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// Outstanding says what keeps the fleet from being settled, or returns "". It is settled when a live
// aggregator has applied every policy, and every node that one of them enforces is Trusted.
func (f *Fleet) Outstanding(ctx context.Context, cluster *kube.Cluster) string {
	const catchingUp = "the aggregator's counts have yet to catch up with its verdicts"
	switch {
	case len(f.Errors) > 0:
		return f.Errors[0]
	case f.Aggregator.State != installation.Up:
		return "the aggregator is not up: " + f.Aggregator.Message
	case f.NotTrusted() > 0:
		return fmt.Sprintf("%d of %d managed nodes are Trusted", f.Nodes.Trusted, f.Nodes.Total-f.Nodes.Unmanaged)
	}
	for _, p := range f.facts.policies {
		if p.Status.ObservedGeneration != p.Generation {
			return fmt.Sprintf("policy %s is not applied yet", p.Name)
		}
		spec := inForce(&p)
		if spec.Mode != v1alpha1.Enforce {
			continue
		}
		if invalid(&p.Status.Observed) == "" && p.Status.Nodes.Passing != p.Status.Nodes.Selected {
			return catchingUp
		}
		if f.Nodes.Unmanaged > 0 {
			// The policy's status is written before its nodes' reports are.
			selected, err := cluster.SelectNodes(ctx, &spec.NodeSelector, 0)
			if err != nil {
				return err.Error()
			}
			if slices.ContainsFunc(selected, func(name string) bool { return f.facts.verdicts[name].verdict != v1alpha1.Trusted }) {
				return fmt.Sprintf("policy %s has not reached all its nodes yet", p.Name)
			}
		}
	}
	if f.facts.config.Status.Nodes.Trusted != f.Nodes.Trusted {
		return catchingUp
	}
	return ""
}
