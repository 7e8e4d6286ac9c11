package member

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

const kubeconfig = `apiVersion: v1
kind: Config
current-context: x
contexts: [{name: x, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: "https://member.invalid"}}]
users: [{name: u, user: {token: hunter2}}, {name: unused, user: {exec: {command: a}}}]
`

func TestKubeconfigAsPeopleSaveIt(t *testing.T) {
	for name, data := range map[string]string{
		"plain": kubeconfig, "CRLF": strings.ReplaceAll(kubeconfig, "\n", "\r\n"), "BOM": "\uFEFF" + kubeconfig,
		"a title":    "# edge-1\n\n---\n" + kubeconfig + "\n\n",
		"no current": strings.Replace(kubeconfig, "current-context: x\n", "", 1),
	} {
		if config, err := ParseKubeconfig([]byte(data)); err != nil || config.Host != "https://member.invalid" || config.BearerToken != "hunter2" {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestKubeconfigRefusals(t *testing.T) {
	const token, server = "token: hunter2", `server: "https://member.invalid"`
	for _, c := range []struct{ old, edited, want string }{
		{token, token + ", exec: {command: a}", "run a command"},
		{token, token + ", auth-provider: {name: oidc}", "run a plugin"},
		{token, token + ", tokenFile: a", "local file"},
		{token, token + ", client-certificate: a", "local file"},
		{token, token + ", client-key: a", "local file"},
		{server, server + ", certificate-authority: a", "local file"},
		{server, server + ", insecure-skip-tls-verify: true", "skip TLS"},
		{server, server + ", certificate-authority-data: YQ==", "certificates cannot be used"},
		{server, server + ", proxy-url: 'file:///a'", "proxy-url"},
		{"https://", "http://", "must be https"},
		{"https://", "", "must be https"},
		{"https://", "https://a:hunter2@", "must be https"},
		{token, "username: a", "neither a token"},
		{token, "token: [hunter2]", "not a kubeconfig"},
		{"current-context: x", "current-context: z", "current-context"},
		{"user: u}", "user: v}", "does not have"},
	} {
		_, err := ParseKubeconfig([]byte(strings.Replace(kubeconfig, c.old, c.edited, 1)))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", c.edited, err, c.want)
		}
	}
}

func FuzzParseKubeconfig(f *testing.F) {
	f.Add([]byte(kubeconfig))
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := ParseKubeconfig(data)
		if err == nil && (c.ExecProvider != nil || c.AuthProvider != nil || c.Insecure || c.BearerTokenFile+c.CAFile+c.CertFile+c.KeyFile != "") {
			t.Fatalf("accepted %v", c)
		}
	})
}

func TestWitness(t *testing.T) {
	var w Witness
	now := time.Now()
	lease := func(process string, renewal int64) *coordinationv1.Lease {
		// The member's clock is decades off, and runs backwards.
		return &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.TermLabel: process}},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("pod"), RenewTime: &metav1.MicroTime{Time: time.Unix(1000-renewal, 0)}},
		}
	}
	by := func(process string, trusted int32) *v1alpha1.CensusStatus {
		return &v1alpha1.CensusStatus{Census: v1alpha1.Census{Counted: 1, Trusted: trusted}, Term: Term(lease(process, 0))}
	}
	for _, step := range []struct {
		what   string
		after  time.Duration
		lease  *coordinationv1.Lease
		census *v1alpha1.CensusStatus
		counts bool
	}{
		{"one look proves nothing", 0, lease("a", 1), by("a", 1), false},
		{"a renewal", time.Second, lease("a", 2), by("a", 1), true},
		{"a pause", 5 * time.Second, lease("a", 2), by("a", 1), true},
		{"no more renewals", 5 * time.Second, lease("a", 2), by("a", 1), false},
		{"a renewal at some time in the last hour", time.Hour, lease("a", 3), by("a", 1), false},
		{"and a recent one", time.Second, lease("a", 4), by("a", 1), true},
		{"a restart under the same name", time.Second, lease("b", 5), by("b", 1), false},
		{"the last leader's count", time.Second, lease("b", 6), by("a", 1), false},
		{"no count", time.Second, lease("b", 7), nil, false},
		{"more trusted nodes than nodes", time.Second, lease("b", 8), by("b", 2), false},
		{"its own count", time.Second, lease("b", 9), by("b", 1), true},
	} {
		now = now.Add(step.after)
		if w.Saw(now, step.lease, step.census); (w.Trust(now).Nodes != nil) != step.counts {
			t.Errorf("%s: %s", step.what, Describe(w.Trust(now)))
		}
	}
	if w.Trust(now.Add(Lifetime)).Nodes != nil {
		t.Error("it counts while the hub cannot look")
	}
}

func TestGuard(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/redirect":
			http.Redirect(w, r, "/fine", http.StatusFound)
		case "/large":
			_, _ = w.Write(make([]byte, 2*maxObjectAnswer)) // The client hangs up.
		case "/hang":
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}
	}))
	defer server.Close()
	life, end := context.WithCancel(t.Context())
	defer end()
	client, err := rest.HTTPClientFor(Guard(life, &rest.Config{Host: server.URL}))
	if err != nil {
		t.Fatal(err)
	}
	get := func(path string, meanwhile func()) error {
		response, err := client.Get(server.URL + path)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		meanwhile()
		_, err = io.Copy(io.Discard, response.Body)
		return err
	}
	for path, want := range map[string]string{"/fine": "", "/large?limit=1": "", "/large": "larger than 4 MiB", "/redirect": "not followed"} {
		if err := get(path, func() {}); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
	if get("/hang", end) == nil || get("/fine", func() {}) == nil {
		t.Error("a request outlived the link")
	}
}
