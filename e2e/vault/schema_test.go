package vault_test

import (
	"strings"
	"testing"
)

func TestInvalidSpecsAreRefused(t *testing.T) {
	t.Parallel()
	bed := shared.For(t)
	const pods, plain = "statefulSet: vault, ", "shares: {secret: {name: s}}"
	for spec, want := range map[string]string{
		plain:               "either statefulSet or external",
		pods + "shares: {}": "exactly one of",
		pods + "shares: {secret: {name: other/s}}":                                      "in this namespace",
		pods + plain + ", tls: {disabled: true, serverName: a}":                         "no other field",
		pods + "shares: {kv: {path: kv/../sys/seal, userpass: {secret: s}}}":            "no name that starts with '.'",
		pods + "shares: {kv: {path: kv/a}}":                                             "either userpass or kubernetes",
		pods + `shares: {kv: {address: "http://a", path: kv/a, userpass: {secret: s}}}`: "if tls.disabled is true",
		`external: {addresses: ["http://a"]}, ` + plain:                                 "if tls.disabled is true",
		`external: {addresses: ["https://a/v1/sys?"]}, ` + plain:                        "with no path",
		`external: {addresses: ["https://a"], interval: 0s}, ` + plain:                  "from 100ms to 24h",
		`external: {addresses: ["https://a"]}, onSeal: Hold, ` + plain:                  "use suspend",
	} {
		err := bed.Testbed.Apply(t.Context(), "{apiVersion: plinth.dev/v1alpha1, kind: VaultUnseal, metadata: {name: bad, namespace: default}, spec: {"+spec+"}}")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}
