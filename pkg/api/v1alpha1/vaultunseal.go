package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// VaultUnseal names a Vault and says where its key shares are. Each of its pods is unsealed by the
// agent on that pod's node, and only while the node is trusted. All that it names is in its own namespace.
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=plinth
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name is at most 63 characters, because it is part of a label"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Unsealed",type=string,JSONPath=`.status.unsealed`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type VaultUnseal struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec VaultUnsealSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status VaultUnsealStatus `json:"status,omitzero"`
}

// VaultUnsealSpec says which Vault to unseal, and with what.
// +kubebuilder:validation:XValidation:rule="has(self.statefulSet) != has(self.external)",message="set either statefulSet or external"
// +kubebuilder:validation:XValidation:rule="!has(self.external) || !(has(self.container) || has(self.port) || has(self.addressVariable))",message="container, port and addressVariable are for a statefulSet; an external address holds its own port"
// +kubebuilder:validation:XValidation:rule="!has(self.external) || self.external.addresses.all(a, a.startsWith('http://') == self.?tls.?disabled.orValue(false))",message="external addresses start with https://, or with http:// if tls.disabled is true"
// +kubebuilder:validation:XValidation:rule="!has(self.external) || !has(self.shares.kv) || has(self.shares.kv.address)",message="an external Vault's shares.kv needs an address"
// +kubebuilder:validation:XValidation:rule="!has(self.external) || self.?onSeal.orValue('Unseal') == 'Unseal'",message="onSeal cannot be Hold for an external Vault, whose restart looks the same as a seal; use suspend"
type VaultUnsealSpec struct {
	// StatefulSet runs the Vault.
	// +optional
	StatefulSet VaultObjectName `json:"statefulSet,omitempty"`
	// Container is Vault's container. Default: the one named vault or openbao, or the only one.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Container string `json:"container,omitempty"`
	// Port is the port of Vault's API. Default: the one in the container's address variable, else its
	// port named https, http or api, else 8200.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	// +optional
	Port int32 `json:"port,omitempty"`
	// AddressVariable is the container's environment variable that holds Vault's address. Default:
	// VAULT_ADDR or BAO_ADDR.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	AddressVariable string `json:"addressVariable,omitempty"`
	// External is a Vault outside the cluster.
	// +optional
	External *ExternalVault `json:"external,omitempty"`

	Shares VaultShares `json:"shares"`
	// +optional
	TLS VaultTLS `json:"tls,omitzero"`

	// RequireTrusted, if false, also lets Unmanaged nodes have the shares. Default true.
	// +optional
	RequireTrusted *bool `json:"requireTrusted,omitempty"`
	// OnSeal says what to do when a container that was unsealed is found sealed. Hold, the default for
	// pods, leaves it so until it restarts or `plinth unseal resume`. Unseal undoes the seal.
	// +optional
	OnSeal OnSeal `json:"onSeal,omitempty"`
	// Suspend stops everything: no Vault is contacted, and shares in memory are dropped.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// OnSeal is what to do about a running Vault that has been sealed.
// +kubebuilder:validation:Enum=Hold;Unseal
type OnSeal string

// The values of OnSeal.
const (
	OnSealHold   OnSeal = "Hold"
	OnSealUnseal OnSeal = "Unseal"
)

// VaultObjectName names an object in the VaultUnseal's namespace.
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')",message="must name an object in this namespace: lower-case letters, digits, '-' and '.'"
type VaultObjectName string

// VaultAddress is the scheme, host and port of a Vault.
// +kubebuilder:validation:MaxLength=280
// +kubebuilder:validation:XValidation:rule="self.matches('^https?://([-A-Za-z0-9_.]+|[[][0-9A-Fa-f:.]+[]])(:[0-9]{1,5})?/?$')",message="must be an address such as https://vault.example.com:8200, with no path"
type VaultAddress string

// VaultPath is a path in Vault's API, without /v1/.
// +kubebuilder:validation:MaxLength=512
// +kubebuilder:validation:XValidation:rule="self.matches('^[-A-Za-z0-9_@+=:][-A-Za-z0-9_.@+=:]*(/[-A-Za-z0-9_@+=:][-A-Za-z0-9_.@+=:]*)*$')",message="must be names joined by '/', with no '/' at either end and no name that starts with '.'"
type VaultPath string

// ExternalVault is a Vault outside the cluster. One trusted agent looks after it. ClusterConfig's
// vault section must allow its addresses, and say which nodes may reach them.
type ExternalVault struct {
	// Addresses has one entry for each server. A load balancer would spread the shares over several.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +listType=set
	Addresses []VaultAddress `json:"addresses"`
	// Interval is the time between looks at each server, from 100ms to 24h. Default 2s.
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('100ms') && duration(self) <= duration('24h')",message="must be from 100ms to 24h"
	// +optional
	Interval Duration `json:"interval,omitempty"`
}

// VaultShares says where the key shares are.
// +kubebuilder:validation:XValidation:rule="[has(self.secret), has(self.kv), has(self.wrapped)].exists_one(set, set)",message="set exactly one of secret, kv and wrapped"
type VaultShares struct {
	// Secret holds one share in each key that starts with unsealKey, or the output of `vault operator init`.
	// +optional
	Secret *SecretShares `json:"secret,omitempty"`
	// KV is an entry of a Vault's key-value store, laid out like such a Secret.
	// +optional
	KV *KVShares `json:"kv,omitempty"`
	// Wrapped is a Secret that `plinth unseal wrap` wrote. Only the chosen nodes' TPMs can open it.
	// +optional
	Wrapped *WrappedShares `json:"wrapped,omitempty"`
}

// SecretShares names a Secret with plain shares.
type SecretShares struct {
	Name VaultObjectName `json:"name"`
	// Key is the one key to read. Default: all that hold shares.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Key string `json:"key,omitempty"`
}

// WrappedShares names a Secret with shares that are encrypted to TPMs.
type WrappedShares struct {
	Name VaultObjectName `json:"name"`
}

// KVShares names an entry of a KV engine of version 1 or 2.
// +kubebuilder:validation:XValidation:rule="has(self.userpass) != has(self.kubernetes)",message="set either userpass or kubernetes"
// +kubebuilder:validation:XValidation:rule="has(self.address) || !has(self.tls)",message="tls goes with address; the Vault's own pods are reached with spec.tls"
// +kubebuilder:validation:XValidation:rule="!has(self.address) || self.address.startsWith('http://') == self.?tls.?disabled.orValue(false)",message="address starts with https://, or with http:// if tls.disabled is true"
type KVShares struct {
	// Address is another Vault, which ClusterConfig must allow. Default: an unsealed pod of this one.
	// +optional
	Address VaultAddress `json:"address,omitempty"`
	// +optional
	TLS *VaultTLS `json:"tls,omitempty"`
	// Path is the entry as `vault kv get` takes it: the mount, then the name, with no data/ between.
	Path VaultPath `json:"path"`
	// +optional
	Userpass *UserpassLogin `json:"userpass,omitempty"`
	// +optional
	Kubernetes *KubernetesLogin `json:"kubernetes,omitempty"`
}

// UserpassLogin logs in with a name and a password.
type UserpassLogin struct {
	// Secret has the keys username and password.
	Secret VaultObjectName `json:"secret"`
	// Mount is where the method is enabled. Default userpass.
	// +optional
	Mount VaultPath `json:"mount,omitempty"`
}

// KubernetesLogin logs in as the ServiceAccount plinth-unseal of the VaultUnseal's namespace.
type KubernetesLogin struct {
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Role string `json:"role"`
	// Mount is where the method is enabled. Default kubernetes.
	// +optional
	Mount VaultPath `json:"mount,omitempty"`
	// Audience is the token's audience. Default vault.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Audience string `json:"audience,omitempty"`
}

// VaultTLS says how a Vault is told from an impostor. Its certificate is always verified.
// +kubebuilder:validation:XValidation:rule="!self.?disabled.orValue(false) || !(has(self.serverName) || has(self.caBundle) || has(self.clientCertificate))",message="disabled goes with no other field of tls"
type VaultTLS struct {
	// ServerName is the name that the certificate must hold. Default: STATEFULSET.NAMESPACE.svc for a
	// pod, and otherwise the address's host.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	ServerName string `json:"serverName,omitempty"`
	// CABundle holds the CAs to trust. Default: the system's.
	// +optional
	CABundle *VaultCABundle `json:"caBundle,omitempty"`
	// ClientCertificate is for a Vault that requires one.
	// +optional
	ClientCertificate *VaultClientCertificate `json:"clientCertificate,omitempty"`
	// Disabled sends the shares over plain HTTP, to whatever answers at the address.
	// +optional
	Disabled bool `json:"disabled,omitempty"`
}

// VaultCABundle names CA certificates in PEM.
// +kubebuilder:validation:XValidation:rule="has(self.secret) != has(self.configMap)",message="set either secret or configMap"
type VaultCABundle struct {
	// +optional
	Secret VaultObjectName `json:"secret,omitempty"`
	// +optional
	ConfigMap VaultObjectName `json:"configMap,omitempty"`
	// Key holds the certificates. Default: ca.crt, vault.ca or the only key.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Key string `json:"key,omitempty"`
}

// VaultClientCertificate names a certificate and its key.
type VaultClientCertificate struct {
	// Secret has the keys tls.crt and tls.key.
	Secret VaultObjectName `json:"secret"`
}

// VaultConfig is what the cluster's admin lets VaultUnseals do beyond their own pods. Without it, a
// namespace's tenant could aim the aggregator and the nodes at any host that they reach.
type VaultConfig struct {
	// AllowedAddresses lists what external.addresses and shares.kv.address may hold, such as
	// https://vault.example.com:8200. A host may start with "*.". Default: nothing.
	// +kubebuilder:validation:MaxItems=128
	// +kubebuilder:validation:items:MaxLength=280
	// +kubebuilder:validation:items:XValidation:rule="self.matches('^https?://(([*][.])?[-A-Za-z0-9_.]+|[[][0-9A-Fa-f:.]+[]])(:[0-9]{1,5})?/?$')",message="must be an address such as https://vault.example.com:8200 or https://*.example.com:8200"
	// +optional
	AllowedAddresses []string `json:"allowedAddresses,omitempty"`
	// ExternalNodes selects the nodes whose agents may unseal Vaults outside the cluster. Default: none.
	// +optional
	ExternalNodes *Selector `json:"externalNodes,omitempty"`
}

// VaultUnsealList is a list of VaultUnseals.
// +kubebuilder:object:root=true
type VaultUnsealList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []VaultUnseal `json:"items"`
}

func init() { kinds = append(kinds, &VaultUnseal{}, &VaultUnsealList{}) }
