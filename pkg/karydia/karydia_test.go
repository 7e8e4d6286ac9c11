package karydia

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/baseline"
	"plinth.dev/plinth/pkg/manifest"
)

func sample(t testing.TB) string {
	data, err := os.ReadFile("testdata/karydia.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func convert(text string, excludes ...string) (*Conversion, error) {
	objects, err := manifest.Read(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	return Convert(objects, Options{Config: DefaultConfig, Excludes: excludes})
}

func TestConvert(t *testing.T) {
	c, err := convert(sample(t), "kube-system", "istio-system")
	if err != nil || len(c.Objects) != 3 {
		t.Fatalf("got %+v, %v", c, err)
	}
	closed, noSystem := c.Objects[0].(*v1alpha1.NetworkBaseline).Spec, c.Objects[1].(*v1alpha1.NetworkBaseline).Spec
	if closed.NamespaceSelector != nil || !closed.Offered || noSystem.NamespaceSelector == nil {
		t.Errorf("only the config's default may select namespaces: %+v, %+v", closed, noSystem)
	}
	for i, want := range []string{"kubernetes.io/metadata.name notin (kube-system)", "kubernetes.io/metadata.name in (kube-system)"} {
		if got := metav1.FormatLabelSelector(noSystem.Policy.Egress[i].To[0].NamespaceSelector); got != want {
			t.Errorf("got the selector %s, want %s", got, want)
		}
	}
	want := v1alpha1.NetworkConfig{Enforce: true, ExcludeNamespaces: []v1alpha1.NamespaceName{"istio-system"}}
	if diff := cmp.Diff(want, c.Objects[2].(*v1alpha1.ClusterConfig).Spec.Network); diff != "" {
		t.Error(diff)
	}
	leftOut := []string{"spec.seccompProfile", `unknown field "ingres"`, `default "gone"`, "kubectl annotate namespace bank plinth.dev/network-baselines=closed,no-system", "lab opts out"}
	if !slices.EqualFunc(c.LeftOut, leftOut, strings.Contains) {
		t.Errorf("left out:\n%s", strings.Join(c.LeftOut, "\n"))
	}
}

func TestWhatCannotBeGuessedIsRefused(t *testing.T) {
	config := func(name, spec string) string {
		return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: {%s}}\n", GroupVersion, ConfigKind, name, spec)
	}
	for text, want := range map[string]string{
		config("a", "") + config("b", ""):     "--karydia-config",
		config("a", "") + config("a", ""):     "given twice",
		config("a", `enforcement: "yes"`):     "true or false",
		config("a", "networkPolicies: [one]"): "one string",
	} {
		if _, err := convert("# a comment\n" + text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func FuzzOnlyValidBaselinesComeOut(f *testing.F) {
	f.Add(sample(f))
	f.Fuzz(func(t *testing.T, text string) {
		c, err := convert(text)
		if err != nil {
			t.Skip()
		}
		for _, object := range c.Objects {
			if b, ok := object.(*v1alpha1.NetworkBaseline); ok && baseline.Validate(b.Spec.Policy) != nil {
				t.Errorf("%s is invalid", b.Name)
			}
		}
		if err := manifest.Write(&bytes.Buffer{}, c.Objects...); err != nil {
			t.Error(err)
		}
	})
}
