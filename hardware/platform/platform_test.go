package platform

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

func machineWith(t *testing.T, files map[string]string) Machine {
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Machine{Sysfs: filepath.Join(dir, "sys"), Procfs: filepath.Join(dir, "proc")}
}

func TestFacts(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		want  v1alpha1.Platform
	}{
		"nothing to read": {},
		"an Intel host": {map[string]string{
			"proc/cpuinfo":                                    "processor\t: 0\nflags\t\t: fpu sgx sgx_lc\nvmx flags\t: ept\n\nprocessor\t: 1\n",
			"proc/modules":                                    "kvm_intel 380928 0 - Live 0x0\nbridge 311296 1 br_netfilter, Live 0x0\n",
			"sys/class/dmi/id/sys_vendor":                     "Dell Inc.\n",
			"sys/class/dmi/id/product_name":                   "PowerEdge\x1b[2J R760   \n",
			"sys/module/kvm_intel/parameters/tdx":             "Y\n",
			"sys/class/iommu/dmar0/uevent":                    "",
			"sys/bus/pci/devices/0000:00:00.0/vendor":         "0x8086\n",
			"sys/bus/pci/devices/0000:3b:00.0/sriov_totalvfs": "64\n",
		}, v1alpha1.Platform{
			Vendor: "Dell Inc.", Model: "PowerEdge\ufffd[2J R760", SGX: true, TDX: true, IOMMU: true, SRIOV: true, KernelModules: []string{"bridge", "kvm_intel"},
		}},
		"features that are switched off": {map[string]string{
			"proc/cpuinfo":                                    "flags\t\t: sgx_lc sev sev_es\n",
			"sys/module/kvm_amd/parameters/sev":               "N\n",
			"sys/bus/pci/devices/0000:3b:00.0/sriov_totalvfs": "0\n",
		}, v1alpha1.Platform{}},
		"an older AMD host": {map[string]string{"sys/module/kvm_amd/parameters/sev": "1\n"}, v1alpha1.Platform{SEV: true}},
		"an SEV-SNP guest":  {map[string]string{"sys/class/misc/sev-guest/dev": "10:125\n"}, v1alpha1.Platform{SEV: true}},
		"a TDX guest":       {map[string]string{"proc/cpuinfo": "flags\t\t: hypervisor tdx_guest\n"}, v1alpha1.Platform{TDX: true}},
		"Arm":               {map[string]string{"proc/cpuinfo": "processor\t: 0\nFeatures\t: fp asimd\n\n"}, v1alpha1.Platform{}},
	} {
		if diff := cmp.Diff(c.want, machineWith(t, c.files).Facts()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestFactsStayWithinTheSchema(t *testing.T) {
	var modules strings.Builder
	for i := range 2 * v1alpha1.MaxKernelModules {
		fmt.Fprintf(&modules, "m%d%s 1 0 - Live 0x0\n", i, strings.Repeat("x", 100))
	}
	facts := machineWith(t, map[string]string{"proc/modules": modules.String(), "sys/class/dmi/id/sys_vendor": strings.Repeat("v", 500)}).Facts()
	if names := facts.KernelModules; len(names) != v1alpha1.MaxKernelModules || !slices.IsSorted(names) || len(names[0]) > maxModuleName || len(facts.Vendor) > maxName {
		t.Errorf("got %+v", facts)
	}
}

func TestBootID(t *testing.T) {
	const file = "proc/sys/kernel/random/boot_id"
	if id, err := machineWith(t, map[string]string{file: "4f1c\n"}).BootID(); id != "4f1c" || err != nil {
		t.Errorf("got %q and %v", id, err)
	}
	for _, files := range []map[string]string{nil, {file: "\n"}} {
		if _, err := machineWith(t, files).BootID(); err == nil || !strings.Contains(err.Error(), "boot_id") {
			t.Errorf("got %v", err)
		}
	}
}
