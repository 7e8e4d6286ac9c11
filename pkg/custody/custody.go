// Package custody is what a Vault's owner does with its key shares: store them, wrap them to TPMs, and
// let them be used again after a seal.
package custody

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/shares"
	"plinth.dev/plinth/pkg/unseal"
)

// Confirm returns nil if the user agrees to what it says.
type Confirm func(format string, args ...any) error

// NewSecret returns a Secret with some data.
func NewSecret(namespace, name string, data unseal.Data) *corev1.Secret {
	return &corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Data: data,
	}
}

// Store puts shares in a Secret of the cluster's namespace, whose other keys stay. It asks before it
// overwrites a share that it was not given, which may be the only copy.
func Store(ctx context.Context, cluster *kube.Cluster, name string, set shares.Set, confirm Confirm) error {
	secret, err := findSecret(ctx, cluster, name)
	if err != nil {
		return err
	}
	replaced := maps.Clone(secret.Data)
	maps.DeleteFunc(replaced, func(key string, _ []byte) bool { return !strings.HasPrefix(key, shares.FieldPrefix) })
	if before, err := shares.ReadFields(replaced); len(replaced) > 0 && (err != nil || len(before.Problems)+len(before.Shares.Without(set)) > 0) {
		if err := confirm("The Secret %s/%s has other shares, which will be gone.", secret.Namespace, name); err != nil {
			return err
		}
	}
	for key := range replaced {
		delete(secret.Data, key)
	}
	maps.Copy(secret.Data, set.Fields())
	return saveSecret(ctx, cluster, secret)
}

// findSecret returns a Secret, or a new and empty one.
func findSecret(ctx context.Context, cluster *kube.Cluster, name string) (*corev1.Secret, error) {
	secret, err := cluster.CoreV1().Secrets(cluster.Namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		secret = NewSecret(cluster.Namespace, name, nil)
	} else if err != nil {
		return nil, err
	}
	if secret.Data == nil {
		secret.Data = unseal.Data{}
	}
	return secret, nil
}

// saveSecret fails if anyone has written the Secret since findSecret.
func saveSecret(ctx context.Context, cluster *kube.Cluster, secret *corev1.Secret) (err error) {
	if secrets := cluster.CoreV1().Secrets(secret.Namespace); secret.ResourceVersion == "" {
		_, err = secrets.Create(ctx, secret, metav1.CreateOptions{})
	} else {
		_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
	}
	if err != nil {
		return fmt.Errorf("writing the Secret %s/%s: %w", secret.Namespace, secret.Name, err)
	}
	return nil
}

func vaults(cluster *kube.Cluster) kube.Client[v1alpha1.VaultUnseal, *v1alpha1.VaultUnseal] {
	return kube.For[v1alpha1.VaultUnseal](cluster).In(cluster.Namespace)
}

// Get returns a VaultUnseal of the cluster's namespace.
func Get(ctx context.Context, cluster *kube.Cluster, name string) (*v1alpha1.VaultUnseal, error) {
	vault, err := vaults(cluster).Find(ctx, name)
	if vault == nil && err == nil {
		err = fmt.Errorf("there is no VaultUnseal %s in the namespace %s: see `kubectl get vaultunseals -A`, and pass -n", name, cluster.Namespace)
	}
	return vault, err
}

// annotate sets an annotation, or with nil removes it.
func annotate(ctx context.Context, cluster *kube.Cluster, name, key string, value *string) error {
	var patch struct {
		Metadata struct {
			Annotations map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.Annotations = map[string]*string{key: value}
	body, _ := json.Marshal(patch) // strings always encode
	_, err := vaults(cluster).Patch(ctx, name, body)
	return err
}

// Resume lifts the hold on one pod, or with no name on all, and returns those that were held.
func Resume(ctx context.Context, cluster *kube.Cluster, name, pod string) (held []string, err error) {
	vault, err := Get(ctx, cluster, name)
	if err != nil {
		return nil, err
	}
	if vault.Spec.Suspend {
		return nil, fmt.Errorf("the VaultUnseal %s is suspended, which is not a hold: set spec.suspend to false", name)
	}
	if pod != "" && (vault.Spec.External != nil || !slices.ContainsFunc(vault.Status.Servers, func(s v1alpha1.VaultServer) bool { return s.Name == pod })) {
		return nil, fmt.Errorf("the VaultUnseal %s has no pod %s", name, pod)
	}
	// The time keeps the number growing if the annotations were lost.
	number := time.Now().UnixMilli()
	for _, s := range vault.Status.Servers {
		number = max(number, s.SeenUnsealed.Resume+1, unseal.Resume(vault, s.Name)+1)
		if s.Reason == reason.HeldSealed && (pod == "" || s.Name == pod) {
			held = append(held, s.Name)
		}
	}
	return held, annotate(ctx, cluster, name, unseal.ResumeAnnotation(pod), new(strconv.FormatInt(number, 10)))
}

// objects reads from the API server, for pkg/unseal.
type objects struct {
	ctx     context.Context
	cluster *kube.Cluster
}

func (o objects) Secret(name string) (unseal.Data, error) {
	secret, err := findSecret(o.ctx, o.cluster, name)
	if err != nil {
		return nil, err
	} else if secret.ResourceVersion == "" {
		return nil, unseal.Missing("Secret", name)
	}
	return secret.Data, nil
}

func (o objects) ConfigMap(name string) (unseal.Data, error) {
	configMap, err := o.cluster.CoreV1().ConfigMaps(o.cluster.Namespace).Get(o.ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, unseal.Missing("ConfigMap", name)
	} else if err != nil {
		return nil, err
	}
	return unseal.ConfigMapData(configMap), nil
}
