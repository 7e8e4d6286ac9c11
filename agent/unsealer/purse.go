package unsealer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/shares"
	"plinth.dev/plinth/pkg/wire"
	"plinth.dev/plinth/pkg/wrap"
)

var (
	errAggregatorDown = reason.Errorf(reason.AggregatorDown, "the aggregator cannot be reached, and only it releases the shares")
	errAwaiting       = reason.Errorf(reason.AwaitingShares, "the agent is waiting for the shares")
)

// purse holds one server's shares, or the state of asking for them. Unsealer.mu guards it.
type purse struct {
	// asked is the serial of the Ask that is open, or 0.
	asked uint64

	set      shares.Set
	revision string
	// held ends when the shares are dropped.
	held context.Context
	end  context.CancelFunc

	// refusal stands until retry, or for good if that is zero.
	refusal error
	retry   time.Time
	pause   backoff
}

func (p *purse) drop() {
	if p.set.Erase(); p.end != nil {
		p.end()
	}
	*p = purse{}
}

// loan is a copy of the shares, which must not be used once ctx has ended.
type loan struct {
	ctx      context.Context
	set      shares.Set
	revision string
}

// borrow returns the shares, or says why not. If they can be asked for, it asks, and the answer wakes the worker.
func (w *worker) borrow() (loan, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch p, now := &w.purse, time.Now(); {
	case p.set != nil:
		return loan{p.held, p.set.Clone(), p.revision}, nil
	case w.conn == nil:
		return loan{}, errAggregatorDown
	case p.asked == 0 && now.After(w.waryUntil) && (p.refusal == nil || !p.retry.IsZero() && now.After(p.retry)):
		w.serial++
		p.asked = w.serial
		go w.conn.ask(wire.Ask{ID: w.way.ID, Serial: p.asked})
	}
	if w.purse.refusal != nil {
		return loan{}, w.purse.refusal
	}
	return loan{}, errAwaiting
}

func (c *Connection) ask(ask wire.Ask) {
	if c.asks.Wait(c.ctx) == nil {
		// If this fails the connection has ended, which empties every purse.
		_ = c.send(&wire.ToAggregator{Unseal: &wire.UnsealRequest{Ask: &ask}})
	}
}

func (w *worker) dropShares() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.purse.drop()
}

func (c *Connection) released(m *wire.Release) {
	c.mu.Lock()
	w := c.workers[m.ID]
	awaited := w != nil && w.awaits(m)
	c.mu.Unlock()
	switch {
	case !awaited:
		m.Shares.Erase()
	case m.Grant != w.way.Grant:
		// The assignment is on its way.
		m.Shares.Erase()
		w.fill(m, nil, errAwaiting, true)
	case m.Refusal != nil:
		w.fill(m, nil, reason.Errorf(m.Refusal.Reason, "%s", m.Refusal.Message), m.Retry)
	case m.Envelope != nil:
		go func() {
			set, err := w.unwrap(m.Wrapped)
			w.fill(m, set, err, true)
		}()
	case len(m.Shares) == 0:
		w.fill(m, nil, errAwaiting, true)
	default:
		w.fill(m, m.Shares, nil, false)
	}
}

// awaits is false for the answer to what was asked before the purse was last emptied. The caller holds w.mu.
func (w *worker) awaits(m *wire.Release) bool { return m.Serial != 0 && m.Serial == w.purse.asked }

func (w *worker) fill(m *wire.Release, set shares.Set, refusal error, retry bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.awaits(m) {
		set.Erase()
		return
	}
	defer signal(w.wake)
	p := &w.purse
	if refusal != nil {
		if p.asked, p.refusal, p.retry = 0, refusal, (time.Time{}); retry {
			p.retry = time.Now().Add(p.pause.next())
		}
		return
	}
	held, end := context.WithTimeout(w.ctx, w.options.Keep)
	*p = purse{set: set.Last(m.Last), revision: m.Revision, held: held, end: end}
	context.AfterFunc(held, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if p.held == held {
			p.drop()
		}
	})
}

// unwrap opens an envelope for the very destination that this worker sends to.
func (w *worker) unwrap(wrapped wire.Wrapped) (shares.Set, error) {
	id := w.way.ID
	destination := wrap.Destination{PlainHTTP: w.way.PlainHTTP, ServerName: w.way.TLS.ServerName, CAKeys: wrap.CAKeys(w.way.TLS.CA)}
	if id.Pod == "" {
		destination.Addresses = []string{id.Server}
	} else if ordinal := strings.LastIndex(id.Server, "-"); ordinal > 0 {
		destination.StatefulSet = id.Server[:ordinal]
	} else {
		return nil, reason.Errorf(reason.UnwrapFailed, "%s is not the name of a StatefulSet's pod", id.Server)
	}
	envelope, err := wrap.Parse(wrapped.Envelope)
	var set shares.Set
	if err == nil {
		set, err = envelope.Open(id.Owner(), destination, wrapped.Holder, w.activate)
	}
	if err != nil {
		return nil, reason.Errorf(reason.UnwrapFailed, "%w", err)
	}
	return set, nil
}

func (u *Unsealer) activate(key v1alpha1.KeyHash, credential, seed []byte) ([]byte, error) {
	u.tpm.Lock()
	defer u.tpm.Unlock()
	return u.options.Activate(key, credential, seed)
}

// rewrap fills the order on a VaultUnseal. The aggregator says only where to look.
func (c *Connection) rewrap(m *wire.Rewrap) {
	result := &wire.Rewrapped{Namespace: m.Namespace, VaultUnseal: m.VaultUnseal, Order: m.Order}
	if c.asks.Wait(c.ctx) != nil {
		return
	}
	var err error
	if result.Answer, err = c.fillOrder(m); err != nil {
		result.Error = err.Error()
	}
	// If this fails the connection has ended, and the aggregator asks another holder.
	_ = c.send(&wire.ToAggregator{Unseal: &wire.UnsealRequest{Rewrapped: result}})
}

func (c *Connection) fillOrder(m *wire.Rewrap) ([]byte, error) {
	annotation, err := c.options.Order(c.ctx, m.Namespace, m.VaultUnseal)
	if err != nil {
		return nil, fmt.Errorf("reading the order: %w", err)
	}
	if annotation == "" || wrap.OrderID(annotation) != m.Order {
		return nil, errors.New("the VaultUnseal has no such order")
	}
	order, err := wrap.ParseOrder(annotation)
	if err != nil {
		return nil, err
	}
	envelope, err := wrap.Parse(m.Envelope)
	if err != nil {
		return nil, err
	}
	owner := wire.TargetID{Namespace: m.Namespace, VaultUnseal: m.VaultUnseal}.Owner()
	answer, err := envelope.Fill(owner, order, m.Holder, c.activate)
	if err == nil {
		c.options.Log.Info("rewrapped Vault's shares", "vaultUnseal", owner, "newHolders", len(order.Recipients))
	}
	return answer, err
}

// backoff gives pauses that double from a quarter of a second to a minute.
type backoff time.Duration

func (b *backoff) next() time.Duration {
	pause := min(max(2*time.Duration(*b), 250*time.Millisecond), time.Minute)
	*b = backoff(pause)
	return pause
}
