package testbed_test

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/kubelet"
	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/sampleboot"
)

var shared = testbed.Shared{Options: testbed.Options{Nodes: testbed.Nodes(2)}}

func TestMain(m *testing.M) { shared.Main(m) }

func pod(name, node string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {nodeName: %s, containers: [{name: c, image: app}]}}", name, node)
}

func waitContainer(bed *testbed.Test, key, what string, is func(corev1.ContainerStatus) bool) *corev1.Pod {
	var pod corev1.Pod
	bed.Eventually(key+" "+what, func() error {
		pod = corev1.Pod{}
		if bed.Get(key, &pod); len(pod.Status.ContainerStatuses) == 0 || !is(pod.Status.ContainerStatuses[0]) {
			return fmt.Errorf("its status is %v", pod.Status.ContainerStatuses)
		}
		return nil
	})
	return &pod
}

func TestWorkloadsRollOutAndJobsComplete(t *testing.T) {
	bed := shared.For(t)
	bed.Must(bed.CreateNamespace(t.Context(), "shop", nil))
	bed.Apply(`
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}, spec: {replicas: 6, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {initContainers: [{name: i, image: app}], containers: [{name: c, image: app}]}}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: once, namespace: shop}, spec: {
  template: {spec: {restartPolicy: Never, containers: [{name: c, image: app}]}}}}`)
	bed.Eventually("both to finish", func() error {
		var web appsv1.Deployment
		var once batchv1.Job
		bed.Get("shop/web", &web)
		bed.Get("shop/once", &once)
		if web.Status.AvailableReplicas != 6 || once.Status.CompletionTime == nil {
			return fmt.Errorf("%d replicas are available, and the Job's status is %v", web.Status.AvailableReplicas, once.Status)
		}
		return nil
	})
	var pods corev1.PodList
	bed.Must(bed.Client.List(t.Context(), &pods, client.InNamespace("shop")))
	seen := map[string]bool{}
	for _, pod := range pods.Items {
		ip, id := pod.Status.PodIP, pod.Status.ContainerStatuses[0].ContainerID
		if !netip.MustParseAddr(ip).IsLoopback() || seen[ip] || seen[id] {
			t.Errorf("%s has the address %s and the container %s", pod.Name, ip, id)
		}
		seen[ip], seen[id] = true, true
	}
	bed.WaitQuiet(500 * time.Millisecond)
}

func TestHooksAndAnnotationsDirectAPod(t *testing.T) {
	bed := shared.For(t)
	release := bed.PlayPods(func(pod *corev1.Pod, play *kubelet.Play) {
		if pod.Name == "directed" {
			play.State = kubelet.Held
		}
	})
	bed.Apply(pod("directed", "node-1"))
	const key = "default/directed"
	waitContainer(bed, key, "to be held", func(c corev1.ContainerStatus) bool { return c.State.Waiting != nil })
	release()
	waitContainer(bed, key, "to be ready", func(c corev1.ContainerStatus) bool { return c.Ready })

	annotate := func(annotations string) { bed.Patch(key, &corev1.Pod{}, "metadata: {annotations: {"+annotations+"}}") }
	annotate(kubelet.ContainerIDAnnotation + ": containerd://second, " + kubelet.IPAnnotation + ": 127.0.0.9")
	restarted := waitContainer(bed, key, "to restart", func(c corev1.ContainerStatus) bool {
		return c.ContainerID == "containerd://second" && c.RestartCount == 1
	})
	if restarted.Status.PodIP != "127.0.0.9" {
		t.Errorf("its address is %s", restarted.Status.PodIP)
	}
	annotate(kubelet.StateAnnotation + ": crash-loop")
	waitContainer(bed, key, "to crash", func(c corev1.ContainerStatus) bool {
		return !c.Ready && c.State.Waiting != nil && c.State.Waiting.Reason == "CrashLoopBackOff"
	})
	bed.Delete(pod("directed", "node-1"))
	bed.WaitGone(key, &corev1.Pod{})
}

func TestKubeletsAndAgentsHaveOnlyTheirOwnRights(t *testing.T) {
	bed := shared.For(t)
	label := func(c client.Client, name, key string) error {
		node := &corev1.Node{}
		node.Name = name
		return c.Patch(t.Context(), node, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata": {"labels": {%q: "x"}}}`, key)))
	}
	for who, c := range map[string]client.Client{"kubelet": bed.AsKubelet("node-1"), "agent": bed.AsAgent("node-1")} {
		bed.Must(label(c, "node-1", "platform.plinth.dev/"+who))
		if err := label(c, "node-2", "platform.plinth.dev/"+who); !apierrors.IsForbidden(err) {
			t.Errorf("the %s labelled another node: %v", who, err)
		}
		if err := label(c, "node-1", "node-restriction.kubernetes.io/x"); !apierrors.IsForbidden(err) {
			t.Errorf("the %s set a guarded label: %v", who, err)
		}
	}
}

func TestANodesLife(t *testing.T) {
	bed, ctx := shared.For(t), t.Context()
	node := bed.AddNode(testbed.NodeSpec{Name: "mortal", Labels: map[string]string{"pool": "spot"}})
	object := func() *corev1.Node {
		object, err := node.Object(ctx)
		bed.Must(err)
		return object
	}
	agentPod := func() types.UID {
		pod, err := node.Agent.Pod(ctx)
		bed.Must(err)
		return pod.UID
	}
	first, firstAgent := object(), agentPod()

	bed.Apply(pod("evicted", node.Name))
	bed.WaitPod("default/evicted", corev1.PodRunning)
	bed.Patch(node.Name, &corev1.Node{}, "spec: {taints: [{key: test, effect: NoExecute}]}")
	bed.WaitGone("default/evicted", &corev1.Pod{})
	if agentPod() != firstAgent {
		t.Error("a NoExecute taint evicted the agent's pod")
	}

	bed.Must(node.PowerOff(ctx))
	if kubelet.IsReady(object()) {
		t.Error("a node that is off is Ready")
	}
	bed.Must(node.Reboot(ctx, sampleboot.Good))
	rebooted := object()
	if !kubelet.IsReady(rebooted) || rebooted.UID != first.UID || rebooted.Status.NodeInfo.BootID == first.Status.NodeInfo.BootID {
		t.Errorf("a reboot turned\n%v\ninto\n%v", first, rebooted)
	}

	bed.Must(node.Deregister(ctx))
	bed.Must(node.Register(ctx))
	again := object()
	if again.UID == first.UID || again.Labels["pool"] != "spot" || again.Status.NodeInfo.BootID != rebooted.Status.NodeInfo.BootID {
		t.Errorf("registering again turned\n%v\ninto\n%v", rebooted, again)
	}
	if agentPod() == firstAgent {
		t.Error("the new Node has the old agent pod")
	}
}
