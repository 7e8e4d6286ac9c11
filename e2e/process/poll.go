package process

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"
)

// Patience bounds a wait whose context has no deadline. It allows for a machine under heavy load.
const Patience = 3 * time.Minute

// Poll calls check until it returns nil. If ctx ends first, the error says what was awaited and what
// check last said.
func Poll(ctx context.Context, what string, check func(context.Context) error) error {
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, Patience)
		defer cancel()
	}
	var last error
	for pause := 5 * time.Millisecond; ; pause = min(pause*3/2, 150*time.Millisecond) {
		err := check(ctx)
		if err == nil {
			return nil
		}
		// A check that the deadline cut short knows less than the one before it.
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w: %w", what, context.Cause(ctx), last)
		case <-time.After(pause):
		}
	}
}

// Get returns the body of an HTTP resource. Any status but 200 is an error.
func Get(ctx context.Context, client *http.Client, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %.2000s", url, response.Status, body)
	}
	return body, err
}
