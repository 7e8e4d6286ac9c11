package vaultunsealer

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

func TestConvert(t *testing.T) {
	const (
		pods     = "metadata: {name: s, labels: {" + StatefulSetLabel + ": vault}}, "
		share    = "stringData: {unsealKey1: zzzzAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAB}"
		password = "stringData: {username: u, password: hunter2, role: r, secretPath: /kv/shares}"
	)
	external := func(interval, source, targets string) string {
		return `metadata: {name: s, labels: {` + ExternalLabel + `: "` + interval + `"}, annotations: {` +
			sourceAnnotation + `: "` + source + `", ` + targetsAnnotation + `: "` + targets + `"}}, `
	}
	for name, c := range map[string]struct {
		secrets, want string
		notes         []string
	}{
		"shares":                     {"{" + pods + share + "}", "{statefulSet: vault, shares: {secret: {name: s}}}", []string{"unverified TLS"}},
		"a password wins":            {"{" + pods + password + "}", "{statefulSet: vault, shares: {kv: {path: kv/shares, userpass: {secret: s}}}}", []string{"TLS"}},
		"two for one":                {"{" + pods + share + "}, {" + strings.Replace(pods, "name: s", "name: t", 1) + password + "}", "{statefulSet: vault, shares: {secret: {name: s}}}", []string{"TLS", "Secret t: all of it"}},
		"neither shares nor a login": {"{" + pods + "stringData: {secretPath: kv/shares}}", "", []string{"neither a username"}},
		"a role": {
			"{" + pods + "stringData: {role: r, mountPath: k8s/, secretPath: kv/shares}}",
			"{statefulSet: vault, shares: {kv: {path: kv/shares, kubernetes: {role: r, mount: k8s}}}}", []string{"plinth-unseal", "TLS"},
		},
		"external": {
			"{" + external("5m", "http://source:8200", " https://a:8200/; http://b;https://u:hunter2@c;https://a:8200;") + password + "}",
			`{external: {addresses: ["https://a:8200"], interval: 5m0s}, shares: {kv: {address: "http://source:8200", tls: {disabled: true}, path: kv/shares, userpass: {secret: s}}}}`,
			[]string{"not an address", "http://b", "allowedAddresses"},
		},
		"external in plain HTTP": {
			"{" + external("0s", "", "http://a") + share + "}",
			`{external: {addresses: ["http://a"]}, tls: {disabled: true}, shares: {secret: {name: s}}}`, []string{"interval 0s", "allowedAddresses"},
		},
		"external with no target": {"{" + external("", "https://source", "") + share + "}", "", []string{"has no address"}},
	} {
		t.Run(name, func(t *testing.T) {
			var secrets []corev1.Secret
			var got, want []v1alpha1.VaultUnsealSpec
			if err := yaml.UnmarshalStrict([]byte("["+c.secrets+"]"), &secrets); err != nil {
				t.Fatal(err)
			}
			if err := yaml.UnmarshalStrict([]byte("["+c.want+"]"), &want); err != nil {
				t.Fatal(err)
			}
			vaults, notes := Convert(secrets, Options{})
			got = want[:0:0]
			for _, vault := range vaults {
				got = append(got, vault.Spec)
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
			if len(notes) != len(c.notes) {
				t.Fatalf("got the notes %q, want %q", notes, c.notes)
			}
			for i, note := range notes {
				if !strings.Contains(note, c.notes[i]) || strings.Contains(note, "hunter2") {
					t.Errorf("got the note %q, want %q and no password", note, c.notes[i])
				}
			}
		})
	}
}
