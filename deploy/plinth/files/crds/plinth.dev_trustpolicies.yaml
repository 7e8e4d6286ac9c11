---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: trustpolicies.plinth.dev
spec:
  group: plinth.dev
  names:
    categories:
    - plinth
    kind: TrustPolicy
    listKind: TrustPolicyList
    plural: trustpolicies
    singular: trustpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.nodes.selected
      name: Nodes
      type: integer
    - jsonPath: .status.nodes.passing
      name: Passing
      type: integer
    - jsonPath: .status.nodes.failing
      name: Failing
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
        description: |-
          TrustPolicy says which TPMs, boots and files are acceptable on the nodes that it selects. A node
          must meet every enforcing policy that selects it.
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
            description: TrustPolicySpec is a policy's terms.
            properties:
              action:
                default: Drain
                description: Action is what happens to a node that is not Trusted.
                enum:
                - Label
                - NoSchedule
                - Drain
                - NoExecute
                type: string
              boot:
                description: BootPolicy says which boots are acceptable. A boot must
                  meet every field that is set.
                properties:
                  allowSHA1:
                    description: AllowSHA1 accepts a TPM whose only usable PCR bank
                      is SHA-1.
                    type: boolean
                  allowUnmeasuredBanks:
                    description: |-
                      AllowUnmeasuredBanks accepts a TPM with a further bank that its firmware leaves empty. Whatever
                      boots such a machine can fill that bank with any boot that it likes.
                    type: boolean
                  allowed:
                    description: Allowed lists sets of PCR values. Any one suffices,
                      so an upgrade can overlap.
                    items:
                      description: PCRSet is one acceptable boot.
                      properties:
                        name:
                          maxLength: 128
                          minLength: 1
                          type: string
                        pcrs:
                          additionalProperties:
                            description: Digest is a hash in hex. Letter case and
                              a leading 0x do not matter.
                            maxLength: 130
                            pattern: ^(0[xX])?([0-9a-fA-F]{40}|[0-9a-fA-F]{64}|[0-9a-fA-F]{96}|[0-9a-fA-F]{128})$
                            type: string
                          description: PCRs maps an index to the value that it must
                            have.
                          maxProperties: 15
                          minProperties: 1
                          type: object
                          x-kubernetes-validations:
                          - message: 'only boot PCRs can be pinned: 0 to 9 and 11
                              to 15 (IMA moves 10; software can reset 16 and 23)'
                            rule: self.all(k, k in ['0','1','2','3','4','5','6','7','8','9','11','12','13','14','15'])
                      required:
                      - name
                      - pcrs
                      type: object
                    maxItems: 256
                    type: array
                    x-kubernetes-validations:
                    - message: list at least one set of PCRs, or leave the field out
                        to accept any
                      rule: size(self) > 0
                  applications:
                    description: Applications lists the boot loaders and kernels that
                      may start. Each that did start must be here.
                    items:
                      description: NamedDigest is one entry of an allow list.
                      properties:
                        digest:
                          description: Digest is a hash in hex. Letter case and a
                            leading 0x do not matter.
                          maxLength: 130
                          pattern: ^(0[xX])?([0-9a-fA-F]{40}|[0-9a-fA-F]{64}|[0-9a-fA-F]{96}|[0-9a-fA-F]{128})$
                          type: string
                        name:
                          description: Name is for people.
                          maxLength: 128
                          type: string
                      required:
                      - digest
                      type: object
                    maxItems: 256
                    type: array
                    x-kubernetes-validations:
                    - message: list at least one application, or leave the field out
                        to accept any
                      rule: size(self) > 0
                  cmdlines:
                    description: Cmdlines lists the acceptable kernel command lines.
                      Any one suffices.
                    items:
                      description: |-
                        CmdlinePattern is a kernel command line, argument for argument and in order. Within a value, a mask
                        stands for what differs from host to host: <uuid>, <mac>, <ip>, <number>, <hex>, <version> or <name>.
                      maxLength: 8192
                      type: string
                      x-kubernetes-validations:
                      - message: the masks are <uuid>, <mac>, <ip>, <number>, <hex>,
                          <version> and <name>; write a plain < as <lt>
                        rule: self.matches('^([^<]|<(uuid|mac|ip|number|hex|version|name|lt)>)*$')
                      - message: a mask can stand only for part of a value, after
                          the argument's =
                        rule: '!self.matches(''(^|[[:space:]])[^=/[:space:]]*<([^l]|l[^t])'')'
                    maxItems: 64
                    type: array
                    x-kubernetes-validations:
                    - message: list at least one command line, or leave the field
                        out to accept any
                      rule: size(self) > 0
                  firmware:
                    description: Firmware lists the acceptable firmware, by the digest
                      in a node's claims.
                    items:
                      description: NamedDigest is one entry of an allow list.
                      properties:
                        digest:
                          description: Digest is a hash in hex. Letter case and a
                            leading 0x do not matter.
                          maxLength: 130
                          pattern: ^(0[xX])?([0-9a-fA-F]{40}|[0-9a-fA-F]{64}|[0-9a-fA-F]{96}|[0-9a-fA-F]{128})$
                          type: string
                        name:
                          description: Name is for people.
                          maxLength: 128
                          type: string
                      required:
                      - digest
                      type: object
                    maxItems: 256
                    type: array
                    x-kubernetes-validations:
                    - message: list at least one firmware, or leave the field out
                        to accept any
                      rule: size(self) > 0
                  secureBoot:
                    description: SecureBoot demands proof that Secure Boot was on.
                    type: boolean
                type: object
              endorsement:
                description: Endorsement says which TPMs are accepted besides those
                  that an admin has approved.
                properties:
                  allowExpired:
                    description: AllowExpired accepts certificates that had expired
                      when the TPM enrolled.
                    type: boolean
                  caBundle:
                    description: CABundle holds the certificates of TPM makers, in
                      PEM or DER.
                    properties:
                      configMap:
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - configMap
                    type: object
                  keys:
                    description: Keys pins endorsement keys by hash.
                    items:
                      description: |-
                        KeyHash names an endorsement key: the SHA-256 of its DER SubjectPublicKeyInfo, in hex. Letter case
                        and a leading 0x or sha256: do not matter.
                      maxLength: 71
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be the endorsement key''s SHA-256: 64 hex digits'
                        rule: self.matches('^(0[xX]|sha256:)?[0-9a-fA-F]{64}$')
                    maxItems: 1024
                    type: array
                  simulated:
                    description: Simulated accepts the simulated TPMs of a trial,
                      whose keys anyone can compute. No other ground does.
                    type: boolean
                  trustOnFirstUse:
                    description: TrustOnFirstUse accepts whichever TPM a node shows
                      first.
                    type: boolean
                type: object
              ephemeral:
                description: |-
                  Ephemeral lets a node's Enrollment go with its Node, unless it was revoked or Untrusted, so that
                  an autoscaler can reuse the name.
                type: boolean
              external:
                description: External takes verdicts from another verifier in place
                  of a TPM.
                properties:
                  hostAttributes:
                    description: HostAttributesSource reads the HostAttributesCrd
                      objects that Intel SecL's Integration Hub writes.
                    properties:
                      namespace:
                        default: default
                        description: Namespace holds the objects.
                        maxLength: 63
                        type: string
                      publicKey:
                        description: PublicKey is the Integration Hub's RSA key or
                          certificate, in PEM.
                        maxLength: 8192
                        minLength: 1
                        type: string
                    required:
                    - publicKey
                    type: object
                required:
                - hostAttributes
                type: object
              mode:
                default: Audit
                description: Mode says whether a policy acts.
                enum:
                - Audit
                - Enforce
                type: string
              nodeSelector:
                description: |-
                  NodeSelector picks the nodes; empty picks all. An enforcing policy keeps a node that it has
                  picked, whatever becomes of its labels, until this selector is edited.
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
              quarantine:
                description: Quarantine makes pods on other nodes refuse traffic from
                  an Untrusted node's pods, within the budget.
                type: boolean
              rules:
                description: Rules are CEL expressions over verified claims. Each
                  must be true.
                items:
                  description: Rule is a CEL expression that must be true.
                  properties:
                    expression:
                      maxLength: 4096
                      minLength: 1
                      type: string
                    message:
                      description: Message says what is wrong when it is false.
                      maxLength: 256
                      type: string
                  required:
                  - expression
                  type: object
                maxItems: 64
                type: array
              runtime:
                description: Runtime judges the files that the kernel's IMA measures.
                properties:
                  allowSHA1:
                    description: AllowSHA1 accepts SHA-1 file digests, and kernels
                      before 5.8, which extend every bank with SHA-1.
                    type: boolean
                  allowViolations:
                    description: |-
                      AllowViolations accepts entries for files that were open for writing while they were read.
                      Nothing proves which files those were, so Exclude does not apply to them.
                    type: boolean
                  digests:
                    description: Digests are a few more allowed digests.
                    items:
                      description: NamedDigest is one entry of an allow list.
                      properties:
                        digest:
                          description: Digest is a hash in hex. Letter case and a
                            leading 0x do not matter.
                          maxLength: 130
                          pattern: ^(0[xX])?([0-9a-fA-F]{40}|[0-9a-fA-F]{64}|[0-9a-fA-F]{96}|[0-9a-fA-F]{128})$
                          type: string
                        name:
                          description: Name is for people.
                          maxLength: 128
                          type: string
                      required:
                      - digest
                      type: object
                    maxItems: 256
                    type: array
                  exclude:
                    description: |-
                      Exclude lists paths that are not judged: * matches within one name and ** across directories.
                      A container chooses its own paths, so anyone who can run one can use an exclusion.
                    items:
                      maxLength: 512
                      minLength: 1
                      type: string
                    maxItems: 256
                    type: array
                  lists:
                    description: |-
                      Lists hold allowed digests: the output of sha256sum, a Keylime runtime policy, or what
                      `plinth policy allowlist` makes of larger ones.
                    items:
                      description: ConfigMapRef names a ConfigMap in the aggregator's
                        namespace. Every key of it is read.
                      properties:
                        configMap:
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - configMap
                      type: object
                    maxItems: 64
                    type: array
                  signingKeys:
                    description: SigningKeys holds the certificates or public keys,
                      in PEM or DER, whose IMA signatures admit a file.
                    properties:
                      configMap:
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - configMap
                    type: object
                type: object
                x-kubernetes-validations:
                - message: 'this would allow no file at all: give lists, digests or
                    signingKeys'
                  rule: (has(self.lists) && size(self.lists) > 0) || (has(self.digests)
                    && size(self.digests) > 0) || has(self.signingKeys) || (has(self.exclude)
                    && size(self.exclude) > 0)
            type: object
            x-kubernetes-validations:
            - message: 'a policy with external verdicts sees no TPM evidence: leave
                out endorsement, boot, runtime and rules'
              rule: '!has(self.external) || !(has(self.endorsement) || has(self.boot)
                || has(self.runtime) || has(self.rules))'
          status:
            default:
              observedGeneration: -1
            description: TrustPolicyStatus says which version of the policy is in
              force, and how the fleet fares.
            properties:
              applied:
                description: Applied is the last spec that compiled, which is the
                  one in force.
                properties:
                  action:
                    default: Drain
                    description: Action is what happens to a node that is not Trusted.
                    enum:
                    - Label
                    - NoSchedule
                    - Drain
                    - NoExecute
                    type: string
                  boot:
                    description: BootPolicy says which boots are acceptable. A boot
                      must meet every field that is set.
                    properties:
                      allowSHA1:
                        description: AllowSHA1 accepts a TPM whose only usable PCR
                          bank is SHA-1.
                        type: boolean
                      allowUnmeasuredBanks:
                        description: |-
                          AllowUnmeasuredBanks accepts a TPM with a further bank that its firmware leaves empty. Whatever
                          boots such a machine can fill that bank with any boot that it likes.
                        type: boolean
                      allowed:
                        description: Allowed lists sets of PCR values. Any one suffices,
                          so an upgrade can overlap.
                        items:
                          description: PCRSet is one acceptable boot.
                          properties:
                            name:
                              maxLength: 128
                              minLength: 1
                              type: string
                            pcrs:
                              additionalProperties:
                                description: Digest is a hash in hex. Letter case
                                  and a leading 0x do not matter.
                                maxLength: 130
                                pattern: ^(0[xX])?([0-9a-fA-F]{40}|[0-9a-fA-F]{64}|[0-9a-fA-F]{96}|[0-9a-fA-F]{128})$
                                type: string
                              description: PCRs maps an index to the value that it
                                must have.
                              maxProperties: 15
                              minProperties: 1
                              type: object
                              x-kubernetes-validations:
                              - message: 'only boot PCRs can be pinned: 0 to 9 and
                                  11 to 15 (IMA moves 10; software can reset 16 and
                                  23)'
                                rule: self.all(k, k in ['0','1','2','3','4','5','6','7','8','9','11','12','13','14','15'])
                          required:
                          - name
                          - pcrs
                          type: object
                        maxItems: 256
                        type: array
                        x-kubernetes-validations:
                        - message: list at least one set of PCRs, or leave the field
                            out to accept any
                          rule: size(self) > 0
                      applications:
                        description: Applications lists the boot loaders and kernels
                          that may start. Each that did start must be here.
                        items:
                          description: NamedDigest is one entry of an allow list.
                          properties:
                            digest:
                              description: Digest is a hash in hex. Letter case and
                                a leading 0x do not matter.
                              maxLength: 130
                              pattern: ^(0[xX])?([0-9a-fA-F]{40}|[0-9a-fA-F]{64}|[0-9a-fA-F]{96}|[0-9a-fA-F]{128})$
                              type: string
                            name:
                              description: Name is for people.
                              maxLength: 128
                              type: string
                          required:
                          - digest
                          type: object
                        maxItems: 256
                        type: array
                        x-kubernetes-validations:
                        - message: list at least one application, or leave the field
                            out to accept any
                          rule: size(self) > 0
                      cmdlines:
                        description: Cmdlines lists the acceptable kernel command
                          lines. Any one suffices.
                        items:
                          description: |-
                            CmdlinePattern is a kernel command line, argument for argument and in order. Within a value, a mask
                            stands for what differs from host to host: <uuid>, <mac>, <ip>, <number>, <hex>, <version> or <name>.
                          maxLength: 8192
                          type: string
                          x-kubernetes-validations:
                          - message: the masks are <uuid>, <mac>, <ip>, <number>,
                              <hex>, <version> and <name>; write a plain < as <lt>
                            rule: self.matches('^([^<]|<(uuid|mac|ip|number|hex|version|name|lt)>)*$')
                          - message: a mask can stand only for part of a value, after
                              the argument's =
                            rule: '!self.matches(''(^|[[:space:]])[^=/[:space:]]*<([^l]|l[^t])'')'
                        maxItems: 64
                        type: array
                        x-kubernetes-validations:
                        - message: list at least one command line, or leave the field
                            out to accept any
                          rule: size(self) > 0
                      firmware:
                        description: Firmware lists the acceptable firmware, by the
                          digest in a node's claims.
                        items:
                          description: NamedDigest is one entry of an allow list.
                          properties:
                            digest:
                              description: Digest is a hash in hex. Letter case and
                                a leading 0x do not matter.
                              maxLength: 130
                              pattern: ^(0[xX])?([0-9a-fA-F]{40}|[0-9a-fA-F]{64}|[0-9a-fA-F]{96}|[0-9a-fA-F]{128})$
                              type: string
                            name:
                              description: Name is for people.
                              maxLength: 128
                              type: string
                          required:
                          - digest
                          type: object
                        maxItems: 256
                        type: array
                        x-kubernetes-validations:
                        - message: list at least one firmware, or leave the field
                            out to accept any
                          rule: size(self) > 0
                      secureBoot:
                        description: SecureBoot demands proof that Secure Boot was
                          on.
                        type: boolean
                    type: object
                  endorsement:
                    description: Endorsement says which TPMs are accepted besides
                      those that an admin has approved.
                    properties:
                      allowExpired:
                        description: AllowExpired accepts certificates that had expired
                          when the TPM enrolled.
                        type: boolean
                      caBundle:
                        description: CABundle holds the certificates of TPM makers,
                          in PEM or DER.
                        properties:
                          configMap:
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - configMap
                        type: object
                      keys:
                        description: Keys pins endorsement keys by hash.
                        items:
                          description: |-
                            KeyHash names an endorsement key: the SHA-256 of its DER SubjectPublicKeyInfo, in hex. Letter case
                            and a leading 0x or sha256: do not matter.
                          maxLength: 71
                          type: string
                          x-kubernetes-validations:
                          - message: 'must be the endorsement key''s SHA-256: 64 hex
                              digits'
                            rule: self.matches('^(0[xX]|sha256:)?[0-9a-fA-F]{64}$')
                        maxItems: 1024
                        type: array
                      simulated:
                        description: Simulated accepts the simulated TPMs of a trial,
                          whose keys anyone can compute. No other ground does.
                        type: boolean
                      trustOnFirstUse:
                        description: TrustOnFirstUse accepts whichever TPM a node
                          shows first.
                        type: boolean
                    type: object
                  ephemeral:
                    description: |-
                      Ephemeral lets a node's Enrollment go with its Node, unless it was revoked or Untrusted, so that
                      an autoscaler can reuse the name.
                    type: boolean
                  external:
                    description: External takes verdicts from another verifier in
                      place of a TPM.
                    properties:
                      hostAttributes:
                        description: HostAttributesSource reads the HostAttributesCrd
                          objects that Intel SecL's Integration Hub writes.
                        properties:
                          namespace:
                            default: default
                            description: Namespace holds the objects.
                            maxLength: 63
                            type: string
                          publicKey:
                            description: PublicKey is the Integration Hub's RSA key
                              or certificate, in PEM.
                            maxLength: 8192
                            minLength: 1
                            type: string
                        required:
                        - publicKey
                        type: object
                    required:
                    - hostAttributes
                    type: object
                  mode:
                    default: Audit
                    description: Mode says whether a policy acts.
                    enum:
                    - Audit
                    - Enforce
                    type: string
                  nodeSelector:
                    description: |-
                      NodeSelector picks the nodes; empty picks all. An enforcing policy keeps a node that it has
                      picked, whatever becomes of its labels, until this selector is edited.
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
                  quarantine:
                    description: Quarantine makes pods on other nodes refuse traffic
                      from an Untrusted node's pods, within the budget.
                    type: boolean
                  rules:
                    description: Rules are CEL expressions over verified claims. Each
                      must be true.
                    items:
                      description: Rule is a CEL expression that must be true.
                      properties:
                        expression:
                          maxLength: 4096
                          minLength: 1
                          type: string
                        message:
                          description: Message says what is wrong when it is false.
                          maxLength: 256
                          type: string
                      required:
                      - expression
                      type: object
                    maxItems: 64
                    type: array
                  runtime:
                    description: Runtime judges the files that the kernel's IMA measures.
                    properties:
                      allowSHA1:
                        description: AllowSHA1 accepts SHA-1 file digests, and kernels
                          before 5.8, which extend every bank with SHA-1.
                        type: boolean
                      allowViolations:
                        description: |-
                          AllowViolations accepts entries for files that were open for writing while they were read.
                          Nothing proves which files those were, so Exclude does not apply to them.
                        type: boolean
                      digests:
                        description: Digests are a few more allowed digests.
                        items:
                          description: NamedDigest is one entry of an allow list.
                          properties:
                            digest:
                              description: Digest is a hash in hex. Letter case and
                                a leading 0x do not matter.
                              maxLength: 130
                              pattern: ^(0[xX])?([0-9a-fA-F]{40}|[0-9a-fA-F]{64}|[0-9a-fA-F]{96}|[0-9a-fA-F]{128})$
                              type: string
                            name:
                              description: Name is for people.
                              maxLength: 128
                              type: string
                          required:
                          - digest
                          type: object
                        maxItems: 256
                        type: array
                      exclude:
                        description: |-
                          Exclude lists paths that are not judged: * matches within one name and ** across directories.
                          A container chooses its own paths, so anyone who can run one can use an exclusion.
                        items:
                          maxLength: 512
                          minLength: 1
                          type: string
                        maxItems: 256
                        type: array
                      lists:
                        description: |-
                          Lists hold allowed digests: the output of sha256sum, a Keylime runtime policy, or what
                          `plinth policy allowlist` makes of larger ones.
                        items:
                          description: ConfigMapRef names a ConfigMap in the aggregator's
                            namespace. Every key of it is read.
                          properties:
                            configMap:
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - configMap
                          type: object
                        maxItems: 64
                        type: array
                      signingKeys:
                        description: SigningKeys holds the certificates or public
                          keys, in PEM or DER, whose IMA signatures admit a file.
                        properties:
                          configMap:
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - configMap
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: 'this would allow no file at all: give lists, digests
                        or signingKeys'
                      rule: (has(self.lists) && size(self.lists) > 0) || (has(self.digests)
                        && size(self.digests) > 0) || has(self.signingKeys) || (has(self.exclude)
                        && size(self.exclude) > 0)
                type: object
                x-kubernetes-validations:
                - message: 'a policy with external verdicts sees no TPM evidence:
                    leave out endorsement, boot, runtime and rules'
                  rule: '!has(self.external) || !(has(self.endorsement) || has(self.boot)
                    || has(self.runtime) || has(self.rules))'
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
                description: PolicyCounts counts a policy's nodes by outcome.
                properties:
                  failing:
                    format: int32
                    type: integer
                  passing:
                    format: int32
                    type: integer
                  selected:
                    format: int32
                    type: integer
                required:
                - failing
                - passing
                - selected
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
    served: true
    storage: true
    subresources:
      status: {}
