package explain

import (
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "write docs/reasons.md")

func TestEveryReasonHasOneEntry(t *testing.T) {
	file, err := parser.ParseFile(token.NewFileSet(), "../reason/reason.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	var declared, listed []string
	ast.Inspect(file, func(n ast.Node) bool {
		if spec, ok := n.(*ast.ValueSpec); ok && fmt.Sprint(spec.Type) == "Code" {
			declared = append(declared, strings.Trim(spec.Values[0].(*ast.BasicLit).Value, `"`))
		}
		return true
	})
	for _, chapter := range Reasons {
		for _, entry := range chapter.Entries {
			listed = append(listed, string(entry.Code))
		}
	}
	slices.Sort(declared)
	slices.Sort(listed)
	if diff := cmp.Diff(declared, listed); diff != "" {
		t.Errorf("advice.go must list each code of pkg/reason (-declared +listed):\n%s", diff)
	}
}

const preamble = `# Reasons

Each verdict, refusal and policy finding has one of these codes. ` + "`plinth explain node NODE`" + ` prints the advice
that applies to a node, and ` + "`kubectl get nodereports`" + ` shows every node's code.

<!-- Made from pkg/explain/advice.go by: go test ./pkg/explain -update -->
`

func TestReasonsPageIsCurrent(t *testing.T) {
	const path = "../../docs/reasons.md"
	var page strings.Builder
	page.WriteString(preamble)
	for _, chapter := range Reasons {
		fmt.Fprintf(&page, "\n## %s\n\n%s\n\n| Reason | Means | What to do |\n|---|---|---|\n", chapter.Title, chapter.Intro)
		for _, entry := range chapter.Entries {
			fmt.Fprintf(&page, "| `%s` | %s | %s |\n", entry.Code, entry.Meaning, entry.Advice)
		}
	}
	if *update {
		if err := os.WriteFile(path, []byte(page.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	have, err := os.ReadFile(path)
	if diff := cmp.Diff(page.String(), string(have)); diff != "" {
		t.Errorf("run `go test ./pkg/explain -update`: %v\n%s", err, diff)
	}
}
