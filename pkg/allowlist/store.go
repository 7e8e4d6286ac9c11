package allowlist

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Client reads and writes the ConfigMaps of one namespace.
type Client interface {
	Get(context.Context, string, metav1.GetOptions) (*corev1.ConfigMap, error)
	List(context.Context, metav1.ListOptions) (*corev1.ConfigMapList, error)
	Create(context.Context, *corev1.ConfigMap, metav1.CreateOptions) (*corev1.ConfigMap, error)
	Update(context.Context, *corev1.ConfigMap, metav1.UpdateOptions) (*corev1.ConfigMap, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
}

// Store makes a cluster hold what ConfigMaps returned: it creates the new parts, switches the index,
// and only then deletes the parts that are left over. Stopped at any point, it leaves a whole list.
func Store(ctx context.Context, client Client, configMaps []*corev1.ConfigMap) error {
	parts, index := configMaps[:len(configMaps)-1], configMaps[len(configMaps)-1]
	existing, err := client.List(ctx, metav1.ListOptions{LabelSelector: Label + "=" + index.Name})
	if err != nil {
		return fmt.Errorf("reading the list %s: %w", index.Name, err)
	}
	stored := map[string]*corev1.ConfigMap{}
	for i := range existing.Items {
		stored[existing.Items[i].Name] = &existing.Items[i]
	}
	old := stored[index.Name]
	if old == nil {
		if _, err := client.Get(ctx, index.Name, metav1.GetOptions{}); err == nil {
			return fmt.Errorf("ConfigMap %s was not made by this command: choose another name, or label it %s=%[1]s to have it replaced", index.Name, Label)
		} else if !apierrors.IsNotFound(err) {
			return fmt.Errorf("reading ConfigMap %s: %w", index.Name, err)
		}
	}

	for _, part := range parts {
		if stored[part.Name] == nil {
			if _, err := client.Create(ctx, part, metav1.CreateOptions{}); err != nil {
				return fmt.Errorf("creating ConfigMap %s: %w", part.Name, err)
			}
		}
		delete(stored, part.Name)
	}
	if old == nil {
		_, err = client.Create(ctx, index, metav1.CreateOptions{})
	} else {
		old.Data, old.BinaryData = index.Data, nil
		_, err = client.Update(ctx, old, metav1.UpdateOptions{})
	}
	if err != nil {
		return fmt.Errorf("writing ConfigMap %s: %w", index.Name, err)
	}
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		if !IsPart(index.Name, name) {
			continue
		}
		if err := client.Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("the list is stored, but deleting its old part %s: %w", name, err)
		}
	}
	return nil
}
