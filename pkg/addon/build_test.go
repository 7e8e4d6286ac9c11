package addon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/version"
	discoveryfake "k8s.io/client-go/discovery/fake"
	"k8s.io/client-go/kubernetes/fake"
	"sigs.k8s.io/yaml"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/chart"
	"plinth.dev/plinth/pkg/chart/charttest"
	"plinth.dev/plinth/pkg/marks"
)

// site stands in for what a rendering reads of a cluster. Nothing is applied here.
type site struct {
	id      types.UID
	archive []byte
}

func (s site) Secret(context.Context, string) (*corev1.Secret, error) { return nil, errors.New("none") }
func (s site) ConfigMap(context.Context, string) (*corev1.ConfigMap, error) {
	return &corev1.ConfigMap{BinaryData: map[string][]byte{"any.tgz": s.archive}}, nil
}

func (s site) build(t *testing.T, spec string, running *Release) (*Release, error) {
	t.Helper()
	addon := &v1alpha1.Addon{}
	addon.Name, addon.Spec.Namespace = "it", "here"
	if err := yaml.UnmarshalStrict([]byte("{"+spec+"}"), &addon.Spec); err != nil {
		t.Fatal(err)
	}
	if s.archive != nil {
		addon.Spec.Chart = &v1alpha1.ChartSource{ConfigMap: "chart", Digest: chart.Digest(s.archive)}
	}
	system := &corev1.Namespace{}
	system.Name, system.UID = "kube-system", s.id
	api := fake.NewSimpleClientset(system)
	api.Discovery().(*discoveryfake.FakeDiscovery).FakedServerVersion = &version.Info{GitVersion: "v1.34.0"}
	input, err := Gather(t.Context(), s, addon, marks.DefaultTaintKeys)
	if err != nil {
		return nil, err
	}
	return (&Builder{Store: s, API: api}).Build(t.Context(), addon, input, running, time.Now())
}

func (s site) mustBuild(t *testing.T, spec string, running *Release) *Release {
	t.Helper()
	release, err := s.build(t, spec, running)
	if err != nil {
		t.Fatal(err)
	}
	return release
}

func (s site) mustRefuse(t *testing.T, spec string, running *Release, reason, want string) {
	t.Helper()
	if _, err := s.build(t, spec, running); err == nil || RefusalOf(err).Reason != reason || !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got %v, want %s with %q", spec, err, reason, want)
	}
}

func charted(version, template string) site {
	return site{archive: charttest.Package("demo", version, charttest.Files{"templates/a.yaml": template})}
}

// placed returns a release's objects of a kind, as they are applied.
func placed[T any](t *testing.T, r *Release, kind string) (found []T) {
	t.Helper()
	for _, data := range r.Manifests {
		source := &unstructured.Unstructured{}
		if err := json.Unmarshal(data, &source.Object); err != nil || source.GetKind() != kind {
			continue
		}
		var typed T
		if err := errors.Join(r.place(source, false), runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(source.Object, &typed, true)); err != nil {
			t.Fatal(err)
		}
		found = append(found, typed)
	}
	return found
}

const account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}"

func TestRefusesWhatCannotBeKept(t *testing.T) {
	for template, want := range map[string]string{
		"":                                 "renders no objects",
		account + "\n---\n" + account:      "ServiceAccount here/a twice",
		"{kind: Pod, metadata: {name: a}}": "it has no spec",
		"{kind: Secret, metadata: {}}":     "needs apiVersion, kind and metadata.name",
		"{apiVersion: v1, kind: Pod, metadata: {generateName: a-}}":                                  "generateName",
		"{apiVersion: batch/v1, kind: Job, metadata: {name: a}, spec: {ttlSecondsAfterFinished: 0}}": "ttlSecondsAfterFinished",
		"{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {tolerations: all}}":                 "malformed",
		"{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {a: {{ randBytes 1100000 }} }}":   "limit of 1 MiB",
		"{{ range until 129 }}---\n{apiVersion: v1, kind: K{{ . }}, metadata: {name: a}}\n{{ end }}": "limit of 128 kinds",
	} {
		charted("1.0.0", template).mustRefuse(t, "", nil, Invalid, want)
	}
}

func TestWhatHoldsDataIsKept(t *testing.T) {
	for fields, want := range map[string]bool{
		"kind: Secret": false, "kind: Namespace": true, "kind: PersistentVolumeClaim": true, "kind: PersistentVolume": true,
		"kind: Secret, metadata: {annotations: {helm.sh/resource-policy: keep}}":    true,
		"kind: Secret, metadata: {annotations: {helm.sh/resource-policy: 'Keep '}}": true,
	} {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte("{apiVersion: v1, "+fields+"}"), &object.Object); err != nil || kept(object) != want {
			t.Errorf("%s: kept is %t, %v", fields, kept(object), err)
		}
	}
}

func TestADowngradeMustBeAskedFor(t *testing.T) {
	running := charted("1.10.0", account).mustBuild(t, "", nil)
	charted("1.10.0+again", account).mustBuild(t, "", running)
	charted("1.9.0", account).mustBuild(t, "downgradeTo: v1.9.0", running)
	for _, spec := range []string{"", "downgradeTo: 1.8.0", "downgradeTo: any"} {
		charted("1.9.0", account).mustRefuse(t, spec, running, Unsafe, "downgrade")
	}
	charted("1.10.0-rc.1", account).mustRefuse(t, "", running, Unsafe, "downgrade")
}

func TestPlacement(t *testing.T) {
	pod := `spec: {template: {spec: {nodeSelector: {theirs: x}, initContainers: [{name: a, image: busybox}], containers: [{name: b, image: "ghcr.io/x/y@sha256:00"}],
  affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
    {matchExpressions: [{key: a, operator: Exists}]}, {matchExpressions: [{key: b, operator: Exists}]}, {}]}}}}}}`
	s := charted("1.0.0", "{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: a}, "+pod+"}\n---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, "+pod+"}")
	r := s.mustBuild(t, "nodes: {requireTrusted: true}, placement: {infra: {nodeSelector: {ours: x}}}, images: {mirror: 'mirror:5000/all', pullSecrets: [key]}", nil)
	daemon, infra := placed[appsv1.DaemonSet](t, r, "DaemonSet")[0].Spec.Template.Spec, placed[appsv1.Deployment](t, r, "Deployment")[0].Spec.Template.Spec
	fits := func(pod corev1.PodSpec, taint string, labels ...string) bool {
		node := &corev1.Node{}
		node.Labels = map[string]string{}
		for _, label := range labels {
			node.Labels[label] = "x"
		}
		if taint != "" {
			node.Spec.Taints = []corev1.Taint{{Key: taint, Effect: corev1.TaintEffectNoSchedule}}
		}
		return scheduled(&pod, []*corev1.Node{node}) == 1
	}
	taints := marks.DefaultTaintKeys
	got := []bool{
		fits(daemon, taints.Unverified, "theirs", "b", Label("it")), fits(infra, "", "ours", marks.Attested),
		fits(daemon, taints.Untrusted, "theirs", "b", Label("it")), fits(daemon, "", "theirs", "a"), fits(daemon, "", "theirs", "b"), fits(daemon, "", "theirs", Label("it")),
		fits(infra, "", "ours"), fits(infra, taints.Unverified, "ours", marks.Attested),
	}
	if !slices.Equal(got, []bool{true, true, false, false, false, false, false, false}) {
		t.Errorf("got %v", got)
	}
	if got := fmt.Sprint(infra.InitContainers[0].Image, " ", infra.Containers[0].Image, infra.ImagePullSecrets); got != "mirror:5000/all/library/busybox mirror:5000/all/x/y@sha256:00[{key}]" {
		t.Errorf("got %s", got)
	}
	if !fits(placed[appsv1.DaemonSet](t, s.mustBuild(t, "", nil), "DaemonSet")[0].Spec.Template.Spec, "", "theirs", "a") {
		t.Error("an addon that asks nothing of a node must not wait for the aggregator's label")
	}
}

func TestMirrored(t *testing.T) {
	for image, want := range map[string]string{
		"team/app:1": "m.example/team/app:1", "docker.io/redis": "m.example/library/redis", "app:1.2": "m.example/library/app:1.2",
		"localhost/app": "m.example/app", "host:5000/a/b": "m.example/a/b", "m.example/a": "m.example/a",
	} {
		if got := mirrored(image, "m.example"); got != want {
			t.Errorf("%s became %s, want %s", image, got, want)
		}
	}
}

func TestARecordComesBackWhole(t *testing.T) {
	release := site{}.mustBuild(t, "catalog: multus, values: {logLevel: debug}, nodes: {requireTrusted: true}, placement: {workloads: {}}", nil)
	back, err := decode(release.stored, "it")
	if err != nil || back.Digest != release.Digest || len(back.Objects) != len(release.Objects) || len(back.Cleanup) != 1 || !back.Picker.NeedsTrust() {
		t.Fatalf("got %+v, %v", back, err)
	}
	for name, stored := range map[string][]byte{"it": release.stored[:len(release.stored)/2], "other": release.stored, "none": nil} {
		if _, err := decode(stored, name); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
