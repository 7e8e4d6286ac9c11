package preflight

import (
	"context"
	"errors"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"plinth.dev/plinth/pkg/marks"
)

const (
	// webhookName names both of the chart's webhook configurations.
	webhookName = "plinth"
	taintPolicy = "plinth-taint-new-nodes"
	reinstall   = "Upgrade or reinstall the chart, which puts it back."
)

// guards are the chart's validating policies, with what each prevents.
var guards = []struct{ name, risk string }{
	{"plinth-agent-own-node", "any agent can change any Node"},
	{"plinth-trust-labels", "whoever can label Nodes can mark them trusted"},
}

var notInstalled = found(Skip, "", "Plinth is not installed yet")

func (t *target) admissionPolicies(ctx context.Context) ([]Finding, error) {
	if !t.installed {
		return notInstalled, nil
	}
	var findings []Finding
	for _, guard := range guards {
		fault, err := t.guardFault(ctx, guard.name)
		if err != nil {
			return findings, err
		} else if fault != "" {
			findings = append(findings, found(Fail, reinstall, "%s %s, so %s", guard.name, fault, guard.risk)...)
		}
	}
	if findings == nil {
		return found(Pass, "", "%s and %s deny", guards[0].name, guards[1].name), nil
	}
	return findings, nil
}

// guardFault says why a validating policy has no effect, or returns "".
func (t *target) guardFault(ctx context.Context, name string) (string, error) {
	api := t.AdmissionregistrationV1()
	policy, err := api.ValidatingAdmissionPolicies().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "is missing", nil
	} else if err != nil {
		return "", err
	}
	binding, err := api.ValidatingAdmissionPolicyBindings().Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return "has no binding", nil
	case err != nil:
		return "", err
	case binding.Spec.PolicyName != name || !slices.Contains(binding.Spec.ValidationActions, admissionv1.Deny):
		return "has a binding that does not deny", nil
	case binding.Spec.MatchResources != nil:
		return "has a binding that narrows it", nil
	case ptr.Deref(policy.Spec.FailurePolicy, admissionv1.Fail) != admissionv1.Fail:
		return "fails open", nil
	}
	return "", nil
}

func (t *target) newNodes(ctx context.Context) ([]Finding, error) {
	const gap = "only a webhook taints new nodes, and it fails open: a node that joins while the aggregator is down takes pods before it is verified"
	taint := t.taints.UnverifiedTaint()
	closeGap := "Start each kubelet with --register-with-taints=" + taint.ToString()
	api, err := t.mutatingPolicyAPI()
	switch {
	case err != nil:
		return nil, err
	case api == "":
		return found(Warn, closeGap, "the cluster does not serve MutatingAdmissionPolicy, so "+gap), nil
	case !t.installed:
		return found(Pass, "", "the cluster serves MutatingAdmissionPolicy, which the chart will use"), nil
	}
	for _, resource := range []string{"mutatingadmissionpolicies", "mutatingadmissionpolicybindings"} {
		err := t.Discovery().RESTClient().Get().AbsPath("/apis", api, resource, taintPolicy).Do(ctx).Error()
		if apierrors.IsNotFound(err) {
			return found(Warn, reinstall+"\n"+closeGap, "MutatingAdmissionPolicy %s or its binding is missing, so "+gap, taintPolicy), nil
		} else if err != nil {
			return nil, err
		}
	}
	return found(Pass, "", "MutatingAdmissionPolicy %s taints them, even while the aggregator is down", taintPolicy), nil
}

// mutatingPolicyAPI returns the group and version that the chart would use, or "".
func (t *target) mutatingPolicyAPI() (string, error) {
	for _, version := range []string{"v1", "v1beta1"} {
		api := admissionv1.GroupName + "/" + version
		served, err := t.Discovery().ServerResourcesForGroupVersion(api)
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return "", err
		}
		if slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Kind == "MutatingAdmissionPolicy" }) {
			return api, nil
		}
	}
	return "", nil
}

func (t *target) webhooks(ctx context.Context) ([]Finding, error) {
	if !t.installed {
		return notInstalled, nil
	}
	var findings []Finding
	fail := func(fix, format string, args ...any) {
		findings = append(findings, found(Fail, fix, format, args...)...)
	}
	var clients []admissionv1.WebhookClientConfig

	validating, validatingErr := t.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(ctx, webhookName, metav1.GetOptions{})
	if apierrors.IsNotFound(validatingErr) {
		fail(reinstall, "ValidatingWebhookConfiguration %s is missing, so the label %s holds no pod back", webhookName, marks.RequireTrusted)
		validatingErr = nil
	} else if validatingErr == nil {
		for _, hook := range validating.Webhooks {
			clients = append(clients, hook.ClientConfig)
			if ptr.Deref(hook.FailurePolicy, admissionv1.Fail) != admissionv1.Fail {
				fail(reinstall, "webhook %s fails open, so it holds nothing back while the aggregator is down", hook.Name)
			}
		}
	}
	mutating, mutatingErr := t.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(ctx, webhookName, metav1.GetOptions{})
	if apierrors.IsNotFound(mutatingErr) {
		fail(reinstall, "MutatingWebhookConfiguration %s is missing", webhookName)
		mutatingErr = nil
	} else if mutatingErr == nil {
		for _, hook := range mutating.Webhooks {
			clients = append(clients, hook.ClientConfig)
		}
	}
	if slices.ContainsFunc(clients, func(c admissionv1.WebhookClientConfig) bool { return len(c.CABundle) == 0 }) {
		fail("The aggregator fills it in when it starts: see `plinth status`.", "a webhook has no caBundle, so the API server cannot call it")
	}
	if err := errors.Join(validatingErr, mutatingErr); err != nil || findings != nil {
		return findings, err
	}
	return found(Pass, "", "both configurations named %s are in place", webhookName), nil
}
