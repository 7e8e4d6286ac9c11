package link

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/wire"
)

// silentIntervals is how many intervals the aggregator may miss before it is taken for dead.
const silentIntervals = 3

// Session is one connection that the aggregator has accepted.
type Session struct {
	link    *Link
	conn    *tls.Conn
	ctx     context.Context
	end     context.CancelCauseFunc
	binding wire.Binding
	// welcome is nil until the aggregator has sent one.
	welcome   atomic.Pointer[wire.Welcome]
	listeners []func(*wire.ToAgent)
	// sending keeps a message and its deadline together.
	sending sync.Mutex
}

// Context ends with the connection.
func (s *Session) Context() context.Context { return s.ctx }

// Close ends the connection, and gives the reason for the log. The Link dials again.
func (s *Session) Close(why error) { s.end(why) }

// Binding ties evidence to this connection.
func (s *Session) Binding() wire.Binding { return s.binding }

// Welcome returns the aggregator's present settings.
func (s *Session) Welcome() wire.Welcome { return *s.welcome.Load() }

// OnMessage has listen called with each message, in order, on the goroutine that reads them. It must
// not block. Call OnMessage only from the function that was given to Link.Handle.
func (s *Session) OnMessage(listen func(*wire.ToAgent)) { s.listeners = append(s.listeners, listen) }

// OnVerdict is OnMessage for each Verdict, new or repeated.
func (s *Session) OnVerdict(listen func(*wire.Verdict)) {
	s.OnMessage(func(m *wire.ToAgent) {
		if m.Verdict != nil {
			listen(m.Verdict)
		}
	})
}

// OnUnseal is OnMessage for each message about Vault.
func (s *Session) OnUnseal(listen func(*wire.UnsealReply)) {
	s.OnMessage(func(m *wire.ToAgent) {
		if m.Unseal != nil {
			listen(m.Unseal)
		}
	})
}

// Send sends one message, and is safe for concurrent use. If it fails, the connection has ended.
func (s *Session) Send(message *wire.ToAggregator) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	err := s.conn.SetWriteDeadline(time.Now().Add(s.patience()))
	if err == nil {
		err = wire.Write(s.conn, message)
	}
	if err != nil {
		err = fmt.Errorf("sending to the aggregator: %w", err)
		s.end(err)
	}
	return err
}

func (s *Session) patience() time.Duration {
	if welcome := s.welcome.Load(); welcome != nil {
		return max(silentIntervals*welcome.Interval, s.link.options.MinSilence)
	}
	return helloTimeout
}

func (s *Session) read() (message *wire.ToAgent, err error) {
	if err = s.conn.SetReadDeadline(time.Now().Add(s.patience())); err == nil {
		message, err = wire.Read[wire.ToAgent](s.conn, wire.MaxMessage)
	}
	switch {
	case s.ctx.Err() != nil:
		return nil, context.Cause(s.ctx)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, fmt.Errorf("the aggregator has been silent for %s", s.patience())
	case err != nil:
		return nil, fmt.Errorf("reading from the aggregator: %w", err)
	}
	return message, nil
}

func (s *Session) greet(hello *wire.Hello) error {
	if err := s.Send(&wire.ToAggregator{Hello: hello}); err != nil {
		return err
	}
	answer, err := s.read()
	switch {
	case err != nil:
		return err
	case answer.Refusal != nil:
		return reason.Errorf(answer.Refusal.Reason, "the aggregator refused the agent (%s): %s", answer.Refusal.Reason, answer.Refusal.Message)
	case answer.Welcome == nil:
		return errors.New("the aggregator answered with neither a welcome nor a refusal")
	}
	s.welcome.Store(answer.Welcome)
	return nil
}

// receive hands out messages until the connection ends.
func (s *Session) receive() error {
	log := s.link.options.Log
	var last wire.Verdict
	for {
		message, err := s.read()
		if err != nil {
			return err
		}
		switch {
		case message.Welcome != nil:
			s.welcome.Store(message.Welcome)
		case message.Refusal != nil:
			log.Warn("the aggregator refused a message", "reason", message.Refusal.Reason, "message", message.Refusal.Message)
		case message.Verdict != nil && *message.Verdict != last:
			last = *message.Verdict
			log.Info("the node's verdict", "verdict", last.Verdict, "reason", last.Reason, "message", last.Message)
			s.link.showVerdict(last.Verdict)
		}
		for _, listen := range s.listeners {
			listen(message)
		}
	}
}
