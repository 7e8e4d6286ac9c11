package agents

import (
	"bytes"
	"regexp"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"plinth.dev/plinth/aggregator/fleet"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/policy"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/text"
	"plinth.dev/plinth/pkg/verify"
	"plinth.dev/plinth/pkg/wire"
)

const (
	// bulkGrace is how long one agent may keep others from sending their IMA logs.
	bulkGrace = 5 * time.Second
	// minPart is the least that a part of the IMA log holds, if more follows. Parts are not rate
	// limited, so they must make progress.
	minPart = 512
	// maxIMA bounds what one round reads of the IMA log: several million entries.
	maxIMA = 1 << 30
)

var (
	fingerprint = regexp.MustCompile(`^[0-9a-f]{32}$`)

	connected = promauto.With(metrics.Registry).NewGauge(prometheus.GaugeOpts{
		Name: "plinth_agents_connected", Help: "Agents with an authenticated connection.",
	})
	quotes = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "plinth_quotes_total", Help: "Challenges that were answered, by whether the evidence was true.",
	}, []string{"result"})
	quoteSeconds = promauto.With(metrics.Registry).NewHistogram(prometheus.HistogramOpts{
		Name: "plinth_quote_duration_seconds", Help: "Time from a challenge to its verified answer.",
		Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
	})
)

// round gets one piece of evidence from the agent and publishes it, true or false. It returns an error
// only if there is nothing to publish.
func (s *session) round() error {
	if key := s.key.Load(); key != s.attestationKey {
		s.attestationKey, s.proof, s.verifier, s.files = key, nil, nil, nil
	}
	if s.attestationKey == nil {
		return nil
	}
	evidence := &fleet.Evidence{At: time.Now()}
	err := s.identify(evidence)
	if err == nil && evidence.Fault == nil {
		err = s.quote(evidence)
	}
	if err == nil {
		s.publish(evidence)
	}
	return err
}

func (s *session) publish(evidence *fleet.Evidence) {
	evidence.Proof = s.proof
	if evidence.Fault != nil {
		evidence.Claims = nil
		quotes.WithLabelValues("refused").Inc()
	} else {
		quotes.WithLabelValues("verified").Inc()
		quoteSeconds.Observe(time.Since(evidence.At).Seconds())
	}
	s.link.Publish(evidence)
}

// fault records that the evidence is false if err is not nil, and reports whether it is.
func fault(evidence *fleet.Evidence, err error) bool {
	if err != nil {
		evidence.Fault = finding(err)
	}
	return err != nil
}

// identify makes sure that the attestation key lives in the TPM of some endorsement key. Whether that
// TPM is the node's own is the fleet's to say.
func (s *session) identify(evidence *fleet.Evidence) error {
	if s.verifier != nil {
		return nil
	}
	enrollment := s.link.Enrollment()
	known := enrollment.Proved()
	proof := known
	if known == nil || !bytes.Equal(known.AttestationPublic, s.attestationKey.Public) {
		var err error
		if proof, err = s.activate(evidence, enrollment); proof == nil {
			return err
		}
		proof.Time = metav1.Now().Rfc3339Copy()
		if known != nil && known.EndorsementKey == proof.EndorsementKey {
			// A new attestation key does not free the TPM from its bank. Nor does it shed its certificate,
			// which would make it unknown: a node with an unknown TPM can never be found Untrusted.
			proof.Time, proof.Bank = known.Time, known.Bank
			if known.Certificate != nil {
				proof.Certificate, proof.Intermediates = known.Certificate, known.Intermediates
			}
		}
	}
	s.proof = proof
	verifier, err := verify.New(s.attestationKey, proof.Bank, s.binding)
	if !fault(evidence, err) {
		s.verifier = verifier
	}
	return nil
}

// activate runs a credential activation. It returns no proof if that fails or finds a fault.
func (s *session) activate(evidence *fleet.Evidence, enrollment *v1alpha1.Enrollment) (*v1alpha1.Proof, error) {
	question := &wire.Identify{}
	if enrollment != nil {
		question.Prefer = enrollment.Spec.EndorsementKey.Canonical()
	}
	answer, err := s.ask(&wire.ToAgent{Identify: question})
	if err != nil {
		return nil, err
	} else if answer.Endorsement == nil {
		return nil, unexpected("its endorsement key")
	}
	evidence.At = time.Now()
	activation, err := verify.NewActivation(answer.Endorsement, s.attestationKey, s.binding)
	if fault(evidence, err) {
		return nil, nil
	}
	if answer, err = s.ask(&wire.ToAgent{Activation: activation.Challenge()}); err != nil {
		return nil, err
	} else if answer.Activated == nil {
		return nil, unexpected("the proof of activation")
	}
	proof, err := activation.Finish(answer.Activated)
	if fault(evidence, err) {
		return nil, nil
	}
	return proof, nil
}

// quote challenges the TPM, and reads the IMA log if a policy has terms for it.
func (s *session) quote(evidence *fleet.Evidence) error {
	if runtimes := s.link.Runtimes(); len(runtimes) == 0 {
		s.files = nil
	} else if s.files == nil || !s.files.Covers(runtimes) {
		s.files = policy.NewFiles(runtimes)
		if last := s.Standing().Evidence; last != nil {
			s.files.After(last.Kernel)
		}
	}
	var offset *int64
	if s.files != nil {
		if offset = new(s.files.Offset()); *offset == 0 {
			defer s.takeBulkSlot()()
		}
	}
	quote, verified, err := s.challenge(evidence, func(c *wire.Challenge) { c.IMAOffset = offset })
	if err != nil {
		return err
	}
	if verified == nil || s.files == nil {
		return s.measurements(quote.IMA, func(*wire.Measurements) {})
	}

	if quote.IMA != nil && quote.IMA.More {
		s.link.Glimpse(verified.Claims, evidence.At)
	}
	s.files.Begin(verified, evidence.BootID)
	// A bad log is in the results. It fails the policies that asked for it, which may only audit.
	err = s.measurements(quote.IMA, func(part *wire.Measurements) { _ = s.files.Feed(part) })
	if err != nil {
		s.files = nil
		return err
	}
	evidence.Files, evidence.Kernel = s.files.Results(), policy.NewFiles(nil)
	evidence.Kernel.After(s.files)
	return nil
}

// challenge gets one quote and checks it. If it is false, that is in evidence and nothing is verified.
func (s *session) challenge(evidence *fleet.Evidence, amend func(*wire.Challenge)) (*wire.Quote, *verify.Verified, error) {
	challenge := s.verifier.Challenge()
	amend(challenge)
	evidence.At = time.Now()
	answer, err := s.ask(&wire.ToAgent{Challenge: challenge})
	if err != nil {
		return nil, nil, err
	} else if answer.Quote == nil {
		return nil, nil, unexpected("a quote")
	}
	quote := answer.Quote
	verified, err := s.verifier.Check(quote)
	if reason.Of(err) == reason.EvidenceExpired {
		return nil, nil, err
	} else if fault(evidence, err) {
		return quote, nil, nil
	}
	if s.proof.Bank == "" {
		s.proof = s.proof.DeepCopy()
		s.proof.Bank = s.verifier.Bank()
	}
	evidence.Claims, evidence.BootID = verified.Claims, text.Line(quote.BootID, 64)
	if fingerprint.MatchString(quote.Fingerprint) {
		evidence.Fingerprint = quote.Fingerprint
	}
	return quote, verified, nil
}

// measurements hands take the first part of the IMA log, which is nil if there is none, and then the rest.
func (s *session) measurements(part *wire.Measurements, take func(*wire.Measurements)) error {
	for total := 0; ; {
		if part != nil {
			if total += len(part.Data); len(part.Data) > wire.MaxMeasurements || total > maxIMA {
				return reason.Errorf(reason.MessageTooLarge, "the IMA log is past the limit of %d bytes, or a part of it past %d", maxIMA, wire.MaxMeasurements)
			}
		}
		take(part)
		if part == nil || !part.More {
			return nil
		}
		if len(part.Data) < minPart {
			return reason.Errorf(reason.MessageMalformed, "a part of the IMA log that is not the last has fewer than %d bytes", minPart)
		}
		answer, err := s.ask(nil)
		if err != nil {
			return err
		} else if answer.Measurements == nil {
			return unexpected("the rest of the IMA log")
		}
		part = answer.Measurements
	}
}

// takeBulkSlot waits for a turn to read a whole IMA log, and returns the function that ends it.
func (s *session) takeBulkSlot() (release func()) {
	for {
		s.timer.Reset(s.interval() - s.quiet())
		select {
		case s.server.bulk <- struct{}{}:
			timer := time.AfterFunc(bulkGrace, func() { <-s.server.bulk })
			return func() {
				if timer.Stop() {
					<-s.server.bulk
				}
			}
		case <-s.timer.C:
			// If this fails the connection has ended, which the next case sees.
			_ = s.tell(true)
		case <-s.ctx.Done():
			return func() {}
		}
	}
}

// unasked deals with an answer to no question.
func (s *session) unasked(message *wire.ToAggregator) error {
	if message.Quote == nil {
		return reason.Errorf(reason.MessageMalformed, "an answer to no question")
	}
	// No nonce is open, so it can only be an old quote or another connection's.
	err := reason.Errorf(reason.QuoteReplayed, "the agent sent a quote that was not asked for")
	s.publish(&fleet.Evidence{At: time.Now(), Fault: finding(err)})
	return err
}
