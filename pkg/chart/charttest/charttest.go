// Package charttest packages charts for tests, and serves them on loopback.
package charttest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"plinth.dev/plinth/pkg/chart"
)

// The account that a Server asks for.
const (
	Username = "reader"
	Password = "open-sesame"
)

// Files are a chart's, by path.
type Files map[string]string

// Package returns an archive of files, with a Chart.yaml unless they have one.
func Package(name, version string, files Files) []byte {
	all := Files{"Chart.yaml": fmt.Sprintf("{apiVersion: v2, name: %q, version: %q}", name, version)}
	maps.Copy(all, files)
	var archive bytes.Buffer
	packer := gzip.NewWriter(&archive)
	writer := tar.NewWriter(packer)
	// Writes to memory do not fail.
	for _, path := range slices.Sorted(maps.Keys(all)) {
		_ = writer.WriteHeader(&tar.Header{Name: name + "/" + path, Mode: 0o644, Size: int64(len(all[path]))})
		_, _ = io.WriteString(writer, all[path])
	}
	_, _ = writer.Close(), packer.Close()
	return archive.Bytes()
}

// Server is an OCI registry and a chart repository, behind TLS and a password.
type Server struct {
	*httptest.Server
	// Requests counts what it has been asked.
	Requests atomic.Int32

	t        testing.TB
	registry http.Handler
	mu       sync.Mutex // guards files
	files    map[string][]byte
}

// NewServer starts one that ends with t.
func NewServer(t testing.TB) *Server {
	quiet := log.New(io.Discard, "", 0)
	s := &Server{t: t, registry: registry.New(registry.Logger(quiet)), files: map[string][]byte{"/charts/index.yaml": []byte("apiVersion: v1\nentries:\n")}}
	s.Server = httptest.NewUnstartedServer(s)
	s.Config.ErrorLog = quiet
	s.StartTLS()
	t.Cleanup(s.Close)
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.Requests.Add(1)
	s.mu.Lock()
	file, found := s.files[r.URL.Path]
	s.mu.Unlock()
	if user, password, _ := r.BasicAuth(); user != Username || password != Password {
		w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
		w.WriteHeader(http.StatusUnauthorized)
	} else if found {
		_, _ = w.Write(file)
	} else {
		s.registry.ServeHTTP(w, r)
	}
}

// Access is how to reach it.
func (s *Server) Access() chart.Access {
	return chart.Access{Username: Username, Password: Password, CA: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})}
}

// Serve makes a path answer with data, over anything else there.
func (s *Server) Serve(path string, data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[path] = data
}

// Publish adds an archive to the repository as /charts/FILE, and returns the repository's URL and the digest.
func (s *Server) Publish(file string, archive []byte) (url, digest string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	digest = chart.Digest(archive)
	s.files["/charts/"+file] = archive
	s.files["/charts/index.yaml"] = fmt.Appendf(s.files["/charts/index.yaml"], "  %q:\n  - {digest: %q, urls: [%[1]q]}\n", file, strings.TrimPrefix(digest, "sha256:"))
	return s.URL + "/charts", digest
}

// Push adds an archive to the registry as helm push does, and returns its reference and the manifest's digest.
func (s *Server) Push(name string, archive []byte) (reference, digest string) {
	put := func(method, path string, body []byte) {
		request, answer := httptest.NewRequest(method, "/v2/"+name+path, bytes.NewReader(body)), httptest.NewRecorder()
		request.Header.Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
		if s.registry.ServeHTTP(answer, request); answer.Code != http.StatusCreated {
			s.t.Fatalf("pushing %s: %d %s", path, answer.Code, answer.Body)
		}
	}
	blob := func(mediaType string, data []byte) string {
		put(http.MethodPost, "/blobs/uploads/?digest="+chart.Digest(data), data)
		return fmt.Sprintf(`{"mediaType":%q,"digest":%q,"size":%d}`, mediaType, chart.Digest(data), len(data))
	}
	manifest := fmt.Appendf(nil, `{"schemaVersion":2,"config":%s,"layers":[%s]}`,
		blob("application/vnd.cncf.helm.config.v1+json", []byte("{}")), blob(chart.LayerType, archive))
	put(http.MethodPut, "/manifests/"+chart.Digest(manifest), manifest)
	return "oci://" + s.Listener.Addr().String() + "/" + name, chart.Digest(manifest)
}
