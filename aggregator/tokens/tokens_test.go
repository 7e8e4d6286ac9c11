package tokens_test

import (
	"context"
	"testing"
	"testing/synctest"

	authenticationv1 "k8s.io/api/authentication/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/aggregator/tokens"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/wire"
)

// apiServer never answers about the token "slow", and accepts any other for the audience that it spells.
type apiServer struct{ client.Writer }

func (apiServer) Create(ctx context.Context, object client.Object, _ ...client.CreateOption) error {
	review := object.(*authenticationv1.TokenReview)
	if review.Spec.Token == "slow" {
		<-ctx.Done()
	}
	review.Status = authenticationv1.TokenReviewStatus{Authenticated: true, Audiences: []string{review.Spec.Token}}
	return ctx.Err()
}

func TestAFloodQueuesBehindItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := tokens.NewReviewer(apiServer{})
		for range 1000 {
			go func() { _, _ = r.Authenticate(t.Context(), "192.0.2.1:1", "slow") }()
		}
		synctest.Wait()
		if _, err := r.Authenticate(t.Context(), "192.0.2.2:1", wire.Audience); err != nil {
			t.Error(err)
		}
	})
}

func TestAnAuthenticatorThatIgnoresAudiencesIsNotBelieved(t *testing.T) {
	if _, err := tokens.NewReviewer(apiServer{}).Authenticate(t.Context(), "", "the API server"); reason.Of(err) != reason.TokenInvalid {
		t.Errorf("got %v", err)
	}
}
