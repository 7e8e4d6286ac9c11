package process

import (
	"fmt"
	"os"
)

// ShortPath returns a name for a folder that is short enough for the address of a unix socket, which
// holds 107 bytes, however deep the folder lies. It works for the user's other processes too, until release.
func ShortPath(dir string) (path string, release func(), err error) {
	file, err := os.Open(dir)
	if err != nil {
		return "", nil, err
	}
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), file.Fd()), func() { _ = file.Close() }, nil
}
