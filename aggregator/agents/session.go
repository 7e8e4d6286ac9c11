package agents

import (
	"context"
	"errors"
	"time"

	"golang.org/x/time/rate"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/policy"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/verify"
	"plinth.dev/plinth/pkg/wire"
)

// answerTimeout is how long an agent has for one answer. A TPM can take a minute to make an RSA key.
const answerTimeout = 3 * time.Minute

// errUnable means that the TPM would not answer this time. That is no evidence either way.
var errUnable = errors.New("the TPM did not answer")

// session leads the exchange on one connection. Only its own goroutine uses it.
type session struct {
	*Peer
	changes *rate.Limiter
	timer   *time.Timer

	// attestationKey is the one that the rest is about.
	attestationKey *wire.Key
	// proof and verifier are nil until the key is known to live in the same TPM as an endorsement key.
	proof    *v1alpha1.Proof
	verifier *verify.Verifier
	files    *policy.Files

	told    wire.Verdict
	refused v1alpha1.Finding
}

func newSession(p *Peer) *session {
	return &session{Peer: p, changes: rate.NewLimiter(changeRate, changeBurst), timer: time.NewTimer(0)}
}

func (s *session) interval() time.Duration { return s.server.Settings.Get().Timing.Interval }

// run challenges the agent once an interval, and whenever either side sees a reason to.
func (s *session) run() error {
	defer s.timer.Stop()
	for {
		// This round answers every request made so far.
		drain(s.requote)
		drain(s.changed)
		started := time.Now()
		if err := s.welcome(); err != nil {
			return err
		}
		if err := s.round(); err != nil && !errors.Is(err, errUnable) {
			return err
		}
		// A round that had nothing to ask still owes the agent a sign of life.
		if s.quiet() > time.Since(started) {
			if err := s.tell(true); err != nil {
				return err
			}
		}
		if err := s.idle(started.Add(s.interval())); err != nil {
			return err
		}
	}
}

func drain(signal chan struct{}) {
	select {
	case <-signal:
	default:
	}
}

// idle waits until the next round is due.
func (s *session) idle(due time.Time) error {
	requote, changed := s.requote, s.changed
	// The fleet asks on what a kubelet writes, too, so its asking is bounded like the agent's.
	hurry := func() {
		if soonest := time.Now().Add(s.changes.Reserve().Delay()); soonest.Before(due) {
			due = soonest
		}
		requote, changed = nil, nil
	}
	for {
		s.timer.Reset(time.Until(due))
		var err error
		select {
		case <-s.ctx.Done():
			return context.Cause(s.ctx)
		case <-s.timer.C:
			return nil
		case <-requote:
			hurry()
		case <-changed:
			hurry()
		case <-s.notify:
			err = s.tell(false)
		case request := <-s.saves:
			err = s.save(request)
		case message := <-s.answers:
			err = s.unasked(message)
		}
		if err != nil {
			return err
		}
	}
}

// ask sends a question, if there is one, and waits for the agent's next answer.
func (s *session) ask(question *wire.ToAgent) (*wire.ToAggregator, error) {
	if question != nil {
		if err := s.Send(question); err != nil {
			return nil, err
		}
	}
	deadline := time.Now().Add(answerTimeout)
	for time.Now().Before(deadline) {
		s.timer.Reset(s.interval() - s.quiet())
		var err error
		select {
		case <-s.ctx.Done():
			return nil, context.Cause(s.ctx)
		case <-s.notify:
			err = s.tell(false)
		case <-s.timer.C:
			// The agent gives up on a connection that stays silent, even while its TPM is at work.
			err = s.tell(true)
		case answer := <-s.answers:
			// An answer made with a key that has been replaced since would look false.
			if answer.Unable != nil || question != nil && s.key.Load() != s.attestationKey && !streams(answer) {
				return nil, errUnable
			}
			return answer, nil
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, errors.New("the agent did not answer in time")
}

func streams(m *wire.ToAggregator) bool {
	return m.Quote != nil && m.Quote.IMA != nil && m.Quote.IMA.More
}

// tell sends the node's verdict and the reason for a refusal, where they have changed; the verdict
// also if always is true.
func (s *session) tell(always bool) error {
	standing := s.Standing()
	var refused v1alpha1.Finding
	if standing.Refusal != nil {
		refused = *standing.Refusal
	}
	if refused != s.refused {
		if s.refused = refused; standing.Refusal != nil {
			if err := s.Send(&wire.ToAgent{Refusal: &refused}); err != nil {
				return err
			}
		}
	}
	verdict := wire.Verdict{Verdict: standing.Verdict, Finding: standing.Finding}
	if verdict == s.told && !always {
		return nil
	}
	s.told = verdict
	return s.Send(&wire.ToAgent{Verdict: &verdict})
}

func unexpected(wanted string) error {
	return reason.Errorf(reason.MessageMalformed, "the agent did not answer with %s", wanted)
}
