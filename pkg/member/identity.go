package member

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

const hubConfigMap, hubKey = "plinth-hub", "id"

var hubPattern = regexp.MustCompile(`^[0-9a-f]{10}$`)

// Hub tells one hub from the others that write to a member.
type Hub string

// LoadHub returns a hub's ID, from a ConfigMap in Plinth's namespace, so that a hub which is restored into
// a new cluster keeps its copies. The first call makes it from the cluster's own UID, so that a reinstall
// keeps them too.
func LoadHub(ctx context.Context, core typedcorev1.CoreV1Interface, namespace string) (Hub, error) {
	stored, err := core.ConfigMaps(namespace).Get(ctx, hubConfigMap, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		var system *corev1.Namespace
		if system, err = core.Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{}); err == nil {
			stored = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: hubConfigMap}, Data: map[string]string{hubKey: digest(string(system.UID), 10)}}
			if _, err = core.ConfigMaps(namespace).Create(ctx, stored, metav1.CreateOptions{}); apierrors.IsAlreadyExists(err) {
				stored, err = core.ConfigMaps(namespace).Get(ctx, hubConfigMap, metav1.GetOptions{})
			}
		}
	}
	if err != nil {
		return "", fmt.Errorf("reading the hub's ID from ConfigMap %s/%s: %w", namespace, hubConfigMap, err)
	}
	if !hubPattern.MatchString(stored.Data[hubKey]) {
		return "", fmt.Errorf("key %s of ConfigMap %s/%s must hold ten hex digits; restore it, or delete the ConfigMap", hubKey, namespace, hubConfigMap)
	}
	return Hub(stored.Data[hubKey]), nil
}

// Identity is the one under which the hub writes to a member, and writes what it pulls from there. Each
// member has its own, so that none can replace another's objects on the hub.
func (h Hub) Identity(member string) string { return string(h) + "-" + digest(member, 9) }

func digest(s string, digits int) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:])[:digits]
}
