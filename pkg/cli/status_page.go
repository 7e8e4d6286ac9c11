package cli

import (
	"fmt"
	"strings"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/installation"
	"plinth.dev/plinth/pkg/overview"
	"plinth.dev/plinth/pkg/text"
)

// maxSummary keeps a node's message near one line. `explain node` has all of it.
const maxSummary = 100

func (s *fleetStatus) render(p *page) {
	p.table(nil, []row{
		{strong.of("Aggregator"), aggregatorCell(s.Aggregator)},
		{strong.of("Nodes"), s.nodesCell()},
		{strong.of("Budget"), fmt.Sprintf("%d of %s used", s.Budget.Used, count(s.Budget.Limit, "slot"))},
	})
	p.section("Notices", func(p *page) {
		for _, notice := range s.Notices[:min(len(s.Notices), maxRows)] {
			p.say(wary, "%s", notice.Message)
			if notice.Next != "" {
				p.indented(func() { p.line("%s", notice.Next) })
			}
		}
		p.more(len(s.Notices) - maxRows)
	})
	p.section("Not trusted", s.renderAttention)
	p.section("Policies", func(p *page) { renderPolicies(p, s.Policies) })
	s.sections.render(p)
	renderErrors(p, s.Errors)
	s.sections.renderDisabled(p)
}

func aggregatorCell(a installation.Aggregator) cell {
	if a.State != installation.Up {
		return bad.of(a.State)
	}
	where := a.Holder
	if a.Node != "" {
		where += " on " + a.Node
	}
	return good.of(fmt.Sprintf("Up: %s, version %s", where, a.Version))
}

func (s *fleetStatus) nodesCell() cell {
	n := s.Nodes
	switch {
	case n == nil:
		return bad.of("unknown")
	case n.Total == 0:
		return plain.of("none")
	}
	var parts []string
	for i, number := range []int32{n.Trusted, n.Pending, n.Stale, n.Untrusted, n.Unmanaged} {
		if number > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", number, v1alpha1.Verdicts[i]))
		}
	}
	colour := good
	if n.Untrusted > 0 {
		colour = bad
	} else if s.NotTrusted() > 0 {
		colour = wary
	}
	return colour.of(strings.Join(parts, ", "))
}

func (s *fleetStatus) renderAttention(p *page) {
	if len(s.Attention) == 0 {
		return
	}
	var rows []row
	for _, n := range s.Attention {
		rows = append(rows, row{n.Name, verdictCell(n.Verdict), n.Reason, age(n.Since), text.Line(n.Message, maxSummary)})
	}
	p.table([]string{"NODE", "VERDICT", "REASON", "SINCE", "MESSAGE"}, rows)
	if more := s.NotTrusted() - len(rows); more > 0 {
		var totals []string
		for _, g := range s.Reasons {
			totals = append(totals, fmt.Sprintf("%d %s", g.Count, g.Reason))
		}
		p.line("and %d more (`kubectl get nodereports`); in all, %s", more, text.List(totals))
	}
	p.say(faint, "For the cause and the way out: plinth explain node %s", s.Attention[0].Name)
}

func renderPolicies(p *page, policies []overview.Policy) {
	var rows []row
	for _, policy := range policies {
		mode, failing := string(policy.Mode), plain
		if policy.Action != "" {
			mode += " (" + string(policy.Action) + ")"
		}
		if policy.Failing > 0 {
			failing = bad
		}
		rows = append(rows, row{policy.Name, mode, policy.Selected, policy.Passing, failing.of(policy.Failing)})
	}
	p.shortTable([]string{"NAME", "MODE", "NODES", "PASSING", "FAILING"}, rows)
}
