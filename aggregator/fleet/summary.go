package fleet

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
)

// reports calls visit with the stored report of each node that has a Node.
func (f *Fleet) reports(visit func(*v1alpha1.NodeReportStatus)) {
	for _, n := range f.all() {
		n.mu.Lock()
		report, present := n.report.get(), n.object.get() != nil
		n.mu.Unlock()
		switch {
		case present && report != nil && report.Status.Verdict != "":
			visit(&report.Status)
		case present:
			visit(&v1alpha1.NodeReportStatus{Verdict: v1alpha1.Pending})
		}
	}
}

func (f *Fleet) counts() (c v1alpha1.NodeCounts) {
	by := byVerdict(&c)
	f.reports(func(s *v1alpha1.NodeReportStatus) {
		c.Total++
		*by[s.Verdict]++
		if s.Enforcement.Released {
			c.Released++
		}
	})
	return c
}

func byVerdict(c *v1alpha1.NodeCounts) map[v1alpha1.Verdict]*int32 {
	return map[v1alpha1.Verdict]*int32{
		v1alpha1.Trusted: &c.Trusted, v1alpha1.Pending: &c.Pending, v1alpha1.Stale: &c.Stale,
		v1alpha1.Untrusted: &c.Untrusted, v1alpha1.Unmanaged: &c.Unmanaged,
	}
}

func (f *Fleet) summarise(status *v1alpha1.ClusterConfigStatus) {
	if f.isLoaded() {
		status.Nodes, status.Budget = f.counts(), f.budget.status()
	}
}

// PolicyCounts counts each policy's nodes by outcome. It returns nil until the fleet is loaded.
func (f *Fleet) PolicyCounts() map[string]v1alpha1.PolicyCounts {
	if !f.isLoaded() {
		return nil
	}
	counts := map[string]v1alpha1.PolicyCounts{}
	f.reports(func(s *v1alpha1.NodeReportStatus) {
		for _, result := range s.Policies {
			c := counts[result.Name]
			c.Selected++
			switch result.Outcome {
			case v1alpha1.Pass:
				c.Passing++
			case v1alpha1.Fail:
				c.Failing++
			}
			counts[result.Name] = c
		}
	})
	return counts
}

var (
	transitions = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "plinth_verdict_transitions_total", Help: "Changes of a node's verdict, by the new verdict.",
	}, []string{"verdict"})
	refusals = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "plinth_refusals_total", Help: "Callers, messages and evidence that were refused, by reason.",
	}, []string{"reason"})
	writeErrors = promauto.With(metrics.Registry).NewCounter(prometheus.CounterOpts{
		Name: "plinth_node_write_errors_total", Help: "Failed writes of a Node, NodeReport or Enrollment, conflicts aside.",
	})

	nodesDesc    = prometheus.NewDesc("plinth_nodes", "Nodes by verdict.", []string{"verdict"}, nil)
	releasedDesc = prometheus.NewDesc("plinth_nodes_released", "Nodes whose taints an admin has lifted.", nil, nil)
	slotsDesc    = prometheus.NewDesc("plinth_budget_slots", "Untrusted nodes that may be evicted at one time.", nil, nil)
	usedDesc     = prometheus.NewDesc("plinth_budget_used", "Nodes that hold a slot of the budget.", nil, nil)
	waitingDesc  = prometheus.NewDesc("plinth_budget_waiting", "Untrusted nodes that keep their pods for lack of a slot.", nil, nil)
)

// CountRefusal counts a caller or a message that was refused before it reached the fleet.
func CountRefusal(code reason.Code) { refusals.WithLabelValues(string(code)).Inc() }

// collector counts at scrape time, so that no series outlives its nodes and a standby exports none.
type collector struct{ fleet *Fleet }

func (collector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{nodesDesc, releasedDesc, slotsDesc, usedDesc, waitingDesc} {
		descs <- desc
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	if !c.fleet.isLoaded() {
		return
	}
	gauge := func(desc *prometheus.Desc, value int32, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	nodes, budget := c.fleet.counts(), c.fleet.budget.status()
	for verdict, count := range byVerdict(&nodes) {
		gauge(nodesDesc, *count, string(verdict))
	}
	gauge(releasedDesc, nodes.Released)
	gauge(slotsDesc, budget.Limit)
	gauge(usedDesc, budget.Used)
	gauge(waitingDesc, budget.Waiting)
}
