package policy

import (
	"crypto"
	"fmt"
	"slices"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/ima"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/verify"
	"plinth.dev/plinth/pkg/wire"
)

// Files is one connection's IMA log. It replays the log as it arrives and judges each entry by every
// Runtime, in memory that does not grow with the log. It is not safe for concurrent use.
type Files struct {
	replay  ima.Replay
	tallies []tally
	results FileResults
	// measured is true once the log holds more than the boot aggregate.
	measured bool
	// failure is the error that ended this round, whose further parts are dropped.
	failure error

	// current is the kernel of this round, and replayed the last one whose log reached a quote.
	current, replayed kernel
}

// kernel tells one start of a kernel from another. A kexec changes the ID and leaves the count.
type kernel struct {
	bootID     string
	resetCount int64
}

// NewFiles returns a Files that has read nothing.
func NewFiles(runtimes []*Runtime) *Files {
	f := &Files{}
	for _, r := range runtimes {
		f.tallies = append(f.tallies, tally{runtime: r})
		f.replay.TryPadded = f.replay.TryPadded || r.allowSHA1
	}
	return f
}

// After tells f which kernel the node ran on its last connection, so that it can tell a kexec that
// lost the log from a false log. previous may be nil.
func (f *Files) After(previous *Files) {
	if previous != nil {
		f.replayed = previous.replayed
	}
}

// Covers reports whether f judges by all of runtimes. If not, the log must be read again by a new Files.
func (f *Files) Covers(runtimes []*Runtime) bool {
	return !slices.ContainsFunc(runtimes, func(r *Runtime) bool {
		return !slices.ContainsFunc(f.tallies, func(t tally) bool { return t.runtime == r })
	})
}

// Offset returns the byte of the log at which the next round must start.
func (f *Files) Offset() int64 { return f.replay.Offset() }

// Begin starts a round, after a good quote. bootID is self-reported, and only chooses the words for a failure.
func (f *Files) Begin(v *verify.Verified, bootID string) {
	f.current, f.failure = kernel{bootID, v.Claims.TPM.ResetCount}, nil
	f.replay.Begin(quoteOf(v))
}

func quoteOf(v *verify.Verified) ima.Quote {
	q := ima.Quote{Bank: v.Bank.Hash(), PCR10: v.PCRs[ima.PCR], Boot: map[crypto.Hash][][]byte{}}
	for bank, pcrs := range v.Others {
		q.Boot[bank.Hash()] = pcrs
	}
	q.Boot[q.Bank] = v.PCRs[:]
	return q
}

// Feed takes the round's next part; nil says that the node has no IMA log. The round is complete, and
// Results up to date, after a part without More or an error. An error is a *reason.Error, which Results
// holds as a finding of every Runtime; the next round then starts from offset 0.
func (f *Files) Feed(m *wire.Measurements) error {
	if f.failure != nil {
		return f.failure
	}
	if m == nil {
		return f.fail(reason.Errorf(reason.NoIMALog, "the node has no IMA log: its kernel needs CONFIG_IMA, and its agent needs securityfs"))
	}
	err := f.replay.Feed(m.Data, f.judge)
	if err == nil && m.More {
		return nil
	}
	if err == nil {
		err = f.replay.End()
	}
	if err != nil {
		return f.fail(err)
	}
	f.replayed = f.current
	f.publish(func(t *tally) findings { return t.findings(f.measured, f.replay.Padded()) })
	return nil
}

func (f *Files) judge(e *ima.Entry) {
	f.measured = true
	for i := range f.tallies {
		f.tallies[i].add(e)
	}
}

func (f *Files) fail(err error) error {
	if code := reason.Of(err); code == reason.IMALogMismatch || code == reason.BootAggregate {
		switch {
		case f.replayed.bootID != "" && f.current.bootID != f.replayed.bootID && f.current.resetCount == f.replayed.resetCount:
			err = reason.Errorf(reason.Kexec, "the node started another kernel without resetting its TPM, as kexec does, and its IMA log no longer accounts for PCR 10; reboot it")
		case code == reason.IMALogMismatch:
			err = fmt.Errorf("%w: entries were changed or left out, or lost in a kexec", err)
		}
	}
	// Trying SHA-1 costs too much for every node, but lets the next round name an old kernel as the cause.
	f.replay, f.measured, f.failure = ima.Replay{TryPadded: true}, false, err
	for i, t := range f.tallies {
		f.tallies[i] = tally{runtime: t.runtime}
	}
	var found findings
	found.add(reason.Of(err), "%v", err)
	f.publish(func(*tally) findings { return found })
	return err
}

func (f *Files) publish(of func(*tally) findings) {
	results := make([]fileResult, len(f.tallies))
	for i := range f.tallies {
		results[i] = fileResult{f.tallies[i].runtime, of(&f.tallies[i])}
	}
	f.results = FileResults{results}
}

// Results returns what the last complete round found.
func (f *Files) Results() FileResults { return f.results }

// JudgeLog judges a whole binary log that was saved with a quote. A nil log means that the node has none.
func JudgeLog(runtimes []*Runtime, v *verify.Verified, log []byte) FileResults {
	f := NewFiles(runtimes)
	f.replay.TryPadded = true
	f.Begin(v, "")
	var m *wire.Measurements
	if log != nil {
		m = &wire.Measurements{Data: log}
	}
	_ = f.Feed(m) // Results holds the error.
	return f.Results()
}

// ReplayLog shows visit each measurement in a whole binary log up to a quote. They are proved only if
// it returns nil. padded is true if the kernel extended the bank with SHA-1 digests.
func ReplayLog(v *verify.Verified, log []byte, visit func(*ima.Entry)) (padded bool, err error) {
	replay := ima.Replay{TryPadded: true}
	replay.Begin(quoteOf(v))
	if err := replay.Feed(log, visit); err != nil {
		return false, err
	}
	return replay.Padded(), replay.End()
}

// FileResults is what each Runtime makes of a node's log. It is immutable, and the zero value has no results.
type FileResults struct{ results []fileResult }

type fileResult struct {
	runtime  *Runtime
	findings findings
}

// Equal reports whether both would lead to the same judgements.
func (r FileResults) Equal(other FileResults) bool {
	return slices.EqualFunc(r.results, other.results, func(a, b fileResult) bool {
		return a.runtime == b.runtime && slices.Equal(a.findings, b.findings)
	})
}

// Recall returns r with what a stored result shows of the runtime terms that it was judged by. It adds
// nothing if the result does not show whether the files passed. It is for dry runs.
func (r FileResults) Recall(runtime *Runtime, stored v1alpha1.PolicyResult) FileResults {
	found := slices.DeleteFunc(slices.Clone(stored.Findings), func(f v1alpha1.Finding) bool {
		return f.Reason != reason.FileNotAllowed && f.Reason != reason.IMAViolation
	})
	if stored.Outcome != v1alpha1.Pass && len(found) == 0 {
		return r
	}
	return FileResults{append(slices.Clip(r.results), fileResult{runtime, found})}
}

func (r FileResults) of(runtime *Runtime) (findings, bool) {
	for _, result := range r.results {
		if result.runtime == runtime {
			return result.findings, true
		}
	}
	return nil, false
}

// maxNamed is how many refused files a result names.
const maxNamed = 5

// tally is what one Runtime has refused so far.
type tally struct {
	runtime *Runtime
	named   findings
	unnamed int
	// violation is the first one's finding, if there has been one.
	violation findings
}

func (t *tally) add(e *ima.Entry) {
	if e.Violation() {
		if t.violation == nil && !t.runtime.allowViolations {
			t.violation.add(reason.IMAViolation, "a file was read while it was open for writing, so its digest is unknown; the log names %.400q, "+
				"which nothing proves: measure fewer files, or set runtime.allowViolations", e.Name)
		}
		return
	}
	switch why := t.runtime.check(e); {
	case why == allowed:
	case len(t.named) < maxNamed:
		t.named.add(reason.FileNotAllowed, "%s", why.describe(e))
		// A kernel measures a file again for each mount or image that holds it.
		if last := len(t.named) - 1; slices.Contains(t.named[:last], t.named[last]) {
			t.named = t.named[:last]
		}
	default:
		t.unnamed++
	}
}

func (t *tally) findings(measured, padded bool) findings {
	var found findings
	if padded && !t.runtime.allowSHA1 {
		found.add(reason.WeakBank, "the kernel extends PCR 10 with SHA-1 digests, as those before 5.8 do: upgrade it, or set runtime.allowSHA1")
	}
	if !measured {
		found.add(reason.NoIMALog, "the kernel measures no files: give it an IMA policy, such as ima_policy=tcb")
	}
	found = append(found, t.named...)
	if t.unnamed > 0 {
		// An exact count would have the node's report rewritten after every quote.
		least := 1
		for least*10 <= t.unnamed {
			least *= 10
		}
		found.add(reason.FileNotAllowed, "further measurements are not allowed either: at least %d", least)
	}
	return append(found, t.violation...)
}
