package trial

import (
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/sampleboot"
)

// Policy returns the trial's TrustPolicy. It only sets labels, since a trial's cluster may have one node.
func Policy() *v1alpha1.TrustPolicy {
	return &v1alpha1.TrustPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: "trial"},
		Spec: v1alpha1.TrustPolicySpec{
			Mode: v1alpha1.Enforce, Action: v1alpha1.ActionLabel,
			NodeSelector: v1alpha1.Selector{MatchLabels: map[string]v1alpha1.LabelValue{v1alpha1.SimulatedLabel: "true"}},
			Endorsement:  &v1alpha1.Endorsement{Simulated: true},
			Boot:         &v1alpha1.BootPolicy{SecureBoot: true, Allowed: []v1alpha1.PCRSet{PCRSet(sampleboot.Good)}},
		},
	}
}

// PCRSet pins a sample boot's PCRs 4, 7, 8 and 9.
func PCRSet(boot sampleboot.Boot) v1alpha1.PCRSet {
	set := v1alpha1.PCRSet{Name: string(boot), PCRs: map[string]v1alpha1.Digest{}}
	for _, pcr := range []int{4, 7, 8, 9} {
		set.PCRs[strconv.Itoa(pcr)] = v1alpha1.Digest(boot.PCRs()[pcr])
	}
	return set
}
