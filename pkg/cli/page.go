package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/duration"

	"plinth.dev/plinth/pkg/text"
)

// maxLine holds the longest kernel command line, with room for what is said about it.
const maxLine = 16 << 10

// page is text on its way to a terminal. Whatever goes in comes out as printable lines, so a string
// from a node can neither move the cursor nor forge a line.
type page struct {
	out    strings.Builder
	colour bool
	indent int
}

// show writes the page that render makes.
func show(w io.Writer, render func(*page)) error {
	p := &page{colour: isTerminal(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
	render(p)
	_, err := io.WriteString(w, p.out.String())
	return err
}

// tone is an ANSI graphic rendition.
type tone string

const (
	plain  tone = ""
	strong tone = "1"
	faint  tone = "2"
	bad    tone = "31"
	good   tone = "32"
	wary   tone = "33"
)

// cell is text in a tone, for a table or a field.
type cell struct {
	tone tone
	text string
}

// of returns a value in this tone: good.of("Ready").
func (t tone) of(value any) cell { return cell{t, text.Line(fmt.Sprint(value), maxLine)} }

func toCell(value any) cell {
	if c, ok := value.(cell); ok {
		return c
	}
	return plain.of(value)
}

func (p *page) paint(c cell) string {
	if !p.colour || c.tone == plain {
		return c.text
	}
	return "\x1b[" + string(c.tone) + "m" + c.text + "\x1b[0m"
}

func (p *page) write(line string) {
	p.out.WriteString(strings.TrimRight(strings.Repeat("  ", p.indent)+line, " ") + "\n")
}

// line writes one line.
func (p *page) line(format string, args ...any) { p.say(plain, format, args...) }

// say writes one line in a tone.
func (p *page) say(t tone, format string, args ...any) {
	p.write(p.paint(t.of(fmt.Sprintf(format, args...))))
}

// lines writes text that is meant to have several lines.
func (p *page) lines(s string) {
	for line := range strings.Lines(s) {
		p.line("%s", line)
	}
}

// indented writes what body writes one step further in.
func (p *page) indented(body func()) {
	p.indent++
	body()
	p.indent--
}

// section writes a heading with what body writes under it, or nothing if body writes nothing.
func (p *page) section(title string, body func(*page)) {
	inner := &page{colour: p.colour, indent: p.indent + 1}
	if body(inner); inner.out.Len() == 0 {
		return
	}
	if p.out.Len() > 0 {
		p.write("")
	}
	p.say(strong, "%s", title)
	p.out.WriteString(inner.out.String())
}

// row is one line of a table. Its values are cells, or anything that fmt can print.
type row []any

// table writes rows in aligned columns, under a header unless that is nil. With no rows it writes nothing.
func (p *page) table(header []string, rows []row) {
	if len(rows) == 0 {
		return
	}
	var grid [][]cell
	if header != nil {
		grid = append(grid, nil)
		for _, title := range header {
			grid[0] = append(grid[0], faint.of(title))
		}
	}
	for _, r := range rows {
		cells := make([]cell, len(r))
		for i, value := range r {
			cells[i] = toCell(value)
		}
		grid = append(grid, cells)
	}
	widths := map[int]int{}
	for _, cells := range grid {
		for i, c := range cells {
			widths[i] = max(widths[i], utf8.RuneCountInString(c.text))
		}
	}
	for _, cells := range grid {
		var line strings.Builder
		for i, c := range cells {
			line.WriteString(p.paint(c) + strings.Repeat(" ", widths[i]-utf8.RuneCountInString(c.text)+2))
		}
		p.write(line.String())
	}
}

// maxRows is how many rows of one table fit on a screen that has other things to show.
const maxRows = 10

// shortTable is table for rows that may be many: it writes the first maxRows and counts the rest.
func (p *page) shortTable(header []string, rows []row) {
	p.table(header, rows[:min(len(rows), maxRows)])
	p.more(len(rows) - maxRows)
}

// more says how many things were left out, if any.
func (p *page) more(n int) {
	if n > 0 {
		p.say(faint, "and %d more", n)
	}
}

// age says how long ago t was, as kubectl does.
func age(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return duration.HumanDuration(max(time.Since(t), 0))
}

// count returns "1 node" or "2 nodes".
func count[N int | int32 | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
