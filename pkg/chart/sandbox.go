package chart

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// workerVariable turns any program that links this package into a worker, test binaries included.
	workerVariable = "PLINTH_CHART_WORKER"
	// idleTime is how long a worker waits for its next job. Starting one takes longer than most charts do.
	idleTime = time.Minute

	// The worker's exit codes. Go's own, for a fatal error, is 2.
	exitMemory = 3
	exitTime   = 4
)

// job has one of its fields set.
type job struct {
	Render *Request
	Locate *search
	Limit  time.Duration
}

type answer struct {
	Rendered *Result
	Located  string
	Refusal  string
}

// sandbox runs one job at a time, so that MaxMemory holds for all of them together.
type sandbox struct {
	// turn holds the idle worker, or nil, while no job runs.
	turn chan *worker
}

var shared = newSandbox()

func newSandbox() *sandbox {
	s := &sandbox{turn: make(chan *worker, 1)}
	s.turn <- nil
	return s
}

type worker struct {
	process *exec.Cmd
	jobs    *gob.Encoder
	answers *gob.Decoder
	idle    *time.Timer
}

func (s *sandbox) do(ctx context.Context, j *job, limit time.Duration) (_ *answer, err error) {
	var w *worker
	select {
	case w = <-s.turn:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	defer func() { s.turn <- w }()
	if w == nil || !w.idle.Stop() {
		if w, err = startWorker(); err != nil {
			return nil, fmt.Errorf("starting the process that reads charts: %w", err)
		}
	}
	j.Limit = limit
	a, err := w.ask(ctx, j)
	if err != nil {
		w = nil
		return nil, err
	}
	idle := w
	w.idle = time.AfterFunc(idleTime, func() { idle.end() })
	if a.Refusal != "" {
		return nil, &InvalidError{a.Refusal}
	}
	return a, nil
}

func startWorker() (*worker, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	// Its standard error is dropped: Helm's warnings and Go's crash reports quote values.
	process := exec.Command(self)
	// The second thread is the watchdog's.
	process.Env = []string{workerVariable + "=1", "GOMAXPROCS=2"}
	in, inErr := process.StdinPipe()
	out, outErr := process.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := process.Start(); err != nil {
		return nil, err
	}
	return &worker{process: process, jobs: gob.NewEncoder(in), answers: gob.NewDecoder(out)}, nil
}

// ask ends the worker if it fails.
func (w *worker) ask(ctx context.Context, j *job) (*answer, error) {
	// The worker keeps its own time, so that it also ends if this process dies. This is for one that is wedged.
	patience, cancel := context.WithTimeout(ctx, j.Limit+time.Minute)
	defer cancel()
	spare := context.AfterFunc(patience, func() { _ = w.process.Process.Kill() })
	var a answer
	err := w.jobs.Encode(j)
	if err == nil {
		err = w.answers.Decode(&a)
	}
	if spare() && err == nil {
		return &a, nil
	}
	switch code := w.end(); {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case code == exitMemory:
		return nil, invalid("it takes more than the limit of %d MiB of memory", MaxMemory>>20)
	case code == exitTime:
		return nil, invalid("it takes longer than the limit of %s", j.Limit)
	case code > 0:
		return nil, invalid("it crashed the process that reads charts, as a value that contains itself or a huge allocation does")
	}
	return nil, errors.New("the process that reads charts was killed")
}

// end returns the worker's exit code, or -1 if a signal ended it.
func (w *worker) end() int {
	_ = w.process.Process.Kill() // It may have exited.
	_ = w.process.Wait()         // The state says how.
	return w.process.ProcessState.ExitCode()
}

func init() {
	if os.Getenv(workerVariable) != "" {
		serve(os.Stdin, os.Stdout)
		os.Exit(0)
	}
}

// serve is the worker's whole life.
func serve(in io.Reader, out io.Writer) {
	debug.SetMemoryLimit(MaxMemory * 3 / 4)
	debug.SetGCPercent(400)
	jobs, answers := gob.NewDecoder(in), gob.NewEncoder(out)
	for {
		var j job
		if jobs.Decode(&j) != nil {
			return
		}
		done := make(chan struct{})
		go watch(j.Limit, done)
		var a answer
		var err error
		if j.Render != nil {
			a.Rendered, err = render(j.Render)
		} else {
			a.Located, err = j.Locate.run()
		}
		close(done)
		if err != nil {
			a = answer{Refusal: err.Error()}
		}
		if answers.Encode(&a) != nil {
			return
		}
	}
}

// watch ends the process at a limit. Go counts memory when it is reserved, which is well before it is filled.
func watch(limit time.Duration, done <-chan struct{}) {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	deadline, tick := time.After(limit), time.Tick(5*time.Millisecond)
	for {
		select {
		case <-done:
			return
		case <-deadline:
			os.Exit(exitTime)
		case <-tick:
			if metrics.Read(samples); samples[0].Value.Uint64()-samples[1].Value.Uint64() > MaxMemory {
				os.Exit(exitMemory)
			}
		}
	}
}
