package addons_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/pkg/catalog"
)

const examples = "../../deploy/examples/addons/"

func (r *rig) read(path string) string {
	data, err := os.ReadFile(examples + path)
	r.Must(err)
	return string(data)
}

// The API server validates every object strictly, and the real controllers make and schedule the pods.
func TestTheExamplesInstall(t *testing.T) {
	example := newRig(t, "dynamic-networks")
	rigs := map[string]*rig{example.name: example}
	for _, name := range catalog.Names() {
		rigs[name] = newRig(t, name)
	}
	// Multus outlasts those that depend on it, so all must be asked to go before any is waited for.
	t.Cleanup(func() {
		for _, r := range rigs {
			r.remove()
		}
	})
	chartFiles := files{}
	example.Must(fs.WalkDir(os.DirFS(examples+example.name), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			chartFiles[path] = example.read(example.name + "/" + path)
		}
		return err
	}))
	example.Apply(regexp.MustCompile(`chart:\n(    .*\n)+`).ReplaceAllString(example.read("dynamic-networks.yaml"), example.chart("", chartFiles)+"\n"))
	example.Apply(example.read("catalog.yaml"))

	for name, r := range rigs {
		addon := r.wait("Running", "")
		if want := map[bool]int{true: 0, false: 2}[name == "ovs"]; len(r.pods()) != want {
			t.Errorf("%s has %d pods, want %d", name, len(r.pods()), want)
		}
		for _, image := range addon.Status.Images {
			if !strings.Contains(image.Image, "@sha256:") {
				t.Errorf("%+v is not pinned", image)
			}
		}
	}
	contains(t, example.MustPlinth("addon", "list"), "kubemacpool", "ovs 1.0.0 is installed, but no node qualifies")
	t.Run("a marker reaches only its own node", func(t *testing.T) {
		bed, pods := shared.For(t), rigs["linux-bridge"].pods()
		token, err := bed.Token(t.Context(), "kube-system", "linux-bridge", pods[0].Name)
		bed.Must(err)
		mark := func(name, patch string) error {
			node := &corev1.Node{}
			node.Name = name
			return bed.ClientFor(bed.TokenConfig(token)).Status().Patch(t.Context(), node, client.RawPatch(types.MergePatchType, []byte(patch)), client.DryRunAll)
		}
		const bridge = `{"status": {"capacity": {"bridge.network.kubevirt.io/br0": "1k"}}}`
		for patch, node := range map[string]string{
			bridge: pods[1].Spec.NodeName,
			`{"metadata": {"labels": {"pool": "a"}}}`:         pods[0].Spec.NodeName,
			`{"metadata": {"annotations": {"pool": "a"}}}`:    pods[0].Spec.NodeName,
			`{"metadata": {"finalizers": ["example.com/a"]}}`: pods[0].Spec.NodeName,
			// The garbage collector would delete the Node, and its taints with it.
			`{"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": "gone", "uid": "1"}]}}`: pods[0].Spec.NodeName,
		} {
			bed.Eventually("a refusal", func() error {
				if err := mark(node, patch); !strings.Contains(fmt.Sprint(err), "only its own node") {
					return errors.Join(err, errors.New("there was none"))
				}
				return nil
			})
		}
		bed.Must(mark(pods[0].Spec.NodeName, bridge))
	})
}

// CD8: placement reaches every DaemonSet, and a ConfigMap of the user's is not Plinth's to reset.
func TestAnImportedConfigInstalls(t *testing.T) {
	r := newRig(t, "macvtap")
	r.ApplyForTest("{apiVersion: v1, kind: ConfigMap, metadata: {name: devices, namespace: kube-system}, data: {DP_MACVTAP_CONF: mine}}")
	result, err := r.Testbed.Plinth(t.Context(), `
apiVersion: networkaddonsoperator.network.kubevirt.io/v1
kind: NetworkAddonsConfig
metadata: {name: cluster}
spec:
  macvtap: {devicePluginConfig: devices}
  kubeSecondaryDNS: {}
  imagePullPolicy: Always
  placementConfiguration: {workloads: {nodeSelector: {kubernetes.io/hostname: node-2}}}
`, "import", "-", "--cnao-namespace", "kube-system")
	r.Must(err)
	contains(t, result.Stderr, "Not carried over: spec.kubeSecondaryDNS")
	r.Apply(result.Stdout)
	r.wait("Running", "")
	r.Must(r.runsOn("node-2"))
	var plugin appsv1.DaemonSet
	r.Get(r.key+"-plugin", &plugin)
	container := plugin.Spec.Template.Spec.Containers[0]
	if container.Env[0].ValueFrom.ConfigMapKeyRef.Name != "devices" || container.ImagePullPolicy != "Always" || r.data("kube-system/devices")["DP_MACVTAP_CONF"] != "mine" {
		t.Errorf("the container is %+v", container)
	}
}
