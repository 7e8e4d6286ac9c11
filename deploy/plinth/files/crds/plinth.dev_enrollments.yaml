---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: enrollments.plinth.dev
spec:
  group: plinth.dev
  names:
    categories:
    - plinth
    kind: Enrollment
    listKind: EnrollmentList
    plural: enrollments
    singular: enrollment
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.approved
      name: Approved
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.endorsementKey
      name: Key
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Enrollment pins one TPM to the node that it is named after, both ways, and outlives that Node. The
          aggregator makes an unapproved one when a node first proves its TPM; an admin can make one ahead.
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
            description: EnrollmentSpec is what an admin says of a TPM.
            properties:
              approved:
                default: true
                description: Approved is an admin's word that this TPM is the node's
                  own. Every policy accepts an approved TPM.
                type: boolean
              endorsementKey:
                description: |-
                  KeyHash names an endorsement key: the SHA-256 of its DER SubjectPublicKeyInfo, in hex. Letter case
                  and a leading 0x or sha256: do not matter.
                maxLength: 71
                type: string
                x-kubernetes-validations:
                - message: 'must be the endorsement key''s SHA-256: 64 hex digits'
                  rule: self.matches('^(0[xX]|sha256:)?[0-9a-fA-F]{64}$')
              tags:
                additionalProperties:
                  description: LabelValue is the value of a Kubernetes label.
                  maxLength: 63
                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                  type: string
                description: Tags become labels tag.plinth.node-restriction.kubernetes.io/NAME
                  on the node while it is Trusted.
                maxProperties: 32
                type: object
                x-kubernetes-validations:
                - message: a tag's name is at most 63 letters, digits, '-', '_' and
                    '.', and starts and ends with a letter or digit
                  rule: self.all(k, k.matches('^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
            required:
            - endorsementKey
            type: object
          status:
            default:
              observedGeneration: -1
            description: EnrollmentStatus is what the TPM has proved.
            properties:
              acceptance:
                description: Acceptance is the ground on which the enforcing policies
                  accepted this TPM; empty if they have not.
                enum:
                - FirstUse
                - CA
                - Pinned
                - Approved
                type: string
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
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes; -1 until the aggregator has seen the object.
                format: int64
                type: integer
              proof:
                description: Proof is set once a TPM has shown that it holds the endorsement
                  key.
                properties:
                  attestationPublic:
                    description: AttestationPublic is the attestation key's TPMT_PUBLIC.
                    format: byte
                    maxLength: 2048
                    type: string
                  bank:
                    description: Bank is the PCR bank that the node is held to.
                    enum:
                    - sha1
                    - sha256
                    - sha384
                    - sha512
                    type: string
                  certificate:
                    description: |-
                      Certificate is the endorsement key's certificate in DER, if the TPM has one. It names that key,
                      but whether it chains to a CA is for each policy to say.
                    format: byte
                    maxLength: 8192
                    type: string
                  endorsementKey:
                    description: EndorsementKey is the hash of EndorsementPublic.
                      A proof for another key than the spec's is void.
                    maxLength: 71
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be the endorsement key''s SHA-256: 64 hex digits'
                      rule: self.matches('^(0[xX]|sha256:)?[0-9a-fA-F]{64}$')
                  endorsementPublic:
                    description: EndorsementPublic is the endorsement key's TPMT_PUBLIC.
                    format: byte
                    maxLength: 2048
                    type: string
                  intermediates:
                    description: Intermediates are the CA certificates that the TPM
                      stores, in DER. They are not trusted.
                    items:
                      format: byte
                      maxLength: 8192
                      type: string
                    maxItems: 8
                    type: array
                  time:
                    description: Time is when the endorsement key was first proved.
                      Certificates are checked as of then.
                    format: date-time
                    type: string
                required:
                - attestationPublic
                - endorsementKey
                - endorsementPublic
                - time
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
