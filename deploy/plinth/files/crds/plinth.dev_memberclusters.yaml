---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: memberclusters.plinth.dev
spec:
  group: plinth.dev
  names:
    categories:
    - plinth
    kind: MemberCluster
    listKind: MemberClusterList
    plural: memberclusters
    singular: membercluster
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .status.trust.nodes.counted
      name: Nodes
      type: integer
    - jsonPath: .status.trust.nodes.trusted
      name: Trusted
      type: integer
    - jsonPath: .status.trust.nodes.failed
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
        description: MemberCluster is another cluster, with which Propagations exchange
          objects.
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
            description: MemberClusterSpec says how to reach a member.
            properties:
              kubeconfig:
                description: |-
                  KubeconfigRef names a kubeconfig in a Secret of Plinth's namespace. It must hold its credentials and
                  its CA itself, and verify the server.
                properties:
                  key:
                    description: Key is the Secret's key. Default kubeconfig.
                    maxLength: 253
                    type: string
                  secret:
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - secret
                type: object
              namespaces:
                description: Namespaces are those in which the kubeconfig's account
                  has rights. Leave it out if they are cluster-wide.
                items:
                  description: NamespaceName is the name of a namespace.
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 128
                type: array
            required:
            - kubeconfig
            type: object
          status:
            default:
              observedGeneration: -1
            description: MemberClusterStatus is what the hub knows of a member.
            properties:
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
              identity:
                description: Identity is the value of the label applied.plinth.dev/by
                  on the copies made to and from this member.
                maxLength: 63
                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                type: string
              leftover:
                description: Leftover counts the copies that keep a deleted MemberCluster
                  from going.
                format: int32
                type: integer
              leftovers:
                description: Leftovers names the first of them.
                items:
                  maxLength: 512
                  type: string
                maxItems: 500
                type: array
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes; -1 until the aggregator has seen the object.
                format: int64
                type: integer
              placements:
                description: Placements has an entry for each Propagation that selects
                  the member, or still has copies to remove.
                items:
                  description: Placement is one direction of one Propagation, on one
                    member.
                  properties:
                    copies:
                      description: Copies counts the copies, as last seen.
                      format: int32
                      type: integer
                    direction:
                      description: Direction says which way objects travel.
                      enum:
                      - Push
                      - Pull
                      type: string
                    kinds:
                      description: Kinds are those of which copies may exist.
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
                            description: Namespace is set where Plinth may not list
                              the kind in the whole cluster.
                            maxLength: 63
                            type: string
                        required:
                        - kind
                        type: object
                      maxItems: 512
                      type: array
                    lost:
                      description: Lost is when failed evidence took the member below
                        the gate, until its summary says otherwise.
                      format: date-time
                      type: string
                    message:
                      maxLength: 512
                      type: string
                    objects:
                      description: Objects names the first of them.
                      items:
                        maxLength: 200
                        type: string
                      maxItems: 10
                      type: array
                    propagation:
                      maxLength: 63
                      type: string
                    state:
                      description: PlacementState is how a Propagation stands with
                        one member.
                      enum:
                      - Pending
                      - Delivered
                      - Failed
                      - Held
                      - Withdrawn
                      - Removing
                      type: string
                    stopped:
                      description: Stopped is when the trust gate shut, while it is
                        shut.
                      format: date-time
                      type: string
                  required:
                  - direction
                  - propagation
                  - state
                  type: object
                maxItems: 256
                type: array
              reachable:
                description: Reachable is true while the member's API server answers
                  to the kubeconfig.
                type: boolean
              trust:
                description: MemberTrust is a member's own trust summary.
                properties:
                  message:
                    description: Message says why it is absent.
                    maxLength: 1024
                    type: string
                  nodes:
                    description: 'Nodes is absent unless the summary counts: the member''s
                      aggregator is alive, and wrote it.'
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
                        description: LeftOut counts the nodes that are joining or
                          departing and run no workloads.
                        format: int32
                        type: integer
                      trusted:
                        description: Trusted counts those that are Trusted on a recent
                          quote which the present leader verified.
                        format: int32
                        type: integer
                    required:
                    - counted
                    - failed
                    - leftOut
                    - trusted
                    type: object
                type: object
              version:
                description: Version is the member's version of Kubernetes, when it
                  last answered.
                maxLength: 64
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
