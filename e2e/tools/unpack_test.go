package tools

import (
	"os"
	"path/filepath"
	"testing"
)

func TestADebianPackageIsUnpackedAfterItsListsAreRefreshed(t *testing.T) {
	s := bareMachine(t, map[string]string{
		"sudo": `program=$1; shift; exec "$(dirname "$0")/$program" "$@"`,
		"sh":   `PATH=$(dirname "$0"):$PATH exec /bin/sh "$@"`,
		// The package is a bare archive, which is all that dpkg-deb is asked for.
		"dpkg-deb": `cat "$2"`,
		"apt-get": `[ "$1" = update ] && exec touch "$0.lists"
			[ "$*" = "download widgets" ] && [ -e "$0.lists" ] || exit 100
			mkdir -p tree/usr/bin tree/etc && touch tree/etc/widget.conf && printf '` + program + `' > tree/usr/bin/widget
			chmod +x tree/usr/bin/widget && tar -cf widgets_1.deb -C tree . && rm -r tree`,
	})
	tool := widget()
	tool.unpacked = "widgets"
	wantProgram(t, s, tool)
	if files, err := os.ReadDir(filepath.Join(s.debianDir("widgets"), "bin")); err != nil || len(files) != 1 {
		t.Errorf("want only the program kept, got %v and %v", files, err)
	}
}
