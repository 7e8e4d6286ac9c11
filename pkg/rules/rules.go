// Package rules compiles and evaluates a policy's CEL expressions over a node's verified claims.
package rules

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/checker"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/ext"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

// MaxCost bounds one rule, in CEL's units: both its estimate when it is compiled, and each evaluation.
const MaxCost = 1_000_000

var environment = sync.OnceValues(func() (*cel.Env, error) {
	options := []cel.EnvOption{
		ext.Strings(), ext.Sets(),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateHomogeneousAggregateLiterals()),
	}
	for name, v := range variables {
		options = append(options, cel.Variable(name, v.kind))
	}
	return cel.NewEnv(options...)
})

// Rule is a compiled expression. It is safe for concurrent use.
type Rule struct {
	source  v1alpha1.Rule
	program cel.Program
	// reads names the variables in the expression, in order.
	reads []string
}

// Compile parses and type-checks a rule, and refuses one that could cost more than MaxCost.
func Compile(source v1alpha1.Rule) (*Rule, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	return compile(env, slices.Sorted(maps.Keys(variables)), source)
}

// compile takes an environment with the names of its variables.
func compile(env *cel.Env, names []string, source v1alpha1.Rule) (*Rule, error) {
	ast, issues := env.Compile(source.Expression)
	if issues.Err() != nil {
		return nil, describe(issues.Errors()[0], source.Expression, names)
	}
	if !ast.OutputType().IsExactType(cel.BoolType) {
		return nil, fmt.Errorf("it gives a %s, where a rule must be true or false", ast.OutputType())
	}
	cost, err := env.EstimateCost(ast, sizes{})
	if err != nil {
		return nil, err
	}
	if cost.Max > MaxCost {
		return nil, fmt.Errorf("it could cost %d, over the limit of %d: nest fewer loops, or split it", cost.Max, MaxCost)
	}
	r := &Rule{source: source}
	if r.program, err = env.Program(ast, cel.CostLimit(MaxCost), cel.EvalOptions(cel.OptOptimize)); err != nil {
		return nil, err
	}
	for _, reference := range ast.NativeRep().ReferenceMap() {
		// A leading dot reaches past a loop's variable of the same name.
		name := strings.TrimPrefix(reference.Name, ".")
		if slices.Contains(names, name) && !slices.Contains(r.reads, name) {
			r.reads = append(r.reads, name)
		}
	}
	slices.Sort(r.reads)
	return r, nil
}

var dottedName = regexp.MustCompile(`^\w+(\.\w+)*`)

// describe puts an error on one line. CEL's own text takes three, to point at the place.
func describe(issue *cel.Error, expression string, names []string) error {
	message := strings.TrimSuffix(issue.Message, " (in container '')")
	// Of a misspelt variable CEL blames the first word, which is seldom the one at fault.
	lines, line := strings.Split(expression, "\n"), issue.Location.Line()-1
	if strings.HasPrefix(message, "undeclared reference") && line >= 0 && line < len(lines) {
		characters := []rune(lines[line])
		if name := dottedName.FindString(string(characters[min(max(issue.Location.Column(), 0), len(characters)):])); name != "" {
			message = fmt.Sprintf("there is no %s; the variables are %s", name, strings.Join(names, ", "))
		}
	}
	return fmt.Errorf("at %d:%d: %s", issue.Location.Line(), issue.Location.Column()+1, message)
}

// ReadsCertificate reports whether the rule needs Facts.Manufacturer or Facts.Model.
func (r *Rule) ReadsCertificate() bool { return slices.ContainsFunc(r.reads, fromCertificate) }

func fromCertificate(name string) bool { return name == "tpm.manufacturer" || name == "tpm.model" }

// Check returns nil if the rule is true of facts, and otherwise says why not. A rule that names an
// absent claim fails, whatever the rest of it says.
func (r *Rule) Check(facts *Facts) error {
	values := make(map[string]any, len(r.reads))
	for _, name := range r.reads {
		value, ok := variables[name].value(facts)
		if !ok {
			hint := ""
			if fromCertificate(name) {
				hint = " (that takes a TPM certificate which chains to endorsement.caBundle)"
			}
			return fmt.Errorf("the rule `%s` needs %s, which the evidence does not prove%s", r.short(), name, hint)
		}
		values[name] = value
	}
	result, _, err := r.program.Eval(values)
	switch {
	case err != nil:
		return fmt.Errorf("the rule `%s` could not be evaluated: %w", r.short(), err)
	case result == types.True:
		return nil
	}
	return r.untrue()
}

func (r *Rule) untrue() error {
	if r.source.Message != "" {
		return errors.New(r.source.Message)
	}
	return fmt.Errorf("the rule `%s` is false", r.short())
}

func (r *Rule) short() string {
	return fmt.Sprintf("%.200s", strings.Join(strings.Fields(r.source.Expression), " "))
}

// sizes tells the cost estimate how large claims are on the largest real machines. Larger ones meet
// the limit on evaluation instead.
type sizes struct{}

func (sizes) EstimateSize(node checker.AstNode) *checker.SizeEstimate {
	if kind := node.Type().Kind(); kind == types.ListKind || kind == types.MapKind {
		return &checker.SizeEstimate{Max: 128}
	}
	if slices.Equal(node.Path(), []string{"boot.cmdline"}) {
		return &checker.SizeEstimate{Max: 8192}
	}
	return &checker.SizeEstimate{Max: 256}
}

func (sizes) EstimateCallCost(string, string, *checker.AstNode, []checker.AstNode) *checker.CallEstimate {
	return nil
}
