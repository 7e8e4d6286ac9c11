// Package catalog holds the charts that are built into Plinth.
package catalog

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/yaml"
)

//go:embed all:charts _shared.tpl
var embedded embed.FS

// Entry is an unpacked chart. It must not be changed.
type Entry struct {
	Files map[string][]byte
	// Digest changes with any of the files.
	Digest string
}

var entries = sync.OnceValue(func() map[string]*Entry {
	// An embedded file that the walk has found can be read.
	shared, _ := embedded.ReadFile("_shared.tpl")
	all := map[string]*Entry{}
	_ = fs.WalkDir(embedded, "charts", func(path string, file fs.DirEntry, _ error) error {
		if name, inside, _ := strings.Cut(strings.TrimPrefix(path, "charts/"), "/"); !file.IsDir() {
			if all[name] == nil {
				all[name] = &Entry{Files: map[string][]byte{"templates/_shared.tpl": shared}}
			}
			all[name].Files[inside], _ = embedded.ReadFile(path)
		}
		return nil
	})
	for _, entry := range all {
		hash := sha256.New()
		for _, name := range slices.Sorted(maps.Keys(entry.Files)) {
			fmt.Fprintf(hash, "%q %q\n", name, entry.Files[name])
		}
		entry.Digest = hex.EncodeToString(hash.Sum(nil))
	}
	return all
})

// Names returns the entries' names, sorted.
func Names() []string { return slices.Sorted(maps.Keys(entries())) }

// Get returns an entry.
func Get(name string) (*Entry, error) {
	if entry := entries()[name]; entry != nil {
		return entry, nil
	}
	return nil, fmt.Errorf("the catalogue has no %q; it has %s", name, strings.Join(Names(), ", "))
}

// Description is an entry as its Chart.yaml gives it.
type Description struct {
	Name        string `json:"name"`
	Version     string `json:"version"`
	AppVersion  string `json:"appVersion"`
	Description string `json:"description"`
	// Values is its values.yaml.
	Values string `json:"values"`
}

// Describe returns every entry, by name.
func Describe() (all []Description, err error) {
	for _, name := range Names() {
		files := entries()[name].Files
		description := Description{Values: string(files["values.yaml"])}
		if err := yaml.Unmarshal(files["Chart.yaml"], &description); err != nil {
			return nil, fmt.Errorf("reading the catalogue's %s: %w", name, err)
		}
		all = append(all, description)
	}
	return all, nil
}
