package cluster_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/checkout"
	"plinth.dev/plinth/e2e/controlplane"
	"plinth.dev/plinth/e2e/process"
)

const (
	// The sandbox gives the node this name and address.
	node, nodeIP = "node-1", "10.200.0.1"
	namespace    = controlplane.Namespace
)

// cluster is a control plane and one real node. Nothing stops it: it ends with the sandbox.
type cluster struct {
	*controlplane.ControlPlane
	t       *testing.T
	root    string
	kubelet *process.Process
}

// The node may not lower OOM scores, since the sandbox may lack the capability.
const containerdConfig = `
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "` + busybox + `"
restrict_oom_score_adj = true
disable_apparmor = true
cni = {bin_dir = "/usr/lib/cni", conf_dir = "/run/config/cni"}
`

const cniConfig = `{"cniVersion": "1.0.0", "name": "pods", "plugins": [
  {"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.244.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}`

// A full disk must not make the kubelet evict pods, or collect images that it cannot pull again.
const kubeletConfig = `
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {anonymous: {enabled: true}}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
protectKernelDefaults: true
oomScoreAdj: 0
failSwapOn: false
makeIPTablesUtilChains: false
resolvConf: ""
volumePluginDir: /run/flex
nodeStatusUpdateFrequency: 1s
nodeStatusReportFrequency: 1m
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 10Mi, nodefs.available: "0%", imagefs.available: "0%"}
`

func startCluster(t *testing.T) *cluster {
	c := &cluster{t: t}
	var err error
	c.root, err = checkout.Root()
	c.must(err)
	c.ControlPlane, err = controlplane.Start(t.Context(), controlplane.Options{
		Dir: filepath.Join(work, "cluster"), NoChart: true, Controllers: true, Scheduler: true,
		// As a cluster is by default, so that the webhooks are needed.
		NoMutatingAdmissionPolicy: true,
		MoreControllers:           []string{"endpoints-controller", "endpointslice-controller"},
		APIServerFlags: []string{
			"--bind-address=0.0.0.0", "--advertise-address=" + nodeIP, "--endpoint-reconciler-type=lease", "--kubelet-preferred-address-types=InternalIP",
		},
	})
	c.must(err)
	c.write("/run/config/containerd.toml", containerdConfig)
	c.write("/run/config/cni/pods.conflist", cniConfig)
	c.write("/run/config/kubelet.yaml", kubeletConfig)

	containerd := c.start("containerd", "--config=/run/config/containerd.toml")
	c.must(containerd.Await(t.Context(), func(context.Context) error { return exec.Command("ctr", "version").Run() }))
	for _, archive := range []string{"busybox.tar", "plinth.tar"} {
		c.run("ctr", "--namespace=k8s.io", "images", "import", filepath.Join(work, archive))
	}
	c.startKubelet()
	// It would otherwise size the whole machine's table of connections.
	c.start("kube-proxy", c.credentials("system:kube-proxy"), "--proxy-mode=nftables", "--oom-score-adj=0",
		"--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0")
	c.must(c.kubelet.Await(t.Context(), func(ctx context.Context) error {
		var n corev1.Node
		if err := c.Client.Get(ctx, client.ObjectKey{Name: node}, &n); err != nil || len(n.Spec.Taints) == 0 {
			return err
		}
		return fmt.Errorf("its Node has the taints %v", n.Spec.Taints)
	}))
	return c
}

func (c *cluster) startKubelet() {
	c.kubelet = c.start("kubelet", c.credentials("system:node:"+node, "system:nodes"), "--config=/run/config/kubelet.yaml", "--node-ip="+nodeIP)
}

// credentials returns the flag with which a program acts as a user.
func (c *cluster) credentials(user string, groups ...string) string {
	config, err := c.UserConfig(user, groups...)
	c.must(err)
	path := "/run/config/" + strings.ReplaceAll(user, ":", "-")
	c.must(controlplane.WriteKubeconfig(path, config))
	return "--kubeconfig=" + path
}

func (c *cluster) start(program string, args ...string) *process.Process {
	started, err := process.Start(c.LogFile(program), program, args...)
	c.must(err)
	return started
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) write(path, content string) {
	c.must(os.MkdirAll(filepath.Dir(path), 0o755))
	c.must(os.WriteFile(path, []byte(content), 0o644))
}

// try runs a command as an admin, and returns all that it printed.
func (c *cluster) try(program string, args ...string) (string, error) {
	if program == "plinth" {
		program = filepath.Join(c.root, "bin", program)
	}
	cmd := exec.CommandContext(c.t.Context(), program, args...)
	cmd.Dir, cmd.Env = c.root, []string{"KUBECONFIG=" + c.Kubeconfig, "HOME=/run/home", "PATH=" + os.Getenv("PATH")}
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, output)
	}
	return string(output), err
}

func (c *cluster) run(program string, args ...string) string {
	c.t.Helper()
	output, err := c.try(program, args...)
	c.must(err)
	return output
}

func (c *cluster) eventually(what string, check func() error) {
	c.t.Helper()
	c.must(process.Poll(c.t.Context(), what, func(context.Context) error { return check() }))
}

// apply waits out a webhook or a kind that is not served yet.
func (c *cluster) apply(manifests string) {
	c.t.Helper()
	c.eventually("the manifests to be accepted", func() error { return c.Apply(c.t.Context(), manifests) })
}

// step runs a part of the story, and ends it with what the cluster knows if that fails.
func (c *cluster) step(name string, do func()) {
	parent := c.t
	passed := parent.Run(name, func(t *testing.T) {
		c.t = t
		do()
	})
	if c.t = parent; passed {
		return
	}
	for _, command := range []string{
		"get pods,nodereports,plinth -A -o wide", "get events -A --field-selector=type=Warning", "describe nodes",
		"logs -n " + namespace + " -l app.kubernetes.io/name=plinth --all-containers --prefix --tail=30",
	} {
		output, _ := c.try("kubectl", strings.Fields(command)...) // Its output has the error.
		parent.Logf("kubectl %s\n%s", command, output)
	}
	for _, program := range []string{"kubelet", "containerd", "kube-proxy"} {
		parent.Logf("%s\n%s", program, process.Tail(c.LogFile(program), 20))
	}
	parent.FailNow()
}
