---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: executionworkspaces.coppice.dev
spec:
  group: coppice.dev
  names:
    categories:
    - coppice
    kind: ExecutionWorkspace
    plural: executionworkspaces
    shortNames:
    - ews
    singular: executionworkspace
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.repository
      name: Repository
      type: string
    - jsonPath: .status.branch
      name: Branch
      type: string
    - jsonPath: .status.heldBy.name
      name: Held by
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
        description: An isolated git worktree on its own branch.
        properties:
          spec:
            properties:
              baseRef:
                description: >-
                  A branch, tag, commit or `refs/...` to start from. By default, the remote's
                  default branch.
                maxLength: 255
                nullable: true
                pattern: ^[^-+\x00-\x20\x7f~^:?*\[\\][^\x00-\x20\x7f~^:?*\[\\]*$
                type: string
              branchTemplate:
                description: |-
                  The branch's name, with `{{name}}`, `{{namespace}}`, `{{task.id}}` and `{{slug}}` filled in.
                  By default, `coppice/{{name}}`.
                maxLength: 255
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: the variables are {{name}}, {{namespace}}, {{task.id}} and {{slug}}
                  rule: self.matches(r'^([^{}]|\{\{ *(name|namespace|slug|task\.id) *\}\})+$')
              existingBranch:
                description: >-
                  Attaches to exactly this branch, kept by Coppice or on the remote. May be added
                  once to a live workspace.
                maxLength: 255
                minLength: 1
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be a valid branch name; see git check-ref-format --branch
                  rule: "!self.matches(r'(^|/)\\.|\\.lock($|/)|\\.\\.|[\\x00-\\x20\\x7f~^:?*\\[\\\\]|^[/-]|[/.]$|//|@\\{|^HEAD$')"
              profile:
                description: >-
                  Takes a worktree that has a warm sandbox of this SandboxProfile, if one is
                  ready.
                maxLength: 63
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              push:
                default: Never
                description: When the keeper pushes the recorded branch.
                enum:
                - Never
                - AfterRun
                type: string
              reconcileForward:
                default: true
                description: >-
                  Adopts the checked-out branch when the recorded one was renamed, or is its
                  ancestor.
                type: boolean
              repair:
                description: >-
                  Ends one refusal. Acts once, and only while the fingerprint matches
                  `status.fingerprint`.
                nullable: true
                properties:
                  fingerprint:
                    description: The `status.fingerprint` of the refusal to end.
                    maxLength: 128
                    minLength: 1
                    type: string
                  mode:
                    enum:
                    - Forward
                    - Override
                    - Restore
                    type: string
                  reason:
                    description: Why, for the audit log.
                    maxLength: 1024
                    nullable: true
                    type: string
                required:
                - fingerprint
                - mode
                type: object
                x-kubernetes-validations:
                - message: Override needs a reason
                  rule: self.mode != 'Override' || (has(self.reason) && self.reason.trim() != '')
              repository:
                description: The WorkspaceRepository in this namespace.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              sparse:
                description: Checks out only these directories, in place of the repository's `sparse`.
                items:
                  maxLength: 1024
                  pattern: ^((\.?[^./*?\[\\\x00-\x1f])[^/*?\[\\\x00-\x1f]*(/|$))+$
                  type: string
                maxItems: 1024
                type: array
              task:
                description: What the work is for. It feeds `branchTemplate`.
                nullable: true
                properties:
                  id:
                    maxLength: 255
                    nullable: true
                    type: string
                  title:
                    maxLength: 4096
                    nullable: true
                    type: string
                type: object
              ttlAfterIdle:
                description: >-
                  Deletes the workspace after this long without a run. Its work is kept, as on
                  any deletion.
                maxLength: 48
                nullable: true
                pattern: ^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$
                type: string
            required:
            - repository
            type: object
            x-kubernetes-validations:
            - message: repository is immutable; create a new object instead
              rule: "(has(self.repository) ? has(oldSelf.repository) && self.repository == oldSelf.repository : !has(oldSelf.repository))"
            - message: task is immutable; create a new object instead
              rule: "(has(self.task) ? has(oldSelf.task) && self.task == oldSelf.task : !has(oldSelf.task))"
            - message: sparse is immutable; create a new object instead
              rule: "(has(self.sparse) ? has(oldSelf.sparse) && self.sparse == oldSelf.sparse : !has(oldSelf.sparse))"
            - message: baseRef is immutable; create a new workspace instead
              rule: "has(self.existingBranch) || (has(self.baseRef) ? has(oldSelf.baseRef) && self.baseRef == oldSelf.baseRef : !has(oldSelf.baseRef))"
            - message: branchTemplate is immutable; create a new workspace instead
              rule: "has(self.existingBranch) || (has(self.branchTemplate) ? has(oldSelf.branchTemplate) && self.branchTemplate == oldSelf.branchTemplate : !has(oldSelf.branchTemplate))"
            - message: existingBranch cannot be changed or removed once it is set
              rule: "!has(oldSelf.existingBranch) || (has(self.existingBranch) ? has(oldSelf.existingBranch) && self.existingBranch == oldSelf.existingBranch : !has(oldSelf.existingBranch))"
            - message: existingBranch cannot stand beside baseRef or branchTemplate; remove them
              rule: "!has(self.existingBranch) || !(has(self.baseRef) || has(self.branchTemplate))"
          status:
            default:
              observedGeneration: -1
            description: The part of a status that every kind has.
            nullable: true
            properties:
              ahead:
                description: How many commits the recorded branch had beyond its base, when it last moved.
                format: uint32
                minimum: 0.0
                nullable: true
                type: integer
              baseCommit:
                description: A full SHA-1 or SHA-256 object ID, in lower-case hex.
                nullable: true
                type: string
              branch:
                description: The recorded branch.
                nullable: true
                type: string
              branchOwned:
                description: Whether Coppice made the branch.
                nullable: true
                type: boolean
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
              fingerprint:
                description: >-
                  A digest of the facts behind a refusal, for `spec.repair` and an intent's
                  `acceptFingerprint`.
                nullable: true
                type: string
              head:
                description: The checked-out commit, when the workspace was last judged.
                nullable: true
                type: string
              heldBy:
                description: The intent that may run here now. Only this grant starts a run.
                nullable: true
                properties:
                  name:
                    type: string
                  run:
                    description: >-
                      Names one intent's run for good, also across a backup restore that gives the
                      intent a new UID.
                    type: string
                  sessionPath:
                    description: Where the run is to have its session's state.
                    nullable: true
                    type: string
                  uid:
                    type: string
                  warmSandbox:
                    description: The warm Pod that this run may have.
                    nullable: true
                    type: string
                required:
                - name
                - run
                - uid
                type: object
              history:
                description: The last 20 lines of the audit log, oldest first.
                items:
                  properties:
                    action:
                      enum:
                      - Created
                      - Attached
                      - Adopted
                      - CheckedOut
                      - Pinned
                      - FollowedBase
                      - Accepted
                      - Restored
                      - Pushed
                      - BranchKept
                      - BranchDeleted
                      - Rescued
                      - Recovered
                      type: string
                    from:
                      nullable: true
                      type: string
                    reason:
                      type: string
                    time:
                      type: string
                    to:
                      nullable: true
                      type: string
                  required:
                  - action
                  - reason
                  - time
                  type: object
                type: array
              lastHandledReconcile:
                description: The last value of the `coppice.dev/reconcile` annotation that was acted on.
                nullable: true
                type: string
              lastRun:
                description: How a run ended.
                nullable: true
                properties:
                  exitCode:
                    format: int32
                    nullable: true
                    type: integer
                  message:
                    type: string
                  name:
                    description: The intent.
                    type: string
                  reason:
                    type: string
                  result:
                    description: The workspace as a run left it.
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
                  run:
                    description: >-
                      Names one intent's run for good, also across a backup restore that gives the
                      intent a new UID.
                    type: string
                required:
                - message
                - name
                - reason
                - result
                - run
                type: object
              observedGeneration:
                default: -1
                description: The generation that this status describes; -1 until Coppice has seen the object.
                format: int64
                type: integer
              path:
                description: The worktree, on the keeper's file system.
                nullable: true
                type: string
              shard:
                format: uint16
                maximum: 65535.0
                minimum: 0.0
                nullable: true
                type: integer
            type: object
        required:
        - spec
        title: ExecutionWorkspace
        type: object
        x-kubernetes-validations:
        - message: the name must be at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
