package trust_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"plinth.dev/plinth/e2e/caller"
	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/aggregatorapi"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/sampleboot"
	"plinth.dev/plinth/pkg/verify"
	"plinth.dev/plinth/pkg/wire"
)

func apiClient(t *testing.T, bed *testbed.Test) *aggregatorapi.Client {
	return must(aggregatorapi.NewClient(t.Context(), bed.Config, testbed.Namespace, bed.Aggregator.HTTPSAddress))
}

// trustReport fetches a report, and checks it as a relying party would.
func trustReport(t *testing.T, bed *testbed.Test, node string) (report aggregatorapi.Report) {
	t.Helper()
	bed.Eventually("a report that verifies", func() error {
		token, err := apiClient(t, bed).Report(t.Context(), node, "a nonce")
		if err != nil {
			return err
		}
		var keys jose.JSONWebKeySet
		bed.Must(json.Unmarshal(must(aggregatorapi.Keys(t.Context(), bed.Config, testbed.Namespace)), &keys))
		return must(jwt.ParseSigned(token, []jose.SignatureAlgorithm{jose.ES256})).Claims(keys, &report)
	})
	bed.Must(report.Validate(jwt.Expected{Issuer: aggregatorapi.Issuer, Subject: node}))
	return report
}

func TestATrustReportNamesTheNodeAndItsBoot(t *testing.T) {
	bed := shared.For(t)
	node := bed.AddNode(testbed.NodeSpec{Name: "reported"})
	bed.Patch(node.Name, &v1alpha1.Enrollment{}, "spec: {tags: {rack: r7}}")
	bed.WaitVerdict(node.Name, v1alpha1.Trusted)
	good := trustReport(t, bed, node.Name)
	if !good.Trusted || good.Nonce != "a nonce" || good.BootID != node.Machine.BootID() || good.Tags["rack"] != "r7" ||
		string(good.TPM.PCRs["8"]) != sampleboot.Good.PCRs()[8] || good.TPM.EndorsementKey != must(node.Machine.EndorsementKey()) {
		t.Errorf("the report is %+v, with TPM %+v", good, good.TPM)
	}
	if good.Expiry.Time().After(good.TPM.QuotedAt.Time().Add(time.Minute + time.Second)) {
		t.Errorf("the report expires at %v, on a quote of %v", good.Expiry.Time(), good.TPM.QuotedAt.Time())
	}

	saved := must(apiClient(t, bed).Evidence(t.Context(), node.Name))
	if verified := must(verify.Offline(saved)); *verified.Claims.Boot.Cmdline == "" || len(saved.IMA) != len(sampleboot.Good.IMA()) {
		t.Errorf("the evidence has %d bytes of IMA log, and proves %+v", len(saved.IMA), verified.Claims)
	}

	bed.Must(node.Reboot(t.Context(), sampleboot.CmdlineChanged))
	bed.WaitVerdict(node.Name, v1alpha1.Untrusted)
	if bad := trustReport(t, bed, node.Name); bad.Trusted || bad.Tags != nil || bad.TPM.ResetCount == good.TPM.ResetCount {
		t.Errorf("after a bad boot the report is %+v, with TPM %+v", bad, bad.TPM)
	}
}

func TestReportsNeedATokenAndTheRight(t *testing.T) {
	bed := shared.For(t)
	_, config, err := caller.Published(t.Context(), bed.Testbed)
	bed.Must(err)
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: config}}
	defer web.CloseIdleConnections()
	for _, route := range []string{"report", "evidence"} {
		for token, want := range map[string]int{
			"":      http.StatusUnauthorized,
			"a.b.c": http.StatusUnauthorized,
			must(bed.Token(t.Context(), testbed.Namespace, aggregatorapi.ReaderAccount, "")):                http.StatusUnauthorized,
			must(bed.Node("node-1").Agent.Token(t.Context(), wire.Audience)):                                http.StatusForbidden,
			must(bed.Token(t.Context(), testbed.Namespace, aggregatorapi.ReaderAccount, "", wire.Audience)): http.StatusOK,
		} {
			request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, fmt.Sprintf("https://%s/v1/nodes/node-1/%s", bed.Aggregator.HTTPSAddress, route), nil))
			request.Header.Set("Authorization", "Bearer "+token)
			response, err := web.Do(request)
			bed.Must(err)
			if response.Body.Close(); response.StatusCode != want {
				t.Errorf("%s: got %s, want %d", route, response.Status, want)
			}
		}
	}
}

func TestANewLeaderVouchesForNoNodeThatItHasNotVerified(t *testing.T) {
	bed := shared.For(t)
	node := bed.AddNode(testbed.NodeSpec{Name: "inherited"})
	bed.WaitVerdict(node.Name, v1alpha1.Trusted)
	node.Agent.Kill()
	bed.Aggregator.Kill()
	// The keys are made anew too, and everyone follows.
	bed.MustKubectl("delete", "-n", testbed.Namespace, "secret/plinth-aggregator")
	bed.Must(bed.Aggregator.Start(t.Context()))
	waitQuotes(bed, bed.Aggregator, 2)
	if !trustReport(t, bed, "node-1").Trusted {
		t.Error("node-1 is not trusted")
	}
	bed.Must(bed.HasMarks(node.Name, "true"))
	if token, err := apiClient(t, bed).Report(t.Context(), node.Name, ""); err == nil {
		t.Errorf("it signed %s", token)
	}
}
