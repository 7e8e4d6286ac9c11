package unseal

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/ekcert"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/shares"
	"plinth.dev/plinth/pkg/wire"
	"plinth.dev/plinth/pkg/wrap"
)

// Data is what a Secret or a ConfigMap holds.
type Data = map[string][]byte

// Objects reads from one VaultUnseal's namespace. An object that is not there is a Missing error.
type Objects interface {
	Secret(name string) (Data, error)
	ConfigMap(name string) (Data, error)
}

// Missing says that there is no such object.
func Missing(kind, name string) error {
	return reason.Errorf(reason.ObjectMissing, "there is no %s %s in this namespace", kind, name)
}

// ConfigMapData returns both kinds of a ConfigMap's data.
func ConfigMapData(configMap *corev1.ConfigMap) Data {
	data := Data{}
	maps.Copy(data, configMap.BinaryData)
	for key, value := range configMap.Data {
		data[key] = []byte(value)
	}
	return data
}

// PlainShares reads shares from a Secret.
func PlainShares(source *v1alpha1.SecretShares, objects Objects) (*shares.Found, error) {
	data, err := objects.Secret(string(source.Name))
	if err != nil {
		return nil, err
	}
	if source.Key != "" {
		if _, ok := data[source.Key]; !ok {
			return nil, reason.Errorf(reason.ObjectMissing, "the Secret %s has no key %s", source.Name, source.Key)
		}
		data = Data{source.Key: data[source.Key]}
	} else if _, ok := data[wrap.SecretKey]; ok {
		return nil, reason.Errorf(reason.SharesInvalid, "the Secret %s holds wrapped shares: name it under shares.wrapped", source.Name)
	}
	found, err := shares.ReadFields(data)
	if err != nil {
		return nil, reason.Errorf(reason.SharesInvalid, "the Secret %s: %w", source.Name, err)
	}
	return found, nil
}

// WrappedShares reads a VaultUnseal's envelope.
func WrappedShares(vault *v1alpha1.VaultUnseal, objects Objects) (*wrap.Envelope, error) {
	name := string(vault.Spec.Shares.Wrapped.Name)
	data, err := objects.Secret(name)
	if err != nil {
		return nil, err
	}
	return ParseWrapped(vault, name, data)
}

// ParseWrapped is WrappedShares for the data of the Secret with this name.
func ParseWrapped(vault *v1alpha1.VaultUnseal, name string, data Data) (*wrap.Envelope, error) {
	envelope, err := wrap.Parse(data[wrap.SecretKey])
	if err != nil {
		return nil, reason.Errorf(reason.SharesInvalid, "%s in the Secret %s: %w", wrap.SecretKey, name, err)
	}
	if envelope.Owner != Owner(vault) {
		return nil, reason.Errorf(reason.SharesInvalid, "the Secret %s was wrapped for the VaultUnseal %s, and opens for no other", name, envelope.Owner)
	}
	return envelope, nil
}

// Owner returns a VaultUnseal as namespace/name.
func Owner(vault *v1alpha1.VaultUnseal) string { return vault.Namespace + "/" + vault.Name }

// TLS returns how a VaultUnseal's servers are verified.
func TLS(vault *v1alpha1.VaultUnseal, objects Objects) (wire.VaultTLS, error) {
	resolved, err := ResolveTLS(&vault.Spec.TLS, objects)
	if resolved.ServerName == "" && vault.Spec.StatefulSet != "" && !vault.Spec.TLS.Disabled {
		// Certificates name the Service, never a pod's address.
		resolved.ServerName = fmt.Sprintf("%s.%s.svc", vault.Spec.StatefulSet, vault.Namespace)
	}
	return resolved, err
}

// ResolveTLS reads what a tls section names.
func ResolveTLS(spec *v1alpha1.VaultTLS, objects Objects) (resolved wire.VaultTLS, err error) {
	resolved.ServerName = spec.ServerName
	if spec.CABundle != nil {
		if resolved.CA, err = readCA(spec.CABundle, objects); err != nil {
			return wire.VaultTLS{}, fmt.Errorf("tls.caBundle: %w", err)
		}
	}
	if spec.ClientCertificate != nil {
		data, err := objects.Secret(string(spec.ClientCertificate.Secret))
		if err != nil {
			return wire.VaultTLS{}, fmt.Errorf("tls.clientCertificate: %w", err)
		}
		resolved.Certificate, resolved.Key = data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey]
		if len(resolved.Certificate)+len(resolved.Key) > wire.MaxVaultClient {
			return wire.VaultTLS{}, reason.Errorf(reason.TLSInvalid, "tls.clientCertificate is past the limit of %d bytes", wire.MaxVaultClient)
		}
		if _, err := tls.X509KeyPair(resolved.Certificate, resolved.Key); err != nil {
			return wire.VaultTLS{}, reason.Errorf(reason.TLSInvalid, "tls.clientCertificate, from tls.crt and tls.key: %w", err)
		}
	}
	return resolved, nil
}

// readCA returns certificates and nothing else: the bundle goes to untrusted nodes too, and a file of
// PEM may hold a key.
func readCA(source *v1alpha1.VaultCABundle, objects Objects) ([]byte, error) {
	read, name := objects.Secret, source.Secret
	if source.ConfigMap != "" {
		read, name = objects.ConfigMap, source.ConfigMap
	}
	data, err := read(string(name))
	if err != nil {
		return nil, err
	}
	keys := []string{"ca.crt", "vault.ca"}
	if source.Key != "" {
		keys = []string{source.Key}
	} else if len(data) == 1 {
		keys = slices.Collect(maps.Keys(data))
	}
	i := slices.IndexFunc(keys, func(key string) bool { return data[key] != nil })
	if i < 0 {
		return nil, reason.Errorf(reason.TLSInvalid, "%s has no key %s: set key to one of %q", name, keys[0], slices.Sorted(maps.Keys(data)))
	}
	certificates, err := ekcert.ParseBundle(data[keys[i]])
	if err != nil {
		return nil, reason.Errorf(reason.TLSInvalid, "%s of %s: %w", keys[i], name, err)
	}
	var bundle []byte
	for _, certificate := range certificates {
		bundle = append(bundle, pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: certificate.Raw})...)
	}
	if len(bundle) > wire.MaxVaultCA {
		return nil, reason.Errorf(reason.TLSInvalid, "%s of %s is past the limit of %d bytes: give only Vault's own CA", keys[i], name, wire.MaxVaultCA)
	}
	return bundle, nil
}

// Destination returns where a VaultUnseal sends its shares, given its TLS.
func Destination(vault *v1alpha1.VaultUnseal, resolved wire.VaultTLS) wrap.Destination {
	d := wrap.Destination{
		StatefulSet: string(vault.Spec.StatefulSet), PlainHTTP: vault.Spec.TLS.Disabled,
		ServerName: resolved.ServerName, CAKeys: wrap.CAKeys(resolved.CA),
	}
	if vault.Spec.External != nil {
		for _, address := range vault.Spec.External.Addresses {
			d.Addresses = append(d.Addresses, string(address))
		}
	}
	return d
}
