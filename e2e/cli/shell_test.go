package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"plinth.dev/plinth/e2e/checkout"
	"plinth.dev/plinth/e2e/testbed"
)

// onPath puts the program on the PATH under each of its names.
func onPath(t *testing.T, bed *testbed.Test) {
	program, err := checkout.CLI.Build(t.Context())
	bed.Must(err)
	dir := t.TempDir()
	for _, name := range []string{"plinth", "kubectl-plinth", "kubectl_complete-plinth"} {
		bed.Must(os.Symlink(program, filepath.Join(dir, name)))
	}
	t.Setenv("PATH", dir+string(filepath.ListSeparator)+os.Getenv("PATH"))
}

func TestAsAKubectlPlugin(t *testing.T) {
	bed := shared.For(t)
	onPath(t, bed)
	expect(t, bed.Kubectl("plinth", "explain", "node", "node-1", "-o", "json"), 0, `"verdict": "Trusted"`)
	expect(t, bed.Kubectl("plinth", "explain", "node"), 2, "see `kubectl plinth explain node --help`")
	expect(t, bed.Kubectl("__complete", "plinth", "explain", "node", "node-"), 0, "node-1\nnode-2\n")
}

func TestBashCompletesNodeNames(t *testing.T) {
	bed := shared.For(t)
	onPath(t, bed)
	result, err := bed.Run(t.Context(), `source <(plinth completion bash)
COMP_LINE="plinth release node-1 --output=json " COMP_POINT=${#COMP_LINE}
_plinth
echo "<${COMPREPLY[*]}>"`, "bash")
	bed.Must(err)
	expect(t, result, 0, "<node-2>")
}
