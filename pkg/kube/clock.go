package kube

import (
	"net/http"
	"sync/atomic"
	"time"
)

// Now returns the time by the API server's clock, as of its last answer. A workstation whose own clock
// is wrong would otherwise take a live Lease for an expired one, or the reverse.
func (c *Cluster) Now() time.Time { return time.Now().Add(time.Duration(c.clock.skew.Load())) }

// clock reads the Date header of every answer.
type clock struct {
	next http.RoundTripper
	skew atomic.Int64
}

func (c *clock) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		// The header is in whole seconds and takes time to arrive, so a small difference means nothing.
		c.skew.Store(int64(time.Until(date).Truncate(2 * time.Second)))
	}
	return response, nil
}
