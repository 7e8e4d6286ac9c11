// Package v1alpha1 holds the types of the plinth.dev/v1alpha1 API. `make generate` derives the
// chart's CRDs from them.
// +kubebuilder:object:generate=true
// +groupName=plinth.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API's group and version.
var GroupVersion = schema.GroupVersion{Group: "plinth.dev", Version: "v1alpha1"}

// kinds is filled by the file that declares each kind.
var kinds []runtime.Object

// AddToScheme registers every kind of the API.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, kinds...)
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
