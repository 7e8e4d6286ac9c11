package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"plinth.dev/plinth/agent/link"
	"plinth.dev/plinth/agent/unsealer"
	"plinth.dev/plinth/pkg/reason"
)

func init() {
	features["vault"] = func(ctx context.Context, env *environment) error {
		u, err := unsealer.New(ctx, unsealer.Options{
			Log: env.log, Metrics: env.metrics, Activate: env.tpm.Activate, Order: unsealer.Orders(env.config),
			Warn: func(why reason.Code, message string) { env.events.Emit(corev1.EventTypeWarning, string(why), message) },
		})
		if err != nil {
			return err
		}
		env.pods.Watch(u.SetPods)
		env.boot.OnChange(u.BootChanged)
		env.link.Handle(func(session *link.Session) {
			connection := u.Connect(session.Context(), session.Send)
			session.OnVerdict(connection.Verdict)
			session.OnUnseal(connection.Receive)
		})
		return nil
	}
}
