// Package reports serves signed trust reports and whole evidence, to callers whom RBAC allows.
package reports

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/sync/semaphore"
	authorizationv1 "k8s.io/api/authorization/v1"

	"plinth.dev/plinth/aggregator/agents"
	"plinth.dev/plinth/aggregator/fleet"
	"plinth.dev/plinth/aggregator/settings"
	"plinth.dev/plinth/aggregator/tokens"
	"plinth.dev/plinth/pkg/aggregatorapi"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
)

const (
	// maxEvidence bounds the bundles in memory.
	maxEvidence     = 4
	evidenceTimeout = 2 * time.Minute
)

// Keys signs reports.
type Keys interface {
	Signer() (signer jose.Signer, keySet []byte, err error)
}

// Options configures the handlers.
type Options struct {
	Keys     Keys
	Tokens   *tokens.Reviewer
	Fleet    *fleet.Fleet
	Agents   *agents.Server
	Settings *settings.Store
}

type server struct {
	Options
	evidence *semaphore.Weighted
}

// Register adds the handlers to mux.
func Register(mux *http.ServeMux, options Options) {
	s := &server{Options: options, evidence: semaphore.NewWeighted(maxEvidence)}
	mux.HandleFunc("GET /v1/keys", s.keys)
	mux.HandleFunc("GET /v1/nodes/{node}/report", s.guard("report", s.report))
	mux.HandleFunc("GET /v1/nodes/{node}/evidence", s.guard("evidence", s.bundle))
}

// guard lets a caller through if it may get that subresource of the node's NodeReport. The API server
// serves no such subresource; the name is there for RBAC.
func (s *server) guard(subresource string, serve func(http.ResponseWriter, *http.Request, string)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		node := r.PathValue("node")
		token := cmp.Or(r.Header.Get(aggregatorapi.TokenHeader), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		user, err := s.Tokens.Authenticate(r.Context(), r.RemoteAddr, token)
		allowed := false
		if err == nil {
			allowed, err = s.Tokens.Allows(r.Context(), r.RemoteAddr, user, &authorizationv1.ResourceAttributes{
				Verb: "get", Group: v1alpha1.GroupVersion.Group, Resource: "nodereports", Subresource: subresource, Name: node,
			})
		}
		switch {
		case reason.Of(err) == reason.TokenInvalid:
			http.Error(w, err.Error(), http.StatusUnauthorized)
		case err != nil:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		case !allowed:
			http.Error(w, fmt.Sprintf("%s may not get nodereports/%s of this node", user.Username, subresource), http.StatusForbidden)
		default:
			serve(w, r, node)
		}
	}
}

func (s *server) keys(w http.ResponseWriter, _ *http.Request) {
	_, keySet, err := s.Keys.Signer()
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "application/jwk-set+json")
	_, _ = w.Write(keySet)
}

func (s *server) report(w http.ResponseWriter, r *http.Request, node string) {
	standing, nonce := s.Fleet.Standing(node), r.URL.Query().Get("nonce")
	switch {
	case len(nonce) > aggregatorapi.MaxNonce:
		http.Error(w, fmt.Sprintf("the nonce is longer than %d bytes", aggregatorapi.MaxNonce), http.StatusBadRequest)
		return
	case standing.Node.UID == "":
		http.Error(w, standing.Message, http.StatusNotFound)
		return
	case standing.Verdict == v1alpha1.Trusted && !standing.External && !standing.Fresh:
		http.Error(w, "this aggregator has no recent quote of the node; try again shortly", http.StatusServiceUnavailable)
		return
	}
	report := describe(node, standing, time.Now(), s.Settings.Get().Timing.Expiry)
	report.Nonce = nonce

	var token string
	signer, _, err := s.Keys.Signer()
	if err == nil {
		token, err = jwt.Signed(signer).Claims(report).Serialize()
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "application/jwt")
	w.Header().Set("Cache-Control", "no-store")
	_, _ = io.WriteString(w, token)
}

// describe returns a report that never outlasts the evidence under it.
func describe(node string, s fleet.Standing, now time.Time, expiry time.Duration) *aggregatorapi.Report {
	report := &aggregatorapi.Report{
		Claims:  jwt.Claims{Issuer: aggregatorapi.Issuer, Subject: node, IssuedAt: jwt.NewNumericDate(now)},
		Trusted: s.Verdict == v1alpha1.Trusted, Verdict: s.Verdict, Reason: s.Reason, External: s.External,
		NodeUID: string(s.Node.UID), BootID: s.Node.BootID,
	}
	if report.Trusted {
		expiry = min(expiry, s.Expires.Sub(now))
	}
	report.Expiry = jwt.NewNumericDate(now.Add(expiry))
	for _, result := range s.Policies {
		if result.Mode == v1alpha1.Enforce {
			report.Policies = append(report.Policies, result.Name)
		}
	}
	if s.External || !s.Fresh || s.Evidence.Claims == nil {
		return report
	}
	claims := s.Evidence.Claims
	report.TPM = &aggregatorapi.TPM{
		EndorsementKey: s.Evidence.Proof.EndorsementKey, Acceptance: s.Acceptance, QuotedAt: jwt.NewNumericDate(s.Evidence.At),
		ResetCount: claims.TPM.ResetCount, RestartCount: claims.TPM.RestartCount, Bank: claims.Bank, PCRs: claims.PCRs,
	}
	if claims.Boot != nil {
		report.TPM.SecureBoot = claims.Boot.SecureBoot
	}
	if report.Trusted {
		report.Tags = s.Enrollment.Spec.Tags
	}
	return report
}

func (s *server) bundle(w http.ResponseWriter, r *http.Request, node string) {
	ctx, cancel := context.WithTimeout(r.Context(), evidenceTimeout)
	defer cancel()
	peer := s.Agents.Peer(node)
	if peer == nil {
		http.Error(w, "the node's agent is not connected", http.StatusNotFound)
		return
	}
	if err := s.evidence.Acquire(ctx, 1); err != nil {
		http.Error(w, "too many requests for evidence", http.StatusTooManyRequests)
		return
	}
	defer s.evidence.Release(1)
	saved, err := peer.Evidence(ctx)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	// A caller that has gone needs no telling.
	_ = saved.Write(w)
}
