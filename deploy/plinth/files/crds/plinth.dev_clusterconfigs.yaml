---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: clusterconfigs.plinth.dev
spec:
  group: plinth.dev
  names:
    categories:
    - plinth
    kind: ClusterConfig
    listKind: ClusterConfigList
    plural: clusterconfigs
    singular: clusterconfig
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.nodes.total
      name: Nodes
      type: integer
    - jsonPath: .status.nodes.trusted
      name: Trusted
      type: integer
    - jsonPath: .status.nodes.untrusted
      name: Untrusted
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
        description: ClusterConfig holds the settings that apply live. Its status
          is the cluster's trust summary.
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
            description: ClusterConfigSpec holds the settings. A field that is left
              out has its default.
            properties:
              attestation:
                description: AttestationConfig says how often nodes prove themselves.
                properties:
                  expiry:
                    description: Expiry is how long a quote keeps a node Trusted,
                      from two intervals to 24h. Default 60s.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a length of time with its unit, such as 10s,
                        5m or 1h30m
                      rule: self.matches('^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
                  interval:
                    description: Interval is the time between a node's quotes, from
                      100ms to 1h. Default 10s.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a length of time with its unit, such as 10s,
                        5m or 1h30m
                      rule: self.matches('^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
                  silenceLimit:
                    description: |-
                      SilenceLimit is how long an enrolled node may stay Pending or Stale, while its kubelet is Ready
                      and other nodes report, before it becomes Untrusted. At least the expiry. Default 10m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a length of time with its unit, such as 10s,
                        5m or 1h30m
                      rule: self.matches('^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
                type: object
              enforcement:
                description: EnforcementConfig bounds the harm that a verdict can
                  do.
                properties:
                  budget:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      Budget is how many Untrusted nodes may be evicted, quarantined or stripped of addons at one time:
                      a number, or a percentage of the managed nodes, rounded down but at least one. 0 means none. Default 10%.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number of nodes, or a percentage from 0%
                        to 100%
                      rule: 'type(self) == int ? self >= 0 : self.matches(''^(100|[0-9]{1,2})%$'')'
                  maintenanceLimit:
                    description: MaintenanceLimit is the longest that a maintenance
                      window lasts, from 1s to 168h. Default 2h.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a length of time with its unit, such as 10s,
                        5m or 1h30m
                      rule: self.matches('^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
                type: object
              network:
                description: NetworkConfig holds the cluster-wide settings of network
                  baselines.
                properties:
                  clusterRanges:
                    description: |-
                      ClusterRanges are the addresses of the cluster's pods and nodes, which the preset block-metadata
                      leaves out of the outside world. Default: every private range, for each address family not named.
                    items:
                      description: CIDR is a range of IPv4 or IPv6 addresses, such
                        as 10.0.0.0/8.
                      format: cidr
                      maxLength: 43
                      type: string
                    maxItems: 64
                    type: array
                  dns:
                    description: DNSConfig says where the cluster's DNS is, which
                      every preset allows.
                    properties:
                      addresses:
                        description: Addresses are further servers, on port 53, such
                          as a node-local cache.
                        items:
                          description: CIDR is a range of IPv4 or IPv6 addresses,
                            such as 10.0.0.0/8.
                          format: cidr
                          maxLength: 43
                          type: string
                        maxItems: 16
                        type: array
                      namespace:
                        description: Namespace holds its pods. Default kube-system.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      podLabels:
                        additionalProperties:
                          description: LabelValue is the value of a Kubernetes label.
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                          type: string
                        description: PodLabels pick them. Default k8s-app=kube-dns.
                        maxProperties: 8
                        type: object
                        x-kubernetes-validations:
                        - message: every key must be a valid label key
                          rule: self.all(k, !format.qualifiedName().validate(k).hasValue())
                      port:
                        description: Port is the one that they listen on. Default
                          53.
                        format: int32
                        maximum: 65535
                        minimum: 1
                        type: integer
                    type: object
                  enforce:
                    description: Enforce ignores the annotation by which a namespace
                      chooses its baselines.
                    type: boolean
                  excludeNamespaces:
                    description: ExcludeNamespaces get no baseline. Nor does Plinth's
                      own namespace, nor kube-system by default.
                    items:
                      description: NamespaceName is the name of a namespace.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    maxItems: 1024
                    type: array
                  includeKubeSystem:
                    description: IncludeKubeSystem lets baselines select kube-system.
                    type: boolean
                  systemNamespaces:
                    description: SystemNamespaces are closed to other namespaces by
                      the presets, as kube-system and Plinth's own are.
                    items:
                      description: NamespaceName is the name of a namespace.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    maxItems: 64
                    type: array
                type: object
              vault:
                description: |-
                  VaultConfig is what the cluster's admin lets VaultUnseals do beyond their own pods. Without it, a
                  namespace's tenant could aim the aggregator and the nodes at any host that they reach.
                properties:
                  allowedAddresses:
                    description: |-
                      AllowedAddresses lists what external.addresses and shares.kv.address may hold, such as
                      https://vault.example.com:8200. A host may start with "*.". Default: nothing.
                    items:
                      maxLength: 280
                      type: string
                      x-kubernetes-validations:
                      - message: must be an address such as https://vault.example.com:8200
                          or https://*.example.com:8200
                        rule: self.matches('^https?://(([*][.])?[-A-Za-z0-9_.]+|[[][0-9A-Fa-f:.]+[]])(:[0-9]{1,5})?/?$')
                    maxItems: 128
                    type: array
                  externalNodes:
                    description: 'ExternalNodes selects the nodes whose agents may
                      unseal Vaults outside the cluster. Default: none.'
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
                type: object
            type: object
          status:
            default:
              observedGeneration: -1
            description: ClusterConfigStatus is the cluster's trust summary.
            properties:
              aggregator:
                description: AggregatorStatus says how the aggregator was installed,
                  for commands that must work while it is down.
                properties:
                  features:
                    description: Features names the optional features that are switched
                      on.
                    items:
                      maxLength: 63
                      type: string
                    maxItems: 16
                    type: array
                  namespace:
                    description: Namespace holds the aggregator's Lease.
                    maxLength: 63
                    type: string
                  node:
                    description: Node is where the active aggregator runs, if it runs
                      in a pod.
                    maxLength: 253
                    type: string
                  untrustedTaint:
                    description: LabelKey is the key of a Kubernetes label.
                    maxLength: 317
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                    type: string
                  unverifiedTaint:
                    description: LabelKey is the key of a Kubernetes label.
                    maxLength: 317
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                    type: string
                  version:
                    maxLength: 128
                    type: string
                required:
                - namespace
                - untrustedTaint
                - unverifiedTaint
                - version
                type: object
              applied:
                description: Applied is the last valid spec, which is the one in force.
                properties:
                  attestation:
                    description: AttestationConfig says how often nodes prove themselves.
                    properties:
                      expiry:
                        description: Expiry is how long a quote keeps a node Trusted,
                          from two intervals to 24h. Default 60s.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a length of time with its unit, such as
                            10s, 5m or 1h30m
                          rule: self.matches('^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
                      interval:
                        description: Interval is the time between a node's quotes,
                          from 100ms to 1h. Default 10s.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a length of time with its unit, such as
                            10s, 5m or 1h30m
                          rule: self.matches('^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
                      silenceLimit:
                        description: |-
                          SilenceLimit is how long an enrolled node may stay Pending or Stale, while its kubelet is Ready
                          and other nodes report, before it becomes Untrusted. At least the expiry. Default 10m.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a length of time with its unit, such as
                            10s, 5m or 1h30m
                          rule: self.matches('^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
                    type: object
                  enforcement:
                    description: EnforcementConfig bounds the harm that a verdict
                      can do.
                    properties:
                      budget:
                        anyOf:
                        - type: integer
                        - type: string
                        description: |-
                          Budget is how many Untrusted nodes may be evicted, quarantined or stripped of addons at one time:
                          a number, or a percentage of the managed nodes, rounded down but at least one. 0 means none. Default 10%.
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a number of nodes, or a percentage from
                            0% to 100%
                          rule: 'type(self) == int ? self >= 0 : self.matches(''^(100|[0-9]{1,2})%$'')'
                      maintenanceLimit:
                        description: MaintenanceLimit is the longest that a maintenance
                          window lasts, from 1s to 168h. Default 2h.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a length of time with its unit, such as
                            10s, 5m or 1h30m
                          rule: self.matches('^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
                    type: object
                  network:
                    description: NetworkConfig holds the cluster-wide settings of
                      network baselines.
                    properties:
                      clusterRanges:
                        description: |-
                          ClusterRanges are the addresses of the cluster's pods and nodes, which the preset block-metadata
                          leaves out of the outside world. Default: every private range, for each address family not named.
                        items:
                          description: CIDR is a range of IPv4 or IPv6 addresses,
                            such as 10.0.0.0/8.
                          format: cidr
                          maxLength: 43
                          type: string
                        maxItems: 64
                        type: array
                      dns:
                        description: DNSConfig says where the cluster's DNS is, which
                          every preset allows.
                        properties:
                          addresses:
                            description: Addresses are further servers, on port 53,
                              such as a node-local cache.
                            items:
                              description: CIDR is a range of IPv4 or IPv6 addresses,
                                such as 10.0.0.0/8.
                              format: cidr
                              maxLength: 43
                              type: string
                            maxItems: 16
                            type: array
                          namespace:
                            description: Namespace holds its pods. Default kube-system.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          podLabels:
                            additionalProperties:
                              description: LabelValue is the value of a Kubernetes
                                label.
                              maxLength: 63
                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                              type: string
                            description: PodLabels pick them. Default k8s-app=kube-dns.
                            maxProperties: 8
                            type: object
                            x-kubernetes-validations:
                            - message: every key must be a valid label key
                              rule: self.all(k, !format.qualifiedName().validate(k).hasValue())
                          port:
                            description: Port is the one that they listen on. Default
                              53.
                            format: int32
                            maximum: 65535
                            minimum: 1
                            type: integer
                        type: object
                      enforce:
                        description: Enforce ignores the annotation by which a namespace
                          chooses its baselines.
                        type: boolean
                      excludeNamespaces:
                        description: ExcludeNamespaces get no baseline. Nor does Plinth's
                          own namespace, nor kube-system by default.
                        items:
                          description: NamespaceName is the name of a namespace.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        maxItems: 1024
                        type: array
                      includeKubeSystem:
                        description: IncludeKubeSystem lets baselines select kube-system.
                        type: boolean
                      systemNamespaces:
                        description: SystemNamespaces are closed to other namespaces
                          by the presets, as kube-system and Plinth's own are.
                        items:
                          description: NamespaceName is the name of a namespace.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        maxItems: 64
                        type: array
                    type: object
                  vault:
                    description: |-
                      VaultConfig is what the cluster's admin lets VaultUnseals do beyond their own pods. Without it, a
                      namespace's tenant could aim the aggregator and the nodes at any host that they reach.
                    properties:
                      allowedAddresses:
                        description: |-
                          AllowedAddresses lists what external.addresses and shares.kv.address may hold, such as
                          https://vault.example.com:8200. A host may start with "*.". Default: nothing.
                        items:
                          maxLength: 280
                          type: string
                          x-kubernetes-validations:
                          - message: must be an address such as https://vault.example.com:8200
                              or https://*.example.com:8200
                            rule: self.matches('^https?://(([*][.])?[-A-Za-z0-9_.]+|[[][0-9A-Fa-f:.]+[]])(:[0-9]{1,5})?/?$')
                        maxItems: 128
                        type: array
                      externalNodes:
                        description: 'ExternalNodes selects the nodes whose agents
                          may unseal Vaults outside the cluster. Default: none.'
                        properties:
                          matchExpressions:
                            items:
                              description: Requirement is one test of a Selector.
                              properties:
                                key:
                                  description: LabelKey is the key of a Kubernetes
                                    label.
                                  maxLength: 317
                                  pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  type: string
                                operator:
                                  description: A label selector operator is the set
                                    of operators that can be used in a selector requirement.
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
                              description: LabelValue is the value of a Kubernetes
                                label.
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
                    type: object
                type: object
              budget:
                description: BudgetStatus says how much of the budget is spent.
                properties:
                  limit:
                    description: Limit is the number of slots.
                    format: int32
                    type: integer
                  used:
                    description: Used counts the nodes that hold a slot, deleted ones
                      included.
                    format: int32
                    type: integer
                  waiting:
                    description: Waiting counts the Untrusted nodes that keep their
                      pods for lack of a slot.
                    format: int32
                    type: integer
                required:
                - limit
                - used
                - waiting
                type: object
              census:
                description: Census is what the trust gate of a hub reads. It is absent
                  until the leader has counted every node.
                properties:
                  counted:
                    description: Counted is every Node but those left out.
                    format: int32
                    type: integer
                  failed:
                    description: Failed counts those whose evidence failed. Silence
                      is not failure.
                    format: int32
                    type: integer
                  leftOut:
                    description: LeftOut counts the nodes that are joining or departing
                      and run no workloads.
                    format: int32
                    type: integer
                  term:
                    description: Term names the leader that took it. It counts only
                      while that one renews the Lease.
                    maxLength: 512
                    type: string
                  trusted:
                    description: Trusted counts those that are Trusted on a recent
                      quote which the present leader verified.
                    format: int32
                    type: integer
                required:
                - counted
                - failed
                - leftOut
                - term
                - trusted
                type: object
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
              nodes:
                description: NodeCounts counts the cluster's Nodes by verdict.
                properties:
                  pending:
                    format: int32
                    type: integer
                  released:
                    description: Released counts the nodes, of any verdict, whose
                      taints an admin has lifted.
                    format: int32
                    type: integer
                  stale:
                    format: int32
                    type: integer
                  total:
                    format: int32
                    type: integer
                  trusted:
                    format: int32
                    type: integer
                  unmanaged:
                    format: int32
                    type: integer
                  untrusted:
                    format: int32
                    type: integer
                required:
                - pending
                - released
                - stale
                - total
                - trusted
                - unmanaged
                - untrusted
                type: object
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes; -1 until the aggregator has seen the object.
                format: int64
                type: integer
            type: object
        type: object
        x-kubernetes-validations:
        - message: there is one ClusterConfig, and it is named cluster
          rule: self.metadata.name == 'cluster'
    served: true
    storage: true
    subresources:
      status: {}
