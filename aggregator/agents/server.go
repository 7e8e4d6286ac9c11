// Package agents is the verifier's server: it authenticates each agent, challenges its TPM, and
// hands the outcome to the fleet.
package agents

import (
	"container/list"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"plinth.dev/plinth/aggregator/fleet"
	"plinth.dev/plinth/aggregator/loop"
	"plinth.dev/plinth/aggregator/settings"
	"plinth.dev/plinth/aggregator/tokens"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/wire"
)

const (
	// helloTimeout is how long a caller has to finish the handshake and prove who it is.
	helloTimeout = 30 * time.Second
	// maxStrangers bounds the connections that have not done so. It is above the largest cluster.
	maxStrangers = 8192
	// maxBulkReads bounds the IMA logs that are read from their start at one time, and so their memory.
	maxBulkReads = 16
)

var errCrowded = errors.New("too many callers have yet to prove who they are")

// Options configures a Server.
type Options struct {
	// Listener is bound already, so that its address can be published.
	Listener net.Listener
	// Certificate returns the certificate to serve.
	Certificate func(*tls.ClientHelloInfo) (*tls.Certificate, error)
	// Account is the agents' ServiceAccount.
	Account  types.NamespacedName
	Tokens   *tokens.Reviewer
	Fleet    *fleet.Fleet
	Settings *settings.Store
}

// Server serves agents while this aggregator leads.
type Server struct {
	Options
	cache cache.Cache
	live  client.Reader
	log   logr.Logger
	tls   *tls.Config
	// complaints bounds what strangers can make us log.
	complaints *rate.Limiter
	bulk       chan struct{}

	mu        sync.Mutex // guards the rest
	strangers list.List  // of *Peer, oldest first
	peers     map[string]*Peer
	handlers  []func(*Peer)
}

// New adds a server to mgr.
func New(mgr manager.Manager, options Options) (*Server, error) {
	s := &Server{
		Options: options, cache: mgr.GetCache(), live: mgr.GetAPIReader(), log: mgr.GetLogger().WithName("agents"),
		tls: &tls.Config{
			MinVersion: tls.VersionTLS13, NextProtos: []string{wire.Protocol},
			GetCertificate: options.Certificate, SessionTicketsDisabled: true,
		},
		complaints: rate.NewLimiter(5, 100), bulk: make(chan struct{}, maxBulkReads), peers: map[string]*Peer{},
	}
	return s, mgr.Add(s)
}

// Handle has connected called for each agent that connects, before any of its messages is read. It
// must not block.
func (s *Server) Handle(connected func(*Peer)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers = append(s.handlers, connected)
}

// Peer returns the connection of a node's agent, or nil.
func (s *Server) Peer(node string) *Peer {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.peers[node]
}

// Start serves until ctx ends. Agents that dial before the fleet is loaded wait in the listen queue.
func (s *Server) Start(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { _ = s.Listener.Close() })()
	if err := loop.Follow(ctx, s.cache, s.onPod); err != nil && ctx.Err() == nil {
		return err
	}
	select {
	case <-s.Fleet.Loaded():
	case <-ctx.Done():
	}
	var serving sync.WaitGroup
	defer serving.Wait()
	for {
		conn, err := s.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil
		} else if err != nil {
			// Most likely out of file descriptors, which the oldest stranger can spare.
			s.complain(err, nil)
			s.dropStrangers(1)
			time.Sleep(10 * time.Millisecond)
			continue
		}
		serving.Go(func() { s.serve(ctx, conn) })
	}
}

// onPod ends the connection of an agent whose pod is deleted, as its token now is.
func (s *Server) onPod(pod *corev1.Pod, deleted bool) {
	if p := s.Peer(pod.Spec.NodeName); p != nil && p.pod == pod.UID && (deleted || pod.DeletionTimestamp != nil) {
		p.Refuse(podGone(pod.Name))
	}
}

func (s *Server) serve(ctx context.Context, raw net.Conn) {
	defer raw.Close()
	p := newPeer(ctx, s, tls.Server(raw, s.tls))
	defer p.end(nil)
	// Reads end at once when the connection does; a write gets the time to say why.
	defer context.AfterFunc(p.ctx, func() { _ = raw.SetReadDeadline(time.Now()) })()

	err := s.admit(p, raw)
	if err == nil {
		connected.Inc()
		err = p.run()
		connected.Dec()
	}
	s.remove(p)
	if code := reason.Of(err); code != "" {
		fleet.CountRefusal(code)
		s.complain(err, p)
		p.sayWhy(err)
	} else if ctx.Err() == nil {
		s.log.V(1).Info("A connection ended", "node", p.node, "from", raw.RemoteAddr(), "cause", err)
	}
}

// admit takes a connection from its handshake to being its node's. When too many are on that way, the
// oldest makes room, so that callers who stall cannot keep an agent out.
func (s *Server) admit(p *Peer, raw net.Conn) error {
	s.mu.Lock()
	place, excess := s.strangers.PushBack(p), s.strangers.Len()-maxStrangers
	s.mu.Unlock()
	s.dropStrangers(excess)
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.strangers.Remove(place)
	}()

	ctx, cancel := context.WithTimeout(p.ctx, helloTimeout)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { _ = raw.Close() })
	defer stop()
	if err := p.conn.HandshakeContext(ctx); err != nil {
		return fmt.Errorf("handshake: %w", err)
	}
	return s.authenticate(ctx, p)
}

func (s *Server) dropStrangers(count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; count > 0 && s.strangers.Len() > 0; count-- {
		s.strangers.Remove(s.strangers.Front()).(*Peer).end(errCrowded)
	}
}

// add makes p the connection of its node, and returns who wants to know.
func (s *Server) add(p *Peer) []func(*Peer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Of two connections that race, the fleet has ended the one that lost.
	if p.ctx.Err() == nil {
		s.peers[p.node] = p
	}
	return s.handlers
}

func (s *Server) remove(p *Peer) {
	if p.link != nil {
		p.link.Detach()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.peers[p.node] == p {
		delete(s.peers, p.node)
	}
}

func (s *Server) complain(err error, p *Peer) {
	if !s.complaints.Allow() {
		return
	}
	if p == nil {
		s.log.Error(err, "Could not accept a connection")
		return
	}
	s.log.Info("Refused a caller", "node", p.node, "from", p.conn.RemoteAddr().String(), "reason", reason.Of(err), "message", finding(err).Message)
}
