// Package vault talks to one Vault or OpenBao server: it unseals it, and reads shares from its KV store.
// What it sends goes to the address that it was given and nowhere else.
package vault

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/vault/api"

	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/text"
)

const (
	// maxAnswer is Vault's own limit on an entry in raft storage, with room for JSON around it.
	maxAnswer   = 2 << 20
	dialTimeout = 2 * time.Second
	// callTimeout allows for the last share, whose answer waits for a raft join.
	callTimeout   = 30 * time.Second
	statusTimeout = 5 * time.Second
)

// TLS says how the server is verified, and how the client proves itself. It is unused over plain HTTP.
type TLS struct {
	// ServerName replaces the address's host as the name that the certificate must hold.
	ServerName string
	// CA, in PEM, replaces the system's roots.
	CA []byte
	// Certificate and Key, in PEM, are the client's.
	Certificate, Key []byte
}

// Client talks to one server, one call at a time. Its errors are *reason.Error, and hold no share, password or token.
type Client struct {
	api       *api.Client
	transport *http.Transport
	hostPort  string
	// knocked holds the connection that Knock made, for the next call.
	knocked chan net.Conn
}

// New returns the client of the server at an http:// or https:// address. It sends nothing.
func New(address string, options TLS) (*Client, error) {
	// The library would also take unix://.
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return nil, reason.Errorf(reason.VaultUnreachable, "%q is not an HTTP address", address)
	}
	config, err := options.config()
	if err != nil {
		return nil, err
	}
	c := &Client{hostPort: net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), parsed.Scheme)), knocked: make(chan net.Conn, 1)}
	// A Transport with no Proxy ignores the proxy variables.
	c.transport = &http.Transport{
		DialContext: c.dial, TLSClientConfig: config, TLSHandshakeTimeout: statusTimeout,
		MaxResponseHeaderBytes: 64 << 10, DisableCompression: true, IdleConnTimeout: time.Minute,
	}
	c.api, err = NewAPI(&api.Config{
		Address: address, HttpClient: &http.Client{Transport: confined{c.transport}},
		Timeout: callTimeout, MaxRetries: 0, DisableRedirects: true,
	})
	if err != nil {
		return nil, reason.Errorf(reason.VaultFailed, "making a client for %s: %w", address, err)
	}
	return c, nil
}

// NewAPI is api.NewClient with nothing but config. It removes the VAULT_ variables from this process's
// environment: whatever its config, the library takes a token, a namespace and headers from them, and
// fails on one that names a missing file.
func NewAPI(config *api.Config) (*api.Client, error) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "VAULT_") {
			if err := os.Unsetenv(name); err != nil {
				return nil, err
			}
		}
	}
	return api.NewClient(config)
}

func (c *Client) dial(ctx context.Context, network, address string) (net.Conn, error) {
	select {
	case conn := <-c.knocked:
		return conn, nil
	default:
		return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
	}
}

// Knock reports false if the server's port is closed. It is cheap enough to repeat every few milliseconds
// while Vault starts. The next call uses its connection, so Vault logs no broken handshake.
func (c *Client) Knock(ctx context.Context) bool {
	conn, err := c.dial(ctx, "tcp", c.hostPort)
	if err == nil {
		c.knocked <- conn
	}
	return !errors.Is(err, syscall.ECONNREFUSED)
}

// Close closes the connections that are kept open.
func (c *Client) Close() {
	c.transport.CloseIdleConnections()
	select {
	case conn := <-c.knocked:
		conn.Close()
	default:
	}
}

func (t TLS) config() (*tls.Config, error) {
	config := &tls.Config{ServerName: t.ServerName, MinVersion: tls.VersionTLS12}
	if len(t.CA) > 0 {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(t.CA) {
			return nil, reason.Errorf(reason.TLSInvalid, "the CA bundle has no certificate")
		}
	}
	if len(t.Certificate) > 0 {
		pair, err := tls.X509KeyPair(t.Certificate, t.Key)
		if err != nil {
			return nil, reason.Errorf(reason.TLSInvalid, "the client certificate: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

var errRedirect = errors.New("the server answered with a redirect, which is never followed: name the server itself")

// confined refuses redirects before anything can follow them, and bounds each answer.
type confined struct{ http.RoundTripper }

func (c confined) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.RoundTripper.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode/100 == 3 {
		response.Body.Close()
		return nil, errRedirect
	}
	response.Body = http.MaxBytesReader(nil, response.Body, maxAnswer)
	return response, nil
}

// secretive matches what may be a share or a token in the words of a server that echoes its input.
var secretive = regexp.MustCompile(`[A-Za-z0-9+/_=\\%-]{24,}`)

// describe says in a line why a call failed. It is the same line for the same fault, so that a fault
// which lasts changes no status.
func describe(err error) error {
	if answer, ok := errors.AsType[*api.ResponseError](err); ok {
		words := strings.Join(strings.Fields(strings.Join(answer.Errors, "; ")), " ")
		if answer.RawError && strings.Contains(words, "HTTP request to an HTTPS server") {
			return reason.Errorf(reason.VaultTLSFailed, "Vault speaks TLS: remove tls.disabled")
		} else if answer.RawError {
			words = "the answer is not Vault's"
		}
		return reason.Errorf(reason.VaultFailed, "Vault answered %d: %s", answer.StatusCode, redact(words))
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return reason.Errorf(reason.PlainHTTP, "Vault speaks plain HTTP: give it a certificate, or accept the risk with tls.disabled: true")
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return reason.Errorf(reason.VaultTLSFailed, "a certificate of Vault's is valid only from %s to %s",
			invalid.Cert.NotBefore.Format(time.RFC3339), invalid.Cert.NotAfter.Format(time.RFC3339))
	}
	if unverified, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return reason.Errorf(reason.VaultTLSFailed, "%w: check tls.serverName and tls.caBundle", unverified.Err)
	}
	if errors.Is(err, syscall.ECONNREFUSED) {
		return reason.Errorf(reason.VaultStarting, "Vault is not listening")
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return reason.Errorf(reason.VaultUnreachable, "Vault does not answer in time")
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return reason.Errorf(reason.VaultUnreachable, "the name %s cannot be resolved", lookup.Name)
	}
	if operation, ok := errors.AsType[*net.OpError](err); ok && operation.Op == "remote error" {
		return reason.Errorf(reason.VaultTLSFailed, "Vault ended the handshake (%w): does it need tls.clientCertificate?", operation.Err)
	} else if ok {
		// The whole error names the local port, which differs each time.
		err = operation.Err
	}
	return reason.Errorf(reason.VaultUnreachable, "the call to Vault failed: %s", redact(err.Error()))
}

func redact(words string) string {
	return text.Line(secretive.ReplaceAllString(words, "[redacted]"), 256)
}
