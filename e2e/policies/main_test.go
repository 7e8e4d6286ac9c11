// Package policies tests writing, trying and maintaining trust policies on the real programs.
package policies

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/dryrun"
	"plinth.dev/plinth/pkg/sampleboot"
)

var shared = testbed.Shared{Options: testbed.Options{Nodes: testbed.Nodes(3), NoPolicy: true}}

func TestMain(m *testing.M) { shared.Main(m) }

var nodes = []string{"node-1", "node-2", "node-3"}

// start returns the testbed once no policy holds its nodes and each has proved a good boot.
func start(t *testing.T) *testbed.Test {
	t.Helper()
	bed := shared.For(t)
	for _, node := range nodes {
		bed.Eventually(node+" to prove a good boot", func() error {
			if status := bed.WaitVerdict(node, v1alpha1.Unmanaged).Status; status.Claims == nil || string(status.Claims.PCRs["8"]) != sampleboot.Good.PCRs()[8] {
				return fmt.Errorf("it has the claims %+v", status.Claims)
			}
			return nil
		})
	}
	return bed
}

func waitAll(bed *testbed.Test, verdict v1alpha1.Verdict) {
	for _, node := range nodes {
		bed.WaitVerdict(node, verdict)
	}
}

func trustPolicy(name, spec string) string {
	return fmt.Sprintf("{apiVersion: plinth.dev/v1alpha1, kind: TrustPolicy, metadata: {name: %s}, spec: %s}", name, spec)
}

// waitReady waits until the aggregator has judged a policy's present spec, and returns what it said.
func waitReady(bed *testbed.Test, name string, status metav1.ConditionStatus) (message string) {
	bed.Eventually(fmt.Sprintf("policy %s to be Ready=%s", name, status), func() error {
		var p v1alpha1.TrustPolicy
		bed.Get(name, &p)
		ready := p.Status.Ready()
		if ready == nil || ready.Status != status || ready.ObservedGeneration != p.Generation {
			return fmt.Errorf("it is %+v", ready)
		}
		message = ready.Message
		return nil
	})
	return message
}

func save(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// plinth runs the CLI, and checks its exit code and that it says each of wants.
func plinth(t *testing.T, bed *testbed.Test, line string, code int, wants ...string) string {
	t.Helper()
	result := bed.Plinth(append([]string{"--aggregator-address", bed.Aggregator.HTTPSAddress}, strings.Fields(line)...)...)
	if result.Code != code {
		t.Fatalf("plinth %s: want exit code %d, got %s", line, code, result)
	}
	for _, want := range wants {
		if !strings.Contains(result.Stdout+result.Stderr, want) {
			t.Errorf("plinth %s does not say %q: %s", line, want, result)
		}
	}
	return result.Stdout
}

// predict runs `policy test` on a file, applies it, and checks that what was foretold comes true.
func predict(t *testing.T, bed *testbed.Test, file string, code, changes int) {
	t.Helper()
	var prediction dryrun.Prediction
	bed.Must(json.Unmarshal([]byte(plinth(t, bed, "policy test -o json -f "+file, code)), &prediction))
	if len(prediction.Changes) != changes {
		t.Fatalf("want %d changes, got %+v", changes, prediction)
	}
	if result := bed.Kubectl("apply", "-f", file); result.Code != 0 {
		t.Fatal(result)
	}
	for _, change := range prediction.Changes {
		bed.WaitVerdict(change.Node, change.To, change.Reason)
	}
}
