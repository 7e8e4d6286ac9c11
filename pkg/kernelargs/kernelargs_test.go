package kernelargs

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

const someUUID = "0b1f5b9e-55d8-4a4c-9d55-0a6d0d7c1f11"

func mustCompile(t *testing.T, pattern string) *Pattern {
	t.Helper()
	p, err := Compile(pattern)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestSplit(t *testing.T) {
	got := Split(" ro\t a=\"b  c\"  -- d\r\n \"open quote")
	if want := []string{"ro", `a="b  c"`, "--", "d", `"open quote`}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestMasksLetNothingElseThrough(t *testing.T) {
	for mask, value := range map[string]string{
		"<uuid>": someUUID, "<mac>": "52:54:00:AB:cd:01", "<ip>": "10.0.0.7", "<number>": "42",
		"<hex>": "1a2b3c4d-02", "<version>": "6.1.0-18+deb12~x86_64", "<name>": "web-7.example",
	} {
		p := mustCompile(t, "root=UUID="+mask+" ro")
		if !p.Matches(Split("root=UUID=" + value + "  ro\n")) {
			t.Errorf("%s does not match %s", mask, value)
		}
		for _, tail := range []string{
			" init=/bin/sh", "\tsingle", "\nsingle", "\xa0single", "\u00a0single", "\x00", `" init=/bin/sh "`, `"`, ",rw", "=x", "/../x", ";x", "$x",
		} {
			if p.Matches(Split("root=UUID=" + value + tail + " ro")) {
				t.Errorf("%s lets %q through", mask, tail)
			}
		}
		for _, cmdline := range []string{"root=UUID= ro", "root=UUID=.. ro", "xroot=UUID=" + value + " ro", "ro root=UUID=" + value, "root=UUID=" + value + " ro rw"} {
			if p.Matches(Split(cmdline)) {
				t.Errorf("%s matches %q", mask, cmdline)
			}
		}
	}
	if mustCompile(t, "a.b=<number>.c").Matches([]string{"aXb=1Xc"}) {
		t.Error("the text around a mask is read as a regular expression")
	}
}

func TestBadPatterns(t *testing.T) {
	for pattern, want := range map[string]string{
		"root=<any>": "is no mask", "root=<UUID>": "is no mask", "a=1<2": "<lt>", "root=<uuid": "is no mask",
		"ro <name>": "part of a value", "rd.<name>=1": "part of a value",
	} {
		if _, err := Compile(pattern); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", pattern, err, want)
		}
	}
}

func TestChangesInPlainWords(t *testing.T) {
	p := mustCompile(t, "console=<name> console=tty0 ro")
	for cmdline, want := range map[string]string{
		"console=ttyS0 console=tty0 ro mitigations=off": `gained "mitigations=off"`,
		"console=tty0 console=ttyS0 rw":                 `gained "rw" and lost "ro"`,
		"console=tty0 ro":                               `lost "console=<name>"`,
		"console=a console=tty0 ro ro":                  `gained "ro"`,
		"ro console=a console=tty0":                     "has the same arguments in another order",
		"console=a console=tty0 ro 1 2 3 4 5 6":         `gained "1", "2", "3", "4", 2 more`,
	} {
		if got := p.Compare(Split(cmdline)).String(); got != want {
			t.Errorf("%s: got %s, want %s", cmdline, got, want)
		}
	}
}

func TestGeneralise(t *testing.T) {
	for name, c := range map[string]struct{ cmdlines, want []string }{
		"one host": {
			[]string{"BOOT_IMAGE=(hd0,gpt2)/vmlinuz-6.1.0-18-amd64 root=UUID=" + someUUID + " rd.luks.uuid=luks-" + someUUID + " resume=PARTUUID=1a2b3c4d-02 BOOTIF=01-52-54-00-ab-cd-01 panic=10"},
			[]string{"BOOT_IMAGE=(hd0,gpt2)/vmlinuz-<version> root=UUID=<uuid> rd.luks.uuid=luks-<uuid> resume=PARTUUID=<hex> BOOTIF=<hex> panic=10"},
		},
		"per-host values": {
			[]string{"ip=10.0.0.1::10.0.0.254:255.0.0.0:a:eth0 root=/dev/mapper/a-root", "ip=10.0.0.2::10.0.0.254:255.0.0.0:web:eth0 root=/dev/mapper/web-root"},
			[]string{"ip=<ip>::10.0.0.254:255.0.0.0:<name>:eth0 root=/dev/mapper/<name>"},
		},
		"a repeated argument": {
			[]string{"rd.lvm.lv=vg_x/root rd.lvm.lv=vg_x/swap", "rd.lvm.lv=vg_y/root rd.lvm.lv=vg_y/swap"},
			[]string{"rd.lvm.lv=<name>/root rd.lvm.lv=<name>/swap"},
		},
		"settings stay": {
			[]string{"mitigations=auto", "mitigations=off", "mitigations=nosmt"},
			[]string{"mitigations=auto", "mitigations=off", "mitigations=nosmt"},
		},
		"a minority is not per-host": {
			[]string{"root=/dev/sda1", "root=/dev/sda1", "root=/dev/sda1", "root=/dev/sdb1"},
			[]string{"root=/dev/sda1", "root=/dev/sdb1"},
		},
		"an unknown argument on many hosts": {
			strings.Fields("id=1 id=2 id=3 id=4 id=5 id=6 id=7 id=8"), []string{"id=<number>"},
		},
		"what names code is never masked": {
			strings.Fields("roothash=1 roothash=2 roothash=3 roothash=4 roothash=5 roothash=6 roothash=7 roothash=" + someUUID),
			strings.Fields("roothash=1 roothash=2 roothash=3 roothash=4 roothash=5 roothash=6 roothash=7 roothash=" + someUUID),
		},
		"a node cannot write a mask": {[]string{"init=<name>"}, []string{"init=<lt>name>"}},
	} {
		if got := slices.Compact(Generalise(c.cmdlines)); !slices.Equal(got, c.want) {
			t.Errorf("%s:\n got %q\nwant %q", name, got, c.want)
		}
	}
}

func FuzzPatterns(f *testing.F) {
	f.Add("root=UUID="+someUUID+` dm="a `+someUUID+`" <x>`, "/vmlinuz-6.1 ip=1.2.3.4:a root=<uuid>")
	anyArgument := regexp.MustCompile(`[\s"]`)
	f.Fuzz(func(t *testing.T, a, b string) {
		// Claims and policies are JSON.
		cmdlines := []string{strings.ToValidUTF8(a, "?"), strings.ToValidUTF8(b, "?")}
		for i, pattern := range Generalise(cmdlines) {
			if p := mustCompile(t, pattern); !p.Matches(Split(cmdlines[i])) || p.Compare(Split(cmdlines[i])).Size() > 0 {
				t.Fatalf("%q does not match %q", pattern, cmdlines[i])
			}
		}
		if p, err := Compile(a); err == nil && !anyArgument.MatchString(a) && p.Matches(Split(b)) && anyArgument.MatchString(strings.Trim(b, spaces)) {
			t.Fatalf("%q matches %q", a, b)
		}
	})
}
