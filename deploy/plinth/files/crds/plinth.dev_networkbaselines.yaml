---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: networkbaselines.plinth.dev
spec:
  group: plinth.dev
  names:
    categories:
    - plinth
    kind: NetworkBaseline
    listKind: NetworkBaselineList
    plural: networkbaselines
    singular: networkbaseline
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .spec.preset
      name: Preset
      type: string
    - jsonPath: .status.namespaces.targets
      name: Namespaces
      type: integer
    - jsonPath: .status.namespaces.failed
      name: Failed
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: NetworkBaseline keeps the NetworkPolicy plinth-NAME in each namespace
          that it selects.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: NetworkBaselineSpec is a policy and the namespaces that get
              it.
            properties:
              excludeNamespaces:
                description: ExcludeNamespaces never get it.
                items:
                  description: NamespaceName is the name of a namespace.
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 1024
                type: array
              excludeSelector:
                description: ExcludeSelector picks more namespaces that never get
                  it.
                properties:
                  matchExpressions:
                    items:
                      description: Requirement is one test of a Selector.
                      properties:
                        key:
                          description: LabelKey is the key of a Kubernetes label.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        operator:
                          description: A label selector operator is the set of operators
                            that can be used in a selector requirement.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          items:
                            description: LabelValue is the value of a Kubernetes label.
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 256
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values; Exists and DoesNotExist
                          take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                          && size(self.values) > 0)
                    maxItems: 32
                    type: array
                  matchLabels:
                    additionalProperties:
                      description: LabelValue is the value of a Kubernetes label.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    maxProperties: 32
                    type: object
                    x-kubernetes-validations:
                    - message: every key must be a valid label key
                      rule: self.all(k, !format.qualifiedName().validate(k).hasValue())
                type: object
                x-kubernetes-map-type: atomic
              namespaceSelector:
                description: |-
                  NamespaceSelector picks the namespaces that get the policy. {} picks all; without it, only those
                  that choose the baseline get it.
                properties:
                  matchExpressions:
                    items:
                      description: Requirement is one test of a Selector.
                      properties:
                        key:
                          description: LabelKey is the key of a Kubernetes label.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        operator:
                          description: A label selector operator is the set of operators
                            that can be used in a selector requirement.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          items:
                            description: LabelValue is the value of a Kubernetes label.
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 256
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values; Exists and DoesNotExist
                          take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                          && size(self.values) > 0)
                    maxItems: 32
                    type: array
                  matchLabels:
                    additionalProperties:
                      description: LabelValue is the value of a Kubernetes label.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    maxProperties: 32
                    type: object
                    x-kubernetes-validations:
                    - message: every key must be a valid label key
                      rule: self.all(k, !format.qualifiedName().validate(k).hasValue())
                type: object
                x-kubernetes-map-type: atomic
              offered:
                description: |-
                  Offered lets a namespace choose this baseline with the annotation plinth.dev/network-baselines, in
                  place of those that select it.
                type: boolean
              policy:
                description: Policy is the spec of the NetworkPolicy.
                properties:
                  egress:
                    description: |-
                      egress is a list of egress rules to be applied to the selected pods. Outgoing traffic
                      is allowed if there are no NetworkPolicies selecting the pod (and cluster policy
                      otherwise allows the traffic), OR if the traffic matches at least one egress rule
                      across all of the NetworkPolicy objects whose podSelector matches the pod. If
                      this field is empty then this NetworkPolicy limits all outgoing traffic (and serves
                      solely to ensure that the pods it selects are isolated by default).
                      This field is beta-level in 1.8
                    items:
                      description: |-
                        NetworkPolicyEgressRule describes a particular set of traffic that is allowed out of pods
                        matched by a NetworkPolicySpec's podSelector. The traffic must match both ports and to.
                        This type is beta-level in 1.8
                      properties:
                        ports:
                          description: |-
                            ports is a list of destination ports for outgoing traffic.
                            Each item in this list is combined using a logical OR. If this field is
                            empty or missing, this rule matches all ports (traffic not restricted by port).
                            If this field is present and contains at least one item, then this rule allows
                            traffic only if the traffic matches at least one port in the list.
                          items:
                            description: NetworkPolicyPort describes a port to allow
                              traffic on
                            properties:
                              endPort:
                                description: |-
                                  endPort indicates that the range of ports from port to endPort if set, inclusive,
                                  should be allowed by the policy. This field cannot be defined if the port field
                                  is not defined or if the port field is defined as a named (string) port.
                                  The endPort must be equal or greater than port.
                                format: int32
                                type: integer
                              port:
                                anyOf:
                                - type: integer
                                - type: string
                                description: |-
                                  port represents the port on the given protocol. This can either be a numerical or named
                                  port on a pod. If this field is not provided, this matches all port names and
                                  numbers.
                                  If present, only traffic on the specified protocol AND port will be matched.
                                x-kubernetes-int-or-string: true
                              protocol:
                                description: |-
                                  protocol represents the protocol (TCP, UDP, or SCTP) which traffic must match.
                                  If not specified, this field defaults to TCP.
                                type: string
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        to:
                          description: |-
                            to is a list of destinations for outgoing traffic of pods selected for this rule.
                            Items in this list are combined using a logical OR operation. If this field is
                            empty or missing, this rule matches all destinations (traffic not restricted by
                            destination). If this field is present and contains at least one item, this rule
                            allows traffic only if the traffic matches at least one item in the to list.
                          items:
                            description: |-
                              NetworkPolicyPeer describes a peer to allow traffic to/from. Only certain combinations of
                              fields are allowed
                            properties:
                              ipBlock:
                                description: |-
                                  ipBlock defines policy on a particular IPBlock. If this field is set then
                                  neither of the other fields can be.
                                properties:
                                  cidr:
                                    description: |-
                                      cidr is a string representing the IPBlock
                                      Valid examples are "192.168.1.0/24" or "2001:db8::/64"
                                    type: string
                                  except:
                                    description: |-
                                      except is a slice of CIDRs that should not be included within an IPBlock
                                      Valid examples are "192.168.1.0/24" or "2001:db8::/64"
                                      Except values will be rejected if they are outside the cidr range
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - cidr
                                type: object
                              namespaceSelector:
                                description: |-
                                  namespaceSelector selects namespaces using cluster-scoped labels. This field follows
                                  standard label selector semantics; if present but empty, it selects all namespaces.

                                  If podSelector is also set, then the NetworkPolicyPeer as a whole selects
                                  the pods matching podSelector in the namespaces selected by namespaceSelector.
                                  Otherwise it selects all pods in the namespaces selected by namespaceSelector.
                                properties:
                                  matchExpressions:
                                    description: matchExpressions is a list of label
                                      selector requirements. The requirements are
                                      ANDed.
                                    items:
                                      description: |-
                                        A label selector requirement is a selector that contains values, a key, and an operator that
                                        relates the key and values.
                                      properties:
                                        key:
                                          description: key is the label key that the
                                            selector applies to.
                                          type: string
                                        operator:
                                          description: |-
                                            operator represents a key's relationship to a set of values.
                                            Valid operators are In, NotIn, Exists and DoesNotExist.
                                          type: string
                                        values:
                                          description: |-
                                            values is an array of string values. If the operator is In or NotIn,
                                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                            the values array must be empty. This array is replaced during a strategic
                                            merge patch.
                                          items:
                                            type: string
                                          type: array
                                          x-kubernetes-list-type: atomic
                                      required:
                                      - key
                                      - operator
                                      type: object
                                    type: array
                                    x-kubernetes-list-type: atomic
                                  matchLabels:
                                    additionalProperties:
                                      type: string
                                    description: |-
                                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                                    type: object
                                type: object
                                x-kubernetes-map-type: atomic
                              podSelector:
                                description: |-
                                  podSelector is a label selector which selects pods. This field follows standard label
                                  selector semantics; if present but empty, it selects all pods.

                                  If namespaceSelector is also set, then the NetworkPolicyPeer as a whole selects
                                  the pods matching podSelector in the Namespaces selected by NamespaceSelector.
                                  Otherwise it selects the pods matching podSelector in the policy's own namespace.
                                properties:
                                  matchExpressions:
                                    description: matchExpressions is a list of label
                                      selector requirements. The requirements are
                                      ANDed.
                                    items:
                                      description: |-
                                        A label selector requirement is a selector that contains values, a key, and an operator that
                                        relates the key and values.
                                      properties:
                                        key:
                                          description: key is the label key that the
                                            selector applies to.
                                          type: string
                                        operator:
                                          description: |-
                                            operator represents a key's relationship to a set of values.
                                            Valid operators are In, NotIn, Exists and DoesNotExist.
                                          type: string
                                        values:
                                          description: |-
                                            values is an array of string values. If the operator is In or NotIn,
                                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                            the values array must be empty. This array is replaced during a strategic
                                            merge patch.
                                          items:
                                            type: string
                                          type: array
                                          x-kubernetes-list-type: atomic
                                      required:
                                      - key
                                      - operator
                                      type: object
                                    type: array
                                    x-kubernetes-list-type: atomic
                                  matchLabels:
                                    additionalProperties:
                                      type: string
                                    description: |-
                                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                                    type: object
                                type: object
                                x-kubernetes-map-type: atomic
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  ingress:
                    description: |-
                      ingress is a list of ingress rules to be applied to the selected pods.
                      Traffic is allowed to a pod if there are no NetworkPolicies selecting the pod
                      (and cluster policy otherwise allows the traffic), OR if the traffic source is
                      the pod's local node, OR if the traffic matches at least one ingress rule
                      across all of the NetworkPolicy objects whose podSelector matches the pod. If
                      this field is empty then this NetworkPolicy does not allow any traffic (and serves
                      solely to ensure that the pods it selects are isolated by default)
                    items:
                      description: |-
                        NetworkPolicyIngressRule describes a particular set of traffic that is allowed to the pods
                        matched by a NetworkPolicySpec's podSelector. The traffic must match both ports and from.
                      properties:
                        from:
                          description: |-
                            from is a list of sources which should be able to access the pods selected for this rule.
                            Items in this list are combined using a logical OR operation. If this field is
                            empty or missing, this rule matches all sources (traffic not restricted by
                            source). If this field is present and contains at least one item, this rule
                            allows traffic only if the traffic matches at least one item in the from list.
                          items:
                            description: |-
                              NetworkPolicyPeer describes a peer to allow traffic to/from. Only certain combinations of
                              fields are allowed
                            properties:
                              ipBlock:
                                description: |-
                                  ipBlock defines policy on a particular IPBlock. If this field is set then
                                  neither of the other fields can be.
                                properties:
                                  cidr:
                                    description: |-
                                      cidr is a string representing the IPBlock
                                      Valid examples are "192.168.1.0/24" or "2001:db8::/64"
                                    type: string
                                  except:
                                    description: |-
                                      except is a slice of CIDRs that should not be included within an IPBlock
                                      Valid examples are "192.168.1.0/24" or "2001:db8::/64"
                                      Except values will be rejected if they are outside the cidr range
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - cidr
                                type: object
                              namespaceSelector:
                                description: |-
                                  namespaceSelector selects namespaces using cluster-scoped labels. This field follows
                                  standard label selector semantics; if present but empty, it selects all namespaces.

                                  If podSelector is also set, then the NetworkPolicyPeer as a whole selects
                                  the pods matching podSelector in the namespaces selected by namespaceSelector.
                                  Otherwise it selects all pods in the namespaces selected by namespaceSelector.
                                properties:
                                  matchExpressions:
                                    description: matchExpressions is a list of label
                                      selector requirements. The requirements are
                                      ANDed.
                                    items:
                                      description: |-
                                        A label selector requirement is a selector that contains values, a key, and an operator that
                                        relates the key and values.
                                      properties:
                                        key:
                                          description: key is the label key that the
                                            selector applies to.
                                          type: string
                                        operator:
                                          description: |-
                                            operator represents a key's relationship to a set of values.
                                            Valid operators are In, NotIn, Exists and DoesNotExist.
                                          type: string
                                        values:
                                          description: |-
                                            values is an array of string values. If the operator is In or NotIn,
                                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                            the values array must be empty. This array is replaced during a strategic
                                            merge patch.
                                          items:
                                            type: string
                                          type: array
                                          x-kubernetes-list-type: atomic
                                      required:
                                      - key
                                      - operator
                                      type: object
                                    type: array
                                    x-kubernetes-list-type: atomic
                                  matchLabels:
                                    additionalProperties:
                                      type: string
                                    description: |-
                                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                                    type: object
                                type: object
                                x-kubernetes-map-type: atomic
                              podSelector:
                                description: |-
                                  podSelector is a label selector which selects pods. This field follows standard label
                                  selector semantics; if present but empty, it selects all pods.

                                  If namespaceSelector is also set, then the NetworkPolicyPeer as a whole selects
                                  the pods matching podSelector in the Namespaces selected by NamespaceSelector.
                                  Otherwise it selects the pods matching podSelector in the policy's own namespace.
                                properties:
                                  matchExpressions:
                                    description: matchExpressions is a list of label
                                      selector requirements. The requirements are
                                      ANDed.
                                    items:
                                      description: |-
                                        A label selector requirement is a selector that contains values, a key, and an operator that
                                        relates the key and values.
                                      properties:
                                        key:
                                          description: key is the label key that the
                                            selector applies to.
                                          type: string
                                        operator:
                                          description: |-
                                            operator represents a key's relationship to a set of values.
                                            Valid operators are In, NotIn, Exists and DoesNotExist.
                                          type: string
                                        values:
                                          description: |-
                                            values is an array of string values. If the operator is In or NotIn,
                                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                            the values array must be empty. This array is replaced during a strategic
                                            merge patch.
                                          items:
                                            type: string
                                          type: array
                                          x-kubernetes-list-type: atomic
                                      required:
                                      - key
                                      - operator
                                      type: object
                                    type: array
                                    x-kubernetes-list-type: atomic
                                  matchLabels:
                                    additionalProperties:
                                      type: string
                                    description: |-
                                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                                    type: object
                                type: object
                                x-kubernetes-map-type: atomic
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        ports:
                          description: |-
                            ports is a list of ports which should be made accessible on the pods selected for
                            this rule. Each item in this list is combined using a logical OR. If this field is
                            empty or missing, this rule matches all ports (traffic not restricted by port).
                            If this field is present and contains at least one item, then this rule allows
                            traffic only if the traffic matches at least one port in the list.
                          items:
                            description: NetworkPolicyPort describes a port to allow
                              traffic on
                            properties:
                              endPort:
                                description: |-
                                  endPort indicates that the range of ports from port to endPort if set, inclusive,
                                  should be allowed by the policy. This field cannot be defined if the port field
                                  is not defined or if the port field is defined as a named (string) port.
                                  The endPort must be equal or greater than port.
                                format: int32
                                type: integer
                              port:
                                anyOf:
                                - type: integer
                                - type: string
                                description: |-
                                  port represents the port on the given protocol. This can either be a numerical or named
                                  port on a pod. If this field is not provided, this matches all port names and
                                  numbers.
                                  If present, only traffic on the specified protocol AND port will be matched.
                                x-kubernetes-int-or-string: true
                              protocol:
                                description: |-
                                  protocol represents the protocol (TCP, UDP, or SCTP) which traffic must match.
                                  If not specified, this field defaults to TCP.
                                type: string
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  podSelector:
                    description: |-
                      podSelector selects the pods to which this NetworkPolicy object applies.
                      The array of rules is applied to any pods selected by this field. An empty
                      selector matches all pods in the policy's namespace.
                      Multiple network policies can select the same set of pods. In this case,
                      the ingress rules for each are combined additively.
                      This field is optional. If it is not specified, it defaults to an empty selector.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                  policyTypes:
                    description: |-
                      policyTypes is a list of rule types that the NetworkPolicy relates to.
                      Valid options are ["Ingress"], ["Egress"], or ["Ingress", "Egress"].
                      If this field is not specified, it will default based on the existence of ingress or egress rules;
                      policies that contain an egress section are assumed to affect egress, and all policies
                      (whether or not they contain an ingress section) are assumed to affect ingress.
                      If you want to write an egress-only policy, you must explicitly specify policyTypes [ "Egress" ].
                      Likewise, if you want to write a policy that specifies that no egress is allowed,
                      you must specify a policyTypes value that include "Egress" (since such a policy would not include
                      an egress section and would otherwise default to just [ "Ingress" ]).
                      This field is beta-level in 1.8
                    items:
                      description: |-
                        PolicyType string describes the NetworkPolicy type
                        This type is beta-level in 1.8
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              preset:
                description: Preset names a built-in policy. Each covers IPv4 and
                  IPv6, and allows the cluster's DNS.
                enum:
                - block-metadata
                - no-internet
                - own-namespace
                - dns-only
                type: string
              required:
                description: Required keeps this baseline in the namespaces that it
                  selects, whatever they choose.
                type: boolean
            type: object
            x-kubernetes-validations:
            - message: give either policy or preset
              rule: has(self.policy) != has(self.preset)
            - message: give a namespaceSelector ({} selects every namespace), or set
                offered so that namespaces can choose this baseline
              rule: has(self.namespaceSelector) || (has(self.offered) && self.offered)
          status:
            default:
              observedGeneration: -1
            description: NetworkBaselineStatus says how many namespaces have the policy.
            properties:
              applied:
                description: Applied is the last valid spec, which is the one in force.
                properties:
                  excludeNamespaces:
                    description: ExcludeNamespaces never get it.
                    items:
                      description: NamespaceName is the name of a namespace.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    maxItems: 1024
                    type: array
                  excludeSelector:
                    description: ExcludeSelector picks more namespaces that never
                      get it.
                    properties:
                      matchExpressions:
                        items:
                          description: Requirement is one test of a Selector.
                          properties:
                            key:
                              description: LabelKey is the key of a Kubernetes label.
                              maxLength: 317
                              pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                              type: string
                            operator:
                              description: A label selector operator is the set of
                                operators that can be used in a selector requirement.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              items:
                                description: LabelValue is the value of a Kubernetes
                                  label.
                                maxLength: 63
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                type: string
                              maxItems: 256
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - message: In and NotIn need values; Exists and DoesNotExist
                              take none
                            rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                              && size(self.values) > 0)
                        maxItems: 32
                        type: array
                      matchLabels:
                        additionalProperties:
                          description: LabelValue is the value of a Kubernetes label.
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                          type: string
                        maxProperties: 32
                        type: object
                        x-kubernetes-validations:
                        - message: every key must be a valid label key
                          rule: self.all(k, !format.qualifiedName().validate(k).hasValue())
                    type: object
                    x-kubernetes-map-type: atomic
                  namespaceSelector:
                    description: |-
                      NamespaceSelector picks the namespaces that get the policy. {} picks all; without it, only those
                      that choose the baseline get it.
                    properties:
                      matchExpressions:
                        items:
                          description: Requirement is one test of a Selector.
                          properties:
                            key:
                              description: LabelKey is the key of a Kubernetes label.
                              maxLength: 317
                              pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                              type: string
                            operator:
                              description: A label selector operator is the set of
                                operators that can be used in a selector requirement.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              items:
                                description: LabelValue is the value of a Kubernetes
                                  label.
                                maxLength: 63
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                type: string
                              maxItems: 256
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - message: In and NotIn need values; Exists and DoesNotExist
                              take none
                            rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                              && size(self.values) > 0)
                        maxItems: 32
                        type: array
                      matchLabels:
                        additionalProperties:
                          description: LabelValue is the value of a Kubernetes label.
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                          type: string
                        maxProperties: 32
                        type: object
                        x-kubernetes-validations:
                        - message: every key must be a valid label key
                          rule: self.all(k, !format.qualifiedName().validate(k).hasValue())
                    type: object
                    x-kubernetes-map-type: atomic
                  offered:
                    description: |-
                      Offered lets a namespace choose this baseline with the annotation plinth.dev/network-baselines, in
                      place of those that select it.
                    type: boolean
                  policy:
                    description: Policy is the spec of the NetworkPolicy.
                    properties:
                      egress:
                        description: |-
                          egress is a list of egress rules to be applied to the selected pods. Outgoing traffic
                          is allowed if there are no NetworkPolicies selecting the pod (and cluster policy
                          otherwise allows the traffic), OR if the traffic matches at least one egress rule
                          across all of the NetworkPolicy objects whose podSelector matches the pod. If
                          this field is empty then this NetworkPolicy limits all outgoing traffic (and serves
                          solely to ensure that the pods it selects are isolated by default).
                          This field is beta-level in 1.8
                        items:
                          description: |-
                            NetworkPolicyEgressRule describes a particular set of traffic that is allowed out of pods
                            matched by a NetworkPolicySpec's podSelector. The traffic must match both ports and to.
                            This type is beta-level in 1.8
                          properties:
                            ports:
                              description: |-
                                ports is a list of destination ports for outgoing traffic.
                                Each item in this list is combined using a logical OR. If this field is
                                empty or missing, this rule matches all ports (traffic not restricted by port).
                                If this field is present and contains at least one item, then this rule allows
                                traffic only if the traffic matches at least one port in the list.
                              items:
                                description: NetworkPolicyPort describes a port to
                                  allow traffic on
                                properties:
                                  endPort:
                                    description: |-
                                      endPort indicates that the range of ports from port to endPort if set, inclusive,
                                      should be allowed by the policy. This field cannot be defined if the port field
                                      is not defined or if the port field is defined as a named (string) port.
                                      The endPort must be equal or greater than port.
                                    format: int32
                                    type: integer
                                  port:
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    description: |-
                                      port represents the port on the given protocol. This can either be a numerical or named
                                      port on a pod. If this field is not provided, this matches all port names and
                                      numbers.
                                      If present, only traffic on the specified protocol AND port will be matched.
                                    x-kubernetes-int-or-string: true
                                  protocol:
                                    description: |-
                                      protocol represents the protocol (TCP, UDP, or SCTP) which traffic must match.
                                      If not specified, this field defaults to TCP.
                                    type: string
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            to:
                              description: |-
                                to is a list of destinations for outgoing traffic of pods selected for this rule.
                                Items in this list are combined using a logical OR operation. If this field is
                                empty or missing, this rule matches all destinations (traffic not restricted by
                                destination). If this field is present and contains at least one item, this rule
                                allows traffic only if the traffic matches at least one item in the to list.
                              items:
                                description: |-
                                  NetworkPolicyPeer describes a peer to allow traffic to/from. Only certain combinations of
                                  fields are allowed
                                properties:
                                  ipBlock:
                                    description: |-
                                      ipBlock defines policy on a particular IPBlock. If this field is set then
                                      neither of the other fields can be.
                                    properties:
                                      cidr:
                                        description: |-
                                          cidr is a string representing the IPBlock
                                          Valid examples are "192.168.1.0/24" or "2001:db8::/64"
                                        type: string
                                      except:
                                        description: |-
                                          except is a slice of CIDRs that should not be included within an IPBlock
                                          Valid examples are "192.168.1.0/24" or "2001:db8::/64"
                                          Except values will be rejected if they are outside the cidr range
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - cidr
                                    type: object
                                  namespaceSelector:
                                    description: |-
                                      namespaceSelector selects namespaces using cluster-scoped labels. This field follows
                                      standard label selector semantics; if present but empty, it selects all namespaces.

                                      If podSelector is also set, then the NetworkPolicyPeer as a whole selects
                                      the pods matching podSelector in the namespaces selected by namespaceSelector.
                                      Otherwise it selects all pods in the namespaces selected by namespaceSelector.
                                    properties:
                                      matchExpressions:
                                        description: matchExpressions is a list of
                                          label selector requirements. The requirements
                                          are ANDed.
                                        items:
                                          description: |-
                                            A label selector requirement is a selector that contains values, a key, and an operator that
                                            relates the key and values.
                                          properties:
                                            key:
                                              description: key is the label key that
                                                the selector applies to.
                                              type: string
                                            operator:
                                              description: |-
                                                operator represents a key's relationship to a set of values.
                                                Valid operators are In, NotIn, Exists and DoesNotExist.
                                              type: string
                                            values:
                                              description: |-
                                                values is an array of string values. If the operator is In or NotIn,
                                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                                the values array must be empty. This array is replaced during a strategic
                                                merge patch.
                                              items:
                                                type: string
                                              type: array
                                              x-kubernetes-list-type: atomic
                                          required:
                                          - key
                                          - operator
                                          type: object
                                        type: array
                                        x-kubernetes-list-type: atomic
                                      matchLabels:
                                        additionalProperties:
                                          type: string
                                        description: |-
                                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                                        type: object
                                    type: object
                                    x-kubernetes-map-type: atomic
                                  podSelector:
                                    description: |-
                                      podSelector is a label selector which selects pods. This field follows standard label
                                      selector semantics; if present but empty, it selects all pods.

                                      If namespaceSelector is also set, then the NetworkPolicyPeer as a whole selects
                                      the pods matching podSelector in the Namespaces selected by NamespaceSelector.
                                      Otherwise it selects the pods matching podSelector in the policy's own namespace.
                                    properties:
                                      matchExpressions:
                                        description: matchExpressions is a list of
                                          label selector requirements. The requirements
                                          are ANDed.
                                        items:
                                          description: |-
                                            A label selector requirement is a selector that contains values, a key, and an operator that
                                            relates the key and values.
                                          properties:
                                            key:
                                              description: key is the label key that
                                                the selector applies to.
                                              type: string
                                            operator:
                                              description: |-
                                                operator represents a key's relationship to a set of values.
                                                Valid operators are In, NotIn, Exists and DoesNotExist.
                                              type: string
                                            values:
                                              description: |-
                                                values is an array of string values. If the operator is In or NotIn,
                                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                                the values array must be empty. This array is replaced during a strategic
                                                merge patch.
                                              items:
                                                type: string
                                              type: array
                                              x-kubernetes-list-type: atomic
                                          required:
                                          - key
                                          - operator
                                          type: object
                                        type: array
                                        x-kubernetes-list-type: atomic
                                      matchLabels:
                                        additionalProperties:
                                          type: string
                                        description: |-
                                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                                        type: object
                                    type: object
                                    x-kubernetes-map-type: atomic
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      ingress:
                        description: |-
                          ingress is a list of ingress rules to be applied to the selected pods.
                          Traffic is allowed to a pod if there are no NetworkPolicies selecting the pod
                          (and cluster policy otherwise allows the traffic), OR if the traffic source is
                          the pod's local node, OR if the traffic matches at least one ingress rule
                          across all of the NetworkPolicy objects whose podSelector matches the pod. If
                          this field is empty then this NetworkPolicy does not allow any traffic (and serves
                          solely to ensure that the pods it selects are isolated by default)
                        items:
                          description: |-
                            NetworkPolicyIngressRule describes a particular set of traffic that is allowed to the pods
                            matched by a NetworkPolicySpec's podSelector. The traffic must match both ports and from.
                          properties:
                            from:
                              description: |-
                                from is a list of sources which should be able to access the pods selected for this rule.
                                Items in this list are combined using a logical OR operation. If this field is
                                empty or missing, this rule matches all sources (traffic not restricted by
                                source). If this field is present and contains at least one item, this rule
                                allows traffic only if the traffic matches at least one item in the from list.
                              items:
                                description: |-
                                  NetworkPolicyPeer describes a peer to allow traffic to/from. Only certain combinations of
                                  fields are allowed
                                properties:
                                  ipBlock:
                                    description: |-
                                      ipBlock defines policy on a particular IPBlock. If this field is set then
                                      neither of the other fields can be.
                                    properties:
                                      cidr:
                                        description: |-
                                          cidr is a string representing the IPBlock
                                          Valid examples are "192.168.1.0/24" or "2001:db8::/64"
                                        type: string
                                      except:
                                        description: |-
                                          except is a slice of CIDRs that should not be included within an IPBlock
                                          Valid examples are "192.168.1.0/24" or "2001:db8::/64"
                                          Except values will be rejected if they are outside the cidr range
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - cidr
                                    type: object
                                  namespaceSelector:
                                    description: |-
                                      namespaceSelector selects namespaces using cluster-scoped labels. This field follows
                                      standard label selector semantics; if present but empty, it selects all namespaces.

                                      If podSelector is also set, then the NetworkPolicyPeer as a whole selects
                                      the pods matching podSelector in the namespaces selected by namespaceSelector.
                                      Otherwise it selects all pods in the namespaces selected by namespaceSelector.
                                    properties:
                                      matchExpressions:
                                        description: matchExpressions is a list of
                                          label selector requirements. The requirements
                                          are ANDed.
                                        items:
                                          description: |-
                                            A label selector requirement is a selector that contains values, a key, and an operator that
                                            relates the key and values.
                                          properties:
                                            key:
                                              description: key is the label key that
                                                the selector applies to.
                                              type: string
                                            operator:
                                              description: |-
                                                operator represents a key's relationship to a set of values.
                                                Valid operators are In, NotIn, Exists and DoesNotExist.
                                              type: string
                                            values:
                                              description: |-
                                                values is an array of string values. If the operator is In or NotIn,
                                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                                the values array must be empty. This array is replaced during a strategic
                                                merge patch.
                                              items:
                                                type: string
                                              type: array
                                              x-kubernetes-list-type: atomic
                                          required:
                                          - key
                                          - operator
                                          type: object
                                        type: array
                                        x-kubernetes-list-type: atomic
                                      matchLabels:
                                        additionalProperties:
                                          type: string
                                        description: |-
                                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                                        type: object
                                    type: object
                                    x-kubernetes-map-type: atomic
                                  podSelector:
                                    description: |-
                                      podSelector is a label selector which selects pods. This field follows standard label
                                      selector semantics; if present but empty, it selects all pods.

                                      If namespaceSelector is also set, then the NetworkPolicyPeer as a whole selects
                                      the pods matching podSelector in the Namespaces selected by NamespaceSelector.
                                      Otherwise it selects the pods matching podSelector in the policy's own namespace.
                                    properties:
                                      matchExpressions:
                                        description: matchExpressions is a list of
                                          label selector requirements. The requirements
                                          are ANDed.
                                        items:
                                          description: |-
                                            A label selector requirement is a selector that contains values, a key, and an operator that
                                            relates the key and values.
                                          properties:
                                            key:
                                              description: key is the label key that
                                                the selector applies to.
                                              type: string
                                            operator:
                                              description: |-
                                                operator represents a key's relationship to a set of values.
                                                Valid operators are In, NotIn, Exists and DoesNotExist.
                                              type: string
                                            values:
                                              description: |-
                                                values is an array of string values. If the operator is In or NotIn,
                                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                                the values array must be empty. This array is replaced during a strategic
                                                merge patch.
                                              items:
                                                type: string
                                              type: array
                                              x-kubernetes-list-type: atomic
                                          required:
                                          - key
                                          - operator
                                          type: object
                                        type: array
                                        x-kubernetes-list-type: atomic
                                      matchLabels:
                                        additionalProperties:
                                          type: string
                                        description: |-
                                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                                        type: object
                                    type: object
                                    x-kubernetes-map-type: atomic
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            ports:
                              description: |-
                                ports is a list of ports which should be made accessible on the pods selected for
                                this rule. Each item in this list is combined using a logical OR. If this field is
                                empty or missing, this rule matches all ports (traffic not restricted by port).
                                If this field is present and contains at least one item, then this rule allows
                                traffic only if the traffic matches at least one port in the list.
                              items:
                                description: NetworkPolicyPort describes a port to
                                  allow traffic on
                                properties:
                                  endPort:
                                    description: |-
                                      endPort indicates that the range of ports from port to endPort if set, inclusive,
                                      should be allowed by the policy. This field cannot be defined if the port field
                                      is not defined or if the port field is defined as a named (string) port.
                                      The endPort must be equal or greater than port.
                                    format: int32
                                    type: integer
                                  port:
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    description: |-
                                      port represents the port on the given protocol. This can either be a numerical or named
                                      port on a pod. If this field is not provided, this matches all port names and
                                      numbers.
                                      If present, only traffic on the specified protocol AND port will be matched.
                                    x-kubernetes-int-or-string: true
                                  protocol:
                                    description: |-
                                      protocol represents the protocol (TCP, UDP, or SCTP) which traffic must match.
                                      If not specified, this field defaults to TCP.
                                    type: string
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      podSelector:
                        description: |-
                          podSelector selects the pods to which this NetworkPolicy object applies.
                          The array of rules is applied to any pods selected by this field. An empty
                          selector matches all pods in the policy's namespace.
                          Multiple network policies can select the same set of pods. In this case,
                          the ingress rules for each are combined additively.
                          This field is optional. If it is not specified, it defaults to an empty selector.
                        properties:
                          matchExpressions:
                            description: matchExpressions is a list of label selector
                              requirements. The requirements are ANDed.
                            items:
                              description: |-
                                A label selector requirement is a selector that contains values, a key, and an operator that
                                relates the key and values.
                              properties:
                                key:
                                  description: key is the label key that the selector
                                    applies to.
                                  type: string
                                operator:
                                  description: |-
                                    operator represents a key's relationship to a set of values.
                                    Valid operators are In, NotIn, Exists and DoesNotExist.
                                  type: string
                                values:
                                  description: |-
                                    values is an array of string values. If the operator is In or NotIn,
                                    the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                    the values array must be empty. This array is replaced during a strategic
                                    merge patch.
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                              required:
                              - key
                              - operator
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          matchLabels:
                            additionalProperties:
                              type: string
                            description: |-
                              matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                              map is equivalent to an element of matchExpressions, whose key field is "key", the
                              operator is "In", and the values array contains only "value". The requirements are ANDed.
                            type: object
                        type: object
                        x-kubernetes-map-type: atomic
                      policyTypes:
                        description: |-
                          policyTypes is a list of rule types that the NetworkPolicy relates to.
                          Valid options are ["Ingress"], ["Egress"], or ["Ingress", "Egress"].
                          If this field is not specified, it will default based on the existence of ingress or egress rules;
                          policies that contain an egress section are assumed to affect egress, and all policies
                          (whether or not they contain an ingress section) are assumed to affect ingress.
                          If you want to write an egress-only policy, you must explicitly specify policyTypes [ "Egress" ].
                          Likewise, if you want to write a policy that specifies that no egress is allowed,
                          you must specify a policyTypes value that include "Egress" (since such a policy would not include
                          an egress section and would otherwise default to just [ "Ingress" ]).
                          This field is beta-level in 1.8
                        items:
                          description: |-
                            PolicyType string describes the NetworkPolicy type
                            This type is beta-level in 1.8
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  preset:
                    description: Preset names a built-in policy. Each covers IPv4
                      and IPv6, and allows the cluster's DNS.
                    enum:
                    - block-metadata
                    - no-internet
                    - own-namespace
                    - dns-only
                    type: string
                  required:
                    description: Required keeps this baseline in the namespaces that
                      it selects, whatever they choose.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - message: give either policy or preset
                  rule: has(self.policy) != has(self.preset)
                - message: give a namespaceSelector ({} selects every namespace),
                    or set offered so that namespaces can choose this baseline
                  rule: has(self.namespaceSelector) || (has(self.offered) && self.offered)
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              namespaces:
                description: Delivery says how far an object's targets, which are
                  namespaces or clusters, have what it asks for.
                properties:
                  failed:
                    description: Failed counts the targets, selected or not, whose
                      last attempt failed.
                    format: int32
                    type: integer
                  failures:
                    description: Failures names the first of them.
                    items:
                      description: TargetFailure is why one target lacks something.
                        It is being retried.
                      properties:
                        message:
                          maxLength: 1024
                          type: string
                        target:
                          maxLength: 253
                          type: string
                      required:
                      - message
                      - target
                      type: object
                    maxItems: 16
                    type: array
                  leftover:
                    description: Leftover counts the objects that are no longer wanted
                      and not yet seen gone.
                    format: int32
                    type: integer
                  leftovers:
                    description: Leftovers names the first of them.
                    items:
                      maxLength: 1024
                      type: string
                    maxItems: 16
                    type: array
                  ready:
                    description: Ready counts those that have everything.
                    format: int32
                    type: integer
                  targets:
                    description: Targets counts the selected targets.
                    format: int32
                    type: integer
                required:
                - failed
                - ready
                - targets
                type: object
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes; -1 until the aggregator has seen the object.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name has at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
