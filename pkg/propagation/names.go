package propagation

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"plinth.dev/plinth/pkg/apply"
)

const (
	markPrefix = "propagation.plinth.dev/"
	// SourceAnnotation, on a copy, holds its source's NAMESPACE/NAME, or NAME.
	SourceAnnotation = markPrefix + "source"
	// ClusterLabel, on a pulled copy, names the member that it came from.
	ClusterLabel = markPrefix + "cluster"
)

var (
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
	crdKind       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// SourceOf returns the source that a copy says it has.
func SourceOf(live *apply.Live) apply.Ref {
	ref := apply.Ref{GroupKind: live.Ref.GroupKind, Name: live.Meta.Annotations[SourceAnnotation]}
	if namespace, name, found := strings.Cut(ref.Name, "/"); found {
		ref.Namespace, ref.Name = namespace, name
	}
	return ref
}

func sourceMark(ref apply.Ref) string { return strings.TrimPrefix(ref.Namespace+"/"+ref.Name, "/") }

// rename returns the name of a source's copy. origin is the member that it is pulled from, if it is.
func (p *Plan) rename(source apply.Ref, origin string) apply.Ref {
	mapping, to := p.spec.Mapping, source
	switch {
	case source.GroupKind == crdKind:
		return to // Its name is that of the kind which it defines.
	case source.GroupKind == namespaceKind:
		to.Name = p.namespaceFor(source.Name)
		return to
	case source.Namespace != "":
		to.Namespace = p.namespaceFor(source.Namespace)
	}
	to.Name = mapping.Prefix + source.Name
	if mapping.Unique {
		// No part can hold a slash, so a-b/c and a/b-c differ here.
		sum := sha256.Sum256([]byte(strings.Join([]string{string(p.hub.ID), origin, source.Namespace, source.Name}, "/")))
		suffix := "-" + hex.EncodeToString(sum[:6])
		// Some kinds allow only a label's length, which the source's own name shows not to be exceeded.
		room := max(validation.DNS1123LabelMaxLength, len(source.Name)) - len(suffix)
		to.Name = strings.TrimRight(to.Name[:min(len(to.Name), room)], ".-") + suffix
	}
	return to
}

func (p *Plan) namespaceFor(source string) string {
	return cmp.Or(string(p.spec.Mapping.Namespaces[source]), string(p.spec.Mapping.Namespace), source)
}
