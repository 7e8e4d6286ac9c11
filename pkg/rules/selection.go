package rules

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

// ErrUnknown says that a Selection is neither true nor false of a node.
var ErrUnknown = errors.New("cannot be told")

// selfPrefix starts the name of every variable that holds what an agent merely says. No trust policy has them.
const selfPrefix = "selfReported."

// fact is one such variable.
type fact struct {
	kind  *cel.Type
	value func(*v1alpha1.Platform) (any, bool)
}

func flag(get func(*v1alpha1.Platform) bool) fact {
	return fact{cel.BoolType, func(p *v1alpha1.Platform) (any, bool) { return get(p), true }}
}

func word(get func(*v1alpha1.Platform) string) fact {
	return fact{cel.StringType, func(p *v1alpha1.Platform) (any, bool) { return get(p), get(p) != "" }}
}

var selfReported = map[string]fact{
	selfPrefix + "vendor":          word(func(p *v1alpha1.Platform) string { return p.Vendor }),
	selfPrefix + "model":           word(func(p *v1alpha1.Platform) string { return p.Model }),
	selfPrefix + "tpmManufacturer": word(func(p *v1alpha1.Platform) string { return p.TPMManufacturer }),
	selfPrefix + "tpmFirmware":     word(func(p *v1alpha1.Platform) string { return p.TPMFirmware }),
	selfPrefix + "lockdown":        word(func(p *v1alpha1.Platform) string { return p.Lockdown }),
	selfPrefix + "sgx":             flag(func(p *v1alpha1.Platform) bool { return p.SGX }),
	selfPrefix + "tdx":             flag(func(p *v1alpha1.Platform) bool { return p.TDX }),
	selfPrefix + "sev":             flag(func(p *v1alpha1.Platform) bool { return p.SEV }),
	selfPrefix + "iommu":           flag(func(p *v1alpha1.Platform) bool { return p.IOMMU }),
	selfPrefix + "sriov":           flag(func(p *v1alpha1.Platform) bool { return p.SRIOV }),
	selfPrefix + "kernelModules":   {stringList, func(p *v1alpha1.Platform) (any, bool) { return p.KernelModules, len(p.KernelModules) > 0 }},
}

var selectionEnvironment = sync.OnceValues(func() (*cel.Env, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	var options []cel.EnvOption
	for name, f := range selfReported {
		options = append(options, cel.Variable(name, f.kind))
	}
	return env.Extend(options...)
})

// Selection is a rule that picks nodes and confers no trust, so it may read self-reported facts too. It is
// safe for concurrent use.
type Selection struct{ rule *Rule }

// CompileSelection is Compile for a Selection.
func CompileSelection(source v1alpha1.Rule) (*Selection, error) {
	env, err := selectionEnvironment()
	if err != nil {
		return nil, err
	}
	rule, err := compile(env, slices.Concat(slices.Sorted(maps.Keys(selfReported)), slices.Sorted(maps.Keys(variables))), source)
	if err != nil {
		return nil, err
	}
	if rule.ReadsCertificate() {
		return nil, errors.New("a report does not hold the TPM's certificate; ask for tpm.manufacturer or tpm.model in a TrustPolicy")
	}
	return &Selection{rule}, nil
}

// ReadsClaims reports whether it reads anything that is verified.
func (s *Selection) ReadsClaims() bool {
	return slices.ContainsFunc(s.rule.reads, func(name string) bool { return !strings.HasPrefix(name, selfPrefix) })
}

// Check returns nil if it is true of a node, ErrUnknown if it reads something absent or fails, and otherwise
// says that it is false. verified is nil unless the node's claims can be believed.
func (s *Selection) Check(verified *Facts, self *v1alpha1.SelfReported) error {
	values := make(map[string]any, len(s.rule.reads))
	for _, name := range s.rule.reads {
		known := false
		if f, said := selfReported[name]; said && self.AgentVersion != "" {
			values[name], known = f.value(&self.Platform)
		} else if !said && verified != nil {
			values[name], known = variables[name].value(verified)
		}
		if !known {
			return fmt.Errorf("the rule `%s` %w without %s", s.rule.short(), ErrUnknown, name)
		}
	}
	switch result, _, err := s.rule.program.Eval(values); {
	case err != nil:
		return fmt.Errorf("the rule `%s` %w: %w", s.rule.short(), ErrUnknown, err)
	case result == types.True:
		return nil
	}
	return s.rule.untrue()
}
