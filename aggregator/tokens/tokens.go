// Package tokens asks the API server whose token a caller holds, and what that account may do.
package tokens

import (
	"context"
	"slices"

	"golang.org/x/sync/semaphore"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/wire"
)

// maxReviews bounds the reviews in flight, so that a whole fleet dialling at once does not swamp the API server.
const maxReviews = 16

// Reviewer reviews tokens.
type Reviewer struct {
	client client.Writer
	slots  *semaphore.Weighted
}

// NewReviewer returns a Reviewer that asks through c.
func NewReviewer(c client.Writer) *Reviewer {
	return &Reviewer{client: c, slots: semaphore.NewWeighted(maxReviews)}
}

func (r *Reviewer) review(ctx context.Context, review client.Object) error {
	err := r.slots.Acquire(ctx, 1)
	if err == nil {
		defer r.slots.Release(1)
		err = r.client.Create(ctx, review)
	}
	if err != nil {
		return reason.Errorf(reason.Unavailable, "asking the API server about the caller: %w", err)
	}
	return nil
}

// Authenticate returns the account of a token that was made for the aggregator. A token for the API
// server is refused: whoever it was shown to could replay it here.
func (r *Reviewer) Authenticate(ctx context.Context, token string) (*authenticationv1.UserInfo, error) {
	if token == "" {
		return nil, reason.Errorf(reason.TokenInvalid, "no token was shown")
	}
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{wire.Audience}}}
	if err := r.review(ctx, review); err != nil {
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
func (r *Reviewer) Allows(ctx context.Context, user *authenticationv1.UserInfo, attributes *authorizationv1.ResourceAttributes) (bool, error) {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		ResourceAttributes: attributes, User: user.Username, UID: user.UID, Groups: user.Groups,
		Extra: map[string]authorizationv1.ExtraValue{},
	}}
	for key, values := range user.Extra {
		review.Spec.Extra[key] = authorizationv1.ExtraValue(values)
	}
	err := r.review(ctx, review)
	return err == nil && review.Status.Allowed, err
}
