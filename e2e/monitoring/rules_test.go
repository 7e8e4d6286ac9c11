package monitoring

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"plinth.dev/plinth/e2e/tools"
)

const ruleTests = "testdata/rules_test.yaml"

func promtool(t *testing.T, args ...string) {
	t.Helper()
	program, err := tools.Promtool.Path(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput(); err != nil {
		t.Fatalf("promtool %s: %v\n%s", strings.Join(args, " "), err, output)
	}
}

func TestEachAlertFiresOnItsFault(t *testing.T) {
	tests := read(t, ruleTests)
	for _, a := range parse[ruleFile](t, read(t, rulesFile)).alerts() {
		if !strings.Contains(tests, "- alertname: "+a.Alert+"\n") {
			t.Errorf("%s does not make %s fire", ruleTests, a.Alert)
		}
	}
	promtool(t, "check", "rules", "--lint-fatal", rulesFile)
	promtool(t, "test", "rules", ruleTests)
}

func TestEachAlertHasItsRunbookEntry(t *testing.T) {
	want, got := map[string]string{}, map[string]string{}
	for _, a := range parse[ruleFile](t, read(t, rulesFile)).alerts() {
		want[a.Alert] = a.Labels["severity"] + ", after " + a.For
	}
	for _, entry := range regexp.MustCompile(`### (Plinth\w+)\n\n(\w+, after \w+)\. .+\n\n[^#]`).FindAllStringSubmatch(read(t, manualFile), -1) {
		got[entry[1]] = strings.ToLower(entry[2])
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-rules +%s:\n%s", manualFile, diff)
	}
}

// Provisioning fills in no __inputs, so a variable must name the data source.
func TestPanelsUseTheDatasourceVariable(t *testing.T) {
	d := parse[dashboard](t, read(t, dashboardFile))
	if v := d.Templating.List; len(v) != 1 || v[0].Name != "datasource" || v[0].Type != "datasource" {
		t.Errorf("the variables are %v", v)
	}
	for _, panel := range d.Panels {
		if panel.Type != "row" && (panel.Datasource.UID != "${datasource}" || len(panel.Targets) == 0) {
			t.Errorf("%q has the data source %q and %d queries", panel.Title, panel.Datasource.UID, len(panel.Targets))
		}
	}
}
