// Package preflight checks that a cluster can hold what Plinth promises, before and after it is installed.
package preflight

// Level says how much a Finding matters.
type Level string

// The levels.
const (
	// Pass means that the check holds.
	Pass Level = "Pass"
	// Skip means that the check does not apply here, or not yet.
	Skip Level = "Skip"
	// Warn names a gap that Plinth can run with.
	Warn Level = "Warn"
	// Fail means that enforcement would leak or the cluster could deadlock.
	Fail Level = "Fail"
	// Unknown means that the check could not be made.
	Unknown Level = "Unknown"
)

// Finding is one result of a check.
type Finding struct {
	Level   Level  `json:"level"`
	Message string `json:"message"`
	// Fix says what to do. It may have several lines.
	Fix string `json:"fix,omitempty"`
}
