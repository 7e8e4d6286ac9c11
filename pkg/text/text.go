// Package text makes strings from nodes and users fit for status fields, events and terminals.
package text

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const ellipsis = "..."

// Line returns s as one printable line of at most limit bytes. Control characters, which a terminal
// would obey, and invalid UTF-8, which the API server would alter, become U+FFFD; line breaks and
// tabs become spaces.
func Line(s string, limit int) string {
	s = strings.Map(func(r rune) rune {
		switch {
		case unicode.IsPrint(r):
			return r
		case unicode.IsSpace(r):
			return ' '
		}
		return utf8.RuneError
	}, s[:min(len(s), limit+utf8.UTFMax)])
	if len(s) <= limit {
		return s
	}
	cut := max(limit-len(ellipsis), 0)
	return strings.ToValidUTF8(s[:cut], "") + ellipsis[:limit-cut]
}
