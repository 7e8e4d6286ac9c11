package unsealer

import (
	"github.com/prometheus/client_golang/prometheus"

	"plinth.dev/plinth/pkg/reason"
)

var (
	serversDesc = prometheus.NewDesc("plinth_agent_vault_servers", "Vault servers that this agent looks after, by reason.", []string{"reason"}, nil)
	heldDesc    = prometheus.NewDesc("plinth_agent_vault_shares_in_memory", "Vault servers whose shares this agent has in memory.", nil, nil)
)

type collector struct{ *Unsealer }

func (collector) Describe(descs chan<- *prometheus.Desc) {
	descs <- serversDesc
	descs <- heldDesc
}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	reasons, held := map[reason.Code]float64{}, 0.0
	c.mu.Lock()
	for _, w := range c.workers {
		if w.report.Reason != "" {
			reasons[w.report.Reason]++
		}
		if w.purse.set != nil {
			held++
		}
	}
	c.mu.Unlock()
	for why, count := range reasons {
		// A refusal's reason is the aggregator's text.
		if metric, err := prometheus.NewConstMetric(serversDesc, prometheus.GaugeValue, count, string(why)); err == nil {
			metrics <- metric
		}
	}
	metrics <- prometheus.MustNewConstMetric(heldDesc, prometheus.GaugeValue, held)
}
