package eventlog_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/eventlog"
	"plinth.dev/plinth/pkg/eventlog/logtest"
)

const absent = "(absent)"

func show[T any](claim *T) string {
	if claim == nil {
		return absent
	}
	return fmt.Sprint(*claim)
}

func hexSum(content string) v1alpha1.Hex {
	return v1alpha1.Hex(fmt.Sprintf("%x", sum([]byte(content))))
}

func grubBoot(arguments string) []event {
	return slices.Concat(logtest.Firmware("1.0", true),
		[]event{logtest.Application(`\shim.efi`, "shim"), logtest.Application(`\grub.efi`, "grub"), logtest.Application("", "signed kernel")},
		logtest.GRUBLinux("/vmlinuz", "kernel", arguments))
}

func claimsOf(t testing.TB, events ...[]event) *v1alpha1.BootClaims {
	t.Helper()
	m, err := match(t, slices.Concat(events...))
	if err != nil {
		t.Fatal(err)
	}
	return m.Claims("")
}

// disguised returns e as root could rewrite it without changing its digest.
func disguised(e event, kind eventlog.Type, data string) event {
	e.Type, e.Data = kind, []byte(data)
	return e
}

func variable(name string, value []byte) event {
	return logtest.Bound(7, eventlog.VariableAuthority, eventlog.EncodeVariable(eventlog.ShimVariable, name, value))
}

func TestSecureBoot(t *testing.T) {
	on, off, separator := logtest.SecureBoot(1), logtest.SecureBoot(0), logtest.Separator(7)
	failed := logtest.Bound(7, eventlog.Separator, []byte{1, 0, 0, 0})
	for name, c := range map[string]struct {
		events []event
		want   string
	}{
		"on":                               {[]event{on, separator}, "true"},
		"on, with a separator of ones":     {[]event{on, logtest.Bound(7, eventlog.Separator, []byte{255, 255, 255, 255})}, "true"},
		"off":                              {[]event{off, separator}, "false"},
		"empty":                            {[]event{logtest.SecureBoot(), separator}, "false"},
		"not measured":                     {[]event{separator}, absent},
		"an odd value":                     {[]event{logtest.SecureBoot(2), separator}, absent},
		"another vendor's":                 {[]event{variable("SecureBoot", []byte{1}), separator}, absent},
		"keys that are no certificates":    {[]event{on, variable("PK", []byte("junk")), variable("db", []byte("junk")), separator}, "true"},
		"off, with the data of on":         {[]event{disguised(off, on.Type, string(on.Data)), separator}, "false"},
		"off hidden, on appended":          {[]event{disguised(off, eventlog.IPL, "x"), separator, on}, "false"},
		"on appended":                      {[]event{separator, on}, absent},
		"separator hidden, on appended":    {[]event{disguised(separator, eventlog.IPL, "x"), on, separator}, absent},
		"no separator":                     {[]event{on}, absent},
		"something typed as the separator": {[]event{on, logtest.Bound(7, eventlog.Separator, []byte("else"))}, absent},
		"an error separator":               {[]event{on, failed, separator}, absent},
		"off, then on":                     {[]event{off, on, separator}, absent},
		"turned off in the setup":          {[]event{on, separator, off}, absent},
		"a debugger":                       {[]event{logtest.Bound(7, eventlog.EFIAction, []byte("UEFI Debug Mode")), on, separator}, "false"},
		"shim's validation off, hidden":    {[]event{on, separator, disguised(variable("MokSBState", []byte{1}), eventlog.IPL, "")}, "false"},
	} {
		if got := show(claimsOf(t, c.events).SecureBoot); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func certificate(t *testing.T, subject string) []byte {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{SerialNumber: big.NewInt(0x7abcdef1), Subject: pkix.Name{CommonName: subject}}
	der, err := x509.CreateCertificate(nil, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	return der
}

func TestAuthorities(t *testing.T) {
	owner := []byte("sixteen byte id.")
	vendor, hostile, hash := certificate(t, "Vendor"), certificate(t, "\x1b[2J"), sum([]byte("image"))
	negative := bytes.Replace(vendor, []byte{0x7a, 0xbc, 0xde, 0xf1}, []byte{0xfa, 0xbc, 0xde, 0xf1}, 1)
	entry := func(name string, value []byte) event { return variable(name, slices.Concat(owner, value)) }
	authority := func(value []byte, subject string) []v1alpha1.Authority {
		return []v1alpha1.Authority{{Digest: hexSum(string(value)), Subject: subject}}
	}
	oldShim := variable("Shim", vendor)
	oldShim.Content = append(oldShim.Content, 0, 0, 0, 0, 0)
	oldShim.Data = append(slices.Clone(oldShim.Content), 0xaf)
	var many []event
	for i := range v1alpha1.MaxAuthorities + 1 {
		many = append(many, entry("db", []byte{byte(i)}))
	}
	for name, c := range map[string]struct {
		events []event
		want   []v1alpha1.Authority
	}{
		"db, twice":            {[]event{entry("db", vendor), entry("db", vendor)}, authority(vendor, "CN=Vendor")},
		"vendor_db":            {[]event{entry("vendor_db", vendor)}, authority(vendor, "CN=Vendor")},
		"an old shim":          {[]event{oldShim}, authority(vendor, "CN=Vendor")},
		"a hash":               {[]event{entry("MokListRT", hash)}, authority(hash, "")},
		"a negative serial":    {[]event{entry("db", negative)}, authority(negative, "CN=Vendor")},
		"an unclean subject":   {[]event{entry("db", hostile)}, authority(hostile, "")},
		"shim's settings":      {[]event{variable("SbatLevel", []byte("sbat,1")), entry("db", vendor)}, authority(vendor, "CN=Vendor")},
		"one of another type":  {[]event{logtest.Bound(7, eventlog.EFIAction, entry("db", vendor).Data)}, authority(vendor, "CN=Vendor")},
		"one hidden":           {[]event{entry("db", vendor), disguised(entry("MokList", hash), eventlog.EFIAction, "harmless")}, nil},
		"one with false data":  {[]event{disguised(entry("db", hash), eventlog.VariableAuthority, string(entry("db", vendor).Data))}, nil},
		"more than a list has": {many, nil},
	} {
		before := []event{logtest.SecureBoot(1), variable("db", []byte("the whole database")), logtest.Separator(7)}
		if diff := cmp.Diff(c.want, claimsOf(t, before, c.events).Authorities); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
	early := []event{variable("db", []byte("the whole database")), entry("db", vendor)}
	if got := claimsOf(t, early, []event{logtest.Separator(7)}).Authorities; !slices.Equal(got, authority(vendor, "CN=Vendor")) {
		t.Errorf("an option ROM's authority before the separator: %v", got)
	}
	if got := claimsOf(t, []event{logtest.Separator(7), entry("db", vendor)}).Authorities; !slices.Equal(got, authority(vendor, "CN=Vendor")) {
		t.Errorf("with no database before the separator: %v", got)
	}
	if got := claimsOf(t, early).Authorities; got != nil {
		t.Errorf("with no separator: %v", got)
	}
}

func TestApplications(t *testing.T) {
	on, off := logtest.Firmware("1.0", true), logtest.Firmware("1.0", false)
	grub, rogue := logtest.Application(`\grub.efi`, "grub"), logtest.Application(`\rogue.efi`, "MZ rogue")
	linux := logtest.GRUBLinux("/vmlinuz", "kernel", "quiet")
	var many []event
	for i := range v1alpha1.MaxApplications + 1 {
		many = append(many, logtest.Application("", fmt.Sprint(i)))
	}
	for name, c := range map[string]struct {
		events [][]event
		want   []string
	}{
		"each once":                    {[][]event{on, {grub, rogue, grub}}, []string{"grub", "MZ rogue"}},
		"typed as an action":           {[][]event{on, {disguised(rogue, eventlog.EFIAction, "Calling EFI Application")}}, []string{"MZ rogue"}},
		"an action with its image":     {[][]event{on, {disguised(rogue, eventlog.EFIAction, "MZ rogue")}}, []string{"MZ rogue"}},
		"an action with a terse image": {[][]event{on, {logtest.Bound(4, eventlog.EFIAction, []byte("VZ rogue"))}}, []string{"VZ rogue"}},
		"typed as a separator":         {[][]event{on, {disguised(rogue, eventlog.Separator, "\x00\x00\x00\x00")}}, []string{"MZ rogue"}},
		"before the separator":         {[][]event{{rogue}, on, {grub}}, []string{"MZ rogue", "grub"}},
		"no separator":                 {[][]event{{grub}}, nil},
		"more than a list has":         {[][]event{on, many}, nil},
		"no room for the kernel":       {[][]event{off, many[1:], linux}, nil},
		"Secure Boot on":               {[][]event{on, {grub}, linux}, []string{"grub"}},
		"Secure Boot off":              {[][]event{off, {grub, logtest.GRUBFile("/grub.cfg", "a")}, linux, {logtest.GRUBFile("/initrd", "b")}}, []string{"grub", "kernel"}},
		"Secure Boot off, on Red Hat":  {[][]event{off, {grub, linux[0], logtest.GRUBFile("grub_linuxefi Kernel", "kernel"), linux[2]}}, []string{"grub", "kernel"}},
		"Secure Boot off, renamed":     {[][]event{off, {grub, linux[0], logtest.GRUBFile("/font", "kernel"), linux[2]}}, nil},
	} {
		var got, want []v1alpha1.Hex
		for _, application := range claimsOf(t, c.events...).Applications {
			got = append(got, application.Digest)
		}
		for _, content := range c.want {
			want = append(want, hexSum(content))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %.8s, want %.8s", name, got, want)
		}
	}
	if got := claimsOf(t, on, []event{grub}).Applications[0].Hint; got != `\grub.efi` {
		t.Errorf("the hint is %q", got)
	}
}

func TestFirmware(t *testing.T) {
	table := func(content string) event {
		return event{Type: eventlog.PostCode, Data: []byte("ACPI DATA"), Content: []byte(content)}
	}
	base := logtest.Firmware("1.0", true)
	want := claimsOf(t, []event{table("host a")}, base).Firmware
	if want.Version != "1.0" {
		t.Errorf("the version is %q", want.Version)
	}
	hostB := []event{table("host b"), logtest.Bound(1, 0x80000002, []byte("Boot0001")), logtest.Bound(5, 0x80000006, []byte("GPT"))}
	if got := claimsOf(t, hostB, logtest.Firmware("1.0", false)).Firmware; *got != *want {
		t.Errorf("two hosts of one model differ: %v and %v", got, want)
	}
	for name, events := range map[string][][]event{
		"another version":          {{table("host a")}, logtest.Firmware("1.1", true)},
		"code passed as a table":   {{table("host a"), table("implant")}, base},
		"code after the separator": {{table("host a")}, base, {logtest.Bound(0, eventlog.FirmwareBlob, []byte("implant"))}},
	} {
		if claimsOf(t, events...).Firmware.Digest == want.Digest {
			t.Errorf("%s: the digest is the same", name)
		}
	}
	for name, events := range map[string][][]event{
		"false":    {{disguised(base[0], eventlog.CRTMVersion, "9.9")}, base[1:]},
		"appended": {base[1:], base[:1]},
		"too long": {logtest.Firmware(strings.Repeat("1", v1alpha1.MaxFirmwareVersion+1), true)},
	} {
		if got := claimsOf(t, events...).Firmware.Version; got != "" {
			t.Errorf("a version that is %s is claimed: %q", name, got)
		}
	}
	if got := claimsOf(t, base[:2]).Firmware; got != nil {
		t.Errorf("with no separator: %v", got)
	}
}
