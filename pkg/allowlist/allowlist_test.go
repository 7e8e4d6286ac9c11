package allowlist

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
)

var a, b = strings.Repeat("a", 64), strings.Repeat("b", 64)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func read(t *testing.T, file string) *List {
	t.Helper()
	var l List
	if err := l.Read([]byte(file)); err != nil {
		t.Fatalf("%q: %v", file, err)
	}
	return &l
}

func hexes(l *List) []string {
	var all []string
	for digest := range l.Digests() {
		all = append(all, hex.EncodeToString(digest))
	}
	slices.Sort(all)
	return all
}

func TestEveryFormOfAList(t *testing.T) {
	plain := a + "  /bin/a\n" + b + "  /my files/b\n"
	keylime := fmt.Sprintf(`{"meta": {"version": 1}, "release": 0, "digests": {"/bin/a": [%q], "boot_aggregate": [%q]}, "excludes": [], "keyrings": {},
		"ima": {"ignored_keyrings": [], "log_hash_alg": "sha1", "dm_policy": null}, "ima-buf": {"x": [%q]}, "verification-keys": ""}`, a, strings.Repeat("c", 64), b)
	for _, file := range []string{
		plain, strings.ToUpper(plain), strings.ReplaceAll(plain, "\n", "\r\n"), "\uFEFF# image 7\n\n" + plain + "\n",
		must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)),
		a + "\n" + b, "0x" + a + "\t/a\n  sha256:" + b + " *b\n", `\` + a + `  /new\nline` + "\n" + b + "  \xff\n",
		"SHA256 (/a) = b) = " + a + "\nSHA2-256(/b)= " + b + "\n", plain + plain + strings.Repeat("0", 64) + "  /unhashed\n",
		keylime, "\uFEFF\r\n" + keylime, fmt.Sprintf(`{"hashes": {"/a": [%q]}, "keyrings": {".ima": [%q]}}`, a, b),
	} {
		if got := hexes(read(t, file)); !slices.Equal(got, []string{a, b}) {
			t.Errorf("%q: got %q", file, got)
		}
	}
	if l := read(t, a[:40]+"\n"+a+a); l.Len() != 2 || l.Has(must(hex.DecodeString(a))) || !l.Has(must(hex.DecodeString(a+a))) {
		t.Errorf("digests of other sizes: %q", hexes(l))
	}
}

func TestBadListsNameTheCause(t *testing.T) {
	for file, want := range map[string]string{
		"Digests of May\n" + a:                     `line 1: "Digests" is not a digest`,
		a + "\nsha256sum: /proc: Is a directory\n": "line 2",
		a + "\n" + a[:63]:                          "line 2",
		a[:32] + "  /md5":                          "32 hex digits",
		a + "  /a\r" + b + "  /b\r":                "carriage return",
		"{\n\"digests\": {]":                       "line 2",
		`{"name": "x"}`:                            `no "digests"`,
		`{"payload": "e30=", "signatures": []}`:    "signed envelope",
		`{"digests": {"/a": ["zz"]}}`:              `"/a": "zz"`,
		`{"digests": {}, "excludes": ["(?!x)"]}`:   "excludes[0] is not in RE2",
		`{"digests": {}, "excludes": [""]}`:        "every file",
		`{"digests": {}, "verification-keys": "{\"pubkeys\": [\"AAAA\"]}"}`: "verification-keys: key 1",
	} {
		if err := new(List).Read([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
	}
}

func TestHasWhatWasAddedAndNothingElse(t *testing.T) {
	numbered := func(i int) []byte { return must(hex.DecodeString(fmt.Sprintf("%064x", i))) }
	var l List
	for i := range 2000 {
		if l.Has(numbered(i)) {
			t.Fatalf("it has %d already", i)
		}
		if err := errors.Join(l.Add(numbered(i)), l.Add(numbered(i/2))); err != nil || l.Len() != i {
			t.Fatalf("it has %d of %d: %v", l.Len(), i, err)
		}
	}
	for i := range 4000 {
		if want := i > 0 && i < 2000; l.Has(numbered(i)) != want {
			t.Fatalf("Has(%d) is not %v", i, want)
		}
	}
}

func TestKeys(t *testing.T) {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{SubjectKeyId: []byte{9, 1, 2, 3, 4}}
	der := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	text := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	var l List
	for _, file := range []string{string(der), text, "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"), "subject=ima\n" + text + text} {
		if err := l.ReadKeys([]byte(file)); err != nil || len(l.Keys) != 1 || l.Keys[0].ID != 0x01020304 {
			t.Errorf("%q: got %v, %v", file, l.Keys, err)
		}
	}
	for file, want := range map[string]string{
		string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})): "private key", text + text[:100]: "cut or damaged", "junk": "neither",
	} {
		if err := l.ReadKeys([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func load(configMaps []*corev1.ConfigMap) (*List, error) {
	files, err := Files("files", func(name string) (*corev1.ConfigMap, error) {
		if i := slices.IndexFunc(configMaps, func(c *corev1.ConfigMap) bool { return c.Name == name }); i >= 0 {
			return configMaps[i], nil
		}
		return nil, errors.New("not found")
	})
	if err != nil {
		return nil, err
	}
	var l List
	return &l, l.ReadFiles(files)
}

func TestKeylimeTermsSurviveStorage(t *testing.T) {
	key := must(x509.MarshalPKIXPublicKey(must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)).Public()))
	ring := fmt.Sprintf(`{"pubkeys": [%q], "keyids": [4081397027]}`, base64.StdEncoding.EncodeToString(key))
	l := read(t, fmt.Sprintf(`{"digests": {"/a": [%q]}, "excludes": ["/tmp/.*"], "ima": {"ignored_keyrings": ["*"]}, "verification-keys": %q}`, a, ring))
	configMaps := must(l.ConfigMaps("ns", "files"))
	got := must(load(configMaps))
	if diff := cmp.Diff([][]string{{a}, {"/tmp/.*"}, {"*"}}, [][]string{hexes(got), got.Excludes, got.IgnoredKeyrings}); diff != "" || len(configMaps) != 1 {
		t.Errorf("in %d ConfigMaps: %s", len(configMaps), diff)
	}
	if len(got.Keys) != 1 || got.Keys[0].ID != 4081397027 || !got.Keys[0].Public.Equal(l.Keys[0].Public) {
		t.Errorf("keys: %v", got.Keys)
	}
}

func TestLargeListIsSplitForKubectlApply(t *testing.T) {
	var l List
	for i := range 200_000 {
		digest := sha256.Sum256(fmt.Append(nil, i))
		if err := l.Add(digest[:]); err != nil {
			t.Fatal(err)
		}
	}
	configMaps := must(l.ConfigMaps("ns", "files"))
	names := map[string]bool{}
	for _, c := range configMaps {
		names[c.Name] = true
		if size := len(must(json.Marshal(c))); size > 250<<10 {
			t.Errorf("%s takes %d bytes of the annotation's 256 KiB", c.Name, size)
		}
	}
	got := must(load(configMaps))
	for digest := range l.Digests() {
		if !got.Has(digest) {
			t.Fatalf("%x was lost", digest)
		}
	}
	if _, err := load(configMaps[1:]); err == nil {
		t.Error("a list with a part missing was read")
	}

	if err := l.AddHex([]byte(a)); err != nil {
		t.Fatal(err)
	}
	if changed := slices.DeleteFunc(must(l.ConfigMaps("ns", "files")), func(c *corev1.ConfigMap) bool { return names[c.Name] }); len(changed) != 1 {
		t.Errorf("one more digest made %d new parts", len(changed))
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(a + "  /a\nSHA256 (b) = " + b))
	f.Add([]byte(`{"digests": {"/a": ["` + a + `"]}, "excludes": ["x"], "verification-keys": "{\"pubkeys\": []}"}`))
	f.Fuzz(func(t *testing.T, file []byte) {
		_ = new(List).ReadKeys(file) // It must only not panic.
		var l List
		if l.Read(file) != nil {
			return
		}
		if got, err := load(must(l.ConfigMaps("ns", "files"))); err != nil || !slices.Equal(hexes(got), hexes(&l)) || !slices.Equal(got.Excludes, l.Excludes) {
			t.Fatalf("stored and read again: %v", err)
		}
	})
}
