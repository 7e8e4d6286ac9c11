package cli

import (
	"context"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/installation"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/text"
)

// gathered is one section of an answer.
type gathered struct {
	Enabled bool   `json:"enabled"`
	Data    any    `json:"data,omitempty"`
	Error   string `json:"error,omitempty"`

	topic
	render func(*page)
}

// features holds the sections of an answer, in the order in which they are printed.
type features []gathered

func gatherSections[Subject any](ctx context.Context, cluster *kube.Cluster, setup *installation.Installation, sections []section[Subject], subject Subject) features {
	return kube.Each(sections, func(s section[Subject]) gathered {
		if s.feature != "" && !setup.Enabled(s.feature) {
			return gathered{topic: s.topic}
		}
		data, render, err := s.gather(ctx, cluster, subject)
		if err != nil {
			return gathered{Enabled: true, Error: err.Error(), topic: s.topic, render: func(p *page) { p.say(bad, "could not tell: %v", err) }}
		}
		return gathered{Enabled: true, Data: data, topic: s.topic, render: render}
	})
}

func (f features) byKey() map[string]gathered {
	keyed := map[string]gathered{}
	for _, g := range f {
		keyed[g.key] = g
	}
	return keyed
}

func (f features) render(p *page) {
	for _, g := range f {
		if g.Enabled {
			p.section(g.title, g.render)
		}
	}
}

func (f features) renderDisabled(p *page) {
	var titles []string
	for _, g := range f {
		if !g.Enabled {
			titles = append(titles, g.title)
		}
	}
	if titles != nil {
		p.write("")
		p.say(faint, "Disabled: %s", text.List(titles))
	}
}

func renderErrors(p *page, errs []string) {
	p.section("Could not tell", func(p *page) {
		for _, err := range errs {
			p.say(bad, "%s", err)
		}
	})
}

// verdictCell returns a verdict in its colour.
func verdictCell(verdict v1alpha1.Verdict) cell {
	return map[v1alpha1.Verdict]tone{
		v1alpha1.Trusted: good, v1alpha1.Pending: wary, v1alpha1.Stale: wary, v1alpha1.Untrusted: bad,
	}[verdict].of(verdict)
}
