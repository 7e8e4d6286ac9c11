package release_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"plinth.dev/plinth/e2e/checkout"
	"plinth.dev/plinth/e2e/controlplane"
	"plinth.dev/plinth/e2e/tools"
)

func TestAReleaseWorksAwayFromTheSource(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	root, err := checkout.Root()
	must(err)
	must(checkout.DependOnSources())
	dist, bin := t.TempDir(), t.TempDir()
	must(tools.Link(t.Context(), bin, tools.Helm, tools.Kubectl))
	cp, err := controlplane.Start(t.Context(), controlplane.Options{NoChart: true})
	must(err)
	defer cp.Stop()
	shell := func(dir, script string) string {
		t.Helper()
		cmd := exec.Command("sh", "-euc", script)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"), "KUBECONFIG="+cp.Kubeconfig, "KUBECACHEDIR="+filepath.Join(bin, "cache"),
			"DIST="+dist, "VERSION=1.2.3", "IMAGE=registry.example.com/plinth", "PLATFORMS=linux/"+runtime.GOARCH, "TRIMPATH=false")
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", script, err, output)
		}
		return string(output)
	}
	shell(root, `e2e/release/dist.sh "$DIST"`)
	for _, step := range []struct{ script, want string }{
		{`sha256sum --check SHA256SUMS | grep -c OK`, "3"},
		{`tar xf plinth-1.2.3-linux-*.tar.gz && PATH=$PWD:$PATH kubectl plinth --version`, "v1.2.3"},
		{`helm lint plinth-1.2.3.tgz --kube-version ` + tools.KubernetesVersion, "0 chart(s) failed"},
		{`kubectl apply --server-side -f plinth-1.2.3.yaml`, "daemonset.apps/plinth-agent"},
		{`kubectl get deployments -n plinth-system -o wide`, "registry.example.com/plinth:1.2.3"},
		{`kubectl get jobs -n plinth-system`, "No resources"},
	} {
		if output := shell(dist, step.script); !strings.Contains(output, step.want) {
			t.Errorf("%s: want %q in:\n%s", step.script, step.want, output)
		}
	}
}
