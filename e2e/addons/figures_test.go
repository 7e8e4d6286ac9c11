package addons_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/addon"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/chart"
	"plinth.dev/plinth/pkg/chart/charttest"
	"plinth.dev/plinth/pkg/marks"
)

// manyObjects renders Values.count ConfigMaps, each of which changes with Values.edition.
var manyObjects = files{"templates/all.yaml": `
{{- range until (int .Values.count) }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $.Release.Name }}-{{ . }}, labels: {app: {{ $.Release.Name }}}}
data: {edition: {{ quote $.Values.edition }}, text: {{ repeat 40 "some text " | quote }}}
{{- end }}
`}

// oneChart is a Store with nothing but a chart.
type oneChart []byte

func (oneChart) Secret(context.Context, string) (*corev1.Secret, error) { return &corev1.Secret{}, nil }
func (c oneChart) ConfigMap(context.Context, string) (*corev1.ConfigMap, error) {
	return &corev1.ConfigMap{BinaryData: map[string][]byte{"chart": c}}, nil
}

// BenchmarkFigureAddons compares with server-side applies of the same objects, one after the other as kubectl sends
// them. render_apply is the rendering and the applier's pass. install and upgrade run from the write of the Addon to
// its Ready condition, so they add the finalizer, the stored release, two writes of the status, and for an upgrade the
// dry run.
func BenchmarkFigureAddons(b *testing.B) {
	const rounds = 9
	bed := shared.For(b)
	r := &rig{Test: bed, t: b}
	source, archive := r.chart("1.0.0", manyObjects), charttest.Package("demo", "1.0.0", manyObjects)
	cluster, err := apply.Connect(b.Context(), bed.Config, apply.Options{Identity: "benchmark"})
	bed.Must(err)
	watch, err := bed.Client.Watch(b.Context(), &v1alpha1.AddonList{})
	bed.Must(err)
	defer watch.Stop()

	plain := func(name string, count, edition int) {
		for i := range count {
			body := fmt.Appendf(nil, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"%s-%d","labels":{"app":%[1]q}},"data":{"edition":"%[3]d","text":"%0400d"}}`, name, i, edition, 0)
			_, err := bed.Clientset.CoreV1().ConfigMaps("kube-system").Patch(b.Context(), fmt.Sprint(name, "-", i), types.ApplyYAMLPatchType, body, metav1.PatchOptions{FieldManager: "plain"})
			bed.Must(err)
		}
	}
	direct := func(name string, count int) {
		object := &v1alpha1.Addon{}
		input := &addon.Input{
			Name: name, Taints: marks.DefaultTaintKeys, Values: []chart.ValuesFile{{Data: fmt.Appendf(nil, "{count: %d, edition: 1}", count)}},
			Content: v1alpha1.AddonContent{Namespace: "kube-system", Chart: &v1alpha1.ChartSource{ConfigMap: "chart", Digest: chart.Digest(archive)}},
		}
		release, err := (&addon.Builder{Store: oneChart(archive), API: bed.Clientset}).Build(b.Context(), object, input, nil, time.Now())
		bed.Must(err)
		object.Name = name
		set := addon.Set(object, testbed.Namespace)
		set.Objects = release.Objects
		bed.Must(cluster.Sync(b.Context(), set).Err())
	}
	through := func(name string, count, edition int) {
		r.name = name
		r.put(source, fmt.Sprintf("values: {count: %d, edition: %d}", count, edition))
		for deadline := time.After(testbed.Deadline); ; {
			select {
			case event := <-watch.ResultChan():
				if seen, ok := event.Object.(*v1alpha1.Addon); ok && seen.Name == name && seen.Generation == int64(edition) && addon.IsReady(seen) {
					return
				}
			case <-deadline:
				b.Fatalf("%s is not Ready", name)
			}
		}
	}
	elapsed := func(run func()) float64 {
		start := time.Now()
		run()
		return float64(time.Since(start))
	}
	for size, count := range map[string]int{"small": 10, "200": 200} {
		ratios := map[string][]float64{}
		for round := range rounds {
			name := fmt.Sprint("bench-", size, "-", round)
			create := elapsed(func() { plain(name+"-plain", count, 1) })
			ratios["render_apply"] = append(ratios["render_apply"], elapsed(func() { direct(name+"-direct", count) })/create)
			ratios["install"] = append(ratios["install"], elapsed(func() { through(name, count, 1) })/create)
			update := elapsed(func() { plain(name+"-plain", count, 2) })
			ratios["upgrade"] = append(ratios["upgrade"], elapsed(func() { through(name, count, 2) })/update)
		}
		for step, all := range ratios {
			b.ReportMetric(slices.Sorted(slices.Values(all))[rounds/2], "addon_"+step+"_"+size+"_vs_apply")
		}
	}

	// An annotation makes a pass and changes nothing.
	bed.WaitQuiet(time.Second)
	since := bed.Revision()
	touched := &v1alpha1.Addon{}
	touched.Name = "bench-200-0"
	bed.Must(bed.Client.Patch(b.Context(), touched, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"annotations":{"touched":"yes"}}}`))))
	bed.WaitQuiet(2 * time.Second)
	writes, err := bed.WritesSince(b.Context(), since)
	bed.Must(err)
	b.ReportMetric(float64(len(writes.Without("leases"))-1), "addon_unchanged_writes")
}
