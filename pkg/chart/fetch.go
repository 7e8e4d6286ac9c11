package chart

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"sigs.k8s.io/yaml"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

const (
	fetchTimeout = time.Minute
	maxManifest  = 1 << 20
	// LayerType is the media type of the archive in an OCI manifest.
	LayerType = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
)

// Access is how to reach a private registry or repository. Each field may be empty.
type Access struct {
	Username, Password string
	// CA is PEM, and replaces the system's roots.
	CA []byte
}

// Digest returns the digest of an archive, as a ChartSource has it.
func Digest(archive []byte) string {
	sum := sha256.Sum256(archive)
	return "sha256:" + hex.EncodeToString(sum[:])
}

// Fetch returns the archive that a source pins, from its registry or repository.
func Fetch(ctx context.Context, source *v1alpha1.ChartSource, access Access) ([]byte, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	defer transport.CloseIdleConnections()
	if len(access.CA) > 0 {
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(access.CA) {
			return nil, fmt.Errorf("ca.crt of Secret %s holds no PEM certificate", source.Secret)
		}
	}
	client := &http.Client{Transport: guarded{transport, access.Password != ""}}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	get := download
	if source.OCI != "" {
		get = pull
	}
	archive, err := get(ctx, client, source, access)
	if err != nil && query.MatchString(err.Error()) {
		return nil, errors.New(query.ReplaceAllString(err.Error(), "$1"))
	}
	return archive, err
}

// query matches a URL up to the end of its query. Registries redirect to signed URLs, with which any reader of
// the error could get the chart, and which would make each retry's error a new one.
var query = regexp.MustCompile(`(https?://[^\s"?]*)\?[^\s"]*`)

// guarded keeps a password, and tokens got with it, off connections without TLS, redirects included.
type guarded struct {
	next    http.RoundTripper
	private bool
}

func (g guarded) RoundTrip(request *http.Request) (*http.Response, error) {
	if g.private && request.URL.Scheme != "https" && (request.Header.Get("Authorization") != "" || request.Body != nil) {
		return nil, errors.New("a password is not sent over plain HTTP")
	}
	return g.next.RoundTrip(request)
}

func pull(ctx context.Context, client *http.Client, source *v1alpha1.ChartSource, access Access) ([]byte, error) {
	repository, err := remote.NewRepository(strings.TrimPrefix(source.OCI, "oci://"))
	if err != nil {
		return nil, invalid("chart.oci: %v", err)
	}
	repository.PlainHTTP, repository.MaxMetadataBytes = source.PlainHTTP, maxManifest
	repository.Client = &auth.Client{
		Client: client, Cache: auth.NewCache(),
		Credential: auth.StaticCredential(repository.Reference.Registry, auth.Credential{Username: access.Username, Password: access.Password}),
	}
	_, body, err := repository.FetchReference(ctx, source.Digest)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := readAtMost(body, maxManifest, "the manifest")
	if err == nil {
		err = checkDigest(data, source.Digest)
	}
	if err != nil {
		return nil, err
	}
	var manifest ocispec.Manifest
	if err := json.Unmarshal(data, &manifest); err != nil {
		return nil, invalid("%s is not an OCI manifest: %v", source.Digest, err)
	}
	for _, layer := range manifest.Layers {
		if layer.MediaType != LayerType {
			continue
		}
		if layer.Size > MaxArchive {
			return nil, tooLarge("the archive", MaxArchive)
		}
		return content.FetchAll(ctx, repository.Blobs(), layer) // It checks the size and the digest.
	}
	return nil, invalid("%s is not a Helm chart: it has no layer of type %s", source.Digest, LayerType)
}

func download(ctx context.Context, client *http.Client, source *v1alpha1.ChartSource, access Access) ([]byte, error) {
	base, err := url.Parse(strings.TrimSuffix(source.Repository, "/") + "/")
	if err != nil {
		return nil, invalid("chart.repository: %v", err)
	}
	get := func(reference string, limit int, what string) ([]byte, error) {
		location, err := base.Parse(reference)
		if err != nil {
			return nil, err
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, location.String(), nil)
		if err != nil {
			return nil, err
		}
		// An index may point anywhere.
		if access.Password != "" && location.Host == base.Host {
			request.SetBasicAuth(access.Username, access.Password)
		}
		response, err := client.Do(request)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return nil, fmt.Errorf("%s answered %s", location.Redacted(), response.Status)
		}
		return readAtMost(response.Body, limit, what)
	}
	index, err := get("index.yaml", MaxIndex, "index.yaml")
	if err != nil {
		return nil, err
	}
	answer, err := shared.do(ctx, &job{Locate: &search{Index: index, Digest: source.Digest}}, MaxTime)
	if err != nil {
		return nil, fmt.Errorf("reading index.yaml: %w", err)
	}
	archive, err := get(answer.Located, MaxArchive, "the archive")
	if err != nil {
		return nil, err
	}
	return archive, checkDigest(archive, source.Digest)
}

// search looks for a digest in a repository's index.
type search struct {
	Index  []byte
	Digest string
}

// run runs in the worker, and returns the archive's URL.
func (s *search) run() (string, error) {
	var index struct {
		Entries map[string][]struct {
			Digest string   `json:"digest"`
			URLs   []string `json:"urls"`
		} `json:"entries"`
	}
	if err := yaml.Unmarshal(s.Index, &index); err != nil {
		return "", fmt.Errorf("it is not the index of a chart repository: %w", err)
	}
	for _, versions := range index.Entries {
		for _, version := range versions {
			if "sha256:"+strings.TrimPrefix(version.Digest, "sha256:") == s.Digest && len(version.URLs) > 0 {
				return version.URLs[0], nil
			}
		}
	}
	return "", fmt.Errorf("it lists no chart with the digest %s", s.Digest)
}

func checkDigest(data []byte, pinned string) error {
	if found := Digest(data); found != pinned {
		return fmt.Errorf("what was served has the digest %s, not %s", found, pinned)
	}
	return nil
}

func readAtMost(r io.Reader, limit int, what string) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if len(data) > limit {
		return nil, tooLarge(what, limit)
	}
	return data, err
}

func tooLarge(what string, limit int) error {
	return invalid("%s is larger than the limit of %d MiB", what, limit>>20)
}
