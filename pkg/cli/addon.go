package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/addon"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/catalog"
	"plinth.dev/plinth/pkg/cmdline"
	"plinth.dev/plinth/pkg/installation"
	"plinth.dev/plinth/pkg/kube"
)

func init() {
	register(&cli.Command{Name: "addon", Aliases: []string{"addons"}, Usage: "List addons, and see what an edit would change"})
	registerUnder("addon", &cli.Command{
		Name: "list", Usage: "List the cluster's addons, or the catalogue",
		Description: describe("Exits with 1 if an addon is not Ready.", "plinth addon list", "plinth addon list -o json | jq '.addons[].images'", "plinth addon list --catalog"),
		Flags:       []cli.Flag{switchFlag("catalog", "list the charts that are built in, with their default values; needs no cluster")},
		Action:      offline(listAddons),
	})
	section := topic{addon.Feature, "Addons", addon.Feature}
	registerStatusSection(section, gatherAddons, func(p *page, addons []addonSummary) {
		slices.SortStableFunc(addons, func(a, b addonSummary) int { return cmp.Compare(a.rank(), b.rank()) })
		p.shortTable(nil, addonRows(addons))
	})
	registerNodeSection(section, gatherNodeAddons, renderNodeAddons)
}

type addonSummary struct {
	Name            string                    `json:"name"`
	Chart           string                    `json:"chart,omitempty"`
	Ready           bool                      `json:"ready"`
	Available       bool                      `json:"available"`
	Progressing     bool                      `json:"progressing"`
	Degraded        bool                      `json:"degraded"`
	Reason          string                    `json:"reason"`
	Message         string                    `json:"message"`
	ObservedVersion string                    `json:"observedVersion,omitempty"`
	TargetVersion   string                    `json:"targetVersion,omitempty"`
	Nodes           *int32                    `json:"nodes,omitempty"`
	Images          []v1alpha1.ContainerImage `json:"images,omitempty"`
}

// rank puts trouble first.
func (a *addonSummary) rank() int {
	switch {
	case a.Ready:
		return 2
	case a.Progressing && !a.Degraded:
		return 1
	}
	return 0
}

func gatherAddons(ctx context.Context, cluster *kube.Cluster) ([]addonSummary, error) {
	addons, err := kube.For[v1alpha1.Addon](cluster).List(ctx, metav1.ListOptions{})
	summaries := make([]addonSummary, len(addons))
	for i, a := range addons {
		is := func(condition string) bool { return meta.IsStatusConditionTrue(a.Status.Conditions, condition) }
		summaries[i] = addonSummary{
			Name: a.Name, Chart: a.Status.Chart, Ready: addon.IsReady(&a), Reason: "Unseen", Message: "the aggregator has not reported on its spec yet",
			Available: is(v1alpha1.ConditionAvailable), Progressing: is(v1alpha1.ConditionProgressing), Degraded: is(v1alpha1.ConditionDegraded),
			ObservedVersion: a.Status.ObservedVersion, TargetVersion: a.Status.TargetVersion, Nodes: a.Status.Nodes, Images: a.Status.Images,
		}
		if ready := a.Status.Ready(); ready != nil && ready.ObservedGeneration == a.Generation {
			summaries[i].Reason, summaries[i].Message = ready.Reason, ready.Message
		}
	}
	return summaries, err
}

func addonRows(addons []addonSummary) (rows []row) {
	for _, a := range addons {
		version, nodes, available := cmp.Or(a.ObservedVersion, "-"), "-", bad.of("unavailable")
		if a.TargetVersion != a.ObservedVersion {
			version += " -> " + a.TargetVersion
		}
		if a.Nodes != nil {
			nodes = count(*a.Nodes, "node")
		}
		if a.Available {
			available = good.of("available")
		}
		rows = append(rows, row{a.Name, []tone{bad, wary, good}[a.rank()].of(a.Reason), available, version, nodes, a.Message})
	}
	return rows
}

// addonsOn returns the installation if it runs addons.
func addonsOn(s *session, cluster *kube.Cluster) (*installation.Installation, error) {
	setup, err := installation.Read(s.ctx, cluster)
	if err == nil && !setup.Enabled(addon.Feature) {
		err = fmt.Errorf("addons are not running; install the chart with features.%s.enabled=true", addon.Feature)
	}
	return setup, err
}

func listAddons(s *session) error {
	if s.Bool("catalog") {
		return listCatalog(s)
	}
	cluster, err := s.connect()
	if err != nil {
		return err
	}
	if _, err := addonsOn(s, cluster); err != nil {
		return err
	}
	addons, err := gatherAddons(s.ctx, cluster)
	if err != nil {
		return err
	}
	err = s.print(map[string][]addonSummary{"addons": addons}, func(p *page) {
		if len(addons) == 0 {
			p.line("There are no addons. The catalogue has %s.", strings.Join(catalog.Names(), ", "))
		} else {
			p.table([]string{"NAME", "STATE", "SERVICE", "VERSION", "NODES", "MESSAGE"}, addonRows(addons))
		}
	})
	if err == nil && slices.ContainsFunc(addons, func(a addonSummary) bool { return !a.Ready }) {
		return cmdline.ErrNo
	}
	return err
}

func listCatalog(s *session) error {
	entries, err := catalog.Describe()
	if err != nil {
		return err
	}
	return s.print(map[string][]catalog.Description{"catalog": entries}, func(p *page) {
		for _, e := range entries {
			p.section(fmt.Sprintf("%s %s (%s)", e.Name, e.Version, e.AppVersion), func(p *page) {
				p.line("%s. Its default values:", e.Description)
				p.indented(func() { p.lines(e.Values) })
			})
		}
	})
}

type nodeAddon struct {
	Name string `json:"name"`
	// Has is true if the node has the addon's label, and Why is the reason under the addon's spec.
	Has bool   `json:"has"`
	Why string `json:"why"`
}

func gatherNodeAddons(ctx context.Context, cluster *kube.Cluster, subject nodeSubject) ([]nodeAddon, error) {
	found := []nodeAddon{}
	if subject.node == nil {
		return found, nil
	}
	addons, err := kube.For[v1alpha1.Addon](cluster).List(ctx, metav1.ListOptions{})
	node := addon.StoredNode(subject.name, subject.node.Labels, &subject.report.Status)
	for _, a := range addons {
		if a.Status.Nodes == nil {
			continue
		}
		entry := nodeAddon{Name: a.Name, Has: node.Labels[addon.Label(a.Name)] != ""}
		if picker, err := addon.NewPicker(a.Name, &a.Spec.Nodes); err != nil {
			entry.Why = "its spec is not in force: " + err.Error()
		} else if decision := picker.Decide(node); entry.Has != (decision.Value != "") {
			entry.Why = "that changes once the aggregator acts on the addon's spec: " + decision.Why
		} else {
			entry.Why = decision.Why
		}
		found = append(found, entry)
	}
	return found, err
}

func renderNodeAddons(p *page, addons []nodeAddon) {
	var rows []row
	for _, a := range addons {
		if a.Has {
			rows = append(rows, row{a.Name, good.of("given"), a.Why})
		} else {
			rows = append(rows, row{a.Name, wary.of("withheld"), a.Why})
		}
	}
	p.shortTable(nil, rows)
}
