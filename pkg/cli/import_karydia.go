package cli

import (
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"plinth.dev/plinth/pkg/cmdline"
	"plinth.dev/plinth/pkg/karydia"
	"plinth.dev/plinth/pkg/kube"
)

func init() {
	registerConverter(converter{
		name: "karydia", usage: "KarydiaNetworkPolicies and the KarydiaConfig become NetworkBaselines and network settings",
		flags: []cli.Flag{
			&cli.StringFlag{Name: "karydia-config", Value: karydia.DefaultConfig, Usage: "the `NAME` in karydia's --config"},
			&cli.StringSliceFlag{Name: "karydia-excludes", Usage: "the `NAMESPACES` in karydia's --default-network-policy-excludes", DefaultText: "kube-system"},
		},
		claims: karydia.Claims,
		fetch:  fetchKarydia,
		convert: func(s *session, objects []*unstructured.Unstructured) ([]runtime.Object, []string, error) {
			conversion, err := karydia.Convert(objects, karydia.Options{Config: s.String("karydia-config"), Excludes: cmdline.List(s.Context, "karydia-excludes")})
			if err != nil {
				return nil, nil, err
			}
			for _, advice := range conversion.Advice {
				s.note("Note: %s", advice)
			}
			return conversion.Objects, conversion.LeftOut, nil
		},
	})
}

func fetchKarydia(s *session, cluster *kube.Cluster) (objects []*unstructured.Unstructured, err error) {
	client, err := dynamic.NewForConfig(cluster.Config)
	if err != nil {
		return nil, err
	}
	for _, resource := range []schema.GroupVersionResource{
		karydia.GroupVersion.WithResource("karydiaconfigs"), karydia.GroupVersion.WithResource("karydianetworkpolicies"),
		corev1.SchemeGroupVersion.WithResource("namespaces"),
	} {
		list, err := client.Resource(resource).List(s.ctx, metav1.ListOptions{})
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("listing %s: %w", resource.Resource, err)
		}
		for i := range list.Items {
			objects = append(objects, &list.Items[i])
		}
	}
	return slices.DeleteFunc(objects, func(object *unstructured.Unstructured) bool { return !karydia.Claims(object) }), nil
}
