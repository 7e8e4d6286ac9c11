package policies

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"testing"

	"plinth.dev/plinth/e2e/machine"
	"plinth.dev/plinth/pkg/dryrun"
)

// The API server must take each example, and it must compile.
func TestDocumentedPolicies(t *testing.T) {
	bed := start(t)
	certificates, err := machine.Roots(t.Context())
	bed.Must(err)
	const configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {file: %q}}\n"
	lists := save(t, fmt.Sprintf("---\n"+configMap+"---\n"+configMap, "files", checksums(0), "ima-keys", certificates))
	for _, page := range []string{"policies.md", "runtime.md"} {
		text, err := os.ReadFile("../../docs/" + page)
		bed.Must(err)
		examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(text, -1)
		if examples == nil {
			t.Errorf("%s has no examples", page)
		}
		for _, example := range examples {
			var prediction dryrun.Prediction
			bed.Must(json.Unmarshal([]byte(plinth(t, bed, fmt.Sprintf("policy test -o json -f %s -f %s", save(t, string(example[1])), lists), 0)), &prediction))
			if len(prediction.Policies) != 1 || prediction.Policies[0].Selected != 3 {
				t.Errorf("%s: got %+v", page, prediction)
			}
		}
	}
}
