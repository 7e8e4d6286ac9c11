package cli

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/kube"
)

func init() {
	registerStatusSection(topic{propagationFeature, "Propagation", propagationFeature}, gatherPropagation, renderPropagation)
}

type memberSummary struct {
	Name      string               `json:"name"`
	Labels    map[string]string    `json:"labels,omitempty"`
	Reachable bool                 `json:"reachable"`
	Removing  bool                 `json:"removing,omitempty"`
	Version   string               `json:"version,omitempty"`
	Trust     v1alpha1.MemberTrust `json:"trust"`
	Copies    int32                `json:"copies"`
	Message   string               `json:"message"`
}

// readiness returns an object's Ready condition, if that is about its present spec.
func readiness(observed *v1alpha1.Observed, generation int64) (ready bool, message string) {
	if c := observed.Ready(); c != nil && c.ObservedGeneration == generation {
		return c.Status == metav1.ConditionTrue, c.Message
	}
	return false, "the aggregator has not reported on its spec yet"
}

func summariseMember(m *v1alpha1.MemberCluster) memberSummary {
	s := memberSummary{
		Name: m.Name, Labels: m.Labels, Reachable: m.Status.Reachable, Removing: m.DeletionTimestamp != nil,
		Version: m.Status.Version, Trust: m.Status.Trust,
	}
	_, s.Message = readiness(&m.Status.Observed, m.Generation)
	for _, placement := range m.Status.Placements {
		s.Copies += placement.Copies
	}
	return s
}

func summariseMembers(clusters []v1alpha1.MemberCluster) []memberSummary {
	summaries := make([]memberSummary, len(clusters))
	for i := range clusters {
		summaries[i] = summariseMember(&clusters[i])
	}
	return summaries
}

func (m memberSummary) state() cell {
	switch {
	case m.Removing:
		return wary.of("Removing")
	case m.Reachable:
		return good.of("Reachable")
	}
	return bad.of("Unreachable")
}

func (m memberSummary) attested() cell {
	n, t := m.Trust.Nodes, wary
	switch {
	case n == nil:
		return wary.of("unknown")
	case n.Failed > 0:
		t = bad
	case n.Counted > 0 && n.Trusted == n.Counted:
		t = good
	}
	return t.of(fmt.Sprintf("%d/%d", n.Trusted, n.Counted))
}

type propagationSummary struct {
	Name    string `json:"name"`
	Ready   bool   `json:"ready"`
	Message string `json:"message"`
	// Exposed counts the Secrets to rotate.
	Exposed int `json:"exposed"`
}

func summarisePropagation(p *v1alpha1.Propagation) propagationSummary {
	s := propagationSummary{Name: p.Name, Exposed: len(p.Status.ExposedSecrets)}
	s.Ready, s.Message = readiness(&p.Status.Observed, p.Generation)
	return s
}

func (s propagationSummary) state() cell {
	if s.Ready {
		return good.of("Ready")
	}
	return bad.of("Not ready")
}

type propagationOverview struct {
	Clusters     []memberSummary      `json:"clusters"`
	Propagations []propagationSummary `json:"propagations"`
}

func gatherPropagation(ctx context.Context, hub *kube.Cluster) (propagationOverview, error) {
	clusters, err := kube.For[v1alpha1.MemberCluster](hub).List(ctx, metav1.ListOptions{})
	if err != nil {
		return propagationOverview{}, err
	}
	propagations, err := kube.For[v1alpha1.Propagation](hub).List(ctx, metav1.ListOptions{})
	o := propagationOverview{Clusters: summariseMembers(clusters), Propagations: make([]propagationSummary, len(propagations))}
	for i := range propagations {
		o.Propagations[i] = summarisePropagation(&propagations[i])
	}
	return o, err
}

func renderPropagation(p *page, o propagationOverview) {
	var troubled, fine []row
	add := func(well bool, r row) {
		if well {
			fine = append(fine, r)
		} else {
			troubled = append(troubled, r)
		}
	}
	for _, m := range o.Clusters {
		add(m.state().tone == good && m.attested().tone == good, row{"cluster " + m.Name, m.state(), m.Message})
	}
	for _, s := range o.Propagations {
		if add(s.Ready, row{"propagation " + s.Name, s.state(), s.Message}); s.Exposed > 0 {
			p.say(bad, "%s to rotate: plinth explain propagation %s", count(s.Exposed, "exposed Secret"), s.Name)
		}
	}
	p.shortTable(nil, append(troubled, fine...))
}
