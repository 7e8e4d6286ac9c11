package reason

// How a Vault server stands, as its agent sees it. docs/vault.md says what to do about each.
const (
	Unsealed         Code = "Unsealed"
	VaultStarting    Code = "VaultStarting"
	VaultUnreachable Code = "VaultUnreachable"
	VaultTLSFailed   Code = "VaultTLSFailed"
	VaultFailed      Code = "VaultFailed"
	NotInitialized   Code = "NotInitialized"
	AutoSeal         Code = "AutoSeal"
	SealMigration    Code = "SealMigration"
	HeldSealed       Code = "HeldSealed"
	AwaitingShares   Code = "AwaitingShares"
	TooFewShares     Code = "TooFewShares"
	SharesRejected   Code = "SharesRejected"
	RaftJoining      Code = "RaftJoining"
	RaftJoinStuck    Code = "RaftJoinStuck"
	UnwrapFailed     Code = "UnwrapFailed"
	AggregatorDown   Code = "AggregatorDown"
)

// Why the aggregator keeps Vault's shares from a node.
const (
	NodeNotTrusted   Code = "NodeNotTrusted"
	EvidenceNotFresh Code = "EvidenceNotFresh"
	ExternalVerdict  Code = "ExternalVerdict"
	TPMNotApproved   Code = "TPMNotApproved"
	NotAHolder       Code = "NotAHolder"
	PodRefused       Code = "PodRefused"
	PodNotScheduled  Code = "PodNotScheduled"
	PlainHTTP        Code = "PlainHTTP"
	AgentAbsent      Code = "AgentAbsent"
	NoEligibleNode   Code = "NoEligibleNode"
)

// What is wrong with a VaultUnseal or with what it names.
const (
	UnsealSuspended     Code = "Suspended"
	NamespaceNotGranted Code = "NamespaceNotGranted"
	AddressNotAllowed   Code = "AddressNotAllowed"
	ObjectMissing       Code = "ObjectMissing"
	NoVaultPods         Code = "NoVaultPods"
	TLSInvalid          Code = "TLSInvalid"
	SharesInvalid       Code = "SharesInvalid"
	SharesUnavailable   Code = "SharesUnavailable"
	WrongShare          Code = "WrongShare"
	WrappedForAnother   Code = "WrappedForAnother"
	TooFewHolders       Code = "TooFewHolders"
)
