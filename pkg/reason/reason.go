// Package reason is the closed list of causes behind a verdict or a refusal.
// docs/reasons.md says what to do about each.
package reason

import (
	"errors"
	"fmt"
)

// Code names one cause. It is safe as a metric label and as a condition's or an event's reason.
// +kubebuilder:validation:MaxLength=64
type Code string

// Why a node is Trusted or Unmanaged.
const (
	Verified          Code = "Verified"
	NoEnforcingPolicy Code = "NoEnforcingPolicy"
)

// Why a node is Pending or Stale: nothing is known against it.
const (
	AwaitingEvidence Code = "AwaitingEvidence"
	Rebooted         Code = "Rebooted"
	Changed          Code = "Changed"
	UnknownTPM       Code = "UnknownTPM"
	PolicyInvalid    Code = "PolicyInvalid"
	EvidenceExpired  Code = "EvidenceExpired"
)

// What keeps an agent from gathering evidence. These are self-reported.
const (
	NoTPM           Code = "NoTPM"
	TPMBusy         Code = "TPMBusy"
	TPMLockedOut    Code = "TPMLockedOut"
	TPMAuthRequired Code = "TPMAuthRequired"
	TPMFailed       Code = "TPMFailed"
	NoEventLog      Code = "NoEventLog"
	NoIMALog        Code = "NoIMALog"
)

// Why a caller was turned away. None of these changes a verdict.
const (
	TokenInvalid       Code = "TokenInvalid"
	NotAnAgent         Code = "NotAnAgent"
	WrongNode          Code = "WrongNode"
	PodGone            Code = "PodGone"
	NodeGone           Code = "NodeGone"
	UnsupportedVersion Code = "UnsupportedVersion"
	MessageTooLarge    Code = "MessageTooLarge"
	MessageMalformed   Code = "MessageMalformed"
	RateLimited        Code = "RateLimited"
	Superseded         Code = "Superseded"
	Unavailable        Code = "Unavailable"
)

// Why a TPM is not accepted as the node's own.
const (
	BadEndorsementKey Code = "BadEndorsementKey"
	BadAttestationKey Code = "BadAttestationKey"
	ActivationFailed  Code = "ActivationFailed"
	TPMChanged        Code = "TPMChanged"
	TPMInUse          Code = "TPMInUse"
	Revoked           Code = "Revoked"
)

// Why evidence is false.
const (
	QuoteMalformed    Code = "QuoteMalformed"
	WrongMagic        Code = "WrongMagic"
	BadSignature      Code = "BadSignature"
	WrongNonce        Code = "WrongNonce"
	QuoteReplayed     Code = "QuoteReplayed"
	QuoteRelayed      Code = "QuoteRelayed"
	WrongPCRSelection Code = "WrongPCRSelection"
	WrongPCRValues    Code = "WrongPCRValues"
	NoUsableBank      Code = "NoUsableBank"
	BankUnmeasured    Code = "BankUnmeasured"
	EventLogMalformed Code = "EventLogMalformed"
	EventLogMismatch  Code = "EventLogMismatch"
	IMALogMalformed   Code = "IMALogMalformed"
	IMALogMismatch    Code = "IMALogMismatch"
	BootAggregate     Code = "BootAggregateMismatch"
	Kexec             Code = "Kexec"
)

// Why true evidence fails a policy.
const (
	WeakBank              Code = "WeakBank"
	SecureBootOff         Code = "SecureBootOff"
	PCRsNotAllowed        Code = "PCRsNotAllowed"
	FirmwareNotAllowed    Code = "FirmwareNotAllowed"
	ApplicationNotAllowed Code = "BootApplicationNotAllowed"
	CmdlineNotAllowed     Code = "CommandLineNotAllowed"
	FileNotAllowed        Code = "FileNotAllowed"
	IMAViolation          Code = "IMAViolation"
	RuleFailed            Code = "RuleFailed"
	ExternalUntrusted     Code = "ExternalUntrusted"
	Silent                Code = "Silent"
)

// Error is a failure that has a Code.
type Error struct {
	Code Code
	Err  error
}

// Errorf formats an error as fmt.Errorf does and gives it a Code.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Err: fmt.Errorf(format, args...)}
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Of returns the Code of the outermost Error that err wraps, or "" if there is none.
func Of(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return ""
}
