package member

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/kube"
)

// joinedAnnotation, on a kubeconfig's Secret, says that Join made it, and holds the member's UID.
const joinedAnnotation = "plinth.dev/joined-cluster"

const pollInterval = 100 * time.Millisecond

// Fleet is a hub, as its admin reaches it.
type Fleet struct {
	Hub *kube.Cluster
	// Namespace is Plinth's own there.
	Namespace string
}

// Joining is a request to make a cluster a member.
type Joining struct {
	Name   string
	Labels map[string]string
	// Member reaches it as an admin. Those credentials are not kept.
	Member *kube.Cluster
	// Server, if set, is where the hub reaches it.
	Server string
	Rights Rights
	// Rotate replaces the account, which ends its old token.
	Rotate bool
}

func secretName(member string) string { return "plinth-member-" + member }

func (f Fleet) account(ctx context.Context, name string, member *kube.Cluster) (account, error) {
	hub, err := LoadHub(ctx, f.Hub.CoreV1(), f.Namespace)
	return account{member: member, identity: hub.Identity(name)}, err
}

// Join makes an account on the member and registers it with the hub. Joining again changes the rights.
// Whatever can be checked is checked before either cluster is changed.
func (f Fleet) Join(ctx context.Context, j Joining) error {
	j.Rights.Namespaces = slices.Compact(slices.Sorted(slices.Values(j.Rights.Namespaces)))
	object := &v1alpha1.MemberCluster{ObjectMeta: metav1.ObjectMeta{Name: j.Name, Labels: j.Labels}}
	object.Spec.Kubeconfig.Secret = secretName(j.Name)
	for _, namespace := range j.Rights.Namespaces {
		object.Spec.Namespaces = append(object.Spec.Namespaces, v1alpha1.NamespaceName(namespace))
	}
	secret, err := f.check(ctx, j, object)
	if err != nil {
		return err
	}
	a, err := f.account(ctx, j.Name, j.Member)
	if err != nil {
		return err
	}
	objects, err := a.objects(j.Rights)
	if err == nil && j.Rotate {
		err = a.sync(ctx, nil)
	}
	if err != nil {
		return err
	}
	token, err := a.grant(ctx, objects)
	if err != nil {
		return err
	}
	kubeconfig, err := j.kubeconfig(token)
	if err != nil {
		return err
	}
	secret.Data = map[string][]byte{v1alpha1.DefaultKubeconfigKey: kubeconfig}
	return f.register(ctx, object, secret)
}

// check returns the Secret that is to hold the kubeconfig.
func (f Fleet) check(ctx context.Context, j Joining, object *v1alpha1.MemberCluster) (*corev1.Secret, error) {
	if _, err := j.kubeconfig("token"); err != nil {
		return nil, err
	}
	clusters := kube.For[v1alpha1.MemberCluster](f.Hub)
	if _, err := clusters.DryRun(ctx, object); apierrors.IsAlreadyExists(err) {
		if existing, err := clusters.Get(ctx, j.Name); err != nil {
			return nil, err
		} else if existing.DeletionTimestamp != nil {
			return nil, fmt.Errorf("MemberCluster %s is being removed; finish that first with `plinth cluster remove %[1]s`", j.Name)
		}
	} else if err != nil {
		return nil, err
	}
	var uid string
	for _, name := range append([]string{metav1.NamespaceSystem}, j.Rights.Namespaces...) {
		namespace, err := j.Member.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return nil, fmt.Errorf("on the member: %w", err)
		}
		uid = cmp.Or(uid, string(namespace.UID))
	}
	secret, err := f.Hub.CoreV1().Secrets(f.Namespace).Get(ctx, secretName(j.Name), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: secretName(j.Name), Annotations: map[string]string{joinedAnnotation: uid}}}, nil
	case err != nil:
		return nil, fmt.Errorf("on the hub: %w", err)
	case secret.Annotations[joinedAnnotation] != uid:
		// The first cluster would keep its copies for good.
		return nil, fmt.Errorf("the name %s is taken: Secret %s/%s is for another cluster; choose another name, or run `plinth cluster remove %[1]s`",
			j.Name, f.Namespace, secret.Name)
	}
	return secret, nil
}

func (j Joining) kubeconfig(token string) ([]byte, error) {
	admin := rest.CopyConfig(j.Member.Config)
	if err := rest.LoadTLSFiles(admin); err != nil {
		return nil, fmt.Errorf("reading the member's CA: %w", err)
	}
	data, err := clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{j.Name: {
			Server: cmp.Or(j.Server, admin.Host), TLSServerName: admin.ServerName, CertificateAuthorityData: admin.CAData, InsecureSkipTLSVerify: admin.Insecure,
		}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{j.Name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{j.Name: {Cluster: j.Name, AuthInfo: j.Name}},
		CurrentContext: j.Name,
	})
	if err == nil {
		_, err = ParseKubeconfig(data)
	}
	if err != nil {
		return nil, fmt.Errorf("the hub would refuse the member's kubeconfig: %w", err)
	}
	return data, nil
}

func (f Fleet) register(ctx context.Context, object *v1alpha1.MemberCluster, secret *corev1.Secret) (err error) {
	if secrets := f.Hub.CoreV1().Secrets(f.Namespace); secret.ResourceVersion == "" {
		_, err = secrets.Create(ctx, secret, metav1.CreateOptions{})
	} else {
		_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
	}
	if err != nil {
		return fmt.Errorf("storing the kubeconfig on the hub: %w", err)
	}
	clusters := kube.For[v1alpha1.MemberCluster](f.Hub)
	if _, err = clusters.Create(ctx, object); apierrors.IsAlreadyExists(err) {
		var patch []byte
		if patch, err = json.Marshal(map[string]any{
			"metadata": metav1.ObjectMeta{Labels: object.Labels},
			"spec":     map[string]any{"namespaces": object.Spec.Namespaces, "kubeconfig": map[string]any{"secret": secret.Name, "key": nil}},
		}); err == nil {
			_, err = clusters.Patch(ctx, object.Name, patch)
		}
	}
	if err != nil {
		return fmt.Errorf("registering the member: %w", err)
	}
	return nil
}

// Await returns a MemberCluster, or nil if there is none, as soon as done likes it or else when patience ends.
func (f Fleet) Await(ctx context.Context, name string, patience time.Duration, done func(*v1alpha1.MemberCluster) bool) (object *v1alpha1.MemberCluster, err error) {
	end := time.Now().Add(patience)
	err = wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (_ bool, err error) {
		object, err = kube.For[v1alpha1.MemberCluster](f.Hub).Find(ctx, name)
		return object == nil || done(object) || time.Now().After(end), err
	})
	return object, err
}
