// Package cli_test runs the plinth program against the whole system.
package cli_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"plinth.dev/plinth/e2e/controlplane"
	"plinth.dev/plinth/e2e/testbed"
)

// Tests leave both nodes Trusted, and add nodes of their own to spoil.
var shared = testbed.Shared{Options: testbed.Options{Nodes: testbed.Nodes(2)}}

func TestMain(m *testing.M) { shared.Main(m) }

// expect checks a command's exit code, and that it printed each phrase on one stream or the other.
func expect(t testing.TB, result testbed.Result, code int, phrases ...string) {
	t.Helper()
	if result.Code != code {
		t.Fatalf("want exit code %d, got %s", code, result)
	}
	if testing.Verbose() {
		t.Log(result)
	}
	for _, phrase := range phrases {
		if !strings.Contains(result.Stdout+result.Stderr, phrase) {
			t.Errorf("want %q, got %s", phrase, result)
		}
	}
}

func decode[T any](t testing.TB, result testbed.Result) (answer T) {
	t.Helper()
	if err := json.Unmarshal([]byte(result.Stdout), &answer); err != nil {
		t.Fatalf("%v: %s", err, result)
	}
	return answer
}

// eventuallySays waits until a command prints a phrase.
func eventuallySays(bed *testbed.Test, phrase string, args ...string) {
	bed.Eventually("plinth to say "+phrase, func() error {
		if result := bed.Plinth(args...); !strings.Contains(result.Stdout, phrase) {
			return errors.New(result.String())
		}
		return nil
	})
}

// kubeconfigFor returns the file of a user who has only these rules, given in YAML.
func kubeconfigFor(t *testing.T, bed *testbed.Test, user, rules string) string {
	t.Helper()
	bed.ApplyForTest(fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %s}, rules: %s}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %[1]s}, subjects: [{kind: User, name: %[1]s}],
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s}}`, user, rules))
	config, err := bed.UserConfig(user)
	bed.Must(err)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	bed.Must(controlplane.WriteKubeconfig(path, config))
	bed.Eventually("the rights to apply", func() error { return bed.ClientFor(config).List(t.Context(), &corev1.NodeList{}) })
	return path
}
