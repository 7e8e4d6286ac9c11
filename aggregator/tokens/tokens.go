// Package tokens asks the API server whose token a caller holds, and what that account may do.
package tokens

import (
	"context"
	"net"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/wire"
)

const (
	// maxReviews bounds the reviews in flight, so that a whole fleet dialling at once does not swamp the API server.
	maxReviews = 16
	// maxPerSource of them may be for one address, so that a flood of false tokens queues behind itself.
	maxPerSource = 4
)

// Reviewer reviews tokens.
type Reviewer struct {
	client client.Writer
	slots  *semaphore.Weighted

	mu      sync.Mutex // guards sources and their callers
	sources map[string]*source
}

type source struct {
	slots   *semaphore.Weighted
	callers int
}

// NewReviewer returns a Reviewer that asks through c.
func NewReviewer(c client.Writer) *Reviewer {
	return &Reviewer{client: c, slots: semaphore.NewWeighted(maxReviews), sources: map[string]*source{}}
}

// join returns the queue of the host in address, and the function that leaves it.
func (r *Reviewer) join(address string) (*semaphore.Weighted, func()) {
	// An address that cannot be split shares the queue of the empty host.
	host, _, _ := net.SplitHostPort(address)
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.sources[host]
	if s == nil {
		s = &source{slots: semaphore.NewWeighted(maxPerSource)}
		r.sources[host] = s
	}
	s.callers++
	return s.slots, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if s.callers--; s.callers == 0 {
			delete(r.sources, host)
		}
	}
}

func (r *Reviewer) review(ctx context.Context, from string, review client.Object) error {
	own, leave := r.join(from)
	defer leave()
	for _, slots := range []*semaphore.Weighted{own, r.slots} {
		if err := slots.Acquire(ctx, 1); err != nil {
			return reason.Errorf(reason.Unavailable, "waiting to ask the API server about the caller: %w", err)
		}
		defer slots.Release(1)
	}
	if err := r.client.Create(ctx, review); err != nil {
		return reason.Errorf(reason.Unavailable, "asking the API server about the caller: %w", err)
	}
	return nil
}

// Authenticate returns the account of a token that was made for the aggregator. A token for the API
// server is refused: whoever it was shown to could replay it here. from is the caller's host:port.
func (r *Reviewer) Authenticate(ctx context.Context, from, token string) (*authenticationv1.UserInfo, error) {
	if token == "" {
		return nil, reason.Errorf(reason.TokenInvalid, "no token was shown")
	}
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{wire.Audience}}}
	if err := r.review(ctx, from, review); err != nil {
		return nil, err
	}
	// An authenticator that knows nothing of audiences answers with the API server's own.
	if !review.Status.Authenticated || !slices.Contains(review.Status.Audiences, wire.Audience) {
		return nil, reason.Errorf(reason.TokenInvalid,
			"the API server does not accept the token for audience %s: it is false, expired, for another audience, or its pod is deleted", wire.Audience)
	}
	return &review.Status.User, nil
}

// Allows reports whether user may do what attributes describe.
func (r *Reviewer) Allows(ctx context.Context, from string, user *authenticationv1.UserInfo, attributes *authorizationv1.ResourceAttributes) (bool, error) {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		ResourceAttributes: attributes, User: user.Username, UID: user.UID, Groups: user.Groups,
		Extra: map[string]authorizationv1.ExtraValue{},
	}}
	for key, values := range user.Extra {
		review.Spec.Extra[key] = authorizationv1.ExtraValue(values)
	}
	err := r.review(ctx, from, review)
	return err == nil && review.Status.Allowed, err
}
