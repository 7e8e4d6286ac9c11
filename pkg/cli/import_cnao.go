package cli

import (
	"fmt"

	"github.com/urfave/cli/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"

	"plinth.dev/plinth/pkg/cnao"
	"plinth.dev/plinth/pkg/kube"
)

func init() {
	registerConverter(converter{
		name: "cnao", usage: "the cluster-network-addons-operator's NetworkAddonsConfig becomes Addons",
		flags:  []cli.Flag{&cli.StringFlag{Name: "cnao-namespace", Value: cnao.DefaultNamespace, Usage: "the `NAMESPACE` of the operator's addons, which they keep"}},
		claims: cnao.Claims,
		fetch:  fetchCNAO,
		convert: func(s *session, objects []*unstructured.Unstructured) ([]runtime.Object, []string, error) {
			conversion, err := cnao.Convert(objects, s.String("cnao-namespace"))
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

func fetchCNAO(s *session, cluster *kube.Cluster) (objects []*unstructured.Unstructured, err error) {
	client, err := dynamic.NewForConfig(cluster.Config)
	if err != nil {
		return nil, err
	}
	configs, err := client.Resource(cnao.Resource).List(s.ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("listing NetworkAddonsConfigs: %w", err)
	}
	for i := range configs.Items {
		objects = append(objects, &configs.Items[i])
	}
	inUse, err := client.Resource(corev1.SchemeGroupVersion.WithResource("configmaps")).
		Namespace(s.String("cnao-namespace")).Get(s.ctx, cnao.RangeConfigMap, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return objects, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the MAC range in use: %w", err)
	}
	return append(objects, inUse), nil
}
