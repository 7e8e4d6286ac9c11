package cmdline

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// Line is a command line, sorted into what belongs to each command.
type Line struct {
	// Path leads from the program itself to the command that will run.
	Path []*cli.Command
	// Args are that command's arguments.
	Args []string
	// Open is the last flag, if the line ends before its value.
	Open cli.Flag

	flags [][]string // for each command of Path
	help  bool
}

// Command returns the command that will run.
func (l *Line) Command() *cli.Command { return l.Path[len(l.Path)-1] }

// Full reports whether the command takes no further argument.
func (l *Line) Full() bool {
	_, most := arity(l.Command().ArgsUsage)
	return len(l.Args) >= most
}

// Value returns the last value that the line gives the flag with this name.
func (l *Line) Value(name string) string {
	for _, word := range slices.Backward(slices.Concat(l.flags...)) {
		if value, ok := strings.CutPrefix(word, "--"+name+"="); ok {
			return value
		}
	}
	return ""
}

// Parse sorts the words of a command line, which may be unfinished. A flag belongs to the innermost
// command before it that has one of that name.
func Parse(app *cli.App, words []string) (*Line, error) {
	root := &cli.Command{Name: app.Name, Flags: app.Flags, Subcommands: app.Commands, ArgsUsage: app.ArgsUsage, Action: app.Action}
	l := &Line{Path: []*cli.Command{root}, flags: [][]string{nil}}
	for len(words) > 0 {
		word := words[0]
		words = words[1:]
		sub := l.Command().Command(word)
		switch {
		case word == "--":
			l.Args, words = append(l.Args, words...), nil
		case word == "-h" || word == "--help" || word == "help" && len(l.Command().Subcommands) > 0:
			l.help = true
		case len(word) > 1 && word[0] == '-':
			var err error
			if words, err = l.takeFlag(word, words); err != nil {
				return nil, err
			}
		case sub != nil && len(l.Args) == 0:
			l.Path, l.flags = append(l.Path, sub), append(l.flags, nil)
		default:
			l.Args = append(l.Args, word)
		}
	}
	return l, nil
}

// takeFlag files one flag under its command, and returns the words that are left.
func (l *Line) takeFlag(word string, rest []string) ([]string, error) {
	name, value, hasValue := strings.Cut(strings.TrimPrefix(word[1:], "-"), "=")
	depth, flag := l.find(name)
	if flag == nil && word[1] != '-' {
		// As in kubectl, -ojson is -o json.
		if d, short := l.find(word[1:2]); takesValue(short) {
			depth, flag, value, hasValue = d, short, word[2:], true
		}
	}
	switch {
	case flag == nil:
		if err := l.checkCommand(); err != nil {
			return nil, err
		}
		// What follows "=" may be a secret.
		given, _, _ := strings.Cut(word, "=")
		return nil, l.misuse("unknown flag %s", given)
	case hasValue:
	case !takesValue(flag):
		value = "true"
	case len(rest) == 0:
		l.Open = flag
		return nil, nil
	default:
		value, rest = rest[0], rest[1:]
	}
	// One spelling throughout, since the library refuses a flag that is repeated under its alias.
	l.flags[depth] = append(l.flags[depth], "--"+flag.Names()[0]+"="+value)
	return rest, nil
}

func (l *Line) find(name string) (int, cli.Flag) {
	for depth, command := range slices.Backward(l.Path) {
		for _, flag := range command.Flags {
			if slices.Contains(flag.Names(), name) {
				return depth, flag
			}
		}
	}
	return 0, nil
}

func takesValue(flag cli.Flag) bool {
	documented, ok := flag.(cli.DocGenerationFlag)
	return ok && documented.TakesValue()
}

func (l *Line) misuse(format string, args ...any) error {
	var names []string
	for _, command := range l.Path {
		names = append(names, command.Name)
	}
	return fmt.Errorf("%s; see `%s --help`", fmt.Sprintf(format, args...), strings.Join(names, " "))
}

// checkCommand refuses an argument that stands where only a subcommand can.
func (l *Line) checkCommand() error {
	command := l.Command()
	if len(l.Args) == 0 || len(command.Subcommands) == 0 || command.ArgsUsage != "" {
		return nil
	}
	var names []string
	for _, sub := range command.VisibleCommands() {
		names = append(names, sub.Name)
	}
	return l.misuse("unknown command %q: the choices are %s", l.Args[0], strings.Join(names, ", "))
}

func (l *Line) check() error {
	if err := l.checkCommand(); err != nil || l.help {
		return err
	}
	usage := l.Command().ArgsUsage
	least, most := arity(usage)
	switch {
	case l.Open != nil:
		return l.misuse("--%s needs a value", l.Open.Names()[0])
	case len(l.Args) > most:
		return l.misuse("unexpected argument %q", l.Args[most])
	case len(l.Args) < least:
		return l.misuse("missing argument: expected %s", usage)
	}
	return nil
}

// arity reads the number of arguments from a command's ArgsUsage.
func arity(usage string) (least, most int) {
	for word := range strings.FieldsSeq(usage) {
		if !strings.HasPrefix(word, "[") {
			least++
		}
		most++
	}
	if strings.Contains(usage, "...") {
		most = math.MaxInt
	}
	return least, most
}

// arrange puts each flag right after its command, the only place where the library looks for it.
func arrange(app *cli.App, words []string) ([]string, error) {
	l, err := Parse(app, words)
	if err != nil {
		return nil, err
	}
	if err := l.check(); err != nil {
		return nil, err
	}
	arranged := l.flags[0]
	for depth := 1; depth < len(l.Path); depth++ {
		arranged = append(append(arranged, l.Path[depth].Name), l.flags[depth]...)
	}
	if l.help {
		return append(arranged, "--help"), nil
	}
	return append(append(arranged, "--"), l.Args...), nil
}
