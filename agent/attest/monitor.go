// Package attest gathers a node's evidence: it watches the TPM for change, answers the aggregator's
// questions, and saves a bundle where there is no aggregator.
package attest

import (
	"context"
	"log/slog"
	"reflect"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"plinth.dev/plinth/agent/latest"
	"plinth.dev/plinth/agent/report"
	"plinth.dev/plinth/hardware/tpm"
	"plinth.dev/plinth/pkg/wire"
)

const (
	// DefaultPoll is how often the TPM is asked whether a PCR has moved.
	DefaultPoll = 100 * time.Millisecond
	// restFactor keeps polling to a tenth of a slow TPM's time, but it never rests longer than maxRest.
	restFactor, maxRest = 9, 2 * time.Second
	// retryPeriod is how often a TPM that has failed is tried.
	retryPeriod = time.Second
	// readPeriod is how often the PCRs are read though the counter has not moved: it is the same again
	// after a reset and a boot like the last.
	readPeriod = 2 * time.Second
	// surveyPeriod is how often the rest is checked: the key, the lockout and the boot log.
	surveyPeriod = 10 * time.Second
)

// Options sets up a Monitor.
type Options struct {
	Hardware
	Poll    time.Duration
	Report  *report.Report
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// view is what a connection follows.
type view struct {
	sight
	// key is nil while the TPM cannot be read, or cannot make it.
	key *wire.Key
}

// Monitor knows which boot the node is in. Every read of the PCRs goes through it, so its fingerprint
// is never older than one that was sent in a quote.
type Monitor struct {
	// Fingerprint is empty until the TPM has been read. It stays as it is while the TPM cannot be.
	Fingerprint latest.Value[string]

	options  Options
	view     latest.Value[view]
	watchers []func()
	metrics  metrics

	// mu keeps each reading of the PCRs together with its publication, and guards history.
	mu      sync.Mutex
	history history
}

type metrics struct {
	pollSeconds, bootChanges, imaBytes prometheus.Counter
	quotes                             *prometheus.CounterVec
	quoteSeconds                       prometheus.Histogram
	lastQuote                          prometheus.Gauge
}

// NewMonitor fails only if the kernel's boot ID cannot be read, since every fingerprint would be wrong.
func NewMonitor(options Options) (*Monitor, error) {
	bootID, err := options.Machine.BootID()
	if err != nil {
		return nil, err
	}
	auto := promauto.With(options.Metrics)
	counter := func(name, help string) prometheus.Counter {
		return auto.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	m := &Monitor{options: options, history: history{log: options.SecurityFS.IMA()}, metrics: metrics{
		pollSeconds: counter("plinth_agent_poll_seconds_total", "Time spent watching the TPM for change."),
		bootChanges: counter("plinth_agent_boot_changes_total", "Resets and changes of a boot PCR that were seen while the agent ran."),
		imaBytes:    counter("plinth_agent_ima_sent_bytes_total", "Bytes of the IMA log sent to the aggregator."),
		quotes: auto.NewCounterVec(prometheus.CounterOpts{
			Name: "plinth_agent_quotes_total", Help: "Challenges, by whether the TPM answered them.",
		}, []string{"result"}),
		quoteSeconds: auto.NewHistogram(prometheus.HistogramOpts{
			Name: "plinth_agent_quote_duration_seconds", Help: "Time that the TPM took to answer a challenge.",
			Buckets: prometheus.ExponentialBuckets(0.002, 4, 7),
		}),
		lastQuote: auto.NewGauge(prometheus.GaugeOpts{
			Name: "plinth_agent_last_quote_timestamp_seconds", Help: "When the TPM last answered a challenge.",
		}),
	}}
	m.metrics.quotes.WithLabelValues("ok")
	m.metrics.quotes.WithLabelValues("failed")
	m.view.Set(view{sight: sight{bootID: bootID}})
	return m, nil
}

// OnChange has changed called when the TPM was reset or a boot PCR moved, before any quote shows it. It
// must not block. Call OnChange before Run.
func (m *Monitor) OnChange(changed func()) { m.watchers = append(m.watchers, changed) }

// Run polls the TPM until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	var (
		// state is nil unless the last poll succeeded.
		state              *tpm.State
		nextRead, surveyAt time.Time
		tookBefore         time.Duration
	)
	for {
		began := time.Now()
		last := state
		if state == nil || began.After(nextRead) || m.moved(state) {
			state, nextRead = m.read(), began.Add(readPeriod)
		}
		took := time.Since(began)
		m.metrics.pollSeconds.Add(took.Seconds())
		// One poll that had to wait for a quote does not make a TPM slow.
		rest := max(m.options.Poll, min(restFactor*min(took, tookBefore), maxRest))
		tookBefore = took
		switch {
		case state == nil:
			rest = max(rest, retryPeriod)
			m.options.Report.Looked()
		case last == nil || last.Epoch != state.Epoch || began.After(surveyAt):
			if surveyAt = began.Add(retryPeriod); m.survey() {
				surveyAt = began.Add(surveyPeriod)
			}
			m.options.Report.Looked()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(rest):
		}
	}
}

// moved reports whether the PCRs may differ from state.
func (m *Monitor) moved(state *tpm.State) bool {
	counter, err := m.options.TPM.Counter()
	return err != nil || counter != state.Counter
}

// read publishes the PCRs, or the reason why it returns nil.
func (m *Monitor) read() *tpm.State {
	m.mu.Lock()
	defer m.mu.Unlock()
	state, err := m.options.TPM.State()
	if err != nil {
		m.setKey(nil)
	} else {
		m.publish(state)
	}
	m.options.Report.SetProblem(report.PCRs, err)
	return state
}

// survey checks what seldom changes, and reports whether the TPM has a key to quote with.
func (m *Monitor) survey() bool {
	if info, err := m.options.TPM.Info(); err == nil {
		m.options.Report.SetTPM(info.Manufacturer, info.Firmware)
		m.options.Report.SetProblem(report.Lockout, info.Lockout)
	}
	_, err := m.options.SecurityFS.BootLog()
	m.options.Report.SetProblem(report.BootLog, err)
	m.mu.Lock()
	defer m.mu.Unlock()
	key, err := m.options.TPM.Key()
	m.setKey(key)
	m.options.Report.SetProblem(report.Key, err)
	return err == nil
}

func (m *Monitor) setKey(key *wire.Key) {
	m.view.Update(func(v *view) bool {
		if reflect.DeepEqual(v.key, key) {
			return false
		}
		v.key = key
		return true
	})
}

// publish makes state the present one. The caller holds mu.
func (m *Monitor) publish(state *tpm.State) sight {
	before := m.view.Load().sight
	bootID, err := m.options.Machine.BootID()
	if err != nil {
		// A boot ID that cannot be read for once is no new boot.
		bootID = before.bootID
	}
	now := sightOf(state, bootID)
	if latest.Change(&m.Fingerprint, now.fingerprint) && before.fingerprint != "" {
		m.options.Log.Warn("the TPM was reset or a boot PCR moved", "fingerprint", now.fingerprint, "resets", state.Resets, "restarts", state.Restarts)
		m.metrics.bootChanges.Inc()
		for _, changed := range m.watchers {
			changed()
		}
	}
	m.view.Update(func(v *view) bool {
		v.sight = now
		return now != before
	})
	return now
}

// quote returns a quote, and how the node stands in that very quote.
func (m *Monitor) quote(qualifying []byte, selection []wire.Selection) (*tpm.Quote, sight, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	began := time.Now()
	quote, err := m.options.TPM.Quote(qualifying, selection, m.history.since)
	if err != nil {
		m.metrics.quotes.WithLabelValues("failed").Inc()
		return nil, sight{}, err
	}
	m.metrics.quotes.WithLabelValues("ok").Inc()
	m.metrics.quoteSeconds.Observe(time.Since(began).Seconds())
	m.metrics.lastQuote.SetToCurrentTime()
	m.setKey(quote.Key)
	return quote, m.publish(quote.State), nil
}
