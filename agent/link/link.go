// Package link keeps the agent's one connection to the aggregator.
package link

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"plinth.dev/plinth/agent/latest"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/wire"
)

const (
	// The pause between dials doubles from firstPause to lastPause, and up to half is taken off at random.
	firstPause, lastPause = 100 * time.Millisecond, 4 * time.Second
	// newsJitter spreads a fleet's dials when the aggregator has moved.
	newsJitter = 200 * time.Millisecond
	// helloTimeout bounds a dial, up to Welcome. A new leader has a whole fleet to authenticate.
	helloTimeout = 30 * time.Second
)

var errMoved = errors.New("another aggregator has become active")

// Options says who the agent is.
type Options struct {
	Node string
	// TokenFile is read for each dial, since the kubelet renews it.
	TokenFile string
	// Address, if set, is dialled in place of the one that the aggregator publishes.
	Address string
	// MinSilence is the least time without a message after which a connection is given up. The default
	// is ten seconds.
	MinSilence time.Duration
	Log        *slog.Logger
	Metrics    prometheus.Registerer
}

// endpoint is what the active aggregator has published.
type endpoint struct{ address, ca, started string }

// Link dials the aggregator, for as long as Run runs.
type Link struct {
	options  Options
	endpoint latest.Value[endpoint]
	handlers []func(*Session)

	connected prometheus.Gauge
	dials     *prometheus.CounterVec
	verdict   *prometheus.GaugeVec
}

// New returns a Link that knows no aggregator yet.
func New(options Options) *Link {
	if options.MinSilence == 0 {
		options.MinSilence = 10 * time.Second
	}
	metrics := promauto.With(options.Metrics)
	l := &Link{
		options: options,
		connected: metrics.NewGauge(prometheus.GaugeOpts{
			Name: "plinth_agent_connected", Help: "1 while the aggregator has accepted the agent's connection.",
		}),
		dials: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "plinth_agent_dials_total", Help: "Attempts to connect to the aggregator, by result.",
		}, []string{"result"}),
		verdict: metrics.NewGaugeVec(prometheus.GaugeOpts{
			Name: "plinth_agent_verdict", Help: "1 for the verdict that the aggregator last gave on this connection.",
		}, []string{"verdict"}),
	}
	for _, result := range []string{"connected", "refused", "failed"} {
		l.dials.WithLabelValues(result)
	}
	l.showVerdict("")
	return l
}

func (l *Link) showVerdict(current v1alpha1.Verdict) {
	for _, verdict := range []v1alpha1.Verdict{v1alpha1.Unmanaged, v1alpha1.Pending, v1alpha1.Trusted, v1alpha1.Stale, v1alpha1.Untrusted} {
		if gauge := l.verdict.WithLabelValues(string(verdict)); verdict == current {
			gauge.Set(1)
		} else {
			gauge.Set(0)
		}
	}
}

// Handle has connected called for each connection that the aggregator accepts, before any further
// message is read. It must not block. Call Handle before Run.
func (l *Link) Handle(connected func(*Session)) { l.handlers = append(l.handlers, connected) }

// SetEndpoint takes the data of the aggregator's ConfigMap. Data without a CA leaves the last in force.
func (l *Link) SetEndpoint(data map[string]string) {
	e := endpoint{address: data[wire.EndpointAddress], ca: data[wire.EndpointCA], started: data[wire.EndpointStarted]}
	if l.options.Address != "" {
		e.address = l.options.Address
	}
	if e.address != "" && e.ca != "" {
		latest.Change(&l.endpoint, e)
	}
}

// Run keeps a connection until ctx ends.
func (l *Link) Run(ctx context.Context) {
	// The ConfigMap takes a moment to arrive, which is not worth a warning.
	if target, news := l.endpoint.Get(); target == (endpoint{}) {
		select {
		case <-ctx.Done():
		case <-news:
		case <-time.After(lastPause):
		}
	}
	var lastFailure string
	for pause := firstPause; ctx.Err() == nil; pause = min(2*pause, lastPause) {
		target, news := l.endpoint.Get()
		began := time.Now()
		welcomed, err := l.connect(ctx, target, news)
		switch log := l.options.Log.With("address", target.address, "error", err); {
		case ctx.Err() != nil:
			return
		case welcomed:
			log.Info("the connection to the aggregator has ended")
			lastFailure = ""
			// One that ends at once, as when two agents claim a node, is no reason to hurry.
			if time.Since(began) > lastPause {
				pause = firstPause
			}
		case failureKind(err) != lastFailure:
			log.Warn("cannot connect to the aggregator; trying again")
			lastFailure = failureKind(err)
		default:
			log.Debug("still cannot connect to the aggregator")
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause - rand.N(pause/2)):
		case <-news:
			pause = firstPause / 2
			select {
			case <-ctx.Done():
			case <-time.After(rand.N(newsJitter)):
			}
		}
	}
}

// failureKind is the innermost cause of err, which has no port number to make each failure look new.
func failureKind(err error) string {
	message := err.Error()
	return message[strings.LastIndex(message, ": ")+1:]
}

// connect runs one connection to its end, and says why it ended.
func (l *Link) connect(ctx context.Context, target endpoint, news <-chan struct{}) (welcomed bool, err error) {
	if target == (endpoint{}) {
		return false, fmt.Errorf("no aggregator has published its address in ConfigMap %s yet", wire.EndpointName)
	}
	ctx, end := context.WithCancelCause(ctx)
	defer func() { end(err) }()
	// A leader that has died may never close its connections. A new CA alone is no reason to leave.
	go func() {
		for now := target; now.address == target.address && now.started == target.started; now, news = l.endpoint.Get() {
			select {
			case <-ctx.Done():
				return
			case <-news:
			}
		}
		end(errMoved)
	}()

	session, err := l.dial(ctx, end, target)
	if err != nil {
		result := "failed"
		if reason.Of(err) != "" {
			result = "refused"
		}
		l.dials.WithLabelValues(result).Inc()
		return false, err
	}
	l.options.Log.Info("connected to the aggregator", "address", target.address)
	l.dials.WithLabelValues("connected").Inc()
	l.connected.Set(1)
	defer l.connected.Set(0)
	defer l.showVerdict("")
	for _, connected := range l.handlers {
		connected(session)
	}
	return true, session.receive()
}

// dial returns a session that has been welcomed. The connection is closed when ctx ends.
func (l *Link) dial(ctx context.Context, end context.CancelCauseFunc, target endpoint) (*Session, error) {
	token, err := os.ReadFile(l.options.TokenFile)
	if err != nil {
		return nil, fmt.Errorf("reading the token for the aggregator: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(target.ca)) {
		return nil, fmt.Errorf("key %s of ConfigMap %s holds no PEM certificate", wire.EndpointCA, wire.EndpointName)
	}
	dialer := tls.Dialer{Config: &tls.Config{
		RootCAs: roots, ServerName: wire.ServerName, NextProtos: []string{wire.Protocol}, MinVersion: tls.VersionTLS13,
	}}
	dialCtx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	dialed, err := dialer.DialContext(dialCtx, "tcp", target.address)
	if err != nil {
		return nil, err
	}
	conn := dialed.(*tls.Conn)
	// tls.Conn.Close would wait to say goodbye to a peer that may be dead.
	context.AfterFunc(ctx, func() { conn.NetConn().Close() })
	if conn.ConnectionState().NegotiatedProtocol != wire.Protocol {
		return nil, fmt.Errorf("the server does not speak %s", wire.Protocol)
	}
	session := &Session{link: l, conn: conn, ctx: ctx, end: end}
	if session.binding, err = wire.Bind(conn.ConnectionState(), l.options.Node); err != nil {
		return nil, err
	}
	return session, session.greet(&wire.Hello{Node: l.options.Node, Token: strings.TrimSpace(string(token))})
}
