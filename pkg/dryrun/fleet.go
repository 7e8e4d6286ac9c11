// Package dryrun says what policies would make of evidence, and changes nothing: of a running fleet's,
// through the same code as the aggregator, or of one node's that was saved.
package dryrun

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"

	"plinth.dev/plinth/pkg/allowlist"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/installation"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/policy"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/verdict"
)

// DefaultNamespace is where the aggregator is taken to run if nothing says otherwise.
const DefaultNamespace = "plinth-system"

// Fleet is what a cluster holds of its nodes and policies.
type Fleet struct {
	// Nodes is in order of name.
	Nodes    []*Node
	Policies []v1alpha1.TrustPolicy
	// Namespace is the aggregator's, and ConfigMaps reads there.
	Namespace  string
	ConfigMaps policy.ConfigMaps
}

// Node is one Node that exists.
type Node struct {
	Name   string
	Labels map[string]string
	// Report is empty if the aggregator has not seen the node. Of what is self-reported it has only the model.
	Report v1alpha1.NodeReportStatus
	// Enrollment may be nil.
	Enrollment *v1alpha1.Enrollment
}

// Claims returns what the node's last evidence proved, or an error that says why there is nothing.
func (n *Node) Claims() (*v1alpha1.Claims, error) {
	switch {
	case n.Report.Refusal != nil:
		return nil, fmt.Errorf("the evidence of %s was refused: %s", n.Name, n.Report.Refusal.Message)
	case n.Report.Claims == nil:
		return nil, fmt.Errorf("%s has sent no evidence: see `plinth explain node %[1]s`", n.Name)
	}
	return n.Report.Claims, nil
}

func (n *Node) subject() *verdict.Node {
	claims, _ := n.Claims()
	return &verdict.Node{Labels: n.Labels, Previous: n.Report.Policies, Enrollment: n.Enrollment, Refusal: n.Report.Refusal, Claims: claims}
}

// report and enrollment leave out what is large and of no use here: managed fields and kernel modules.
type (
	report struct {
		Metadata named `json:"metadata"`
		Status   struct {
			v1alpha1.NodeReportStatus
			SelfReported struct {
				Platform struct{ Vendor, Model string } `json:"platform"`
			} `json:"selfReported"`
		} `json:"status"`
	}
	enrollment struct {
		Metadata named                     `json:"metadata"`
		Spec     v1alpha1.EnrollmentSpec   `json:"spec"`
		Status   v1alpha1.EnrollmentStatus `json:"status"`
	}
	named struct {
		Name string `json:"name"`
	}
)

// Load reads a cluster. ConfigMaps are read later, if they are asked for, under ctx.
func Load(ctx context.Context, cluster *kube.Cluster) (*Fleet, error) {
	var (
		fleet       Fleet
		nodes       *metav1.PartialObjectMetadataList
		reports     []*report
		enrollments []*enrollment
		group       errgroup.Group
	)
	group.Go(func() error {
		client, err := metadata.NewForConfig(cluster.Config)
		if err == nil {
			nodes, err = client.Resource(corev1.SchemeGroupVersion.WithResource("nodes")).List(ctx, metav1.ListOptions{})
		}
		return err
	})
	group.Go(func() (err error) {
		reports, err = kube.Stream[report](ctx, kube.For[v1alpha1.NodeReport](cluster))
		return err
	})
	group.Go(func() (err error) {
		enrollments, err = kube.Stream[enrollment](ctx, kube.For[v1alpha1.Enrollment](cluster))
		return err
	})
	group.Go(func() (err error) {
		fleet.Policies, err = kube.For[v1alpha1.TrustPolicy](cluster).List(ctx, metav1.ListOptions{})
		return err
	})
	group.Go(func() (err error) {
		fleet.Namespace, err = Namespace(ctx, cluster)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("reading the fleet: %w", err)
	}

	byName := make(map[string]*Node, len(nodes.Items))
	for _, node := range nodes.Items {
		byName[node.Name] = &Node{Name: node.Name, Labels: node.Labels}
	}
	for _, r := range reports {
		if node := byName[r.Metadata.Name]; node != nil {
			node.Report = r.Status.NodeReportStatus
			node.Report.SelfReported.Platform = v1alpha1.Platform{Vendor: r.Status.SelfReported.Platform.Vendor, Model: r.Status.SelfReported.Platform.Model}
		}
	}
	for _, e := range enrollments {
		if node := byName[e.Metadata.Name]; node != nil {
			node.Enrollment = &v1alpha1.Enrollment{ObjectMeta: metav1.ObjectMeta{Name: node.Name}, Spec: e.Spec, Status: e.Status}
		}
	}
	fleet.Nodes = slices.SortedFunc(maps.Values(byName), func(a, b *Node) int { return cmp.Compare(a.Name, b.Name) })
	fleet.ConfigMaps = ConfigMaps(ctx, cluster, fleet.Namespace)
	return &fleet, nil
}

// Namespace returns the aggregator's.
func Namespace(ctx context.Context, cluster *kube.Cluster) (string, error) {
	installed, err := installation.Read(ctx, cluster)
	return cmp.Or(installed.Config.Status.Aggregator.Namespace, DefaultNamespace), err
}

// ConfigMaps reads each ConfigMap of a namespace at most once, and all the parts of a list in one request.
func ConfigMaps(ctx context.Context, cluster *kube.Cluster, namespace string) policy.ConfigMaps {
	client := cluster.CoreV1().ConfigMaps(namespace)
	var mu sync.Mutex
	read := map[string]*corev1.ConfigMap{}
	return func(name string) (*corev1.ConfigMap, error) {
		mu.Lock()
		defer mu.Unlock()
		if read[name] != nil {
			return read[name], nil
		}
		configMap, err := client.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return nil, fmt.Errorf("in namespace %s: %w", namespace, err)
		}
		if configMap.Data[allowlist.PartsKey] != "" {
			parts, err := client.List(ctx, metav1.ListOptions{LabelSelector: allowlist.Label + "=" + name})
			if err != nil {
				return nil, fmt.Errorf("in namespace %s: %w", namespace, err)
			}
			for i := range parts.Items {
				read[parts.Items[i].Name] = &parts.Items[i]
			}
		}
		read[name] = configMap
		return configMap, nil
	}
}

// Held returns the nodes that a policy selects or keeps.
func (f *Fleet) Held(object *v1alpha1.TrustPolicy) ([]*Node, error) {
	p, err := verdict.NewPolicy(object, &object.Spec, nil)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(f.Nodes), func(n *Node) bool {
		return len(verdict.Assess([]*verdict.Policy{p}, n.subject()).Results) == 0
	}), nil
}

// Canary reads one node that an update is to be approved from. It refuses one whose claims are from
// before its last reboot, or from a TPM that a policy does not accept.
func Canary(ctx context.Context, cluster *kube.Cluster, name string) (*Node, error) {
	report, err := kube.For[v1alpha1.NodeReport](cluster).Get(ctx, name)
	if err != nil {
		return nil, err
	}
	switch status := report.Status; status.Reason {
	case reason.Rebooted, reason.Changed, reason.EvidenceExpired, reason.Silent, reason.NodeGone, reason.UnknownTPM:
		return nil, fmt.Errorf("%s cannot be a canary now, since it is %s: %s", name, status.Verdict, status.Message)
	}
	return &Node{Name: name, Report: report.Status}, nil
}
