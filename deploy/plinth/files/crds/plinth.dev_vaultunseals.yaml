---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: vaultunseals.plinth.dev
spec:
  group: plinth.dev
  names:
    categories:
    - plinth
    kind: VaultUnseal
    listKind: VaultUnsealList
    plural: vaultunseals
    singular: vaultunseal
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.unsealed
      name: Unsealed
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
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
          VaultUnseal names a Vault and says where its key shares are. Each of its pods is unsealed by the
          agent on that pod's node, and only while the node is trusted. All that it names is in its own namespace.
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
            description: VaultUnsealSpec says which Vault to unseal, and with what.
            properties:
              addressVariable:
                description: |-
                  AddressVariable is the container's environment variable that holds Vault's address. Default:
                  VAULT_ADDR or BAO_ADDR.
                maxLength: 253
                type: string
              container:
                description: 'Container is Vault''s container. Default: the one named
                  vault or openbao, or the only one.'
                maxLength: 63
                type: string
              external:
                description: External is a Vault outside the cluster.
                properties:
                  addresses:
                    description: Addresses has one entry for each server. A load balancer
                      would spread the shares over several.
                    items:
                      description: VaultAddress is the scheme, host and port of a
                        Vault.
                      maxLength: 280
                      type: string
                      x-kubernetes-validations:
                      - message: must be an address such as https://vault.example.com:8200,
                          with no path
                        rule: self.matches('^https?://([-A-Za-z0-9_.]+|[[][0-9A-Fa-f:.]+[]])(:[0-9]{1,5})?/?$')
                    maxItems: 32
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: set
                  interval:
                    description: Interval is the time between looks at each server,
                      from 100ms to 24h. Default 2s.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be from 100ms to 24h
                      rule: duration(self) >= duration('100ms') && duration(self)
                        <= duration('24h')
                    - message: must be a length of time with its unit, such as 10s,
                        5m or 1h30m
                      rule: self.matches('^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')
                required:
                - addresses
                type: object
              onSeal:
                description: |-
                  OnSeal says what to do when a container that was unsealed is found sealed. Hold, the default for
                  pods, leaves it so until it restarts or `plinth unseal resume`. Unseal undoes the seal.
                enum:
                - Hold
                - Unseal
                type: string
              port:
                description: |-
                  Port is the port of Vault's API. Default: the one in the container's address variable, else its
                  port named https, http or api, else 8200.
                format: int32
                maximum: 65535
                minimum: 1
                type: integer
              requireTrusted:
                description: RequireTrusted, if false, also lets Unmanaged nodes have
                  the shares. Default true.
                type: boolean
              shares:
                description: VaultShares says where the key shares are.
                properties:
                  kv:
                    description: KV is an entry of a Vault's key-value store, laid
                      out like such a Secret.
                    properties:
                      address:
                        description: 'Address is another Vault, which ClusterConfig
                          must allow. Default: an unsealed pod of this one.'
                        maxLength: 280
                        type: string
                        x-kubernetes-validations:
                        - message: must be an address such as https://vault.example.com:8200,
                            with no path
                          rule: self.matches('^https?://([-A-Za-z0-9_.]+|[[][0-9A-Fa-f:.]+[]])(:[0-9]{1,5})?/?$')
                      kubernetes:
                        description: KubernetesLogin logs in as the ServiceAccount
                          plinth-unseal of the VaultUnseal's namespace.
                        properties:
                          audience:
                            description: Audience is the token's audience. Default
                              vault.
                            maxLength: 253
                            type: string
                          mount:
                            description: Mount is where the method is enabled. Default
                              kubernetes.
                            maxLength: 512
                            type: string
                            x-kubernetes-validations:
                            - message: must be names joined by '/', with no '/' at
                                either end and no name that starts with '.'
                              rule: self.matches('^[-A-Za-z0-9_@+=:][-A-Za-z0-9_.@+=:]*(/[-A-Za-z0-9_@+=:][-A-Za-z0-9_.@+=:]*)*$')
                          role:
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - role
                        type: object
                      path:
                        description: 'Path is the entry as `vault kv get` takes it:
                          the mount, then the name, with no data/ between.'
                        maxLength: 512
                        type: string
                        x-kubernetes-validations:
                        - message: must be names joined by '/', with no '/' at either
                            end and no name that starts with '.'
                          rule: self.matches('^[-A-Za-z0-9_@+=:][-A-Za-z0-9_.@+=:]*(/[-A-Za-z0-9_@+=:][-A-Za-z0-9_.@+=:]*)*$')
                      tls:
                        description: VaultTLS says how a Vault is told from an impostor.
                          Its certificate is always verified.
                        properties:
                          caBundle:
                            description: 'CABundle holds the CAs to trust. Default:
                              the system''s.'
                            properties:
                              configMap:
                                description: VaultObjectName names an object in the
                                  VaultUnseal's namespace.
                                maxLength: 253
                                type: string
                                x-kubernetes-validations:
                                - message: 'must name an object in this namespace:
                                    lower-case letters, digits, ''-'' and ''.'''
                                  rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                              key:
                                description: 'Key holds the certificates. Default:
                                  ca.crt, vault.ca or the only key.'
                                maxLength: 253
                                type: string
                              secret:
                                description: VaultObjectName names an object in the
                                  VaultUnseal's namespace.
                                maxLength: 253
                                type: string
                                x-kubernetes-validations:
                                - message: 'must name an object in this namespace:
                                    lower-case letters, digits, ''-'' and ''.'''
                                  rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                            type: object
                            x-kubernetes-validations:
                            - message: set either secret or configMap
                              rule: has(self.secret) != has(self.configMap)
                          clientCertificate:
                            description: ClientCertificate is for a Vault that requires
                              one.
                            properties:
                              secret:
                                description: Secret has the keys tls.crt and tls.key.
                                maxLength: 253
                                type: string
                                x-kubernetes-validations:
                                - message: 'must name an object in this namespace:
                                    lower-case letters, digits, ''-'' and ''.'''
                                  rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                            required:
                            - secret
                            type: object
                          disabled:
                            description: Disabled sends the shares over plain HTTP,
                              to whatever answers at the address.
                            type: boolean
                          serverName:
                            description: |-
                              ServerName is the name that the certificate must hold. Default: STATEFULSET.NAMESPACE.svc for a
                              pod, and otherwise the address's host.
                            maxLength: 253
                            type: string
                        type: object
                        x-kubernetes-validations:
                        - message: disabled goes with no other field of tls
                          rule: '!self.?disabled.orValue(false) || !(has(self.serverName)
                            || has(self.caBundle) || has(self.clientCertificate))'
                      userpass:
                        description: UserpassLogin logs in with a name and a password.
                        properties:
                          mount:
                            description: Mount is where the method is enabled. Default
                              userpass.
                            maxLength: 512
                            type: string
                            x-kubernetes-validations:
                            - message: must be names joined by '/', with no '/' at
                                either end and no name that starts with '.'
                              rule: self.matches('^[-A-Za-z0-9_@+=:][-A-Za-z0-9_.@+=:]*(/[-A-Za-z0-9_@+=:][-A-Za-z0-9_.@+=:]*)*$')
                          secret:
                            description: Secret has the keys username and password.
                            maxLength: 253
                            type: string
                            x-kubernetes-validations:
                            - message: 'must name an object in this namespace: lower-case
                                letters, digits, ''-'' and ''.'''
                              rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                        required:
                        - secret
                        type: object
                    required:
                    - path
                    type: object
                    x-kubernetes-validations:
                    - message: set either userpass or kubernetes
                      rule: has(self.userpass) != has(self.kubernetes)
                    - message: tls goes with address; the Vault's own pods are reached
                        with spec.tls
                      rule: has(self.address) || !has(self.tls)
                    - message: address starts with https://, or with http:// if tls.disabled
                        is true
                      rule: '!has(self.address) || self.address.startsWith(''http://'')
                        == self.?tls.?disabled.orValue(false)'
                  secret:
                    description: Secret holds one share in each key that starts with
                      unsealKey, or the output of `vault operator init`.
                    properties:
                      key:
                        description: 'Key is the one key to read. Default: all that
                          hold shares.'
                        maxLength: 253
                        type: string
                      name:
                        description: VaultObjectName names an object in the VaultUnseal's
                          namespace.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: 'must name an object in this namespace: lower-case
                            letters, digits, ''-'' and ''.'''
                          rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                    required:
                    - name
                    type: object
                  wrapped:
                    description: Wrapped is a Secret that `plinth unseal wrap` wrote.
                      Only the chosen nodes' TPMs can open it.
                    properties:
                      name:
                        description: VaultObjectName names an object in the VaultUnseal's
                          namespace.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: 'must name an object in this namespace: lower-case
                            letters, digits, ''-'' and ''.'''
                          rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                    required:
                    - name
                    type: object
                type: object
                x-kubernetes-validations:
                - message: set exactly one of secret, kv and wrapped
                  rule: '[has(self.secret), has(self.kv), has(self.wrapped)].exists_one(set,
                    set)'
              statefulSet:
                description: StatefulSet runs the Vault.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: 'must name an object in this namespace: lower-case letters,
                    digits, ''-'' and ''.'''
                  rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
              suspend:
                description: 'Suspend stops everything: no Vault is contacted, and
                  shares in memory are dropped.'
                type: boolean
              tls:
                description: VaultTLS says how a Vault is told from an impostor. Its
                  certificate is always verified.
                properties:
                  caBundle:
                    description: 'CABundle holds the CAs to trust. Default: the system''s.'
                    properties:
                      configMap:
                        description: VaultObjectName names an object in the VaultUnseal's
                          namespace.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: 'must name an object in this namespace: lower-case
                            letters, digits, ''-'' and ''.'''
                          rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                      key:
                        description: 'Key holds the certificates. Default: ca.crt,
                          vault.ca or the only key.'
                        maxLength: 253
                        type: string
                      secret:
                        description: VaultObjectName names an object in the VaultUnseal's
                          namespace.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: 'must name an object in this namespace: lower-case
                            letters, digits, ''-'' and ''.'''
                          rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                    type: object
                    x-kubernetes-validations:
                    - message: set either secret or configMap
                      rule: has(self.secret) != has(self.configMap)
                  clientCertificate:
                    description: ClientCertificate is for a Vault that requires one.
                    properties:
                      secret:
                        description: Secret has the keys tls.crt and tls.key.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: 'must name an object in this namespace: lower-case
                            letters, digits, ''-'' and ''.'''
                          rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                    required:
                    - secret
                    type: object
                  disabled:
                    description: Disabled sends the shares over plain HTTP, to whatever
                      answers at the address.
                    type: boolean
                  serverName:
                    description: |-
                      ServerName is the name that the certificate must hold. Default: STATEFULSET.NAMESPACE.svc for a
                      pod, and otherwise the address's host.
                    maxLength: 253
                    type: string
                type: object
                x-kubernetes-validations:
                - message: disabled goes with no other field of tls
                  rule: '!self.?disabled.orValue(false) || !(has(self.serverName)
                    || has(self.caBundle) || has(self.clientCertificate))'
            required:
            - shares
            type: object
            x-kubernetes-validations:
            - message: set either statefulSet or external
              rule: has(self.statefulSet) != has(self.external)
            - message: container, port and addressVariable are for a statefulSet;
                an external address holds its own port
              rule: '!has(self.external) || !(has(self.container) || has(self.port)
                || has(self.addressVariable))'
            - message: external addresses start with https://, or with http:// if
                tls.disabled is true
              rule: '!has(self.external) || self.external.addresses.all(a, a.startsWith(''http://'')
                == self.?tls.?disabled.orValue(false))'
            - message: an external Vault's shares.kv needs an address
              rule: '!has(self.external) || !has(self.shares.kv) || has(self.shares.kv.address)'
            - message: onSeal cannot be Hold for an external Vault, whose restart
                looks the same as a seal; use suspend
              rule: '!has(self.external) || self.?onSeal.orValue(''Unseal'') == ''Unseal'''
          status:
            default:
              observedGeneration: -1
            description: VaultUnsealStatus says how each server stands, and why.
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
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes; -1 until the aggregator has seen the object.
                format: int64
                type: integer
              rewrap:
                description: Rewrap answers `plinth unseal wrap` while that waits
                  for a holder.
                properties:
                  error:
                    description: Error says why there is none.
                    maxLength: 1024
                    type: string
                  node:
                    description: Node is the holder that was asked.
                    maxLength: 253
                    type: string
                  order:
                    description: Order is the digest of the order.
                    maxLength: 64
                    type: string
                  result:
                    description: Result is the holder's answer. Only the new holders'
                      TPMs can read it.
                    format: byte
                    maxLength: 131072
                    type: string
                required:
                - order
                type: object
              servers:
                description: Servers has an entry for each pod or external address.
                items:
                  description: VaultServer is one pod or external address. Its state
                    is what the node's agent reports.
                  properties:
                    message:
                      maxLength: 1024
                      type: string
                    name:
                      description: Name is the pod's name, or the address.
                      maxLength: 280
                      type: string
                    node:
                      description: Node is where the agent that looks after it runs.
                      maxLength: 253
                      type: string
                    reason:
                      description: Code names one cause. It is safe as a metric label
                        and as a condition's or an event's reason.
                      maxLength: 64
                      type: string
                    seenUnsealed:
                      description: SeenUnsealed is how a seal is told from a restart,
                        which look the same from outside.
                      properties:
                        containerID:
                          maxLength: 256
                          type: string
                        resume:
                          description: Resume is the last `plinth unseal resume` before
                            that. A later one lifts the hold.
                          format: int64
                          type: integer
                      required:
                      - containerID
                      type: object
                    state:
                      description: SealState is what is known of a server's seal.
                      enum:
                      - Unsealed
                      - Sealed
                      - Unknown
                      type: string
                    uid:
                      description: UID is the pod's.
                      maxLength: 64
                      type: string
                  required:
                  - name
                  - reason
                  - state
                  type: object
                maxItems: 64
                type: array
              shares:
                description: SharesStatus describes the shares without giving them
                  away.
                properties:
                  count:
                    description: Count is how many there are.
                    format: int32
                    type: integer
                  holders:
                    description: Holders are the nodes that wrapped shares are encrypted
                      to.
                    items:
                      description: ShareHolder is a node that wrapped shares are encrypted
                        to.
                      properties:
                        lost:
                          description: Lost, if set, says why the node cannot be counted
                            on to open them.
                          maxLength: 1024
                          type: string
                        node:
                          maxLength: 253
                          type: string
                      required:
                      - node
                      type: object
                    maxItems: 32
                    type: array
                  revision:
                    description: Revision changes when they do.
                    maxLength: 32
                    type: string
                  wrong:
                    description: Wrong names those that do not belong with the ones
                      that unsealed Vault.
                    items:
                      maxLength: 128
                      type: string
                    maxItems: 16
                    type: array
                type: object
              unsealed:
                description: Unsealed counts the unsealed servers out of all, as in
                  2/3.
                maxLength: 16
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name is at most 63 characters, because it is part of a label
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
