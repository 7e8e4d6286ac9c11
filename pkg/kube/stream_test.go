package kube

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestAListThatBreaksOffIsAnError(t *testing.T) {
	const list = `{"apiVersion":"v1","metadata":{"items":[]},"items":[{"n":1},{"n":2}]`
	for n := range len(list) + 1 {
		items, err := decodeItems[struct{ N int }](json.NewDecoder(strings.NewReader(list[:n])))
		if whole := n == len(list); (err == nil) != whole || whole && (len(items) != 2 || items[1].N != 2) {
			t.Errorf("%s: got %v, %v", list[:n], items, err)
		}
	}
}
