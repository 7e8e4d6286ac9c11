package vaults

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/shares"
	"plinth.dev/plinth/pkg/unseal"
	"plinth.dev/plinth/pkg/vault"
)

const (
	// kvInterval is how old the shares may get, and so how long after a rekey the new ones are known.
	kvInterval = time.Minute
	// kvPause is the least time between two reads.
	kvPause   = 500 * time.Millisecond
	kvTimeout = 10 * time.Second
)

type kvServer struct {
	address string
	// node is where it runs, if it is one of the Vault's own pods.
	node string
}

// kvRequest is all that reading takes.
type kvRequest struct {
	spec    v1alpha1.VaultUnsealSpec
	servers []kvServer
	tls     vault.TLS
	// login is set for userpass.
	login vault.Login
}

// kvSource keeps the shares of one KV entry in memory. It reads on its own, so that a Vault which hangs
// holds up no pass.
type kvSource struct {
	*keeper
	vault types.NamespacedName
	// origin names the entry. Another entry gets another source.
	origin string
	stop   context.CancelFunc
	wake   chan struct{}

	state   sync.Mutex // guards the rest
	request *kvRequest
	found   *shares.Found
	err     error
}

func (k *keeper) newKVSource(origin string, vault types.NamespacedName) *kvSource {
	s := &kvSource{
		keeper: k, vault: vault, origin: origin, wake: make(chan struct{}, 1),
		err: reason.Errorf(reason.SharesUnavailable, "the shares are being read from KV"),
	}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(k.life)
	go s.run(ctx)
	return s
}

func (s *kvSource) close() {
	if s != nil {
		s.stop()
	}
}

func (s *kvSource) refresh() {
	if s != nil {
		signal(s.wake)
	}
}

// read says how to read from now on, or with nil not to, and returns the outcome so far.
func (s *kvSource) read(request *kvRequest) (*shares.Found, error) {
	s.state.Lock()
	defer s.state.Unlock()
	if !reflect.DeepEqual(request, s.request) {
		s.request = request
		signal(s.wake)
	}
	return s.found, s.err
}

func (s *kvSource) run(ctx context.Context) {
	retry := kvPause
	for wait := kvInterval; ; {
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
		case <-time.After(wait):
		}
		s.state.Lock()
		request := s.request
		s.state.Unlock()
		if wait = kvInterval; request == nil {
			continue
		}
		found, err := s.fetch(ctx, request)
		s.state.Lock()
		s.found, s.err = cmp.Or(found, s.found), err
		s.state.Unlock()
		if s.enqueue(s.vault, 0); err == nil {
			retry = kvPause
		} else {
			wait, retry = retry, min(2*retry, kvInterval)
		}
		time.Sleep(kvPause)
	}
}

func (s *kvSource) fetch(ctx context.Context, request *kvRequest) (found *shares.Found, err error) {
	for _, server := range request.servers {
		if found, err = s.fetchFrom(ctx, request, server); err == nil {
			return found, nil
		}
	}
	if code := reason.Of(err); code == reason.SharesInvalid || code == reason.ObjectMissing {
		return nil, err
	}
	return nil, reason.Errorf(reason.SharesUnavailable, "shares.kv: %w", err)
}

func (s *kvSource) fetchFrom(ctx context.Context, request *kvRequest, server kvServer) (*shares.Found, error) {
	ctx, cancel := context.WithTimeout(ctx, kvTimeout)
	defer cancel()
	if server.node != "" {
		if err := unseal.Grants(&request.spec, standingOf(server.node, s.fleet.Standing(server.node))); err != nil {
			return nil, err
		}
	}
	spec, login := request.spec.Shares.KV, request.login
	if spec.Kubernetes != nil {
		token, err := s.token(ctx, cmp.Or(spec.Kubernetes.Audience, "vault"))
		if err != nil {
			return nil, err
		}
		login = vault.Kubernetes(string(cmp.Or(spec.Kubernetes.Mount, "kubernetes")), spec.Kubernetes.Role, token)
	}
	client, err := vault.New(server.address, request.tls)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return client.ReadShares(ctx, login, string(spec.Path))
}

// token returns one of the namespace's own. The aggregator's would let that Vault's owner act as it.
func (s *kvSource) token(ctx context.Context, audience string) (string, error) {
	const shortest = 600
	issued, err := s.live.CoreV1().ServiceAccounts(s.vault.Namespace).CreateToken(ctx, unseal.ServiceAccount, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{Audiences: []string{audience}, ExpirationSeconds: new(int64(shortest))},
	}, metav1.CreateOptions{})
	if apierrors.IsNotFound(err) {
		return "", unseal.Missing("ServiceAccount", unseal.ServiceAccount)
	} else if err != nil {
		return "", fmt.Errorf("getting a token for %s: %w", unseal.ServiceAccount, err)
	}
	return issued.Status.Token, nil
}
