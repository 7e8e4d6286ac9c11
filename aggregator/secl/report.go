package secl

import (
	"crypto/rsa"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/keyutil"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/verdict"
)

// maxLabels bounds the labels that one node takes from its reports.
const maxLabels = 64

type hvsReport struct {
	AssetTags        map[string]string `json:"assetTags"`
	HardwareFeatures map[string]string `json:"hardwareFeatures"`
	Trusted          *bool             `json:"trusted"`
	ValidTo          time.Time         `json:"hvsTrustValidTo"`
}

type sgxReport struct {
	Supported   string    `json:"sgxSupported"`
	Enabled     string    `json:"sgxEnabled"`
	FLC         string    `json:"flcEnabled"`
	EPCSize     string    `json:"epcSize"`
	TCBUpToDate string    `json:"tcbUpToDate"`
	ValidTo     time.Time `json:"sgxTrustValidTo"`
}

// reports are a host's newest of each kind whose signature holds.
type reports struct {
	hvs *hvsReport
	sgx *sgxReport
	// forged is true if a report was not signed with the key.
	forged bool
}

func parseKey(pem string) (*rsa.PublicKey, error) {
	if strings.Contains(pem, "PRIVATE KEY") {
		return nil, errors.New("external.hostAttributes.publicKey holds a private key; replace that key, and give only the public one")
	}
	keys, err := keyutil.ParsePublicKeysPEM([]byte(pem))
	if err != nil {
		return nil, fmt.Errorf("external.hostAttributes.publicKey: %w", err)
	}
	key, ok := keys[0].(*rsa.PublicKey)
	if !ok {
		return nil, errors.New("external.hostAttributes.publicKey is not an RSA key, which is what the Integration Hub signs with")
	}
	return key, nil
}

// verified returns the claims of token, or nil if there is none. The key ID is not looked at: hubs
// differ in how they derive it, and it adds nothing to the signature.
func verified[T any](token string, key *rsa.PublicKey) (*T, error) {
	if token == "" {
		return nil, nil
	}
	parsed, err := jwt.ParseSigned(token, []jose.SignatureAlgorithm{jose.RS384})
	if err != nil {
		return nil, err
	}
	claims := new(T)
	if err := parsed.Claims(key, claims); err != nil {
		return nil, err
	}
	return claims, nil
}

func open(pem string, hosts []host) (r reports) {
	key, err := parseKey(pem)
	if err != nil {
		return reports{forged: true}
	}
	for _, h := range hosts {
		hvs, hvsErr := verified[hvsReport](h.HVS, key)
		sgx, sgxErr := verified[sgxReport](h.SGX, key)
		r.forged = r.forged || hvsErr != nil || sgxErr != nil
		// Of two that expire together, the failing one counts.
		if hvs != nil && hvs.Trusted != nil && (r.hvs == nil || hvs.ValidTo.After(r.hvs.ValidTo) || hvs.ValidTo.Equal(r.hvs.ValidTo) && !*hvs.Trusted) {
			r.hvs = hvs
		}
		if sgx != nil && (r.sgx == nil || sgx.ValidTo.After(r.sgx.ValidTo)) {
			r.sgx = sgx
		}
	}
	return r
}

func (r reports) statement(now time.Time) verdict.Statement {
	unknown := func(code reason.Code, message string) verdict.Statement {
		return verdict.Statement{Outcome: v1alpha1.Unknown, Finding: v1alpha1.Finding{Reason: code, Message: message}}
	}
	switch {
	case r.hvs == nil && r.forged:
		// Anyone who can write the object can forge one, so that must not be a way to evict a node.
		return unknown(reason.BadSignature, "the node's Intel SecL report is not signed with the policy's key")
	case r.hvs == nil:
		return unknown(reason.AwaitingEvidence, "no HostAttributesCrd holds a host verification report for the node")
	case !now.Before(r.hvs.ValidTo):
		return unknown(reason.EvidenceExpired, "the node's Intel SecL report expired at "+r.hvs.ValidTo.UTC().Format(time.RFC3339))
	case !*r.hvs.Trusted:
		return verdict.Statement{Outcome: v1alpha1.Fail, Expires: r.hvs.ValidTo,
			Finding: v1alpha1.Finding{Reason: reason.ExternalUntrusted, Message: "Intel SecL finds the node untrusted"}}
	}

	s := verdict.Statement{Outcome: v1alpha1.Pass, Expires: r.hvs.ValidTo, Labels: map[string]string{}}
	if r.sgx != nil && now.Before(r.sgx.ValidTo) {
		s.LabelsExpire = r.sgx.ValidTo
		addLabels(s.Labels, map[string]string{
			"SGX-Supported": r.sgx.Supported, "SGX-Enabled": r.sgx.Enabled, "FLC-Enabled": r.sgx.FLC,
			"EPC-Memory": strings.ReplaceAll(r.sgx.EPCSize, " ", ""), "TCBUpToDate": r.sgx.TCBUpToDate,
		})
	}
	addLabels(s.Labels, r.hvs.AssetTags)
	addLabels(s.Labels, r.hvs.HardwareFeatures)
	return s
}

// addLabels leaves out what is not a valid label, since one such would have the whole Node patch refused.
func addLabels(labels, fields map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		key, value := marks.SecLPrefix+name, fields[name]
		if len(labels) < maxLabels && value != "" && len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) == 0 {
			labels[key] = value
		}
	}
}
