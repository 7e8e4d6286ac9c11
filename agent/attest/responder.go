package attest

import (
	"errors"
	"io"
	"reflect"
	"time"

	"golang.org/x/time/rate"

	"plinth.dev/plinth/agent/link"
	"plinth.dev/plinth/agent/report"
	"plinth.dev/plinth/hardware/securityfs"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/ekcert"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/wire"
)

const (
	// A changed boot asks for a challenge at once, up to changeBurst times, and then each changePeriod.
	changeBurst, changePeriod = 4, 250 * time.Millisecond
	// growthPeriod is the least time between two challenges that a growing IMA log asks for. A slow TPM
	// gets restFactor times what its last quote took.
	growthPeriod = time.Second
	// partSize is how much of the IMA log is in memory at a time.
	partSize = 128 << 10
)

// responder answers the questions of one connection. Only its own goroutine uses it.
type responder struct {
	*Monitor
	session *link.Session
	ima     *securityfs.IMA

	// key and endorsement are those that the aggregator was last shown.
	key         *wire.Key
	endorsement v1alpha1.KeyHash
	// quoted is what the last quote showed, and logged the fingerprint of the last that had the boot log.
	quoted sight
	logged string
	// followsIMA is true if the last challenge asked for the IMA log.
	followsIMA bool

	// asked is true from a Changed until the next question.
	asked   bool
	changes *rate.Limiter
	// failures counts the questions in a row that the TPM could not answer. Neither that nor the IMA log's
	// growth asks for a challenge before calm.
	failures int
	calm     time.Time
}

// Serve answers the aggregator on a connection, and asks it for a challenge when the last quote is out
// of date. It does not block.
func (m *Monitor) Serve(session *link.Session) {
	questions := make(chan *wire.ToAgent, 1)
	session.OnMessage(func(message *wire.ToAgent) {
		if message.Identify == nil && message.Activation == nil && message.Challenge == nil {
			return
		}
		select {
		case questions <- message:
		default:
			session.Close(errors.New("the aggregator asks questions without waiting for the answers"))
		}
	})
	r := &responder{Monitor: m, session: session, ima: m.options.SecurityFS.IMA(), changes: rate.NewLimiter(rate.Every(changePeriod), changeBurst)}
	go func() {
		defer r.ima.Close()
		session.Close(r.run(questions))
	}()
}

func (r *responder) run(questions <-chan *wire.ToAgent) error {
	for {
		now, changed := r.view.Get()
		if _, err := r.showKey(now.key); err != nil {
			return err
		}
		var due <-chan time.Time
		if wait, outdated := r.outdated(now); outdated {
			due = time.After(wait)
		}
		var err error
		select {
		case <-r.session.Context().Done():
			return nil
		case <-changed:
		case <-due:
			r.asked = true
			r.changes.Allow()
			err = r.session.Send(&wire.ToAggregator{Changed: &struct{}{}})
		case question := <-questions:
			r.asked = false
			err = r.answer(question)
		}
		if err != nil {
			return err
		}
	}
}

// showKey sends key if it is new to the aggregator, which then starts its questions again.
func (r *responder) showKey(key *wire.Key) (sent bool, err error) {
	if key == nil || reflect.DeepEqual(key, r.key) {
		return false, nil
	}
	r.key, r.quoted, r.logged, r.failures = key, sight{}, "", 0
	return true, r.session.Send(&wire.ToAggregator{Key: key})
}

// outdated reports whether to ask for a challenge, and in how long.
func (r *responder) outdated(now view) (wait time.Duration, outdated bool) {
	wait = time.Duration((1 - r.changes.Tokens()) * float64(changePeriod))
	switch {
	case r.asked || now.key == nil:
		return 0, false
	case r.failures > 0:
		return max(wait, time.Until(r.calm)), true
	case r.quoted.fingerprint == "":
		return 0, false
	case now.fingerprint != r.quoted.fingerprint:
		return wait, true
	}
	return max(wait, time.Until(r.calm)), r.followsIMA && now.runtime != r.quoted.runtime
}

// answer returns an error only if the connection cannot go on.
func (r *responder) answer(question *wire.ToAgent) error {
	var (
		answer wire.ToAggregator
		rest   io.Reader
		err    error
	)
	switch {
	case question.Identify != nil:
		answer.Endorsement, err = r.identify(question.Identify)
	case question.Activation != nil:
		answer.Activated, err = r.activate(question.Activation)
	default:
		answer.Quote, rest, err = r.challenge(question.Challenge)
	}
	if !errors.Is(err, errNewKey) {
		r.options.Report.SetProblem(report.Answer, err)
	}
	if err != nil {
		// The aggregator comes back after an interval in any case.
		r.calm = time.Now().Add(min(retryPeriod<<min(r.failures, 10), r.session.Welcome().Interval))
		r.failures++
		return r.session.Send(&wire.ToAggregator{Unable: new(report.Finding(err))})
	}
	if answer.Quote != nil {
		r.failures = 0
	}
	if err := r.session.Send(&answer); err != nil || rest == nil {
		return err
	}
	for part := answer.Quote.IMA; part.More; {
		// A log that stopped short would look forged, so a failure here ends the connection.
		if part, err = r.nextPart(rest, part.Data); err != nil {
			return err
		}
		if err := r.session.Send(&wire.ToAggregator{Measurements: part}); err != nil {
			return err
		}
	}
	return nil
}

func (r *responder) identify(question *wire.Identify) (*wire.Endorsement, error) {
	endorsement, err := r.options.TPM.Endorsement(question.Prefer)
	if err != nil {
		return nil, err
	}
	r.endorsement, err = ekcert.KeyHash(endorsement.Public)
	return endorsement, err
}

func (r *responder) activate(question *wire.Activation) (*wire.Activated, error) {
	secret, err := r.options.TPM.Activate(r.endorsement, question.Credential, question.Seed)
	if err != nil {
		return nil, err
	}
	defer clear(secret)
	return &wire.Activated{Proof: r.session.Binding().Prove(secret)}, nil
}

var errNewKey = reason.Errorf(reason.TPMBusy, "the TPM's attestation key or its banks changed under the challenge")

// challenge returns a quote, and the IMA log past the part that is in it, if that was asked for.
func (r *responder) challenge(question *wire.Challenge) (*wire.Quote, io.Reader, error) {
	// With a nonce of another length, the binding could stand where a verifier does not look for it.
	if len(question.Nonce) != wire.NonceSize {
		return nil, nil, reason.Errorf(reason.MessageMalformed, "the challenge's nonce has %d bytes, not %d", len(question.Nonce), wire.NonceSize)
	}
	began := time.Now()
	signed, seen, err := r.quote(r.session.Binding().Qualify(question.Nonce), question.Selection)
	if err != nil {
		return nil, nil, err
	}
	// Checked against the old key, this quote would look forged.
	if sent, err := r.showKey(signed.Key); sent {
		return nil, nil, errors.Join(errNewKey, err)
	}
	if question.IMAOffset != nil && r.quoted.fingerprint != "" && seen.runtime != r.quoted.runtime {
		r.calm = began.Add(max(growthPeriod, restFactor*time.Since(began)))
	}
	r.quoted, r.followsIMA = seen, question.IMAOffset != nil
	quote := onWire(signed, seen)
	if question.BootLog || r.logged != seen.fingerprint {
		r.options.Report.SetProblem(report.BootLog, r.options.attachBootLog(quote))
		if quote.BootLog != nil {
			r.logged = seen.fingerprint
		}
	}
	// The kernel logs a file before it extends the PCR, so a log that is read now reaches the quote.
	var log io.Reader
	if r.followsIMA {
		if log, err = r.ima.From(*question.IMAOffset); err == nil {
			quote.IMA, err = r.nextPart(log, nil)
		}
	}
	r.options.Report.SetProblem(report.IMALog, err)
	if quote.IMA == nil {
		return quote, nil, nil
	}
	return quote, log, nil
}

// nextPart reads into the memory of the last part, if there was one. Most rounds have little to read.
func (r *responder) nextPart(log io.Reader, last []byte) (part *wire.Measurements, err error) {
	part = &wire.Measurements{}
	if last == nil {
		part.Data, err = io.ReadAll(io.LimitReader(log, partSize))
	} else {
		var n int
		if n, err = io.ReadFull(log, last); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			err = nil
		}
		part.Data = last[:n]
	}
	if err != nil {
		return nil, err
	}
	part.More = len(part.Data) == partSize
	r.metrics.imaBytes.Add(float64(len(part.Data)))
	return part, nil
}
