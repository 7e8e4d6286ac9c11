package ima_test

import (
	"bytes"
	"crypto"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"plinth.dev/plinth/pkg/corpus"
	"plinth.dev/plinth/pkg/ima"
	"plinth.dev/plinth/pkg/sampleboot"
)

func mustInspect(t *testing.T, log []byte) *ima.Summary {
	t.Helper()
	summary, err := ima.Inspect(log, true)
	if err != nil {
		t.Fatal(err)
	}
	return summary
}

func TestEveryFormOfALogReadsAlike(t *testing.T) {
	for _, boot := range sampleboot.All {
		want := mustInspect(t, boot.IMA())
		if want.Entries != 7 || want.Violations+want.Altered != 0 || want.PCR10["sha256"] != boot.PCRs()[10] {
			t.Errorf("%s: %+v", boot, want)
		}
		text := string(boot.IMAText())
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		var perBank []byte
		perBankText := text
		for e := range ima.Entries(boot.IMA()) {
			old := hex.EncodeToString(e.TemplateHash)
			e.TemplateHash = e.Extend(crypto.SHA384)
			perBank = e.Append(perBank)
			perBankText = strings.Replace(perBankText, old, fmt.Sprintf("%X", e.TemplateHash), 1)
		}
		for name, log := range map[string]string{
			"text": text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "trimmed": strings.ReplaceAll(text, " \n", "\n"),
			"BOM and blank lines": "\uFEFF\n" + text + "\n\n", "UTF-16": utf16, "no last newline": strings.TrimSpace(text),
			"binary of one bank": string(perBank), "text of one bank": perBankText,
		} {
			if diff := cmp.Diff(want, mustInspect(t, []byte(log))); diff != "" {
				t.Errorf("%s, %s: %s", boot, name, diff)
			}
		}
	}
}

func field(parts ...string) string {
	value := strings.Join(parts, "")
	return string([]byte{byte(len(value)), 0, 0, 0}) + value
}

// The data is spelled out as the kernel's documentation has it, apart from the package's encoder.
func TestTemplates(t *testing.T) {
	digest, digits := strings.Repeat("\xab", 32), strings.Repeat("ab", 32)
	ng := field("sha256:\x00", digest) + field("/a\x00")
	for _, c := range []struct{ template, columns, data string }{
		{"ima", digits[:40] + " /a", digest[:20] + "/a" + strings.Repeat("\x00", 254)},
		{"ima-ng", "sha256:" + digits + " /a", ng},
		{"ima-sig", "sha256:" + digits + " /a ", ng + field()},
		{"ima-sig", "sha256:" + digits + " /a 030204", ng + field("\x03\x02\x04")},
		{"ima-buf", "sha256:" + digits + " /a 6869", ng + field("hi")},
		{"ima-ngv2", "ima:sha256:" + digits + " /a", field("ima:sha256:\x00", digest) + field("/a\x00")},
		{"ima-sigv2", "verity:sha256:" + digits + " /a 06", field("verity:sha256:\x00", digest) + field("/a\x00") + field("\x06")},
		{"ima-modsig", "sha256:" + digits + " /a   ", ng + field() + field() + field()},
		{"ima-modsig", "sha256:" + digits + " /a  sha256:" + digits + " 30", ng + field() + field("sha256:\x00", digest) + field("0")},
	} {
		text := fmt.Appendf(nil, "10 %x %s %s\n", sum(crypto.SHA1, []byte(c.data)), c.template, c.columns)
		want := hex.EncodeToString(sum(crypto.SHA256, make([]byte, 32), sum(crypto.SHA256, []byte(c.data))))
		for e := range ima.Read(text) {
			for _, log := range [][]byte{text, e.Append(nil)} {
				if got := mustInspect(t, log); got.Altered > 0 || got.PCR10["sha256"] != want || got.Measurements[0].Name != "/a" {
					t.Errorf("%s: %+v", text, got)
				}
			}
		}
	}
}

func TestInspectCountsViolationsAndAlterations(t *testing.T) {
	log := ima.NewViolation("/log").Append(bytes.Replace(sampleboot.Good.IMA(), []byte("/opt/one"), []byte("/opt/won"), 1))
	if got := mustInspect(t, log); got.Entries != 8 || got.Violations != 1 || got.Altered != 1 || got.FirstAltered != 4 {
		t.Errorf("%+v", got)
	}
}

func TestBadLogsNameTheOffsetAndCause(t *testing.T) {
	good, text := string(sampleboot.Good.IMA()), string(sampleboot.Good.IMAText())
	head := "\x0a\x00\x00\x00" + strings.Repeat("h", 20)
	for log, want := range map[string]string{
		"":                               "empty",
		good[:50]:                        "offset 0: the log ends in the middle",
		good + "\xff\xff\xff\xff" + good: "offset 722: there is no PCR",
		head + "\xff\xff\xff\xff":        "template name claims 4294967295 bytes",
		head + field("ima-ng") + "\xff\xff\xff\x7f":                           "over the limit",
		head + field("ima-new") + field():                                     `"ima-new" is not supported`,
		head + field("ima-ng") + field(field("sha256:\x00d")):                 "field 2",
		head + field("ima-ng") + field(field("d"), field("a\x00")):            "algorithm",
		head + field("ima-ng") + field(field("x:\x00"), field("a\x00")):       "0 bytes",
		head + field("ima-ng") + field(field("x:\x00d"), field("a\x00b\x00")): "zero byte",
		head + field("ima") + head[4:] + field("a\x00b"):                      "zero byte",
		"IMA log of node-1\n" + text:                                          "line 1 (offset 0)",
		text + "10 zz ima-ng sha1:00 /a":                                      "line 8 (offset 960): the template hash",
		text + "10 00 ima-ng sha1:00 /a":                                      "no bank",
	} {
		if _, err := ima.Inspect([]byte(log), false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", log, err, want)
		}
	}
}

// Each entry of a real log carries the hash of its data, which shows that it was read as the kernel wrote it.
func TestCorpus(t *testing.T) {
	for _, name := range corpus.Glob(t, "ima/*") {
		summary, err := ima.Inspect(corpus.Read(t, name), false)
		switch {
		case name == "ima/tss-ima-ng-sha1-violation.bin":
			// Its only entry lacks its last byte.
			if err == nil {
				t.Errorf("%s: got %+v", name, summary)
			}
		case err != nil || summary.Altered > 0 || strings.Contains(name, "violation") && summary.Violations != 1:
			t.Errorf("%s: got %+v, %v", name, summary, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(sampleboot.Good.IMA())
	f.Add(sampleboot.Good.IMAText())
	f.Add(ima.NewEntry(ima.Original, "/a", "sha1", make([]byte, 20), nil).Append(nil))
	f.Fuzz(func(t *testing.T, log []byte) {
		want, err := ima.Inspect(log, true)
		if err != nil || want.Cut != "" {
			return
		}
		// Whatever was read must survive being written as binary.
		var binary []byte
		for e := range ima.Read(log) {
			e.TemplateHash = append(slices.Clone(e.TemplateHash[:19]), byte(len(bytes.Trim(e.TemplateHash, "\x00"))))
			binary = e.Append(binary)
		}
		if got, err := ima.Inspect(binary, false); err != nil || got.PCR10["sha256"] != want.PCR10["sha256"] {
			t.Fatalf("got %+v, %v; want %+v", got, err, want)
		}
	})
}
