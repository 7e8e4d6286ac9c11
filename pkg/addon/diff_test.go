package addon

import (
	"maps"
	"testing"
)

func TestItemsOfOneNameAreAllCompared(t *testing.T) {
	mount := func(path string) any { return map[string]any{"name": "host", "mountPath": path} }
	got := flatten(map[string]any{"mounts": []any{mount("/a"), mount("/b")}})
	want := map[string]string{
		"mounts[host].name": `"host"`, "mounts[host].mountPath": `"/a"`, "mounts[host#2].name": `"host"`, "mounts[host#2].mountPath": `"/b"`,
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
