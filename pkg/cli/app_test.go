package cli

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"plinth.dev/plinth/pkg/cmdline"
)

// invoke runs the program in this process, with no cluster.
func invoke(t *testing.T, stdin string, args ...string) (code int, stdout, stderr string) {
	t.Helper()
	t.Setenv("KUBECONFIG", t.TempDir()+"/none")
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	var out, errOut strings.Builder
	app := New("plinth")
	app.Reader, app.Writer, app.ErrWriter = strings.NewReader(stdin), &out, &errOut
	return cmdline.Run(t.Context(), app, args), out.String(), errOut.String()
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	example := regexp.MustCompile(`(?m)(?:^|[ (])plinth ([^|>#&)\n]*)`)
	app := New("plinth")
	var check func(path string, commands []*cli.Command)
	check = func(path string, commands []*cli.Command) {
		for _, command := range commands {
			name := path + " " + command.Name
			check(name, command.Subcommands)
			_, examples, ok := strings.Cut(command.Description, "Examples:")
			if command.Action != nil && !command.Hidden && !ok {
				t.Errorf("%s has no examples", name)
			}
			for _, match := range example.FindAllStringSubmatch(examples, -1) {
				if line, err := cmdline.Parse(app, strings.Fields(match[1])); err != nil || len(line.Path) < 2 {
					t.Errorf("%s: the example %q does not parse: %v", name, match[0], err)
				}
			}
		}
	}
	check("plinth", app.Commands)
}

func TestMistakesAreNamed(t *testing.T) {
	for line, want := range map[string]string{
		"status -o yaml":      `unknown output format "yaml"`,
		"status":              "no cluster is configured",
		"completion csh":      "the shells are bash, zsh and fish",
		"import":              "name files to convert",
		"import missing.yaml": "missing.yaml",
	} {
		if code, stdout, stderr := invoke(t, "", strings.Fields(line)...); code != cmdline.ExitUnknown || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%s: got %d, %q, %q", line, code, stdout, stderr)
		}
	}
}

func TestCompletionWithoutACluster(t *testing.T) {
	for line, want := range map[string]string{
		"sta":                  "status :4",
		"explain no":           "node :4",
		"-o json release --al": "--all :4",
		"status --kubec":       "--kubeconfig :4",
		"status -o ":           "json text :4",
		"status --kubeconfig ": ":0",
		"import ":              ":0",
		"completion z":         "zsh :4",
		"explain node ":        ":4",
		"--nonsense ":          ":4",
	} {
		args := Args(append([]string{"/bin/kubectl_complete-plinth"}, strings.Split(line, " ")...))
		if _, stdout, stderr := invoke(t, "", args[1:]...); strings.Join(strings.Fields(stdout), " ") != want || stderr != "" {
			t.Errorf("%q: got %q, %q; want %q", line, stdout, stderr, want)
		}
	}
}

func TestImportSortsObjectsAmongConverters(t *testing.T) {
	registered := converters
	t.Cleanup(func() { converters = registered })
	converters = []converter{{
		name:   "old",
		claims: func(o *unstructured.Unstructured) bool { return o.GetKind() == "Old" },
		convert: func(_ *session, objects []*unstructured.Unstructured) ([]runtime.Object, []string, error) {
			if objects[0].GetName() == "broken" {
				return nil, nil, errors.New("it is broken")
			}
			objects[0].SetKind("New")
			return []runtime.Object{objects[0]}, []string{"its colour"}, nil
		},
	}}
	const old, other = "kind: Old\nmetadata: {name: a}\n", "kind: Other\nmetadata: {name: b}\n"

	code, stdout, stderr := invoke(t, old+"---\n"+other, "import", "-")
	if code != 0 || stdout != "kind: New\nmetadata:\n  name: a\n" || !strings.Contains(stderr, "its colour") || !strings.Contains(stderr, "Other b") {
		t.Errorf("got %d, %q, %q", code, stdout, stderr)
	}
	var list unstructured.UnstructuredList
	if _, stdout, _ = invoke(t, old, "import", "-f", "-", "-o", "json"); json.Unmarshal([]byte(stdout), &list) != nil || len(list.Items) != 1 {
		t.Errorf("-o json: got %q", stdout)
	}
	for stdin, want := range map[string]int{other: cmdline.ExitNo, "": cmdline.ExitNo, "kind: Old\nmetadata: {name: broken}": cmdline.ExitUnknown} {
		if code, stdout, stderr := invoke(t, stdin, "import", "-"); code != want || stdout != "" || stderr == "" {
			t.Errorf("%q: got %d, %q, %q", stdin, code, stdout, stderr)
		}
	}
}

func TestPageKeepsTextAsText(t *testing.T) {
	const hostile = "a\x1b[2J\nb"
	for colour, want := range map[bool]string{
		false: "Title\n  a\ufffd[2J b\n  NAME     STATE\n  a\ufffd[2J b  ok\n",
		true:  "\x1b[1mTitle\x1b[0m\n  a\ufffd[2J b\n  \x1b[2mNAME\x1b[0m     \x1b[2mSTATE\x1b[0m\n  a\ufffd[2J b  \x1b[32mok\x1b[0m\n",
	} {
		p := &page{colour: colour}
		p.section("Empty", func(p *page) { p.table([]string{"NAME"}, nil) })
		p.section("Title", func(p *page) {
			p.line("%s", hostile)
			p.table([]string{"NAME", "STATE"}, []row{{hostile, good.of("ok")}})
		})
		if got := p.out.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
