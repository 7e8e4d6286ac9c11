// Package policy compiles a TrustPolicy's terms and judges verified evidence by them. It does no I/O,
// so the aggregator, dry runs and offline checks all run the same code.
package policy

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"plinth.dev/plinth/pkg/allowlist"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/rules"
	"plinth.dev/plinth/pkg/text"
)

// ConfigMaps returns a ConfigMap of the aggregator's namespace, which will not be changed.
type ConfigMaps func(name string) (*corev1.ConfigMap, error)

// Compiler compiles policies, and shares their allow lists between them and their versions. It holds
// on to nothing that no Policy uses. The zero value works, and it is safe for concurrent use.
type Compiler struct {
	lists    cache[allowlist.List]
	runtimes cache[Runtime]
}

// Policy is a policy's compiled terms. It is safe for concurrent use.
type Policy struct {
	endorsement *endorsement
	boot        *bootTerms
	runtime     *Runtime
	rules       []*rules.Rule
}

// Compile compiles spec. The error names the field at fault.
func (c *Compiler) Compile(spec *v1alpha1.TrustPolicySpec, configMaps ConfigMaps) (*Policy, error) {
	var p Policy
	var err error
	if p.endorsement, err = compileEndorsement(spec.Endorsement, configMaps); err != nil {
		return nil, fmt.Errorf("endorsement.%w", err)
	}
	if p.boot, err = compileBoot(spec.Boot); err != nil {
		return nil, fmt.Errorf("boot.%w", err)
	}
	for i, source := range spec.Rules {
		rule, err := rules.Compile(source)
		if err != nil {
			return nil, fmt.Errorf("rules[%d].expression: %w", i, err)
		}
		if rule.ReadsCertificate() && p.endorsement.roots == nil {
			return nil, fmt.Errorf("rules[%d].expression: only a certificate that chains to a CA proves a TPM's maker and model: set endorsement.caBundle", i)
		}
		p.rules = append(p.rules, rule)
	}
	if spec.Runtime != nil {
		if p.runtime, err = c.compileRuntime(spec.Runtime, configMaps); err != nil {
			return nil, fmt.Errorf("runtime.%w", err)
		}
	}
	return &p, nil
}

// References returns the names of the ConfigMaps that spec names, sorted.
func References(spec *v1alpha1.TrustPolicySpec) []string {
	var names []string
	if spec.Endorsement != nil && spec.Endorsement.CABundle != nil {
		names = append(names, spec.Endorsement.CABundle.ConfigMap)
	}
	if spec.Runtime != nil {
		for _, list := range spec.Runtime.Lists {
			names = append(names, list.ConfigMap)
		}
		if spec.Runtime.SigningKeys != nil {
			names = append(names, spec.Runtime.SigningKeys.ConfigMap)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Reads reports whether compiling spec may read a ConfigMap: one that it names, or a part of one.
func Reads(spec *v1alpha1.TrustPolicySpec, configMap string) bool {
	return slices.ContainsFunc(References(spec), func(name string) bool {
		return name == configMap || allowlist.IsPart(name, configMap)
	})
}

// Runtime returns the terms that a node's IMA log must be read against, or nil if there are none.
func (p *Policy) Runtime() *Runtime { return p.runtime }

// Judge holds a node's claims and files to the boot terms, the rules and the runtime terms. Whether
// its TPM is to be believed at all is for Accept to say. e may be nil.
func (p *Policy) Judge(e *v1alpha1.Enrollment, claims *v1alpha1.Claims, files FileResults) (v1alpha1.Outcome, []v1alpha1.Finding) {
	found := p.boot.judge(claims)
	if len(p.rules) > 0 {
		facts := p.facts(e, claims)
		for _, rule := range p.rules {
			if err := rule.Check(facts); err != nil {
				found.add(reason.RuleFailed, "%v", err)
			}
		}
	}
	known := true
	if p.runtime != nil {
		var ofFiles findings
		ofFiles, known = files.of(p.runtime)
		found = append(found, ofFiles...)
	}
	switch {
	case len(found) > 0:
		return v1alpha1.Fail, found[:min(len(found), v1alpha1.MaxFindings)]
	case !known:
		found.add(reason.AwaitingEvidence, "the node's IMA log has not been read against this policy yet")
		return v1alpha1.Unknown, found
	}
	return v1alpha1.Pass, nil
}

func (p *Policy) facts(e *v1alpha1.Enrollment, claims *v1alpha1.Claims) *rules.Facts {
	facts := &rules.Facts{Claims: claims}
	if e != nil {
		facts.Node, facts.Tags = e.Name, e.Spec.Tags
	}
	if proof := e.Proved(); proof != nil && slices.ContainsFunc(p.rules, (*rules.Rule).ReadsCertificate) {
		chain := p.endorsement.check(proof)
		facts.Manufacturer, facts.Model = chain.manufacturer, chain.model
	}
	return facts
}

type findings []v1alpha1.Finding

func (f *findings) add(code reason.Code, format string, args ...any) {
	*f = append(*f, v1alpha1.Finding{Reason: code, Message: text.Line(fmt.Sprintf(format, args...), v1alpha1.MaxMessage)})
}
