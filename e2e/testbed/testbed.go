// Package testbed runs Plinth's real programs, under the chart's RBAC and admission policies, on a real
// control plane with a software TPM for each node. Only the kubelet is played.
//
// Tests use it through Shared or New; plinth-testbed uses it through Start. Any number of testbeds can
// run side by side.
package testbed

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"

	"plinth.dev/plinth/e2e/checkout"
	"plinth.dev/plinth/e2e/controlplane"
	"plinth.dev/plinth/e2e/kubelet"
	"plinth.dev/plinth/e2e/process"
	"plinth.dev/plinth/pkg/api/v1alpha1"
)

// Namespace is where Plinth is installed.
const Namespace = controlplane.Namespace

// Options says what to run. `make up` runs Options{Nodes: Nodes(3)}.
type Options struct {
	// Dir holds state and logs. If empty, it is a temporary folder that Stop removes.
	Dir string
	// Nodes are there from the start.
	Nodes []NodeSpec
	// NoAgents leaves out the agents, the TPMs and the TrustPolicy. Nodes have only their kubelets.
	NoAgents bool
	// NoPolicy leaves out the TrustPolicy.
	NoPolicy bool
	// NoAggregator leaves the aggregator stopped.
	NoAggregator bool
	// NoControllers leaves out the controller manager and the scheduler. It needs NoAgents.
	NoControllers bool

	// These are as in controlplane.Options.
	Values                    []string
	APIServerFlags            []string
	NoMutatingAdmissionPolicy bool

	// AgentFlags and AggregatorFlags come after the usual ones.
	AgentFlags      []string
	AggregatorFlags []string
	// Progress, if set, hears of each step of the start.
	Progress func(step string)
}

// Testbed is a running cluster with Plinth.
type Testbed struct {
	*controlplane.ControlPlane
	// Aggregator is the first aggregator, to which the chart's webhooks point.
	Aggregator *Aggregator
	// Pods says how the pods of every node behave.
	Pods kubelet.Director

	options Options
	// ports outlast the control plane's, since the chart must name the aggregator's.
	ports process.Ports
	life  context.Context
	end   context.CancelFunc
	// errors takes what goes wrong in the background, where nobody waits for a result.
	errors *log.Logger

	// mu guards the rest.
	mu          sync.Mutex
	nodes       map[string]*Node
	aggregators []*Aggregator
	stoppers    []func()
}

// Start returns once the testbed is ready: the aggregator leads, every node is schedulable, and those
// that the TrustPolicy accepts are Trusted. The context bounds only the start.
func Start(ctx context.Context, options Options) (*Testbed, error) {
	if options.NoControllers && !options.NoAgents {
		return nil, errors.New("a testbed without controllers needs NoAgents: a DaemonSet makes the agents' pods")
	}
	if options.Progress == nil {
		options.Progress = func(string) {}
	}
	bed := &Testbed{options: options, nodes: map[string]*Node{}}
	bed.life, bed.end = context.WithCancel(context.WithoutCancel(ctx))
	bed.OnStop(bed.ports.Release)
	if err := bed.start(ctx); err != nil {
		if bed.ControlPlane != nil && ctx.Err() == nil {
			err = fmt.Errorf("%w%s", err, bed.RecentLogs())
		}
		bed.Stop()
		return nil, err
	}
	return bed, nil
}

func (bed *Testbed) start(ctx context.Context) (err error) {
	if bed.Aggregator, err = bed.newAggregator("aggregator"); err != nil {
		return err
	}
	bed.options.Progress("Starting the control plane and installing the chart")
	if err := bed.startControlPlane(ctx); err != nil {
		return err
	}
	if !bed.options.NoControllers {
		if err := bed.Apply(ctx, agentDaemonSet); err != nil {
			return err
		}
		bed.Pods.Hook(bed.followAgentPod)
	}
	go wait.UntilWithContext(bed.life, bed.renewTokens, time.Minute)
	if !bed.options.NoAgents {
		if err := bed.publishRoots(ctx); err != nil {
			return err
		}
	}
	enforcing := !bed.options.NoAgents && !bed.options.NoPolicy
	if enforcing {
		if err := bed.Client.Create(ctx, Policy()); err != nil {
			return fmt.Errorf("creating the TrustPolicy: %w", err)
		}
	}
	if !bed.options.NoAggregator {
		bed.options.Progress("Starting the aggregator")
		if err := bed.Aggregator.Start(ctx); err != nil {
			return err
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, spec := range bed.options.Nodes {
		bed.options.Progress("Booting " + spec.Name)
		group.Go(func() error {
			if _, err := bed.AddNode(ctx, spec); err != nil || !enforcing || bed.options.NoAggregator || !spec.meetsPolicy() {
				return err
			}
			_, err := bed.AwaitVerdict(ctx, spec.Name, v1alpha1.Trusted)
			return err
		})
	}
	return group.Wait()
}

// startControlPlane builds Plinth's programs meanwhile.
func (bed *Testbed) startControlPlane(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for program, unused := range map[checkout.Program]bool{checkout.Aggregator: bed.options.NoAggregator, checkout.Agent: bed.options.NoAgents} {
		if !unused {
			group.Go(func() error { _, err := program.Build(ctx); return err })
		}
	}
	group.Go(func() (err error) {
		bed.ControlPlane, err = controlplane.Start(ctx, controlplane.Options{
			Dir: bed.options.Dir, Controllers: !bed.options.NoControllers, Scheduler: !bed.options.NoControllers,
			APIServerFlags: bed.options.APIServerFlags, NoMutatingAdmissionPolicy: bed.options.NoMutatingAdmissionPolicy,
			Values: append([]string{bed.Aggregator.WebhookValues()}, bed.options.Values...),
		})
		if err != nil {
			return err
		}
		bed.OnStop(bed.ControlPlane.Stop)
		file, err := os.Create(bed.LogFile("testbed"))
		if err != nil {
			return err
		}
		bed.errors = log.New(file, "", log.Ltime|log.Lmicroseconds)
		bed.OnStop(func() { _ = file.Close() })
		return nil
	})
	return group.Wait()
}

// Context ends when Stop is called.
func (bed *Testbed) Context() context.Context { return bed.life }

// OnStop has Stop call stop before it ends anything that was there already.
func (bed *Testbed) OnStop(stop func()) {
	bed.mu.Lock()
	defer bed.mu.Unlock()
	bed.stoppers = append(bed.stoppers, stop)
}

// Stop ends everything.
func (bed *Testbed) Stop() {
	bed.end()
	bed.mu.Lock()
	stoppers := bed.stoppers
	bed.stoppers = nil
	bed.mu.Unlock()
	for _, stop := range slices.Backward(stoppers) {
		stop()
	}
}

// report logs a failure of background work, unless the testbed's own end caused it.
func (bed *Testbed) report(err error) {
	if err != nil && bed.life.Err() == nil {
		bed.errors.Print(err)
	}
}

// programs returns every agent and aggregator, running or not.
func (bed *Testbed) programs() []*Program {
	bed.mu.Lock()
	defer bed.mu.Unlock()
	var programs []*Program
	for _, aggregator := range bed.aggregators {
		programs = append(programs, &aggregator.Program)
	}
	for _, node := range bed.nodes {
		programs = append(programs, &node.Agent.Program)
	}
	return programs
}

func (bed *Testbed) renewTokens(ctx context.Context) {
	for _, program := range bed.programs() {
		bed.report(program.renewTokens(ctx))
	}
}
