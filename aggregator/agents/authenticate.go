package agents

import (
	"context"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/wire"
)

// SlimPod returns what the aggregator reads of a pod in its own namespace, where every node has one.
func SlimPod(full *corev1.Pod) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: full.Namespace, Name: full.Name, UID: full.UID, ResourceVersion: full.ResourceVersion,
			Labels: full.Labels, DeletionTimestamp: full.DeletionTimestamp,
		},
		Spec: corev1.PodSpec{NodeName: full.Spec.NodeName},
	}
}

// authenticate reads the Hello, and attaches the connection to the node that its token proves. Until it
// has, nothing that the caller says touches any node.
func (s *Server) authenticate(ctx context.Context, p *Peer) error {
	state := p.conn.ConnectionState()
	if state.NegotiatedProtocol != wire.Protocol {
		return reason.Errorf(reason.UnsupportedVersion, "this aggregator speaks %s", wire.Protocol)
	}
	message, err := wire.Read[wire.ToAggregator](p.conn, wire.MaxHello)
	if err != nil {
		return err
	}
	if message.Hello == nil {
		return reason.Errorf(reason.MessageMalformed, "the first message must be a hello")
	}
	user, err := s.Tokens.Authenticate(ctx, p.conn.RemoteAddr().String(), message.Hello.Token)
	if err != nil {
		return err
	}
	if want := fmt.Sprintf("system:serviceaccount:%s:%s", s.Account.Namespace, s.Account.Name); user.Username != want {
		return reason.Errorf(reason.NotAnAgent, "the token is of %s, not of %s", user.Username, want)
	}
	node, podName, podUID := claim(user, "node-name"), claim(user, "pod-name"), types.UID(claim(user, "pod-uid"))
	if node == "" || podUID == "" {
		return reason.Errorf(reason.NotAnAgent, "the token is not bound to a pod on a node")
	}
	if node != message.Hello.Node {
		return reason.Errorf(reason.WrongNode, "the token is for node %s, not for %.253q", node, message.Hello.Node)
	}
	// The API server remembers a good token for ten seconds, and honours a terminating pod's.
	if err := s.checkPod(ctx, podName, podUID); err != nil {
		return err
	}
	if p.binding, err = wire.Bind(state, node); err != nil {
		return err
	}

	p.node, p.pod = node, podUID
	// The API server does not check that the token's Node is still the one of that name.
	if p.link, err = s.Fleet.Attach(node, types.UID(claim(user, "node-uid")), p); err != nil {
		return err
	}
	handlers := s.add(p)
	// Once more, for a deletion that the watch brought before there was a connection to end.
	if err := s.checkPod(ctx, podName, podUID); err != nil {
		return err
	}
	if err := p.welcome(); err != nil {
		return err
	}
	for _, connected := range handlers {
		connected(p)
	}
	return nil
}

func claim(user *authenticationv1.UserInfo, name string) string {
	if values := user.Extra["authentication.kubernetes.io/"+name]; len(values) == 1 {
		return values[0]
	}
	return ""
}

func (s *Server) checkPod(ctx context.Context, name string, uid types.UID) error {
	key, pod := client.ObjectKey{Namespace: s.Account.Namespace, Name: name}, &corev1.Pod{}
	err := s.cache.Get(ctx, key, pod)
	if err != nil || pod.UID != uid {
		// The cache may not have a new pod yet.
		err = s.live.Get(ctx, key, pod)
	}
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		return reason.Errorf(reason.Unavailable, "looking for the token's pod: %w", err)
	case err != nil || pod.UID != uid || pod.DeletionTimestamp != nil:
		return podGone(name)
	}
	return nil
}

func podGone(name string) error {
	return reason.Errorf(reason.PodGone, "the token's pod %s is deleted", name)
}
