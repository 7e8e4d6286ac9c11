package bundle

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"plinth.dev/plinth/pkg/wire"
)

var sample = &Bundle{
	Node: "node-1", Nonce: []byte{1}, Binding: wire.Binding{2}, Key: &wire.Key{Public: []byte{3}},
	Selection: []wire.Selection{{Bank: "sha256", Mask: 4}}, Quote: &wire.Quote{BootLog: []byte{5}}, IMA: []byte{6},
}

func saved(t testing.TB) string {
	var file strings.Builder
	if err := sample.Write(&file); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func TestReadsWhatWasSavedHoweverItTravelled(t *testing.T) {
	file := saved(t)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(file)
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{"as it is": file, "BOM and CRLF": "\ufeff" + strings.ReplaceAll(file, "\n", "\r\n"), "UTF-16": wide} {
		got, err := Read(strings.NewReader(content))
		if diff := cmp.Diff(sample, got); diff != "" {
			t.Errorf("%s: %v %s", name, err, diff)
		}
	}
}

func TestRefusals(t *testing.T) {
	file := saved(t)
	for want, content := range map[string]string{
		"unexpected EOF":     file[:50],
		"not the JSON":       "kind: TrustPolicy",
		`the format is ""`:   `{"kind": "Node"}`,
		"lacks its key":      `{"format": "` + Format + `"}`,
		"one node to a file": file + file,
	} {
		if _, err := Read(strings.NewReader(content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, bytes.Repeat([]byte("A"), len(p))), nil }

func TestAnEndlessFileIsRefused(t *testing.T) {
	if _, err := read(io.MultiReader(strings.NewReader(`{"ima": "`), endless{}), 1<<16); err == nil || !strings.Contains(err.Error(), "past the limit") {
		t.Errorf("got %v", err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(saved(f))
	f.Fuzz(func(t *testing.T, content string) {
		if b, err := Read(strings.NewReader(content)); err == nil && (b.Key == nil || b.Quote == nil) {
			t.Errorf("accepted %+v", b)
		}
	})
}
