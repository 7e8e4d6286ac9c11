// Package platform reads what sysfs and procfs say of a machine. Nothing proves any of it.
package platform

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/text"
)

// The lengths that a NodeReport allows.
const maxName, maxModuleName, maxBootID = 128, 64, 64

// Machine is where sysfs and procfs are mounted. What is read here is the same in a container.
type Machine struct{ Sysfs, Procfs string }

// BootID returns the number that the kernel drew when it started. kexec changes it and leaves the TPM be.
func (m Machine) BootID() (string, error) {
	path := filepath.Join(m.Procfs, "sys/kernel/random/boot_id")
	data, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("reading the kernel's boot ID: %w", err)
	}
	id := strings.TrimSpace(string(data))
	if id == "" {
		return "", fmt.Errorf("the kernel's boot ID in %s is empty", path)
	}
	return text.Line(id, maxBootID), nil
}

// Cmdline returns the kernel's command line exactly, or "" if it cannot be read.
func (m Machine) Cmdline() string {
	data, _ := os.ReadFile(filepath.Join(m.Procfs, "cmdline"))
	return strings.TrimSuffix(string(data), "\n")
}

// Facts describes the machine, but for its TPM and its lockdown mode. What cannot be read is absent.
func (m Machine) Facts() v1alpha1.Platform {
	flags := m.cpuFlags()
	iommus, _ := os.ReadDir(filepath.Join(m.Sysfs, "class/iommu"))
	return v1alpha1.Platform{
		Vendor: text.Line(m.attribute("class/dmi/id/sys_vendor"), maxName),
		Model:  text.Line(m.attribute("class/dmi/id/product_name"), maxName),
		// The kernel clears this flag if the firmware has SGX off.
		SGX: slices.Contains(flags, "sgx"),
		// A host can run such guests if KVM says so: the CPU's flag for SEV stays set when they are off.
		TDX: m.switchedOn("module/kvm_intel/parameters/tdx") || slices.Contains(flags, "tdx_guest"),
		SEV: m.switchedOn("module/kvm_amd/parameters/sev") || m.exists("class/misc/sev-guest"),
		// Only an IOMMU that a driver has taken is listed.
		IOMMU:         len(iommus) > 0,
		SRIOV:         m.hasSRIOV(),
		KernelModules: m.modules(),
	}
}

func (m Machine) attribute(path string) string {
	data, _ := os.ReadFile(filepath.Join(m.Sysfs, path))
	return strings.TrimSpace(string(data))
}

func (m Machine) exists(path string) bool {
	_, err := os.Stat(filepath.Join(m.Sysfs, path))
	return err == nil
}

// switchedOn reads a module's parameter, which is a bool in some kernels and an int in others.
func (m Machine) switchedOn(path string) bool {
	value := m.attribute(path)
	return value == "Y" || value == "1"
}

func (m Machine) hasSRIOV() bool {
	const devices = "bus/pci/devices"
	entries, _ := os.ReadDir(filepath.Join(m.Sysfs, devices))
	return slices.ContainsFunc(entries, func(device os.DirEntry) bool {
		functions := m.attribute(filepath.Join(devices, device.Name(), "sriov_totalvfs"))
		return functions != "" && functions != "0"
	})
}

// cpuFlags returns the first processor's flags. Reading on would make the kernel visit every other.
func (m Machine) cpuFlags() (flags []string) {
	m.scan("cpuinfo", func(line string) bool {
		if name, value, _ := strings.Cut(line, ":"); strings.TrimSpace(name) == "flags" {
			flags = strings.Fields(value)
		}
		return flags == nil && line != ""
	})
	return flags
}

func (m Machine) modules() (names []string) {
	m.scan("modules", func(line string) bool {
		if name, _, _ := strings.Cut(line, " "); name != "" {
			names = append(names, text.Line(strings.Clone(name), maxModuleName))
		}
		return true
	})
	slices.Sort(names)
	return names[:min(len(names), v1alpha1.MaxKernelModules)]
}

// scan hands the lines of a file of procfs to take, until that returns false.
func (m Machine) scan(path string, take func(line string) bool) {
	file, err := os.Open(filepath.Join(m.Procfs, path))
	if err != nil {
		return
	}
	defer file.Close()
	for lines := bufio.NewScanner(file); lines.Scan() && take(lines.Text()); {
	}
}
