// Package corpus finds, for tests, the public files from real machines that $PLINTH_CORPUS names. They
// are other people's data, and so are not in the repository.
package corpus

import (
	"os"
	"path/filepath"
	"testing"
)

// Dir returns the corpus's folder, or "" if there is none. Tests run in their package's folder, so a
// relative path is taken from the module's root.
func Dir() string {
	dir := os.Getenv("PLINTH_CORPUS")
	if dir == "" || filepath.IsAbs(dir) {
		return dir
	}
	root, _ := os.Getwd()
	for ; root != filepath.Dir(root); root = filepath.Dir(root) {
		if _, err := os.Stat(filepath.Join(root, "go.mod")); err == nil {
			break
		}
	}
	return filepath.Join(root, dir)
}

// Glob returns the names, within the corpus, of the files that match. It skips the test if there is no corpus.
func Glob(t testing.TB, pattern string) []string {
	t.Helper()
	if Dir() == "" {
		t.Skip("PLINTH_CORPUS is not set")
	}
	paths, err := filepath.Glob(filepath.Join(Dir(), pattern))
	if err != nil || len(paths) == 0 {
		t.Fatalf("%s has no %s", Dir(), pattern)
	}
	for i, path := range paths {
		paths[i], _ = filepath.Rel(Dir(), path)
	}
	return paths
}

// Read returns the content of a file. It skips the test if there is no corpus.
func Read(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(Dir(), Glob(t, name)[0]))
	if err != nil {
		t.Fatal(err)
	}
	return data
}
