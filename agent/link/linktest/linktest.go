// Package linktest is the aggregator's end of a connection, for a test to play message by message.
package linktest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"math/big"
	"net"
	"os"
	"testing"
	"time"

	"plinth.dev/plinth/pkg/wire"
)

// Deadline is how long a test waits for the agent.
const Deadline = time.Minute

// Server listens on loopback until the test ends.
type Server struct {
	// Endpoint is the data of the ConfigMap that an aggregator would publish.
	Endpoint map[string]string
	// TLS may be changed before a call of Accept.
	TLS *tls.Config

	t        *testing.T
	listener *net.TCPListener
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// New starts a server whose certificate, which is its own CA, is for name.
func New(t *testing.T, name string) *Server {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), DNSNames: []string{name}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	return &Server{
		t: t, listener: listener,
		TLS: &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}, NextProtos: []string{wire.Protocol}},
		Endpoint: map[string]string{
			wire.EndpointAddress: listener.Addr().String(),
			wire.EndpointCA:      string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		},
	}
}

// Conn is one connection of an agent.
type Conn struct {
	*tls.Conn
	t *testing.T
}

// Accept waits for the agent's next dial.
func (s *Server) Accept() *Conn {
	s.t.Helper()
	check(s.t, s.listener.SetDeadline(time.Now().Add(Deadline)))
	conn, err := s.listener.Accept()
	check(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	return &Conn{Conn: tls.Server(conn, s.TLS), t: s.t}
}

// Welcome accepts the next dial and its Hello.
func (s *Server) Welcome(interval time.Duration) (*Conn, *wire.Hello) {
	s.t.Helper()
	conn := s.Accept()
	hello := conn.Receive().Hello
	if hello == nil {
		s.t.Fatal("the first message is no Hello")
	}
	conn.Send(&wire.ToAgent{Welcome: &wire.Welcome{Interval: interval}})
	return conn, hello
}

// Send sends a message.
func (c *Conn) Send(message *wire.ToAgent) {
	c.t.Helper()
	check(c.t, wire.Write(c.Conn, message))
}

// Next returns the agent's next message, or why the connection has ended.
func (c *Conn) Next() (*wire.ToAggregator, error) {
	c.t.Helper()
	check(c.t, c.SetDeadline(time.Now().Add(Deadline)))
	message, err := wire.Read[wire.ToAggregator](c.Conn, wire.MaxMessage)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatal("the agent neither speaks nor hangs up")
	}
	return message, err
}

// Receive returns the agent's next message.
func (c *Conn) Receive() *wire.ToAggregator {
	c.t.Helper()
	message, err := c.Next()
	check(c.t, err)
	return message
}
