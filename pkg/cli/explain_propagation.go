package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/cmdline"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/member"
	"plinth.dev/plinth/pkg/propagation"
)

func init() {
	registerUnder("explain", &cli.Command{
		Name: "cluster", Usage: "Say how far a member is trusted, what it has, and what is held back", ArgsUsage: "NAME",
		Description: describe("Exits with 1 if the member is unreachable, or lacks something that a Propagation has for it.", "plinth explain cluster edge-1"),
		Action:      online(explainCluster),
	})
	registerUnder("explain", &cli.Command{
		Name: "propagation", Usage: "Say what went to which cluster, what is held back, and why", ArgsUsage: "NAME",
		Description: describe("Exits with 1 unless the Propagation is Ready and lists no Secret to rotate.", "plinth explain propagation app-config"),
		Action:      online(explainPropagation),
	})
}

// placed is a placement with its member.
type placed struct {
	Cluster string `json:"cluster"`
	v1alpha1.Placement
	// Selector finds all the copies.
	Selector string `json:"selector"`
}

func placementsOf(m *v1alpha1.MemberCluster) []placed {
	all := make([]placed, len(m.Status.Placements))
	for i, placement := range m.Status.Placements {
		all[i] = placed{Cluster: m.Name, Placement: placement, Selector: apply.Label + "=" + string(m.Status.Identity)}
	}
	return all
}

var placementTones = map[v1alpha1.PlacementState]tone{
	v1alpha1.PlacementDelivered: good, v1alpha1.PlacementFailed: bad, v1alpha1.PlacementWithdrawn: bad,
}

func (pl placed) render(p *page, subject string) {
	where := map[v1alpha1.Direction]string{v1alpha1.Push: "on", v1alpha1.Pull: "from"}[pl.Direction]
	copies := fmt.Sprintf("%d copies", pl.Copies)
	if pl.Copies == 1 {
		copies = "1 copy"
	}
	p.say(cmp.Or(placementTones[pl.State], wary), "%s: %s, %s %s %s", subject, pl.State, copies, where, pl.Cluster)
	p.indented(func() {
		if pl.Message != "" {
			p.line("Why: %s", pl.Message)
		}
		if pl.Lost != nil {
			p.line("Failed evidence took it below the gate %s ago. `plinth status` on %s names the nodes.", age(pl.Lost.Time), pl.Cluster)
		} else if pl.Stopped != nil {
			p.line("Nothing has travelled for %s. Nothing is withdrawn for that.", age(pl.Stopped.Time))
		}
		for _, object := range pl.Objects {
			p.line("%s", object)
		}
		if rest := int(pl.Copies) - len(pl.Objects); rest > 0 {
			p.say(faint, "and %d more, with the label %s", rest, pl.Selector)
		}
	})
}

// toRotate is one Propagation's exposed Secrets.
type toRotate struct {
	Propagation string                   `json:"propagation"`
	Secrets     []v1alpha1.ExposedSecret `json:"secrets"`
	// Overflow is true if more were exposed than the list has room for.
	Overflow bool `json:"overflow,omitempty"`
	// Clear is the command that empties the list.
	Clear string `json:"clear"`
}

func exposedBy(object *v1alpha1.Propagation) *toRotate {
	last := propagation.LastExposure(&object.Status)
	if last == "" {
		return nil
	}
	return &toRotate{
		Propagation: object.Name, Secrets: object.Status.ExposedSecrets, Overflow: object.Status.ExposedMore != nil,
		Clear: fmt.Sprintf("kubectl annotate --overwrite propagation %s %s=%s", object.Name, v1alpha1.RotatedAnnotation, last),
	}
}

func (r *toRotate) render(p *page) {
	if r == nil {
		return
	}
	var rows []row
	for _, s := range r.Secrets {
		rows = append(rows, row{bad.of(s.Namespace + "/" + s.Name), "exposed on " + strings.Join(s.Clusters, ", "), age(s.Time.Time) + " ago"})
	}
	if p.table(nil, rows); r.Overflow {
		p.say(bad, "The list is full: rotate every Secret that %s selects.", r.Propagation)
	}
	p.line("Once they are rotated: %s", r.Clear)
}

type clusterExplanation struct {
	memberSummary
	Placements []placed `json:"placements"`
	// NotSelectedBy names the Propagations that have nothing for it.
	NotSelectedBy []string    `json:"notSelectedBy"`
	Exposed       []*toRotate `json:"exposed"`
	Leftovers     []string    `json:"leftovers,omitempty"`
}

func explainCluster(s *session, hub *kube.Cluster) error {
	m, err := kube.For[v1alpha1.MemberCluster](hub).Get(s.ctx, s.Args().First())
	if err != nil {
		return fmt.Errorf("%w; `plinth cluster list` shows the members", err)
	}
	propagations, err := kube.For[v1alpha1.Propagation](hub).List(s.ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	e := clusterExplanation{memberSummary: summariseMember(m), Placements: placementsOf(m), NotSelectedBy: []string{}, Exposed: []*toRotate{}, Leftovers: m.Status.Leftovers}
	for i := range propagations {
		if !selectsMember(&propagations[i], m) {
			e.NotSelectedBy = append(e.NotSelectedBy, propagations[i].Name)
		}
		// A Secret whose list of clusters is full may have been on this one too.
		if r := exposedBy(&propagations[i]); r != nil && slices.ContainsFunc(r.Secrets, func(secret v1alpha1.ExposedSecret) bool {
			return slices.Contains(secret.Clusters, m.Name) || len(secret.Clusters) == v1alpha1.MaxExposedOn
		}) {
			e.Exposed = append(e.Exposed, r)
		}
	}
	s.warnIfStale(hub)
	if err := s.print(e, e.render); err != nil {
		return err
	}
	if !e.Reachable || slices.ContainsFunc(e.Placements, func(pl placed) bool { return pl.State != v1alpha1.PlacementDelivered }) {
		return cmdline.ErrNo
	}
	return nil
}

func (e clusterExplanation) render(p *page) {
	p.table(nil, []row{{strong.of("Cluster " + e.Name), e.state()}})
	p.indented(func() {
		rows := []row{
			{"Version", cmp.Or(e.Version, "-")}, {"Labels", cmp.Or(labels.Set(e.Labels).String(), "-")},
			{"Trust", e.attested().tone.of(member.Describe(e.Trust))},
		}
		if !e.Reachable || e.Removing {
			rows = append(rows, row{"Why", e.Message})
		}
		p.table(nil, rows)
	})
	p.section("Propagations", func(p *page) {
		for _, pl := range e.Placements {
			pl.render(p, pl.Propagation)
		}
		renderUnselected(p, "Not selected by", e.NotSelectedBy)
	})
	p.section("Secrets to rotate", func(p *page) {
		for _, r := range e.Exposed {
			r.render(p)
		}
	})
	p.section("Not seen gone", func(p *page) { p.lines(strings.Join(e.Leftovers, "\n")) })
}

func selectsMember(object *v1alpha1.Propagation, m *v1alpha1.MemberCluster) bool {
	return slices.ContainsFunc(v1alpha1.Directions, func(d v1alpha1.Direction) bool { return propagation.Selects(&object.Spec, m, d) })
}

func renderUnselected(p *page, title string, names []string) {
	if len(names) > 0 {
		p.say(faint, "%s: %s", title, strings.Join(names[:min(len(names), maxRows)], ", "))
		p.more(len(names) - maxRows)
	}
}

type propagationExplanation struct {
	propagationSummary
	// Gate is the trust requirement in words.
	Gate       string   `json:"gate"`
	Objects    int32    `json:"objects"`
	Refused    int32    `json:"refused"`
	Refusals   []string `json:"refusals"`
	StatusFrom string   `json:"statusFrom,omitempty"`
	Placements []placed `json:"placements"`
	// NotSelected names the members that its clusterSelector does not pick.
	NotSelected []string  `json:"notSelected"`
	Rotate      *toRotate `json:"rotate,omitempty"`
}

func explainPropagation(s *session, hub *kube.Cluster) error {
	object, err := kube.For[v1alpha1.Propagation](hub).Get(s.ctx, s.Args().First())
	if err != nil {
		return fmt.Errorf("%w; `kubectl get propagations` lists them", err)
	}
	clusters, err := kube.For[v1alpha1.MemberCluster](hub).List(s.ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	status := object.Status
	e := propagationExplanation{
		propagationSummary: summarisePropagation(object), Gate: propagation.DescribeGate(object.Spec.Trust), Objects: status.Objects,
		Refused: status.Refused, Refusals: append([]string{}, status.Refusals...), StatusFrom: status.StatusFrom,
		Placements: []placed{}, NotSelected: []string{}, Rotate: exposedBy(object),
	}
	for i := range clusters {
		e.Placements = append(e.Placements, slices.DeleteFunc(placementsOf(&clusters[i]), func(pl placed) bool { return pl.Propagation != object.Name })...)
		if !selectsMember(object, &clusters[i]) {
			e.NotSelected = append(e.NotSelected, clusters[i].Name)
		}
	}
	s.warnIfStale(hub)
	if err := s.print(e, e.render); err != nil {
		return err
	}
	if !e.Ready || e.Rotate != nil {
		return cmdline.ErrNo
	}
	return nil
}

func (e propagationExplanation) render(p *page) {
	p.table(nil, []row{{strong.of("Propagation " + e.Name), e.state()}})
	p.indented(func() {
		rows := []row{{"Why", e.Message}, {"Gate", e.Gate}, {"Sources", count(e.Objects, "object") + " on the hub"}}
		if e.StatusFrom != "" {
			rows = append(rows, row{"Status", "comes back from " + e.StatusFrom})
		}
		p.table(nil, rows)
	})
	p.section("Cannot travel", func(p *page) {
		p.lines(strings.Join(e.Refusals, "\n"))
		p.more(int(e.Refused) - len(e.Refusals))
	})
	p.section("Clusters", func(p *page) {
		for _, pl := range e.Placements {
			pl.render(p, pl.Cluster)
		}
		renderUnselected(p, "Not selected", e.NotSelected)
	})
	p.section("Secrets to rotate", e.Rotate.render)
}
