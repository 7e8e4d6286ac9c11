package chart

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
)

const (
	// Hidden stands in for private text.
	Hidden = "(hidden)"
	// minPrivate is the length of the shortest text that is hidden. Anything shorter is in every sentence.
	minPrivate = 4
)

// Private is text from a release's values, given or generated, in the forms in which charts and errors repeat it.
type Private []string

// with adds the strings and numbers in a decoded document.
func (p Private) with(value any) Private {
	p = p.gather(value)
	// The longest goes first, so that a value which starts with another is hidden whole.
	slices.SortFunc(p, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(p)
}

func (p Private) gather(value any) Private {
	switch value := value.(type) {
	case map[string]any:
		for _, item := range value {
			p = p.gather(item)
		}
	case []any:
		for _, item := range value {
			p = p.gather(item)
		}
	case float64:
		// A template prints a number of seven digits or more with an exponent.
		return p.gather(strconv.FormatFloat(value, 'f', -1, 64)).gather(strconv.FormatFloat(value, 'g', -1, 64))
	case string:
		if len(value) < minPrivate {
			break
		}
		p = append(p, base64.StdEncoding.EncodeToString([]byte(value)))
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= minPrivate {
				quoted := strconv.Quote(line)
				p = append(p, line, quoted[1:len(quoted)-1], strings.Join(strings.Fields(line), " "))
			}
		}
	}
	return p
}

// Hide returns text with Hidden in the place of whatever is private.
func (p Private) Hide(text string) string {
	var pairs []string
	for _, secret := range p {
		if strings.Contains(text, secret) {
			pairs = append(pairs, secret, Hidden)
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}
