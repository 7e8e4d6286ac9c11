package testbed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/kubelet"
	"plinth.dev/plinth/e2e/machine"
	"plinth.dev/plinth/pkg/sampleboot"
)

// NodeSpec describes a node. With only a name, it is approved, boots well and runs an agent.
type NodeSpec struct {
	Name string
	// Labels and Taints are what its kubelet registers. An admin must set labels that NodeRestriction guards.
	Labels map[string]string
	Taints []corev1.Taint
	// TPM is the kind of TPM that it has.
	TPM machine.Chip
	// Boot is its first boot; by default, sampleboot.Good.
	Boot sampleboot.Boot
	// Unapproved makes no Enrollment ahead. Policy still accepts a machine.Certified TPM, by its CA.
	Unapproved bool
	// NoAgent leaves its agent stopped.
	NoAgent bool
	// AgentFlags come after the usual ones.
	AgentFlags []string
}

// Nodes returns the specs of node-1 to node-n.
func Nodes(n int) []NodeSpec {
	specs := make([]NodeSpec, n)
	for i := range specs {
		specs[i].Name = fmt.Sprintf("node-%d", i+1)
	}
	return specs
}

func (s NodeSpec) boot() sampleboot.Boot { return cmp.Or(s.Boot, sampleboot.Good) }

func (s NodeSpec) meetsPolicy() bool {
	return !s.NoAgent && s.boot() == sampleboot.Good && s.TPM != machine.NoChip && (!s.Unapproved || s.TPM == machine.Certified)
}

// Node is a machine with its kubelet and its agent. For an order of events that no method of Node
// plays, drive those three directly.
type Node struct {
	Name string
	// Machine is nil on a testbed without agents.
	Machine *machine.Machine
	Kubelet *kubelet.Kubelet
	Agent   *Agent
	// KubeletConfig acts as the node's kubelet.
	KubeletConfig *rest.Config

	bed  *Testbed
	spec NodeSpec
	// mu lets one change of power or registration happen at a time, and guards bootID.
	mu     sync.Mutex
	bootID string
}

// Node returns a node by name.
func (bed *Testbed) Node(name string) (*Node, error) {
	bed.mu.Lock()
	defer bed.mu.Unlock()
	if node, ok := bed.nodes[name]; ok {
		return node, nil
	}
	return nil, fmt.Errorf("the testbed has no node %q; it has %s", name, strings.Join(slices.Sorted(maps.Keys(bed.nodes)), ", "))
}

// AddNode builds a machine, boots it and joins it to the cluster. It returns once the Node has none of
// Kubernetes' own taints and the agent runs, and does not wait for a verdict.
func (bed *Testbed) AddNode(ctx context.Context, spec NodeSpec) (*Node, error) {
	if problems := validation.IsDNS1123Subdomain(spec.Name); problems != nil {
		return nil, fmt.Errorf("%q cannot name a node: %s", spec.Name, problems[0])
	}
	n, err := bed.newNode(spec)
	if err != nil {
		return nil, err
	}
	bed.mu.Lock()
	_, exists := bed.nodes[n.Name]
	if !exists {
		bed.nodes[n.Name] = n
	}
	bed.mu.Unlock()
	if exists {
		return nil, fmt.Errorf("the testbed already has a node %s", n.Name)
	}
	bed.OnStop(n.halt)
	if err := n.join(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("adding %s: %w", n.Name, err), n.forget())
	}
	return n, nil
}

func (bed *Testbed) newNode(spec NodeSpec) (n *Node, err error) {
	n = &Node{Name: spec.Name, bed: bed, spec: spec}
	n.Agent = &Agent{node: n, Program: Program{Name: "agent-" + n.Name, bed: bed}}
	if n.Agent.MetricsAddress, err = bed.ports.Reserve(); err != nil {
		return nil, err
	}
	if n.KubeletConfig, err = bed.UserConfig("system:node:"+n.Name, "system:nodes"); err != nil {
		return nil, err
	}
	n.Kubelet = &kubelet.Kubelet{
		Name: n.Name, Labels: map[string]string{playedLabel: "true"}, Taints: spec.Taints, Director: &bed.Pods, Errors: bed.report,
	}
	maps.Copy(n.Kubelet.Labels, spec.Labels)
	n.Kubelet.Client, err = kubernetes.NewForConfig(n.KubeletConfig)
	return n, err
}

func (n *Node) join(ctx context.Context) (err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.bed.options.NoAgents {
		if n.Machine, err = machine.New(ctx, n.dir(), n.spec.TPM); err != nil {
			return err
		}
	}
	if err := n.boot(ctx, n.spec.boot()); err != nil {
		return err
	}
	if n.Machine != nil && n.spec.TPM != machine.NoChip && !n.spec.Unapproved {
		if err := n.Approve(ctx); err != nil {
			return err
		}
	}
	return n.startSoftware(ctx, !n.spec.NoAgent)
}

func (n *Node) dir() string { return filepath.Join(n.bed.Dir, "nodes", n.Name) }

// boot leaves the machine on, with no kubelet and no agent.
func (n *Node) boot(ctx context.Context, boot sampleboot.Boot) error {
	if err := machine.CheckBoot(boot); err != nil {
		return err
	}
	n.stopSoftware()
	if n.Machine == nil {
		n.bootID = string(uuid.NewUUID())
		return nil
	}
	return n.Machine.Boot(ctx, boot)
}

func (n *Node) stopSoftware() {
	n.Agent.Kill()
	n.Kubelet.Stop()
}

func (n *Node) startSoftware(ctx context.Context, agent bool) error {
	if n.Machine != nil {
		n.bootID = n.Machine.BootID()
	}
	if err := n.Kubelet.Start(ctx, n.bootID); err != nil {
		return err
	}
	if agent && n.Machine != nil {
		if err := n.Agent.Start(ctx); err != nil {
			return err
		}
	}
	return n.awaitSchedulable(ctx)
}

// halt ends the node's processes for good, and tells the cluster nothing.
func (n *Node) halt() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.stopSoftware()
	if n.Machine != nil {
		n.Machine.Close()
	}
}

func (n *Node) forget() error {
	n.halt()
	n.bed.mu.Lock()
	defer n.bed.mu.Unlock()
	if n.bed.nodes[n.Name] != n {
		return nil
	}
	delete(n.bed.nodes, n.Name)
	return os.RemoveAll(n.dir())
}

// Object returns the Node as the API server has it.
func (n *Node) Object(ctx context.Context) (*corev1.Node, error) {
	node := &corev1.Node{}
	return node, n.bed.Client.Get(ctx, client.ObjectKey{Name: n.Name}, node)
}
