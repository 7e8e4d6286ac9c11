// Package report keeps what the agent says of its node: the platform, the pods, and what stands in the
// way of evidence.
package report

import (
	"cmp"
	"context"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"

	"plinth.dev/plinth/agent/latest"
	"plinth.dev/plinth/agent/link"
	"plinth.dev/plinth/agent/pods"
	"plinth.dev/plinth/hardware/platform"
	"plinth.dev/plinth/hardware/securityfs"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/text"
	"plinth.dev/plinth/pkg/version"
	"plinth.dev/plinth/pkg/wire"
)

const (
	// podDelay gathers the several changes of a pod that starts into one report.
	podDelay = time.Second
	// factsPeriod is how often sysfs and procfs are read again.
	factsPeriod = time.Minute
	// podPatience is how long the first report waits for the pods to be listed.
	podPatience = 10 * time.Second
	// Each report is a write to the API server, so a node whose pods churn sends sendBurst of them and
	// then one each sendPeriod.
	sendBurst, sendPeriod = 10, 3 * time.Second
)

// Source is something that can have a problem. Its last word on it stands.
type Source int

// The sources, in the order in which their problems are listed.
const (
	PCRs Source = iota
	Key
	Answer
	Lockout
	BootLog
	IMALog
	sources
)

// Options says where a Report's facts come from, and who hears of its problems.
type Options struct {
	Machine    platform.Machine
	SecurityFS securityfs.FS
	Pods       *pods.Local
	// Emit records an event about the Node.
	Emit    func(eventType, reason, message string)
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Report is safe for concurrent use.
type Report struct {
	// Current is nil until the TPM has been looked at and the pods listed. A report without them would
	// make the agent's restart look like a change.
	Current latest.Value[*v1alpha1.SelfReported]

	options      Options
	problemGauge *prometheus.GaugeVec
	podGauge     *prometheus.GaugeVec

	// mu guards the rest.
	mu                sync.Mutex
	next              v1alpha1.SelfReported
	problems          [sources]error
	hasTPM, hasOthers bool
}

// New returns a Report that is filled in by its Run and by whoever looks at the TPM.
func New(options Options) *Report {
	metrics := promauto.With(options.Metrics)
	return &Report{
		options: options,
		next:    v1alpha1.SelfReported{AgentVersion: version.String()},
		problemGauge: metrics.NewGaugeVec(prometheus.GaugeOpts{
			Name: "plinth_agent_problem", Help: "1 for each problem that the agent reports.",
		}, []string{"reason"}),
		podGauge: metrics.NewGaugeVec(prometheus.GaugeOpts{
			Name: "plinth_agent_pods", Help: "Pods on the node: all, those that run, and those that are ready.",
		}, []string{"state"}),
	}
}

// edit changes the report under the lock, and publishes it if it is complete and new.
func (r *Report) edit(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	if r.hasTPM && r.hasOthers && !reflect.DeepEqual(r.Current.Load(), &r.next) {
		r.Current.Set(new(r.next))
	}
}

// SetTPM records the TPM's maker and firmware.
func (r *Report) SetTPM(manufacturer, firmware string) {
	r.edit(func() { r.next.Platform.TPMManufacturer, r.next.Platform.TPMFirmware = manufacturer, firmware })
}

// Looked says that the TPM and the boot log have been tried, and the outcome has been set.
func (r *Report) Looked() { r.edit(func() { r.hasTPM = true }) }

// SetProblem records what a source has run into, or with a nil error that it works.
func (r *Report) SetProblem(source Source, err error) {
	r.edit(func() {
		r.problems[source] = err
		before := r.next.Problems
		r.next.Problems = r.findings()
		for _, f := range r.next.Problems {
			if !has(before, f.Reason) {
				r.options.Log.Warn("there is a problem", "reason", f.Reason, "message", f.Message)
				r.options.Emit(corev1.EventTypeWarning, string(f.Reason), f.Message)
				r.problemGauge.WithLabelValues(string(f.Reason)).Set(1)
			}
		}
		for _, f := range before {
			if !has(r.next.Problems, f.Reason) {
				r.options.Log.Info("a problem has ended", "reason", f.Reason)
				r.options.Emit(corev1.EventTypeNormal, "ProblemEnded", "the agent no longer reports "+string(f.Reason))
				r.problemGauge.DeleteLabelValues(string(f.Reason))
			}
		}
	})
}

// findings lists each reason once. While the TPM cannot be read, the rest is unknown or follows from that.
func (r *Report) findings() (found []v1alpha1.Finding) {
	if err := r.problems[PCRs]; err != nil {
		return []v1alpha1.Finding{Finding(err)}
	}
	for _, err := range r.problems {
		if err != nil && !has(found, Finding(err).Reason) {
			found = append(found, Finding(err))
		}
	}
	return found
}

// Finding puts an error of the hardware into the API's terms.
func Finding(err error) v1alpha1.Finding {
	return v1alpha1.Finding{Reason: cmp.Or(reason.Of(err), reason.TPMFailed), Message: text.Line(err.Error(), v1alpha1.MaxMessage)}
}

func has(findings []v1alpha1.Finding, code reason.Code) bool {
	return slices.ContainsFunc(findings, func(f v1alpha1.Finding) bool { return f.Reason == code })
}

// Run follows the platform and the pods until ctx ends.
func (r *Report) Run(ctx context.Context) {
	r.readFacts()
	facts := time.NewTicker(factsPeriod)
	defer facts.Stop()
	// due is the time to sum the pods up, and changed is nil while that is set for a change.
	due := time.After(podPatience)
	listed, changed := r.options.Pods.Current.Get()
	if listed != nil {
		due = time.After(0)
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-facts.C:
			r.readFacts()
		case <-changed:
			if changed, due = nil, time.After(podDelay); listed == nil {
				due = time.After(0)
			}
		case <-due:
			listed, changed = r.options.Pods.Current.Get()
			r.setPods(pods.Summarise(listed))
		}
	}
}

func (r *Report) readFacts() {
	facts := r.options.Machine.Facts()
	facts.Lockdown = r.options.SecurityFS.Lockdown()
	r.edit(func() {
		facts.TPMManufacturer, facts.TPMFirmware = r.next.Platform.TPMManufacturer, r.next.Platform.TPMFirmware
		r.next.Platform = facts
	})
}

func (r *Report) setPods(summary v1alpha1.PodSummary) {
	r.podGauge.WithLabelValues("all").Set(float64(summary.Total))
	r.podGauge.WithLabelValues("running").Set(float64(summary.Running))
	r.podGauge.WithLabelValues("ready").Set(float64(summary.Ready))
	r.edit(func() { r.next.Pods, r.hasOthers = summary, true })
}

// Serve sends the report on a connection, and again whenever it changes. It does not block.
func (r *Report) Serve(session *link.Session) {
	go func() {
		ctx, limit := session.Context(), rate.NewLimiter(rate.Every(sendPeriod), sendBurst)
		for limit.Wait(ctx) == nil {
			current, changed := r.Current.Get()
			if current != nil && session.Send(&wire.ToAggregator{Report: current}) != nil {
				return
			}
			select {
			case <-ctx.Done():
			case <-changed:
			}
		}
	}()
}
