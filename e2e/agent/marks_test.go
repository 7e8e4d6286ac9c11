package agent_test

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"plinth.dev/plinth/agent/marker"
	"plinth.dev/plinth/e2e/machine"
	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/sampleboot"
)

func waitLowered(bed *testbed.Test, name string) {
	bed.Eventually(name+" losing its trusted label", func() error {
		node := object(bed, name)
		if node.Labels[marks.Trusted] != "" || !marks.Has(node.Spec.Taints, unverified) {
			return fmt.Errorf("it has %v and %v", node.Labels, node.Spec.Taints)
		}
		return nil
	})
}

func TestMarksItsNodeWithTheAggregatorDown(t *testing.T) {
	bed := shared.For(t)
	theirs := corev1.Taint{Key: "example.com/dedicated", Value: "shop", Effect: corev1.TaintEffectPreferNoSchedule}
	extended := addTrusted(bed, testbed.NodeSpec{Name: "extended", Taints: []corev1.Taint{theirs}})
	rebooted := addTrusted(bed, testbed.NodeSpec{Name: "rebooted"})
	released := addTrusted(bed, testbed.NodeSpec{Name: "released"})
	steady := bed.Node("node-1")
	restartAggregator := stopAggregator(t, bed)
	bed.Patch(released.Name, &corev1.Node{}, `metadata: {labels: {`+marks.Released+`: "true"}}`)

	// Neither its own restart, nor a file that runs, nor a PCR that anybody can reset, is a change.
	steady.Agent.Kill()
	bed.Must(steady.Agent.Start(t.Context()))
	bed.Must(steady.Machine.Measure("/usr/bin/true", tampering))
	bed.Must(steady.Machine.Extend(16, tampering))
	waitReady(bed, steady)
	bed.Must(released.Machine.Extend(8, tampering))
	waitMetric(bed, released, 1, "plinth_agent_boot_changes_total")

	bed.Must(extended.Machine.Extend(8, tampering))
	waitLowered(bed, extended.Name)
	if !marks.Has(object(bed, extended.Name).Spec.Taints, theirs) {
		t.Error("somebody else's taint is gone")
	}
	waitEvent(bed, extended.Name, "BootChanged")
	// The agent does not see this one happen, and the kubelet does not tell.
	rebooted.Agent.Kill()
	bed.Must(rebooted.Machine.Boot(t.Context(), sampleboot.Good))
	bed.Must(rebooted.Agent.Start(t.Context()))
	waitLowered(bed, rebooted.Name)

	bed.Consistently("the other nodes keeping their marks", time.Second, func() error {
		for _, name := range []string{steady.Name, released.Name} {
			if node := object(bed, name); node.Labels[marks.Trusted] != "true" || len(node.Spec.Taints) > 0 {
				return fmt.Errorf("%s has %v and %v", name, node.Labels, node.Spec.Taints)
			}
		}
		return nil
	})
	if refused := metric(bed, released, "plinth_agent_node_patches_total", "purpose=lower"); refused > 0 {
		t.Errorf("the released node's agent tried %v patches", refused)
	}
	bed.Patch(released.Name, &corev1.Node{}, `metadata: {labels: {`+marks.Released+`: null}}`)
	waitLowered(bed, released.Name)

	restartAggregator()
	bed.WaitVerdict(extended.Name, v1alpha1.Untrusted)
	bed.WaitVerdict(rebooted.Name, v1alpha1.Trusted)
}

func TestResetUnderTheAgentEndsTrustedWithoutAFight(t *testing.T) {
	bed := shared.For(t)
	node := addTrusted(bed, testbed.NodeSpec{Name: "reset"})
	for range 3 {
		before := object(bed, node.Name).Labels[marks.Boot]
		node.Agent.Freeze()
		bed.Must(node.Machine.Boot(t.Context(), sampleboot.Good))
		node.Agent.Thaw()
		bed.Eventually("the new boot being Trusted", func() error {
			if now := object(bed, node.Name); now.Labels[marks.Trusted] != "true" || now.Labels[marks.Boot] == before || len(now.Spec.Taints) > 0 {
				return fmt.Errorf("it has %v and %v", now.Labels, now.Spec.Taints)
			}
			return nil
		})
	}
	bed.WaitQuiet(time.Second)
	if patches := metric(bed, node, "plinth_agent_node_patches_total", "purpose=lower", "result=ok"); patches > 3 {
		t.Errorf("three resets took %v patches", patches)
	}
}

func TestRestartsAndQuotesWriteNothing(t *testing.T) {
	bed := shared.For(t)
	node := bed.Node("node-1")
	setInterval(t, bed, "200ms", "1m")
	bed.WaitVerdict(node.Name, v1alpha1.Trusted)
	waitProblems(bed, node.Name)
	bed.WaitQuiet(2 * time.Second)
	since := bed.Revision()
	// More kills than swtpm has slots for keys.
	for i := range 5 {
		if i == 0 {
			bed.Must(node.Agent.Terminate())
		} else {
			node.Agent.Kill()
		}
		bed.Must(node.Agent.Start(t.Context()))
		waitMetric(bed, node, 3, "plinth_agent_quotes_total", "result=ok")
	}
	writes, err := bed.WritesSince(t.Context(), since)
	bed.Must(err)
	for _, write := range writes.Without("leases") {
		if strings.Contains(write.Name, node.Name) || strings.Contains(write.Name, "plinth-agent") {
			t.Errorf("written: %+v", write)
		}
	}
}

func TestPlatformLabels(t *testing.T) {
	bed := shared.For(t)
	node := bed.AddNode(testbed.NodeSpec{Name: "labelled", NoAgent: true, Labels: map[string]string{marker.LabelSEV: "true", "example.com/rack": "7"}})
	for name, content := range map[string]string{
		machine.ProcFS + "/cpuinfo":                                    "flags\t\t: fpu sgx\n",
		machine.SysFS + "/class/iommu/dmar0/uevent":                    "",
		machine.SysFS + "/bus/pci/devices/0000:3b:00.0/sriov_totalvfs": "8\n",
		machine.SysFS + "/module/kvm_intel/parameters/tdx":             "Y\n",
	} {
		bed.Must(node.Machine.WriteFile(name, []byte(content)))
	}
	bed.Must(node.Agent.Start(t.Context()))
	wait := func() {
		bed.Eventually("the platform's labels", func() error {
			got := object(bed, node.Name).Labels
			rack := got["example.com/rack"]
			maps.DeleteFunc(got, func(key, _ string) bool { return !strings.HasPrefix(key, marks.PlatformPrefix) })
			if rack != "7" || got[marker.LabelTPMFirmware] == "" || !maps.Equal(got, map[string]string{
				marker.LabelTPM: "2.0", marker.LabelTPMManufacturer: "IBM", marker.LabelTPMFirmware: got[marker.LabelTPMFirmware],
				marker.LabelSGX: "true", marker.LabelTDX: "true", marker.LabelIOMMU: "true", marker.LabelSRIOV: "true", marker.LabelLockdown: "integrity",
			}) {
				return fmt.Errorf("they are %v, and the rack is %q", got, rack)
			}
			return nil
		})
	}
	wait()
	bed.Patch(node.Name, &corev1.Node{}, `metadata: {labels: {`+marker.LabelSGX+`: null, `+marker.LabelLockdown+`: none}}`)
	wait()
}

func TestOutlastsTheAPIServer(t *testing.T) {
	bed := shared.For(t)
	node := addTrusted(bed, testbed.NodeSpec{Name: "cut-off"})
	restartAggregator := stopAggregator(t, bed)
	bed.StopAPIServer()
	start := func() { bed.Must(bed.StartAPIServer(context.WithoutCancel(t.Context()))) }
	t.Cleanup(start)
	bed.Must(node.Machine.Extend(4, tampering))
	waitMetric(bed, node, 1, "plinth_agent_node_patches_total", "purpose=lower", "result=failed")
	waitReady(bed, node)
	start()
	waitLowered(bed, node.Name)
	restartAggregator()
	bed.WaitVerdict(node.Name, v1alpha1.Untrusted)
}
