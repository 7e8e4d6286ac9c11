package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/cmdline"
	"plinth.dev/plinth/pkg/explain"
	"plinth.dev/plinth/pkg/installation"
	"plinth.dev/plinth/pkg/kube"
)

func init() {
	registerUnder("explain", &cli.Command{
		Name: "node", Usage: "Say why a node has its verdict, what changed, what followed, and what to do", ArgsUsage: "NODE",
		Description: describe("Exits with 1 unless the node is Trusted or Unmanaged, and otherwise with 2 if the aggregator is down.",
			"plinth explain node worker-7", "plinth explain node worker-7 -o json | jq -r .changes.lines[]"),
		Action: online(explainNode),
	})
}

type nodeAccount struct {
	*explain.Node
	Features map[string]gathered `json:"features"`

	sections features
}

func explainNode(s *session, cluster *kube.Cluster) error {
	nodes, err := s.nodes()
	if err != nil {
		return err
	}
	setup, err := installation.Read(s.ctx, cluster)
	if err != nil {
		return err
	}
	subject, err := explain.Find(s.ctx, cluster, nodes[0])
	if err != nil {
		return err
	}
	account := &nodeAccount{
		Node:     explain.Explain(s.ctx, cluster, setup, subject),
		sections: gatherSections(s.ctx, cluster, setup, nodeSections, nodeSubject{subject.Name, subject.Node, subject.Report}),
	}
	account.Features = account.sections.byKey()
	if err := s.print(account, account.render); err != nil {
		return err
	}
	if !account.Fine() {
		return cmdline.ErrNo
	}
	return current(account.Aggregator)
}

func (a *nodeAccount) render(p *page) {
	headline := fmt.Sprintf("%s is %s (%s)", a.Name, a.Verdict, a.Reason)
	if !a.Since.IsZero() {
		headline += ", and has been for " + age(a.Since)
	}
	p.say(cmp.Or(verdictCell(a.Verdict).tone, strong), "%s", headline)
	p.indented(func() {
		p.line("%s", a.Message)
		if a.Refusal != nil && a.Refusal.Reason != a.Reason {
			p.say(bad, "Its last evidence was refused (%s): %s", a.Refusal.Reason, a.Refusal.Message)
		}
		if a.External {
			p.line("This is an external verifier's word. It earns labels and taints only.")
		}
		if a.Aggregator.State != installation.Up {
			p.say(bad, "This may not be current. The aggregator is %s: %s.", strings.ToLower(string(a.Aggregator.State)), a.Aggregator.Message)
		}
	})
	if c := a.Changes; c != nil && c.Peer != "" {
		p.section(fmt.Sprintf("What differs from %s, which passes policy %s", c.Peer, c.Policy), bullets(c.Lines))
	} else if c != nil {
		p.section("What changed since it was last Trusted", bullets(c.Lines))
	}
	p.section("What followed", bullets(a.Consequences))
	p.section("What to do", bullets(a.Advice))
	p.section("Policies", a.renderPolicies)
	a.sections.render(p)
	p.section("TPM", a.renderTPM)
	p.section("Verified by its last true quote", a.renderClaims)
	p.section("Reported by its agent, and not verified", a.renderSelfReported)
	renderErrors(p, a.Errors)
}

func bullets(lines []string) func(*page) {
	return func(p *page) {
		for _, line := range lines {
			p.line("- %s", line)
		}
	}
}

func (a *nodeAccount) renderPolicies(p *page) {
	for _, result := range a.Policies {
		terms := string(result.Mode)
		if result.Mode == v1alpha1.Audit {
			terms += ", so it only reports"
		} else if result.Kept {
			terms += "; it no longer selects the node, but keeps it"
		}
		colour := map[v1alpha1.Outcome]tone{v1alpha1.Pass: good, v1alpha1.Fail: bad, v1alpha1.Unknown: wary}[result.Outcome]
		p.say(colour, "%s (%s): %s", result.Name, terms, result.Outcome)
		p.indented(func() { renderFindings(p, result.Findings) })
	}
}

func renderFindings(p *page, findings []v1alpha1.Finding) {
	for _, finding := range findings {
		p.line("%s: %s", finding.Reason, finding.Message)
	}
}

// facts is a table of names and values that leaves out what is not known.
type facts []row

func (f *facts) add(name string, values ...string) {
	if values = slices.DeleteFunc(values, func(v string) bool { return v == "" }); len(values) > 0 {
		*f = append(*f, row{faint.of(name), strings.Join(values, ", ")})
	}
}

var grounds = map[v1alpha1.Acceptance]string{
	v1alpha1.AcceptedOnFirstUse: "on first use", v1alpha1.AcceptedByCA: "by its maker's CA",
	v1alpha1.AcceptedByPin: "by a policy's pin", v1alpha1.AcceptedByAdmin: "by an admin",
}

func (a *nodeAccount) renderTPM(p *page) {
	tpm := a.TPM
	if tpm == nil {
		return
	}
	var f facts
	f.add("Key", string(tpm.Shown))
	if tpm.Pinned != tpm.Shown {
		f.add("Enrolled key", cmp.Or(string(tpm.Pinned), "none"))
	}
	if tpm.Approved {
		f.add("Accepted", grounds[v1alpha1.AcceptedByAdmin])
	} else {
		f.add("Accepted", cmp.Or(grounds[tpm.Acceptance], "not yet"))
	}
	if tpm.Revocation != nil {
		f.add("Revoked", cmp.Or(tpm.Revocation.Note, "yes"))
	}
	f.add("Tags", tagList(tpm.Tags)...)
	p.table(nil, f)
}

func tagList(tags map[string]v1alpha1.LabelValue) []string {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(tags)) {
		list = append(list, name+"="+string(tags[name]))
	}
	return list
}

func (a *nodeAccount) renderClaims(p *page) {
	if a.Claims == nil {
		return
	}
	var f facts
	f.add("PCR bank", string(a.Claims.Bank))
	boot := a.Claims.Boot
	if boot == nil {
		f.add("Boot log", "none")
		boot = &v1alpha1.BootClaims{}
	}
	if boot.SecureBoot != nil {
		f.add("Secure Boot", map[bool]string{true: "on", false: "off"}[*boot.SecureBoot])
	}
	if boot.Firmware != nil {
		f.add("Firmware", boot.Firmware.Version, fmt.Sprintf("digest %.12s", boot.Firmware.Digest))
	}
	if boot.Cmdline != nil {
		f.add("Command line", *boot.Cmdline)
	}
	p.table(nil, f)
}

func (a *nodeAccount) renderSelfReported(p *page) {
	self := a.SelfReported
	var f facts
	f.add("Agent", self.AgentVersion)
	f.add("Machine", self.Platform.Vendor, self.Platform.Model)
	f.add("TPM", self.Platform.TPMManufacturer, self.Platform.TPMFirmware)
	var has []string
	for name, present := range map[string]bool{
		"SGX": self.Platform.SGX, "TDX": self.Platform.TDX, "SEV": self.Platform.SEV, "IOMMU": self.Platform.IOMMU, "SR-IOV": self.Platform.SRIOV,
	} {
		if present {
			has = append(has, name)
		}
	}
	slices.Sort(has)
	f.add("Features", has...)
	f.add("Lockdown", self.Platform.Lockdown)
	if self.Pods.Total > 0 {
		f.add("Pods", fmt.Sprintf("%d, of which %d running and %d ready", self.Pods.Total, self.Pods.Running, self.Pods.Ready))
	}
	for _, pod := range self.Pods.Troubled {
		f.add("Troubled pod", pod.Namespace+"/"+pod.Name, "container "+pod.Container, pod.Reason)
	}
	for _, problem := range self.Problems {
		f.add("Problem", fmt.Sprintf("%s: %s", problem.Reason, problem.Message))
	}
	p.table(nil, f)
}
