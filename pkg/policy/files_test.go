package policy_test

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/x509"
	"encoding/binary"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
	"weak"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/ima"
	"plinth.dev/plinth/pkg/policy"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/sampleboot"
	"plinth.dev/plinth/pkg/verify"
	"plinth.dev/plinth/pkg/wire"
)

// machine is a kernel's log and the quote that it leads to.
type machine struct {
	verify.Verified
	log    []byte
	bootID string
	padded bool
}

// started returns a machine whose log holds only the boot aggregate.
func started(padded bool) *machine {
	m := &machine{Verified: verify.Verified{Bank: v1alpha1.SHA256, Claims: goodClaims()}, bootID: "first", padded: padded}
	for i := range m.PCRs {
		m.PCRs[i] = must(hex.DecodeString(sampleboot.Good.PCRs()[i]))
	}
	m.PCRs[ima.PCR] = make([]byte, sha256.Size)
	m.aggregate()
	return m
}

func (m *machine) aggregate() {
	sum := sha256.Sum256(slices.Concat(m.PCRs[:10]...))
	m.measure(ima.NewEntry(ima.NG, ima.BootAggregate, "sha256", sum[:], nil))
}

func (m *machine) measure(entries ...*ima.Entry) {
	for _, e := range entries {
		digest := e.Extend(crypto.SHA256)
		if m.padded {
			digest = append(e.Extend(crypto.SHA1), make([]byte, 12)...)
		}
		sum := sha256.Sum256(slices.Concat(m.PCRs[ima.PCR], digest))
		m.log, m.PCRs[ima.PCR] = e.Append(m.log), sum[:]
	}
}

// round sends f what it has not read, in parts of size bytes, and returns the last part's error.
func (m *machine) round(f *policy.Files, size int) error {
	rest := m.log[f.Offset():]
	f.Begin(&m.Verified, m.bootID)
	for ; len(rest) > size; rest = rest[size:] {
		_ = f.Feed(&wire.Measurements{Data: rest[:size], More: true})
	}
	return f.Feed(&wire.Measurements{Data: rest})
}

func filesOf(policies ...*policy.Policy) *policy.Files {
	var runtimes []*policy.Runtime
	for _, p := range policies {
		runtimes = append(runtimes, p.Runtime())
	}
	return policy.NewFiles(runtimes)
}

func expectFiles(t *testing.T, p *policy.Policy, f *policy.Files, code reason.Code, says string) {
	t.Helper()
	outcome, findings := p.Judge(nil, goodClaims(), f.Results())
	expect(t, outcome, findings, code, says)
}

var (
	known   = ima.NewFile("/bin/known", []byte("known"))
	unknown = ima.NewFile("/tmp/miner", []byte("miner"))
	lists   = configMaps{"list": fmt.Sprintf("%x  /usr/bin/elsewhere\n", known.Digest)}
)

const listed = "runtime: {lists: [{configMap: list}]}"

// signed returns an entry for a file with the signature that evmctl would give the content of of.
func signed(file, of *ima.Entry, key crypto.Signer, id []byte) *ima.Entry {
	signature := must(key.Sign(rand.Reader, of.Digest, crypto.SHA256))
	header := binary.BigEndian.AppendUint16(append([]byte{3, 2, 4}, id[len(id)-4:]...), uint16(len(signature)))
	return ima.NewEntry(ima.Sig, string(file.Name), "sha256", file.Digest, append(header, signature...))
}

func buffer(name string, content []byte) *ima.Entry {
	sum := sha256.Sum256(content)
	return ima.NewEntry(ima.Buf, name, "sha256", sum[:], content)
}

func TestRuntimeTerms(t *testing.T) {
	ecc, stranger := authority("ima", nil), authority("stranger", nil)
	rsaKey := must(rsa.GenerateKey(rand.Reader, 1024))
	rsaID := sha1.Sum(x509.MarshalPKCS1PublicKey(&rsaKey.PublicKey))
	oldDigest := sha1.Sum(nil)
	maps := configMaps{
		"list": lists["list"] + fmt.Sprintf("%x  old\n%x  zero\n", oldDigest, make([]byte, 32)),
		"keys": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ecc.Raw})) +
			string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: must(x509.MarshalPKIXPublicKey(rsaKey.Public()))})),
		"keylime": `{"digests": {}, "excludes": ["/var/log/.*"], "ima": {"ignored_keyrings": [".ima"]}}`,
	}
	with := func(terms string) string { return "runtime: {lists: [{configMap: list}], " + terms + "}" }
	keys, keylime := with("signingKeys: {configMap: keys}"), "runtime: {lists: [{configMap: list}, {configMap: keylime}]}"
	old := ima.NewEntry(ima.Original, "/old", "sha1", oldDigest[:], nil)
	for name, c := range map[string]struct {
		spec  string
		entry *ima.Entry
		code  reason.Code
		says  string
	}{
		"listed under another path": {listed, ima.NewEntry(ima.NG, "/x", "sha256", known.Digest, nil), "", ""},
		"unknown":                   {listed, unknown, reason.FileNotAllowed, fmt.Sprintf(`the file "/tmp/miner" (sha256:%x) is in no allow list`, unknown.Digest)},
		"changed under a good path": {listed, ima.NewFile("/bin/known", nil), reason.FileNotAllowed, "/bin/known"},
		"a name stays text":         {listed, ima.NewFile("/a\n\x1b[2J", nil), reason.FileNotAllowed, `"/a\n\x1b[2J"`},
		"inline digest":             {with(fmt.Sprintf("digests: [{digest: '0x%X'}]", unknown.Digest)), unknown, "", ""},
		"zero digest":               {listed, ima.NewEntry(ima.NG, "/direct", "sha256", make([]byte, 32), nil), reason.FileNotAllowed, "could not hash"},
		"SHA-1 digest":              {listed, old, reason.FileNotAllowed, "runtime.allowSHA1"},
		"SHA-1 digest by opt-in":    {with("allowSHA1: true"), old, "", ""},

		"excluded":               {with("exclude: [/tmp/*]"), unknown, "", ""},
		"* stays in a directory": {with("exclude: [/*]"), unknown, reason.FileNotAllowed, "miner"},
		"** does not":            {with("exclude: [/**]"), unknown, "", ""},
		"exclusions are whole":   {with("exclude: [/tmp/mine, tmp/miner, /tmp/m.ner]"), unknown, reason.FileNotAllowed, "miner"},
		"space in an exclusion":  {with("exclude: [/my files/*]"), ima.NewFile("/my files/a", nil), "", ""},
		"Keylime's exclusion":    {keylime, ima.NewFile("/var/log/a/b", nil), "", ""},
		"only from the start":    {keylime, ima.NewFile("/tmp/var/log/a", nil), reason.FileNotAllowed, "/tmp/var"},

		"violation":                  {listed, ima.NewViolation("/var/log/x"), reason.IMAViolation, "/var/log/x"},
		"violation of excluded path": {with("exclude: [/var/**]"), ima.NewViolation("/var/log/x"), reason.IMAViolation, "allowViolations"},
		"violation by opt-in":        {with("allowViolations: true"), ima.NewViolation("/var/log/x"), "", ""},

		"ECDSA signature":          {keys, signed(unknown, unknown, ecc.key, ecc.SubjectKeyId), "", ""},
		"RSA signature":            {keys, signed(unknown, unknown, rsaKey, rsaID[:]), "", ""},
		"another file's signature": {keys, signed(unknown, known, rsaKey, rsaID[:]), reason.FileNotAllowed, "does not verify"},
		"a stranger under our ID":  {keys, signed(unknown, unknown, stranger.key, ecc.SubjectKeyId), reason.FileNotAllowed, "does not verify"},
		"a stranger":               {keys, signed(unknown, unknown, stranger.key, stranger.SubjectKeyId), reason.FileNotAllowed, "not in runtime.signingKeys"},
		"cut signature":            {keys, ima.NewEntry(ima.Sig, "/cut", "sha256", unknown.Digest, []byte{3, 2, 4}), reason.FileNotAllowed, "/cut"},

		"listed buffer":           {listed, buffer("kernel_version", []byte("known")), "", ""},
		"unknown buffer":          {listed, buffer("kexec-cmdline", []byte("single")), reason.FileNotAllowed, `the buffer "kexec-cmdline"`},
		"key in ignored keyring":  {keylime, buffer(".ima", ecc.Raw), "", ""},
		"key in another keyring":  {keylime, buffer(".evm", ecc.Raw), reason.FileNotAllowed, ".evm"},
		"file passed off for key": {keylime, ima.NewEntry(ima.Buf, ".ima", "sha256", unknown.Digest, ecc.Raw), reason.FileNotAllowed, ".ima"},
	} {
		t.Run(name, func(t *testing.T) {
			p, m := mustCompile(t, c.spec, maps), started(false)
			// A good signature comes first, so that a remembered one which answered for another would show.
			if c.spec == keys {
				m.measure(signed(unknown, unknown, ecc.key, ecc.SubjectKeyId))
			}
			m.measure(known, c.entry)
			f := filesOf(p)
			if err := m.round(f, 50); err != nil {
				t.Fatal(err)
			}
			expectFiles(t, p, f, c.code, c.says)
		})
	}
}

func TestFilesFollowALog(t *testing.T) {
	strict, lax := mustCompile(t, listed, lists), mustCompile(t, "runtime: {exclude: ['**']}", nil)
	m, f := started(false), filesOf(strict, lax)
	if outcome, findings := strict.Judge(nil, m.Claims, f.Results()); outcome != v1alpha1.Unknown || findings[0].Reason != reason.AwaitingEvidence {
		t.Errorf("before any log: %s %q", outcome, findings)
	}
	step := func(entries ...*ima.Entry) policy.FileResults {
		t.Helper()
		m.measure(entries...)
		if err := m.round(f, 64); err != nil || f.Offset() != int64(len(m.log)) {
			t.Fatalf("offset %d of %d: %v", f.Offset(), len(m.log), err)
		}
		return f.Results()
	}
	step()
	expectFiles(t, lax, f, reason.NoIMALog, "measures no files")
	clean := step(known)
	expectFiles(t, strict, f, "", "")
	if !clean.Equal(step(known)) || clean.Equal(step(unknown, unknown)) {
		t.Error("results must change exactly when a judgement does")
	}
	step(known)
	expectFiles(t, strict, f, reason.FileNotAllowed, "/tmp/miner")
	expectFiles(t, lax, f, "", "")
	if outcome, _ := strict.Judge(nil, m.Claims, clean); outcome != v1alpha1.Pass {
		t.Error("an earlier snapshot changed")
	}

	for i := range 150 {
		m.measure(ima.NewFile(fmt.Sprint("/tmp/", i), nil))
	}
	many := step()
	if _, findings := strict.Judge(nil, m.Claims, many); len(findings) != 6 || !strings.HasSuffix(findings[5].Message, "at least 100") || !many.Equal(step(ima.NewFile("/more", nil))) {
		t.Errorf("got %q", findings)
	}
	if other := mustCompile(t, listed, lists); !f.Covers([]*policy.Runtime{lax.Runtime()}) || f.Covers([]*policy.Runtime{lax.Runtime(), other.Runtime()}) {
		t.Error("Covers is wrong")
	}
}

func TestFalseLogFailsEveryRuntimeAndIsReadAgain(t *testing.T) {
	p, m := mustCompile(t, listed, lists), started(false)
	f := filesOf(p)
	m.measure(known)
	if err := m.round(f, 64); err != nil {
		t.Fatal(err)
	}
	before := len(m.log)
	m.measure(known)
	honest := m.log
	m.log = unknown.Append(bytes.Clone(m.log[:before]))
	if err := m.round(f, 64); reason.Of(err) != reason.IMALogMismatch || f.Offset() != 0 {
		t.Fatalf("offset %d: %v", f.Offset(), err)
	}
	expectFiles(t, p, f, reason.IMALogMismatch, "PCR 10")

	m.log = append([]byte("junk"), honest...)
	if err := m.round(f, 64); reason.Of(err) != reason.IMALogMalformed || f.Offset() != 0 {
		t.Fatalf("offset %d: %v", f.Offset(), err)
	}
	f.Begin(&m.Verified, m.bootID)
	if err := f.Feed(nil); reason.Of(err) != reason.NoIMALog {
		t.Fatal(err)
	}
	expectFiles(t, p, f, reason.NoIMALog, "no IMA log")

	m.log = honest
	if err := m.round(f, 64); err != nil {
		t.Fatal(err)
	}
	expectFiles(t, p, f, "", "")
}

func TestKexecThatLosesTheLog(t *testing.T) {
	p, m := mustCompile(t, listed, lists), started(false)
	f := filesOf(p)
	if err := m.round(f, 64); err != nil {
		t.Fatal(err)
	}
	m.log, m.bootID = nil, "second"
	m.aggregate()
	reconnect := func() reason.Code {
		next := filesOf(p)
		next.After(f)
		f = next
		return reason.Of(m.round(f, 64))
	}
	if first, again := reconnect(), reconnect(); first != reason.Kexec || again != reason.Kexec {
		t.Errorf("got %s, then %s", first, again)
	}
	m.Claims.TPM.ResetCount++
	if code := reconnect(); code != reason.IMALogMismatch {
		t.Errorf("a false log after a real reboot gave %s", code)
	}
}

func TestPaddedBankNeedsOptIn(t *testing.T) {
	strict, lax := mustCompile(t, listed, lists), mustCompile(t, "runtime: {lists: [{configMap: list}], allowSHA1: true}", lists)
	m := started(true)
	m.measure(known)
	f := filesOf(strict, lax)
	if err := m.round(f, 64); err != nil {
		t.Fatal(err)
	}
	expectFiles(t, lax, f, "", "")
	expectFiles(t, strict, f, reason.WeakBank, "before 5.8")

	f = filesOf(strict)
	if first, second := m.round(f, 64), m.round(f, 64); first == nil || second != nil {
		t.Fatalf("got %v, then %v", first, second)
	}
	expectFiles(t, strict, f, reason.WeakBank, "before 5.8")
}

func TestAggregateOfAnotherBank(t *testing.T) {
	p, m := mustCompile(t, listed, lists), started(false)
	m.log, m.PCRs[ima.PCR] = nil, make([]byte, sha256.Size)
	m.Others = map[v1alpha1.Bank][][]byte{v1alpha1.SHA1: slices.Repeat([][]byte{bytes.Repeat([]byte{1}, sha1.Size)}, 10)}
	sum := sha1.Sum(bytes.Repeat([]byte{1}, 8*sha1.Size))
	m.measure(ima.NewEntry(ima.NG, ima.BootAggregate, "sha1", sum[:], nil), known)
	outcome, findings := p.Judge(nil, m.Claims, policy.JudgeLog([]*policy.Runtime{p.Runtime()}, &m.Verified, m.log))
	expect(t, outcome, findings, "", "")
}

func TestCompilerSharesAndForgets(t *testing.T) {
	var c policy.Compiler
	compile := func(source string, maps configMaps) *policy.Runtime {
		return must(c.Compile(specOf(t, source), maps.get)).Runtime()
	}
	first := compile(listed, lists)
	if compile(listed+"\nboot: {secureBoot: true}", lists) != first {
		t.Error("an edit elsewhere in the policy made a new Runtime")
	}
	if compile(listed, configMaps{"list": hexOf("a")}) == first || compile("runtime: {lists: [{configMap: list}], allowViolations: true}", lists) == first {
		t.Error("a changed list or term kept the Runtime")
	}
	const signers = "runtime: {signingKeys: {configMap: keys}}"
	one, other := compile(signers, configMaps{"keys": string(authority("a", nil).Raw)}), compile(signers, configMaps{"keys": string(authority("a", nil).Raw)})
	if one == other {
		t.Error("a changed key kept the Runtime")
	}
	unused := weak.Make(compile("runtime: {exclude: [/x]}", nil))
	if runtime.GC(); unused.Value() != nil {
		t.Error("the compiler holds a Runtime that no policy uses")
	}
	runtime.KeepAlive(&c)
}

// BenchmarkFigureIMA reads 100,000 entries against a list of 200,000 digests. The floor is the two
// SHA-256 sums that replaying an entry takes.
func BenchmarkFigureIMA(b *testing.B) {
	const entries = 100_000
	var list strings.Builder
	var data [][]byte
	m := started(false)
	for i := range 2 * entries {
		e := ima.NewFile(fmt.Sprintf("/usr/lib/x86_64-linux-gnu/lib%d.so", i), fmt.Append(nil, i))
		fmt.Fprintf(&list, "%x  %s\n", e.Digest, e.Name)
		if i%2 == 0 {
			m.measure(e)
		}
	}
	for e := range ima.Entries(m.log) {
		data = append(data, e.Data)
	}
	p := mustCompile(b, listed, configMaps{"list": list.String()})
	subject, floor := time.Hour, time.Hour
	for range 15 * b.N {
		start, f := time.Now(), filesOf(p)
		err := m.round(f, wire.MaxMeasurements)
		subject = min(subject, time.Since(start))
		if outcome, findings := p.Judge(nil, m.Claims, f.Results()); err != nil || outcome != v1alpha1.Pass {
			b.Fatal(err, findings)
		}

		start = time.Now()
		var state [2 * sha256.Size]byte
		for _, d := range data {
			*(*[sha256.Size]byte)(state[sha256.Size:]) = sha256.Sum256(d)
			*(*[sha256.Size]byte)(state[:]) = sha256.Sum256(state[:])
		}
		floor = min(floor, time.Since(start))
		if !bytes.Equal(state[:sha256.Size], m.PCRs[ima.PCR]) {
			b.Fatal("the floor did not reach PCR 10")
		}
	}
	b.ReportMetric(float64(subject)/float64(floor), "ima_vs_hash_floor")
	b.ReportMetric(entries/subject.Seconds(), "ima_entries_per_s")
}
