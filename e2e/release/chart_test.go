// Package release_test checks what the chart renders and refuses, and the release that the scripts beside it build.
package release_test

import (
	"os/exec"
	"strings"
	"testing"

	"plinth.dev/plinth/e2e/checkout"
	"plinth.dev/plinth/e2e/tools"
)

func render(t *testing.T, values string) (string, error) {
	t.Helper()
	helm, err := tools.Helm.Path(t.Context())
	if err == nil {
		err = checkout.DependOnSources()
	}
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(helm, "template", "plinth", "../../"+checkout.ChartDir, "--kube-version", tools.KubernetesVersion, "--values", "-")
	cmd.Stdin = strings.NewReader(values)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func TestTheDefaultsAreHarmlessAndRenderTheSameEachTime(t *testing.T) {
	first, err := render(t, "")
	if err != nil {
		t.Fatal(first)
	}
	if again, _ := render(t, "{global: {team: blue}, enabled: true}"); again != first {
		t.Error("as part of an umbrella chart it renders something else")
	}
	for _, unwanted := range []string{"privileged: true", "--features", "plinth-trial", "kind: PodDisruptionBudget"} {
		if strings.Contains(first, unwanted) {
			t.Errorf("the defaults have %q", unwanted)
		}
	}
}

func TestValuesReachThePrograms(t *testing.T) {
	digest := "sha256:" + strings.Repeat("0", 64)
	output, err := render(t, `
image: {digest: "`+digest+`", pullSecrets: [registry]}
taints: {unverified: startup-taint.cluster-autoscaler.kubernetes.io/plinth}
aggregator: {hostNetwork: true, replicas: 3, tolerations: [{key: infra, operator: Exists}]}
agent: {tpm: {endorsementAuthSecret: hierarchy}, resources: null}
cleanup: {delete: [addons, enrollments]}
features: {vault: {enabled: true}, secl: {enabled: true}}`)
	if err != nil {
		t.Fatal(output)
	}
	for want, times := range map[string]int{
		"@" + digest: 4, `name: "registry"`: 4, "--unverified-taint=startup-taint.": 2, "--taint=startup-taint.": 1,
		"replicas: 3": 1, "maxSurge: 0": 1, "key: infra": 2, "--endorsement-auth-file": 1, "tpm.plinth.dev/tpmrm0:": 1,
		"--delete=addons,enrollments": 1, "--features=secl,vault": 1, "--features=vault": 1,
	} {
		if got := strings.Count(output, want); got != times {
			t.Errorf("%q is there %d times, want %d", want, got, times)
		}
	}
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	for values, want := range map[string]string{
		`features: {valut: {enabled: true}}`:                                         "valut",
		`trial: {enabled: "false"}`:                                                  "/trial/enabled",
		`taints: {unverified: "x' || true || '"}`:                                    "/taints/unverified",
		`taints: {unverified: plinth.dev/untrusted}`:                                 "must differ",
		`aggregator: {tolerations: [{operator: Exists}]}`:                            "aggregator.tolerations",
		`aggregator: {tolerations: [{key: plinth.dev/untrusted, operator: Exists}]}`: "aggregator.tolerations",
		`agent: {tpm: {path: /tpm}}`:                                                 "/agent/tpm/path",
		`cleanup: {delete: [everything]}`:                                            "/cleanup/delete",
	} {
		if output, err := render(t, values); err == nil || !strings.Contains(output, want) {
			t.Errorf("%s: want a refusal with %q, got %.300s", values, want, output)
		}
	}
}
