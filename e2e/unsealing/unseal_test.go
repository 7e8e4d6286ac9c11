package unsealing_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/vault/api"

	"plinth.dev/plinth/e2e/process"
	"plinth.dev/plinth/e2e/vaultserver"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/shares"
	"plinth.dev/plinth/pkg/vault"
)

func TestShares(t *testing.T) {
	t.Parallel()
	server := start(t, vaultserver.Options{})
	client := connect(t, server, vault.TLS{})
	_, err := unseal(t, client, shares.Set{{Key: make([]byte, 33)}})
	wantCode(t, err, reason.NotInitialized)
	keys := initialise(t, server)

	unseals := func(t *testing.T, set shares.Set, wrong ...string) {
		t.Helper()
		result, err := unseal(t, client, set)
		must(t, err)
		if result.Seal.Sealed || !slices.Equal(result.Wrong, wrong) {
			t.Fatalf("sealed %t with %q wrong, want unsealed with %q", result.Seal.Sealed, result.Wrong, wrong)
		}
		must(t, server.API.Sys().Seal())
	}
	byHand := func(t *testing.T, share shares.Share) {
		t.Helper()
		_, err := server.API.Sys().Unseal(share.Encode())
		must(t, err)
	}
	t.Run("all right", func(t *testing.T) { unseals(t, keys.Shares) })
	t.Run("just enough", func(t *testing.T) { unseals(t, keys.Shares[2:]) })
	for size := 4; size <= 5; size++ {
		for i := range size {
			t.Run(fmt.Sprintf("share %d of %d wrong", i+1, size), func(t *testing.T) {
				unseals(t, spoil(keys.Shares[:size], i), keys.Shares[i].Name)
			})
		}
	}
	t.Run("two wrong", func(t *testing.T) { unseals(t, spoil(keys.Shares, 0, 2), "key 1", "key 3") })
	t.Run("a wrong share with another's x", func(t *testing.T) {
		set := keys.Shares[:4].Clone()
		set[0].Key[32] = set[1].Key[32]
		unseals(t, set, "key 1")
	})
	t.Run("too many wrong", func(t *testing.T) {
		_, err := unseal(t, client, spoil(keys.Shares, 0, 2, 4))
		wantCode(t, err, reason.SharesRejected)
	})
	t.Run("someone has entered a right share", func(t *testing.T) {
		byHand(t, keys.Shares[0])
		unseals(t, keys.Shares)
	})
	t.Run("someone has entered a wrong share", func(t *testing.T) {
		byHand(t, spoil(keys.Shares, 4)[4])
		unseals(t, keys.Shares[:3])
	})
	t.Run("fewer than the threshold join another's", func(t *testing.T) {
		for _, set := range []shares.Set{keys.Shares[:1], keys.Shares[:2]} {
			result, err := unseal(t, client, set)
			must(t, err)
			if !result.Seal.Sealed || result.Seal.Progress != len(set) || result.Joining {
				t.Fatalf("after %d shares: %+v", len(set), *result.Seal)
			}
		}
		unseals(t, keys.Shares[4:])
	})
	t.Run("a rekey", func(t *testing.T) {
		must(t, server.Unseal(t.Context(), keys))
		begun, err := server.API.Sys().RekeyInit(&api.RekeyInitRequest{SecretShares: 1, SecretThreshold: 1})
		must(t, err)
		var update *api.RekeyUpdateResponse
		for _, share := range keys.Shares[:3] {
			update, err = server.API.Sys().RekeyUpdate(share.Encode(), begun.Nonce)
			must(t, err)
		}
		must(t, server.API.Sys().Seal())
		_, err = unseal(t, client, keys.Shares)
		wantCode(t, err, reason.SharesRejected)
		found, err := shares.Read([]byte("Key 1: " + update.KeysB64[0]))
		must(t, err)
		unseals(t, found.Shares)
	})
}

func TestTLS(t *testing.T) {
	t.Parallel()
	own, err := vaultserver.NewCertificates(t.TempDir(), "vault.vault.svc")
	must(t, err)
	other, err := vaultserver.NewCertificates(t.TempDir(), "vault.vault.svc")
	must(t, err)
	server := start(t, vaultserver.Options{TLS: own, RequireClientCertificate: true})
	for name, c := range map[string]struct {
		options vault.TLS
		want    reason.Code
	}{
		"right":            {vault.TLS{ServerName: own.Name, CA: own.CA, Certificate: own.Certificate, Key: own.Key}, ""},
		"another name":     {vault.TLS{ServerName: "other.svc", CA: own.CA, Certificate: own.Certificate, Key: own.Key}, reason.VaultTLSFailed},
		"another CA":       {vault.TLS{ServerName: own.Name, CA: other.CA, Certificate: own.Certificate, Key: own.Key}, reason.VaultTLSFailed},
		"the system's CAs": {vault.TLS{ServerName: own.Name, Certificate: own.Certificate, Key: own.Key}, reason.VaultTLSFailed},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := connect(t, server, c.options).Seal(t.Context())
			wantCode(t, err, c.want)
		})
	}
	t.Run("no client certificate", func(t *testing.T) {
		// TLS 1.3 refuses a client after its handshake, so the refusal may be lost in a reset.
		if _, err := connect(t, server, vault.TLS{ServerName: own.Name, CA: own.CA}).Seal(t.Context()); err == nil {
			t.Error("Vault answered")
		}
	})
	t.Run("plain HTTP to TLS", func(t *testing.T) {
		client, err := vault.New("http://"+server.Listen, vault.TLS{})
		must(t, err)
		must(t, process.Poll(t.Context(), "an answer that no reset cuts short", func(ctx context.Context) error {
			if _, err := client.Seal(ctx); reason.Of(err) != reason.VaultTLSFailed {
				return fmt.Errorf("got %w", err)
			}
			return nil
		}))
	})
}

func TestAutoSealAndMigration(t *testing.T) {
	t.Parallel()
	transit := start(t, vaultserver.Options{})
	transitKeys := initialise(t, transit)
	must(t, transit.Unseal(t.Context(), transitKeys))
	must(t, transit.API.Sys().Mount("transit", &api.MountInput{Type: "transit"}))
	_, err := transit.API.Logical().Write("transit/keys/seal", nil)
	must(t, err)

	server := start(t, vaultserver.Options{})
	keys := initialise(t, server)
	must(t, server.Unseal(t.Context(), keys))
	server.Stanzas = fmt.Sprintf("seal \"transit\" {\naddress = %q\ntoken = %q\nkey_name = \"seal\"\nmount_path = \"transit\"\n}", transit.Address(), transitKeys.Token)
	must(t, server.Start(t.Context()))
	client := connect(t, server, vault.TLS{})
	sentNothing := func(code reason.Code) {
		t.Helper()
		_, err := unseal(t, client, keys.Shares)
		wantCode(t, err, code)
		status, err := server.API.Sys().SealStatus()
		must(t, err)
		if !status.Sealed || status.Progress != 0 {
			t.Fatalf("Vault was sent shares: %+v", *status)
		}
	}
	sentNothing(reason.SealMigration)

	// The shares become recovery keys, which would unseal it.
	for _, share := range keys.Shares[:3] {
		_, err := server.API.Sys().UnsealWithOptions(&api.UnsealOpts{Key: share.Encode(), Migrate: true})
		must(t, err)
	}
	must(t, server.Start(t.Context()))
	must(t, server.AwaitUnsealed(t.Context()))
	must(t, process.Poll(t.Context(), "the seal", server.API.Sys().SealWithContext))
	sentNothing(reason.AutoSeal)
}

func TestFollowerJoinsDespiteAWrongShare(t *testing.T) {
	t.Parallel()
	leader := start(t, vaultserver.Options{Raft: freeAddress(t)})
	follower := start(t, vaultserver.Options{Raft: freeAddress(t), Join: leader.Listen})
	keys := initialise(t, leader)
	client := connect(t, follower, vault.TLS{})
	_, err := unseal(t, client, keys.Shares)
	if wantCode(t, err, reason.NotInitialized); !strings.Contains(err.Error(), "retry_join") {
		t.Errorf("%q does not hint at retry_join", err)
	}
	must(t, leader.Unseal(t.Context(), keys))
	must(t, process.Poll(t.Context(), "the follower to find its leader", func(ctx context.Context) error {
		seal, err := client.Seal(ctx)
		if err != nil {
			return err
		}
		return seal.Obstacle()
	}))
	result, err := unseal(t, client, spoil(keys.Shares, 0))
	must(t, err)
	if result.Seal.Sealed && !result.Joining {
		t.Fatal("the follower is neither unsealed nor joining")
	}
	must(t, follower.AwaitUnsealed(t.Context()))
}
