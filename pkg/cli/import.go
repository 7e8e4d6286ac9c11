package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"plinth.dev/plinth/pkg/cmdline"
	"plinth.dev/plinth/pkg/manifest"
)

// importCommand is built when the program is, since converters register in any order.
func importCommand() *cli.Command {
	prose := "Prints Plinth's objects for `kubectl apply`, and lists on standard error what it could not carry over.\n" +
		"It reads YAML or JSON files (\"-\" is standard input), or with --from alone the cluster. It changes nothing.\n"
	flags := []cli.Flag{
		&cli.StringSliceFlag{Name: "filename", Aliases: []string{"f"}, Usage: "a `FILE` of manifests, like an argument", TakesFile: true},
		&cli.StringFlag{Name: "from", Usage: "convert only this `SYSTEM`: " + converterNames()},
	}
	for _, c := range converters {
		prose += fmt.Sprintf("\n  %s: %s", c.name, c.usage)
		flags = append(flags, c.flags...)
	}
	return &cli.Command{
		Name: "import", Usage: "Convert another system's objects into Plinth's", ArgsUsage: "[FILE...]", Category: installCategory,
		Description: describe(prose, "plinth import old.yaml > plinth.yaml", "plinth import --from karydia | kubectl apply -f -"),
		Flags:       flags,
		Action:      offline(importObjects),
	}
}

func converterNames() string {
	var names []string
	for _, c := range converters {
		names = append(names, c.name)
	}
	return strings.Join(names, ", ")
}

func importObjects(s *session) error {
	chosen, files := converters, append(s.StringSlice("filename"), s.Args().Slice()...)
	if s.IsSet("from") || len(files) == 0 {
		i := slices.IndexFunc(converters, func(c converter) bool { return strings.EqualFold(c.name, s.String("from")) })
		if i < 0 {
			return fmt.Errorf("name files to convert, or pass --from with one of: %s", converterNames())
		}
		chosen = converters[i : i+1]
	}
	inputs, unclaimed, err := importInputs(s, chosen, files)
	if err != nil {
		return err
	}
	var objects []runtime.Object
	var leftOut []string
	for i, c := range chosen {
		if len(inputs[i]) == 0 {
			continue
		}
		converted, lost, err := c.convert(s, inputs[i])
		if err != nil {
			return fmt.Errorf("converting from %s: %w", c.name, err)
		}
		objects, leftOut = append(objects, converted...), append(leftOut, lost...)
	}
	for _, object := range unclaimed {
		leftOut = append(leftOut, fmt.Sprintf("%s %s: Plinth has no counterpart to it", object.GetKind(), object.GetName()))
	}
	for _, line := range leftOut {
		s.note("Not carried over: %s", line)
	}
	if len(objects) == 0 {
		return cmdline.No("found nothing to convert; `%s --help` says what it takes", s.Command.HelpName)
	}
	return printObjects(s, objects)
}

// importInputs returns the objects for each converter, and those of the files that none claims.
func importInputs(s *session, chosen []converter, files []string) (inputs [][]*unstructured.Unstructured, unclaimed []*unstructured.Unstructured, err error) {
	inputs = make([][]*unstructured.Unstructured, len(chosen))
	if len(files) == 0 {
		cluster, err := s.connect()
		if err != nil {
			return nil, nil, err
		}
		inputs[0], err = chosen[0].fetch(s, cluster)
		return inputs, nil, err
	}
	objects, err := s.readManifests(files...)
	for _, object := range objects {
		if i := slices.IndexFunc(chosen, func(c converter) bool { return c.claims(object) }); i >= 0 {
			inputs[i] = append(inputs[i], object)
		} else {
			unclaimed = append(unclaimed, object)
		}
	}
	return inputs, unclaimed, err
}

// printObjects prints objects in a form that kubectl apply takes: YAML documents, or a List in JSON.
func printObjects(s *session, objects []runtime.Object) error {
	if !s.wantsJSON() {
		return manifest.Write(s.App.Writer, objects...)
	}
	return s.print(struct {
		metav1.TypeMeta `json:",inline"`
		Items           []runtime.Object `json:"items"`
	}{metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, objects}, nil)
}
