package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"plinth.dev/plinth/pkg/addon"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/cmdline"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/text"
)

func init() {
	registerUnder("addon", &cli.Command{
		Name: "diff", Usage: "Show what applying an Addon would change, and write nothing",
		Description: describe("It fetches and renders the chart on this machine, and makes dry runs as the addon's account. Values and the data of\n"+
			"Secrets are hidden. Exits with 1 if something would change or the aggregator would refuse the edit.",
			"plinth addon diff -f multus.yaml"),
		Flags:  []cli.Flag{&cli.StringSliceFlag{Name: "filename", Aliases: []string{"f"}, Usage: "a `FILE` of Addons (\"-\" is standard input)", TakesFile: true}},
		Action: online(diffAddons),
	})
}

func diffAddons(s *session, cluster *kube.Cluster) error {
	objects, err := s.readManifests(s.StringSlice("filename")...)
	if err != nil {
		return err
	}
	setup, err := addonsOn(s, cluster)
	if err != nil {
		return err
	}
	differ := &addon.Differ{Cluster: cluster, Namespace: setup.Config.Status.Aggregator.Namespace, Taints: setup.Taints()}
	if differ.Nodes, err = addon.ReadNodes(s.ctx, cluster); err != nil {
		return err
	}
	var diffs []*addon.Difference
	for _, object := range objects {
		if object.GroupVersionKind().GroupKind() != (schema.GroupKind{Group: v1alpha1.GroupVersion.Group, Kind: "Addon"}) {
			s.note("Ignoring %s %s; what an Addon refers to is read from the cluster.", object.GetKind(), object.GetName())
			continue
		}
		diff, err := differ.Diff(s.ctx, object)
		if err != nil {
			return fmt.Errorf("addon %s: %w", object.GetName(), err)
		}
		diffs = append(diffs, diff)
	}
	if diffs == nil {
		return errors.New("pass -f with a file that holds an Addon")
	}
	err = s.print(map[string][]*addon.Difference{"addons": diffs}, func(p *page) {
		for _, diff := range diffs {
			p.section(diff.Name, func(p *page) { renderDifference(p, diff) })
		}
	})
	if err == nil && slices.ContainsFunc(diffs, func(d *addon.Difference) bool { return !d.Empty() }) {
		return cmdline.ErrNo
	}
	return err
}

func renderDifference(p *page, d *addon.Difference) {
	switch {
	case d.Refusal != "":
		p.say(bad, "would be refused (%s): %s", d.Reason, d.Refusal)
		return
	case d.Empty():
		p.line("nothing would change")
	case d.From != d.To:
		p.line("version %s -> %s", cmp.Or(d.From, "none"), d.To)
	}
	if d.Suspended {
		p.say(wary, "it is suspended, so all this waits")
	}
	verbs := map[apply.Action]cell{apply.Created: good.of("create"), apply.Deleted: bad.of("delete"), apply.Adopted: wary.of("adopt")}
	for _, change := range d.Changes {
		verb := cmp.Or(verbs[change.Action], wary.of("update"))
		p.say(verb.tone, "%s %s", verb.text, change.Object)
		p.indented(func() {
			for _, field := range change.Fields {
				p.line("%s: %s -> %s", field.Path, cmp.Or(field.Before, "none"), cmp.Or(field.After, "none"))
			}
		})
	}
	if d.Gaining != nil {
		p.say(good, "%s would gain it: %s", count(len(d.Gaining), "node"), text.List(d.Gaining))
	}
	if d.Losing != nil {
		p.say(bad, "%s would lose it: %s", count(len(d.Losing), "node"), text.List(d.Losing))
	}
}
