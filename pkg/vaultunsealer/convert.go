// Package vaultunsealer converts the Secrets of bakito's vault-unsealer into VaultUnseals. These name the
// Secrets where they are, so nothing secret is printed or copied.
package vaultunsealer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/shares"
	"plinth.dev/plinth/pkg/unseal"
)

// The labels that mark vault-unsealer's Secrets.
const (
	StatefulSetLabel = "vault-unsealer.bakito.net/stateful-set"
	ExternalLabel    = "vault-unsealer.bakito.net/external"
)

const (
	sourceAnnotation  = "vault-unsealer.bakito.net/external-source"
	targetsAnnotation = "vault-unsealer.bakito.net/external-targets"
	// defaultInterval is what vault-unsealer takes for a label that it cannot read.
	defaultInterval = 20 * time.Minute
)

// Options has what vault-unsealer's Secrets do not say about Vault's pods.
type Options struct {
	// TLS is new, since vault-unsealer verifies no pod.
	TLS v1alpha1.VaultTLS
	// Container and AddressVariable are its flags -container-name and -address-env-var-name.
	Container, AddressVariable string
}

// Convert returns the VaultUnseals, and a line for each thing that they do not carry over.
func Convert(secrets []corev1.Secret, options Options) (vaults []*v1alpha1.VaultUnseal, leftOut []string) {
	// Of two Secrets for one StatefulSet it uses the first that the API server lists.
	secrets = slices.SortedFunc(slices.Values(secrets), func(a, b corev1.Secret) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	for _, secret := range secrets {
		c := converter{secret: secret, data: unseal.Data{}, note: func(format string, args ...any) {
			leftOut = append(leftOut, fmt.Sprintf("Secret %s: %s", strings.TrimPrefix(secret.Namespace+"/"+secret.Name, "/"), fmt.Sprintf(format, args...)))
		}}
		maps.Copy(c.data, secret.Data)
		for key, value := range secret.StringData {
			c.data[key] = []byte(value)
		}
		add := func(name string, convert func(*v1alpha1.VaultUnsealSpec) error) {
			vault := &v1alpha1.VaultUnseal{
				TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "VaultUnseal"},
				ObjectMeta: metav1.ObjectMeta{Namespace: secret.Namespace, Name: name},
			}
			if len(name) > validation.LabelValueMaxLength || len(validation.IsDNS1123Subdomain(name)) > 0 {
				c.note("all of it: %q cannot name a VaultUnseal", name)
			} else if slices.ContainsFunc(vaults, func(v *v1alpha1.VaultUnseal) bool { return unseal.Owner(v) == unseal.Owner(vault) }) {
				c.note("all of it: an earlier Secret is for %s too", name)
			} else if err := convert(&vault.Spec); err != nil {
				c.note("all of it: %v", err)
			} else {
				vaults = append(vaults, vault)
			}
		}
		if set, ok := secret.Labels[StatefulSetLabel]; ok {
			add(set, func(spec *v1alpha1.VaultUnsealSpec) error { return c.pods(spec, set, options) })
		}
		if _, ok := secret.Labels[ExternalLabel]; ok {
			add(secret.Name, c.external)
		}
	}
	return vaults, leftOut
}

type converter struct {
	secret corev1.Secret
	data   unseal.Data
	note   func(format string, args ...any)
}

func (c converter) field(key string) string { return strings.TrimSpace(string(c.data[key])) }

func (c converter) pods(spec *v1alpha1.VaultUnsealSpec, set string, options Options) (err error) {
	spec.StatefulSet, spec.TLS = v1alpha1.VaultObjectName(set), options.TLS
	spec.Container, spec.AddressVariable = options.Container, options.AddressVariable
	if spec.Shares, err = c.shares(); err == nil && spec.TLS.CABundle == nil && !spec.TLS.Disabled {
		c.note("unverified TLS: pass --vault-ca-secret for a private CA, or --vault-plain-http if Vault has no certificate")
	}
	return err
}

func (c converter) external(spec *v1alpha1.VaultUnsealSpec) (err error) {
	if spec.Shares, err = c.shares(); err != nil {
		return err
	}
	var addresses []v1alpha1.VaultAddress
	for target := range strings.SplitSeq(c.secret.Annotations[targetsAnnotation], ";") {
		if address, err := parseAddress(target); err == nil && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		} else if err != nil && strings.TrimSpace(target) != "" {
			c.note("one of %s: %v", targetsAnnotation, err)
		}
	}
	if len(addresses) == 0 {
		return fmt.Errorf("the annotation %s has no address", targetsAnnotation)
	}
	spec.TLS.Disabled = !slices.ContainsFunc(addresses, func(a v1alpha1.VaultAddress) bool { return !isPlain(a) })
	spec.External = &v1alpha1.ExternalVault{Addresses: slices.DeleteFunc(addresses, func(a v1alpha1.VaultAddress) bool {
		if isPlain(a) != spec.TLS.Disabled {
			c.note("%s: plain HTTP beside HTTPS needs a VaultUnseal of its own", a)
		}
		return isPlain(a) != spec.TLS.Disabled
	})}
	interval, err := time.ParseDuration(c.secret.Labels[ExternalLabel])
	if err != nil {
		interval = defaultInterval
	}
	if interval >= 100*time.Millisecond && interval <= 24*time.Hour {
		spec.External.Interval = v1alpha1.Duration(interval.String())
	} else {
		c.note("the interval %s, which is not from 100ms to 24h", interval)
	}
	reached := slices.Clone(spec.External.Addresses)
	if kv := spec.Shares.KV; kv != nil {
		if kv.Address, err = parseAddress(c.secret.Annotations[sourceAnnotation]); err != nil {
			return fmt.Errorf("%s: %w", sourceAnnotation, err)
		}
		if reached = append(reached, kv.Address); isPlain(kv.Address) {
			kv.TLS = &v1alpha1.VaultTLS{Disabled: true}
		}
	}
	c.note("the right to reach %v: an admin sets ClusterConfig's vault.allowedAddresses and vault.externalNodes", reached)
	return nil
}

func isPlain(address v1alpha1.VaultAddress) bool {
	return strings.HasPrefix(string(address), "http://")
}

// parseAddress does not quote what it refuses, which may hold a password.
func parseAddress(text string) (v1alpha1.VaultAddress, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.Trim(u.Path, "/") != "" {
		return "", errors.New("it is not an address such as https://vault.example.com:8200")
	}
	return v1alpha1.VaultAddress(u.Scheme + "://" + u.Host), nil
}

// shares follows vault-unsealer's order: shares in the Secret, then a password, then a role.
func (c converter) shares() (v1alpha1.VaultShares, error) {
	name := v1alpha1.VaultObjectName(c.secret.Name)
	if slices.ContainsFunc(slices.Collect(maps.Keys(c.data)), func(key string) bool { return strings.HasPrefix(key, shares.FieldPrefix) }) {
		found, err := shares.ReadFields(c.data)
		if err != nil {
			return v1alpha1.VaultShares{}, err
		}
		for _, problem := range found.Problems {
			c.note("%s", problem)
		}
		if c.field("secretPath") != "" {
			c.note("secretPath, since the Secret has the shares itself")
		}
		return v1alpha1.VaultShares{Secret: &v1alpha1.SecretShares{Name: name}}, nil
	}
	kv := &v1alpha1.KVShares{Path: v1alpha1.VaultPath(strings.Trim(c.field("secretPath"), "/"))}
	switch mount := strings.Trim(c.field("mountPath"), "/"); {
	case kv.Path == "":
		return v1alpha1.VaultShares{}, errors.New("it has neither an unsealKey nor a secretPath")
	case c.field("username") != "" && c.field("password") != "":
		if kv.Userpass = (&v1alpha1.UserpassLogin{Secret: name}); mount != "" && mount != "userpass" {
			c.note("mountPath, which vault-unsealer ignores for a password: set shares.kv.userpass.mount if it is meant")
		}
	case c.field("role") != "":
		kv.Kubernetes = &v1alpha1.KubernetesLogin{Role: c.field("role"), Mount: v1alpha1.VaultPath(mount)}
		c.note("vault-unsealer's ServiceAccount: create one named %s in this namespace, and bind the role %s to it with the audience vault", unseal.ServiceAccount, kv.Kubernetes.Role)
	default:
		return v1alpha1.VaultShares{}, errors.New("it has a secretPath, and neither a username and password nor a role")
	}
	return v1alpha1.VaultShares{KV: kv}, nil
}
