// Package wire is the protocol between an agent and the aggregator: its messages, their framing and
// what binds them to one TLS connection. docs/protocol.md walks through an exchange.
package wire

import (
	"time"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

// ToAggregator is one message from an agent. Exactly one field is set.
type ToAggregator struct {
	// Hello is the first message.
	Hello *Hello `json:"hello,omitempty"`
	// Key follows Welcome, as soon as the TPM has made it, and again if it changes.
	Key *Key `json:"key,omitempty"`
	// Endorsement answers Identify.
	Endorsement *Endorsement `json:"endorsement,omitempty"`
	// Activated answers Activation.
	Activated *Activated `json:"activated,omitempty"`
	// Quote answers Challenge.
	Quote *Quote `json:"quote,omitempty"`
	// Measurements follows a Quote or Measurements that has More set.
	Measurements *Measurements `json:"measurements,omitempty"`
	// Unable answers Identify, Activation or Challenge when the TPM would not.
	Unable *v1alpha1.Finding `json:"unable,omitempty"`
	// Changed asks for a Challenge now: a PCR has moved, or the IMA log that is asked for has grown.
	Changed *struct{} `json:"changed,omitempty"`
	// Report follows Welcome, and is sent again whenever it changes.
	Report *v1alpha1.SelfReported `json:"report,omitempty"`
	// Unseal is about Vault.
	Unseal *UnsealRequest `json:"unseal,omitempty"`
}

// ToAgent is one message from the aggregator. Exactly one field is set. At most one Identify,
// Activation or Challenge is open at a time.
type ToAgent struct {
	// Welcome answers Hello, and is sent again when the settings change.
	Welcome *Welcome `json:"welcome,omitempty"`
	// Refusal says why a message was refused. If the connection cannot go on, it is closed next.
	Refusal *v1alpha1.Finding `json:"refusal,omitempty"`
	// Identify asks for the endorsement key, when the attestation key is not enrolled.
	Identify   *Identify   `json:"identify,omitempty"`
	Activation *Activation `json:"activation,omitempty"`
	Challenge  *Challenge  `json:"challenge,omitempty"`
	// Verdict is sent when it changes, and in each interval that has no other message.
	Verdict *Verdict `json:"verdict,omitempty"`
	// Unseal is about Vault.
	Unseal *UnsealReply `json:"unseal,omitempty"`
}

// Hello says who is calling.
type Hello struct {
	Node string `json:"node"`
	// Token is a pod-bound service account token for Audience.
	Token string `json:"token"`
}

// Welcome carries the settings that an agent needs.
type Welcome struct {
	// Interval is the longest that the aggregator stays silent.
	Interval time.Duration `json:"interval"`
	// Expiry is how long a verdict lasts without a further quote.
	Expiry time.Duration `json:"expiry"`
}

// Key is the attestation key.
type Key struct {
	// Public is its TPMT_PUBLIC.
	Public []byte `json:"public"`
	// Banks are the TPM's allocated PCR banks.
	Banks []v1alpha1.Bank `json:"banks"`
}

// Identify asks for an endorsement key.
type Identify struct {
	// Prefer is the key that the node is pinned to, if any. A TPM has several, and should show that one.
	Prefer v1alpha1.KeyHash `json:"prefer,omitempty"`
}

// Endorsement is a TPM's identity.
type Endorsement struct {
	// Public is the endorsement key's TPMT_PUBLIC.
	Public []byte `json:"public"`
	// Certificate is the key's certificate as the TPM stores it, if it does.
	Certificate []byte `json:"certificate,omitempty"`
	// Intermediates is the content of the TPM's certificate chain indices, joined in order.
	Intermediates []byte `json:"intermediates,omitempty"`
}

// Activation is a secret that only a TPM which holds both keys can recover.
type Activation struct {
	// Credential and Seed are the contents of the TPM2B_ID_OBJECT and the TPM2B_ENCRYPTED_SECRET.
	Credential []byte `json:"credential"`
	Seed       []byte `json:"seed"`
}

// Activated proves that the secret was recovered.
type Activated struct {
	// Proof is Binding.Prove of the secret.
	Proof []byte `json:"proof"`
}

// Challenge asks for a quote.
type Challenge struct {
	// Nonce is used once. The quote's qualifying data is Binding.Qualify of it.
	Nonce []byte `json:"nonce"`
	// Selection is what to quote, in order.
	Selection []Selection `json:"selection"`
	// IMAOffset, if set, asks for the binary IMA log from that byte on, read after the quote is made.
	IMAOffset *int64 `json:"imaOffset,omitempty"`
	// BootLog asks for the boot log even if no boot PCR has moved.
	BootLog bool `json:"bootLog,omitempty"`
}

// Selection picks PCRs of one bank.
type Selection struct {
	Bank v1alpha1.Bank `json:"bank"`
	// Mask has bit i set for PCR i.
	Mask uint32 `json:"mask"`
}

// Quote is a node's evidence.
type Quote struct {
	// Attest is the TPMS_ATTEST and Signature the TPMT_SIGNATURE over it.
	Attest    []byte `json:"attest"`
	Signature []byte `json:"signature"`
	// PCRs holds the quoted values end to end: by selection, then by rising index.
	PCRs []byte `json:"pcrs"`
	// BootLog is sent, if the node has one, when it is asked for and when a boot PCR differs from the
	// last quote on this connection.
	BootLog []byte `json:"bootLog,omitempty"`
	// Cmdline is /proc/cmdline, sent with BootLog. The kernel's EFI stub logs only a digest of it, and it
	// is believed only if it has that digest.
	Cmdline string `json:"cmdline,omitempty"`
	// BootID is the kernel's. Like Fingerprint it is self-reported, and can only lower trust.
	BootID string `json:"bootID,omitempty"`
	// Fingerprint is 32 hex digits that change with a reboot or a boot PCR. See marks.Boot.
	Fingerprint string `json:"fingerprint,omitempty"`
	// IMA is the first part of what IMAOffset asked for. It is nil if the node has no IMA log.
	IMA *Measurements `json:"ima,omitempty"`
}

// Measurements is a part of the binary IMA log, cut anywhere.
type Measurements struct {
	// Data is at most MaxMeasurements bytes.
	Data []byte `json:"data,omitempty"`
	More bool   `json:"more,omitempty"`
}

// Verdict tells an agent how its node stands.
type Verdict struct {
	Verdict v1alpha1.Verdict `json:"verdict"`
	v1alpha1.Finding
}
