// Package unsealing_test tries pkg/vault on real Vault servers, with no cluster.
package unsealing_test

import (
	"testing"

	"plinth.dev/plinth/e2e/process"
	"plinth.dev/plinth/e2e/vaultserver"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/shares"
	"plinth.dev/plinth/pkg/vault"
)

var ports process.Ports

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantCode(t *testing.T, err error, code reason.Code) {
	t.Helper()
	if reason.Of(err) != code {
		t.Fatalf("got %q (%v), want %s", reason.Of(err), err, code)
	}
}

func freeAddress(t *testing.T) string {
	t.Helper()
	address, err := ports.Reserve()
	must(t, err)
	return address
}

func start(t *testing.T, options vaultserver.Options) *vaultserver.Server {
	t.Helper()
	options.Dir, options.Listen = t.TempDir(), freeAddress(t)
	server, err := vaultserver.New(options)
	must(t, err)
	t.Cleanup(server.Stop)
	must(t, server.Start(t.Context()))
	return server
}

func initialise(t *testing.T, server *vaultserver.Server) *vaultserver.Keys {
	t.Helper()
	keys, err := server.Init(t.Context())
	must(t, err)
	return keys
}

func connect(t *testing.T, server *vaultserver.Server, options vault.TLS) *vault.Client {
	t.Helper()
	client, err := vault.New(server.Address(), options)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

func unseal(t *testing.T, client *vault.Client, set shares.Set) (vault.Result, error) {
	t.Helper()
	seal, err := client.Seal(t.Context())
	must(t, err)
	return client.Unseal(t.Context(), seal, set)
}

// spoil returns the shares with one bit changed in each that is named by its index.
func spoil(set shares.Set, indexes ...int) shares.Set {
	set = set.Clone()
	for _, i := range indexes {
		set[i].Key[i] ^= 1
	}
	return set
}
