// Package version names the build that is running.
package version

import "runtime/debug"

// release is set by the linker in release builds.
var release string

// String returns the release, or the module version that the Go toolchain recorded.
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
