package enforcement_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/machine"
	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/sampleboot"
)

const hostAttributesCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: hostattributes.crd.isecl.intel.com},
spec: {group: crd.isecl.intel.com, scope: Namespaced, names: {kind: HostAttributesCrd, plural: hostattributes, singular: hostattribute},
  versions: [{name: v1beta1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`

// hub signs as Intel SecL's Integration Hub does.
type hub struct {
	bed *testbed.Test
	key *rsa.PrivateKey
}

func newHub(bed *testbed.Test) hub {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	bed.Must(err)
	return hub{bed, key}
}

func (h hub) sign(claims string, validFor time.Duration) string {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS384, Key: h.key}, nil)
	h.bed.Must(err)
	signed, err := signer.Sign(fmt.Appendf(nil, claims, time.Now().Add(validFor).Format(time.RFC3339Nano)))
	h.bed.Must(err)
	token, err := signed.CompactSerialize()
	h.bed.Must(err)
	return token
}

func (h hub) hvs(trusted bool, validFor time.Duration) string {
	return h.sign(fmt.Sprintf(`{"trusted":%v,"hvsTrustValidTo":%%q,"assetTags":{"TAG_COUNTRY":"DE","TAG_BAD":"not a label"},"hardwareFeatures":{"FEATURE_TPM":"true"}}`, trusted), validFor)
}

func TestVerdictsFromIntelSecL(t *testing.T) {
	bed := shared.For(t)
	h := newHub(bed)
	public, err := x509.MarshalPKIXPublicKey(h.key.Public())
	bed.Must(err)
	enforce(t, bed, "secl", func(s *v1alpha1.TrustPolicySpec) {
		s.Boot, s.Endorsement = nil, nil
		s.External = &v1alpha1.External{HostAttributes: v1alpha1.HostAttributesSource{PublicKey: string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}))}}
	})
	node := bed.AddNode(testbed.NodeSpec{Name: "legacy", Labels: map[string]string{"pool": "secl"}, TPM: machine.NoChip})
	bed.WaitVerdict(node.Name, v1alpha1.Pending)
	bed.Apply(hostAttributesCRD)
	// The plain fields always claim trust; only the signed ones may count.
	publish := func(object, field, token string) {
		bed.Eventually("the CRD to be served", func() error {
			return bed.Testbed.Apply(t.Context(), fmt.Sprintf(`{apiVersion: crd.isecl.intel.com/v1beta1, kind: HostAttributesCrd, metadata: {name: %s},
  spec: {hostList: [{hostName: legacy, trusted: true, hvsTrustValidTo: "2999-01-01T00:00:00Z", assetTags: {TAG_COUNTRY: US}, %s: %q}]}}`, object, field, token))
		})
	}
	hvs := func(token string) { publish("hvs", "hvsSignedTrustReport", token) }
	waitLabel := func(name, want string) {
		t.Helper()
		bed.Eventually(name+" to be "+want, func() error {
			object, err := node.Object(t.Context())
			if bed.Must(err); object.Labels[marks.SecLPrefix+name] != want {
				return fmt.Errorf("the labels are %v", object.Labels)
			}
			return nil
		})
	}

	hvs(newHub(bed).hvs(true, time.Hour))
	bed.WaitVerdict(node.Name, v1alpha1.Pending, reason.BadSignature)
	hvs(h.hvs(true, -time.Second))
	bed.WaitVerdict(node.Name, v1alpha1.Stale, reason.EvidenceExpired)
	hvs(h.hvs(true, time.Hour))
	if report := bed.WaitVerdict(node.Name, v1alpha1.Trusted); !report.Status.External {
		t.Error("the verdict is not marked external")
	}
	publish("sgx", "sgxSignedTrustReport", h.sign(`{"sgxEnabled":"true","epcSize":"2.0 GB","sgxTrustValidTo":%q}`, time.Hour))
	for name, want := range map[string]string{"TAG_COUNTRY": "DE", "FEATURE_TPM": "true", "SGX-Enabled": "true", "EPC-Memory": "2.0GB", "TAG_BAD": ""} {
		waitLabel(name, want)
	}
	guardedNamespace(t, bed, "attested-only")
	if err := bed.Client.Create(t.Context(), newPod("attested-only/pod", node.Name), client.DryRunAll); err == nil || !strings.Contains(err.Error(), "external") {
		t.Errorf("an external verdict earned a placement: %v", err)
	}

	// The verdict from before a reboot does not come back, not even with a new leader.
	bed.Must(node.Reboot(t.Context(), sampleboot.Good))
	bed.WaitVerdict(node.Name, v1alpha1.Pending)
	bed.Aggregator.Kill()
	bed.Must(bed.Aggregator.Start(t.Context()))
	bed.Consistently("the taint to stay", time.Second, func() error { return bed.HasMarks(node.Name, "", unverified) })
	earlier := h.hvs(true, 2*time.Hour)
	hvs(earlier)
	bed.WaitVerdict(node.Name, v1alpha1.Trusted)

	hvs(h.hvs(false, 3*time.Hour))
	bed.WaitVerdict(node.Name, v1alpha1.Untrusted, reason.ExternalUntrusted)
	waitLabel("TAG_COUNTRY", "")
	hvs(earlier)
	bed.WaitReport(node.Name, "the replayed report void", func(s *v1alpha1.NodeReportStatus) bool {
		return s.Verdict == v1alpha1.Untrusted && s.Policies[0].Outcome == v1alpha1.Unknown
	})

	// With no further write, a verdict ends when its report does.
	bed.MustKubectl("delete", "hostattributes", "--all")
	bed.AddNode(testbed.NodeSpec{Name: "brief", Labels: map[string]string{"pool": "secl"}, TPM: machine.NoChip, NoAgent: true})
	bed.WaitVerdict("brief", v1alpha1.Pending)
	bed.ApplyForTest(fmt.Sprintf(`{apiVersion: crd.isecl.intel.com/v1beta1, kind: HostAttributesCrd, metadata: {name: brief},
  spec: {hostList: [{hostName: brief, hvsSignedTrustReport: %q}]}}`, h.hvs(true, 2*time.Second)))
	bed.WaitVerdict("brief", v1alpha1.Stale, reason.EvidenceExpired)
}
