// Package cluster is the agent's narrow view of the Kubernetes API: its own Node, the pods on it, one
// ConfigMap, and events. client-go's clientset would register every API group, and double its memory.
package cluster

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

const (
	component = "plinth-agent"
	// requestTimeout bounds every request but a watch.
	requestTimeout = 10 * time.Second
)

// Client acts for the agent of one node.
type Client struct {
	rest *rest.RESTClient
	node string
}

// New returns a client, without calling the API server.
func New(config *rest.Config, node string) (*Client, error) {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.Node{}, &corev1.NodeList{}, &corev1.Pod{}, &corev1.PodList{},
		&corev1.ConfigMap{}, &corev1.ConfigMapList{}, &corev1.Event{}, &metav1.Status{})
	metav1.AddToGroupVersion(scheme, corev1.SchemeGroupVersion)

	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion = "/api", &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.ContentType = runtime.ContentTypeProtobuf
	// Each caller bounds its own rate. A shared bound could make a taint wait behind an event.
	config.QPS = -1
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("setting up a client for the API server: %w", err)
	}
	return &Client{rest: client, node: node}, nil
}

// Node reads the agent's Node from the API server.
func (c *Client) Node(ctx context.Context) (*corev1.Node, error) {
	node := &corev1.Node{}
	if err := c.rest.Get().Resource("nodes").Name(c.node).Timeout(requestTimeout).Do(ctx).Into(node); err != nil {
		return nil, fmt.Errorf("reading Node %s: %w", c.node, err)
	}
	return node, nil
}

// PatchNode applies a JSON merge patch to the agent's Node.
func (c *Client) PatchNode(ctx context.Context, patch []byte) error {
	err := c.rest.Patch(types.MergePatchType).Resource("nodes").Name(c.node).Param("fieldManager", component).
		Body(patch).Timeout(requestTimeout).Do(ctx).Error()
	if err != nil {
		return fmt.Errorf("patching Node %s: %w", c.node, err)
	}
	return nil
}
