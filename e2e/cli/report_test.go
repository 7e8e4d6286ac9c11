package cli_test

import (
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/aggregatorapi"
	"plinth.dev/plinth/pkg/api/v1alpha1"
)

func TestAReportVerifiesAgainstThePrintedKeys(t *testing.T) {
	bed := shared.For(t)
	// The testbed has no pod network for the API server's proxy to use.
	t.Setenv("PLINTH_AGGREGATOR_ADDRESS", bed.Aggregator.HTTPSAddress)
	keys := decode[jose.JSONWebKeySet](t, bed.Plinth("report", "--keys"))
	eventuallySays(bed, `"trusted": true`, "report", "node-1", "-o", "json")

	token, err := jwt.ParseSigned(strings.TrimSpace(bed.MustPlinth("report", "node-1", "--nonce", "a&b")), []jose.SignatureAlgorithm{jose.ES256})
	bed.Must(err)
	var report aggregatorapi.Report
	bed.Must(token.Claims(keys, &report))
	if !report.Trusted || report.Subject != "node-1" || report.Nonce != "a&b" {
		t.Errorf("got %+v", report)
	}

	bed.AddNode(testbed.NodeSpec{Name: "mute", NoAgent: true})
	bed.WaitVerdict("mute", v1alpha1.Pending)
	expect(t, bed.Plinth("report", "mute"), 1, "the report says that mute is Pending")
	expect(t, bed.Plinth("report", "node-9"), 2, "node-9")
}
