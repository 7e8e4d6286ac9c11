package addon

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/chart"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/text"
)

// maxShown is the most of one field that a Difference shows.
const maxShown = 200

// Difference is what applying an Addon would change. It holds no value and no data of a Secret.
type Difference struct {
	Name string `json:"name"`
	// From and To are the chart's versions.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Reason and Refusal are set if the aggregator would refuse it.
	Reason  string `json:"reason,omitempty"`
	Refusal string `json:"refusal,omitempty"`
	// Suspended is true if the changes would wait.
	Suspended bool `json:"suspended,omitempty"`

	Changes []Change `json:"changes"`
	// Gaining and Losing name nodes.
	Gaining []string `json:"gaining,omitempty"`
	Losing  []string `json:"losing,omitempty"`
}

// Empty reports whether the Addon would be accepted and change nothing.
func (d *Difference) Empty() bool {
	return d.Refusal == "" && d.From == d.To && len(d.Changes)+len(d.Gaining)+len(d.Losing) == 0
}

// Change is a write to one object.
type Change struct {
	Object string       `json:"object"`
	Action apply.Action `json:"action"`
	Fields []Field      `json:"fields,omitempty"`
}

// Field is one that an update changes. Before and After are JSON, chart.Hidden, or empty where there is no such field.
type Field struct {
	Path   string `json:"path"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

// Differ compares Addons with a cluster, and stores nothing.
type Differ struct {
	Cluster *kube.Cluster
	// Namespace and Taints are those of the cluster's Plinth.
	Namespace string
	Taints    marks.TaintKeys
	Nodes     []*Node
}

// Secret implements Store.
func (d *Differ) Secret(ctx context.Context, name string) (*corev1.Secret, error) {
	return d.Cluster.CoreV1().Secrets(d.Namespace).Get(ctx, name, metav1.GetOptions{})
}

// ConfigMap implements Store.
func (d *Differ) ConfigMap(ctx context.Context, name string) (*corev1.ConfigMap, error) {
	return d.Cluster.CoreV1().ConfigMaps(d.Namespace).Get(ctx, name, metav1.GetOptions{})
}

// Diff takes an Addon as a file has it.
func (d *Differ) Diff(ctx context.Context, object *unstructured.Unstructured) (*Difference, error) {
	addon, err := d.admit(ctx, object)
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		return &Difference{Name: object.GetName(), Reason: Invalid, Refusal: err.Error(), Changes: []Change{}}, nil
	} else if err != nil {
		return nil, err
	}
	running, err := Load(ctx, d.Cluster, d.Namespace, addon.Name)
	if err != nil {
		return nil, err
	}
	diff := &Difference{Name: addon.Name, From: addon.Status.TargetVersion, Suspended: addon.Spec.Suspend, Changes: []Change{}}
	err = d.fill(ctx, diff, addon, running)
	if err == nil {
		return diff, nil
	}
	refusal := RefusalOf(err)
	if refusal.Reason == SourceUnavailable {
		return nil, err
	}
	diff.Reason, diff.Refusal = refusal.Reason, refusal.Error()
	return diff, nil
}

// admit returns the Addon that the API server would store: checked, with its defaults and its status.
func (d *Differ) admit(ctx context.Context, object *unstructured.Unstructured) (*v1alpha1.Addon, error) {
	client, err := dynamic.NewForConfig(d.Cluster.Config)
	if err != nil {
		return nil, err
	}
	addons, dryRun := client.Resource(v1alpha1.GroupVersion.WithResource("addons")), []string{metav1.DryRunAll}
	stored, err := addons.Get(ctx, object.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		object = object.DeepCopy()
		object.SetResourceVersion("")
		object.SetNamespace("")
		stored, err = addons.Create(ctx, object, metav1.CreateOptions{DryRun: dryRun, FieldValidation: metav1.FieldValidationStrict})
	} else if err == nil {
		// A patch cannot conflict with a write of the status.
		patch, _ := json.Marshal([]map[string]any{{"op": "add", "path": "/spec", "value": object.Object["spec"]}})
		stored, err = addons.Patch(ctx, object.GetName(), types.JSONPatchType, patch, metav1.PatchOptions{DryRun: dryRun, FieldValidation: metav1.FieldValidationStrict})
	}
	if err != nil {
		return nil, err
	}
	var addon v1alpha1.Addon
	return &addon, runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &addon)
}

func (d *Differ) fill(ctx context.Context, diff *Difference, addon *v1alpha1.Addon, running *Release) error {
	input, err := Gather(ctx, d, addon, d.Taints)
	if err != nil {
		return err
	}
	release := running
	if running == nil || running.Digest != input.Digest() {
		if release, err = (&Builder{Store: d, API: d.Cluster}).Build(ctx, addon, input, running, time.Now()); err != nil {
			return err
		}
	}
	diff.To = release.Version
	set := Set(addon, d.Namespace)
	if set.Objects, err = d.withNamespace(ctx, release); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	cluster, err := apply.Connect(ctx, d.Cluster.Config, apply.Options{})
	if err != nil {
		return err
	}
	result, err := release.Try(ctx, cluster, set, running)
	if err != nil {
		return err
	}
	private := release.over(running).Private
	for _, change := range result.Changes {
		diff.Changes = append(diff.Changes, Change{Object: change.Ref.String(), Action: change.Action, Fields: changedFields(change, private)})
	}
	// These are the objects that only their new definition admits.
	for _, failure := range result.Failures {
		diff.Changes = append(diff.Changes, Change{Object: failure.Ref.String(), Action: "Applied"})
	}
	slices.SortFunc(diff.Changes, func(a, b Change) int { return strings.Compare(a.Object, b.Object) })
	for _, node := range d.Nodes {
		had, has := node.Labels[Label(addon.Name)] != "", release.OnNodes && release.Picker.Decide(node).Value != ""
		if has && !had {
			diff.Gaining = append(diff.Gaining, node.Name)
		} else if had && !has {
			diff.Losing = append(diff.Losing, node.Name)
		}
	}
	return nil
}

// withNamespace adds the namespace that the aggregator would create first.
func (d *Differ) withNamespace(ctx context.Context, release *Release) ([]*apply.Object, error) {
	name := string(release.Input.Content.Namespace)
	_, err := d.Cluster.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		return release.Objects, err
	} else if release.MakesNamespace() {
		return release.Objects, nil
	}
	source := &unstructured.Unstructured{}
	source.SetGroupVersionKind(namespaceKind.WithVersion("v1"))
	source.SetName(name)
	namespace, err := apply.NewObject(Owner(release.Input.Name), source, apply.Handling{})
	return append([]*apply.Object{namespace}, release.Objects...), err
}

func changedFields(change apply.Change, private chart.Private) (fields []Field) {
	if change.Before == nil || change.After == nil {
		return nil
	}
	before, after := flatten(change.Before.Unstructured().Object), flatten(change.After.Unstructured().Object)
	all := maps.Clone(before)
	maps.Copy(all, after)
	show := func(value string) string {
		if value != "" && (change.Ref.GroupKind == schema.GroupKind{Kind: "Secret"} || private.Hide(value) != value) {
			return chart.Hidden
		}
		return text.Line(value, maxShown)
	}
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if before[path] != after[path] {
			fields = append(fields, Field{Path: private.Hide(path), Before: show(before[path]), After: show(after[path])})
		}
	}
	return fields
}

// flatten returns the JSON of each plain field by its path, without what the API server and the applier keep.
func flatten(object map[string]any) map[string]string {
	flat := map[string]string{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, item := range value {
				if !apply.IsMark(key) {
					walk(strings.TrimPrefix(path+"."+key, "."), item)
				}
			}
		case []any:
			seen := map[string]int{}
			for i, item := range value {
				fields, _ := item.(map[string]any)
				name, _ := fields["name"].(string)
				// One volume can be mounted twice.
				if seen[name]++; name != "" && seen[name] > 1 {
					name = fmt.Sprintf("%s#%d", name, seen[name])
				}
				walk(fmt.Sprintf("%s[%s]", path, cmp.Or(name, fmt.Sprint(i))), item)
			}
		case nil:
		default:
			var data strings.Builder
			encoder := json.NewEncoder(&data)
			encoder.SetEscapeHTML(false) // Or a value would no longer be recognised.
			_ = encoder.Encode(value)    // It was read from JSON.
			flat[path] = strings.TrimSpace(data.String())
		}
	}
	metadata, _ := object["metadata"].(map[string]any)
	object["metadata"], object["status"] = map[string]any{"labels": metadata["labels"], "annotations": metadata["annotations"]}, nil
	walk("", object)
	return flat
}

// ReadNodes returns every node as the stored objects show it. Their quotes count as recent.
func ReadNodes(ctx context.Context, cluster *kube.Cluster) ([]*Node, error) {
	list, err := cluster.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	reports, reportsErr := kube.For[v1alpha1.NodeReport](cluster).List(ctx, metav1.ListOptions{})
	if err := errors.Join(err, reportsErr); err != nil {
		return nil, err
	}
	byName := map[string]v1alpha1.NodeReportStatus{}
	for _, report := range reports {
		byName[report.Name] = report.Status
	}
	nodes := make([]*Node, len(list.Items))
	for i, node := range list.Items {
		nodes[i] = StoredNode(node.Name, node.Labels, new(byName[node.Name]))
	}
	return nodes, nil
}

// StoredNode is one of those.
func StoredNode(name string, labels map[string]string, report *v1alpha1.NodeReportStatus) *Node {
	node := &Node{
		Name: name, Labels: labels, Report: report, Verdict: report.Verdict,
		Grants: report.Verdict == v1alpha1.Trusted && !report.External, Tags: map[string]v1alpha1.LabelValue{},
	}
	for key, value := range labels {
		if tag, ok := strings.CutPrefix(key, marks.TagPrefix); ok {
			node.Tags[tag] = v1alpha1.LabelValue(value)
		}
	}
	return node
}
