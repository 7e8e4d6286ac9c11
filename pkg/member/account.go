package member

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/restmapper"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/wire"
)

// AccountNamespace holds the hubs' accounts on a member, apart from the member's own Plinth.
const AccountNamespace = "plinth-hubs"

// accountTimeout bounds the wait for a member's controllers.
const accountTimeout = time.Minute

// Rights is what a hub may do on a member, besides reading its trust summary.
type Rights struct {
	// Namespaces bounds the kinds that have namespaces. None means all.
	Namespaces []string
	// Push may be written and Pull only read. Each is a resource as kubectl names it: secrets,
	// deployments.apps, *.kubean.io, *.*.
	Push, Pull []string
}

// account is one hub's account on one member.
type account struct {
	member   *kube.Cluster
	identity string
}

// AccountName returns the name of the account that Join makes for an identity, and of its roles.
func AccountName(identity string) string { return "plinth-hub-" + identity }

func (a account) name() string { return AccountName(a.identity) }

// rules returns what rights come to in the whole cluster, and in each of its namespaces.
func (a account) rules(rights Rights) (everywhere, namespaced []rbacv1.PolicyRule, err error) {
	everywhere = []rbacv1.PolicyRule{
		{APIGroups: []string{v1alpha1.GroupVersion.Group}, Resources: []string{"clusterconfigs"}, ResourceNames: []string{v1alpha1.ClusterConfigName}, Verbs: []string{"get", "watch"}},
		{APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, ResourceNames: []string{wire.EndpointName}, Verbs: []string{"get"}},
	}
	mapper := restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(a.member.Discovery()))
	for i, given := range slices.Concat(rights.Push, rights.Pull) {
		resource, scoped, err := resolve(mapper, given)
		if err != nil {
			return nil, nil, err
		}
		rule := rbacv1.PolicyRule{APIGroups: []string{resource.Group}, Resources: []string{resource.Resource}, Verbs: []string{"get", "list", "watch"}}
		if i < len(rights.Push) {
			rule.Verbs = append(rule.Verbs, "create", "patch", "delete")
		}
		if scoped && len(rights.Namespaces) > 0 {
			namespaced = append(namespaced, rule)
		} else {
			everywhere = append(everywhere, rule)
		}
	}
	return everywhere, namespaced, nil
}

// resolve takes a resource that the member does not serve yet for one with namespaces, which grants less.
func resolve(mapper meta.RESTMapper, given string) (resource schema.GroupResource, namespaced bool, err error) {
	resource = schema.ParseGroupResource(strings.ToLower(given))
	kind, err := mapper.KindFor(resource.WithVersion(""))
	if meta.IsNoMatchError(err) && resource.Group != "" {
		return resource, true, nil
	} else if meta.IsNoMatchError(err) {
		return resource, false, fmt.Errorf("the member has no resource %q; name it as `kubectl api-resources -o name` does", given)
	} else if err != nil {
		return resource, false, fmt.Errorf("looking up %q on the member: %w", given, err)
	}
	mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return resource, false, fmt.Errorf("looking up %q on the member: %w", given, err)
	}
	return mapping.Resource.GroupResource(), mapping.Scope.Name() == meta.RESTScopeNameNamespace, nil
}

func (a account) objects(rights Rights) ([]runtime.Object, error) {
	everywhere, namespaced, err := a.rules(rights)
	if err != nil {
		return nil, err
	}
	in := func(namespace string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: namespace, Name: a.name()}
	}
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: AccountNamespace, Name: a.name()}}
	token := &corev1.Secret{ObjectMeta: in(AccountNamespace), Type: corev1.SecretTypeServiceAccountToken}
	token.Annotations = map[string]string{corev1.ServiceAccountNameKey: a.name()}
	objects := []runtime.Object{
		&corev1.ServiceAccount{ObjectMeta: in(AccountNamespace), AutomountServiceAccountToken: new(false)}, token,
		&rbacv1.ClusterRole{ObjectMeta: in(""), Rules: everywhere},
		&rbacv1.ClusterRoleBinding{ObjectMeta: in(""), Subjects: subjects, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: a.name()}},
	}
	for _, namespace := range rights.Namespaces {
		objects = append(objects, &rbacv1.Role{ObjectMeta: in(namespace), Rules: namespaced},
			&rbacv1.RoleBinding{ObjectMeta: in(namespace), Subjects: subjects, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: a.name()}})
	}
	return objects, nil
}

// grant makes the account have just these rights, and returns its token.
func (a account) grant(ctx context.Context, objects []runtime.Object) (token string, err error) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: AccountNamespace}}
	if _, err := a.member.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return "", fmt.Errorf("creating namespace %s on the member: %w", AccountNamespace, err)
	}
	if err := a.sync(ctx, objects); err != nil {
		return "", err
	}
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, accountTimeout, true, func(ctx context.Context) (bool, error) {
		secret, err := a.member.CoreV1().Secrets(AccountNamespace).Get(ctx, a.name(), metav1.GetOptions{})
		if err == nil {
			token = string(secret.Data[corev1.ServiceAccountTokenKey])
		}
		return token != "", err
	})
	if err != nil {
		return "", fmt.Errorf("waiting for the member's kube-controller-manager to put a token in Secret %s/%s: %w", AccountNamespace, a.name(), err)
	}
	return token, nil
}

// sync makes the member hold these objects for the account, and no others.
func (a account) sync(ctx context.Context, objects []runtime.Object) error {
	ctx, cancel := context.WithTimeout(ctx, accountTimeout)
	defer cancel()
	cluster, err := apply.Connect(ctx, a.member.Config, apply.Options{Identity: a.identity})
	if err != nil {
		return err
	}
	owner := apply.Owner{Kind: "Account", Name: a.name()}
	set := apply.Set{Scope: apply.Scope{Owner: owner}, Recorded: []v1alpha1.AppliedKind{{Kind: "Secret"}, {Kind: "ServiceAccount"}}}
	for _, kind := range []string{"ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"} {
		set.Recorded = append(set.Recorded, v1alpha1.AppliedKind{Group: rbacv1.GroupName, Kind: kind})
	}
	for _, typed := range objects {
		source := &unstructured.Unstructured{}
		if err := scheme.Scheme.Convert(typed, source, nil); err != nil {
			return err
		}
		// A token whose account is missing is deleted, and a binding needs its role.
		handling := apply.Handling{}
		if source.GetKind() == "Secret" || strings.HasSuffix(source.GetKind(), "Binding") {
			handling.Stage = 1
		}
		object, err := apply.NewObject(owner, source, handling)
		if err != nil {
			return err
		}
		set.Objects = append(set.Objects, object)
	}
	if err := wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		result := cluster.Sync(ctx, set)
		return result.Settled(), result.Err()
	}); err != nil {
		return fmt.Errorf("changing the account %s on the member: %w", a.name(), err)
	}
	return nil
}
