// Package unsealer keeps the Vault servers that the aggregator assigns to this node unsealed. It asks for
// the shares when it needs them, and keeps them briefly, in memory only.
package unsealer

import (
	"context"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/wire"
	"plinth.dev/plinth/pkg/wrap"
)

const (
	// gather lets the steps of one unsealing share a report.
	gather = 25 * time.Millisecond
	// wariness is how long after a change of the boot nothing is asked for, unless a new verdict comes.
	// Until the aggregator has seen the change, it would still say yes.
	wariness = 5 * time.Second
	// The aggregator ends a connection that sends more than 50 messages a second.
	askRate, askBurst = 10, 64
)

// Options is what an Unsealer works with.
type Options struct {
	Log      *slog.Logger
	Metrics  prometheus.Registerer
	Activate wrap.Activate
	// Order reads a VaultUnseal's wrap.OrderAnnotation from the API server.
	Order func(ctx context.Context, namespace, name string) (string, error)
	// Warn records an event, for what cannot be told to the aggregator. It must not block.
	Warn func(why reason.Code, message string)
	// Keep is the longest that shares stay in memory. The default is a minute.
	Keep time.Duration
}

// Unsealer looks after each server in a goroutine of its own, so one that hangs delays no other. None of
// its methods blocks.
type Unsealer struct {
	options Options
	life    context.Context
	asks    *rate.Limiter
	// tpm lets one unwrapping at a time queue for the TPM, ahead of a quote.
	tpm sync.Mutex
	// news wakes the goroutine that sends reports.
	news chan struct{}

	mu      sync.Mutex // guards the rest, and what worker and purse say that it does
	pods    map[types.UID]*corev1.Pod
	workers map[wire.TargetID]*worker
	// seen outlasts a worker, for as long as its pod does.
	seen map[wire.TargetID]v1alpha1.SeenUnsealed
	// conn is nil while there is no connection.
	conn      *Connection
	serial    uint64
	waryUntil time.Time
}

// New returns an Unsealer that works until ctx ends.
func New(ctx context.Context, options Options) (*Unsealer, error) {
	if options.Keep == 0 {
		options.Keep = time.Minute
	}
	u := &Unsealer{
		options: options, life: ctx, asks: rate.NewLimiter(askRate, askBurst), news: make(chan struct{}, 1),
		workers: map[wire.TargetID]*worker{}, seen: map[wire.TargetID]v1alpha1.SeenUnsealed{},
	}
	go u.run()
	return u, options.Metrics.Register(collector{u})
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// SetPods takes the pods on this node, and does not change them.
func (u *Unsealer) SetPods(pods map[types.UID]*corev1.Pod) {
	u.mu.Lock()
	defer u.mu.Unlock()
	before := u.pods
	u.pods = pods
	maps.DeleteFunc(u.seen, func(id wire.TargetID, _ v1alpha1.SeenUnsealed) bool { return pods[id.Pod] == nil })
	for id, w := range u.workers {
		if before[id.Pod] != pods[id.Pod] {
			signal(w.wake)
		}
	}
}

// BootChanged drops every share.
func (u *Unsealer) BootChanged() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.waryUntil = time.Now().Add(wariness)
	u.dropAll()
}

// dropAll also ends any unsealing under way. The caller holds u.mu.
func (u *Unsealer) dropAll() {
	for _, w := range u.workers {
		w.purse.drop()
		signal(w.wake)
	}
}

// Connection is one connection to the aggregator.
type Connection struct {
	*Unsealer
	ctx  context.Context
	send func(*wire.ToAggregator) error

	// Unsealer.mu guards these.
	verdict  v1alpha1.Verdict
	reported map[wire.TargetID]wire.VaultReport
}

// Connect starts to use a connection that lasts as long as ctx. The shares go with it, since nothing
// could say any more that trust is lost. The assignment stays, so that a sealed Vault is still noticed.
func (u *Unsealer) Connect(ctx context.Context, send func(*wire.ToAggregator) error) *Connection {
	c := &Connection{Unsealer: u, ctx: ctx, send: send}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.conn = c
	u.dropAll()
	context.AfterFunc(ctx, func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		if u.conn == c {
			u.conn = nil
			u.dropAll()
		}
	})
	return c
}

// Verdict takes the aggregator's word on this node.
func (c *Connection) Verdict(m *wire.Verdict) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := c.verdict
	if c.verdict = m.Verdict; before == m.Verdict {
		return
	}
	c.waryUntil = time.Time{}
	if m.Verdict != v1alpha1.Trusted && (before != "" || m.Verdict != v1alpha1.Unmanaged) {
		c.dropAll()
	}
}

// Receive takes the aggregator's word on Vault.
func (c *Connection) Receive(m *wire.UnsealReply) {
	switch {
	case m.Assignment != nil:
		c.assign(m.Assignment.Targets[:min(len(m.Assignment.Targets), wire.MaxTargets)])
	case m.Release != nil:
		c.released(m.Release)
	case m.Rewrap != nil:
		go c.rewrap(m.Rewrap)
	}
}

func (c *Connection) assign(targets []wire.Target) {
	c.mu.Lock()
	defer c.mu.Unlock()
	next := map[wire.TargetID]*worker{}
	for _, target := range targets {
		if next[target.ID] != nil {
			continue
		}
		// Shares are for one way to one server, so a worker whose way changes is replaced with its purse.
		w := c.workers[target.ID]
		if w == nil || !reflect.DeepEqual(w.way, wayOf(target)) {
			w = c.startWorker(target)
		} else if !reflect.DeepEqual(w.target, target) {
			w.target = target
			signal(w.wake)
		}
		next[target.ID] = w
	}
	for id, w := range c.workers {
		if next[id] != w {
			w.stop()
			w.purse.drop()
		}
	}
	c.workers, c.reported = next, map[wire.TargetID]wire.VaultReport{}
	signal(c.news)
}

// wayOf returns the part of a target that says where shares go, and whether they may.
func wayOf(t wire.Target) wire.Target {
	return wire.Target{ID: t.ID, Grant: t.Grant, Container: t.Container, Port: t.Port, PlainHTTP: t.PlainHTTP, TLS: t.TLS}
}

func (u *Unsealer) run() {
	strays := map[types.UID]bool{}
	for tick := time.Tick(10 * time.Second); ; {
		select {
		case <-u.life.Done():
			return
		case <-tick:
			u.warnOfStrays(strays)
		case <-u.news:
			time.Sleep(gather)
			if c, reports := u.unreported(); len(reports) > 0 {
				// If this fails the connection has ended, and the next one is told everything.
				_ = c.send(&wire.ToAggregator{Unseal: &wire.UnsealRequest{Reports: reports}})
			}
		}
	}
}

func (u *Unsealer) unreported() (c *Connection, reports []wire.VaultReport) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if c = u.conn; c == nil || c.reported == nil {
		return nil, nil
	}
	for id, w := range u.workers {
		if w.report.State != "" && !reflect.DeepEqual(c.reported[id], w.report) {
			c.reported[id], reports = w.report, append(reports, w.report)
		}
	}
	return c, reports
}

// warnOfStrays speaks up, once, for pods that look like Vault's and that no aggregator is there to assign.
func (u *Unsealer) warnOfStrays(warned map[types.UID]bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	maps.DeleteFunc(warned, func(uid types.UID, _ bool) bool { return u.conn != nil || u.pods[uid] == nil })
	if u.conn != nil {
		return
	}
	for id := range u.workers {
		warned[id.Pod] = true
	}
	for uid, pod := range u.pods {
		if !warned[uid] && slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool {
			return (s.Name == "vault" || s.Name == "openbao") && s.State.Running != nil && !s.Ready
		}) {
			warned[uid] = true
			message := "the pod " + pod.Namespace + "/" + pod.Name + " cannot be unsealed: " + errAggregatorDown.Error()
			u.options.Log.Warn(message, "reason", reason.AggregatorDown)
			u.options.Warn(reason.AggregatorDown, message)
		}
	}
}
