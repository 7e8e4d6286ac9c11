package chart

import (
	"context"
	"time"
)

func RenderWithin(ctx context.Context, request *Request, limit time.Duration) error {
	_, err := shared.do(ctx, &job{Render: request}, limit)
	return err
}

func PrivateOf(value string) Private { return Private(nil).with(value) }
