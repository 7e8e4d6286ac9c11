// Package caller speaks the agent's side of the protocol one message at a time, with a TPM in software,
// so that a test can say what no real agent would.
package caller

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/softtpm"
	"plinth.dev/plinth/pkg/wire"
)

// Caller is one connection to the aggregator.
type Caller struct {
	*tls.Conn
	Binding wire.Binding
	TPM     *softtpm.TPM
}

// Published returns what the active aggregator has published, and a TLS configuration that verifies it.
func Published(ctx context.Context, bed *testbed.Testbed) (map[string]string, *tls.Config, error) {
	var cm corev1.ConfigMap
	if err := bed.Client.Get(ctx, client.ObjectKey{Namespace: testbed.Namespace, Name: wire.EndpointName}, &cm); err != nil {
		return nil, nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(cm.Data[wire.EndpointCA]))
	return cm.Data, &tls.Config{RootCAs: roots, ServerName: wire.ServerName}, nil
}

// Dial connects in the name of node, and says nothing yet. The connection ends with ctx.
func Dial(ctx context.Context, bed *testbed.Testbed, node string) (*Caller, error) {
	published, config, err := Published(ctx, bed)
	if err != nil {
		return nil, err
	}
	config.NextProtos = []string{wire.Protocol}
	conn, err := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", published[wire.EndpointAddress])
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	c := &Caller{Conn: conn.(*tls.Conn)}
	c.Binding, err = wire.Bind(c.ConnectionState(), node)
	return c, err
}

// Join is Dial, a hello with token, and the attestation key of tpm.
func Join(ctx context.Context, bed *testbed.Testbed, node, token string, tpm *softtpm.TPM) (*Caller, error) {
	c, err := Dial(ctx, bed, node)
	if err != nil {
		return nil, err
	}
	c.TPM = tpm
	return c, errors.Join(c.Send(&wire.ToAggregator{Hello: &wire.Hello{Node: node, Token: token}}), c.Send(&wire.ToAggregator{Key: tpm.Key()}))
}

// Send writes one message.
func (c *Caller) Send(message *wire.ToAggregator) error { return wire.Write(c, message) }

// Receive reads one message.
func (c *Caller) Receive() (*wire.ToAgent, error) { return wire.Read[wire.ToAgent](c, wire.MaxMessage) }

// Answer returns an honest agent's answer to message, or nil if it needs none.
func (c *Caller) Answer(message *wire.ToAgent) (answer *wire.ToAggregator, err error) {
	answer = &wire.ToAggregator{}
	switch {
	case message.Identify != nil:
		answer.Endorsement = c.TPM.Endorsement()
	case message.Activation != nil:
		answer.Activated, err = c.TPM.Activate(message.Activation, c.Binding)
	case message.Challenge != nil:
		answer.Quote, err = c.TPM.Quote(message.Challenge, c.Binding)
	default:
		return nil, nil
	}
	return answer, err
}

// Serve answers honestly until stop picks a message, which it returns unanswered.
func (c *Caller) Serve(stop func(*wire.ToAgent) bool) (*wire.ToAgent, error) {
	var refusal *v1alpha1.Finding
	for {
		message, err := c.Receive()
		if err != nil {
			return nil, fmt.Errorf("%w (last refusal: %v)", err, refusal)
		} else if stop(message) {
			return message, nil
		}
		if message.Refusal != nil {
			refusal = message.Refusal
		}
		answer, err := c.Answer(message)
		if answer != nil && err == nil {
			err = c.Send(answer)
		}
		if err != nil {
			return nil, err
		}
	}
}
