package eventlog_test

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/eventlog"
	"plinth.dev/plinth/pkg/eventlog/logtest"
)

func TestMain(m *testing.M) {
	// The command line is parsed later, and so can choose another seed.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func command(line string) event { return logtest.GRUBText("grub_cmd: ", line) }
func kernel(line string) event  { return logtest.GRUBText("kernel_cmdline: ", line) }

// options is how systemd-boot and systemd-stub measure a command line.
func options(pcr uint32, line string) event {
	return logtest.Bound(pcr, eventlog.IPL, eventlog.EncodeUTF16(line+"\x00"))
}

// stub is how the kernel's EFI stub measures one.
func stub(line string) event {
	return event{PCR: 9, Type: eventlog.EventTag, Data: []byte("12345678LOADED_IMAGE::LoadOptions\x00"), Content: eventlog.EncodeUTF16(line + "\x00")}
}

var initrd = event{PCR: 9, Type: eventlog.EventTag, Data: []byte("12345678Linux initrd\x00"), Content: []byte("initrd")}

func TestCmdlineFromGRUB(t *testing.T) {
	const real, fake = "/vmlinuz mitigations=off", "/vmlinuz quiet"
	const want = "BOOT_IMAGE=" + real
	linux, line := command("linux "+real), kernel(real)
	pair := func(line string) []event { return []event{command("linux " + line), kernel(line)} }
	terminated := logtest.GRUBText("grub_cmd ", "linuxefi "+real)
	terminated.Content = append(terminated.Content, 0)
	for name, c := range map[string]struct {
		events []event
		want   string
	}{
		"upstream":                  {[]event{command("menuentry a {\n linux /other\n}"), linux, line, command("boot")}, want},
		"Red Hat":                   {[]event{terminated, logtest.GRUBText("grub_kernel_cmdline ", real)}, want},
		"no prefix":                 {[]event{logtest.GRUBText("", "linux16 "+real), logtest.GRUBText("", real)}, want},
		"quoted":                    {[]event{command(`linux /k dm=a b's`), kernel(`/k "dm=a b\'s"`)}, `BOOT_IMAGE=/k "dm=a b\'s"`},
		"loaded twice":              {[]event{linux, line, linux, line}, want},
		"after a separator":         {[]event{logtest.Separator(8), logtest.Separator(12), linux, line}, want},
		"a second line appended":    {[]event{linux, line, kernel(fake)}, absent},
		"prefixes swapped":          {[]event{linux, command(real)}, want},
		"negated":                   {[]event{command("! linux " + real), line}, want},
		"the real one negated":      {append(pair(fake), command("! linux "+real), line), absent},
		"the real one timed":        {append(pair(fake), command("! time linux "+real), line), absent},
		"another loader negated":    {append(pair(fake), command("! chainloader "+real)), absent},
		"an unknown wrapper":        {append(pair(fake), command("run linux "+real), line), absent},
		"and a list of blocks":      {append(pair(fake), command("run linux 9+99 x"), kernel("9+99 x")), absent},
		"a second command appended": {append(pair(real), pair(fake)...), absent},
		"the real ones garbled":     {append([]event{disguised(linux, eventlog.IPL, "x"), disguised(line, eventlog.IPL, "y")}, pair(fake)...), absent},
		"false data":                {[]event{disguised(linux, eventlog.IPL, string(pair(fake)[0].Data)), disguised(line, eventlog.IPL, string(kernel(fake).Data))}, absent},
		"the prefix stretched":      {append([]event{disguised(linux, eventlog.IPL, "a b linux "+real), line}, pair(fake)...), absent},
		"no command":                {[]event{kernel(fake)}, absent},
		"no line":                   {[]event{linux}, absent},
		"a line for another":        {[]event{linux, kernel(fake)}, absent},
		"a last command alone":      {append(pair(fake), linux), absent},
		"another loader":            {append(pair(fake), command("chainloader "+real)), absent},
		"forged beside systemd's":   {append(pair(fake), options(12, "mitigations=off")), absent},
		"too long":                  {pair("/k " + strings.Repeat("a", v1alpha1.MaxCmdline)), absent},
		"a NUL in a command":        {append(pair(fake), command("l\x00i\x00n\x00u\x00x\x00")), absent},
		"a control character":       {pair("/k a\tmitigations=off"), absent},
		"a space inside a letter":   {pair("/k host=\u00e0mitigations=off"), absent},
	} {
		if got := show(claimsOf(t, c.events).Cmdline); got != c.want {
			t.Errorf("%s: got %.80q, want %q", name, got, c.want)
		}
	}
}

func TestCmdlineFromLoadOptions(t *testing.T) {
	const real, fake = "rw mitigations=off", "rw quiet"
	old := options(8, real)
	old.Data = old.Data[:len(old.Data)-1]
	credentials := event{PCR: 12, Type: eventlog.IPL, Data: eventlog.EncodeUTF16("Credentials initrd\x00"), Content: []byte("cpio")}
	for name, c := range map[string]struct {
		events, unlogged []event
		reported, want   string
	}{
		"systemd-boot":                    {events: []event{options(12, real), stub(real), initrd}, want: real},
		"an old one":                      {events: []event{old}, want: real},
		"in both PCRs":                    {events: []event{options(8, real), options(12, real)}, want: real},
		"a kernel that measures less":     {events: []event{options(12, real), initrd}, want: real},
		"with credentials":                {events: []event{options(12, real), credentials, stub(real)}, want: real},
		"with systemd's phases":           {events: []event{options(12, real)}, unlogged: []event{options(11, "ready"), options(15, "id")}, want: real},
		"with systemd in PCR 9":           {events: []event{options(12, real)}, unlogged: []event{options(9, "nvpcr")}, want: absent},
		"a UKI, as reported":              {events: []event{stub(real + "\n"), initrd}, reported: real, want: real},
		"a UKI, falsely reported":         {events: []event{stub(real), initrd, stub(fake)}, reported: fake, want: absent},
		"a UKI, not reported":             {events: []event{stub(real), initrd}, want: absent},
		"only reported":                   {reported: fake, want: absent},
		"reported against the loader":     {events: []event{options(12, real), stub(fake)}, reported: fake, want: absent},
		"forged beside a UKI":             {events: []event{stub(real), initrd, options(12, fake)}, want: absent},
		"forged beside a stub alone":      {events: []event{stub(real), options(12, fake)}, want: absent},
		"the stub passed as an initrd":    {events: []event{disguised(stub(real), initrd.Type, string(initrd.Data)), initrd, options(12, fake)}, want: absent},
		"false data":                      {events: []event{disguised(options(12, real), eventlog.IPL, string(options(12, fake).Data))}, want: absent},
		"an addition":                     {events: []event{options(12, fake), options(12, real)}, want: absent},
		"an addition that the stub shows": {events: []event{options(12, fake), options(12, real), stub(fake + " " + real), initrd}, want: absent},
		"events that the TPM went past":   {events: []event{options(12, fake)}, unlogged: []event{options(12, real)}, want: absent},
		"PCR 12 left out, GRUB forged":    {events: []event{command("linux /k"), kernel("/k")}, unlogged: []event{options(12, real)}, want: absent},
	} {
		m, err := match(t, c.events, c.unlogged...)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if got := show(m.Claims(c.reported).Cmdline); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// Root can extend what it likes after the boot, and rewrite the type and data of any event.
func TestRootCanOnlyLoseClaims(t *testing.T) {
	const real, fake = "mitigations=off", "quiet"
	start := append(logtest.Firmware("1.0", false), logtest.Application(`\rogue.efi`, "MZ rogue"))
	boots := [][]event{
		slices.Concat(start, logtest.GRUBLinux("/vmlinuz", "kernel", real)),
		slices.Concat(start, []event{options(12, real), stub(real), initrd}),
		slices.Concat(start, []event{options(8, real)}),
	}
	forgeries := append(grubBoot(fake), options(8, fake), options(12, fake), stub(fake), initrd, logtest.Bound(4, eventlog.EFIAction, []byte("MZ rogue")))
	rapid.Check(t, func(r *rapid.T) {
		appended := rapid.SliceOfN(rapid.SampledFrom(forgeries), 0, 8).Draw(r, "appended")
		events := slices.Concat(rapid.SampledFrom(boots).Draw(r, "boot"), appended)
		for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(events)-1), 0, 4).Draw(r, "rewritten") {
			like := rapid.SampledFrom(forgeries).Draw(r, "like")
			events[i] = disguised(events[i], like.Type, string(like.Data))
		}
		claims := claimsOf(t, events)
		if show(claims.SecureBoot) == "true" {
			r.Error("Secure Boot is claimed")
		}
		if claims.Cmdline != nil && !strings.Contains(*claims.Cmdline, real) {
			r.Errorf("the command line is claimed to be %q", *claims.Cmdline)
		}
		isRogue := func(a v1alpha1.Measured) bool { return a.Digest == hexSum("MZ rogue") }
		if claims.Applications != nil && !slices.ContainsFunc(claims.Applications, isRogue) {
			r.Errorf("an application is hidden: %v", claims.Applications)
		}
	})
}
