package cluster

import (
	"context"
	"log/slog"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/text"
)

// A node whose TPM comes and goes may write eventBurst events, and then one each eventPeriod.
const eventBurst, eventPeriod = 20, time.Minute

// Events records events about the agent's Node, as far as the API server takes them.
type Events struct {
	client *Client
	log    *slog.Logger
	limit  *rate.Limiter
	queue  chan *corev1.Event
}

// Events returns a recorder, which writes while its Run runs.
func (c *Client) Events(log *slog.Logger) *Events {
	return &Events{client: c, log: log, limit: rate.NewLimiter(rate.Every(eventPeriod), eventBurst), queue: make(chan *corev1.Event, eventBurst)}
}

// Emit records an event of type corev1.EventTypeNormal or EventTypeWarning. It does not wait.
func (e *Events) Emit(eventType, reason, message string) {
	if !e.limit.Allow() {
		return
	}
	node, now := e.client.node, metav1.Now()
	select {
	case e.queue <- &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: component + "-", Namespace: metav1.NamespaceDefault},
		// The kubelet too gives the name as the UID, and `kubectl describe node` looks for that.
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: node, UID: types.UID(node)},
		Type:           eventType, Reason: reason, Message: text.Line(message, v1alpha1.MaxMessage),
		Source:         corev1.EventSource{Component: component, Host: node},
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}:
	default:
	}
}

// Run writes events until ctx ends.
func (e *Events) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-e.queue:
			err := e.client.rest.Post().Namespace(event.Namespace).Resource("events").Body(event).Timeout(requestTimeout).Do(ctx).Error()
			if err != nil && ctx.Err() == nil {
				e.log.Warn("an event was not recorded", "reason", event.Reason, "error", err)
			}
		}
	}
}
