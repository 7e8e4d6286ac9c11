package policy_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/ekcert"
	"plinth.dev/plinth/pkg/policy"
	"plinth.dev/plinth/pkg/reason"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func year(y int) time.Time { return time.Date(y, 1, 1, 0, 0, 0, 0, time.UTC) }

type issued struct {
	*x509.Certificate
	key *ecdsa.PrivateKey
}

// issue makes a certificate that expired in 2020; a nil parent makes it a root.
func issue(template x509.Certificate, parent *issued) *issued {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template.NotBefore, template.NotAfter = year(2010), year(2020)
	if parent == nil {
		parent = &issued{&template, key}
	}
	return &issued{must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, &template, parent.Certificate, key.Public(), parent.key)))), key}
}

func authority(name string, parent *issued) *issued {
	return issue(x509.Certificate{Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}, parent)
}

// enrolled returns the Enrollment of an Infineon TPM whose certificate is from ca, which the chip stores.
func enrolled(ca *issued) *v1alpha1.Enrollment {
	name := must(asn1.Marshal(pkix.RDNSequence{{{Type: asn1.ObjectIdentifier{2, 23, 133, 2, 1}, Value: "id:49465800"}}}))
	san := must(asn1.Marshal([]asn1.RawValue{{Class: asn1.ClassContextSpecific, Tag: 4, IsCompound: true, Bytes: name}}))
	ek := issue(x509.Certificate{ExtraExtensions: []pkix.Extension{{Id: asn1.ObjectIdentifier{2, 5, 29, 17}, Critical: true, Value: san}}}, ca)
	hash := must(ekcert.HashOf(ek.PublicKey))
	e := &v1alpha1.Enrollment{ObjectMeta: metav1.ObjectMeta{Name: "node-1"}, Spec: v1alpha1.EnrollmentSpec{EndorsementKey: hash}}
	e.Status.Proof = &v1alpha1.Proof{EndorsementKey: hash, Certificate: ek.Raw, Intermediates: [][]byte{ca.Raw}, Time: metav1.NewTime(year(2015))}
	return e
}

func TestAccept(t *testing.T) {
	type enrollment = v1alpha1.Enrollment
	root := authority("root", nil)
	genuine, forged := enrolled(authority("on chip", root)), enrolled(authority("root", nil))
	pin := "0x" + strings.ToUpper(string(genuine.Spec.EndorsementKey))
	const ca = `endorsement: {caBundle: {configMap: roots}}`
	same, late := func(*enrollment) {}, func(e *enrollment) { e.Status.Proof.Time = metav1.NewTime(year(2021)) }
	policies := map[string]*policy.Policy{}
	for name, c := range map[string]struct {
		spec   string
		change func(*enrollment)
		want   v1alpha1.Acceptance
		says   string
	}{
		"unknown":  {`{}`, same, "", "is not approved"},
		"approved": {`{}`, func(e *enrollment) { e.Spec.Approved = true }, v1alpha1.AcceptedByAdmin, ""},
		"approved, not proved": {`{}`, func(e *enrollment) {
			e.Spec = v1alpha1.EnrollmentSpec{Approved: true, EndorsementKey: forged.Spec.EndorsementKey}
		}, "", "has not proved"},
		"pinned before CA":    {`endorsement: {keys: ["` + pin + `"], caBundle: {configMap: roots}}`, same, v1alpha1.AcceptedByPin, ""},
		"another pin":         {`endorsement: {keys: ["@a"]}`, same, "", "or pinned"},
		"first use":           {`endorsement: {trustOnFirstUse: true}`, same, v1alpha1.AcceptedOnFirstUse, ""},
		"CA before first use": {`endorsement: {trustOnFirstUse: true, caBundle: {configMap: roots}}`, same, v1alpha1.AcceptedByCA, ""},
		"expired since":       {ca, same, v1alpha1.AcceptedByCA, ""},
		"expired before":      {ca, late, "", "does not vouch"},
		"expired by opt-in":   {`endorsement: {allowExpired: true, caBundle: {configMap: roots}}`, late, v1alpha1.AcceptedByCA, ""},
		"brings its own root": {ca, func(e *enrollment) { *e = *forged }, "", "does not vouch"},
		"no intermediate":     {ca, func(e *enrollment) { e.Status.Proof.Intermediates = nil }, "", "does not vouch"},
		"no certificate":      {ca, func(e *enrollment) { e.Status.Proof.Certificate = nil }, "", "no certificate"},
		"another's certificate": {ca, func(e *enrollment) {
			e.Spec, e.Status.Proof.EndorsementKey = forged.Spec, forged.Spec.EndorsementKey
		}, "", "another key"},
	} {
		// Cases share a policy, so that a remembered chain which answered for another would show.
		if policies[c.spec] == nil {
			policies[c.spec] = mustCompile(t, c.spec, configMaps{"roots": string(root.Raw)})
		}
		e := genuine.DeepCopy()
		c.change(e)
		if got, why := policies[c.spec].Accept(e); got != c.want || !strings.Contains(why, c.says) || (why == "") != (got != "") {
			t.Errorf("%s: got %q (%s), want %q (%s)", name, got, why, c.want, c.says)
		}
	}
	if got, _ := policies[`{}`].Accept(nil); got != "" {
		t.Errorf("no Enrollment gave %q", got)
	}
}

func TestRulesSeeTheMakerOnlyThroughAChain(t *testing.T) {
	root := authority("root", nil)
	p := mustCompile(t, `
endorsement: {caBundle: {configMap: roots}}
rules: [{expression: 'tpm.manufacturer == "IFX" && tpm.firmwareVersion >= "0007003e00000000"', message: weak chip}]`, configMaps{"roots": string(root.Raw)})
	outcome, findings := p.Judge(enrolled(root), goodClaims(), policy.FileResults{})
	expect(t, outcome, findings, "", "")

	old := goodClaims()
	old.TPM.FirmwareVersion = "0007003d00000000"
	outcome, findings = p.Judge(enrolled(root), old, policy.FileResults{})
	expect(t, outcome, findings, reason.RuleFailed, "weak chip")

	forged := enrolled(authority("root", nil))
	forged.Spec.Approved = true
	outcome, findings = p.Judge(forged, goodClaims(), policy.FileResults{})
	expect(t, outcome, findings, reason.RuleFailed, "needs tpm.manufacturer")
}
