package testbed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/checkout"
	"plinth.dev/plinth/pkg/wire"
)

// endpointKey names the aggregators' Lease and their ConfigMap.
var endpointKey = client.ObjectKey{Namespace: Namespace, Name: wire.EndpointName}

// Aggregator is one plinth-aggregator. Its name is its identity in the Lease.
type Aggregator struct {
	Program
	// AgentAddress is where agents dial it, and HTTPSAddress serves webhooks and trust reports.
	AgentAddress string
	HTTPSAddress string
}

func (bed *Testbed) newAggregator(name string) (*Aggregator, error) {
	a := &Aggregator{Program: Program{Name: name, bed: bed}}
	for _, address := range []*string{&a.MetricsAddress, &a.AgentAddress, &a.HTTPSAddress} {
		var err error
		if *address, err = bed.ports.Reserve(); err != nil {
			return nil, err
		}
	}
	bed.mu.Lock()
	defer bed.mu.Unlock()
	bed.aggregators = append(bed.aggregators, a)
	return a, nil
}

// AddAggregator starts a further aggregator. No Service follows the leader here: to move the webhooks
// to this one, give its WebhookValues to InstallChart.
func (bed *Testbed) AddAggregator(ctx context.Context, name string) (*Aggregator, error) {
	a, err := bed.newAggregator(name)
	if err != nil {
		return nil, err
	}
	return a, a.Start(ctx)
}

// WebhookValues returns the chart values that point the webhooks at this aggregator.
func (a *Aggregator) WebhookValues() string {
	return fmt.Sprintf("aggregator: {webhookURL: %q}", "https://"+a.HTTPSAddress)
}

// Start starts the aggregator, with the features and taints of the installed release. It returns once
// the aggregator leads, or is ready and stands by because the Lease names another.
func (a *Aggregator) Start(ctx context.Context) error {
	a.bed.OnStop(a.Kill)
	release := a.bed.Release()
	a.mu.Lock()
	err := a.start(ctx, checkout.Aggregator,
		identity{account: "plinth-aggregator", audiences: map[string][]string{apiTokenFile: nil}},
		slices.Concat([]string{
			"--identity", a.Name, "--agent-address", a.AgentAddress, "--https-address", a.HTTPSAddress, "--advertise-host", "127.0.0.1",
			"--unverified-taint", release.Taints.Unverified, "--untrusted-taint", release.Taints.Untrusted,
			"--features", strings.Join(release.EnabledFeatures(), ","),
		}, a.bed.options.AggregatorFlags))
	a.mu.Unlock()
	if err != nil {
		return err
	}
	return a.current().Await(ctx, func(ctx context.Context) error {
		if _, err := a.Get(ctx, "/readyz"); err != nil {
			return err
		}
		var lease coordinationv1.Lease
		if err := a.bed.Client.Get(ctx, endpointKey, &lease); err != nil {
			return err
		}
		if holder := ptr.Deref(lease.Spec.HolderIdentity, ""); holder != "" && holder != a.Name {
			return nil
		}
		return a.Leads(ctx)
	})
}

// Leads returns an error unless this is the active aggregator, and agents and the API server can tell.
func (a *Aggregator) Leads(ctx context.Context) error {
	if leader, err := a.Metric(ctx, "plinth_leader"); err != nil || leader != 1 {
		return cmp.Or(err, errors.New(a.Name+" does not lead"))
	}
	var endpoint corev1.ConfigMap
	if err := a.bed.Client.Get(ctx, endpointKey, &endpoint); err != nil || endpoint.Data[wire.EndpointAddress] != a.AgentAddress {
		return cmp.Or(err, errors.New(a.Name+" has not published its address"))
	}
	var webhooks admissionregistrationv1.ValidatingWebhookConfiguration
	err := a.bed.Client.Get(ctx, client.ObjectKey{Name: "plinth"}, &webhooks)
	for _, webhook := range webhooks.Webhooks {
		if len(webhook.ClientConfig.CABundle) == 0 {
			return fmt.Errorf("the webhook %s has no CA yet", webhook.Name)
		}
	}
	return client.IgnoreNotFound(err)
}
