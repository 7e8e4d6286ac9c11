package member

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"k8s.io/client-go/rest"
)

// The most that one answer may hold. A watch that reaches its bound starts again from a list.
const (
	maxObjectAnswer = 4 << 20
	maxListAnswer   = 128 << 20
)

// Guard returns config for a server that may be hostile. It follows no redirect, which would take the
// credentials and the hub's network position elsewhere; it logs no warning; it bounds each answer; and its
// requests end with life.
func Guard(life context.Context, config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.WarningHandler, config.QPS = rest.NoWarnings{}, -1
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return guard{life, next} })
	return config
}

type guard struct {
	life context.Context
	next http.RoundTripper
}

func (g guard) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := context.Cause(g.life); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(request.Context())
	release := context.AfterFunc(g.life, cancel)
	done := func() { release(); cancel() }
	response, err := g.next.RoundTrip(request.WithContext(ctx))
	if err != nil {
		done()
		return nil, err
	}
	body := &boundedBody{ReadCloser: response.Body, limit: maxObjectAnswer, done: done}
	if query := request.URL.Query(); query.Has("limit") || query.Has("watch") {
		body.limit = maxListAnswer
	}
	if response.StatusCode/100 == 3 {
		body.Close()
		return nil, errors.New("the server answered with a redirect, which is not followed")
	}
	response.Body = body
	return response, nil
}

type boundedBody struct {
	io.ReadCloser
	read, limit int
	done        func()
}

func (b *boundedBody) Read(p []byte) (int, error) {
	if b.read > b.limit {
		return 0, fmt.Errorf("the server's answer is larger than %d MiB", b.limit>>20)
	}
	n, err := b.ReadCloser.Read(p)
	b.read += n
	return n, err
}

func (b *boundedBody) Close() error {
	defer b.done()
	return b.ReadCloser.Close()
}
