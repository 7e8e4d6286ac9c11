package propagations

import (
	"github.com/prometheus/client_golang/prometheus"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

var (
	membersDesc    = prometheus.NewDesc("plinth_member_clusters", "Member clusters by state: attested in full, below that, of unknown trust, or unreachable.", []string{"state"}, nil)
	placementsDesc = prometheus.NewDesc("plinth_placements", "Pairs of a Propagation and a member, for each direction, by state.", []string{"state"}, nil)
	exposedDesc    = prometheus.NewDesc("plinth_exposed_secrets", "Secrets that Propagations list for rotation.", nil, nil)
)

// collector counts at scrape time, so that no series outlives its objects and a standby exports none.
type collector struct{ *controller }

func (collector) Describe(descs chan<- *prometheus.Desc) {
	descs <- membersDesc
	descs <- placementsDesc
	descs <- exposedDesc
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	select {
	case <-c.mgr.Elected():
	default:
		return
	}
	clusters := map[string]int{"attested": 0, "below": 0, "unknown": 0, "unreachable": 0}
	placements, exposed := map[v1alpha1.PlacementState]int{}, 0
	for _, m := range c.members.All() {
		status := m.Status()
		switch nodes := status.Trust.Nodes; {
		case !status.Reachable:
			clusters["unreachable"]++
		case nodes == nil:
			clusters["unknown"]++
		case nodes.Counted > 0 && nodes.Trusted == nodes.Counted:
			clusters["attested"]++
		default:
			clusters["below"]++
		}
		for _, placement := range status.Placements {
			placements[placement.State]++
		}
	}
	for _, t := range c.all() {
		exposed += len(t.status.Get().ExposedSecrets)
	}
	for state, count := range clusters {
		out <- prometheus.MustNewConstMetric(membersDesc, prometheus.GaugeValue, float64(count), state)
	}
	for _, state := range v1alpha1.PlacementStates {
		out <- prometheus.MustNewConstMetric(placementsDesc, prometheus.GaugeValue, float64(placements[state]), string(state))
	}
	out <- prometheus.MustNewConstMetric(exposedDesc, prometheus.GaugeValue, float64(exposed))
}
