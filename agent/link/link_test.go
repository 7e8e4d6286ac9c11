package link_test

import (
	"crypto/tls"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"plinth.dev/plinth/agent/link"
	"plinth.dev/plinth/agent/link/linktest"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/wire"
)

type agent struct {
	*link.Link
	tokenFile string
	sessions  chan *link.Session
	verdicts  chan v1alpha1.Verdict
}

func start(t *testing.T, options link.Options, endpoint map[string]string) *agent {
	a := &agent{tokenFile: filepath.Join(t.TempDir(), "token"), sessions: make(chan *link.Session, 16), verdicts: make(chan v1alpha1.Verdict, 16)}
	a.setToken(t, "first\n")
	options.Node, options.TokenFile, options.Log = "node-1", a.tokenFile, slog.New(slog.NewTextHandler(t.Output(), nil))
	a.Link = link.New(options)
	a.Handle(func(s *link.Session) {
		s.OnVerdict(func(v *wire.Verdict) { a.verdicts <- v.Verdict })
		a.sessions <- s
	})
	var running sync.WaitGroup
	running.Go(func() { a.Run(t.Context()) })
	t.Cleanup(running.Wait)
	a.SetEndpoint(endpoint)
	return a
}

func (a *agent) setToken(t *testing.T, token string) {
	if err := os.WriteFile(a.tokenFile, []byte(token), 0o600); err != nil {
		t.Fatal(err)
	}
}

func await[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(linktest.Deadline):
		t.Fatal("nothing came")
	}
	return value
}

func wantEnd(t *testing.T, conn *linktest.Conn) {
	t.Helper()
	if message, err := conn.Next(); err == nil {
		t.Fatalf("the agent sent %+v", message)
	}
}

func TestReconnectsWithTheRenewedToken(t *testing.T) {
	server := linktest.New(t, wire.ServerName)
	a := start(t, link.Options{}, server.Endpoint)
	conn, hello := server.Welcome(time.Hour)
	if *hello != (wire.Hello{Node: "node-1", Token: "first"}) {
		t.Errorf("got %+v", hello)
	}
	session := await(t, a.sessions)
	if binding, err := wire.Bind(conn.ConnectionState(), "node-1"); err != nil || binding != session.Binding() {
		t.Errorf("the two ends' bindings differ (%v)", err)
	}
	conn.Send(&wire.ToAgent{})
	conn.Send(&wire.ToAgent{Welcome: &wire.Welcome{Interval: time.Minute}})
	conn.Send(&wire.ToAgent{Verdict: &wire.Verdict{Verdict: v1alpha1.Trusted}})
	if verdict := await(t, a.verdicts); verdict != v1alpha1.Trusted || session.Welcome().Interval != time.Minute {
		t.Errorf("got %s and %+v", verdict, session.Welcome())
	}

	a.setToken(t, "second")
	conn.Close()
	await(t, session.Context().Done())
	refused := server.Accept()
	refused.Receive()
	refused.Send(&wire.ToAgent{Refusal: &v1alpha1.Finding{Reason: reason.TokenInvalid}})
	wantEnd(t, refused)
	if len(a.sessions) > 0 {
		t.Error("a refused connection was handed out")
	}
	if _, hello := server.Welcome(time.Hour); hello.Token != "second" {
		t.Errorf("the token is %q", hello.Token)
	}
}

func TestTokenGoesOnlyToTheAggregator(t *testing.T) {
	for name, spoil := range map[string]func(*testing.T) *linktest.Server{
		"another CA": func(t *testing.T) *linktest.Server {
			s := linktest.New(t, wire.ServerName)
			s.Endpoint[wire.EndpointCA] = linktest.New(t, wire.ServerName).Endpoint[wire.EndpointCA]
			return s
		},
		"another name": func(t *testing.T) *linktest.Server { return linktest.New(t, "other") },
		"another protocol": func(t *testing.T) *linktest.Server {
			s := linktest.New(t, wire.ServerName)
			s.TLS.NextProtos = nil
			return s
		},
		"TLS 1.2": func(t *testing.T) *linktest.Server {
			s := linktest.New(t, wire.ServerName)
			s.TLS.MaxVersion = tls.VersionTLS12
			return s
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := spoil(t)
			start(t, link.Options{}, server.Endpoint)
			wantEnd(t, server.Accept())
		})
	}
}

func TestSilentAggregatorIsLeft(t *testing.T) {
	server := linktest.New(t, wire.ServerName)
	start(t, link.Options{MinSilence: time.Millisecond}, server.Endpoint)
	conn, _ := server.Welcome(10 * time.Millisecond)
	wantEnd(t, conn)
	server.Welcome(time.Hour)
}

func TestOversizedMessageEndsTheConnection(t *testing.T) {
	server := linktest.New(t, wire.ServerName)
	start(t, link.Options{}, server.Endpoint)
	conn, _ := server.Welcome(time.Hour)
	if _, err := conn.Write([]byte{0xff, 0xff, 0xff, 0xff}); err != nil {
		t.Fatal(err)
	}
	wantEnd(t, conn)
}

func TestFollowsTheActiveAggregator(t *testing.T) {
	first, second := linktest.New(t, wire.ServerName), linktest.New(t, wire.ServerName)
	a := start(t, link.Options{}, first.Endpoint)
	conn, _ := first.Welcome(time.Hour)

	// Neither a ConfigMap that was emptied nor a further CA is a reason to leave.
	a.SetEndpoint(nil)
	rotated := maps.Clone(first.Endpoint)
	rotated[wire.EndpointCA] += second.Endpoint[wire.EndpointCA]
	a.SetEndpoint(rotated)
	for range 20 {
		conn.Send(&wire.ToAgent{Verdict: &wire.Verdict{}})
		await(t, a.verdicts)
	}

	a.SetEndpoint(second.Endpoint)
	wantEnd(t, conn)
	conn, _ = second.Welcome(time.Hour)
	second.Endpoint[wire.EndpointStarted] = "later"
	a.SetEndpoint(second.Endpoint)
	wantEnd(t, conn)
	second.Welcome(time.Hour)
}

func TestAddressOverridesThePublishedOne(t *testing.T) {
	server, unused := linktest.New(t, wire.ServerName), linktest.New(t, wire.ServerName)
	unused.Endpoint[wire.EndpointCA] = server.Endpoint[wire.EndpointCA]
	start(t, link.Options{Address: server.Endpoint[wire.EndpointAddress]}, unused.Endpoint)
	server.Welcome(time.Hour)
}
