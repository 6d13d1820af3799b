---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workspacerepositories.coppice.dev
spec:
  group: coppice.dev
  names:
    categories:
    - coppice
    kind: WorkspaceRepository
    plural: workspacerepositories
    shortNames:
    - wsrepo
    singular: workspacerepository
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.url
      name: URL
      type: string
    - jsonPath: .status.diskUsedPercent
      name: Disk %
      priority: 1
      type: integer
    - jsonPath: .status.defaultBranch
      name: Default branch
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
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
        description: A git remote that workspaces are made from.
        properties:
          spec:
            properties:
              backup:
                description: >-
                  Keeps an encrypted copy of every workspace, kept branch, rescue and session,
                  from which a lost volume is rebuilt.
                nullable: true
                properties:
                  keySecretRef:
                    description: >-
                      A Secret whose `key` is 32 random bytes in base64. During a rotation, `oldKeys`
                      has the earlier ones.
                    properties:
                      name:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  secretRef:
                    description: A Secret with the store's credentials.
                    nullable: true
                    properties:
                      name:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  url:
                    description: "`s3://BUCKET/PREFIX`, `gs://BUCKET/PREFIX` or `az://CONTAINER/PREFIX`. `file://` works in local mode only."
                    maxLength: 512
                    type: string
                    x-kubernetes-validations:
                    - message: must be an s3://, gs://, az:// or file:/// URL
                      rule: >-
                        self.matches(r'^((s3|gs|az)://[a-z0-9][a-z0-9._-]*(/|$)|file:///)[^?#\x00-\x1f\x7f]*$')
                required:
                - keySecretRef
                - url
                type: object
                x-kubernetes-validations:
                - message: this store needs a secretRef
                  rule: self.url.startsWith('file:') || has(self.secretRef)
              interval:
                default: 1m
                description: How often the mirror is refreshed when nothing asks for it.
                maxLength: 48
                pattern: ^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$
                type: string
                x-kubernetes-validations:
                - message: must be at least 1s
                  rule: duration(self) >= duration('1s')
              keeper:
                default: {}
                description: Each keeper's Pod.
                properties:
                  nodeSelector:
                    additionalProperties:
                      type: string
                    nullable: true
                    type: object
                  resources:
                    description: By default, requests of 100m and 256Mi, and no limits.
                    properties:
                      claims:
                        items:
                          properties:
                            name:
                              type: string
                            request:
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                      limits:
                        additionalProperties:
                          x-kubernetes-int-or-string: true
                        type: object
                      requests:
                        additionalProperties:
                          x-kubernetes-int-or-string: true
                        type: object
                    type: object
                  tolerations:
                    description: Sandboxes that must run beside their keeper get these too.
                    items:
                      properties:
                        effect:
                          type: string
                        key:
                          type: string
                        operator:
                          type: string
                        tolerationSeconds:
                          format: int64
                          type: integer
                        value:
                          type: string
                      type: object
                    type: array
                type: object
              lfs:
                default: {}
                properties:
                  include:
                    description: >-
                      Patterns, as in `.gitignore`, of the large files to fetch. The others stay
                      pointers. By default, all.
                    items:
                      maxLength: 255
                      pattern: ^[^,!#\x00-\x20][^,\x00-\x1f]*$
                      type: string
                    maxItems: 256
                    type: array
                type: object
              maxStaleness:
                default: 0s
                description: >-
                  How old the mirror may be when a workspace is created or a run starts. By
                  default the remote is always asked.
                maxLength: 48
                pattern: ^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$
                type: string
              protectedBranches:
                description: >-
                  Branches that are never adopted and never pushed to; `*` matches anything. The
                  default branch always is one.
                items:
                  maxLength: 255
                  minLength: 1
                  type: string
                maxItems: 256
                type: array
              proxySecretRef:
                description: >-
                  A Secret with a proxy's `address`, and its `username` and `password` if it
                  needs them.
                nullable: true
                properties:
                  name:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
              rescueRetention:
                description: >-
                  Deletes rescues, and the work in them, this long after they were made. By
                  default they stay.
                maxLength: 48
                nullable: true
                pattern: ^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$
                type: string
              secretRef:
                description: "A Secret with the keys of a Flux GitRepository's: basic, bearer, SSH, TLS or GitHub App."
                nullable: true
                properties:
                  name:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
              shards:
                default: 1
                description: How many keepers, each with its own volume, share the workspaces. May only grow.
                format: uint16
                maximum: 256.0
                minimum: 1.0
                type: integer
                x-kubernetes-validations:
                - message: shards may only grow
                  rule: self >= oldSelf
              sparse:
                description: >-
                  Checks out only these directories, and the files beside them and above them. A
                  workspace may have its own.
                items:
                  maxLength: 1024
                  pattern: ^((\.?[^./*?\[\\\x00-\x1f])[^/*?\[\\\x00-\x1f]*(/|$))+$
                  type: string
                maxItems: 1024
                type: array
              storage:
                default:
                  accessMode: ReadWriteOnce
                  size: 20Gi
                description: Each shard's volume.
                properties:
                  accessMode:
                    default: ReadWriteOnce
                    description: >-
                      With ReadWriteOnce a shard's sandboxes run on its keeper's node; with
                      ReadWriteMany, anywhere.
                    enum:
                    - ReadWriteOnce
                    - ReadWriteMany
                    type: string
                  size:
                    default: 20Gi
                    description: May grow, where the storage class allows it.
                    maxLength: 16
                    pattern: ^[1-9][0-9]{0,5}[MGT]i?$
                    type: string
                    x-kubernetes-validations:
                    - message: may only grow
                      rule: "!quantity(self).isLessThan(quantity(oldSelf))"
                  storageClassName:
                    maxLength: 253
                    nullable: true
                    type: string
                type: object
                x-kubernetes-validations:
                - message: storageClassName is immutable; create a new object instead
                  rule: "(has(self.storageClassName) ? has(oldSelf.storageClassName) && self.storageClassName == oldSelf.storageClassName : !has(oldSelf.storageClassName))"
                - message: accessMode is immutable; create a new object instead
                  rule: "(has(self.accessMode) ? has(oldSelf.accessMode) && self.accessMode == oldSelf.accessMode : !has(oldSelf.accessMode))"
              submodules:
                default: Recursive
                description: Whether submodules are checked out.
                enum:
                - Recursive
                - None
                type: string
              timeout:
                default: 1m
                description: How long the remote may stay silent.
                maxLength: 48
                pattern: ^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$
                type: string
                x-kubernetes-validations:
                - message: must be at least 1s
                  rule: duration(self) >= duration('1s')
              url:
                description: "The remote: https, http, ssh or scp-style. `file://` works in local mode only."
                maxLength: 2048
                type: string
                x-kubernetes-validations:
                - message: must be an https://, http://, ssh://, file:/// or user@host:path URL
                  rule: >-
                    self.matches(r'^((https?|ssh)://[^-/\s]|file:///|([\w.][\w.-]*@)?\w[\w.-]*:(/?[^-:/\s]))[^\x00-\x1f\x7f]*$')
                - message: must not contain a password
                  rule: "!self.matches('^[a-z]+://[^/@]*:[^/]*@')"
              warm:
                default: 4
                description: >-
                  How many worktrees each shard keeps checked out ahead, at the default branch's
                  tip.
                format: uint16
                maximum: 256.0
                minimum: 0.0
                type: integer
            required:
            - url
            type: object
            x-kubernetes-validations:
            - message: a proxy needs an https:// or http:// URL
              rule: "!has(self.proxySecretRef) || self.url.startsWith('http')"
          status:
            default:
              observedGeneration: -1
            description: The part of a status that every kind has.
            nullable: true
            properties:
              conditions:
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              defaultBranch:
                description: The branch that the remote's HEAD names.
                nullable: true
                type: string
              diskUsedPercent:
                description: >-
                  How full the fullest shard's volume is. It is brought up to date in steps of
                  five.
                format: uint8
                maximum: 255.0
                minimum: 0.0
                nullable: true
                type: integer
              observedGeneration:
                default: -1
                description: The generation that this status describes; -1 until Coppice has seen the object.
                format: int64
                type: integer
            type: object
        required:
        - spec
        title: WorkspaceRepository
        type: object
        x-kubernetes-validations:
        - message: the name must be at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
