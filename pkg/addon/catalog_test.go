package addon

import (
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"plinth.dev/plinth/pkg/catalog"
)

func podsOf(t *testing.T, r *Release) (pods []corev1.PodSpec) {
	for _, daemon := range placed[appsv1.DaemonSet](t, r, "DaemonSet") {
		pods = append(pods, daemon.Spec.Template.Spec)
	}
	for _, deployment := range placed[appsv1.Deployment](t, r, "Deployment") {
		pods = append(pods, deployment.Spec.Template.Spec)
	}
	return pods
}

// A rooted node can keep its pod from ending, and so its token valid, for as long as it likes.
func TestAMarkerIsConfinedWhileItHasRights(t *testing.T) {
	r := site{}.mustBuild(t, "catalog: linux-bridge", nil)
	var outlasting []string
	for _, object := range r.Objects {
		if ref := object.Ref(); ref.Group == admissionGroup && r.Supports(ref) {
			outlasting = append(outlasting, ref.Kind)
		}
	}
	if !slices.Equal(outlasting, []string{policyKind.Kind, policyBindingKind.Kind}) {
		t.Errorf("only %v outlast the pods", outlasting)
	}
	r = charted("1.0.0", "{apiVersion: "+admissionGroup+"/v1, kind: "+policyBindingKind.Kind+", metadata: {name: a}, spec: {paramRef: {name: a}}}").mustBuild(t, "", nil)
	if r.Supports(r.Objects[0].Ref()) {
		t.Error("a binding would outlast its parameters")
	}
}

// CD8.
func TestEveryPodOfTheCatalogueObeysTheSpec(t *testing.T) {
	for _, name := range catalog.Names() {
		values := map[string]string{"kubemacpool": "{}", "multus": "{cni: {binDir: /srv/bin, confDir: /srv/conf}}"}[name]
		if values == "" {
			values = "{cni: {binDir: /srv/bin}}"
		}
		r := site{}.mustBuild(t, "catalog: "+name+", values: "+values+", images: {mirror: m.example}, placement: {infra: {nodeSelector: {a: b}}, workloads: {nodeSelector: {a: b}}}", nil)
		for _, pod := range podsOf(t, r) {
			for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
				if !strings.HasPrefix(c.Image, "m.example/") || !strings.Contains(c.Image, "@sha256:") || pod.NodeSelector["a"] != "b" {
					t.Errorf("%s: %s has %s on %v", name, c.Name, c.Image, pod.NodeSelector)
				}
			}
			for _, volume := range pod.Volumes {
				if host := volume.HostPath; host != nil && (host.Path == "/opt/cni/bin" || host.Path == "/etc/cni/net.d") {
					t.Errorf("%s still mounts %s", name, host.Path)
				}
			}
		}
		site{}.mustRefuse(t, "catalog: "+name+", values: {image: 'example.com/a:latest', typo: 1}", nil, Invalid, "values has no field typo; values.image must match")
	}
	site{}.mustRefuse(t, "catalog: ovs, values: {cni: {binDir: '/bin}, x: {'}}", nil, Invalid, "values.cni.binDir must match")
}

// CD3.
func TestMACRangesAndIntervalsAreChecked(t *testing.T) {
	for values, want := range map[string]string{
		"range: {start: '02:ff:00:00:00:00', end: '02:00:00:00:00:01'}":             "must come after",
		"range: {start: '02:00:00:00:00:B0', end: '02:00:00:00:00:a0'}":             "must come after",
		"range: {start: '02:00:00:00:00:00', end: '02:00:00:00:00:00'}":             "must come after",
		"range: {start: '02:00:00:00:00:00'}":                                       "both start and end",
		"range: {start: '03:00:00:00:00:00', end: '04:00:00:00:00:00'}":             "values.range.start must match",
		"range: {start: '02:00:00:00:00:00:00:00', end: '02:00:00:00:00:00:00:01'}": "values.range.end must match",
		"certificates: {caRotateInterval: -48h}":                                    "caRotateInterval must match",
		"certificates: {certOverlapInterval: 0s}":                                   "more than zero",
		"certificates: {caOverlapInterval: 49h}":                                    "caOverlapInterval must not exceed",
		"certificates: {certRotateInterval: 48h0m1s}":                               "certRotateInterval must not exceed",
		"certificates: {certOverlapInterval: 25h}":                                  "certOverlapInterval must not exceed",
	} {
		site{}.mustRefuse(t, "catalog: kubemacpool, values: {"+values+"}", nil, Invalid, want)
	}
	r := site{}.mustBuild(t, "catalog: kubemacpool, values: {range: {start: '02:00:00:00:00:a0', end: '02:00:00:00:00:B0'}, certificates: {caRotateInterval: 72h}}", nil)
	if !slices.Contains(podsOf(t, r)[1].Containers[0].Env, corev1.EnvVar{Name: "CA_ROTATE_INTERVAL", Value: "72h"}) {
		t.Errorf("got %v", podsOf(t, r)[1].Containers[0].Env)
	}
	site{}.mustRefuse(t, "catalog: kubemacpool", r, Unsafe, "the value range is unsafe to change")
	site{}.mustBuild(t, "catalog: kubemacpool, unfreeze: [range]", r)
}

// CD9.
func TestTheDefaultMACRangeIsTheClustersOwn(t *testing.T) {
	start := func(id string, running *Release) (string, *Release) {
		r := site{id: types.UID(id)}.mustBuild(t, "catalog: kubemacpool", running)
		data := placed[corev1.ConfigMap](t, r, "ConfigMap")[0].Data
		if first, err := net.ParseMAC(data["RANGE_START"]); err != nil || first[0]&3 != 2 || data["RANGE_END"] != data["RANGE_START"][:10]+"f:ff:ff" {
			t.Fatalf("%v is not a range of local unicast addresses", data)
		}
		return data["RANGE_START"], r
	}
	first, release := start("one", nil)
	again, _ := start("one", nil)
	restored, _ := start("two", release)
	if other, _ := start("two", nil); again != first || restored != first || other == first {
		t.Errorf("got %s, then %s with nothing stored, %s after a restore, and %s in another cluster", first, again, restored, other)
	}
}

// The images cannot run here, but the scripts that they run can: in a folder that stands for the host's, with another
// for the image's files.
func TestCleanupUndoesTheInstallAndNoMore(t *testing.T) {
	for name, want := range map[string]struct{ installed, left string }{
		"linux-bridge": {"bridge cnv-bridge cnv-tuning theirs tuning", "bridge theirs"},
		"ovs":          {"bridge ovs ovs-mirror-consumer ovs-mirror-producer theirs", "bridge theirs"},
		"macvtap":      {"bridge macvtap theirs", "bridge theirs"},
		"multus":       {"00-multus.conf bridge theirs", "bridge theirs"},
	} {
		host, image := t.TempDir(), t.TempDir()
		write := func(folder, name, content string) {
			if err := os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		write(host, "bridge", "the host's own")
		write(host, "theirs", "")
		for _, plugin := range []string{"bridge", "tuning", "ovs", "ovs-mirror-consumer", "ovs-mirror-producer", "macvtap-cni"} {
			write(image, plugin, plugin)
			write(image, plugin+".checksum", fmt.Sprintf("%x  /built/%s\n", sha256.Sum256([]byte(plugin)), plugin))
		}
		run := func(c corev1.Container) {
			script := exec.Command(c.Command[0], c.Command[1], strings.NewReplacer(`cp "/`, `cp "$SOURCE/`, `cp /`, `cp "$SOURCE"/`).Replace(c.Command[2]))
			script.Dir, script.Env = host, append(os.Environ(), "SOURCE="+image)
			if output, err := script.CombinedOutput(); err != nil {
				t.Fatalf("%s: %v: %s", name, err, output)
			}
		}
		expect := func(want string) {
			names, _ := filepath.Glob(host + "/*")
			if got := strings.ReplaceAll(strings.Join(names, " "), host+"/", ""); got != want {
				t.Errorf("%s: the host has %s, want %s", name, got, want)
			}
		}
		pods := podsOf(t, site{}.mustBuild(t, "catalog: "+name, nil))
		if name == "multus" {
			write(host, "00-multus.conf", "")
		} else {
			run(pods[0].InitContainers[0])
			run(pods[0].InitContainers[0])
		}
		expect(want.installed)
		run(pods[1].InitContainers[0])
		expect(want.left)
	}
}
