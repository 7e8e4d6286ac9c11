package verify_test

import (
	"crypto/ecdsa"
	"math/big"
	"slices"
	"testing"
	"time"

	"plinth.dev/plinth/pkg/ekcert"
)

// Each check needs a new signature, which must stay outside the timing, so this times call by call.
func BenchmarkFigureQuote(b *testing.B) {
	n := newNode(good)
	must(n.round())
	_, public, err := ekcert.ParsePublic(n.Key().Public)
	if err != nil {
		b.Fatal(err)
	}
	ratios := make([]float64, 3001)
	for i := range ratios {
		start := time.Now()
		challenge := n.Challenge()
		subject := time.Since(start)
		q := must(n.Quote(challenge, binding))
		start = time.Now()
		must(n.Check(q))
		subject += time.Since(start)

		digest, r, s := sum(q.Attest), new(big.Int).SetBytes(q.Signature[6:38]), new(big.Int).SetBytes(q.Signature[40:])
		start = time.Now()
		if !ecdsa.Verify(public.(*ecdsa.PublicKey), digest, r, s) {
			b.Fatal("the signature does not hold")
		}
		ratios[i] = float64(subject) / float64(time.Since(start))
	}
	slices.Sort(ratios)
	b.ReportMetric(ratios[len(ratios)/2], "quote_vs_signature")
}
