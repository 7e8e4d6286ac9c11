package text_test

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"plinth.dev/plinth/pkg/text"
)

func TestLine(t *testing.T) {
	for _, tc := range []struct {
		in, want string
		limit    int
	}{
		{"plain", "plain", 5},
		{"too long", "too...", 6},
		{"a\r\nb\tc", "a  b c", 20},
		{"\x1b[31mred", "\ufffd[31mred", 20},
		{"left\u202eright", "left\ufffdright", 20},
		{"ééééé", "é...", 6},
	} {
		if got := text.Line(tc.in, tc.limit); got != tc.want {
			t.Errorf("Line(%q, %d) = %q, want %q", tc.in, tc.limit, got, tc.want)
		}
	}
}

func FuzzLine(f *testing.F) {
	f.Add("a\xff\x00é", uint8(4))
	f.Fuzz(func(t *testing.T, s string, limit uint8) {
		got := text.Line(s, int(limit))
		if len(got) > int(limit) || !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) {
			t.Fatalf("Line(%q, %d) = %q", s, limit, got)
		}
	})
}
