package addons

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"plinth.dev/plinth/aggregator/fleet"
	"plinth.dev/plinth/aggregator/loop"
	"plinth.dev/plinth/pkg/addon"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
)

const (
	labelWorkers = 16
	// labelRaces bounds the conflicts with a Node's other writers that one attempt takes on.
	labelRaces = 3
)

// labeller keeps each addon's label on the nodes that have the addon, and knows what ails them.
type labeller struct {
	mgr   manager.Manager
	fleet Fleet
	queue workqueue.TypedRateLimitingInterface[string]
	// exists reports whether there is such an Addon, and changed is told of what bears on any addon's status.
	exists  func(addon string) bool
	changed func()

	// mu guards the maps, whose values are immutable.
	mu      sync.RWMutex
	nodes   map[string]*corev1.Node
	reports map[string]*v1alpha1.NodeReportStatus
	// releases lacks an addon whose release is not known, and whose labels therefore stay as they are.
	releases map[string]*addon.Release
}

func newLabeller(mgr manager.Manager, f Fleet, exists func(string) bool, changed func()) *labeller {
	l := &labeller{
		mgr: mgr, fleet: f, exists: exists, changed: changed,
		nodes: map[string]*corev1.Node{}, reports: map[string]*v1alpha1.NodeReportStatus{}, releases: map[string]*addon.Release{},
		queue: workqueue.NewTypedRateLimitingQueueWithConfig(loop.Backoff[string](), workqueue.TypedRateLimitingQueueConfig[string]{Name: "addon-labels"}),
	}
	f.Watch(l.queue.Add)
	return l
}

func (l *labeller) sawNode(node *corev1.Node, deleted bool) {
	l.mu.Lock()
	before := l.nodes[node.Name]
	if before != nil {
		node = newest(before, node)
	}
	if l.nodes[node.Name] = node; deleted {
		delete(l.nodes, node.Name)
	}
	l.mu.Unlock()
	l.queue.Add(node.Name)
	if deleted || before == nil || !isReady(before) || !isReady(node) || !maps.Equal(before.Labels, node.Labels) {
		l.changed()
	}
}

func (l *labeller) sawReport(report *v1alpha1.NodeReport, deleted bool) {
	l.mu.Lock()
	before := l.reports[report.Name]
	if l.reports[report.Name] = &report.Status; deleted {
		delete(l.reports, report.Name)
	}
	l.mu.Unlock()
	l.queue.Add(report.Name)
	if deleted || before == nil || !slices.Equal(before.SelfReported.Pods.Troubled, report.Status.SelfReported.Pods.Troubled) {
		l.changed()
	}
}

func isReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// pickBy returns once each node has been labelled by the release, or queued for another attempt.
func (l *labeller) pickBy(ctx context.Context, name string, release *addon.Release) {
	l.mu.Lock()
	l.releases[name] = release
	nodes := slices.Collect(maps.Keys(l.nodes))
	l.mu.Unlock()
	var group errgroup.Group
	group.SetLimit(labelWorkers)
	for _, node := range nodes {
		group.Go(func() error { l.attempt(ctx, node); return nil })
	}
	_ = group.Wait()
}

// forget takes the label of an addon that is gone off every node.
func (l *labeller) forget(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.releases, name)
	for _, node := range l.nodes {
		l.queue.Add(node.Name)
	}
}

// run works until ctx ends.
func (l *labeller) run(ctx context.Context) {
	context.AfterFunc(ctx, l.queue.ShutDown)
	var group sync.WaitGroup
	for range labelWorkers {
		group.Go(func() {
			for node, stopped := l.queue.Get(); !stopped; node, stopped = l.queue.Get() {
				l.attempt(ctx, node)
				l.queue.Done(node)
			}
		})
	}
	group.Wait()
}

func (l *labeller) attempt(ctx context.Context, name string) {
	l.mu.RLock()
	node := l.nodes[name]
	l.mu.RUnlock()
	var err error
	if node != nil {
		err = l.label(ctx, node)
	}
	for race := 0; race < labelRaces && apierrors.IsConflict(err); race++ {
		node = &corev1.Node{}
		if err = l.mgr.GetAPIReader().Get(ctx, types.NamespacedName{Name: name}, node); err == nil {
			err = l.label(ctx, node)
		}
	}
	if client.IgnoreNotFound(err) == nil || ctx.Err() != nil {
		l.queue.Forget(name)
		return
	}
	if l.queue.NumRequeues(name) == 1 {
		log.FromContext(ctx).Error(err, "Retrying a node's addon labels", "node", name)
	}
	l.queue.AddRateLimited(name)
}

func (l *labeller) label(ctx context.Context, node *corev1.Node) error {
	patch, err := l.plan(node).Patch(node)
	if patch == nil || err != nil {
		return err
	}
	patched := &corev1.Node{}
	patched.Name = node.Name
	if err := l.mgr.GetClient().Patch(ctx, patched, client.RawPatch(types.MergePatchType, patch)); err != nil {
		return err
	}
	// The next status counts this node, whether or not the cache has caught up.
	l.mu.Lock()
	if known := l.nodes[node.Name]; known != nil && known.UID == patched.UID {
		l.nodes[node.Name] = newest(known, fleet.SlimNode(patched))
	}
	l.mu.Unlock()
	l.changed()
	return nil
}

func (l *labeller) plan(node *corev1.Node) marks.Change {
	l.mu.RLock()
	releases, report := maps.Clone(l.releases), l.reports[node.Name]
	l.mu.RUnlock()
	change := marks.Change{Labels: map[string]string{}, DropLabel: func(key string) bool {
		name, ours := strings.CutPrefix(key, addon.LabelPrefix)
		return ours && (releases[name] != nil || !l.exists(name))
	}}
	if len(releases) == 0 {
		return change
	}
	if report == nil {
		report = &v1alpha1.NodeReportStatus{}
	}
	standing := l.fleet.Standing(node.Name)
	subject := &addon.Node{
		Name: node.Name, Labels: node.Labels, Report: report,
		Verdict: standing.Verdict, Grants: standing.Grants() && standing.Node.UID == node.UID,
	}
	if standing.Enrollment != nil {
		subject.Tags = standing.Enrollment.Spec.Tags
	}
	for name, release := range releases {
		if value := release.Picker.Decide(subject).Value; value != "" && release.OnNodes {
			change.Labels[addon.Label(name)] = value
		}
	}
	return change
}

// count returns how many nodes have an addon.
func (l *labeller) count(name string) (n int32) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	label := addon.Label(name)
	for _, node := range l.nodes {
		if node.Labels[label] != "" {
			n++
		}
	}
	return n
}

// dead names the nodes that have an addon and are not Ready.
func (l *labeller) dead(name string) (names []string) {
	nodes, _ := l.ailing()
	for _, node := range nodes {
		if node.Labels[addon.Label(name)] != "" {
			names = append(names, node.Name)
		}
	}
	slices.Sort(names)
	return names
}

// ailing returns the nodes that are not Ready, and the containers that do not run on the others.
func (l *labeller) ailing() (dead []*corev1.Node, troubles []addon.Trouble) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for name, node := range l.nodes {
		if !isReady(node) {
			dead = append(dead, node)
		} else if report := l.reports[name]; report != nil {
			for _, pod := range report.SelfReported.Pods.Troubled {
				troubles = append(troubles, addon.Trouble{Node: name, TroubledPod: pod})
			}
		}
	}
	return dead, troubles
}
