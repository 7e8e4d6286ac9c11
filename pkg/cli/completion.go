package cli

import (
	"embed"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"plinth.dev/plinth/pkg/cmdline"
	"plinth.dev/plinth/pkg/kube"
)

//go:embed completion
var completionScripts embed.FS

// completeCommand is what the scripts call. It prints candidates, one a line, and then a directive.
const completeCommand = "__complete"

// The directives are those that kubectl expects of a plugin's completion.
const (
	completeFiles   = ":0"
	completeNoFiles = ":4"
)

func init() {
	register(&cli.Command{
		Name: "completion", Usage: "Print a completion script for bash, zsh or fish", ArgsUsage: "SHELL", Category: installCategory,
		Description: describe("It completes commands, flags and node names. For `kubectl plinth`, link this program under the name\n"+
			"kubectl_complete-plinth on your PATH.",
			"source <(plinth completion bash)", "source <(plinth completion zsh)", "plinth completion fish | source"),
		Action: offline(func(s *session) error {
			script, err := completionScripts.ReadFile("completion/plinth." + s.Args().First())
			if err != nil {
				return fmt.Errorf("there is no script for %q: the shells are bash, zsh and fish", s.Args().First())
			}
			_, err = s.App.Writer.Write(script)
			return err
		}),
	})
	register(&cli.Command{Name: completeCommand, Hidden: true, ArgsUsage: "[WORD...]", Action: offline(complete)})
}

// Args returns the process's arguments as the program should take them. kubectl completes a plugin by
// running it under another name.
func Args(args []string) []string {
	if strings.HasPrefix(filepath.Base(args[0]), "kubectl_complete-") {
		return slices.Insert(slices.Clone(args), 1, completeCommand, "--")
	}
	return args
}

func complete(s *session) error {
	words, unfinished := s.Args().Slice(), ""
	if last := len(words) - 1; last >= 0 {
		words, unfinished = words[:last], words[last]
	}
	directive := completeNoFiles
	var all []string
	if line, err := cmdline.Parse(s.App, words); err == nil {
		all, directive = candidates(s, line, unfinished)
	}
	return show(s.App.Writer, func(p *page) {
		for _, candidate := range all {
			if strings.HasPrefix(candidate, unfinished) {
				p.line("%s", candidate)
			}
		}
		p.line("%s", directive)
	})
}

// candidates returns what can come next on a line. A completion that fails offers nothing, and says nothing.
func candidates(s *session, line *cmdline.Line, unfinished string) (words []string, directive string) {
	command := line.Command()
	switch {
	case line.Open != nil:
		return flagValues(line)
	case strings.HasPrefix(unfinished, "-"):
		for _, ancestor := range slices.Backward(line.Path) {
			for _, flag := range ancestor.VisibleFlags() {
				words = append(words, "--"+flag.Names()[0])
			}
		}
	case len(command.Subcommands) > 0 && len(line.Args) == 0:
		for _, sub := range command.VisibleCommands() {
			words = append(words, sub.Name)
		}
	case line.Full():
	case strings.Contains(command.ArgsUsage, "FILE"):
		return nil, completeFiles
	case command.ArgsUsage == "SHELL":
		words = []string{"bash", "fish", "zsh"}
	case strings.Contains(command.ArgsUsage, "NODE"):
		// The shell is frozen meanwhile.
		const patience = 3 * time.Second
		if cluster, err := kube.Connect(kube.Options{Kubeconfig: line.Value("kubeconfig"), Context: line.Value("context"), Timeout: patience}); err == nil {
			words, _ = cluster.NodeNames(s.ctx, metav1.ListOptions{})
		}
		words = slices.DeleteFunc(words, func(node string) bool { return slices.Contains(line.Args, node) })
	}
	return words, completeNoFiles
}

func flagValues(line *cmdline.Line) (words []string, directive string) {
	switch line.Open.Names()[0] {
	case "output":
		return []string{"json", "text"}, completeNoFiles
	case "context":
		rules := clientcmd.NewDefaultClientConfigLoadingRules()
		rules.ExplicitPath = line.Value("kubeconfig")
		if config, err := rules.Load(); err == nil {
			words = slices.Sorted(maps.Keys(config.Contexts))
		}
		return words, completeNoFiles
	}
	if flag, ok := line.Open.(cli.DocGenerationFlag); ok && strings.Contains(flag.GetUsage(), "`FILE`") {
		return nil, completeFiles
	}
	return nil, completeNoFiles
}
