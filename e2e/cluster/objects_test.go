package cluster_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/checkout"
	"plinth.dev/plinth/pkg/api/v1alpha1"
)

// helm installs or upgrades the release with YAML values over those that it has, and waits for it.
func (c *cluster) helm(verb, values string) string {
	c.t.Helper()
	args := []string{verb, "plinth", checkout.ChartDir, "--namespace", namespace, "--create-namespace", "--wait", "--timeout=4m"}
	if verb == "upgrade" {
		args = append(args, "--reuse-values")
	}
	if values != "" {
		c.write("/run/config/values.yaml", values)
		args = append(args, "--values=/run/config/values.yaml")
	}
	return c.run("helm", args...)
}

func (c *cluster) uninstall() {
	c.t.Helper()
	c.run("helm", "uninstall", "plinth", "--namespace", namespace, "--wait", "--timeout=4m")
}

func (c *cluster) expect(output, fragment string) {
	c.t.Helper()
	if !strings.Contains(output, fragment) {
		c.t.Fatalf("expected %q in:\n%s", fragment, output)
	}
}

func (c *cluster) node(name string) *corev1.Node {
	c.t.Helper()
	n := &corev1.Node{}
	c.must(c.Client.Get(c.t.Context(), client.ObjectKey{Name: name}, n))
	return n
}

// marksOf returns all of a Node's labels and taints that mention Plinth, sorted.
func marksOf(n *corev1.Node) (marks []string) {
	for key, value := range n.Labels {
		marks = append(marks, key+"="+value)
	}
	for _, taint := range n.Spec.Taints {
		marks = append(marks, taint.ToString())
	}
	slices.Sort(marks)
	return slices.DeleteFunc(marks, func(mark string) bool { return !strings.Contains(mark, "plinth") })
}

func (c *cluster) awaitMark(name, mark string) {
	c.t.Helper()
	c.eventually(name+" to have "+mark, func() error {
		if marks := marksOf(c.node(name)); !slices.Contains(marks, mark) {
			return fmt.Errorf("it has %v", marks)
		}
		return nil
	})
}

func (c *cluster) awaitReport(what string, is func(*v1alpha1.NodeReportStatus) bool) {
	c.t.Helper()
	c.eventually("a report of "+what, func() error {
		var report v1alpha1.NodeReport
		if err := c.Client.Get(c.t.Context(), client.ObjectKey{Name: node}, &report); err != nil || is(&report.Status) {
			return err
		}
		return fmt.Errorf("it says %s (%s), and the agent %+v", report.Status.Verdict, report.Status.Reason, report.Status.SelfReported)
	})
}

func (c *cluster) awaitVerdict(verdict v1alpha1.Verdict) {
	c.t.Helper()
	c.awaitReport(string(verdict), func(s *v1alpha1.NodeReportStatus) bool { return s.Verdict == verdict })
}

// awaitPod returns a pod of the label app, once one is in a phase.
func (c *cluster) awaitPod(app string, phase corev1.PodPhase) (found *corev1.Pod) {
	c.t.Helper()
	c.eventually(fmt.Sprintf("a pod of %s to be %s", app, phase), func() error {
		var pods corev1.PodList
		err := c.Client.List(c.t.Context(), &pods, client.MatchingLabels{"app": app})
		for _, pod := range pods.Items {
			if found = &pod; pod.Status.Phase == phase && pod.DeletionTimestamp == nil {
				return nil
			}
		}
		return errors.Join(err, fmt.Errorf("none of %d is", len(pods.Items)))
	})
	return found
}

func (c *cluster) awaitGone(object client.Object) {
	c.t.Helper()
	c.eventually(object.GetName()+" to be gone", func() error {
		if err := c.Client.Get(c.t.Context(), client.ObjectKeyFromObject(object), object); err != nil {
			return client.IgnoreNotFound(err)
		}
		return errors.New("it is there")
	})
}
