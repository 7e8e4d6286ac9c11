package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"plinth.dev/plinth/pkg/allowlist"
	"plinth.dev/plinth/pkg/cmdline"
	"plinth.dev/plinth/pkg/dryrun"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/learn"
	"plinth.dev/plinth/pkg/text"
)

func init() {
	registerUnder("policy", &cli.Command{
		Name: "allowlist", Usage: "Turn file digests, however many, into ConfigMaps for a policy", ArgsUsage: "NAME [FILE...]",
		Description: describe("Each FILE is the output of sha256sum or a Keylime runtime policy; - is standard input. Prints ConfigMaps that kubectl apply takes. "+
			"A policy names the list once, as runtime.lists[].configMap: NAME, however many parts it has.",
			"plinth policy allowlist files image.sha256 --apply",
			"plinth policy allowlist files runtime-policy.json > files.yaml",
			"plinth policy allowlist files --add --node worker-7 --apply"),
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "node", Usage: "also allow every file that this canary `NODE` has measured"},
			&cli.StringSliceFlag{Name: "evidence", Usage: "also allow every file in the saved evidence in `FILE`", TakesFile: true},
			switchFlag("add", "keep what the cluster's list of that name holds"),
			switchFlag("apply", "store the list in the cluster, delete its old parts, and do not print it"),
		},
		Action: offline(makeAllowlist),
	})
}

func makeAllowlist(s *session) error {
	name, list := s.Args().First(), &allowlist.List{}
	var cluster *kube.Cluster
	var err error
	namespace := cmp.Or(s.String("namespace"), dryrun.DefaultNamespace)
	if s.Bool("apply") || s.Bool("add") || s.IsSet("node") {
		if cluster, err = s.connect(); err != nil {
			return err
		}
		if namespace, err = dryrun.Namespace(s.ctx, cluster); err != nil {
			return err
		}
	}
	if s.Bool("add") {
		files, err := allowlist.Files(name, dryrun.ConfigMaps(s.ctx, cluster, namespace))
		if err != nil {
			return err
		}
		if err := list.ReadFiles(files); err != nil {
			return err
		}
	}
	before := list.Len()
	for _, path := range s.Args().Tail() {
		if _, err := parseFile(s, path, allowlist.MaxFile, func(data []byte) (*allowlist.List, error) {
			// Whatever was to fill it has failed, and a list without its share would cost nodes their trust.
			if len(data) == 0 {
				return nil, errors.New("the file is empty")
			}
			return list, list.Read(data)
		}); err != nil {
			return err
		}
	}
	if err := s.addMeasured(list, cluster, namespace); err != nil {
		return err
	}
	if list.Empty() {
		return errors.New("the list would be empty: name a FILE with digests, a --node or --evidence")
	}

	configMaps, err := list.ConfigMaps(namespace, name)
	if err != nil {
		return err
	}
	summary := fmt.Sprintf("%s/%s: %s in %s", namespace, name, count(list.Len(), "digest"), count(len(configMaps), "ConfigMap"))
	if s.Bool("add") {
		summary += fmt.Sprintf(", %d of them new", list.Len()-before)
	}
	if !s.Bool("apply") {
		s.note("%s.", summary)
		return printObjects(s, asObjects(configMaps))
	}
	if err := allowlist.Store(s.ctx, cluster.CoreV1().ConfigMaps(namespace), configMaps); err != nil {
		return err
	}
	return s.print(struct {
		Namespace  string `json:"namespace"`
		Name       string `json:"name"`
		Digests    int    `json:"digests"`
		ConfigMaps int    `json:"configMaps"`
	}{namespace, name, list.Len(), len(configMaps)}, func(p *page) { p.line("Stored %s.", summary) })
}

// addMeasured adds the files of the canaries that --node and --evidence name.
func (s *session) addMeasured(list *allowlist.List, cluster *kube.Cluster, namespace string) error {
	nodes := cmdline.List(s.Context, "node")
	for _, name := range nodes {
		node, err := dryrun.Canary(s.ctx, cluster, name)
		if err != nil {
			return err
		}
		if _, err := node.Claims(); err != nil {
			return err
		}
	}
	files, err := learnFiles(nodes, s.liveEvidence(cluster, namespace))
	if err != nil {
		return err
	}
	saved, err := learnFiles(s.StringSlice("evidence"), s.readEvidence)
	if err != nil {
		return err
	}
	for _, measured := range []*learn.Files{files, saved} {
		added, err := measured.Into(list)
		if err != nil {
			return err
		}
		if len(added) > 0 {
			s.note("Allowing %s: %s.", count(len(added), "measured file"), text.List(added))
		}
	}
	return nil
}
