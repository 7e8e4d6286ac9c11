package kube

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

func TestConnectPicksAsKubectlDoes(t *testing.T) {
	write := func(host string) string {
		path := filepath.Join(t.TempDir(), "config")
		config := fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: a,
clusters: [{name: a, cluster: {server: "https://a.%s"}}, {name: b, cluster: {server: "https://b.%[1]s"}}],
contexts: [{name: a, context: {cluster: a}}, {name: b, context: {cluster: b, namespace: shop}}]}`, host)
		if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	t.Setenv("KUBECONFIG", write("env.invalid"))
	for options, want := range map[Options]string{
		{}:                                  "https://a.env.invalid default",
		{Context: "b"}:                      "https://b.env.invalid shop",
		{Context: "b", Namespace: "vault"}:  "https://b.env.invalid vault",
		{Kubeconfig: write("flag.invalid")}: "https://a.flag.invalid default",
		{Context: "c"}:                      `context "c" does not exist`,
		{Kubeconfig: "missing"}:             "no such file",
	} {
		cluster, err := Connect(options)
		got := fmt.Sprint(err)
		if err == nil {
			got = cluster.Config.Host + " " + cluster.Namespace
		}
		if !strings.Contains(got, want) {
			t.Errorf("%+v: got %q, want %q", options, got, want)
		}
	}
}

func serve(t *testing.T, handler http.HandlerFunc) *Cluster {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	cluster, err := New(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	return cluster
}

func TestListFollowsPagesUpToItsLimit(t *testing.T) {
	next := map[string]string{"": "x", "x": "y"}
	cluster := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"metadata":{"continue":%q},"items":[{}]}`, next[r.FormValue("continue")])
	})
	for limit, want := range map[int64]int{0: 3, 2: 2} {
		if got, err := For[v1alpha1.TrustPolicy](cluster).List(t.Context(), metav1.ListOptions{Limit: limit}); len(got) != want {
			t.Errorf("limit %d: got %d items, %v; want %d", limit, len(got), err, want)
		}
	}
}

func TestNowIsTheServersTime(t *testing.T) {
	theirs := time.Now().Add(-24 * time.Hour)
	cluster := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Date", theirs.UTC().Format(http.TimeFormat))
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, "{}")
	})
	if _, err := For[v1alpha1.TrustPolicy](cluster).Get(t.Context(), "a"); err != nil {
		t.Fatal(err)
	}
	if off := cluster.Now().Sub(theirs).Abs(); off > time.Hour {
		t.Errorf("Now is %s from the server's clock", off)
	}
}
