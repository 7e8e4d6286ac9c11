package controlplane

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/process"
)

// The canaries act on one PodTemplate, named NAME, which is never stored.
const (
	canaryMatch = `
metadata: {name: NAME}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [podtemplates], resourceNames: [NAME]}]`

	validatingCanary = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy` + canaryMatch + `
  validations: [{expression: "false", messageExpression: "'canary: ' + object.metadata.?labels.?mutated.orValue('no')"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: NAME}
spec: {policyName: NAME, validationActions: [Deny]}
`
	mutatingCanary = `---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy` + canaryMatch + `
  reinvocationPolicy: Never
  mutations:
  - patchType: ApplyConfiguration
    applyConfiguration: {expression: "Object{metadata: Object.metadata{labels: {'mutated': 'yes'}}}"}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: NAME}
spec: {policyName: NAME}
`
)

// AwaitAdmission returns once every admission policy that has been stored is in effect. The API server
// loads policies in the order of their writes, about once a second, and does not say when. So this
// writes policies of its own, and waits until they act.
func (cp *ControlPlane) AwaitAdmission(ctx context.Context) error {
	name := "testbed-canary-" + rand.String(8)
	canaries, want := validatingCanary, "canary: no"
	if !cp.options.NoMutatingAdmissionPolicy {
		canaries, want = validatingCanary+mutatingCanary, "canary: yes"
	}
	canaries = strings.ReplaceAll(canaries, "NAME", name)
	if err := cp.Apply(ctx, canaries); err != nil {
		return err
	}
	err := process.Poll(ctx, "admission policies to take effect", func(ctx context.Context) error {
		err := cp.Client.Create(ctx, &corev1.PodTemplate{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name},
			Template:   corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "none", Image: "none"}}}},
		}, client.DryRunAll)
		if err == nil {
			return errors.New("the canary was admitted")
		}
		if !strings.Contains(err.Error(), want) {
			return fmt.Errorf("the canary was not refused as expected: %w", err)
		}
		return nil
	})
	return errors.Join(err, cp.Delete(ctx, canaries))
}
