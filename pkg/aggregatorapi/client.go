package aggregatorapi

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"plinth.dev/plinth/pkg/bundle"
	"plinth.dev/plinth/pkg/text"
	"plinth.dev/plinth/pkg/wire"
)

// tokenLifetime, in seconds, is the shortest that the API server grants.
const tokenLifetime = 600

// maxReport is far above any report.
const maxReport = 1 << 20

// Client calls the active aggregator for ten minutes, after which its token has expired. It is safe
// for concurrent use.
type Client struct {
	http  *http.Client
	base  string
	token string
}

// Keys returns the JSON Web Key Set that verifies trust reports. It needs no aggregator.
func Keys(ctx context.Context, config *rest.Config, namespace string) ([]byte, error) {
	core, err := corev1.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	published, err := endpoint(ctx, core, namespace)
	return []byte(published[wire.EndpointKeys]), err
}

func endpoint(ctx context.Context, core corev1.CoreV1Interface, namespace string) (map[string]string, error) {
	cm, err := core.ConfigMaps(namespace).Get(ctx, wire.EndpointName, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("reading what the aggregator has published: %w", err)
	}
	return cm.Data, nil
}

// NewClient returns a client of the aggregator in namespace. It goes through the API server's proxy for
// the aggregator's Service, or straight to address (host:port) if that is not empty.
func NewClient(ctx context.Context, config *rest.Config, namespace, address string) (*Client, error) {
	core, err := corev1.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		Audiences: []string{wire.Audience}, ExpirationSeconds: new(int64(tokenLifetime)),
	}}
	if request, err = core.ServiceAccounts(namespace).CreateToken(ctx, ReaderAccount, request, metav1.CreateOptions{}); err != nil {
		return nil, fmt.Errorf("making a token for ServiceAccount %s/%s: %w", namespace, ReaderAccount, err)
	}
	base := core.RESTClient().Get().Namespace(namespace).Resource("services").Name("https:" + wire.EndpointName + ":https").SubResource("proxy").URL()
	base.RawQuery = ""
	if address != "" {
		published, err := endpoint(ctx, core, namespace)
		if err != nil {
			return nil, err
		}
		base = &url.URL{Scheme: "https", Host: address}
		config = &rest.Config{Host: base.String(), TLSClientConfig: rest.TLSClientConfig{ServerName: wire.ServerName, CAData: []byte(published[wire.EndpointCA])}}
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	// A redirect would carry the token elsewhere.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{http: &http.Client{Transport: transport, CheckRedirect: stay}, base: base.String(), token: request.Status.Token}, nil
}

func (c *Client) get(ctx context.Context, node, what string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.base+"/v1/nodes/"+url.PathEscape(node)+"/"+what, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set(TokenHeader, c.token)
	response, err := c.http.Do(request)
	if err != nil {
		return nil, fmt.Errorf("calling the aggregator: %w", err)
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		// Whatever was read of the body is all the explanation there is.
		body, _ := io.ReadAll(io.LimitReader(response.Body, 1024))
		return nil, fmt.Errorf("asking the aggregator about node %s: %s: %s", node, response.Status, text.Line(strings.TrimSpace(string(body)), 1024))
	}
	return response.Body, nil
}

// Report returns a node's signed trust report. nonce may be empty.
func (c *Client) Report(ctx context.Context, node, nonce string) (string, error) {
	body, err := c.get(ctx, node, "report?nonce="+url.QueryEscape(nonce))
	if err != nil {
		return "", err
	}
	defer body.Close()
	token, err := io.ReadAll(io.LimitReader(body, maxReport))
	return string(token), err
}

// Evidence has a node make a new quote, and returns it with both its logs whole.
func (c *Client) Evidence(ctx context.Context, node string) (*bundle.Bundle, error) {
	body, err := c.get(ctx, node, "evidence")
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return bundle.Read(body)
}
