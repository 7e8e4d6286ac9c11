package kube

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Stream returns every object of a kind, each decoded into an Item that need only have the fields of
// interest. It decodes while the API server is still encoding, which for a whole fleet's objects takes
// about half as long as List.
func Stream[Item, T any, P Object[T]](ctx context.Context, c Client[T, P]) ([]*Item, error) {
	body, err := c.request("GET").Stream(ctx)
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("the cluster has no kind %s: %w", c.kind.Kind, ErrNotInstalled)
	} else if err != nil {
		return nil, err
	}
	defer body.Close()
	items, err := decodeItems[Item](json.NewDecoder(body))
	if err != nil {
		return nil, fmt.Errorf("reading the list of each %s from the API server: %w", c.kind.Kind, err)
	}
	return items, nil
}

func decodeItems[Item any](list *json.Decoder) ([]*Item, error) {
	if _, err := list.Token(); err != nil {
		return nil, err
	}
	for {
		key, err := list.Token()
		if err != nil {
			return nil, err
		}
		if key == "items" {
			break
		}
		if err := list.Decode(new(json.RawMessage)); err != nil {
			return nil, err
		}
	}
	if _, err := list.Token(); err != nil {
		return nil, err
	}
	var items []*Item
	for list.More() {
		item := new(Item)
		if err := list.Decode(item); err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	// More is also false if the answer broke off, which must not pass for the whole list.
	_, err := list.Token()
	return items, err
}
