package agents

import (
	"context"
	"crypto/tls"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"plinth.dev/plinth/aggregator/fleet"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/text"
	"plinth.dev/plinth/pkg/wire"
)

const (
	writeTimeout = 10 * time.Second
	// What an agent sends unasked is bounded: each message costs one, and one more for each costBytes.
	messageRate, messageBurst = 50, 200
	costBytes                 = 64 << 10
	// So are the quotes that it asks for.
	changeRate, changeBurst = 4, 10
)

// Peer is the connection of one node's agent.
type Peer struct {
	server  *Server
	conn    *tls.Conn
	ctx     context.Context
	end     context.CancelCauseFunc
	node    string
	pod     types.UID
	binding wire.Binding
	link    *fleet.Link

	// The reader hands these to the session.
	answers chan *wire.ToAggregator
	key     atomic.Pointer[wire.Key]
	// Signals to the session. Each holds one, so that a burst of them is served once.
	requote, changed, notify chan struct{}
	saves                    chan *save
	unseal                   atomic.Pointer[func(*wire.UnsealRequest)]

	writing  sync.Mutex // guards writes to conn, and the fields below
	lastSent time.Time
	welcomed wire.Welcome
}

func newPeer(ctx context.Context, server *Server, conn *tls.Conn) *Peer {
	p := &Peer{
		server: server, conn: conn, answers: make(chan *wire.ToAggregator), saves: make(chan *save),
		requote: make(chan struct{}, 1), changed: make(chan struct{}, 1), notify: make(chan struct{}, 1),
	}
	p.ctx, p.end = context.WithCancelCause(ctx)
	return p
}

// Node returns the name of the node that the agent proved to run on.
func (p *Peer) Node() string { return p.node }

// Done is closed when the connection has ended.
func (p *Peer) Done() <-chan struct{} { return p.ctx.Done() }

// Standing returns how the node stands. It is Fresh only on a quote made over this connection.
func (p *Peer) Standing() fleet.Standing { return p.link.Standing() }

// Requote asks for a quote now.
func (p *Peer) Requote() { signal(p.requote) }

// Notify has the agent told its node's verdict, if that has changed.
func (p *Peer) Notify() { signal(p.notify) }

// Refuse ends the connection, and tells the agent why.
func (p *Peer) Refuse(cause error) { p.end(cause) }

// OnUnseal has handle called with each of the agent's messages about Vault. Nothing more is read from
// the agent until it returns.
func (p *Peer) OnUnseal(handle func(*wire.UnsealRequest)) { p.unseal.Store(&handle) }

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Send writes one message. If the agent does not take it within ten seconds, the connection ends.
func (p *Peer) Send(message *wire.ToAgent) error {
	if p.ctx.Err() != nil {
		return context.Cause(p.ctx)
	}
	return p.write(message)
}

func (p *Peer) write(message *wire.ToAgent) error {
	p.writing.Lock()
	defer p.writing.Unlock()
	p.lastSent = time.Now()
	err := p.conn.SetWriteDeadline(p.lastSent.Add(writeTimeout))
	if err == nil {
		err = wire.Write(p.conn, message)
	}
	if err != nil {
		p.end(err)
	}
	return err
}

// welcome sends the settings, unless the agent has them.
func (p *Peer) welcome() error {
	timing := p.server.Settings.Get().Timing
	welcome := wire.Welcome{Interval: timing.Interval, Expiry: timing.Expiry}
	p.writing.Lock()
	known := p.welcomed == welcome
	p.welcomed = welcome
	p.writing.Unlock()
	if known {
		return nil
	}
	return p.Send(&wire.ToAgent{Welcome: &welcome})
}

// quiet returns how long ago the last message was sent.
func (p *Peer) quiet() time.Duration {
	p.writing.Lock()
	defer p.writing.Unlock()
	return time.Since(p.lastSent)
}

// sayWhy sends the last message of a connection.
func (p *Peer) sayWhy(err error) {
	if p.write(&wire.ToAgent{Refusal: finding(err)}) != nil || p.conn.CloseWrite() != nil {
		return
	}
	// Closing with bytes unread resets the connection, and the caller could lose the refusal.
	raw := p.conn.NetConn()
	if raw.SetReadDeadline(time.Now().Add(time.Second)) == nil {
		_, _ = io.CopyN(io.Discard, raw, 2*wire.MaxMessage)
	}
}

func finding(err error) *v1alpha1.Finding {
	return &v1alpha1.Finding{Reason: reason.Of(err), Message: text.Line(err.Error(), v1alpha1.MaxMessage)}
}

// run serves an authenticated connection, and returns why it ended.
func (p *Peer) run() error {
	var reading sync.WaitGroup
	reading.Go(func() { p.end(p.read()) })
	p.end(newSession(p).run())
	// Ending the context has set a deadline for the reader, which it must meet before sayWhy moves it.
	reading.Wait()
	return context.Cause(p.ctx)
}

// read takes in the agent's messages until the connection fails or breaks the protocol.
func (p *Peer) read() error {
	limit := rate.NewLimiter(messageRate, messageBurst)
	for {
		frame := io.LimitedReader{R: p.conn, N: 2 * wire.MaxMessage}
		m, err := wire.Read[wire.ToAggregator](&frame, wire.MaxMessage)
		if err != nil {
			return err
		}
		cost := 1 + int(2*wire.MaxMessage-frame.N)/costBytes

		switch {
		case m.Endorsement != nil, m.Activated != nil, m.Quote != nil, m.Measurements != nil, m.Unable != nil:
			// The session takes answers only as fast as it asks, and ends on one that it did not ask for.
			select {
			case p.answers <- m:
				continue
			case <-p.ctx.Done():
				return nil
			}
		case !limit.AllowN(time.Now(), cost):
			return reason.Errorf(reason.RateLimited, "the agent sends more than %d messages a second", messageRate)
		case m.Key != nil:
			p.key.Store(m.Key)
			signal(p.changed)
		case m.Changed != nil:
			signal(p.changed)
		case m.Report != nil:
			p.link.Report(bounded(m.Report))
		case m.Unseal != nil:
			if handle := p.unseal.Load(); handle != nil {
				(*handle)(m.Unseal)
			}
		case m.Hello != nil:
			return reason.Errorf(reason.MessageMalformed, "a second hello")
		}
		// A message with no known field is from a later agent, and is skipped.
	}
}
