// Package kernelargs compares kernel command lines: with each other, and with patterns in which
// masks stand for the values that differ from host to host.
package kernelargs

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Split returns a command line's arguments as the kernel parts them: at white space outside double quotes.
func Split(cmdline string) []string {
	var args []string
	start, quoted := 0, false
	for i := range len(cmdline) + 1 {
		switch {
		case i == len(cmdline), !quoted && strings.IndexByte(spaces, cmdline[i]) >= 0:
			if i > start {
				args = append(args, cmdline[start:i])
			}
			start = i + 1
		case cmdline[i] == '"':
			quoted = !quoted
		}
	}
	return args
}

const spaces = " \t\n\v\f\r"

// masks holds what each mask matches. None matches white space, a quote, '=', ',' or '/', so none can
// stand for a further argument, option or directory.
var masks = map[string]string{
	"<uuid>":    `[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`,
	"<mac>":     `[[:xdigit:]]{2}(?:[-:][[:xdigit:]]{2}){5}`,
	"<ip>":      `\d{1,3}(?:\.\d{1,3}){3}|\[[[:xdigit:]:.]+\]`,
	"<number>":  `\d+`,
	"<hex>":     `[[:xdigit:]]+(?:-[[:xdigit:]]+)*`,
	"<version>": `\d[\w.+~-]*`,
	"<name>":    `\w[\w.-]*`,
	"<lt>":      `<`,
}

var (
	maskSyntax = regexp.MustCompile(`<[a-z]*>?`)
	// maskInName finds a mask that would let an argument be any argument. The CRD has the same rule.
	maskInName = regexp.MustCompile(`(^|[[:space:]])[^=/[:space:]]*<([^l]|l[^t])`)
)

// Pattern is an acceptable command line.
type Pattern struct{ args []argument }

// argument is one argument of a Pattern.
type argument struct {
	text string
	// masked is nil if text has no masks.
	masked *regexp.Regexp
}

func (a argument) matches(arg string) bool {
	if a.masked == nil {
		return a.text == arg
	}
	return a.masked.MatchString(arg)
}

// Compile reads a pattern.
func Compile(pattern string) (*Pattern, error) {
	p := &Pattern{}
	for _, text := range Split(pattern) {
		a, err := compileArgument(text)
		if err != nil {
			return nil, fmt.Errorf("in %.80q: %w", text, err)
		}
		p.args = append(p.args, a)
	}
	return p, nil
}

func compileArgument(text string) (argument, error) {
	var expression strings.Builder
	end := 0
	for _, at := range maskSyntax.FindAllStringIndex(text, -1) {
		mask, ok := masks[text[at[0]:at[1]]]
		if !ok {
			return argument{}, fmt.Errorf("%q is no mask: use <uuid>, <mac>, <ip>, <number>, <hex>, <version> or <name>, and <lt> for a plain <", text[at[0]:at[1]])
		}
		fmt.Fprintf(&expression, "%s(?:%s)", regexp.QuoteMeta(text[end:at[0]]), mask)
		end = at[1]
	}
	if end == 0 {
		return argument{text: text}, nil
	}
	if maskInName.MatchString(text) {
		return argument{}, fmt.Errorf("a mask can stand only for part of a value, after the argument's =")
	}
	masked, err := regexp.Compile("^" + expression.String() + regexp.QuoteMeta(text[end:]) + "$")
	return argument{text, masked}, err
}

// Literal returns the pattern that only cmdline matches.
func Literal(cmdline string) *Pattern {
	p := &Pattern{}
	for _, text := range Split(cmdline) {
		p.args = append(p.args, argument{text: text})
	}
	return p
}

// Matches reports whether args are the pattern's, in its order. Order counts, because of two
// arguments that disagree the later usually wins.
func (p *Pattern) Matches(args []string) bool {
	return slices.EqualFunc(p.args, args, argument.matches)
}

// Change is how a command line differs from a pattern that it does not match.
type Change struct{ Gained, Lost []string }

// Size is the number of arguments that differ.
func (c Change) Size() int { return len(c.Gained) + len(c.Lost) }

// Compare returns the arguments that only args has, and those that only the pattern has.
func (p *Pattern) Compare(args []string) Change {
	unpaired := map[string]int{}
	for _, arg := range args {
		unpaired[arg]++
	}
	// Plain arguments pair off first, so that a mask does not take the partner of one.
	paired := make([]bool, len(p.args))
	for i, a := range p.args {
		if a.masked == nil && unpaired[a.text] > 0 {
			unpaired[a.text]--
			paired[i] = true
		}
	}
	var c Change
	for i, a := range p.args {
		if paired[i] {
			continue
		}
		if a.masked != nil {
			if j := slices.IndexFunc(args, func(arg string) bool { return unpaired[arg] > 0 && a.matches(arg) }); j >= 0 {
				unpaired[args[j]]--
				continue
			}
		}
		c.Lost = append(c.Lost, a.text)
	}
	for _, arg := range args {
		if unpaired[arg] > 0 {
			unpaired[arg]--
			c.Gained = append(c.Gained, arg)
		}
	}
	return c
}

// Nearest returns the index of the pattern that args differ least from, and how. patterns is not empty.
func Nearest(patterns []*Pattern, args []string) (int, Change) {
	nearest, least := 0, patterns[0].Compare(args)
	for i := 1; i < len(patterns); i++ {
		if c := patterns[i].Compare(args); c.Size() < least.Size() {
			nearest, least = i, c
		}
	}
	return nearest, least
}

// String completes "the kernel command line …".
func (c Change) String() string {
	var parts []string
	if len(c.Gained) > 0 {
		parts = append(parts, "gained "+quote(c.Gained))
	}
	if len(c.Lost) > 0 {
		parts = append(parts, "lost "+quote(c.Lost))
	}
	if parts == nil {
		return "has the same arguments in another order"
	}
	return strings.Join(parts, " and ")
}

func quote(args []string) string {
	const most = 4
	var quoted []string
	for _, arg := range args[:min(len(args), most)] {
		quoted = append(quoted, fmt.Sprintf("%.100q", arg))
	}
	if len(args) > most {
		quoted = append(quoted, fmt.Sprintf("%d more", len(args)-most))
	}
	return strings.Join(quoted, ", ")
}
