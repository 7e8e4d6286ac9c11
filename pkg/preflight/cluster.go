package preflight

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/rest"

	"plinth.dev/plinth/pkg/installation"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/text"
)

// oldest is the first release in which a pod's token always names its node.
var oldest = version.MajorMinor(1, 32)

func (t *target) version(context.Context) ([]Finding, error) {
	info, err := t.Discovery().ServerVersion()
	if err != nil {
		return nil, err
	}
	return judgeVersion(info.GitVersion)
}

func judgeVersion(gitVersion string) ([]Finding, error) {
	v, err := version.ParseGeneric(gitVersion)
	if err != nil {
		return nil, err
	}
	if !v.AtLeast(oldest) {
		return found(Fail, "Upgrade the cluster.", "%s is older than %s, which Plinth needs to tie an agent's token to its node", gitVersion, oldest), nil
	}
	return found(Pass, "", "%s", gitVersion), nil
}

// nodeRestriction tries what the plugin forbids, since no API says which plugins are on.
func (t *target) nodeRestriction(ctx context.Context) ([]Finding, error) {
	const (
		name = "plinth-preflight"
		// Plinth's own admission policy does not cover this label, so only the plugin can refuse it.
		label = corev1.LabelNamespaceNodeRestriction + "/" + name
		fix   = "Add NodeRestriction to the API server's --enable-admission-plugins."
	)
	config := rest.CopyConfig(t.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: "system:node:" + name, Groups: []string{"system:nodes"}}
	kubelet, err := kube.New(config)
	if err != nil {
		return nil, err
	}
	register := func(labels map[string]string) error {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
		_, err := kubelet.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	// Unless the same Node is accepted without the label, a refusal would prove nothing.
	if err := register(nil); err != nil {
		return found(Unknown, "Run this as a user who may impersonate, or look for NodeRestriction in the API server's --enable-admission-plugins.",
			"a dry run as a kubelet is not possible: %v", err), nil
	}
	switch err := register(map[string]string{label: "true"}); {
	case err == nil:
		return found(Fail, fix, "it is off: a kubelet can lift its own taints and change other Nodes"), nil
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), label):
		return found(Pass, "", "a kubelet cannot set protected labels"), nil
	default:
		return nil, err
	}
}

func (t *target) podSecurity(ctx context.Context) ([]Finding, error) {
	const enforce = "pod-security.kubernetes.io/enforce"
	fix := fmt.Sprintf("kubectl label --overwrite namespace %s %s=privileged", t.namespace, enforce)
	namespace, err := t.CoreV1().Namespaces().Get(ctx, t.namespace, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return found(Skip, "", "namespace %s does not exist yet; it must allow privileged pods", t.namespace), nil
	} else if err != nil {
		return nil, err
	}
	if level := namespace.Labels[enforce]; level != "" && level != "privileged" {
		return found(Fail, fix, "namespace %s enforces the level %s, which refuses the agent's pods", t.namespace, level), nil
	}
	return found(Pass, "", "no label of namespace %s keeps the agent's pods out", t.namespace), nil
}

func (t *target) placement(ctx context.Context) ([]Finding, error) {
	if name := t.setup.Config.Status.Aggregator.Node; t.installed && name != "" {
		node, err := t.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
		if err == nil && !installation.FitForAggregator(node.Labels) {
			return found(Warn, installation.PlacementFix,
				"it runs on %s, which is neither in the control plane nor labelled for it; that node's kubelet can read its token", name), nil
		}
	}
	for _, selector := range []string{marks.Aggregator + "=true", installation.ControlPlaneLabel} {
		names, err := t.NodeNames(ctx, metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return nil, err
		} else if len(names) > 0 {
			return found(Pass, "", "it may run on %s", text.List(names)), nil
		}
	}
	return found(Warn, installation.PlacementFix,
		"no node is in the control plane or labelled for the aggregator; the kubelet of whichever node runs it can read its token"), nil
}
