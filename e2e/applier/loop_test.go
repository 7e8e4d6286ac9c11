package applier_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/aggregator/applier"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
)

func TestTheLoopIsolatesTargetsAndRepairsOnEvents(t *testing.T) {
	fixtures := map[string]*fixture{"good": newFixture(t, apply.Options{}), "offline": newFixture(t, apply.Options{})}
	objects := map[string]*apply.Object{}
	for target, f := range fixtures {
		objects[target] = f.object(configMap("a", "k: v"), apply.Handling{Whole: true})
	}
	fixtures["offline"].offline.Store(true)
	var board applier.Board
	loop := applier.NewLoop("test", 0, func(ctx context.Context, target string) (*applier.Pass, error) {
		f := fixtures[target]
		if f == nil {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		return &applier.Pass{Cluster: f.cluster, Set: f.set(objects[target]), Done: func(_ context.Context, result *apply.Result) error {
			board.Post("owner", target, applier.OutcomeOf(f.owner, 1, result))
			return nil
		}}, nil
	})
	for _, target := range []string{"hung", "offline", "good"} {
		loop.Enqueue(target)
	}
	go func() { _ = loop.Start(t.Context()) }()
	summary := func(ready, failed int32) (delivery v1alpha1.Delivery) {
		eventually(t, "the summary", func() error {
			if delivery, _ = board.Summary("owner", 1, []string{"good", "offline"}); delivery.Ready != ready || delivery.Failed != failed {
				return fmt.Errorf("%+v", delivery)
			}
			return nil
		})
		return delivery
	}
	equal(t, "the failed target", summary(1, 1).Failures[0].Target, "offline")
	fixtures["offline"].offline.Store(false)
	summary(2, 0)

	good := fixtures["good"]
	repaired := func() {
		eventually(t, "the repair", func() error {
			if !good.exists(configMap("a", "")) || good.data("a")["k"] != "v" {
				return errors.New("not yet")
			}
			return nil
		})
	}
	must(t, cp.Client.Delete(t.Context(), good.live(configMap("a", ""))))
	repaired()

	cp.StopAPIServer()
	summary(0, 2)
	must(t, cp.StartAPIServer(t.Context()))
	summary(2, 0)
	good.edit(configMap("a", ""), `{data: {k: changed}}`)
	repaired()
}

func TestAFinalizerWaitsForLeftoversUnlessAbandoned(t *testing.T) {
	f := newFixture(t, apply.Options{})
	owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: f.ns, Name: "owner"}}
	must(t, cp.Client.Create(t.Context(), owner))
	must(t, applier.Claim(t.Context(), cp.Client, owner))
	must(t, cp.Client.Delete(t.Context(), owner))
	recorder := events.NewFakeRecorder(1)
	finish := func() bool {
		must(t, cp.Client.Get(t.Context(), client.ObjectKeyFromObject(owner), owner))
		done, err := applier.Finish(t.Context(), cp.Client, recorder, owner, []string{"edge: Secret shop/key"})
		must(t, err)
		return done
	}
	equal(t, "finished", finish(), false)
	f.edit(configMap("owner", ""), `{metadata: {annotations: {`+v1alpha1.AbandonAnnotation+`: "true"}}}`)
	equal(t, "finished", finish(), true)
	equal(t, "the owner exists", f.exists(configMap("owner", "")), false)
	if event := <-recorder.Events; !strings.Contains(event, "edge: Secret shop/key") {
		t.Errorf("the event does not name the leftover: %s", event)
	}
}
