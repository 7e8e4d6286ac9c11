package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"plinth.dev/plinth/pkg/allowlist"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/bundle"
	"plinth.dev/plinth/pkg/cmdline"
	"plinth.dev/plinth/pkg/dryrun"
	"plinth.dev/plinth/pkg/learn"
	"plinth.dev/plinth/pkg/manifest"
	"plinth.dev/plinth/pkg/text"
	"plinth.dev/plinth/pkg/verify"
)

func init() {
	registerUnder("policy", &cli.Command{
		Name: "learn", Usage: "Write an Audit policy that fits the fleet, or saved evidence", ArgsUsage: "[EVIDENCE...]",
		Description: describe("Prints a TrustPolicy that lists the firmware, boot applications and command lines in use, with per-host values masked. "+
			"Its comments name the odd ones out, which it does not learn from, and what stays unpinned. Given files from `plinth-agent evidence`, it needs no cluster.",
			"plinth policy learn > policy.yaml",
			"plinth policy learn --name workers --selector pool=workers --runtime > policy.yaml",
			"plinth policy learn evidence/*.json"),
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "name", Value: "learned", Usage: "the policy's `NAME`"},
			&cli.StringFlag{Name: "selector", Aliases: []string{"l"}, Usage: "learn from the nodes whose labels match `SELECTOR`, and write a policy for those"},
			&cli.StringSliceFlag{Name: "pcrs", Usage: "also pin the raw values of these `PCRS`, such as 7,9"},
			switchFlag("runtime", "also allow the files that IMA has measured, in ConfigMaps"),
			switchFlag("include-odd", "learn from the odd ones out too"),
		},
		Action: offline(learnPolicy),
	})
}

// lesson is what a policy is learned from.
type lesson struct {
	hosts []learn.Host
	// skipped says, of each node that gave nothing to learn from, why.
	skipped []string
	// untrusted and unapproved name some of hosts. Saved evidence does not show either.
	untrusted, unapproved []string
	namespace             string
	evidence              dryrun.Evidence
}

type learned struct {
	Policy     *v1alpha1.TrustPolicy `json:"policy"`
	ConfigMaps []*corev1.ConfigMap   `json:"configMaps,omitempty"`
	*learn.Proposal
	Skipped []string `json:"skipped"`
}

func learnPolicy(s *session) error {
	object := dryrun.Clean(&v1alpha1.TrustPolicy{Spec: v1alpha1.TrustPolicySpec{Mode: v1alpha1.Audit}})
	object.Name = s.String("name")
	if problems := validation.IsDNS1123Subdomain(object.Name); len(problems) > 0 {
		return fmt.Errorf("--name: %s", problems[0])
	}
	var err error
	if object.Spec.NodeSelector, err = learn.Selector(s.String("selector")); err != nil {
		return fmt.Errorf("--selector: %w", err)
	}
	from := &lesson{skipped: []string{}, namespace: cmp.Or(s.String("namespace"), dryrun.DefaultNamespace)}
	if s.Args().Present() {
		err = from.readFiles(s)
	} else {
		err = from.readFleet(s, object)
	}
	if err != nil {
		return err
	}
	if len(from.hosts) == 0 {
		return errors.New(strings.Join(append([]string{"no node has verified evidence to learn from"}, from.skipped[:min(len(from.skipped), 3)]...), "\n"))
	}
	proposal, err := learn.Boot(from.hosts, learn.Options{IncludeOdd: s.Bool("include-odd"), PCRs: cmdline.List(s.Context, "pcrs")})
	if err != nil {
		return err
	}
	object.Spec.Boot = proposal.Boot
	result := &learned{Policy: object, Proposal: proposal, Skipped: from.skipped}
	result.weigh(from)
	if !s.Bool("runtime") {
		result.Unpinned = append(result.Unpinned, "the root file system, and all that runs after the kernel starts: see --runtime")
	} else if err := result.addFiles(from); err != nil {
		return err
	}
	return result.print(s)
}

func (l *lesson) readFleet(s *session, object *v1alpha1.TrustPolicy) error {
	cluster, err := s.connect()
	if err != nil {
		return err
	}
	fleet, err := dryrun.Load(s.ctx, cluster)
	if err != nil {
		return err
	}
	nodes, err := fleet.Held(object)
	if err != nil {
		return err
	}
	l.namespace, l.evidence = fleet.Namespace, s.liveEvidence(cluster, fleet.Namespace)
	for _, node := range nodes {
		host, err := hostOf(node)
		if err != nil {
			l.skipped = append(l.skipped, err.Error())
			continue
		}
		if l.hosts = append(l.hosts, host); node.Report.Verdict == v1alpha1.Untrusted {
			l.untrusted = append(l.untrusted, node.Name)
		}
		if node.Enrollment == nil || !node.Enrollment.Spec.Approved {
			l.unapproved = append(l.unapproved, node.Name)
		}
	}
	return nil
}

func hostOf(node *dryrun.Node) (learn.Host, error) {
	claims, err := node.Claims()
	return learn.Host{Name: node.Name, Model: learn.ModelOf(node.Report.SelfReported.Platform), Claims: claims}, err
}

func (l *lesson) readFiles(s *session) error {
	kept := map[string]*bundle.Bundle{}
	l.evidence = func(host string) (*bundle.Bundle, error) { return kept[host], nil }
	for _, path := range s.Args().Slice() {
		saved, err := s.readEvidence(path)
		if err != nil {
			return err
		}
		host, err := savedHost(saved, path)
		if err != nil {
			l.skipped = append(l.skipped, err.Error())
			continue
		}
		// Machines that are fresh from one image may share a name.
		if kept[host.Name] != nil {
			host.Name = path
		}
		if !s.Bool("runtime") {
			saved = &bundle.Bundle{}
		}
		l.hosts, kept[host.Name] = append(l.hosts, host), saved
	}
	return nil
}

func savedHost(saved *bundle.Bundle, path string) (learn.Host, error) {
	quote, err := verify.Offline(saved)
	if err != nil {
		return learn.Host{}, fmt.Errorf("the evidence in %s is false: %w", path, err)
	}
	platform := cmp.Or(saved.SelfReported, &v1alpha1.SelfReported{}).Platform
	return learn.Host{Name: text.Line(cmp.Or(saved.Node, path), 253), Model: learn.ModelOf(platform), Claims: quote.Claims}, nil
}

// leftOut names the odd ones that the policy would fail.
func (r *learned) leftOut() []string {
	var names []string
	for _, odd := range r.Odd {
		if !odd.Passes {
			names = append(names, odd.Host)
		}
	}
	return names
}

// weigh adds what the cluster knows against the hosts.
func (r *learned) weigh(from *lesson) {
	leftOut := r.leftOut()
	if accepted := slices.DeleteFunc(from.untrusted, func(name string) bool { return slices.Contains(leftOut, name) }); len(accepted) > 0 {
		r.Warnings = append(r.Warnings, "Untrusted now, and learned from all the same: "+text.List(accepted))
	}
	if from.unapproved != nil {
		r.Warnings = append(r.Warnings, "a TPM that is not approved, which stays Pending without `plinth approve` or an endorsement section: "+text.List(from.unapproved))
	}
}

func (r *learned) addFiles(from *lesson) error {
	var names []string
	leftOut := r.leftOut()
	for _, host := range from.hosts {
		if !slices.Contains(leftOut, host.Name) {
			names = append(names, host.Name)
		}
	}
	files, err := learnFiles(names, from.evidence)
	if err != nil {
		return err
	}
	var list allowlist.List
	if _, err := files.Into(&list); err != nil {
		return err
	}
	name := r.Policy.Name + "-files"
	if r.ConfigMaps, err = list.ConfigMaps(from.namespace, name); err != nil {
		return err
	}
	r.Policy.Spec.Runtime = &v1alpha1.RuntimePolicy{Lists: []v1alpha1.ConfigMapRef{{ConfigMap: name}}}
	r.Warnings = append(r.Warnings, files.Warnings()...)
	r.Unpinned = append(r.Unpinned, "files that the kernel's IMA policy does not measure")
	return nil
}

func (r *learned) print(s *session) error {
	if leftOut := r.leftOut(); leftOut != nil {
		s.note("The policy would fail the odd ones out: %s. Look at them, or pass --include-odd.", text.List(leftOut))
	}
	if s.wantsJSON() {
		return s.print(r, nil)
	}
	if err := s.comment(r.render); err != nil {
		return err
	}
	// The lists come first, so that kubectl has created them by the time that the policy is compiled.
	return manifest.Write(s.App.Writer, append(asObjects(r.ConfigMaps), r.Policy)...)
}

func asObjects(configMaps []*corev1.ConfigMap) []runtime.Object {
	objects := make([]runtime.Object, len(configMaps))
	for i, configMap := range configMaps {
		objects[i] = configMap
	}
	return objects
}

func (r *learned) render(p *page) {
	var models, odd []row
	for _, model := range r.Models {
		models = append(models, row{model.Name, count(model.Hosts, "host")})
	}
	for _, o := range r.Odd {
		odd = append(odd, row{o.Host, map[bool]string{true: "accepted", false: "left out"}[o.Passes], strings.Join(o.Differences, "; ")})
	}
	p.section("Learned from", func(p *page) { p.shortTable(nil, models) })
	p.section("Odd ones out", func(p *page) { p.shortTable(nil, odd) })
	p.section("Skipped", shortBullets(r.Skipped))
	p.section("Look at these nodes", shortBullets(r.Warnings))
	p.section("Unpinned", bullets(r.Unpinned))
}

func shortBullets(lines []string) func(*page) {
	return func(p *page) {
		bullets(lines[:min(len(lines), maxRows)])(p)
		p.more(len(lines) - maxRows)
	}
}
