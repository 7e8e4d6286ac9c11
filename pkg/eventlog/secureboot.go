package eventlog

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/ekcert"
	"plinth.dev/plinth/pkg/text"
)

// secureBootValues are on, off, and not there at all, which is off too.
var secureBootValues = digestsOf(
	EncodeVariable(GlobalVariable, "SecureBoot", []byte{1}),
	EncodeVariable(GlobalVariable, "SecureBoot", []byte{0}),
	EncodeVariable(GlobalVariable, "SecureBoot", nil),
)

// SecureBoot returns the firmware's SecureBoot variable, or nil if the log does not prove it. The
// variable is found by its digest, so neither a type nor data can hide or fake it.
func (m *Matched) SecureBoot() *bool {
	separator := m.separator(pcrSecureBoot)
	var on, off bool
	for i, e := range m.pcrs[pcrSecureBoot] {
		// Anyone can extend after the separator, so from there on an event can only cast doubt.
		value := m.which(&secureBootValues, e)
		on = on || value == 0 && i < separator
		off = off || value > 0
	}
	if on == off {
		return nil
	}
	return &on
}

var (
	bypasses     = digestsOf([]byte("UEFI Debug Mode"), EncodeVariable(ShimVariable, "MokSBState", []byte{1}))
	bypassCauses = []string{"the firmware's debugger is enabled", "shim's validation is disabled"}
)

// Bypass says why unsigned code could run even with Secure Boot on, or returns "".
func (m *Matched) Bypass() string {
	for _, e := range m.pcrs[pcrSecureBoot] {
		if i := m.which(&bypasses, e); i >= 0 {
			return bypassCauses[i]
		}
	}
	return ""
}

// settings are the variables in PCR 7 that admit no code. Any other name is taken for an authority:
// shims differ in what they call theirs.
var settings = []string{
	"SecureBoot", "PK", "KEK", "dbx", "dbt", "dbr", "AuditMode", "DeployedMode", "SetupMode",
	"SbatLevel", "MokListTrusted", "MokSBState", "MokPolicy",
}

// authorities returns nil if any event of PCR 7 is unreadable, since that could hide one.
func (m *Matched) authorities() (authorities []v1alpha1.Authority) {
	separator := m.separator(pcrSecureBoot)
	if separator < 0 {
		return nil
	}
	sawDatabase := false
	for i, e := range m.pcrs[pcrSecureBoot] {
		if m.which(&separators, e) >= 0 {
			continue
		}
		data, ok := m.boundVariable(e)
		if !ok {
			return nil
		}
		name, value, ok := parseVariable(data)
		if !ok || slices.Contains(settings, name) {
			continue
		}
		// The whole database goes by the same name as the entries of it that were used.
		if name == "db" && i < separator && !sawDatabase {
			sawDatabase = true
			continue
		}
		if authority := authorityOf(value); !slices.Contains(authorities, authority) {
			authorities = append(authorities, authority)
		}
		if len(authorities) > v1alpha1.MaxAuthorities {
			return nil
		}
	}
	return authorities
}

// boundVariable returns what e measured. Shim 15 and older log one byte more than they hash.
func (m *Matched) boundVariable(e measurement) ([]byte, bool) {
	if m.algorithm.binds(e.digest, e.Data) {
		return e.Data, true
	}
	data := e.Data[:max(len(e.Data)-1, 0)]
	return data, m.algorithm.binds(e.digest, data)
}

// authorityOf reads an EFI_SIGNATURE_DATA, or the bare certificate that shim logs for its own key.
func authorityOf(value []byte) v1alpha1.Authority {
	entry := value
	subject, ok := ekcert.Subject(entry)
	if !ok && len(value) > guidSize {
		entry = value[guidSize:]
		subject, _ = ekcert.Subject(entry)
	}
	digest := sha256.Sum256(entry)
	authority := v1alpha1.Authority{Digest: hexOf(digest[:])}
	if text.Line(subject, v1alpha1.MaxClaimName) == subject {
		authority.Subject = subject
	}
	return authority
}

func hexOf(digest []byte) v1alpha1.Hex { return v1alpha1.Hex(hex.EncodeToString(digest)) }
