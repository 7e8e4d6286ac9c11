package addons_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"plinth.dev/plinth/e2e/controlplane"
	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/addon"
	"plinth.dev/plinth/pkg/chart/charttest"
	"plinth.dev/plinth/pkg/wire"
)

var generating = files{"templates/secret.yaml": `
{{- $ca := genCA "ca" 30 }}
{{- $leaf := genSignedCert "hook" nil (list "hook.svc") 30 $ca }}
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }}, annotations: {rendered: {{ now | quote }}}}
stringData: {password: x{{ randAlphaNum 20 }}, ca: {{ quote $ca.Cert }}, cert: {{ quote $leaf.Cert }}}
`}

func (r *rig) secret() map[string]string {
	var secret corev1.Secret
	r.Get(r.key, &secret)
	data := map[string]string{}
	for key, value := range secret.Data {
		data[key] = string(value)
	}
	return data
}

// registry starts a server, and stores its Secret under the addon's name.
func (r *rig) registry() *charttest.Server {
	server := charttest.NewServer(r.t)
	access := server.Access()
	r.ApplyForTest(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: %s}, stringData: {username: %s, password: %s, ca.crt: %q}}",
		r.name, testbed.Namespace, access.Username, access.Password, access.CA))
	return server
}

// CD5 and CD9, with all that could differ from one rendering to the next.
func TestARestartWritesNothing(t *testing.T) {
	r, pool, refused := newRig(t, "steady"), newRig(t, "pool"), newRig(t, "steady-refused")
	server := r.registry()
	all := maps.Clone(daemon)
	maps.Copy(all, generating)
	reference, digest := server.Push("charts/demo", charttest.Package("demo", "1.0.0", all))
	source := fmt.Sprintf("chart: {oci: %q, digest: %q, secret: steady}, nodes: {requireTrusted: true}", reference, digest)
	pool.put("catalog: kubemacpool")
	refused.install(refused.chart("2.0.0", versioned))
	refused.put(refused.chart("1.0.0", versioned))
	r.install(source)
	pool.wait("Running", "")
	refused.wait("Unsafe", "")
	secret, addresses := r.secret(), pool.data("kube-system/kubemacpool-mac-range-config")
	r.WaitQuiet(1500 * time.Millisecond)

	since, requests := r.Revision(), server.Requests.Load()
	r.restartAggregator()
	for _, name := range []string{r.name, pool.name, refused.name} {
		r.Eventually("a pass over "+name, func() error {
			if value, err := r.Aggregator.Metric(t.Context(), "plinth_addon_condition", "addon="+name, "condition=Available"); err != nil || value != 1 {
				return errors.Join(err, errors.New("there has been none"))
			}
			return nil
		})
	}
	r.WaitQuiet(time.Second)
	writes, err := r.WritesSince(t.Context(), since)
	r.Must(err)
	// A new leader does publish its address.
	writes = slices.DeleteFunc(writes, func(w controlplane.Write) bool { return w.Name == testbed.Namespace+"/"+wire.EndpointName })
	if writes = writes.Without("leases", "events", "clusterconfigs", "nodereports"); len(writes) > 0 || server.Requests.Load() != requests {
		t.Errorf("the registry was asked %d times, and these were written: %+v", server.Requests.Load()-requests, writes)
	}
	// The last good version is repaired from what is stored, though its spec is gone.
	r.Delete("{apiVersion: v1, kind: ConfigMap, metadata: {name: steady-refused, namespace: kube-system}}")
	refused.waitVersion("2.0.0")
	r.install(source, "values: {edited: true}")
	if !maps.Equal(r.secret(), secret) {
		t.Error("an edit generated new values")
	}

	// While the aggregator is down, one release is lost and the other's certificates come due.
	r.Aggregator.Kill()
	r.MustKubectl("-n", testbed.Namespace, "delete", "secret", addon.RecordName(pool.name))
	r.editRecord(func(record *addon.Record) {
		for key, answer := range record.Generated {
			if !answer.Renew.IsZero() {
				answer.Renew = time.Now().Add(2 * time.Second)
				record.Generated[key] = answer
			}
		}
	})
	r.Must(r.Aggregator.Start(t.Context()))
	r.Eventually("new certificates", func() error {
		if now := r.secret(); now["cert"] == secret["cert"] || now["ca"] == secret["ca"] || now["password"] != secret["password"] {
			return errors.New("they are the old ones, or the password is not")
		}
		return nil
	})
	pool.install("catalog: kubemacpool", "images: {pullPolicy: Always}")
	if now := pool.data("kube-system/kubemacpool-mac-range-config"); !maps.Equal(now, addresses) {
		t.Errorf("the range went from %v to %v", addresses, now)
	}
}

func (r *rig) editRecord(edit func(*addon.Record)) {
	release, err := addon.Load(r.Context(), r.Clientset, testbed.Namespace, r.name)
	r.Must(err)
	edit(&release.Record)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	r.Must(errors.Join(json.NewEncoder(packer).Encode(release.Record), packer.Close()))
	var secret corev1.Secret
	r.Get(testbed.Namespace+"/"+addon.RecordName(r.name), &secret)
	secret.Data[addon.RecordKey] = packed.Bytes()
	r.Must(r.Client.Update(r.Context(), &secret))
}
