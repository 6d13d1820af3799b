---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sandboxintents.coppice.dev
spec:
  group: coppice.dev
  names:
    categories:
    - coppice
    kind: SandboxIntent
    plural: sandboxintents
    shortNames:
    - sbi
    singular: sandboxintent
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.workspace
      name: Workspace
      type: string
    - jsonPath: .status.exitCode
      name: Exit code
      type: integer
    - jsonPath: .status.sandbox.id
      name: Sandbox
      priority: 1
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
        description: One run of a command in a workspace.
        properties:
          spec:
            properties:
              acceptFingerprint:
                description: >-
                  Runs despite exactly this refusal of the workspace, in order to mend it.
                  Audited.
                maxLength: 128
                nullable: true
                type: string
              command:
                description: >-
                  The program and its arguments; no shell is involved. Without one the sandbox
                  stays up for `kubectl exec`.
                items:
                  maxLength: 131071
                  pattern: ^[^\x00]*$
                  type: string
                maxItems: 256
                type: array
              env:
                description: Plain environment variables.
                items:
                  properties:
                    name:
                      maxLength: 255
                      pattern: ^[-._a-zA-Z][-._a-zA-Z0-9]*$
                      type: string
                    value:
                      default: ""
                      maxLength: 130000
                      pattern: ^[^\x00]*$
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 256
                type: array
              image:
                description: >-
                  The container image, for a sandbox without a profile. By default Coppice's own.
                  Local mode ignores it.
                maxLength: 512
                nullable: true
                pattern: ^\S+$
                type: string
              profile:
                description: The SandboxProfile in this namespace. Secrets reach a sandbox only through one.
                maxLength: 63
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              retry:
                default:
                  delay: 30s
                  limit: 2
                description: >-
                  The budget for a provider that refuses before doing any work. A command is
                  never run again.
                properties:
                  delay:
                    default: 30s
                    description: The wait before the first retry. It doubles each time, with 20% jitter.
                    maxLength: 48
                    pattern: ^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$
                    type: string
                  limit:
                    default: 2
                    description: Retries after the first attempt.
                    format: uint16
                    maximum: 100.0
                    minimum: 0.0
                    type: integer
                type: object
              session:
                description: The AgentSession in this namespace whose state the command gets.
                maxLength: 63
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              settleTimeout:
                default: 30m
                description: How long a sandbox may still appear after a creation whose outcome is unknown.
                maxLength: 48
                pattern: ^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$
                type: string
              timeout:
                description: Ends the run this long after it reached Running.
                maxLength: 48
                nullable: true
                pattern: ^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$
                type: string
                x-kubernetes-validations:
                - message: must be positive; omit it for no limit
                  rule: duration(self) > duration('0s')
              ttlAfterFinished:
                description: Deletes the intent, and its logs, this long after it finished.
                maxLength: 48
                nullable: true
                pattern: ^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$
                type: string
              workspace:
                description: The ExecutionWorkspace in this namespace.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
            required:
            - workspace
            type: object
            x-kubernetes-validations:
            - message: workspace is immutable; create a new object instead
              rule: "(has(self.workspace) ? has(oldSelf.workspace) && self.workspace == oldSelf.workspace : !has(oldSelf.workspace))"
            - message: image is immutable; create a new object instead
              rule: "(has(self.image) ? has(oldSelf.image) && self.image == oldSelf.image : !has(oldSelf.image))"
            - message: profile is immutable; create a new object instead
              rule: "(has(self.profile) ? has(oldSelf.profile) && self.profile == oldSelf.profile : !has(oldSelf.profile))"
            - message: give either image or profile
              rule: "!(has(self.image) && has(self.profile))"
            - message: command is immutable; create a new object instead
              rule: "(has(self.command) ? has(oldSelf.command) && self.command == oldSelf.command : !has(oldSelf.command))"
            - message: env is immutable; create a new object instead
              rule: "(has(self.env) ? has(oldSelf.env) && self.env == oldSelf.env : !has(oldSelf.env))"
            - message: session is immutable; create a new object instead
              rule: "(has(self.session) ? has(oldSelf.session) && self.session == oldSelf.session : !has(oldSelf.session))"
            - message: timeout is immutable; create a new object instead
              rule: "(has(self.timeout) ? has(oldSelf.timeout) && self.timeout == oldSelf.timeout : !has(oldSelf.timeout))"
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
              copy:
                description: Set for a sandbox that has a copy of the workspace.
                nullable: true
                properties:
                  ending:
                    description: Set once the keeper has all of the work. Only then is the sandbox ended.
                    nullable: true
                    properties:
                      exitCode:
                        format: int32
                        nullable: true
                        type: integer
                      message:
                        type: string
                      reason:
                        type: string
                    required:
                    - message
                    - reason
                    type: object
                  interval:
                    maxLength: 48
                    pattern: ^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$
                    type: string
                  lastCopiedBack:
                    description: The keeper has the work as it was then.
                    nullable: true
                    type: string
                required:
                - interval
                type: object
              creation:
                description: >-
                  Written before the provider is called, so that a crash never leaves a sandbox
                  that nobody knows about.
                nullable: true
                properties:
                  attempt:
                    format: uint32
                    minimum: 0.0
                    type: integer
                  creator:
                    default: {}
                    description: Enough about a process for another one to prove, later, that it is gone.
                    properties:
                      boot:
                        description: The kernel's boot ID.
                        nullable: true
                        type: string
                      host:
                        description: The host name, followed by a digest of the machine ID where the host has one.
                        nullable: true
                        type: string
                      pidSpace:
                        description: The PID namespace in which `process` means something.
                        nullable: true
                        type: string
                      pod:
                        nullable: true
                        properties:
                          container:
                            type: string
                          name:
                            type: string
                          namespace:
                            type: string
                          node:
                            type: string
                          runningAt:
                            description: >-
                              A moment at which the container ran, by its node's clock. It tells one start of
                              the container from the next.
                            type: string
                          uid:
                            type: string
                        required:
                        - container
                        - name
                        - namespace
                        - node
                        - runningAt
                        - uid
                        type: object
                      process:
                        nullable: true
                        properties:
                          pid:
                            format: int32
                            type: integer
                          startTime:
                            description: Clock ticks since boot, which tell a reused PID from the original.
                            format: int64
                            type: integer
                        required:
                        - pid
                        - startTime
                        type: object
                    type: object
                  creatorGone:
                    default: false
                    description: The creator is proven gone, so none of its calls is still to come.
                    type: boolean
                  daytona:
                    description: The profile's settings at the time, which say where to look for the sandbox.
                    nullable: true
                    properties:
                      apiUrl:
                        default: https://api.daytona.com
                        maxLength: 512
                        pattern: ^(https://|http://127\.0\.0\.1[:/])[^\s?#@]*$
                        type: string
                      cores:
                        format: uint16
                        maximum: 64.0
                        minimum: 1.0
                        nullable: true
                        type: integer
                      diskMiB:
                        format: int32
                        minimum: 1.0
                        nullable: true
                        type: integer
                      envSecretRef:
                        description: >-
                          A Secret whose keys become the command's environment variables. The operator
                          must be allowed to read it.
                        nullable: true
                        properties:
                          name:
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      image:
                        description: The name or ID of an image that is registered with Daytona.
                        maxLength: 512
                        minLength: 1
                        nullable: true
                        type: string
                      lifetime:
                        default: 24h
                        description: >-
                          Daytona pauses a sandbox that no operator has looked after for this long, or
                          deletes one that it cannot pause.
                        maxLength: 48
                        pattern: ^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$
                        type: string
                        x-kubernetes-validations:
                        - message: must be at least 1s
                          rule: duration(self) >= duration('1s')
                      memoryMiB:
                        format: int32
                        minimum: 1.0
                        nullable: true
                        type: integer
                      region:
                        description: Required, since a request can be repeated safely only within one.
                        maxLength: 63
                        pattern: ^[\w.-]+$
                        type: string
                      secretRef:
                        description: A Secret with an `apiKey`. The operator must be allowed to read it.
                        properties:
                          name:
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      snapshot:
                        maxLength: 512
                        minLength: 1
                        nullable: true
                        type: string
                      timeout:
                        default: 1m
                        description: How long Daytona's API may stay silent.
                        maxLength: 48
                        pattern: ^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$
                        type: string
                        x-kubernetes-validations:
                        - message: must be at least 1s
                          rule: duration(self) >= duration('1s')
                    required:
                    - region
                    - secretRef
                    type: object
                    x-kubernetes-validations:
                    - message: give either image or snapshot
                      rule: has(self.image) != has(self.snapshot)
                    - message: a snapshot has its own size
                      rule: "!has(self.snapshot) || !(has(self.cores) || has(self.memoryMiB) || has(self.diskMiB))"
                  provider:
                    enum:
                    - Pod
                    - Local
                    - Daytona
                    type: string
                  refusal:
                    description: Set when this attempt is known to have made no sandbox.
                    nullable: true
                    properties:
                      message:
                        type: string
                      reason:
                        type: string
                      retryAt:
                        description: Absent when the budget is spent.
                        nullable: true
                        type: string
                    required:
                    - message
                    - reason
                    type: object
                  repeated:
                    default: false
                    description: The provider was asked more than once in this attempt.
                    type: boolean
                  retries:
                    default: 0
                    description: How much of `spec.retry.limit` is spent.
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    type: integer
                  settleDeadline:
                    description: Until then, finding no sandbox does not show that there will be none.
                    type: string
                required:
                - attempt
                - provider
                - settleDeadline
                type: object
              ending:
                description: >-
                  Set once the sandbox is proven gone, or will never exist. The keeper then takes
                  the workspace back.
                nullable: true
                properties:
                  exitCode:
                    format: int32
                    nullable: true
                    type: integer
                  message:
                    type: string
                  reason:
                    type: string
                required:
                - message
                - reason
                type: object
              exitCode:
                description: The command's exit code, or 128 plus the signal that ended it.
                format: int32
                nullable: true
                type: integer
              lastHandledRetry:
                description: The last value of the `coppice.dev/retry` annotation that was acted on.
                nullable: true
                type: string
              observedGeneration:
                default: -1
                description: The generation that this status describes; -1 until Coppice has seen the object.
                format: int64
                type: integer
              result:
                description: The workspace as a run left it.
                nullable: true
                properties:
                  branch:
                    description: The recorded branch, after any adoption.
                    type: string
                  dirty:
                    description: Absent when the worktree could not be read.
                    nullable: true
                    type: boolean
                  head:
                    description: A full SHA-1 or SHA-256 object ID, in lower-case hex.
                    nullable: true
                    type: string
                  pushedCommit:
                    description: Set when the remote's branch is at the recorded branch's tip.
                    nullable: true
                    type: string
                required:
                - branch
                type: object
              sandbox:
                nullable: true
                properties:
                  id:
                    description: For the Pod provider, the Pod's name.
                    type: string
                  logPath:
                    description: For the Local provider, the file with the command's output.
                    nullable: true
                    type: string
                  provider:
                    enum:
                    - Pod
                    - Local
                    - Daytona
                    type: string
                required:
                - id
                - provider
                type: object
              startedAt:
                description: When the sandbox was first seen running.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: SandboxIntent
        type: object
        x-kubernetes-validations:
        - message: the name must be at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
