package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/vaultunsealer"
)

func init() {
	registerConverter(converter{
		name: "vault-unsealer", usage: "each of its Secrets becomes a VaultUnseal that uses that Secret",
		flags: []cli.Flag{
			&cli.StringFlag{Name: "vault-ca-secret", Usage: "the `SECRET` with the CA of Vault's pods"},
			&cli.StringFlag{Name: "vault-server-name", Usage: "the `NAME` in their certificate", DefaultText: "STATEFULSET.NAMESPACE.svc"},
			&cli.BoolFlag{Name: "vault-plain-http", Usage: "Vault's pods have no certificate", DisableDefaultText: true},
			&cli.StringFlag{Name: "vault-container", Usage: "the `NAME` in vault-unsealer's -container-name"},
			&cli.StringFlag{Name: "vault-address-variable", Usage: "the `NAME` in vault-unsealer's -address-env-var-name"},
		},
		claims: func(object *unstructured.Unstructured) bool {
			return object.GetKind() == "Secret" && slices.ContainsFunc(unsealerLabels, func(label string) bool {
				_, found, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", "labels", label)
				return found
			})
		},
		fetch: fetchUnsealerSecrets, convert: convertUnsealerSecrets,
	})
}

var unsealerLabels = []string{vaultunsealer.StatefulSetLabel, vaultunsealer.ExternalLabel}

func fetchUnsealerSecrets(s *session, cluster *kube.Cluster) (objects []*unstructured.Unstructured, err error) {
	for _, selector := range []string{unsealerLabels[0], unsealerLabels[1] + ",!" + unsealerLabels[0]} {
		secrets, err := cluster.CoreV1().Secrets(s.String("namespace")).List(s.ctx, metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return nil, err
		}
		for i := range secrets.Items {
			object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&secrets.Items[i])
			if err != nil {
				return nil, err
			}
			objects = append(objects, &unstructured.Unstructured{Object: object})
		}
	}
	return objects, nil
}

func convertUnsealerSecrets(s *session, inputs []*unstructured.Unstructured) (objects []runtime.Object, leftOut []string, err error) {
	options := vaultunsealer.Options{
		TLS:       v1alpha1.VaultTLS{ServerName: s.String("vault-server-name"), Disabled: s.Bool("vault-plain-http")},
		Container: s.String("vault-container"), AddressVariable: s.String("vault-address-variable"),
	}
	if name := s.String("vault-ca-secret"); name != "" {
		options.TLS.CABundle = &v1alpha1.VaultCABundle{Secret: v1alpha1.VaultObjectName(name)}
	}
	if options.TLS.Disabled && (options.TLS.CABundle != nil || options.TLS.ServerName != "") {
		return nil, nil, errors.New("--vault-plain-http goes with neither --vault-ca-secret nor --vault-server-name")
	}
	secrets := make([]corev1.Secret, len(inputs))
	for i, input := range inputs {
		// The converter's words can quote a value.
		if runtime.DefaultUnstructuredConverter.FromUnstructured(input.Object, &secrets[i]) != nil {
			return nil, nil, fmt.Errorf("the Secret %s is not valid: values under data must be base64, and all values strings", input.GetName())
		}
	}
	vaults, leftOut := vaultunsealer.Convert(secrets, options)
	for _, vault := range vaults {
		objects = append(objects, vault)
	}
	return objects, leftOut, nil
}
