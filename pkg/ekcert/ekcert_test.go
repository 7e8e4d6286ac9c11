package ekcert

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-tpm/tpm2"
	"golang.org/x/text/encoding/unicode"
)

type certs = []*x509.Certificate

var now = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// must is for set-up that cannot fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type issued struct {
	*x509.Certificate
	key *ecdsa.PrivateKey
}

// issue signs a certificate for a new key. The zero issuer makes a root.
func (issuer issued) issue(template *x509.Certificate, edits ...func(*x509.Certificate)) issued {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template.NotBefore, template.NotAfter, template.PublicKey = now.AddDate(-1, 0, 0), now.AddDate(1, 0, 0), key.Public()
	for _, edit := range edits {
		edit(template)
	}
	if issuer.key == nil {
		issuer = issued{template, key}
	}
	return issued{must(Parse(must(x509.CreateCertificate(rand.Reader, template, issuer.Certificate, template.PublicKey, issuer.key)))), key}
}

func ca(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: name, Organization: []string{"Maker"}},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
}

// ek follows the TCG's profile: no subject, and a critical alternative name that is only a directory name.
func ek() *x509.Certificate {
	name := must(asn1.Marshal(pkix.RDNSequence{
		{{Type: oidManufacturer, Value: "id:49465800"}}, {{Type: oidModel, Value: "SLB 9670\x1b"}}, {{Type: oidVersion, Value: "id:0755"}},
	}))
	names := must(asn1.Marshal([]asn1.RawValue{{Class: asn1.ClassContextSpecific, Tag: 4, IsCompound: true, Bytes: name}}))
	return &x509.Certificate{
		KeyUsage: x509.KeyUsageKeyEncipherment, UnknownExtKeyUsage: []asn1.ObjectIdentifier{oidEKUsage},
		ExtraExtensions: []pkix.Extension{{Id: oidAltName, Critical: true, Value: names}},
	}
}

var (
	root = issued{}.issue(ca("Root"))
	leaf = root.issue(ek())
)

func pemOf(c issued) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw}))
}

func TestFormsThatGiveTheSameCertificate(t *testing.T) {
	der, text := string(leaf.Raw), pemOf(leaf)
	for name, raw := range map[string]string{
		"DER":           der,
		"zeros after":   der + strings.Repeat("\x00", 900),
		"ones after":    der + strings.Repeat("\xff", 900),
		"rubbish after": der + "whatever the index held",
		"NV header":     "\x10\x01\x00\x04\x64\x10\x02" + der + "\x00",
		"PEM":           text,
		"a chain":       text + pemOf(root),
		"BOM and CRLF":  "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"CR":            strings.ReplaceAll(text, "\n", "\r"),
		"a title":       "0: Certificate of node-1\n\n" + strings.TrimSpace(text),
		"indented":      "    " + strings.ReplaceAll(text, "\n", "\n    "),
		"UTF-16":        must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)),
	} {
		if cert, err := Parse([]byte(raw)); err != nil || !cert.Equal(leaf.Certificate) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if got, want := Describe(leaf.Certificate), (TPM{"IFX", "SLB 9670\ufffd", "0755"}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestBundles(t *testing.T) {
	both := pemOf(root) + "# next\n" + pemOf(leaf)
	for _, raw := range []string{both, strings.TrimSpace(pemOf(root)) + pemOf(leaf), string(root.Raw) + "\xff\xff" + string(leaf.Raw) + "\x00"} {
		if got, err := ParseBundle([]byte(raw)); err != nil || !slices.EqualFunc(got, certs{root.Certificate, leaf.Certificate}, (*x509.Certificate).Equal) {
			t.Errorf("got %d certificates, %v", len(got), err)
		}
	}
	for want, raw := range map[string]string{
		"no certificate":           "",
		"block 1 is damaged":       strings.Replace(both, "MII", "M!I", 1),
		"block 2 is damaged":       both[:len(both)-40],
		`is a "PRIVATE KEY"`:       strings.ReplaceAll(both, "CERTIFICATE", "PRIVATE KEY"),
		"it is cut":                string(root.Raw[:200]),
		"claims 4294967295":        "\x30\x84\xff\xff\xff\xff",
		"certificate 2, at offset": string(root.Raw) + "rubbish",
		"limit of 4194304":         both + strings.Repeat(" ", MaxSize),
		"limit of 65536":           "\x30\x83\x02\x00\x00" + strings.Repeat("\x00", 2<<16),
	} {
		if _, err := ParseBundle([]byte(raw)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// loosely encodes an element as it stands, with every length in three bytes if long is set.
func loosely(e element, long bool) []byte {
	content := e.content
	if e.tag&constructed != 0 {
		content = nil
		for _, child := range e.children {
			content = append(content, loosely(child, long)...)
		}
	}
	if long {
		return append([]byte{e.tag, 0x82, byte(len(content) >> 8), byte(len(content))}, content...)
	}
	return must(asn1.Marshal(asn1.RawValue{Class: int(e.tag >> 6), Tag: int(e.tag & 0x1f), IsCompound: e.tag&constructed != 0, Bytes: content}))
}

// misencode has root sign cert again with a fault in it.
func misencode(cert issued, long bool, fault func(fields []element)) []byte {
	tree, _ := readTree(cert.Raw)
	fields, _ := fieldsOf(tree)
	fault(fields)
	digest := sha256.Sum256(loosely(tree.children[0], long))
	signature, _ := readTree(must(root.key.Sign(rand.Reader, digest[:], crypto.SHA256)))
	if long {
		signature.children[0].content = append([]byte{0}, signature.children[0].content...)
	}
	tree.children[2].content = append([]byte{0}, loosely(signature, false)...)
	return loosely(tree, long)
}

func TestOddEncodingsVerifyOverTheirOwnBytes(t *testing.T) {
	modulus := new(big.Int).SetBytes(bytes.Repeat([]byte{0xcd}, 256))
	rsaLeaf := root.issue(ek(), func(c *x509.Certificate) { c.PublicKey = &rsa.PublicKey{N: modulus, E: 65537} })
	extensions := func(f []element) *element { return &f[len(f)-1].children[0] }
	for name, raw := range map[string][]byte{
		"padded lengths and signature": misencode(leaf, true, func([]element) {}),
		"a negative serial":            misencode(leaf, false, func(f []element) { f[fieldSerial].content = []byte{0x80, 1} }),
		"a padded serial":              misencode(leaf, false, func(f []element) { f[fieldSerial].content = []byte{0, 0, 1} }),
		"no NULL after RSA":            misencode(rsaLeaf, false, func(f []element) { f[fieldKey].children[0].children = f[fieldKey].children[0].children[:1] }),
		"true as 1":                    misencode(leaf, false, func(f []element) { extensions(f).children[0].children[1].content = []byte{1} }),
		"an extension twice": misencode(leaf, false, func(f []element) {
			extensions(f).children = append(extensions(f).children, extensions(f).children[0])
		}),
		"an underscore in a name": misencode(root.issue(ca("a")), false, func(f []element) {
			f[fieldSubject].children[1].children[0].children[1].content = []byte("a_b")
		}),
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := x509.ParseCertificate(raw); err == nil {
				t.Fatal("Go reads this, so it tests nothing")
			}
			cert, err := Parse(raw)
			if err != nil || !bytes.Equal(cert.Raw, raw) {
				t.Fatalf("not read as it is: %v", err)
			}
			if err := Verify(cert, nil, certs{root.Certificate}, now, false); err != nil {
				t.Error(err)
			}
			forged := must(Parse(bytes.Replace(raw, []byte("270101"), []byte("370101"), 1)))
			if Verify(forged, nil, certs{root.Certificate}, now, false) == nil {
				t.Error("a changed date passes")
			}
		})
	}
}

func TestTwoExtensionsThatDifferAreRefused(t *testing.T) {
	raw := misencode(leaf, false, func(f []element) {
		extensions := &f[len(f)-1].children[0]
		other, _ := readTree(extensions.children[0].raw)
		other.children[2].content = []byte{3, 2, 2, 4}
		extensions.children = append(extensions.children, other)
	})
	if _, err := Parse(raw); err == nil || !strings.Contains(err.Error(), "duplicate extension") {
		t.Errorf("got %v", err)
	}
}

func TestAnIssuerWrittenInAnotherOrder(t *testing.T) {
	name := func(values ...string) []byte {
		set := element{tag: tagSet}
		for _, value := range values {
			set.children = append(set.children, element{tag: tagSequence, children: []element{{tag: 6, content: []byte{85, 4, 3}}, {tag: tagUTF8, content: []byte(value)}}})
		}
		return loosely(element{tag: tagSequence, children: []element{set}}, false)
	}
	maker := issued{}.issue(ca(""), func(c *x509.Certificate) { c.RawSubject = name("b", "a") })
	resorted := *maker.Certificate
	resorted.RawSubject = name("a", "b")
	if err := Verify(issued{&resorted, maker.key}.issue(ek()).Certificate, nil, certs{maker.Certificate}, now, false); err != nil {
		t.Error(err)
	}
}

func TestChains(t *testing.T) {
	onChip := root.issue(ca("On chip"))
	deep, impostor := onChip.issue(ek()), issued{}.issue(ca("Root"))
	expire := func(c *x509.Certificate) { c.NotAfter = now.Add(-time.Hour) }
	old := root.issue(ca("Old"), expire)
	renewed := root.issue(ca("Old"), func(c *x509.Certificate) { c.PublicKey = old.PublicKey })
	critical := func(id asn1.ObjectIdentifier, value ...byte) func(*x509.Certificate) {
		return func(c *x509.Certificate) {
			c.ExtraExtensions = []pkix.Extension{{Id: id, Critical: true, Value: value}}
		}
	}
	notCA := root.issue(ca("Not a CA"), func(c *x509.Certificate) { c.IsCA = false })
	weak := *leaf.Certificate
	weak.SignatureAlgorithm = x509.ECDSAWithSHA1
	const unknown = "no CA in the bundle"
	for name, c := range map[string]struct {
		cert                 issued
		intermediates, roots []issued
		want                 string
	}{
		"direct":                       {leaf, nil, []issued{root}, ""},
		"through the chip":             {deep, []issued{onChip}, []issued{root}, ""},
		"to an intermediate":           {deep, nil, []issued{onChip}, ""},
		"a renewed CA":                 {old.issue(ek()), nil, []issued{old, renewed}, ""},
		"no usage":                     {root.issue(ek(), func(c *x509.Certificate) { c.UnknownExtKeyUsage = nil }), nil, []issued{root}, ""},
		"a missing intermediate":       {deep, nil, []issued{root}, unknown},
		"no roots":                     {leaf, []issued{root}, nil, unknown},
		"a root of the same name":      {impostor.issue(ek()), []issued{impostor}, []issued{root}, unknown},
		"through what is not a CA":     {notCA.issue(ek()), []issued{notCA}, []issued{root}, unknown},
		"an unknown critical part":     {root.issue(ek(), critical(asn1.ObjectIdentifier{1, 2, 3}, 5, 0)), nil, []issued{root}, "unhandled critical"},
		"an unknown alternative name":  {root.issue(ek(), critical(oidAltName, 0x30, 3, 0x88, 1, 42)), nil, []issued{root}, "unhandled critical"},
		"a TLS server's":               {root.issue(&x509.Certificate{ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}), nil, []issued{root}, "not for an endorsement key"},
		"SHA-1":                        {issued{Certificate: &weak}, nil, []issued{root}, "signed with SHA-1"},
		"not yet valid":                {root.issue(ek(), func(c *x509.Certificate) { c.NotBefore = now.Add(time.Hour) }), nil, []issued{root}, "not valid until"},
		"expired":                      {root.issue(ek(), expire), nil, []issued{root}, "the certificate expired on 2025-12-31"},
		"under an expired CA":          {old.issue(ek()), []issued{old}, []issued{root}, `the CA "CN=Old,O=Maker" expired`},
		"expired, under no known root": {impostor.issue(ek(), expire), nil, []issued{root}, unknown},
	} {
		t.Run(name, func(t *testing.T) {
			plain := func(all []issued) (list certs) {
				for _, one := range all {
					list = append(list, one.Certificate)
				}
				return list
			}
			err := Verify(c.cert.Certificate, plain(c.intermediates), plain(c.roots), now, false)
			if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
			lenient := Verify(c.cert.Certificate, plain(c.intermediates), plain(c.roots), now, true)
			if (lenient == nil) != (err == nil || errors.Is(err, ErrExpired)) {
				t.Errorf("with expiry allowed: %v", lenient)
			}
		})
	}
}

func TestKeyHash(t *testing.T) {
	public := func(size int) []byte {
		area := tpm2.RSAEKTemplate
		area.Unique = tpm2.NewTPMUPublicID(tpm2.TPMAlgRSA, &tpm2.TPM2BPublicKeyRSA{Buffer: bytes.Repeat([]byte{0xcd}, size)})
		return tpm2.Marshal(area)
	}
	key := &rsa.PublicKey{N: new(big.Int).SetBytes(bytes.Repeat([]byte{0xcd}, 256)), E: 65537}
	cert := root.issue(ek(), func(c *x509.Certificate) { c.PublicKey = key })
	digest := sha256.Sum256(cert.RawSubjectPublicKeyInfo)
	if got := must(KeyHash(public(256))); string(got) != fmt.Sprintf("%x", digest) || Summarize(cert.Certificate).EndorsementKey != got {
		t.Errorf("got %s, want %x", got, digest)
	}
	for want, raw := range map[string][]byte{"RSA needs 2048": public(128), "past the limit": public(2048), "exactly one": append(public(256), 0), "not a TPMT_PUBLIC": nil} {
		if _, err := KeyHash(raw); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(leaf.Raw)
	f.Add([]byte(pemOf(leaf)))
	f.Add(misencode(leaf, true, func([]element) {}))
	stranger := issued{}.issue(ca("Root"))
	f.Fuzz(func(t *testing.T, raw []byte) {
		Subject(raw)
		all, _ := ParseBundle(raw)
		for _, cert := range all {
			Summarize(cert)
			if Verify(cert, all, certs{stranger.Certificate}, now, true) == nil {
				t.Error("it chains to a root that signed nothing")
			}
		}
	})
}
