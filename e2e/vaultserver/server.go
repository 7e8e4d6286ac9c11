// Package vaultserver runs real Vault servers on loopback.
package vaultserver

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/hashicorp/vault/api"

	"plinth.dev/plinth/e2e/process"
	"plinth.dev/plinth/e2e/tools"
	"plinth.dev/plinth/pkg/shares"
	"plinth.dev/plinth/pkg/vault"
)

// Options describes a server.
type Options struct {
	// Dir holds its data, its configuration and its log.
	Dir string
	// Listen is the host:port of its API.
	Listen string
	// TLS is its certificate; without one it speaks plain HTTP.
	TLS *Certificates
	// RequireClientCertificate turns away clients that have none from the same CA.
	RequireClientCertificate bool
	// Raft, a host:port for its peers, gives it raft storage in place of files. Join is the host:port of
	// the API of a server to join.
	Raft, Join string
	// Stanzas are added to its configuration.
	Stanzas string
}

// Server is one Vault server, which keeps its data across restarts.
type Server struct {
	Options
	// API is a client of it, with the root token once Init has run.
	API *api.Client

	mu      sync.Mutex
	process *process.Process
}

var program = sync.OnceValues(func() (string, error) { return tools.Vault.Path(context.Background()) })

// New returns a server that is not running yet.
func New(options Options) (*Server, error) {
	s := &Server{Options: options}
	if err := os.MkdirAll(filepath.Join(s.Dir, "data"), 0o700); err != nil {
		return nil, err
	}
	var err error
	s.API, err = s.Client()
	return s, err
}

// Address returns the URL of its API.
func (s *Server) Address() string {
	if s.TLS == nil {
		return "http://" + s.Listen
	}
	return "https://" + s.Listen
}

// Client returns a new client, with no token and no connection yet.
func (s *Server) Client() (*api.Client, error) {
	return vault.NewAPI(&api.Config{Address: s.Address(), HttpClient: s.TLS.httpClient(), Timeout: process.Patience})
}

// Launch starts the program, in place of any that runs, and does not wait for it to listen.
func (s *Server) Launch() error {
	path, err := program()
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.process.Kill()
	config := filepath.Join(s.Dir, "vault.hcl")
	if err := os.WriteFile(config, []byte(s.configuration()), 0o600); err != nil {
		return err
	}
	command := exec.Command(path, "server", "-config", config)
	// None of the caller's VAULT_ variables may reach it.
	command.Env = []string{"HOME=" + s.Dir}
	s.process, err = process.StartCommand(filepath.Join(s.Dir, "vault.log"), command)
	return err
}

// Await returns once the server answers.
func (s *Server) Await(ctx context.Context) error {
	s.mu.Lock()
	running := s.process
	s.mu.Unlock()
	return running.Await(ctx, func(ctx context.Context) error {
		_, err := s.API.Sys().SealStatusWithContext(ctx)
		return err
	})
}

// Start is Launch, then Await.
func (s *Server) Start(ctx context.Context) error {
	if err := s.Launch(); err != nil {
		return err
	}
	return s.Await(ctx)
}

// Stop kills the program.
func (s *Server) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.process.Kill()
}

// Signal sends the program a signal: SIGSTOP makes it hang.
func (s *Server) Signal(signal syscall.Signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.process.Signal(signal)
}

func (s *Server) configuration() string {
	listener, join := "tls_disable = true", ""
	if s.TLS != nil {
		listener = fmt.Sprintf("tls_cert_file = %q\ntls_key_file = %q\ntls_client_ca_file = %q\ntls_require_and_verify_client_cert = %t",
			s.TLS.CertificateFile, s.TLS.KeyFile, s.TLS.CAFile, s.RequireClientCertificate)
	}
	if s.Join != "" && s.TLS != nil {
		join = fmt.Sprintf("retry_join {\nleader_api_addr = %q\nleader_ca_cert_file = %q\nleader_tls_servername = %q\n}",
			"https://"+s.Join, s.TLS.CAFile, s.TLS.Name)
	} else if s.Join != "" {
		join = fmt.Sprintf("retry_join {\nleader_api_addr = %q\n}", "http://"+s.Join)
	}
	data := filepath.Join(s.Dir, "data")
	storage := fmt.Sprintf("disable_clustering = true\nstorage \"file\" {\npath = %q\n}", data)
	if s.Raft != "" {
		listener += fmt.Sprintf("\ncluster_address = %q", s.Raft)
		storage = fmt.Sprintf("cluster_addr = %q\nstorage \"raft\" {\npath = %q\nperformance_multiplier = 1\n%s\n}", "https://"+s.Raft, data, join)
	}
	return fmt.Sprintf("disable_mlock = true\napi_addr = %q\n%s\nlistener \"tcp\" {\naddress = %q\n%s\n}\n%s\n",
		s.Address(), storage, s.Listen, listener, s.Stanzas)
}

// Keys is what initialising gave.
type Keys struct {
	// Output is the HTTP API's answer, root token included.
	Output []byte
	Shares shares.Set
	Token  string
}

// Init initialises the server with five shares and a threshold of three, and leaves it sealed.
func (s *Server) Init(ctx context.Context) (*Keys, error) {
	answer, err := s.API.Sys().InitWithContext(ctx, &api.InitRequest{SecretShares: 5, SecretThreshold: 3})
	if err != nil {
		return nil, fmt.Errorf("initialising Vault: %w", err)
	}
	s.API.SetToken(answer.RootToken)
	output, err := json.Marshal(answer)
	if err != nil {
		return nil, err
	}
	found, err := shares.Read(output)
	if err != nil {
		return nil, err
	}
	return &Keys{Output: output, Shares: found.Shares, Token: answer.RootToken}, nil
}

// Unseal does by hand what Plinth does.
func (s *Server) Unseal(ctx context.Context, keys *Keys) error {
	for _, share := range keys.Shares[:3] {
		if _, err := s.API.Sys().UnsealWithContext(ctx, share.Encode()); err != nil {
			return fmt.Errorf("unsealing Vault: %w", err)
		}
	}
	return nil
}

// Sealed asks the server.
func (s *Server) Sealed(ctx context.Context) (bool, error) {
	status, err := s.API.Sys().SealStatusWithContext(ctx)
	return err != nil || status.Sealed, err
}

// AwaitUnsealed returns once the server says so.
func (s *Server) AwaitUnsealed(ctx context.Context) error {
	return process.Poll(ctx, "Vault at "+s.Listen+" to be unsealed", func(ctx context.Context) error {
		sealed, err := s.Sealed(ctx)
		if err == nil && sealed {
			err = fmt.Errorf("it is sealed; see %s", filepath.Join(s.Dir, "vault.log"))
		}
		return err
	})
}

// WriteKV writes an entry of a KV engine of version 2, which refuses for a moment after it is mounted.
func (s *Server) WriteKV(ctx context.Context, mount, entry string, data map[string]any) error {
	return process.Poll(ctx, "the KV engine at "+mount, func(ctx context.Context) error {
		_, err := s.API.KVv2(mount).Put(ctx, entry, data)
		return err
	})
}
