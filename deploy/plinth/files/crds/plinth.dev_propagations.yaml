---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: propagations.plinth.dev
spec:
  group: plinth.dev
  names:
    categories:
    - plinth
    kind: Propagation
    listKind: PropagationList
    plural: propagations
    singular: propagation
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.objects
      name: Objects
      type: integer
    - jsonPath: .status.clusters.targets
      name: Clusters
      type: integer
    - jsonPath: .status.clusters.ready
      name: Delivered
      type: integer
    - jsonPath: .status.held
      name: Held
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
        description: Propagation copies objects to member clusters or from them, on
          a condition of trust.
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
            description: PropagationSpec says what travels, where to, and on what
              condition.
            properties:
              allowSecretsWithoutTrust:
                description: AllowSecretsWithoutTrust lets Secrets travel although
                  there is no trust requirement.
                type: boolean
              clusterSelector:
                description: ClusterSelector picks MemberClusters by their labels.
                  {} picks all.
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
              deletionPolicy:
                description: DeletionPolicy says what becomes of a copy that is no
                  longer wanted. Default Delete.
                enum:
                - Delete
                - Orphan
                type: string
              mapping:
                description: NameMapping gives copies other names than their sources.
                properties:
                  namespace:
                    description: Namespace takes the copies from every other namespace.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  namespaces:
                    additionalProperties:
                      description: NamespaceName is the name of a namespace.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    description: Namespaces maps a source's namespace to its copy's.
                    maxProperties: 128
                    type: object
                  prefix:
                    description: Prefix goes before each name.
                    maxLength: 32
                    pattern: ^[a-z0-9][-a-z0-9]*$
                    type: string
                  unique:
                    description: |-
                      Unique ends each name in a hash of the hub and of the source's cluster, namespace and name, so that no
                      two sources meet, whichever hub or member they come from.
                    type: boolean
                type: object
              overrides:
                description: Overrides change the copies for some clusters, in order.
                items:
                  description: ClusterOverride changes the copies that go to some
                    clusters, or come from them.
                  properties:
                    cluster:
                      maxLength: 63
                      minLength: 1
                      type: string
                    clusterSelector:
                      description: |-
                        Selector is a Kubernetes label selector with bounds, so that the API server can refuse an invalid
                        one. An empty selector selects everything.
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
                    kind:
                      description: Kind is that of the objects to change.
                      maxLength: 63
                      minLength: 1
                      type: string
                    merge:
                      description: Merge is a JSON merge patch (RFC 7386).
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      maxLength: 253
                      type: string
                    namespace:
                      description: Namespace and Name, if given, are the source's.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    patch:
                      description: Patch is a JSON patch (RFC 6902), applied after
                        Merge.
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      maxItems: 64
                      type: array
                  required:
                  - kind
                  type: object
                  x-kubernetes-validations:
                  - message: give either cluster or clusterSelector
                    rule: has(self.cluster) != has(self.clusterSelector)
                maxItems: 64
                type: array
              preset:
                description: Preset adds built-in resources. kubean pushes Clusters
                  with what they refer to, and pulls Manifests.
                enum:
                - kubean
                type: string
              referable:
                description: Referable bounds what a reference may reach, since whoever
                  edits an object chooses what it refers to.
                properties:
                  namespaces:
                    description: Namespaces may be referred to, besides the referring
                      object's own.
                    items:
                      description: NamespaceName is the name of a namespace.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    maxItems: 32
                    type: array
                  secrets:
                    description: 'Secrets picks those that may be referred to; {}
                      picks all. Default: plinth.dev/referable=true.'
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
              resources:
                description: Resources select the objects. The first entry that selects
                  an object says how it travels.
                items:
                  description: PropagatedResource selects objects of one kind.
                  properties:
                    apiVersion:
                      maxLength: 317
                      pattern: ^([a-z0-9][-a-z0-9.]*/)?[a-z][-a-z0-9]*$
                      type: string
                    direction:
                      description: Direction is Push by default.
                      enum:
                      - Push
                      - Pull
                      type: string
                    kind:
                      maxLength: 63
                      pattern: ^[A-Z][A-Za-z0-9]*$
                      type: string
                    name:
                      maxLength: 253
                      minLength: 1
                      type: string
                    namespace:
                      description: Namespace, or NamespaceSelector, is required for
                        a kind that has namespaces.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    namespaceSelector:
                      description: NamespaceSelector picks namespaces by their labels,
                        but never kube-system or Plinth's own.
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
                    omit:
                      description: Omit leaves fields out of the copies, for the other
                        cluster's controllers to set.
                      items:
                        description: 'FieldPath names fields: spec.volumes[*].secret.secretName,
                          metadata.annotations[example.com/key].'
                        maxLength: 512
                        minLength: 1
                        type: string
                      maxItems: 32
                      type: array
                    references:
                      description: References name the fields that refer to ConfigMaps
                        and Secrets, which then travel first.
                      items:
                        description: FieldReference is a field that holds a name,
                          or an object with a name and perhaps a namespace.
                        properties:
                          kind:
                            enum:
                            - ConfigMap
                            - Secret
                            type: string
                          path:
                            description: 'FieldPath names fields: spec.volumes[*].secret.secretName,
                              metadata.annotations[example.com/key].'
                            maxLength: 512
                            minLength: 1
                            type: string
                        required:
                        - kind
                        - path
                        type: object
                      maxItems: 32
                      type: array
                    selector:
                      description: |-
                        Selector is a Kubernetes label selector with bounds, so that the API server can refuse an invalid
                        one. An empty selector selects everything.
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
                    status:
                      description: Status is Auto by default.
                      enum:
                      - Auto
                      - Always
                      - Never
                      type: string
                  required:
                  - apiVersion
                  - kind
                  type: object
                  x-kubernetes-validations:
                  - message: give either name or selector ({} selects every object)
                    rule: has(self.name) != has(self.selector)
                  - message: give namespace or namespaceSelector, not both
                    rule: '!(has(self.__namespace__) && has(self.namespaceSelector))'
                  - message: a Pull names its namespace, so that a member cannot choose
                      where its objects land
                    rule: '!has(self.namespaceSelector) || !has(self.direction) ||
                      self.direction == ''Push'''
                maxItems: 32
                minItems: 1
                type: array
              statusFrom:
                description: 'StatusFrom names the cluster whose copies'' status comes
                  back. Default: the first selected, by name.'
                maxLength: 63
                type: string
              trust:
                description: Trust is the condition on each cluster. Without it there
                  is none.
                properties:
                  minTrustedPercent:
                    description: MinTrustedPercent is the share of its nodes that
                      must be attested right now. Default 100.
                    format: int32
                    maximum: 100
                    minimum: 1
                    type: integer
                  onLoss:
                    description: OnLoss is Hold by default.
                    enum:
                    - Hold
                    - Withdraw
                    type: string
                  withdrawAfter:
                    description: WithdrawAfter is how long a loss must last before
                      anything is withdrawn. Default 5s.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a length of time with its unit, such as 10s,
                        5m or 1h30m
                      rule: self.matches('^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
                type: object
            required:
            - clusterSelector
            type: object
            x-kubernetes-validations:
            - message: give resources or a preset
              rule: has(self.resources) || has(self.preset)
            - message: 'Secrets need a trust requirement: give trust, or set allowSecretsWithoutTrust'
              rule: has(self.trust) || (has(self.allowSecretsWithoutTrust) && self.allowSecretsWithoutTrust)
                || !has(self.resources) || !self.resources.exists(r, r.kind == 'Secret'
                && r.apiVersion == 'v1')
          status:
            default:
              observedGeneration: -1
            description: PropagationStatus says what went where. Each MemberCluster's
              status has its own part in more detail.
            properties:
              clusters:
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
              exposedMore:
                description: ExposedMore is when Secrets were last exposed that the
                  list had no room for.
                format: date-time
                type: string
              exposedSecrets:
                description: |-
                  ExposedSecrets were on a cluster when failed evidence took it below the gate. They stay listed until
                  the annotation plinth.dev/rotated says that they have been rotated.
                items:
                  description: ExposedSecret is a source Secret that must be rotated.
                  properties:
                    clusters:
                      description: Clusters names the first clusters on which it was
                        exposed.
                      items:
                        maxLength: 63
                        type: string
                      maxItems: 4
                      type: array
                    name:
                      maxLength: 253
                      type: string
                    namespace:
                      maxLength: 63
                      type: string
                    time:
                      description: Time is when it was last exposed.
                      format: date-time
                      type: string
                  required:
                  - clusters
                  - name
                  - namespace
                  - time
                  type: object
                maxItems: 1000
                type: array
              held:
                description: Held counts the clusters for which the trust gate is
                  shut.
                format: int32
                type: integer
              holds:
                description: Holds says why, for the first of them.
                items:
                  description: TargetFailure is why one target lacks something. It
                    is being retried.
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
              objects:
                description: Objects counts the hub's objects that travel, referenced
                  ones included.
                format: int32
                type: integer
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes; -1 until the aggregator has seen the object.
                format: int64
                type: integer
              refusals:
                description: Refusals says why, for the first of them.
                items:
                  maxLength: 1024
                  type: string
                maxItems: 16
                type: array
              refused:
                description: Refused counts the hub's objects that are asked for and
                  cannot travel.
                format: int32
                type: integer
              sources:
                description: Sources are the kinds of which objects on the hub may
                  have this Propagation's finalizer.
                items:
                  description: |-
                    AppliedKind is a kind of which objects may exist. It is recorded before the first of them is written,
                    and the objects themselves say whose they are.
                  properties:
                    group:
                      maxLength: 253
                      type: string
                    kind:
                      maxLength: 63
                      type: string
                    namespace:
                      description: Namespace is set where Plinth may not list the
                        kind in the whole cluster.
                      maxLength: 63
                      type: string
                  required:
                  - kind
                  type: object
                maxItems: 128
                type: array
              statusFrom:
                description: StatusFrom is the cluster whose copies' status comes
                  back.
                maxLength: 63
                type: string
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
