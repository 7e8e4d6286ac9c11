package kernelargs

import (
	"regexp"
	"slices"
	"strings"
)

// perHost lists the arguments that commonly name something of the host's own.
var perHost = []string{
	"root", "resume", "resume_offset", "boot", "cryptdevice", "rd.lvm.lv", "rd.lvm.vg", "rd.luks.name", "rd.md.uuid",
	"ip", "ifname", "netroot", "nfsroot", "rd.iscsi.initiator", "hostname", "systemd.hostname",
}

// manyValues is how many different values show that any other argument is per-host, and not a setting.
const manyValues = 8

var (
	// namesCode matches arguments that choose or vouch for what runs. Their values are never masked.
	namesCode = regexp.MustCompile(`hash|digest|verity|sha[0-9]|init$|^dm($|[-_])|^ostree$|^systemd\.(unit|run)$`)
	// identifier matches what comes before an identifier in hex that has no fixed form.
	identifier = regexp.MustCompile(`(?:UUID=|^BOOTIF=|machine[_-]id=)$`)
	kernelName = regexp.MustCompile(`^(vmlinu[xz]-|linux-|kernel-)(?:` + masks["<version>"] + `)$`)
	// A piece is a run of an argument between the characters that structure values.
	piece     = regexp.MustCompile(`[[:xdigit:]]{2}(?::[[:xdigit:]]{2}){5}\b|\[[[:xdigit:]:.]+\]|[^=/:,;@()"[:space:]]+`)
	anyUUID   = regexp.MustCompile(masks["<uuid>"])
	wholeMask = func() map[string]*regexp.Regexp {
		compiled := map[string]*regexp.Regexp{}
		for name, expression := range masks {
			compiled[name] = regexp.MustCompile("^(?:" + expression + ")$")
		}
		return compiled
	}()
)

// slot is one piece of arguments that are otherwise built alike, across a fleet.
type slot struct {
	argument string
	hosts    int
	values   map[string]bool
	mask     string
}

// span is a piece of one argument.
type span struct {
	start, end int
	slot       *slot
}

// Generalise returns a pattern for each of a fleet's command lines, as narrow as can be shared. It
// always masks UUIDs, MAC addresses and the version in the kernel's file name, and any other part of
// a value only if most hosts have their own.
func Generalise(cmdlines []string) []string {
	g := generaliser{slots: map[slotKey]*slot{}, spans: map[occurrence][]span{}}
	args := make([][]occurrence, len(cmdlines))
	for i, cmdline := range cmdlines {
		earlier := map[string]int{}
		for _, arg := range Split(cmdline) {
			name, _, _ := strings.Cut(arg, "=")
			o := occurrence{arg, name, earlier[name]}
			earlier[name]++
			args[i] = append(args[i], o)
			g.count(o)
		}
	}
	for _, s := range g.slots {
		s.choose()
	}
	masked := make(map[occurrence]string, len(g.spans))
	for o, spans := range g.spans {
		masked[o] = maskArgument(o.arg, spans)
	}
	patterns := make([]string, len(cmdlines))
	for i := range args {
		texts := make([]string, len(args[i]))
		for j, o := range args[i] {
			texts[j] = masked[o]
		}
		patterns[i] = strings.Join(texts, " ")
	}
	return patterns
}

// occurrence is an argument, and how many of its name come before it on the line.
type occurrence struct {
	arg, name string
	repeat    int
}

type slotKey struct {
	argument, structure string
	repeat, index       int
}

type generaliser struct {
	slots map[slotKey]*slot
	// spans holds the pieces that may be masked, of each argument that has been seen.
	spans map[occurrence][]span
}

func (g *generaliser) count(o occurrence) {
	spans, seen := g.spans[o]
	if !seen {
		spans = g.cut(o)
		g.spans[o] = spans
	}
	for _, s := range spans {
		s.slot.hosts++
	}
}

func (g *generaliser) cut(o occurrence) []span {
	arg, name := o.arg, o.name
	if namesCode.MatchString(name) {
		return nil
	}
	pieces := piece.FindAllStringIndex(arg, -1)
	var structure strings.Builder
	end := 0
	for _, at := range pieces {
		structure.WriteString(arg[end:at[0]] + "*")
		end = at[1]
	}
	shape := structure.String()
	var spans []span
	for i, at := range pieces {
		word := arg[strings.LastIndexAny(arg[:at[0]], spaces)+1 : at[0]]
		if !strings.ContainsAny(word, "=/") {
			continue
		}
		key := slotKey{name, shape, o.repeat, i}
		if g.slots[key] == nil {
			g.slots[key] = &slot{argument: name, values: map[string]bool{}}
		}
		g.slots[key].values[arg[at[0]:at[1]]] = true
		spans = append(spans, span{at[0], at[1], g.slots[key]})
	}
	return spans
}

// choose picks the narrowest mask for the slot's values, if most hosts have their own.
func (s *slot) choose() {
	least := manyValues
	if slices.Contains(perHost, s.argument) {
		least = 2
	}
	if len(s.values) < least || 4*len(s.values) < 3*s.hosts {
		return
	}
next:
	for _, mask := range []string{"<number>", "<ip>", "<mac>", "<uuid>", "<hex>", "<name>"} {
		for value := range s.values {
			if !wholeMask[mask].MatchString(value) {
				continue next
			}
		}
		s.mask = mask
		return
	}
}

func maskArgument(arg string, spans []span) string {
	var pattern strings.Builder
	end := 0
	for _, s := range spans {
		pattern.WriteString(escape(arg[end:s.start]) + maskPiece(arg[:s.start], arg[s.start:s.end], s.slot.mask))
		end = s.end
	}
	return pattern.String() + escape(arg[end:])
}

func maskPiece(before, value, chosen string) string {
	switch {
	case anyUUID.MatchString(value):
		return anyUUID.ReplaceAllLiteralString(escape(value), "<uuid>")
	case wholeMask["<mac>"].MatchString(value):
		return "<mac>"
	case identifier.MatchString(before) && wholeMask["<hex>"].MatchString(value):
		return "<hex>"
	case strings.HasSuffix(before, "/") && kernelName.MatchString(value):
		// The kernel is pinned by its digest, so an update need not touch the command line.
		return kernelName.ReplaceAllString(value, "${1}<version>")
	case chosen != "":
		return chosen
	}
	return escape(value)
}

func escape(text string) string { return strings.ReplaceAll(text, "<", "<lt>") }

// Adapt returns a pattern for args that has p's masks wherever they fit, so that what one host shows
// of an update suits the others that p suits.
func (p *Pattern) Adapt(args []string) string {
	texts := Split(Generalise([]string{strings.Join(args, " ")})[0])
	for i, arg := range args {
		// Where p names this very value, the admin has chosen not to mask it.
		j := slices.IndexFunc(p.args, func(a argument) bool { return a.masked == nil && a.text == arg })
		if j < 0 {
			j = slices.IndexFunc(p.args, func(a argument) bool { return a.matches(arg) })
		}
		if j >= 0 {
			texts[i] = p.args[j].text
		}
	}
	return strings.Join(texts, " ")
}
