package wire

import (
	"net/netip"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/shares"
)

// Limits that keep an Assignment within MaxMessage, whatever tenants ask for.
const (
	// MaxTargets bounds the servers of one agent.
	MaxTargets = 128
	// MaxVaultCA bounds a target's CA bundle, and MaxVaultClient its certificate and key, in bytes.
	MaxVaultCA     = 16 << 10
	MaxVaultClient = 12 << 10
	// MaxWrong bounds the names in a report, and MaxShareName each of them.
	MaxWrong     = 16
	MaxShareName = 128
)

// UnsealRequest is what an agent says about the Vaults that it looks after. Exactly one field is set.
type UnsealRequest struct {
	// Reports has those that are new to this connection, or have changed.
	Reports []VaultReport `json:"reports,omitempty"`
	// Ask asks for a target's shares.
	Ask *Ask `json:"ask,omitempty"`
	// Rewrapped answers Rewrap.
	Rewrapped *Rewrapped `json:"rewrapped,omitempty"`
}

// UnsealReply is what the aggregator says about them. Exactly one field is set.
type UnsealReply struct {
	// Assignment is sent on each connection, and whenever it changes.
	Assignment *Assignment `json:"assignment,omitempty"`
	// Release answers Ask.
	Release *Release `json:"release,omitempty"`
	// Rewrap asks a holder to look for an order on a VaultUnseal.
	Rewrap *Rewrap `json:"rewrap,omitempty"`
}

// Assignment lists all the servers that an agent looks after.
type Assignment struct {
	Targets []Target `json:"targets,omitempty"`
}

// TargetID names one server of one VaultUnseal.
type TargetID struct {
	Namespace   string `json:"namespace"`
	VaultUnseal string `json:"vaultUnseal"`
	// Server is the pod's name, or the external address.
	Server string `json:"server"`
	// Pod is empty for an external server.
	Pod types.UID `json:"pod,omitempty"`
}

// Owner returns the VaultUnseal as namespace/name.
func (id TargetID) Owner() string { return id.Namespace + "/" + id.VaultUnseal }

// Target is one server to keep unsealed.
type Target struct {
	ID TargetID `json:"id"`
	// Grant changes with the shares, with where they would go, and with whether the node may have them.
	// Then the agent drops what it holds, forgets any refusal, and asks again if it has to.
	Grant string `json:"grant"`

	// Container and Port are for a pod, whose address the agent takes from its own watch.
	Container string `json:"container,omitempty"`
	Port      int32  `json:"port,omitempty"`
	PlainHTTP bool   `json:"plainHTTP,omitempty"`

	TLS VaultTLS `json:"tls,omitzero"`
	// Interval is the time between looks at a server that answers.
	Interval time.Duration `json:"interval"`

	// Hold leaves a container sealed if it was seen unsealed since the last Resume.
	Hold         bool                  `json:"hold,omitempty"`
	Resume       int64                 `json:"resume,omitempty"`
	SeenUnsealed v1alpha1.SeenUnsealed `json:"seenUnsealed,omitzero"`
}

// Address returns the URL of the target's pod, which has this IP address.
func (t Target) Address(ip netip.Addr) string {
	scheme := "https://"
	if t.PlainHTTP {
		scheme = "http://"
	}
	return scheme + netip.AddrPortFrom(ip, uint16(t.Port)).String()
}

// VaultTLS is how a server is verified. All but the name is in PEM.
type VaultTLS struct {
	ServerName string `json:"serverName,omitempty"`
	CA         []byte `json:"ca,omitempty"`
	// Certificate and Key are the client's. Only a node that may have the shares gets them.
	Certificate []byte `json:"certificate,omitempty"`
	Key         []byte `json:"key,omitempty"`
}

// VaultReport is how one server stands.
type VaultReport struct {
	ID    TargetID           `json:"id"`
	State v1alpha1.SealState `json:"state"`
	v1alpha1.Finding
	SeenUnsealed v1alpha1.SeenUnsealed `json:"seenUnsealed,omitzero"`
	// Wrong names the shares of the revision WrongIn that were found wrong.
	Wrong   []string `json:"wrong,omitempty"`
	WrongIn string   `json:"wrongIn,omitempty"`
}

// Ask asks for shares.
type Ask struct {
	ID TargetID `json:"id"`
	// Serial comes back in the Release. An agent takes only the answer to its last Ask.
	Serial uint64 `json:"serial"`
}

// Release has the shares, plain or wrapped, or else a Refusal.
type Release struct {
	Ask
	// Grant is the Target's at the time. Shares that were released under another are not used.
	Grant string `json:"grant,omitempty"`

	Shares shares.Set `json:"shares,omitempty"`
	Wrapped
	// Revision is that of the shares, and Last names those to try last.
	Revision string   `json:"revision,omitempty"`
	Last     []string `json:"last,omitempty"`

	Refusal *v1alpha1.Finding `json:"refusal,omitempty"`
	// Retry says that the refusal may pass while the Grant stays the same.
	Retry bool `json:"retry,omitempty"`
}

// Wrapped is shares that are encrypted to this node's TPM.
type Wrapped struct {
	// Envelope is read by wrap.Parse.
	Envelope []byte `json:"envelope,omitempty"`
	// Holder is the endorsement key to open it with.
	Holder v1alpha1.KeyHash `json:"holder,omitempty"`
}

// Rewrap names the VaultUnseal whose order is to be filled. It does not carry the order: the aggregator
// must not be able to choose who gets the shares.
type Rewrap struct {
	Namespace   string `json:"namespace"`
	VaultUnseal string `json:"vaultUnseal"`
	// Order is the order's ID.
	Order string `json:"order"`
	Wrapped
}

// Rewrapped has a holder's answer to an order, or says why there is none.
type Rewrapped struct {
	Namespace   string `json:"namespace"`
	VaultUnseal string `json:"vaultUnseal"`
	Order       string `json:"order"`
	Answer      []byte `json:"answer,omitempty"`
	Error       string `json:"error,omitempty"`
}
