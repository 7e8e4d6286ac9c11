package unsealing_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/hashicorp/vault/api"

	"plinth.dev/plinth/e2e/vaultserver"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/vault"
)

func TestKV(t *testing.T) {
	t.Parallel()
	server := start(t, vaultserver.Options{})
	keys := initialise(t, server)
	must(t, server.Unseal(t.Context(), keys))
	write := func(path string, data map[string]any) {
		t.Helper()
		_, err := server.API.Logical().Write(path, data)
		must(t, err)
	}
	fields := map[string]any{"note": "not a share"}
	for name, value := range keys.Shares.Fields() {
		fields[name] = string(value)
	}
	var whole map[string]any
	must(t, json.Unmarshal(keys.Output, &whole))

	must(t, server.API.Sys().Mount("team/two", &api.MountInput{Type: "kv", Options: map[string]string{"version": "2"}}))
	must(t, server.API.Sys().Mount("one", &api.MountInput{Type: "kv", Options: map[string]string{"version": "1"}}))
	must(t, server.API.Sys().Mount("unversioned", &api.MountInput{Type: "kv"}))
	must(t, server.API.Sys().EnableAuthWithOptions("people", &api.EnableAuthOptions{Type: "userpass"}))
	must(t, server.API.Sys().PutPolicy("shares", `
		path "one/*" { capabilities = ["read"] }
		path "unversioned/shares" { capabilities = ["read"] }
		path "team/two/data/a/shares" { capabilities = ["read"] }`))
	write("auth/people/users/plinth", map[string]any{"password": "s3cret pass", "policies": "shares"})
	write("one/shares", fields)
	write("one/init", whole)
	write("one/file", map[string]any{"init.json": string(keys.Output)})
	write("one/other", map[string]any{"colour": "blue"})
	write("unversioned/shares", fields)
	must(t, server.WriteKV(t.Context(), "team/two", "a/shares", fields))

	client := connect(t, server, vault.TLS{})
	login, err := vault.Userpass("people", "plinth", "s3cret pass")
	must(t, err)
	for _, entry := range []string{"one/shares", "one/init", "one/file", "unversioned/shares", "team/two/a/shares"} {
		t.Run(entry, func(t *testing.T) {
			found, err := client.ReadShares(t.Context(), login, entry)
			must(t, err)
			if len(found.Shares) != 5 || len(found.Shares.Without(keys.Shares)) > 0 || len(found.Problems) > 0 {
				t.Errorf("got %v, with the problems %q", found.Shares, found.Problems)
			}
		})
	}
	for entry, code := range map[string]reason.Code{
		"one/missing": reason.ObjectMissing, "one/other": reason.SharesInvalid, "team/two/forbidden": reason.VaultFailed,
	} {
		t.Run(entry, func(t *testing.T) {
			_, err := client.ReadShares(t.Context(), login, entry)
			wantCode(t, err, code)
		})
	}
	t.Run("a wrong password", func(t *testing.T) {
		wrong, err := vault.Userpass("people", "plinth", "hunter2")
		must(t, err)
		if _, err := client.ReadShares(t.Context(), wrong, "one/shares"); err == nil || !strings.Contains(err.Error(), "invalid username or password") {
			t.Errorf("got %v", err)
		}
	})
	t.Run("every token was revoked", func(t *testing.T) {
		accessors, err := server.API.Logical().List("auth/token/accessors")
		must(t, err)
		if left := accessors.Data["keys"].([]any); len(left) != 1 {
			t.Errorf("%d tokens are left, want only root's", len(left))
		}
	})
}
