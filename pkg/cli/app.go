// Package cli is the plinth command. It only parses and prints; the logic lives in domain packages.
//
// Each command registers itself from its own file:
//
//	func init() {
//		register(&cli.Command{
//			Name: "revoke", Usage: "Bar a node's TPM", ArgsUsage: "NODE", Category: adminCategory,
//			Description: describe("What it does.", "plinth revoke node-1"),
//			Action: online(func(s *session, cluster *kube.Cluster) error {
//				result, err := enrollment.Revoke(s.ctx, cluster, s.Args().First())
//				if err != nil {
//					return err
//				}
//				return s.print(result, func(p *page) { p.line("Revoked %s.", result.Key) })
//			}),
//		})
//	}
//
// ArgsUsage fixes the number of arguments (see cmdline.Run), and an argument called NODE is completed
// with node names. An action returns cmdline.ErrNo or cmdline.No when the answer is no. Features add
// to status, explain, import and preflight through the functions in extend.go.
package cli

import (
	"cmp"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
	"k8s.io/klog/v2"

	"plinth.dev/plinth/pkg/cmdline"
)

// The headings of the program's help.
const (
	lookCategory     = "Look"
	adminCategory    = "Manage nodes"
	featureCategory  = "Manage policies and features"
	offlineCategory  = "Read evidence offline"
	installCategory  = "Set up"
	fallbackCategory = featureCategory
)

// commands holds what is registered, by the name of its parent; "" is the program itself.
var commands = map[string][]*cli.Command{}

// register adds a top-level command. One without an Action only groups its subcommands.
func register(command *cli.Command) {
	command.Category = cmp.Or(command.Category, fallbackCategory)
	registerUnder("", command)
}

// registerUnder adds a subcommand to a top-level command, which any file may register. A subject of
// explain is registerUnder("explain", ...).
func registerUnder(parent string, command *cli.Command) {
	commands[parent] = append(commands[parent], command)
}

// describe returns a command's Description: some prose, then command lines as examples.
func describe(prose string, examples ...string) string {
	return prose + "\n\nExamples:\n  " + strings.Join(examples, "\n  ")
}

// New returns the program. invokedAs is its path, which tells whether it runs as a kubectl plugin.
func New(invokedAs string) *cli.App {
	app := &cli.App{
		Name:  "plinth",
		Usage: "see which nodes are trusted and why, and decide what follows",
		Description: describe("Flags may come before or after arguments. Exit codes: 0 fine, 1 the answer is no, 2 could not tell.",
			"plinth status", "plinth explain node worker-7", "plinth approve worker-7"),
		Flags:    globalFlags(),
		Commands: assemble(""),
		Before:   before,
	}
	if strings.HasPrefix(filepath.Base(invokedAs), "kubectl") {
		app.Name = "kubectl plinth"
	}
	return app
}

// assemble copies the registered commands, because the library writes to those that it runs.
func assemble(parent string) []*cli.Command {
	var assembled []*cli.Command
	for _, registered := range commands[parent] {
		command := *registered
		if parent == "" {
			command.Subcommands = slices.Concat(command.Subcommands, assemble(command.Name))
		}
		assembled = append(assembled, &command)
	}
	if parent == "" {
		assembled = append(assembled, importCommand())
	}
	slices.SortFunc(assembled, func(a, b *cli.Command) int { return cmp.Compare(a.Name, b.Name) })
	return assembled
}

func globalFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "kubeconfig", Usage: "the kubeconfig `FILE`", DefaultText: "$KUBECONFIG, or ~/.kube/config", TakesFile: true},
		&cli.StringFlag{Name: "context", Usage: "the kubeconfig's context, by `NAME`"},
		&cli.StringFlag{Name: "namespace", Aliases: []string{"n"}, Usage: "the `NAMESPACE` of namespaced objects", DefaultText: "the context's"},
		&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Value: "text", Usage: "the `FORMAT` of the answer: text or json"},
		&cli.DurationFlag{Name: "request-timeout", Value: 30 * time.Second, Usage: "how long to wait for each answer of the API server"},
		&cli.StringFlag{Name: "aggregator-address", EnvVars: []string{"PLINTH_AGGREGATOR_ADDRESS"},
			Usage: "reach the aggregator's HTTPS port at `HOST:PORT`, not through the API server"},
		cmdline.LogLevelFlag(slog.LevelWarn),
	}
}

func before(c *cli.Context) error {
	if format := c.String("output"); format != "text" && format != "json" {
		return fmt.Errorf("unknown output format %q: use -o text or -o json", format)
	}
	logger := slog.New(slog.NewTextHandler(c.App.ErrWriter, &slog.HandlerOptions{Level: cmdline.LogLevel(c)}))
	slog.SetDefault(logger)
	klog.SetSlogLogger(logger)
	return nil
}
