package applier_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
)

func TestOneWritePerChangeAndNoneOtherwise(t *testing.T) {
	inBothModes(t, func(t *testing.T, f *fixture, how apply.Handling) {
		create, update := "PATCH a", "PATCH a"
		if how.Whole {
			create, update = "POST configmaps", "PUT a"
		}
		first := f.object(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {old: x}}, data: {k: "1", old: x}}`, how)
		f.settle(first)
		f.sent("record ConfigMap", create)
		f.settle(first)
		f.restart()
		f.settle(first)
		f.sent()

		f.seen(configMap("a", ""), f.edit(configMap("a", ""), `{metadata: {labels: {theirs: x}, finalizers: [example.com/theirs]}}`))
		f.settle(first)
		f.sent()

		f.settle(f.object(configMap("a", `k: "2"`), how))
		f.sent(update)
		equal(t, "data", f.data("a"), map[string]string{"k": "2"})
		live := f.live(configMap("a", ""))
		equal(t, "labels", live.GetLabels(), map[string]string{"theirs": "x", apply.Label: apply.Local})
		equal(t, "finalizers", live.GetFinalizers(), []string{"example.com/theirs"})
	})
}

const deployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, creationTimestamp: null}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}, creationTimestamp: null}
    spec:
      hostNetwork: false
      volumes: []
      tolerations: [{operator: Exists}]
      containers:
      - {name: web, image: web, ports: [{containerPort: 80}], securityContext: {}, resources: {limits: {cpu: "0.5"}}}`

func TestDefaultsAndOthersFieldsAreNotDrift(t *testing.T) {
	f := newFixture(t, apply.Options{})
	objects := []*apply.Object{
		f.object(deployment, apply.Handling{}),
		f.object(`{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}`, apply.Handling{}),
		f.object(`{apiVersion: v1, kind: Secret, metadata: {name: web}, stringData: {k: v}}`, apply.Handling{}),
		f.object(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NS}, rules: []}`, apply.Handling{}),
	}
	f.settle(objects...)
	f.drain()
	f.edit(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NS}}`, `{rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}`)
	f.seen(deployment, f.edit(deployment, `{spec: {replicas: 5}}`))
	f.settle(objects...)
	f.restart()
	f.settle(objects...)
	f.sent()

	for _, patch := range []string{
		`{spec: {template: {spec: {tolerations: [{operator: Exists, key: added}]}}}}`,
		`{spec: {template: {spec: {containers: [{name: web, image: other, ports: [{containerPort: 80}], securityContext: {}, resources: {limits: {cpu: 500m}}}]}}}}`,
		`{spec: {template: {spec: {containers: [{name: web, image: web, securityContext: {}, resources: {limits: {cpu: 500m}}}]}}}}`,
	} {
		f.edit(deployment, patch)
		f.restart()
		f.settle(objects...)
		f.sent("PATCH web")
	}
	replicas, _, _ := unstructured.NestedInt64(f.live(deployment).Object, "spec", "replicas")
	equal(t, "the replicas that another set", replicas, 5)
}

func TestAddedFieldsAreDriftOnlyInAWholeObject(t *testing.T) {
	inBothModes(t, func(t *testing.T, f *fixture, how apply.Handling) {
		object := f.object(configMap("a", "k: v"), how)
		f.settle(object)
		f.edit(configMap("a", ""), `{data: {k: changed, added: x}}`)
		f.until(apply.Repaired, object)
		want := map[string]string{"k": "v"}
		if !how.Whole {
			want["added"] = "x"
		}
		equal(t, "data", f.data("a"), want)

		f.seen(configMap("a", ""), f.edit(configMap("a", ""), `{data: {more: x}}`))
		f.settle(object)
		equal(t, "an added key stays", f.data("a")["more"] == "x", !how.Whole)
	})
}

func TestWhatTheServerRewritesIsNotWrittenAgain(t *testing.T) {
	f := newFixture(t, apply.Options{})
	const secret = `{apiVersion: v1, kind: Secret, metadata: {name: untyped}, stringData: {k: v}}`
	object := f.object(secret, apply.Handling{Whole: true})
	f.settle(object)
	f.drain()
	f.seen(secret, f.edit(secret, `{metadata: {labels: {a: b}}}`))
	f.settle(object)
	f.sent()
}

func TestNothingIsWrittenBeforeItsKindIsRecorded(t *testing.T) {
	f := newFixture(t, apply.Options{})
	refusal := errors.New("no record")
	f.base.Record = func(context.Context, []v1alpha1.AppliedKind) error { return refusal }
	if err := f.sync(f.object(configMap("a", ""), apply.Handling{})).Err(); !errors.Is(err, refusal) {
		t.Errorf("got %v, want the failure to record", err)
	}
	f.sent()
}

const (
	widgets = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.NS.example}
spec:
  group: NS.example
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`
	widget = `{apiVersion: NS.example/v1, kind: Widget, metadata: {name: w}, spec: {size: 1}}`
)

func TestAKindIsUsedOnceItIsServedAndItsDefinitionIsKept(t *testing.T) {
	f := newFixture(t, apply.Options{})
	instance := f.object(widget, apply.Handling{Stage: 1})
	if err := f.sync(instance).Err(); !errors.Is(err, apply.ErrNotServed) {
		t.Fatalf("got %v, want ErrNotServed", err)
	}
	definition := f.object(widgets, apply.Handling{Keep: true})
	f.settle(definition, instance)
	f.restart()
	f.settle()
	equal(t, "the instance exists", f.exists(widget), false)
	equal(t, "the definition exists", f.exists(widgets), true)
	equal(t, "kinds on record", len(f.recorded), 0)

	f.settle(definition, instance)
	must(t, cp.Client.Delete(t.Context(), f.live(widgets)))
	f.settle()
}

func TestAFailureHoldsBackOnlyWhatNeedsIt(t *testing.T) {
	f := newFixture(t, apply.Options{})
	f.base.Independent = true
	f.settle(f.object(configMap("old", ""), apply.Handling{}))
	bad := f.object(configMap("bad", `"no spaces": x`), apply.Handling{})
	result := f.sync(bad,
		f.object(configMap("needy", ""), apply.Handling{Stage: 1, Needs: []apply.Ref{bad.Ref()}}),
		f.object(configMap("free", ""), apply.Handling{Stage: 1}))
	if len(result.Failures) != 1 || result.Failures[0].Ref != bad.Ref() {
		t.Errorf("failures: %v", result.Failures)
	}
	for name, want := range map[string]bool{"needy": false, "free": true, "old": false} {
		equal(t, name+" exists", f.exists(configMap(name, "")), want)
	}
}

func TestRecreateOnlyWhatWouldBeValid(t *testing.T) {
	inBothModes(t, func(t *testing.T, f *fixture, how apply.Handling) {
		frozen := func(data string) *apply.Object {
			return f.object(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, immutable: true, data: {`+data+`}}`, how)
		}
		f.settle(frozen("k: one"))
		equal(t, "refused without Recreate", apierrors.IsInvalid(f.sync(frozen("k: two")).Err()), true)
		how.Recreate = true
		equal(t, "refused when invalid", apierrors.IsInvalid(f.sync(frozen(`"a b": two`)).Err()), true)
		equal(t, "data", f.data("a")["k"], "one")
		f.settle(frozen("k: two"))
		equal(t, "data", f.data("a")["k"], "two")
	})
}

func TestErrorsDoNotQuoteASecret(t *testing.T) {
	inBothModes(t, func(t *testing.T, f *fixture, how apply.Handling) {
		err := f.sync(f.object(`{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {pin: 987654321}}`, how)).Err()
		if err == nil || strings.Contains(err.Error(), "987654321") {
			t.Errorf("got %v, want a refusal without the value", err)
		}
	})
}

func TestErrorsDoNotRepeatWhatAdmissionSaysOfASecret(t *testing.T) {
	f := newFixture(t, apply.Options{})
	secret := func(pin string) *apply.Object {
		return f.object(`{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {pin: `+pin+`}}`, apply.Handling{})
	}
	f.settle(secret("hush"))
	f.admin(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: NS}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE, DELETE], resources: [secrets]}]}
  validations: [{expression: "request.namespace != 'NS'", reason: Forbidden, messageExpression: "'it was ' + string(oldObject.data.pin)"}]
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: NS}, spec: {policyName: NS, validationActions: [Deny]}}`)
	eventually(t, "the policy", func() error {
		if err := f.cluster.Diff(t.Context(), f.set()).Err(); !apierrors.IsForbidden(err) {
			return fmt.Errorf("got %w", err)
		}
		return nil
	})
	for _, err := range []error{f.sync(secret("next")).Err(), f.sync().Err()} {
		if !apierrors.IsForbidden(err) || strings.Contains(err.Error(), "hush") || !strings.Contains(err.Error(), "Policy '"+f.ns) {
			t.Errorf("got %v, want the policy's name without the value", err)
		}
	}
}

func TestWritesAsAServiceAccount(t *testing.T) {
	f := newFixture(t, apply.Options{})
	f.admin(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: NS}, rules: [{apiGroups: [""], resources: [configmaps], verbs: ["*"]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: r, namespace: NS},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: r}, subjects: [{kind: ServiceAccount, name: installer, namespace: NS}]}`)
	f.base.As = "system:serviceaccount:" + f.ns + ":installer"
	allowed := f.object(configMap("a", ""), apply.Handling{})
	f.settle(allowed)
	err := f.sync(allowed, f.object(`{apiVersion: v1, kind: Secret, metadata: {name: a}}`, apply.Handling{})).Err()
	equal(t, "a Secret is forbidden", apierrors.IsForbidden(err), true)
	f.base.As += "-2"
	equal(t, "pruning as another is forbidden", apierrors.IsForbidden(f.sync().Err()), true)
}

func TestPerNamespaceNeedsNoClusterWideRights(t *testing.T) {
	f := newFixture(t, apply.Options{})
	f.admin(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: r, namespace: NS},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: User, name: NS}]}`)
	config, err := cp.UserConfig(f.ns)
	must(t, err)
	f.cluster, err = apply.Connect(t.Context(), config, apply.Options{PerNamespace: true})
	must(t, err)
	f.settle(f.object(configMap("a", ""), apply.Handling{}))
	f.cluster, err = apply.Connect(t.Context(), config, apply.Options{PerNamespace: true})
	must(t, err)
	f.settle()
	equal(t, "it exists", f.exists(configMap("a", "")), false)
}

func TestDiffStoresNothing(t *testing.T) {
	f := newFixture(t, apply.Options{})
	same := f.object(configMap("same", "k: v"), apply.Handling{})
	f.settle(same, f.object(configMap("edited", "k: v"), apply.Handling{}), f.object(configMap("dropped", ""), apply.Handling{}))
	f.restart()
	since := cp.Revision()
	result := f.cluster.Diff(t.Context(), f.set(same,
		f.object(configMap("edited", "k: w"), apply.Handling{}), f.object(widgets, apply.Handling{}), f.object(widget, apply.Handling{Stage: 1}),
		f.object(`{apiVersion: v1, kind: Namespace, metadata: {name: NS-new}}`, apply.Handling{}),
		f.object(`{apiVersion: v1, kind: Secret, metadata: {name: inside, namespace: NS-new}}`, apply.Handling{Stage: 1})))
	must(t, result.Err())
	got := map[string]apply.Action{}
	for _, change := range result.Changes {
		got[strings.ReplaceAll(change.Ref.Name, f.ns, "NS")] = change.Action
	}
	equal(t, "changes", got, map[string]apply.Action{
		"edited": apply.Updated, "dropped": apply.Deleted,
		"widgets.NS.example": apply.Created, "w": apply.Created, "NS-new": apply.Created, "inside": apply.Created,
	})
	writes, err := cp.WritesSince(t.Context(), since)
	must(t, err)
	if strings.Contains(fmt.Sprint(writes), f.ns) {
		t.Errorf("a diff stored %v", writes)
	}
}

func TestAFightIsNotKeptUp(t *testing.T) {
	f := newFixture(t, apply.Options{})
	object := f.object(configMap("a", "k: v"), apply.Handling{Whole: true})
	f.settle(object)
	for round := 0; !errors.Is(f.sync(object).Err(), apply.ErrContested); round++ {
		if round > 2000 {
			t.Fatal("it keeps repairing")
		}
		f.edit(configMap("a", ""), `{data: {k: mine}}`)
	}
	f.settle(f.object(configMap("a", "k: edited"), apply.Handling{Whole: true}))
}

func TestNothingIsSentWithoutPermission(t *testing.T) {
	f := newFixture(t, apply.Options{})
	shut := errors.New("the gate has shut")
	f.base.Permit = func() error { return shut }
	equal(t, "refused", errors.Is(f.sync(f.object(configMap("a", ""), apply.Handling{})).Err(), shut), true)
	f.sent("record ConfigMap")
}

func TestAWatchHoldsNoMoreThanItsBound(t *testing.T) {
	f := newFixture(t, apply.Options{Identity: "bounded", MaxBytes: 16 << 10})
	object := f.object(configMap("a", ""), apply.Handling{})
	f.settle(object)
	const flood = `{apiVersion: v1, kind: ConfigMap, metadata: {name: flood, namespace: NS, labels: {` + apply.Label + `: bounded}}, data: {k: %s}}`
	f.admin(fmt.Sprintf(flood, strings.Repeat("x", 32<<10)))
	eventually(t, "the refusal", func() error {
		if err := f.sync(object).Err(); !errors.Is(err, apply.ErrTooMuch) {
			return fmt.Errorf("got %w", err)
		}
		return nil
	})
	equal(t, "objects in memory", len(f.cluster.Objects(object.Ref().GroupKind)), 0)
	f.admin(fmt.Sprintf(flood, "x"))
	f.settle(object)
}
