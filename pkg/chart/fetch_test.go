package chart_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/chart"
	"plinth.dev/plinth/pkg/chart/charttest"
)

func TestFetch(t *testing.T) {
	server := charttest.NewServer(t)
	archive, other := charttest.Package("demo", "1.0.0", nil), charttest.Package("demo", "6.6.6", nil)
	var oci, repository v1alpha1.ChartSource
	oci.OCI, oci.Digest = server.Push("team/demo", archive)
	repository.Repository, repository.Digest = server.Publish("demo.tgz", archive)
	fails := func(source v1alpha1.ChartSource, access chart.Access, want string) {
		t.Helper()
		if _, err := chart.Fetch(t.Context(), &source, access); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), charttest.Password) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	access := server.Access()
	for _, source := range []v1alpha1.ChartSource{oci, repository} {
		if got, err := chart.Fetch(t.Context(), &source, access); err != nil || !bytes.Equal(got, archive) {
			t.Fatalf("%+v: %v", source, err)
		}
		fails(source, chart.Access{Username: charttest.Username, Password: "wrong", CA: access.CA}, "401")
		fails(source, chart.Access{Username: charttest.Username, Password: charttest.Password}, "certificate")
	}
	fails(v1alpha1.ChartSource{Repository: repository.Repository, Digest: chart.Digest(other)}, access, "lists no chart with the digest")

	// The server now answers with something else under each name in turn.
	server.Serve("/charts/demo.tgz", other)
	fails(repository, access, "has the digest "+chart.Digest(other))
	server.Serve("/v2/team/demo/blobs/"+chart.Digest(archive), bytes.Repeat([]byte("x"), len(archive)))
	fails(oci, access, "digest")
	server.Serve("/v2/team/demo/manifests/"+oci.Digest, []byte(`{"layers":[]}`))
	fails(oci, access, "digest")
	server.Serve("/charts/index.yaml", []byte("<html>"))
	fails(repository, access, "not the index of a chart repository")
}

func TestFetchLimits(t *testing.T) {
	server := charttest.NewServer(t)
	var oci, repository v1alpha1.ChartSource
	oci.OCI, oci.Digest = server.Push("big", make([]byte, chart.MaxArchive+1))
	repository.Repository, repository.Digest = server.Publish("big.tgz", make([]byte, chart.MaxArchive+1))
	for _, source := range []v1alpha1.ChartSource{oci, repository} {
		if _, err := chart.Fetch(t.Context(), &source, server.Access()); err == nil || !strings.Contains(err.Error(), "limit of 8 MiB") {
			t.Errorf("got %v", err)
		}
	}
}

func TestPasswordGoesOnlyToTheRepositoryOverTLS(t *testing.T) {
	archive := charttest.Package("demo", "1.0.0", nil)
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Errorf("%s got the password", r.URL)
		}
		_, _ = w.Write(archive)
	}))
	defer elsewhere.Close()
	server := charttest.NewServer(t)
	server.Serve("/index.yaml", fmt.Appendf(nil, "entries: {demo: [{digest: %q, urls: [%q]}]}", chart.Digest(archive), elsewhere.URL+"/demo.tgz"))
	source := v1alpha1.ChartSource{Repository: server.URL, Digest: chart.Digest(archive)}
	if _, err := chart.Fetch(t.Context(), &source, server.Access()); err != nil {
		t.Error(err)
	}
	source.Repository = elsewhere.URL
	if _, err := chart.Fetch(t.Context(), &source, server.Access()); err == nil || !strings.Contains(err.Error(), "plain HTTP") {
		t.Errorf("got %v", err)
	}
}

func TestErrorsShowNoSignedURL(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/bucket" {
			panic(http.ErrAbortHandler)
		}
		http.Redirect(w, r, "/bucket?Signature=hunter2", http.StatusTemporaryRedirect)
	}))
	defer server.Close()
	for _, source := range []v1alpha1.ChartSource{{Repository: server.URL}, {OCI: "oci://" + server.Listener.Addr().String() + "/demo", PlainHTTP: true}} {
		source.Digest = chart.Digest(nil)
		if _, err := chart.Fetch(t.Context(), &source, chart.Access{}); err == nil || !strings.Contains(err.Error(), "/bucket") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v", err)
		}
	}
}
