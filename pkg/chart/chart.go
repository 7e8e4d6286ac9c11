// Package chart fetches Helm charts and renders them, as input that nobody vouches for.
//
// A template can loop or allocate without end, and Go can interrupt neither. So whatever parses a chart, its
// values or a repository's index runs in a second copy of the program, which is killed at a limit.
package chart

import (
	"context"
	"encoding/json"
	"fmt"
	"time"
)

// The limits on a chart.
const (
	// MaxArchive bounds a packaged chart, and MaxUnpacked each archive's contents.
	MaxArchive  = 8 << 20
	MaxUnpacked = 32 << 20
	// MaxIndex bounds a repository's index.yaml.
	MaxIndex = 32 << 20
	// MaxRendered and MaxObjects bound what a chart renders to.
	MaxRendered = 32 << 20
	MaxObjects  = 2000
	// MaxGenerated bounds the Generated of one rendering, used or not.
	MaxGenerated = 2 << 20
	// MaxTime and MaxMemory bound one rendering.
	MaxTime   = 20 * time.Second
	MaxMemory = 512 << 20
)

// FrozenAnnotation, in Chart.yaml, lists the dotted paths of the values that are unsafe to change, with commas between.
const FrozenAnnotation = "plinth.dev/frozen-values"

// Request is all that a rendering depends on, besides chance and the time.
type Request struct {
	// Archive is a packaged chart. Without it, Files holds an unpacked one by path.
	Archive []byte
	Files   map[string][]byte

	Release, Namespace string
	// Revision is 1 for an install.
	Revision int
	// Values override one another in order.
	Values []ValuesFile
	// Cluster is nil until a Result has asked for it.
	Cluster      *Cluster
	EmptyLookups bool
	// Generated is from the last Result for this release.
	Generated Generated
	// Now decides which certificates are due.
	Now time.Time
}

// ValuesFile is a YAML or JSON document.
type ValuesFile struct {
	// Name says where it is from, in an error.
	Name string `json:"name"`
	Data []byte `json:"data"`
}

// Cluster is what a chart may know of the cluster.
type Cluster struct {
	// ID tells it from every other cluster.
	ID      string
	Version string
	// APIs are the API versions, each alone and with each of its kinds.
	APIs []string
}

// Result is a rendered chart.
type Result struct {
	// NeedsCluster is set, and nothing else, if the chart asks about a cluster that the Request did not describe.
	NeedsCluster bool

	Name, Version string
	// Objects are JSON, in the order of the chart's files.
	Objects   []json.RawMessage
	Generated Generated
	// Frozen holds the JSON of each value that FrozenAnnotation names.
	Frozen map[string]string
	// Private is the text that must not be shown.
	Private Private
}

// InvalidError says that a chart or its values are at fault, so that trying again will not help.
type InvalidError struct{ Message string }

func (e *InvalidError) Error() string { return e.Message }

func invalid(format string, args ...any) error { return &InvalidError{fmt.Sprintf(format, args...)} }

// Render renders a chart. Its errors quote none of the values.
func Render(ctx context.Context, request *Request) (*Result, error) {
	answer, err := shared.do(ctx, &job{Render: request}, MaxTime)
	if err != nil {
		return nil, err
	}
	return answer.Rendered, nil
}
