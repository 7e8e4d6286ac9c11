package main

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"
	eventsv1 "k8s.io/api/events/v1"
	eventsclient "k8s.io/client-go/kubernetes/typed/events/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// Events have a rate of their own, so that a storm of them does not hold up the writes that they are
// about. The backlog has room for one about each node of the largest cluster.
const (
	eventRate, eventBurst = 20, 50
	eventBacklog          = 5 * time.Minute
)

var droppedEvents = promauto.With(metrics.Registry).NewCounter(prometheus.CounterOpts{
	Name: "plinth_events_dropped_total", Help: "Events that were not sent because too many were waiting.",
})

// pacedSink bounds the backlog, which the recorder would keep in any number of goroutines.
type pacedSink struct {
	events.EventSink
	pace *rate.Limiter
}

func (s pacedSink) Create(ctx context.Context, event *eventsv1.Event) (*eventsv1.Event, error) {
	patience, cancel := context.WithTimeout(ctx, eventBacklog)
	defer cancel()
	if s.pace.Wait(patience) != nil {
		droppedEvents.Inc()
		// On an error the recorder would try again.
		return event, nil
	}
	return s.EventSink.Create(ctx, event)
}

func newRecorder(ctx context.Context, mgr manager.Manager) (events.EventRecorder, error) {
	api, err := eventsclient.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	broadcaster := events.NewBroadcaster(pacedSink{&events.EventSinkImpl{Interface: api}, rate.NewLimiter(eventRate, eventBurst)})
	return broadcaster.NewRecorder(mgr.GetScheme(), "plinth-aggregator"), broadcaster.StartRecordingToSinkWithContext(ctx)
}
