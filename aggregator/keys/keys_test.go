package keys_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"plinth.dev/plinth/aggregator/keys"
)

const lifetime = 100 * time.Hour

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func verifies(certificate *tls.Certificate, bundle []byte, now time.Time) error {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(bundle)
	_, err := certificate.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: "plinth-aggregator", CurrentTime: now})
	return err
}

// Whoever read the published keys up to nine hours ago must accept what is served now, through
// several rotations and a restart at every step.
func TestRotationOverlaps(t *testing.T) {
	var stored []byte
	var bundles, keySets [][]byte
	var certificate *tls.Certificate
	issuers := map[string]bool{}
	start := time.Now()
	for hour := range 400 {
		now := start.Add(time.Duration(hour) * time.Hour)
		ring, changed, again, err := must(keys.Parse(stored)).Rotate(now, lifetime)
		if err != nil || !again.After(now) || len(ring) > 3 {
			t.Fatalf("hour %d: %d generations, again at %v, %v", hour, len(ring), again, err)
		}
		if changed {
			stored = must(ring.Marshal())
		}
		bundles, keySets = append(bundles, ring.CABundle()), append(keySets, must(ring.KeySet()))
		certificate = must(ring.Serving(now, []string{"plinth-aggregator", "10.0.0.1"}, certificate))
		issuers[certificate.Leaf.Issuer.CommonName] = true

		old := max(hour-9, 0)
		if err := verifies(certificate, bundles[old], now); err != nil {
			t.Fatalf("hour %d: %v", hour, err)
		}
		var set jose.JSONWebKeySet
		if err := json.Unmarshal(keySets[old], &set); err != nil || !set.Keys[0].IsPublic() {
			t.Fatalf("hour %d: the key set is not public keys: %v", hour, err)
		}
		signed := must(must(must(ring.Signer(now)).Sign([]byte("x"))).CompactSerialize())
		if _, err := must(jose.ParseSignedCompact(signed, []jose.SignatureAlgorithm{jose.ES256})).Verify(set); err != nil {
			t.Fatalf("hour %d: %v", hour, err)
		}
	}
	if len(issuers) < 7 {
		t.Errorf("only %d CAs were used in four lifetimes", len(issuers))
	}
}

func TestClockJumps(t *testing.T) {
	for _, jump := range []time.Duration{10 * lifetime, -10 * lifetime} {
		ring, _, _, err := keys.Ring(nil).Rotate(time.Now(), lifetime)
		if err != nil {
			t.Fatal(err)
		}
		now := time.Now().Add(jump)
		if ring, _, _, err = ring.Rotate(now, lifetime); err != nil {
			t.Fatal(err)
		}
		if err := verifies(must(ring.Serving(now, []string{"plinth-aggregator"}, nil)), ring.CABundle(), now); err != nil {
			t.Errorf("after a jump of %v: %v", jump, err)
		}
	}
}

func TestParseDoesNotQuoteKeys(t *testing.T) {
	for _, data := range []string{`{"version":1,"generations":[{"from":"SECRET"}]}`, `{"version":2}`, `{"version":1,"generations":[{}]}`} {
		if _, err := keys.Parse([]byte(data)); err == nil || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("Parse(%s): %v", data, err)
		}
	}
}
