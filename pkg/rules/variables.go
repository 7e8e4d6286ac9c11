package rules

import (
	"github.com/google/cel-go/cel"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/kernelargs"
)

// Facts is all that a rule can see. None of it is self-reported.
type Facts struct {
	Claims *v1alpha1.Claims
	// Node and Tags are from the Enrollment.
	Node string
	Tags map[string]v1alpha1.LabelValue
	// Manufacturer and Model are from the TPM's certificate, and empty unless that chains to a CA of the policy's.
	Manufacturer, Model string
}

// variable is one name that a rule can use.
type variable struct {
	kind *cel.Type
	// value returns false if the claim is absent.
	value func(*Facts) (any, bool)
}

var (
	stringList = cel.ListType(cel.StringType)
	stringMap  = cel.MapType(cel.StringType, cel.StringType)
)

var variables = map[string]variable{
	"node.name": {cel.StringType, func(f *Facts) (any, bool) { return f.Node, f.Node != "" }},
	"node.tags": {stringMap, func(f *Facts) (any, bool) { return plain(f.Tags), f.Node != "" }},

	"tpm.manufacturer": {cel.StringType, func(f *Facts) (any, bool) { return f.Manufacturer, f.Manufacturer != "" }},
	"tpm.model":        {cel.StringType, func(f *Facts) (any, bool) { return f.Model, f.Model != "" }},
	"tpm.firmwareVersion": {cel.StringType, func(f *Facts) (any, bool) {
		return string(f.Claims.TPM.FirmwareVersion), f.Claims.TPM.FirmwareVersion != ""
	}},
	"tpm.bank": {cel.StringType, func(f *Facts) (any, bool) { return string(f.Claims.Bank), true }},
	"pcrs":     {stringMap, func(f *Facts) (any, bool) { return plain(f.Claims.PCRs), true }},

	"boot.secureBoot": boot(cel.BoolType, func(b *v1alpha1.BootClaims) (any, bool) {
		return b.SecureBoot != nil && *b.SecureBoot, b.SecureBoot != nil
	}),
	"boot.cmdline": cmdline(cel.StringType, func(line string) any { return line }),
	"boot.args":    cmdline(stringList, func(line string) any { return kernelargs.Split(line) }),
	"boot.firmware.digest": boot(cel.StringType, func(b *v1alpha1.BootClaims) (any, bool) {
		if b.Firmware == nil {
			return nil, false
		}
		return string(b.Firmware.Digest), true
	}),
	"boot.firmware.version": boot(cel.StringType, func(b *v1alpha1.BootClaims) (any, bool) {
		if b.Firmware == nil {
			return nil, false
		}
		return b.Firmware.Version, b.Firmware.Version != ""
	}),
	"boot.applications": boot(stringList, func(b *v1alpha1.BootClaims) (any, bool) {
		return each(b.Applications, func(m v1alpha1.Measured) string { return string(m.Digest) })
	}),
	"boot.authorities": boot(stringList, func(b *v1alpha1.BootClaims) (any, bool) {
		return each(b.Authorities, func(a v1alpha1.Authority) string { return string(a.Digest) })
	}),
	"boot.authoritySubjects": boot(stringList, func(b *v1alpha1.BootClaims) (any, bool) {
		return each(b.Authorities, func(a v1alpha1.Authority) string { return a.Subject })
	}),
}

func boot(kind *cel.Type, value func(*v1alpha1.BootClaims) (any, bool)) variable {
	return variable{kind, func(f *Facts) (any, bool) {
		if f.Claims.Boot == nil {
			return nil, false
		}
		return value(f.Claims.Boot)
	}}
}

func cmdline(kind *cel.Type, value func(string) any) variable {
	return boot(kind, func(b *v1alpha1.BootClaims) (any, bool) {
		if b.Cmdline == nil {
			return nil, false
		}
		return value(*b.Cmdline), true
	})
}

// each takes an empty list for an absent one: all() would be true of it.
func each[T any](items []T, pick func(T) string) ([]string, bool) {
	picked := make([]string, len(items))
	for i, item := range items {
		picked[i] = pick(item)
	}
	return picked, len(items) > 0
}

func plain[V ~string](m map[string]V) map[string]string {
	converted := make(map[string]string, len(m))
	for key, value := range m {
		converted[key] = string(value)
	}
	return converted
}
