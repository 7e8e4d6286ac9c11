package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/checkout"
	"plinth.dev/plinth/e2e/kubelet"
	"plinth.dev/plinth/e2e/machine"
	"plinth.dev/plinth/e2e/process"
	"plinth.dev/plinth/pkg/wire"
)

const (
	agentAccount   = "plinth-agent"
	agentTokenFile = "aggregator-token"
	componentLabel = "app.kubernetes.io/component"
	// playedLabel keeps agent pods off the bare Node objects that a test may make by the thousand.
	playedLabel = "testbed.plinth.dev/played"
)

// agentDaemonSet makes the pods to which the agents' tokens are bound.
const agentDaemonSet = `
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: plinth-agent
  namespace: ` + Namespace + `
  labels: &labels {app.kubernetes.io/name: plinth, app.kubernetes.io/instance: plinth, ` + componentLabel + `: agent}
spec:
  selector: {matchLabels: *labels}
  template:
    metadata: {labels: *labels}
    spec:
      serviceAccountName: ` + agentAccount + `
      hostNetwork: true
      priorityClassName: system-node-critical
      nodeSelector: {` + playedLabel + `: "true"}
      tolerations: [{operator: Exists}]
      containers: [{name: agent, image: plinth}]
`

// Agent is one node's plinth-agent.
type Agent struct {
	Program
	node *Node
}

// Pod waits for the node's agent pod, and returns it. The pod is there whether or not the agent runs.
func (a *Agent) Pod(ctx context.Context) (pod *corev1.Pod, err error) {
	if a.bed.options.NoControllers {
		return nil, errors.New("a testbed without controllers has no agent pods")
	}
	err = process.Poll(ctx, "the agent pod of "+a.node.Name, func(ctx context.Context) error {
		var pods corev1.PodList
		if err := a.bed.Client.List(ctx, &pods, client.InNamespace(Namespace), client.MatchingFields{"spec.nodeName": a.node.Name}); err != nil {
			return err
		}
		for i := range pods.Items {
			if pod = &pods.Items[i]; isAgentPod(pod) && pod.Status.Phase == corev1.PodRunning {
				return nil
			}
		}
		return errors.New("none runs")
	})
	return pod, err
}

// isAgentPod leaves out pods on their way out, and look-alikes that a test has made.
func isAgentPod(pod *corev1.Pod) bool {
	return pod.Namespace == Namespace && pod.GenerateName == "plinth-agent-" && pod.Labels[componentLabel] == "agent" && pod.DeletionTimestamp == nil
}

// Start starts the agent, if it is not running, with new tokens, and returns once it is alive.
func (a *Agent) Start(ctx context.Context) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.startLocked(ctx)
}

func (a *Agent) startLocked(ctx context.Context) error {
	m := a.node.Machine
	if m == nil {
		return errors.New("this testbed has no agents")
	}
	pod, err := a.Pod(ctx)
	if err != nil {
		return err
	}
	release := a.bed.Release()
	flags := []string{
		"--node-name", a.node.Name, "--token-file", a.file(agentTokenFile), "--tpm", m.Socket(),
		"--securityfs", filepath.Join(m.Dir, machine.SecurityFS),
		"--sysfs", filepath.Join(m.Dir, machine.SysFS), "--procfs", filepath.Join(m.Dir, machine.ProcFS),
		"--unverified-taint", release.Taints.Unverified,
	}
	if release.Features["vault"].Enabled {
		flags = append(flags, "--features", "vault")
	}
	if err := a.start(ctx, checkout.Agent,
		identity{account: agentAccount, pod: pod.Name, audiences: map[string][]string{apiTokenFile: nil, agentTokenFile: {wire.Audience}}},
		slices.Concat(flags, a.bed.options.AgentFlags, a.node.spec.AgentFlags)); err != nil {
		return fmt.Errorf("starting the agent of %s: %w", a.node.Name, err)
	}
	return a.process.Await(ctx, func(ctx context.Context) error {
		_, err := a.Get(ctx, "/healthz")
		return err
	})
}

// followAgentPod restarts a running agent whose pod has been replaced, as the new pod would.
func (bed *Testbed) followAgentPod(pod *corev1.Pod, _ *kubelet.Play) {
	if !isAgentPod(pod) {
		return
	}
	node, err := bed.Node(pod.Spec.NodeName)
	if err != nil {
		return
	}
	// Starting an agent waits for this very kubelet.
	go func() {
		a := node.Agent
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.process.Running() && a.identity.pod != pod.Name {
			a.process.Kill()
			bed.report(a.startLocked(bed.life))
		}
	}()
}

// HeldToken returns the API token that the agent was last given.
func (a *Agent) HeldToken() (string, error) {
	token, err := os.ReadFile(a.file(apiTokenFile))
	if err != nil {
		return "", fmt.Errorf("the agent of %s has never run: %w", a.node.Name, err)
	}
	return string(token), nil
}

// Token returns a new token that is bound to the agent's pod, for the audiences or else the API server.
// The agent need not run.
func (a *Agent) Token(ctx context.Context, audiences ...string) (string, error) {
	pod, err := a.Pod(ctx)
	if err != nil {
		return "", err
	}
	return a.bed.Token(ctx, Namespace, agentAccount, pod.Name, audiences...)
}

// Config returns a configuration that acts as the agent.
func (a *Agent) Config(ctx context.Context) (*rest.Config, error) {
	token, err := a.Token(ctx)
	return a.bed.TokenConfig(token), err
}
