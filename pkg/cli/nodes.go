package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// nodes returns the nodes that the arguments name, each once. As `kubectl get -o name` prints them will do.
func (s *session) nodes() ([]string, error) {
	var nodes []string
	for _, arg := range s.Args().Slice() {
		// A list of names saved on Windows leaves a carriage return on each.
		name := strings.TrimPrefix(strings.TrimSpace(arg), "node/")
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			return nil, fmt.Errorf("%.260q cannot be a node's name, which has only lower-case letters, digits, '-' and '.'", arg)
		}
		nodes = append(nodes, name)
	}
	slices.Sort(nodes)
	return slices.Compact(nodes), nil
}

// nodesOrAll is nodes for a command that has --all, with which it returns none.
func (s *session) nodesOrAll() ([]string, error) {
	if s.Bool("all") == s.Args().Present() {
		return nil, errors.New("name the nodes or pass --all, but not both")
	}
	return s.nodes()
}

// failure is why a command left one object as it was.
type failure struct {
	Name  string `json:"name"`
	Error string `json:"error"`
}

// summarise returns an error of a few lines for any number of failures, or nil for none.
func summarise(failures []failure) error {
	var errs []error
	for _, f := range failures[:min(len(failures), maxRows)] {
		if strings.Contains(f.Error, f.Name) {
			errs = append(errs, errors.New(f.Error))
		} else {
			errs = append(errs, fmt.Errorf("%s: %s", f.Name, f.Error))
		}
	}
	if more := len(failures) - maxRows; more > 0 {
		errs = append(errs, fmt.Errorf("and %d more failed; -o json lists them", more))
	}
	return errors.Join(errs...)
}
