package verdict

import (
	"fmt"
	"time"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
)

// Timing is how long things last.
type Timing struct {
	Interval     time.Duration
	Expiry       time.Duration
	SilenceLimit time.Duration
	// Epoch is when this leader started, or last shortened Expiry. No verdict expires sooner than one
	// Expiry after it, since no node has had the chance to keep up.
	Epoch time.Time
}

// Fresh reports whether a quote asked for at quoted is recent enough for a grant.
func (t Timing) Fresh(quoted, now time.Time) bool {
	return !quoted.IsZero() && now.Sub(quoted) <= 2*t.Interval
}

// slowestQuote is what a slow TPM may take, however short the interval.
const slowestQuote = 5 * time.Second

// Doubt is a reason to want a new quote: a reboot, a new Node, or marks that someone lowered.
type Doubt struct {
	v1alpha1.Finding
	// At is when this leader learned of it. Only a quote asked for since then dispels it.
	At time.Time
}

// State is a node's verdict, and what of its past bears on the next one.
type State struct {
	Verdict v1alpha1.Verdict
	v1alpha1.Finding
	Since time.Time

	// Silent is how long the node has been unverified with no excuse, up to SilentSince, which is
	// zero while it has one. Excuses pause the count and do not reset it: a kubelet can fake one briefly.
	Silent      time.Duration
	SilentSince time.Time
}

// Input is all that Next looks at.
type Input struct {
	Now        time.Time
	Timing     Timing
	Assessment *Assessment
	// Quoted is when this leader asked for the evidence that was assessed; zero if it has none. The
	// quote was made after that, however long it took to arrive.
	Quoted time.Time
	Doubt  Doubt
	// Excused is true if silence is not the node's fault: it is not enrolled, its kubelet is not Ready,
	// it is in maintenance, or no other node reports either.
	Excused bool
}

// Next returns the node's state at in.Now, and when to look again if nothing else changes (zero for never).
func Next(s State, in Input) (State, time.Time) {
	if !s.SilentSince.IsZero() {
		s.Silent += max(in.Now.Sub(s.SilentSince), 0)
		s.SilentSince = time.Time{}
	}
	if in.Assessment.Enforced && !in.Assessment.Quoted {
		// An external statement has its own expiry, which the assessment has honoured.
		in.Quoted, in.Doubt, in.Excused = in.Now, Doubt{}, true
	}
	expires := in.Quoted
	if expires.Before(in.Timing.Epoch) {
		expires = in.Timing.Epoch
	}
	expires = expires.Add(in.Timing.Expiry)

	verdict, finding := decide(s, in, !in.Now.Before(expires))
	var wake time.Time
	switch verdict {
	case v1alpha1.Pending, v1alpha1.Stale:
		// A node that keeps quoting while it waits for an admin is not silent.
		waitsForAdmin := !in.Quoted.IsZero() && (finding.Reason == reason.UnknownTPM || finding.Reason == reason.PolicyInvalid)
		wake = in.Now.Add(in.Timing.Interval)
		switch {
		case in.Excused || waitsForAdmin:
		case s.Silent >= in.Timing.SilenceLimit:
			verdict, finding = v1alpha1.Untrusted, v1alpha1.Finding{Reason: reason.Silent, Message: fmt.Sprintf(
				"the node went unverified for %s while its kubelet was Ready and other nodes reported", in.Timing.SilenceLimit)}
		default:
			s.SilentSince = in.Now
			wake = in.Now.Add(min(in.Timing.Interval, in.Timing.SilenceLimit-s.Silent))
		}
	case v1alpha1.Trusted:
		if s.Silent = 0; in.Assessment.Quoted {
			wake = expires
		}
	default:
		s.Silent = 0
	}
	for _, statement := range in.Assessment.Statements {
		for _, end := range []time.Time{statement.Expires, statement.LabelsExpire} {
			if end.After(in.Now) && (wake.IsZero() || end.Before(wake)) {
				wake = end
			}
		}
	}
	if verdict != s.Verdict {
		s.Since = in.Now
	}
	s.Verdict, s.Finding = verdict, finding
	return s, wake
}

func decide(s State, in Input, expired bool) (v1alpha1.Verdict, v1alpha1.Finding) {
	a := in.Assessment
	heard := !in.Quoted.IsZero()
	age := in.Now.Sub(in.Quoted)
	current := heard && age < in.Timing.Expiry
	recent := current && age <= max(2*in.Timing.Interval, slowestQuote)
	doubted := in.Doubt.At.After(in.Quoted)

	switch {
	case !a.Enforced:
		return v1alpha1.Unmanaged, v1alpha1.Finding{Reason: reason.NoEnforcingPolicy, Message: "no enforcing policy selects the node"}
	case a.Outcome == v1alpha1.Fail && (current || a.final):
		return v1alpha1.Untrusted, a.Finding
	case a.Outcome == v1alpha1.Pass && recent && !doubted:
		return v1alpha1.Trusted, v1alpha1.Finding{Reason: reason.Verified, Message: "its evidence meets every enforcing policy"}
	case s.Verdict == v1alpha1.Untrusted:
		return s.Verdict, s.Finding
	case doubted:
		return v1alpha1.Pending, in.Doubt.Finding
	case s.Verdict == v1alpha1.Trusted && !expired && (a.Outcome == v1alpha1.Pass || a.undecided):
		return s.Verdict, s.Finding
	case expired && (heard || s.Verdict == v1alpha1.Trusted):
		return v1alpha1.Stale, v1alpha1.Finding{Reason: reason.EvidenceExpired, Message: fmt.Sprintf(
			"no quote has been verified for more than %s", in.Timing.Expiry)}
	case !current && (s.Verdict == v1alpha1.Pending || s.Verdict == v1alpha1.Stale):
		return s.Verdict, s.Finding
	case a.Outcome == v1alpha1.Unknown && a.Finding.Reason == reason.EvidenceExpired:
		return v1alpha1.Stale, a.Finding
	case a.Outcome == v1alpha1.Unknown:
		return v1alpha1.Pending, a.Finding
	}
	return v1alpha1.Pending, v1alpha1.Finding{Reason: reason.AwaitingEvidence, Message: "waiting for a new quote"}
}

// Predict returns the verdict that a node with this report would get under another assessment, if its
// next quote proves what its last did. A node that is not answering is taken to stay silent.
func Predict(report *v1alpha1.NodeReportStatus, a *Assessment) (v1alpha1.Verdict, v1alpha1.Finding) {
	now := report.Since.Add(time.Hour)
	in := Input{Now: now, Timing: Timing{Interval: time.Second, Expiry: time.Minute, Epoch: now}, Assessment: a, Excused: true}
	switch report.Reason {
	case reason.EvidenceExpired, reason.Silent, reason.Rebooted, reason.Changed, reason.NodeGone:
	default:
		if report.Claims != nil || report.Refusal != nil {
			in.Quoted = now
		}
	}
	s, _ := Next(Restore(report), in)
	return s.Verdict, s.Finding
}

// Restore returns the state that a report records.
func Restore(report *v1alpha1.NodeReportStatus) State {
	return State{Verdict: report.Verdict, Finding: v1alpha1.Finding{Reason: report.Reason, Message: report.Message}, Since: report.Since.Time}
}
