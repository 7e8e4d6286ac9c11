package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/cmdline"
	"plinth.dev/plinth/pkg/installation"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/member"
)

const propagationFeature = "propagation"

func init() {
	register(&cli.Command{Name: "cluster", Usage: "Join, list and remove member clusters", Category: featureCategory})
	registerUnder("cluster", &cli.Command{
		Name: "join", Usage: "Make a least-privilege account on a cluster, and register it as a member", ArgsUsage: "NAME",
		Description: describe("--kubeconfig and --context name the hub. The member's admin credentials are used once and not kept.\n"+
			"Run it again to change the account's rights.",
			"plinth cluster join edge-1 --member-context edge-1 --namespaces shop --label region=eu",
			"plinth cluster join host --member-kubeconfig host.yaml --namespaces kubean-system --push configmaps,secrets,clusters.kubean.io --pull manifests.kubean.io"),
		Flags: append(memberFlags(),
			&cli.StringSliceFlag{Name: "namespaces", Usage: "the member's `NAMESPACES` in which the account has rights"},
			&cli.BoolFlag{Name: "all-namespaces", Aliases: []string{"A"}, Usage: "give it rights in every namespace", DisableDefaultText: true},
			&cli.StringSliceFlag{Name: "push", Usage: "the `RESOURCES` that it may write", DefaultText: "configmaps,secrets, unless --pull is given"},
			&cli.StringSliceFlag{Name: "pull", Usage: "the `RESOURCES` that it may only read"},
			&cli.StringSliceFlag{Name: "label", Aliases: []string{"l"}, Usage: "a `KEY=VALUE` of the MemberCluster, for selectors"},
			&cli.StringFlag{Name: "server", Usage: "the `URL` at which the hub reaches the member", DefaultText: "the member kubeconfig's"},
			&cli.BoolFlag{Name: "rotate", Usage: "replace the account, which ends its old token", DisableDefaultText: true},
		),
		Action: online(joinCluster),
	})
	registerUnder("cluster", &cli.Command{
		Name: "list", Usage: "Show the members, their trust and their copies",
		Description: describe("Trust is each member's own summary, which counts only while its aggregator is alive.", "plinth cluster list"),
		Action:      online(listClusters),
	})
	registerUnder("cluster", &cli.Command{
		Name: "remove", Usage: "Delete a member's copies, and take it out of the fleet", ArgsUsage: "NAME",
		Description: describe("Lists the copies that cannot be deleted, and exits with 1 unless --abandon leaves them behind.\n"+
			"Given the member's admin credentials, it also deletes the hub's account there.",
			"plinth cluster remove edge-1 --member-context edge-1", "plinth cluster remove edge-2 --abandon"),
		Flags: append(memberFlags(), yesFlag(),
			&cli.BoolFlag{Name: "abandon", Usage: "leave behind the copies that cannot be deleted", DisableDefaultText: true}),
		Action: online(removeCluster),
	})
}

func memberFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "member-kubeconfig", Usage: "the kubeconfig `FILE` of the member's admin", DefaultText: "the hub's", TakesFile: true},
		&cli.StringFlag{Name: "member-context", Usage: "its context, by `NAME`"},
		&cli.DurationFlag{Name: "timeout", Value: 30 * time.Second, Usage: "how long to wait for the hub to act"},
	}
}

// fleetOf returns the hub, and the member if the flags name one.
func (s *session) fleetOf(hub *kube.Cluster) (fleet member.Fleet, other *kube.Cluster, err error) {
	setup, err := installation.Read(s.ctx, hub)
	if err != nil {
		return fleet, nil, err
	} else if !setup.Enabled(propagationFeature) {
		return fleet, nil, errors.New("this cluster is no hub: install the chart with features.propagation.enabled=true, or check --context")
	}
	options := kube.Options{Kubeconfig: s.String("member-kubeconfig"), Context: s.String("member-context"), Timeout: s.Duration("request-timeout")}
	if options.Kubeconfig != "" || options.Context != "" {
		options.Kubeconfig = cmp.Or(options.Kubeconfig, s.String("kubeconfig"))
		if other, err = kube.Connect(options); err != nil {
			return fleet, nil, fmt.Errorf("the member: %w", err)
		}
	}
	return member.Fleet{Hub: hub, Namespace: setup.Config.Status.Aggregator.Namespace}, other, nil
}

func joinCluster(s *session, hub *kube.Cluster) (err error) {
	j := member.Joining{Name: s.Args().First(), Server: s.String("server"), Rotate: s.Bool("rotate"), Rights: member.Rights{
		Namespaces: cmdline.List(s.Context, "namespaces"), Push: cmdline.List(s.Context, "push"), Pull: cmdline.List(s.Context, "pull"),
	}}
	if len(j.Rights.Push)+len(j.Rights.Pull) == 0 {
		j.Rights.Push = []string{"configmaps", "secrets"}
	}
	if j.Labels, err = labels.ConvertSelectorToLabelsMap(strings.Join(s.StringSlice("label"), ",")); err != nil {
		return fmt.Errorf("--label takes KEY=VALUE: %w", err)
	}
	if !s.IsSet("member-kubeconfig") && !s.IsSet("member-context") {
		return errors.New("name the member with --member-kubeconfig or --member-context")
	}
	if s.Bool("all-namespaces") == (len(j.Rights.Namespaces) > 0) {
		return errors.New("say where the hub may act on the member: give either --namespaces or --all-namespaces")
	}
	fleet, other, err := s.fleetOf(hub)
	if err != nil {
		return err
	} else if other == nil {
		return errors.New("--member-kubeconfig and --member-context are empty")
	}
	j.Member = other
	if err := fleet.Join(s.ctx, j); err != nil {
		return err
	}
	reached := func(m *v1alpha1.MemberCluster) bool {
		return m.Status.ObservedGeneration == m.Generation && m.Status.Reachable
	}
	object, err := fleet.Await(s.ctx, j.Name, s.Duration("timeout"), reached)
	if err != nil || object == nil {
		return cmp.Or(err, fmt.Errorf("MemberCluster %s was deleted meanwhile", j.Name))
	}
	summary := summariseMember(object)
	if !reached(object) {
		return cmdline.No("registered %s, but the hub has not reached it: %s; if the hub needs another address, join again with --server", j.Name, summary.Message)
	}
	return s.print(summary, func(p *page) {
		p.say(good, "Joined %s (Kubernetes %s).", j.Name, summary.Version)
		p.line("The hub's account there is %s/%s.", member.AccountNamespace, member.AccountName(string(object.Status.Identity)))
	})
}

func listClusters(s *session, hub *kube.Cluster) error {
	clusters, err := kube.For[v1alpha1.MemberCluster](hub).List(s.ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	summaries := summariseMembers(clusters)
	s.warnIfStale(hub)
	return s.print(map[string][]memberSummary{"clusters": summaries}, func(p *page) {
		if len(summaries) == 0 {
			p.line("There are no members. `plinth cluster join` adds one.")
		}
		var rows []row
		for _, m := range summaries {
			rows = append(rows, row{m.Name, m.state(), cmp.Or(m.Version, "-"), m.attested(), m.Copies, cmp.Or(labels.Set(m.Labels).String(), "-"), m.Message})
		}
		p.table([]string{"NAME", "STATE", "VERSION", "ATTESTED", "COPIES", "LABELS", "MESSAGE"}, rows)
	})
}

// warnIfStale says so if nothing keeps the statuses of members and Propagations current.
func (s *session) warnIfStale(hub *kube.Cluster) {
	setup, err := installation.Read(s.ctx, hub)
	if err != nil {
		return // The reader may have rights to the statuses alone.
	}
	if !setup.Enabled(propagationFeature) {
		s.note("This may be out of date: the chart's features.propagation.enabled is false.")
	} else if a := setup.Aggregator(s.ctx, hub); a.State == installation.Down {
		s.note("This may be out of date: the hub's aggregator is down (%s).", a.Message)
	}
}

func removeCluster(s *session, hub *kube.Cluster) error {
	fleet, other, err := s.fleetOf(hub)
	if err != nil {
		return err
	}
	name := s.Args().First()
	if err := s.ask("This deletes every copy that Propagations have made on %s, or from it.", name); err != nil {
		return err
	}
	r, fault := fleet.Remove(s.ctx, member.Removing{Name: name, Member: other, Abandon: s.Bool("abandon"), Patience: s.Duration("timeout")})
	if r == nil || fault != nil && !r.Removed {
		return fault
	}
	// What was abandoned is printed even if the account could not be deleted, since nothing else lists it now.
	err = s.print(r, func(p *page) {
		title := "Left behind"
		if r.Removed {
			p.say(good, "Removed %s.", name)
		} else {
			title = "Not seen gone"
			p.say(wary, "%s goes once its copies have. To leave them behind: plinth cluster remove %[1]s --abandon", name)
		}
		p.section(title, func(p *page) {
			for _, leftover := range r.Leftovers {
				p.line("%s", leftover)
			}
			p.more(int(r.Leftover) - len(r.Leftovers))
		})
		if r.Account != "" {
			p.line("The account %s/%s stays on the member. To delete it: plinth cluster remove %s --member-context CONTEXT", member.AccountNamespace, r.Account, name)
		}
	})
	if err = cmp.Or(fault, err); err == nil && !r.Removed {
		return cmdline.ErrNo
	}
	return err
}
