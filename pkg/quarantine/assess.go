package quarantine

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Condition is on the ClusterConfig while any node is quarantined. It is true if each is in Full isolation.
const Condition = "Isolated"

// Isolation says how far a node's pods are cut off, given a network plugin that enforces the policies.
type Isolation string

// The degrees of isolation.
const (
	// Full means that a cluster-wide deny covers every pod of the node but Plinth's agent.
	Full Isolation = "Full"
	// Partial means that something escapes, or could as soon as a tenant writes a policy.
	Partial Isolation = "Partial"
	// None means that no policy limits any pod's ingress.
	None Isolation = "None"
)

// Defences is what the cluster's policies do about quarantined pods, whichever node they are on.
type Defences struct {
	// Deny names the cluster-wide policies that refuse them. Without one, only NetworkPolicies do.
	Deny []string `json:"deny,omitempty"`
	// Lacking names the kinds that are served and have no deny, while another has. The network plugin may
	// enforce only one of them.
	Lacking []string `json:"kindsLackingDeny,omitempty"`
	// Policies may let their traffic in all the same. A node can make mirror pods with any labels in any
	// namespace, so these are the policies that could admit a quarantined pod, whether or not one does now.
	Policies []string `json:"escapingPolicies,omitempty"`
	// OpenNamespaces have no policy that limits ingress to all their pods.
	OpenNamespaces []string `json:"openNamespaces,omitempty"`

	// guarded is set if any policy limits ingress at all.
	guarded bool
}

// Airtight reports whether the policies refuse every labelled pod, whatever tenants do.
func (d Defences) Airtight() bool { return len(d.Deny) > 0 && len(d.Lacking)+len(d.Policies) == 0 }

// ClusterWide holds the objects of each of the DenyKinds that a cluster serves, by the kind's name.
type ClusterWide map[string][]unstructured.Unstructured

// Defend works out the defences from all the namespaces' names, NetworkPolicies and cluster-wide policies.
func Defend(plinthNamespace string, namespaces []string, policies []networkingv1.NetworkPolicy, clusterWide ClusterWide) Defences {
	var d Defences
	var lacking []string
	for _, kind := range slices.Sorted(maps.Keys(clusterWide)) {
		denies := len(d.Deny)
		for _, policy := range clusterWide[kind] {
			if name := kind + " " + policy.GetName(); isDeny(&policy, plinthNamespace) {
				d.Deny = append(d.Deny, name)
			} else if rivals(&policy) {
				d.Policies = append(d.Policies, name)
			}
		}
		if len(d.Deny) == denies {
			lacking = append(lacking, kind)
		}
	}
	if len(d.Deny) > 0 {
		d.Lacking, d.guarded = lacking, true
		return d
	}
	closed := map[string]bool{}
	for i := range policies {
		policy := &policies[i]
		if !slices.Contains(policy.Spec.PolicyTypes, networkingv1.PolicyTypeIngress) {
			continue
		}
		if len(policy.Spec.PodSelector.MatchLabels)+len(policy.Spec.PodSelector.MatchExpressions) == 0 {
			closed[policy.Namespace] = true
		}
		if slices.ContainsFunc(policy.Spec.Ingress, admits) {
			d.Policies = append(d.Policies, "NetworkPolicy "+policy.Namespace+"/"+policy.Name)
		}
		d.guarded = d.guarded || !slices.ContainsFunc(policy.Spec.Ingress, func(rule networkingv1.NetworkPolicyIngressRule) bool {
			return len(rule.From)+len(rule.Ports) == 0
		})
	}
	d.OpenNamespaces = slices.DeleteFunc(slices.Clone(namespaces), func(name string) bool { return closed[name] })
	slices.Sort(d.OpenNamespaces)
	slices.Sort(d.Policies)
	return d
}

// admits counts every ipBlock, since the addresses of the node's pods are the node's own word.
func admits(rule networkingv1.NetworkPolicyIngressRule) bool {
	return len(rule.From) == 0 || slices.ContainsFunc(rule.From, func(peer networkingv1.NetworkPolicyPeer) bool { return !excludes(peer) })
}

// Assessment is how far one node's quarantine holds.
type Assessment struct {
	Node      string    `json:"node"`
	Isolation Isolation `json:"isolation"`
	// Labelled counts the pods that have the label.
	Labelled int `json:"labelled"`
	// Unlabelled names those that should have it and do not.
	Unlabelled []string `json:"unlabelled,omitempty"`
	// HostNetwork names the pods that share the node's address, which no pod selector matches.
	HostNetwork []string `json:"hostNetworkPods,omitempty"`
	Defences
}

// Assess takes all the pods of a quarantined node, and Plinth's namespace.
func (d Defences) Assess(node string, pods []corev1.Pod, plinthNamespace string) Assessment {
	a := Assessment{Node: node, Isolation: Partial, Defences: d}
	agents := 0
	for i := range pods {
		switch pod, name := &pods[i], pods[i].Namespace+"/"+pods[i].Name; {
		case !Covers(pod):
			a.HostNetwork = append(a.HostNetwork, name)
			// A mirror pod cannot have a ServiceAccount, so the node cannot pass one off as its agent.
			if pod.Namespace == plinthNamespace && pod.Spec.ServiceAccountName == "plinth-agent" {
				agents++
			}
		case Labelled(pod):
			a.Labelled++
		default:
			a.Unlabelled = append(a.Unlabelled, name)
		}
	}
	slices.Sort(a.HostNetwork)
	slices.Sort(a.Unlabelled)
	if !d.guarded {
		a.Isolation = None
	} else if d.Airtight() && len(a.Unlabelled) == 0 && len(a.HostNetwork) == agents {
		a.Isolation = Full
	}
	return a
}

// Gaps says what escapes, one line for each sort, naming at most so many of each.
func (a Assessment) Gaps(named int) (gaps []string) {
	add := func(what string, names []string) {
		if len(names) == 0 {
			return
		}
		line := what + ": " + strings.Join(names[:min(len(names), named)], ", ")
		if len(names) > named {
			line += fmt.Sprintf(" and %d more", len(names)-named)
		}
		gaps = append(gaps, line)
	}
	add("pods not labelled yet", a.Unlabelled)
	add("kinds that are served and lack the deny", a.Lacking)
	add("policies that can let its pods in", a.Policies)
	add("host-network pods", a.HostNetwork)
	add("namespaces open to all", a.OpenNamespaces)
	return gaps
}

// Summary says in a few words what holds.
func (a Assessment) Summary() string {
	switch {
	case a.Isolation == None:
		return "no policy refuses its pods; add a NetworkBaseline that limits ingress, or a network plugin with ClusterNetworkPolicy"
	case len(a.Deny) == 0:
		return "partial: with no ClusterNetworkPolicy or AdminNetworkPolicy in force, only NetworkPolicies refuse its pods"
	case a.Isolation == Partial:
		return "partial: " + strings.Join(a.Deny, " and ") + " refuses its labelled pods"
	}
	return strings.Join(a.Deny, " and ") + " refuses its pods, but not the node's own address"
}
