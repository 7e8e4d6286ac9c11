package vaults

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/text"
	"plinth.dev/plinth/pkg/unseal"
	"plinth.dev/plinth/pkg/wire"
)

// The reasons of the audit events.
const (
	released = "SharesReleased"
	refused  = "SharesRefused"
)

// audit records a release, or a refusal, in the log and as an event.
func (k *keeper) audit(vault *v1alpha1.VaultUnseal, node, purpose string, refusal error) {
	log := k.log.WithValues("vaultUnseal", unseal.Owner(vault), "node", node, "for", purpose)
	if refusal == nil {
		answers.WithLabelValues("Released").Inc()
		log.Info("Released shares")
		// The API server may share its processors with the Vault that is being unsealed just now.
		time.Sleep(gather)
		k.event(vault, corev1.EventTypeNormal, released, "released the shares to %s for %s", node, purpose)
		return
	}
	finding := unseal.Finding(refusal)
	answers.WithLabelValues(string(finding.Reason)).Inc()
	log.Info("Refused shares", "reason", finding.Reason, "message", finding.Message)
	k.event(vault, corev1.EventTypeWarning, refused, "refused %s the shares for %s (%s): %s", node, purpose, finding.Reason, finding.Message)
}

// noteworthy are the reasons that a server gets an event for.
var noteworthy = []reason.Code{
	reason.Unsealed, reason.HeldSealed, reason.PodRefused, reason.SharesRejected, reason.RaftJoinStuck, reason.UnwrapFailed,
}

// announce makes events of what has changed in a status.
func (k *keeper) announce(vault *v1alpha1.VaultUnseal, status *v1alpha1.VaultUnsealStatus) {
	for _, s := range status.Servers {
		before := server(&vault.Status, wire.TargetID{Server: s.Name, Pod: s.UID})
		switch {
		case before != nil && before.Reason == s.Reason, !slices.Contains(noteworthy, s.Reason):
		case s.Reason == reason.Unsealed:
			k.event(vault, corev1.EventTypeNormal, string(s.Reason), "%s is unsealed", s.Name)
		default:
			k.event(vault, corev1.EventTypeWarning, string(s.Reason), "%s: %s", s.Name, s.Message)
		}
	}
	if wrong := status.Shares.Wrong; len(wrong) > 0 && !slices.Equal(wrong, vault.Status.Shares.Wrong) {
		k.event(vault, corev1.EventTypeWarning, string(reason.WrongShare), "these shares are wrong: %s", strings.Join(wrong, ", "))
	}
}

// event creates an event itself. A recorder would fold two releases into one series, and keep only the
// first's words.
func (k *keeper) event(vault *v1alpha1.VaultUnseal, kind, why, format string, args ...any) {
	ctx, cancel := context.WithTimeout(k.life, 10*time.Second)
	defer cancel()
	const reporter = "plinth-aggregator"
	now := metav1.NowMicro()
	_, err := k.live.EventsV1().Events(vault.Namespace).Create(ctx, &eventsv1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%s.%x", vault.Name, now.UnixNano())},
		Regarding: corev1.ObjectReference{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: "VaultUnseal", Namespace: vault.Namespace, Name: vault.Name, UID: vault.UID,
		},
		EventTime: now, ReportingController: reporter, ReportingInstance: reporter,
		Type: kind, Action: "Unseal", Reason: why, Note: text.Line(fmt.Sprintf(format, args...), v1alpha1.MaxMessage),
	}, metav1.CreateOptions{})
	if err != nil && k.life.Err() == nil {
		k.log.Error(err, "Could not create an event", "vaultUnseal", unseal.Owner(vault), "reason", why)
	}
}

var (
	answers = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "plinth_vault_share_requests_total", Help: "Requests for Vault's shares, by result: Released, or why they were refused.",
	}, []string{"result"})

	byVault     = []string{"namespace", "name"}
	serversDesc = prometheus.NewDesc("plinth_vault_servers", "A VaultUnseal's servers, by state.", append(byVault, "state"), nil)
	heldDesc    = prometheus.NewDesc("plinth_vault_held_sealed", "Pods that were sealed while they ran, and are left so.", byVault, nil)
	wrongDesc   = prometheus.NewDesc("plinth_vault_wrong_shares", "Shares that are known to be wrong.", byVault, nil)
	holdersDesc = prometheus.NewDesc("plinth_vault_holders", "Nodes that can open wrapped shares.", byVault, nil)
)

// collector counts at scrape time, so no series outlives its VaultUnseal.
type collector struct{ *keeper }

func (collector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{serversDesc, heldDesc, wrongDesc, holdersDesc} {
		descs <- desc
	}
}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	var plans []*plan
	c.mu.Lock()
	for _, t := range c.vaults {
		plans = append(plans, t.plan)
	}
	c.mu.Unlock()
	for _, p := range plans {
		gauge := func(desc *prometheus.Desc, value int, labels ...string) {
			metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), append([]string{p.vault.Namespace, p.vault.Name}, labels...)...)
		}
		states, held := map[v1alpha1.SealState]int{v1alpha1.StateUnsealed: 0, v1alpha1.StateSealed: 0, v1alpha1.StateUnknown: 0}, 0
		for _, s := range p.status.Servers {
			if states[s.State]++; s.Reason == reason.HeldSealed {
				held++
			}
		}
		for state, count := range states {
			gauge(serversDesc, count, string(state))
		}
		gauge(heldDesc, held)
		gauge(wrongDesc, len(p.status.Shares.Wrong))
		if len(p.status.Shares.Holders) > 0 {
			gauge(holdersDesc, unseal.UsableHolders(&p.status))
		}
	}
}
