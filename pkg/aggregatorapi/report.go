// Package aggregatorapi is the aggregator's HTTPS interface for people and other systems: signed trust
// reports, and a node's whole evidence.
package aggregatorapi

import (
	"github.com/go-jose/go-jose/v4/jwt"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
)

const (
	// Issuer is the iss of every trust report.
	Issuer = "plinth.dev/aggregator"
	// TokenHeader carries the caller's token where Authorization cannot: the API server's proxy takes
	// that header for itself.
	TokenHeader = "Plinth-Token"
	// ReaderAccount is a ServiceAccount in the aggregator's namespace that may read both. Whoever may
	// make tokens for it may too.
	ReaderAccount = "plinth-reader"
	// MaxNonce bounds a caller's nonce.
	MaxNonce = 128
)

// Report is the payload of a trust report, a JWT signed with ES256. Its subject is the node's name.
type Report struct {
	jwt.Claims
	// Nonce is the caller's, if it gave one.
	Nonce string `json:"nonce,omitempty"`
	// Trusted is what a relying party must check, beside the signature, the subject and the expiry.
	Trusted bool             `json:"trusted"`
	Verdict v1alpha1.Verdict `json:"verdict"`
	Reason  reason.Code      `json:"reason"`
	// External is true if the verdict is another verifier's. Then there are no claims of the TPM.
	External bool   `json:"external,omitempty"`
	NodeUID  string `json:"nodeUID"`
	// BootID is the kernel's, as the kubelet reports it. TPM.ResetCount names the boot with proof.
	BootID string `json:"bootID,omitempty"`
	// Policies are the enforcing ones that hold the node.
	Policies []string `json:"policies,omitempty"`
	// TPM is set if this aggregator has verified a quote of the node's own TPM.
	TPM *TPM `json:"tpm,omitempty"`
	// Tags are the Enrollment's, on a Trusted node.
	Tags map[string]v1alpha1.LabelValue `json:"tags,omitempty"`
}

// TPM is what the node's last quote proved.
type TPM struct {
	EndorsementKey v1alpha1.KeyHash        `json:"endorsementKey"`
	Acceptance     v1alpha1.Acceptance     `json:"acceptance,omitempty"`
	QuotedAt       *jwt.NumericDate        `json:"quotedAt"`
	ResetCount     int64                   `json:"resetCount"`
	RestartCount   int64                   `json:"restartCount"`
	Bank           v1alpha1.Bank           `json:"bank"`
	PCRs           map[string]v1alpha1.Hex `json:"pcrs"`
	SecureBoot     *bool                   `json:"secureBoot,omitempty"`
}
