---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: nodereports.plinth.dev
spec:
  group: plinth.dev
  names:
    categories:
    - plinth
    kind: NodeReport
    listKind: NodeReportList
    plural: nodereports
    singular: nodereport
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.verdict
      name: Verdict
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .status.since
      name: Since
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          NodeReport is the aggregator's account of the node that it is named after. A report under
          enforcement outlives its Node, so that registering again gains a node nothing.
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
          status:
            default:
              observedGeneration: -1
            description: NodeReportStatus is a node's verdict and its grounds.
            properties:
              claims:
                description: Claims is what the last true quote proved.
                properties:
                  bank:
                    description: Bank is the bank of every digest below.
                    enum:
                    - sha1
                    - sha256
                    - sha384
                    - sha512
                    type: string
                  boot:
                    description: Boot is absent when the node has no boot log.
                    properties:
                      applications:
                        description: |-
                          Applications are the programs that the firmware started, in order: boot loaders and the kernel.
                          Each digest is listed once. If the list is empty, nothing is proved.
                        items:
                          description: Measured is something that was hashed into
                            a PCR.
                          properties:
                            digest:
                              description: Hex is a digest in lower-case hex.
                              maxLength: 128
                              type: string
                            file:
                              description: |-
                                File marks the kernel that GRUB read while Secure Boot was off. Its digest is of the whole file,
                                where others are Authenticode digests, and only the log's word says that this file is the kernel.
                              type: boolean
                            hint:
                              description: 'Hint is the name that the log gives it.
                                No digest binds the name: it is for people, and no
                                rule sees it.'
                              maxLength: 256
                              type: string
                          required:
                          - digest
                          type: object
                        maxItems: 64
                        type: array
                      authorities:
                        description: Authorities are the Secure Boot keys that admitted
                          code during this boot.
                        items:
                          description: Authority is a Secure Boot certificate or hash
                            entry.
                          properties:
                            digest:
                              description: Digest is the SHA-256 of the certificate
                                or entry.
                              maxLength: 128
                              type: string
                            subject:
                              description: Subject is the certificate's subject, if
                                it has a readable one.
                              maxLength: 256
                              type: string
                          required:
                          - digest
                          type: object
                        maxItems: 32
                        type: array
                      cmdline:
                        description: Cmdline is the kernel's command line, as /proc/cmdline
                          shows it.
                        maxLength: 8192
                        type: string
                      firmware:
                        description: Firmware identifies the platform's firmware.
                        properties:
                          digest:
                            description: Digest is the same on all machines that run
                              this firmware.
                            maxLength: 128
                            type: string
                          version:
                            maxLength: 128
                            type: string
                        required:
                        - digest
                        type: object
                      secureBoot:
                        description: 'SecureBoot is false too when it was on but bypassed:
                          by a firmware debugger, or by shim''s validation being off.'
                        type: boolean
                    type: object
                  pcrs:
                    additionalProperties:
                      description: Hex is a digest in lower-case hex.
                      maxLength: 128
                      type: string
                    description: |-
                      PCRs maps the index of each boot PCR (0 to 15, but not 10) to its value. One of 0 to 7 is
                      absent if the firmware did not measure into it, since the OS could give it any value.
                    maxProperties: 24
                    type: object
                  tpm:
                    description: TPMClaims is what the TPM signed about itself.
                    properties:
                      firmwareVersion:
                        description: |-
                          FirmwareVersion is the TPM's own, as 16 hex digits. It is absent unless the attestation key is a
                          primary key of the endorsement or platform hierarchy: for other keys the TPM masks it.
                        maxLength: 128
                        type: string
                      resetCount:
                        description: ResetCount changes with every reboot.
                        format: int64
                        type: integer
                      restartCount:
                        description: RestartCount changes when the machine wakes from
                          suspension or hibernation.
                        format: int64
                        type: integer
                    required:
                    - resetCount
                    - restartCount
                    type: object
                  unmeasuredBanks:
                    description: UnmeasuredBanks are allocated but were left empty
                      by the firmware, so the OS could fill them.
                    items:
                      description: Bank is a PCR bank, named after its hash.
                      enum:
                      - sha1
                      - sha256
                      - sha384
                      - sha512
                      type: string
                    maxItems: 4
                    type: array
                required:
                - bank
                - pcrs
                - tpm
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
              endorsementKey:
                description: |-
                  EndorsementKey is the TPM that the node last proved to hold. It differs from the Enrollment's
                  when the reason is TPMChanged or TPMInUse.
                maxLength: 71
                type: string
                x-kubernetes-validations:
                - message: 'must be the endorsement key''s SHA-256: 64 hex digits'
                  rule: self.matches('^(0[xX]|sha256:)?[0-9a-fA-F]{64}$')
              enforcement:
                description: Enforcement is what follows from the verdict.
                properties:
                  action:
                    description: Action is the strictest that the enforcing policies
                      ask for.
                    enum:
                    - Label
                    - NoSchedule
                    - Drain
                    - NoExecute
                    type: string
                  ephemeral:
                    description: Ephemeral is true when every enforcing policy lets
                      the node's pin go with its Node.
                    type: boolean
                  maintenance:
                    description: Maintenance is the window that the Node's maintenance
                      label opened. It may have run out.
                    properties:
                      label:
                        description: Label is the value that opened the window. Another
                          value opens a new one.
                        maxLength: 63
                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                        type: string
                      until:
                        format: date-time
                        type: string
                    required:
                    - label
                    - until
                    type: object
                  quarantine:
                    description: Quarantine is true when an enforcing policy asks
                      for it. It applies while Withdrawal is Active.
                    type: boolean
                  released:
                    description: Released is true when an admin has lifted Plinth's
                      taints.
                    type: boolean
                  withdrawal:
                    description: Withdrawal is empty unless the node is Untrusted
                      and not released.
                    enum:
                    - Active
                    - OverBudget
                    - Maintenance
                    type: string
                type: object
              external:
                description: External is true when the verdict rests on another verifier's
                  word. It earns labels and taints only.
                type: boolean
              lastTrusted:
                description: LastTrusted is what the node proved when it was last
                  Trusted, kept while that differs from Claims.
                properties:
                  bank:
                    description: Bank is the bank of every digest below.
                    enum:
                    - sha1
                    - sha256
                    - sha384
                    - sha512
                    type: string
                  boot:
                    description: Boot is absent when the node has no boot log.
                    properties:
                      applications:
                        description: |-
                          Applications are the programs that the firmware started, in order: boot loaders and the kernel.
                          Each digest is listed once. If the list is empty, nothing is proved.
                        items:
                          description: Measured is something that was hashed into
                            a PCR.
                          properties:
                            digest:
                              description: Hex is a digest in lower-case hex.
                              maxLength: 128
                              type: string
                            file:
                              description: |-
                                File marks the kernel that GRUB read while Secure Boot was off. Its digest is of the whole file,
                                where others are Authenticode digests, and only the log's word says that this file is the kernel.
                              type: boolean
                            hint:
                              description: 'Hint is the name that the log gives it.
                                No digest binds the name: it is for people, and no
                                rule sees it.'
                              maxLength: 256
                              type: string
                          required:
                          - digest
                          type: object
                        maxItems: 64
                        type: array
                      authorities:
                        description: Authorities are the Secure Boot keys that admitted
                          code during this boot.
                        items:
                          description: Authority is a Secure Boot certificate or hash
                            entry.
                          properties:
                            digest:
                              description: Digest is the SHA-256 of the certificate
                                or entry.
                              maxLength: 128
                              type: string
                            subject:
                              description: Subject is the certificate's subject, if
                                it has a readable one.
                              maxLength: 256
                              type: string
                          required:
                          - digest
                          type: object
                        maxItems: 32
                        type: array
                      cmdline:
                        description: Cmdline is the kernel's command line, as /proc/cmdline
                          shows it.
                        maxLength: 8192
                        type: string
                      firmware:
                        description: Firmware identifies the platform's firmware.
                        properties:
                          digest:
                            description: Digest is the same on all machines that run
                              this firmware.
                            maxLength: 128
                            type: string
                          version:
                            maxLength: 128
                            type: string
                        required:
                        - digest
                        type: object
                      secureBoot:
                        description: 'SecureBoot is false too when it was on but bypassed:
                          by a firmware debugger, or by shim''s validation being off.'
                        type: boolean
                    type: object
                  pcrs:
                    additionalProperties:
                      description: Hex is a digest in lower-case hex.
                      maxLength: 128
                      type: string
                    description: |-
                      PCRs maps the index of each boot PCR (0 to 15, but not 10) to its value. One of 0 to 7 is
                      absent if the firmware did not measure into it, since the OS could give it any value.
                    maxProperties: 24
                    type: object
                  tpm:
                    description: TPMClaims is what the TPM signed about itself.
                    properties:
                      firmwareVersion:
                        description: |-
                          FirmwareVersion is the TPM's own, as 16 hex digits. It is absent unless the attestation key is a
                          primary key of the endorsement or platform hierarchy: for other keys the TPM masks it.
                        maxLength: 128
                        type: string
                      resetCount:
                        description: ResetCount changes with every reboot.
                        format: int64
                        type: integer
                      restartCount:
                        description: RestartCount changes when the machine wakes from
                          suspension or hibernation.
                        format: int64
                        type: integer
                    required:
                    - resetCount
                    - restartCount
                    type: object
                  unmeasuredBanks:
                    description: UnmeasuredBanks are allocated but were left empty
                      by the firmware, so the OS could fill them.
                    items:
                      description: Bank is a PCR bank, named after its hash.
                      enum:
                      - sha1
                      - sha256
                      - sha384
                      - sha512
                      type: string
                    maxItems: 4
                    type: array
                required:
                - bank
                - pcrs
                - tpm
                type: object
              message:
                maxLength: 1024
                type: string
              node:
                description: Node is the registration and the boot that the report
                  is about.
                properties:
                  bootID:
                    description: BootID is the one that the kubelet reports.
                    maxLength: 64
                    type: string
                  externalSpent:
                    description: |-
                      ExternalSpent is the expiry of the external verdict that was current when the node last rebooted
                      or registered again. Only a verdict that expires later can be about this boot.
                    format: date-time
                    type: string
                  gone:
                    description: Gone is when the Node was found deleted.
                    format: date-time
                    type: string
                  pin:
                    description: Pin is the key that the node's Enrollment named while
                      this Node existed.
                    maxLength: 71
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be the endorsement key''s SHA-256: 64 hex digits'
                      rule: self.matches('^(0[xX]|sha256:)?[0-9a-fA-F]{64}$')
                  uid:
                    description: |-
                      UID is a type that holds unique ID values, including UUIDs.  Because we
                      don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                      intent and helps make sure that UIDs and names do not get conflated.
                    maxLength: 64
                    type: string
                type: object
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes; -1 until the aggregator has seen the object.
                format: int64
                type: integer
              policies:
                description: Policies holds the result of each policy that selects
                  the node or keeps it, by name.
                items:
                  description: PolicyResult is what one policy makes of a node's last
                    evidence.
                  properties:
                    findings:
                      description: Findings say why the outcome is not Pass.
                      items:
                        description: Finding is one thing that is wrong.
                        properties:
                          message:
                            maxLength: 1024
                            type: string
                          reason:
                            description: Code names one cause. It is safe as a metric
                              label and as a condition's or an event's reason.
                            maxLength: 64
                            type: string
                        required:
                        - message
                        - reason
                        type: object
                      maxItems: 8
                      type: array
                    kept:
                      description: Kept is true when the node's labels no longer match,
                        and the policy applies all the same.
                      type: boolean
                    mode:
                      description: Mode says whether a policy acts.
                      enum:
                      - Audit
                      - Enforce
                      type: string
                    name:
                      maxLength: 253
                      type: string
                    outcome:
                      description: Outcome is what one policy makes of a node.
                      enum:
                      - Pass
                      - Fail
                      - Unknown
                      type: string
                    selector:
                      description: |-
                        Selector is a hash of the node selector that chose the node. An enforcing policy keeps a node
                        until its selector is edited.
                      maxLength: 128
                      type: string
                  required:
                  - mode
                  - name
                  - outcome
                  type: object
                maxItems: 64
                type: array
              reason:
                description: Code names one cause. It is safe as a metric label and
                  as a condition's or an event's reason.
                maxLength: 64
                type: string
              refusal:
                description: Refusal says why the node's last evidence was refused,
                  whether or not a policy selects it.
                properties:
                  message:
                    maxLength: 1024
                    type: string
                  reason:
                    description: Code names one cause. It is safe as a metric label
                      and as a condition's or an event's reason.
                    maxLength: 64
                    type: string
                required:
                - message
                - reason
                type: object
              selfReported:
                description: SelfReported is what the agent says of its node. Nothing
                  proves it, and it never makes a node Trusted.
                properties:
                  agentVersion:
                    maxLength: 128
                    type: string
                  platform:
                    description: Platform describes the machine.
                    properties:
                      iommu:
                        type: boolean
                      kernelModules:
                        description: KernelModules are the loaded modules, sorted.
                        items:
                          maxLength: 64
                          type: string
                        maxItems: 512
                        type: array
                      lockdown:
                        description: 'Lockdown is the kernel''s lockdown mode: none,
                          integrity or confidentiality.'
                        maxLength: 128
                        type: string
                      model:
                        maxLength: 128
                        type: string
                      sev:
                        type: boolean
                      sgx:
                        type: boolean
                      sriov:
                        type: boolean
                      tdx:
                        type: boolean
                      tpmFirmware:
                        description: TPMFirmware is the TPM's firmware version.
                        maxLength: 128
                        type: string
                      tpmManufacturer:
                        maxLength: 128
                        type: string
                      vendor:
                        description: Vendor and Model are the machine's, from DMI.
                        maxLength: 128
                        type: string
                    type: object
                  pods:
                    description: PodSummary sums up the pods on a node.
                    properties:
                      ready:
                        format: int32
                        type: integer
                      running:
                        format: int32
                        type: integer
                      total:
                        format: int32
                        type: integer
                      troubled:
                        description: Troubled names the first pods, in order of namespace
                          and name, that have a container which cannot start or keeps
                          crashing.
                        items:
                          description: TroubledPod is a pod with a container that
                            does not run.
                          properties:
                            container:
                              maxLength: 63
                              type: string
                            name:
                              maxLength: 253
                              type: string
                            namespace:
                              maxLength: 63
                              type: string
                            reason:
                              description: Reason is the kubelet's, such as CrashLoopBackOff.
                              maxLength: 64
                              type: string
                          required:
                          - container
                          - name
                          - namespace
                          - reason
                          type: object
                        maxItems: 16
                        type: array
                    required:
                    - ready
                    - running
                    - total
                    type: object
                  problems:
                    description: Problems are what keeps the agent from gathering
                      evidence.
                    items:
                      description: Finding is one thing that is wrong.
                      properties:
                        message:
                          maxLength: 1024
                          type: string
                        reason:
                          description: Code names one cause. It is safe as a metric
                            label and as a condition's or an event's reason.
                          maxLength: 64
                          type: string
                      required:
                      - message
                      - reason
                      type: object
                    maxItems: 8
                    type: array
                type: object
              since:
                description: Since is when the verdict last changed.
                format: date-time
                type: string
              verdict:
                description: Verdict is what Plinth holds of a node.
                enum:
                - Unmanaged
                - Pending
                - Trusted
                - Stale
                - Untrusted
                type: string
            type: object
        type: object
    selectableFields:
    - jsonPath: .status.verdict
    served: true
    storage: true
    subresources:
      status: {}
