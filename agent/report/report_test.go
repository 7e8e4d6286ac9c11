package report

import (
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"plinth.dev/plinth/agent/cluster"
	"plinth.dev/plinth/agent/pods"
	"plinth.dev/plinth/hardware/platform"
	"plinth.dev/plinth/hardware/securityfs"
	"plinth.dev/plinth/pkg/reason"
)

func start(t *testing.T) (r *Report, local *pods.Local, events *[]string) {
	dir := t.TempDir()
	local, events = new(pods.Local), new([]string)
	r = New(Options{
		Machine: platform.Machine{Sysfs: dir, Procfs: dir}, SecurityFS: securityfs.New(dir, ""), Pods: local,
		Emit: func(_, why, _ string) { *events = append(*events, why) }, Log: slog.New(slog.DiscardHandler),
	})
	go r.Run(t.Context())
	synctest.Wait()
	return r, local, events
}

func podsOf(n int) cluster.Pods {
	all := cluster.Pods{}
	for i := range n {
		all[types.UID(fmt.Sprint(i))] = &corev1.Pod{}
	}
	return all
}

func TestFirstReportIsWholeAndPodChangesAreGathered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, local, _ := start(t)
		r.Looked()
		if early := r.Current.Load(); early != nil {
			t.Fatalf("before the pods were listed: %+v", early)
		}
		local.Set(podsOf(1))
		synctest.Wait()
		for n := 2; n < 10; n++ {
			local.Set(podsOf(n))
			time.Sleep(podDelay / 10)
		}
		if total := r.Current.Load().Pods.Total; total != 1 {
			t.Errorf("within the delay, there are %d pods", total)
		}
		time.Sleep(podDelay)
		settled := r.Current.Load()
		local.Set(podsOf(9))
		time.Sleep(10 * factsPeriod)
		if settled.Pods.Total != 9 || r.Current.Load() != settled {
			t.Errorf("got %+v, and then %+v", settled, r.Current.Load())
		}
	})
}

func TestProblemsAreListedOnceAndAnnouncedOnTransitions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _, events := start(t)
		r.Looked()
		// With no API server, problems must still be told.
		time.Sleep(podPatience + time.Second)
		want := func(codes ...reason.Code) {
			t.Helper()
			var got []reason.Code
			for _, f := range r.Current.Load().Problems {
				got = append(got, f.Reason)
			}
			if !slices.Equal(got, codes) {
				t.Errorf("got %v, want %v", got, codes)
			}
		}
		r.SetProblem(BootLog, reason.Errorf(reason.NoEventLog, "none"))
		for _, source := range []Source{Key, Answer, Key} {
			r.SetProblem(source, reason.Errorf(reason.TPMBusy, "busy"))
		}
		want(reason.TPMBusy, reason.NoEventLog)
		r.SetProblem(Key, nil)
		r.SetProblem(Answer, nil)
		want(reason.NoEventLog)
		if !slices.Equal(*events, []string{"NoEventLog", "TPMBusy", "ProblemEnded"}) {
			t.Errorf("the events are %v", *events)
		}
		r.SetProblem(PCRs, reason.Errorf(reason.NoTPM, "none"))
		want(reason.NoTPM)
	})
}
