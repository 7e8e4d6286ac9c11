package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"plinth.dev/plinth/pkg/cmdline"
	"plinth.dev/plinth/pkg/custody"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/shares"
	"plinth.dev/plinth/pkg/text"
	"plinth.dev/plinth/pkg/unseal"
)

func init() {
	register(&cli.Command{Name: "unseal", Usage: "Store and wrap Vault's key shares, and resume unsealing"})
	registerUnder("unseal", &cli.Command{
		Name: "import", Usage: "Put the shares from `vault operator init` in a Secret, without the root token", ArgsUsage: "FILE",
		Description: describe("FILE is what init or rekey printed, as text, JSON or YAML, or a list with one share a line. \"-\" is standard input.",
			"plinth unseal import init.json -n vault", "plinth unseal import init.txt -n vault --dry-run | kubeseal"),
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "secret", Value: "vault-shares", Usage: "the Secret's `NAME`"},
			&cli.BoolFlag{Name: "dry-run", Usage: "print the Secret, shares and all, and store nothing", DisableDefaultText: true},
			yesFlag(),
		},
		Action: offline(importShares),
	})
	registerUnder("unseal", &cli.Command{
		Name: "wrap", Usage: "Encrypt a VaultUnseal's shares to nodes' TPMs, or change who holds them", ArgsUsage: "NAME",
		Description: describe("The shares come from --file, else from the VaultUnseal's plain Secret, else from a node that holds them already.\n"+
			"They open only for the Vault and the CA that the VaultUnseal names now: after changing those, run this again.",
			"plinth unseal wrap vault -n vault --node node-1,node-2,node-3 --file init.json",
			"plinth unseal wrap vault -n vault --node node-4 --remove node-2"),
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "node", Usage: "add a holder, by `NODE` or as NODE=KEYHASH to insist on its TPM"},
			&cli.StringSliceFlag{Name: "remove", Usage: "drop the holder `NODE`"},
			&cli.StringFlag{Name: "file", Aliases: []string{"f"}, Usage: "take the shares from `FILE`, as import does", TakesFile: true},
			&cli.DurationFlag{Name: "timeout", Value: 3 * time.Minute, Usage: "how long to wait for a holder"},
			yesFlag(),
		},
		Action: online(wrapShares),
	})
	registerUnder("unseal", &cli.Command{
		Name: "resume", Usage: "Unseal pods that someone sealed while they ran", ArgsUsage: "NAME [POD]",
		Description: describe("It undoes the seals made so far, of one pod or of all. A later seal holds again.", "plinth unseal resume vault -n vault"),
		Action:      online(resumeUnsealing),
	})
}

// readShares refuses a file that has any damaged share, since the file may not be kept.
func readShares(s *session, path string) (shares.Set, error) {
	found, err := parseFile(s, path, shares.MaxSize, shares.Read)
	if err != nil {
		return nil, err
	}
	if len(found.Problems) > 0 {
		return nil, fmt.Errorf("%s: %s", path, strings.Join(found.Problems, "; "))
	}
	if len(found.Shares) < found.Threshold {
		s.note("Warning: %s has %s and Vault needs %d, so someone must enter the rest.", path, count(len(found.Shares), "share"), found.Threshold)
	}
	return found.Shares, nil
}

func importShares(s *session) error {
	set, err := readShares(s, s.Args().First())
	if err != nil {
		return err
	}
	name := s.String("secret")
	if s.Bool("dry-run") {
		return printObjects(s, []runtime.Object{custody.NewSecret(s.String("namespace"), name, set.Fields())})
	}
	cluster, err := s.connect()
	if err != nil {
		return err
	}
	if err := custody.Store(s.ctx, cluster, name, set, s.confirm); err != nil {
		return err
	}
	return s.print(struct {
		Namespace string `json:"namespace"`
		Secret    string `json:"secret"`
		Shares    int    `json:"shares"`
	}{cluster.Namespace, name, len(set)}, func(p *page) {
		p.line("Stored %s in the Secret %s/%s, and no root token.", count(len(set), "share"), cluster.Namespace, name)
		p.line("A VaultUnseal uses them with shares: {secret: {name: %s}}", name)
	})
}

func wrapShares(s *session, cluster *kube.Cluster) (err error) {
	options := custody.WrapOptions{
		Add: cmdline.List(s.Context, "node"), Remove: cmdline.List(s.Context, "remove"), Wait: s.Duration("timeout"), Confirm: s.confirm,
	}
	if s.IsSet("file") {
		if options.Shares, err = readShares(s, s.String("file")); err != nil {
			return err
		}
	}
	name := s.Args().First()
	result, err := custody.Wrap(s.ctx, cluster, name, options)
	if err != nil {
		return err
	}
	if len(result.Holders) < 2 {
		s.note("Warning: there is one holder, and the shares are lost with its TPM. Add another with --node.")
	}
	return s.print(result, func(p *page) {
		p.line("The Secret %s/%s has %s that only these TPMs can open:", cluster.Namespace, result.Secret, count(result.Shares, "share"))
		var rows []row
		for _, h := range result.Holders {
			rows = append(rows, row{h.Node, h.EndorsementKey})
		}
		p.indented(func() { p.table(nil, rows) })
		p.line("Keep Vault's pods on them with the node selector %s: \"true\"", unseal.HolderLabel(types.NamespacedName{Namespace: cluster.Namespace, Name: name}))
		if result.Switched {
			p.line("The VaultUnseal now has shares: {wrapped: {name: %s}}. If it is kept in Git, change it there too.", result.Secret)
		}
		if result.Plain != "" {
			p.line("Once a restarted pod has been unsealed, delete the plain copy: kubectl delete secret %s -n %s", result.Plain, cluster.Namespace)
		}
	})
}

func resumeUnsealing(s *session, cluster *kube.Cluster) error {
	held, err := custody.Resume(s.ctx, cluster, s.Args().First(), s.Args().Get(1))
	if err != nil {
		return err
	}
	return s.print(struct {
		Resumed []string `json:"resumed"`
	}{append([]string{}, held...)}, func(p *page) {
		if len(held) == 0 {
			p.line("Resumed. No pod was known to be held sealed.")
		} else {
			p.line("Resumed %s.", text.List(held))
		}
	})
}
