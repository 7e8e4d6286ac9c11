package vault

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/shares"
)

// These are the things that a real Vault does not do. e2e/unsealing has those that it does.

var (
	sealed = &Seal{Type: "shamir", Initialized: true, Sealed: true, T: 1}
	share  = shares.Share{Name: "one", Key: bytes.Repeat([]byte{0x5a, 0xfb}, 16)}
)

func serve(t *testing.T, handler http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client, err := New(server.URL, TLS{})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func bystander(t *testing.T) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("another server was sent %s %s", r.Method, r.URL)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	elsewhere := bystander(t)
	for _, code := range []int{301, 302, 303, 307, 308} {
		client := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, elsewhere+r.URL.Path, code) })
		if _, err := client.Unseal(t.Context(), sealed, shares.Set{share}); err == nil || !strings.Contains(err.Error(), "redirect") {
			t.Errorf("%d: got %v", code, err)
		}
	}
}

func TestTheEnvironmentIsIgnored(t *testing.T) {
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "VAULT_PROXY_ADDR", "VAULT_HTTP_PROXY", "VAULT_ADDR", "VAULT_AGENT_ADDR"} {
		t.Setenv(name, bystander(t))
	}
	t.Setenv("VAULT_TOKEN", "from-env")
	t.Setenv("VAULT_NAMESPACE", "from-env")
	t.Setenv("VAULT_HEADERS", `{"Extra": "from-env"}`)
	t.Setenv("VAULT_CACERT", t.TempDir()+"/missing")
	t.Setenv("VAULT_SKIP_VERIFY", "true")
	client := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if headers := fmt.Sprint(r.Header); strings.Contains(headers, "from-env") {
			t.Errorf("sent %s", headers)
		}
		fmt.Fprint(w, `{"type": "shamir"}`)
	})
	if _, err := client.Unseal(t.Context(), sealed, shares.Set{share}); err != nil {
		t.Error(err)
	}
	// Go never proxies to loopback, so the call above cannot show this.
	if client.transport.Proxy != nil || client.transport.TLSClientConfig.InsecureSkipVerify {
		t.Error("the transport has a proxy, or verifies nothing")
	}
}

func TestAnEchoedSecretIsRedacted(t *testing.T) {
	for _, format := range []string{`{"errors": [%q]}`, "%s"} {
		client := serve(t, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			http.Error(w, fmt.Sprintf(format, body), http.StatusBadGateway)
		})
		if _, err := client.Unseal(t.Context(), sealed, shares.Set{share}); err == nil || strings.Contains(err.Error(), share.Encode()[:8]) {
			t.Errorf("got %v", err)
		}
		login, _ := Userpass("userpass", "plinth", "hunter2")
		if _, err := client.ReadShares(t.Context(), login, "kv/shares"); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v", err)
		}
	}
}

func TestOtherAnswersAreNotVault(t *testing.T) {
	for _, body := range []string{"{}", "<html>", `{"type": "shamir", "version": "` + strings.Repeat("1", maxAnswer) + `"}`} {
		client := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
		if seal, err := client.Seal(t.Context()); err == nil {
			t.Errorf("%.30q was read as sealed: %t", body, seal.Sealed)
		}
	}
}

func TestPlainHTTPMustBeAskedFor(t *testing.T) {
	client, _ := New(strings.Replace(bystander(t), "http:", "https:", 1), TLS{})
	if _, err := client.Seal(t.Context()); reason.Of(err) != reason.PlainHTTP {
		t.Errorf("got %v", err)
	}
	if _, err := New("unix://"+t.TempDir()+"/socket", TLS{}); err == nil {
		t.Error("a socket's path was accepted")
	}
}

func TestAnAutoSealCalledShamirGetsNothing(t *testing.T) {
	client, _ := New(bystander(t), TLS{})
	seal := *sealed
	seal.RecoverySeal = true
	if _, err := client.Unseal(t.Context(), &seal, shares.Set{share}); reason.Of(err) != reason.AutoSeal {
		t.Errorf("got %v", err)
	}
}

func TestSharesSpreadOverServersEndTheAttempt(t *testing.T) {
	var calls atomic.Int32
	client := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		fmt.Fprint(w, `{"type": "shamir", "initialized": true, "sealed": true, "t": 2, "progress": 1}`)
	})
	seal := *sealed
	seal.T = 2
	_, err := client.Unseal(t.Context(), &seal, shares.Set{share, {Key: []byte{1}}, {Key: []byte{2}}})
	if err == nil || !strings.Contains(err.Error(), "several servers") || calls.Load() != 2 {
		t.Errorf("got %v after %d calls", err, calls.Load())
	}
}

func TestAUsernameStaysOutOfThePath(t *testing.T) {
	for _, user := range []string{"", "..", "../../../sys/seal", "a/b", "a?b", "a\n"} {
		if _, err := Userpass("userpass", user, "password"); err == nil {
			t.Errorf("%q was accepted", user)
		}
	}
}
