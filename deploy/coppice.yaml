# Rendered from charts/coppice by `make generate`.
---
# Source: coppice/templates/operator.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: coppice
  namespace: "coppice-system"
  labels:
    app.kubernetes.io/name: coppice
    app.kubernetes.io/instance: "coppice"
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: coppice
      app.kubernetes.io/instance: "coppice"

---
# Source: coppice/templates/operator-rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: coppice
  namespace: "coppice-system"
  labels:
    app.kubernetes.io/name: coppice
    app.kubernetes.io/instance: "coppice"
    app.kubernetes.io/version: "0.1.0"
---
# Source: coppice/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: agentsessions.coppice.dev
spec:
  group: coppice.dev
  names:
    categories:
    - coppice
    kind: AgentSession
    plural: agentsessions
    shortNames:
    - asn
    singular: agentsession
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.workspace
      name: Workspace
      type: string
    - jsonPath: .status.checkpoint.generation
      name: Checkpoint
      type: integer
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
        description: An agent's state directory, kept across sandboxes and volumes.
        properties:
          spec:
            properties:
              agent:
                description: Who the agent is.
                maxLength: 255
                nullable: true
                pattern: ^[^\x00-\x1f\x7f]+$
                type: string
              path:
                default: /coppice/session
                description: Where a Pod has the state. `$COPPICE_SESSION` names the
                  place in every sandbox.
                maxLength: 255
                type: string
                x-kubernetes-validations:
                - message: must be a plain absolute path, outside /workspace; within
                    /coppice, only below /coppice/home
                  rule: self.matches(r'^(/\.?[\w@+-][\w.@+-]*)+$') && (self == '/coppice/session'
                    || self.startsWith('/coppice/home/') || !self.matches('^/(workspace|coppice|baseline|proc|sys|dev)(/|$)'))
              protocolLease:
                description: The logical lease, which stays the same from sandbox
                  to sandbox.
                maxLength: 255
                nullable: true
                pattern: ^[^\x00-\x1f\x7f]+$
                type: string
              providerDigest:
                description: The agent toolchain that can read the state.
                maxLength: 255
                nullable: true
                pattern: ^[^\x00-\x1f\x7f]+$
                type: string
              runner:
                description: The program that wrote the state.
                maxLength: 255
                nullable: true
                pattern: ^[^\x00-\x1f\x7f]+$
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
              rule: '(has(self.workspace) ? has(oldSelf.workspace) && self.workspace
                == oldSelf.workspace : !has(oldSelf.workspace))'
            - message: agent is immutable; create a new object instead
              rule: '(has(self.agent) ? has(oldSelf.agent) && self.agent == oldSelf.agent
                : !has(oldSelf.agent))'
            - message: runner is immutable; create a new object instead
              rule: '(has(self.runner) ? has(oldSelf.runner) && self.runner == oldSelf.runner
                : !has(oldSelf.runner))'
            - message: protocolLease is immutable; create a new object instead
              rule: '(has(self.protocolLease) ? has(oldSelf.protocolLease) && self.protocolLease
                == oldSelf.protocolLease : !has(oldSelf.protocolLease))'
            - message: providerDigest is immutable; create a new object instead
              rule: '(has(self.providerDigest) ? has(oldSelf.providerDigest) && self.providerDigest
                == oldSelf.providerDigest : !has(oldSelf.providerDigest))'
            - message: path is immutable; create a new object instead
              rule: '(has(self.path) ? has(oldSelf.path) && self.path == oldSelf.path
                : !has(oldSelf.path))'
          status:
            default:
              observedGeneration: -1
            description: The part of a status that every kind has.
            nullable: true
            properties:
              checkpoint:
                nullable: true
                properties:
                  bytes:
                    format: int64
                    type: integer
                  digest:
                    description: Of the files' names and contents.
                    type: string
                  generation:
                    format: int64
                    type: integer
                  records:
                    description: How many files it has.
                    format: int64
                    type: integer
                  sandbox:
                    description: The physical sandbox that wrote the state. It is
                      recorded, and never compared.
                    nullable: true
                    type: string
                  time:
                    type: string
                required:
                - bytes
                - digest
                - generation
                - records
                - time
                type: object
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition
                        transitioned from one status to another. This should be when
                        the underlying condition changed.  If that is not known, then
                        using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating
                        details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation
                        that the condition was set based upon. For instance, if .metadata.generation
                        is currently 12, but the .status.conditions[x].observedGeneration
                        is 9, the condition is out of date with respect to the current
                        state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating
                        the reason for the condition's last transition. Producers
                        of specific condition types may define expected values and
                        meanings for this field, and whether the values are considered
                        a guaranteed API. The value should be a CamelCase string.
                        This field may not be empty.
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
              observedGeneration:
                default: -1
                description: The generation that this status describes; -1 until Coppice
                  has seen the object.
                format: int64
                type: integer
            type: object
        required:
        - spec
        title: AgentSession
        type: object
        x-kubernetes-validations:
        - message: the name must be at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: coppice/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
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
                description: A branch, tag, commit or `refs/...` to start from. By
                  default, the remote's default branch.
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
                - message: the variables are {{name}}, {{namespace}}, {{task.id}}
                    and {{slug}}
                  rule: self.matches(r'^([^{}]|\{\{ *(name|namespace|slug|task\.id)
                    *\}\})+$')
              existingBranch:
                description: Attaches to exactly this branch, kept by Coppice or on
                  the remote. May be added once to a live workspace.
                maxLength: 255
                minLength: 1
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be a valid branch name; see git check-ref-format --branch
                  rule: '!self.matches(r''(^|/)\.|\.lock($|/)|\.\.|[\x00-\x20\x7f~^:?*\[\\]|^[/-]|[/.]$|//|@\{|^HEAD$'')'
              profile:
                description: Takes a worktree that has a warm sandbox of this SandboxProfile,
                  if one is ready.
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
                description: Adopts the checked-out branch when the recorded one was
                  renamed, or is its ancestor.
                type: boolean
              repair:
                description: Ends one refusal. Acts once, and only while the fingerprint
                  matches `status.fingerprint`.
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
                  rule: self.mode != 'Override' || (has(self.reason) && self.reason.trim()
                    != '')
              repository:
                description: The WorkspaceRepository in this namespace.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              sparse:
                description: Checks out only these directories, in place of the repository's
                  `sparse`.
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
                description: Deletes the workspace after this long without a run.
                  Its work is kept, as on any deletion.
                maxLength: 48
                nullable: true
                pattern: ^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$
                type: string
            required:
            - repository
            type: object
            x-kubernetes-validations:
            - message: repository is immutable; create a new object instead
              rule: '(has(self.repository) ? has(oldSelf.repository) && self.repository
                == oldSelf.repository : !has(oldSelf.repository))'
            - message: task is immutable; create a new object instead
              rule: '(has(self.task) ? has(oldSelf.task) && self.task == oldSelf.task
                : !has(oldSelf.task))'
            - message: sparse is immutable; create a new object instead
              rule: '(has(self.sparse) ? has(oldSelf.sparse) && self.sparse == oldSelf.sparse
                : !has(oldSelf.sparse))'
            - message: baseRef is immutable; create a new workspace instead
              rule: 'has(self.existingBranch) || (has(self.baseRef) ? has(oldSelf.baseRef)
                && self.baseRef == oldSelf.baseRef : !has(oldSelf.baseRef))'
            - message: branchTemplate is immutable; create a new workspace instead
              rule: 'has(self.existingBranch) || (has(self.branchTemplate) ? has(oldSelf.branchTemplate)
                && self.branchTemplate == oldSelf.branchTemplate : !has(oldSelf.branchTemplate))'
            - message: existingBranch cannot be changed or removed once it is set
              rule: '!has(oldSelf.existingBranch) || (has(self.existingBranch) ? has(oldSelf.existingBranch)
                && self.existingBranch == oldSelf.existingBranch : !has(oldSelf.existingBranch))'
            - message: existingBranch cannot stand beside baseRef or branchTemplate;
                remove them
              rule: '!has(self.existingBranch) || !(has(self.baseRef) || has(self.branchTemplate))'
          status:
            default:
              observedGeneration: -1
            description: The part of a status that every kind has.
            nullable: true
            properties:
              ahead:
                description: How many commits the recorded branch had beyond its base,
                  when it last moved.
                format: uint32
                minimum: 0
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
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition
                        transitioned from one status to another. This should be when
                        the underlying condition changed.  If that is not known, then
                        using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating
                        details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation
                        that the condition was set based upon. For instance, if .metadata.generation
                        is currently 12, but the .status.conditions[x].observedGeneration
                        is 9, the condition is out of date with respect to the current
                        state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating
                        the reason for the condition's last transition. Producers
                        of specific condition types may define expected values and
                        meanings for this field, and whether the values are considered
                        a guaranteed API. The value should be a CamelCase string.
                        This field may not be empty.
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
                description: A digest of the facts behind a refusal, for `spec.repair`
                  and an intent's `acceptFingerprint`.
                nullable: true
                type: string
              head:
                description: The checked-out commit, when the workspace was last judged.
                nullable: true
                type: string
              heldBy:
                description: The intent that may run here now. Only this grant starts
                  a run.
                nullable: true
                properties:
                  name:
                    type: string
                  run:
                    description: Names one intent's run for good, also across a backup
                      restore that gives the intent a new UID.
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
                description: The last value of the `coppice.dev/reconcile` annotation
                  that was acted on.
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
                        description: A full SHA-1 or SHA-256 object ID, in lower-case
                          hex.
                        nullable: true
                        type: string
                      pushedCommit:
                        description: Set when the remote's branch is at the recorded
                          branch's tip.
                        nullable: true
                        type: string
                    required:
                    - branch
                    type: object
                  run:
                    description: Names one intent's run for good, also across a backup
                      restore that gives the intent a new UID.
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
                description: The generation that this status describes; -1 until Coppice
                  has seen the object.
                format: int64
                type: integer
              path:
                description: The worktree, on the keeper's file system.
                nullable: true
                type: string
              shard:
                format: uint16
                maximum: 65535
                minimum: 0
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
---
# Source: coppice/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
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
                description: Runs despite exactly this refusal of the workspace, in
                  order to mend it. Audited.
                maxLength: 128
                nullable: true
                type: string
              command:
                description: The program and its arguments; no shell is involved.
                  Without one the sandbox stays up for `kubectl exec`.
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
                description: The container image, for a sandbox without a profile.
                  By default Coppice's own. Local mode ignores it.
                maxLength: 512
                nullable: true
                pattern: ^\S+$
                type: string
              profile:
                description: The SandboxProfile in this namespace. Secrets reach a
                  sandbox only through one.
                maxLength: 63
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              retry:
                default:
                  delay: 30s
                  limit: 2
                description: The budget for a provider that refuses before doing any
                  work. A command is never run again.
                properties:
                  delay:
                    default: 30s
                    description: The wait before the first retry. It doubles each
                      time, with 20% jitter.
                    maxLength: 48
                    pattern: ^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$
                    type: string
                  limit:
                    default: 2
                    description: Retries after the first attempt.
                    format: uint16
                    maximum: 100
                    minimum: 0
                    type: integer
                type: object
              session:
                description: The AgentSession in this namespace whose state the command
                  gets.
                maxLength: 63
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              settleTimeout:
                default: 30m
                description: How long a sandbox may still appear after a creation
                  whose outcome is unknown.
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
                description: Deletes the intent, and its logs, this long after it
                  finished.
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
              rule: '(has(self.workspace) ? has(oldSelf.workspace) && self.workspace
                == oldSelf.workspace : !has(oldSelf.workspace))'
            - message: image is immutable; create a new object instead
              rule: '(has(self.image) ? has(oldSelf.image) && self.image == oldSelf.image
                : !has(oldSelf.image))'
            - message: profile is immutable; create a new object instead
              rule: '(has(self.profile) ? has(oldSelf.profile) && self.profile ==
                oldSelf.profile : !has(oldSelf.profile))'
            - message: give either image or profile
              rule: '!(has(self.image) && has(self.profile))'
            - message: command is immutable; create a new object instead
              rule: '(has(self.command) ? has(oldSelf.command) && self.command ==
                oldSelf.command : !has(oldSelf.command))'
            - message: env is immutable; create a new object instead
              rule: '(has(self.env) ? has(oldSelf.env) && self.env == oldSelf.env
                : !has(oldSelf.env))'
            - message: session is immutable; create a new object instead
              rule: '(has(self.session) ? has(oldSelf.session) && self.session ==
                oldSelf.session : !has(oldSelf.session))'
            - message: timeout is immutable; create a new object instead
              rule: '(has(self.timeout) ? has(oldSelf.timeout) && self.timeout ==
                oldSelf.timeout : !has(oldSelf.timeout))'
          status:
            default:
              observedGeneration: -1
            description: The part of a status that every kind has.
            nullable: true
            properties:
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition
                        transitioned from one status to another. This should be when
                        the underlying condition changed.  If that is not known, then
                        using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating
                        details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation
                        that the condition was set based upon. For instance, if .metadata.generation
                        is currently 12, but the .status.conditions[x].observedGeneration
                        is 9, the condition is out of date with respect to the current
                        state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating
                        the reason for the condition's last transition. Producers
                        of specific condition types may define expected values and
                        meanings for this field, and whether the values are considered
                        a guaranteed API. The value should be a CamelCase string.
                        This field may not be empty.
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
                    description: Set once the keeper has all of the work. Only then
                      is the sandbox ended.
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
                description: Written before the provider is called, so that a crash
                  never leaves a sandbox that nobody knows about.
                nullable: true
                properties:
                  attempt:
                    format: uint32
                    minimum: 0
                    type: integer
                  creator:
                    default: {}
                    description: Enough about a process for another one to prove,
                      later, that it is gone.
                    properties:
                      boot:
                        description: The kernel's boot ID.
                        nullable: true
                        type: string
                      host:
                        description: The host name, followed by a digest of the machine
                          ID where the host has one.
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
                            description: A moment at which the container ran, by its
                              node's clock. It tells one start of the container from
                              the next.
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
                            description: Clock ticks since boot, which tell a reused
                              PID from the original.
                            format: int64
                            type: integer
                        required:
                        - pid
                        - startTime
                        type: object
                    type: object
                  creatorGone:
                    default: false
                    description: The creator is proven gone, so none of its calls
                      is still to come.
                    type: boolean
                  daytona:
                    description: The profile's settings at the time, which say where
                      to look for the sandbox.
                    nullable: true
                    properties:
                      apiUrl:
                        default: https://api.daytona.com
                        maxLength: 512
                        pattern: ^(https://|http://127\.0\.0\.1[:/])[^\s?#@]*$
                        type: string
                      cores:
                        format: uint16
                        maximum: 64
                        minimum: 1
                        nullable: true
                        type: integer
                      diskMiB:
                        format: int32
                        minimum: 1
                        nullable: true
                        type: integer
                      envSecretRef:
                        description: A Secret whose keys become the command's environment
                          variables. The operator must be allowed to read it.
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
                        description: The name or ID of an image that is registered
                          with Daytona.
                        maxLength: 512
                        minLength: 1
                        nullable: true
                        type: string
                      lifetime:
                        default: 24h
                        description: Daytona pauses a sandbox that no operator has
                          looked after for this long, or deletes one that it cannot
                          pause.
                        maxLength: 48
                        pattern: ^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$
                        type: string
                        x-kubernetes-validations:
                        - message: must be at least 1s
                          rule: duration(self) >= duration('1s')
                      memoryMiB:
                        format: int32
                        minimum: 1
                        nullable: true
                        type: integer
                      region:
                        description: Required, since a request can be repeated safely
                          only within one.
                        maxLength: 63
                        pattern: ^[\w.-]+$
                        type: string
                      secretRef:
                        description: A Secret with an `apiKey`. The operator must
                          be allowed to read it.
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
                      rule: '!has(self.snapshot) || !(has(self.cores) || has(self.memoryMiB)
                        || has(self.diskMiB))'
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
                    maximum: 65535
                    minimum: 0
                    type: integer
                  settleDeadline:
                    description: Until then, finding no sandbox does not show that
                      there will be none.
                    type: string
                required:
                - attempt
                - provider
                - settleDeadline
                type: object
              ending:
                description: Set once the sandbox is proven gone, or will never exist.
                  The keeper then takes the workspace back.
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
                description: The command's exit code, or 128 plus the signal that
                  ended it.
                format: int32
                nullable: true
                type: integer
              lastHandledRetry:
                description: The last value of the `coppice.dev/retry` annotation
                  that was acted on.
                nullable: true
                type: string
              observedGeneration:
                default: -1
                description: The generation that this status describes; -1 until Coppice
                  has seen the object.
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
                    description: A full SHA-1 or SHA-256 object ID, in lower-case
                      hex.
                    nullable: true
                    type: string
                  pushedCommit:
                    description: Set when the remote's branch is at the recorded branch's
                      tip.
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
                    description: For the Local provider, the file with the command's
                      output.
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
---
# Source: coppice/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: sandboxprofiles.coppice.dev
spec:
  group: coppice.dev
  names:
    categories:
    - coppice
    kind: SandboxProfile
    plural: sandboxprofiles
    shortNames:
    - sbp
    singular: sandboxprofile
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.provider
      name: Provider
      type: string
    - jsonPath: .status.warm
      name: Warm
      type: integer
    - jsonPath: .spec.template.spec.containers[0].image
      name: Image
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
        description: The Pod template, set-up command and network policy of sandboxes.
        properties:
          spec:
            properties:
              copyBackInterval:
                default: 5m
                description: How often a copy's work goes back during a run, and so
                  how much a lost sandbox can cost.
                maxLength: 48
                pattern: ^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$
                type: string
                x-kubernetes-validations:
                - message: must be at least 1s
                  rule: duration(self) >= duration('1s')
              daytona:
                nullable: true
                properties:
                  apiUrl:
                    default: https://api.daytona.com
                    maxLength: 512
                    pattern: ^(https://|http://127\.0\.0\.1[:/])[^\s?#@]*$
                    type: string
                  cores:
                    format: uint16
                    maximum: 64
                    minimum: 1
                    nullable: true
                    type: integer
                  diskMiB:
                    format: int32
                    minimum: 1
                    nullable: true
                    type: integer
                  envSecretRef:
                    description: A Secret whose keys become the command's environment
                      variables. The operator must be allowed to read it.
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
                    description: The name or ID of an image that is registered with
                      Daytona.
                    maxLength: 512
                    minLength: 1
                    nullable: true
                    type: string
                  lifetime:
                    default: 24h
                    description: Daytona pauses a sandbox that no operator has looked
                      after for this long, or deletes one that it cannot pause.
                    maxLength: 48
                    pattern: ^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$
                    type: string
                    x-kubernetes-validations:
                    - message: must be at least 1s
                      rule: duration(self) >= duration('1s')
                  memoryMiB:
                    format: int32
                    minimum: 1
                    nullable: true
                    type: integer
                  region:
                    description: Required, since a request can be repeated safely
                      only within one.
                    maxLength: 63
                    pattern: ^[\w.-]+$
                    type: string
                  secretRef:
                    description: A Secret with an `apiKey`. The operator must be allowed
                      to read it.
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
                  rule: '!has(self.snapshot) || !(has(self.cores) || has(self.memoryMiB)
                    || has(self.diskMiB))'
              networkPolicy:
                description: |-
                  A NetworkPolicySpec, whose podSelector Coppice fills in. By default: no ingress, and egress to DNS and to
                  public addresses.
                properties:
                  egress:
                    items:
                      properties:
                        ports:
                          items:
                            properties:
                              endPort:
                                format: int32
                                type: integer
                              port:
                                nullable: true
                                x-kubernetes-int-or-string: true
                              protocol:
                                type: string
                            type: object
                          type: array
                        to:
                          items:
                            properties:
                              ipBlock:
                                properties:
                                  cidr:
                                    type: string
                                  except:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - cidr
                                type: object
                              namespaceSelector:
                                properties:
                                  matchExpressions:
                                    items:
                                      properties:
                                        key:
                                          type: string
                                        operator:
                                          type: string
                                        values:
                                          items:
                                            type: string
                                          type: array
                                      required:
                                      - key
                                      - operator
                                      type: object
                                    type: array
                                  matchLabels:
                                    additionalProperties:
                                      type: string
                                    type: object
                                type: object
                              podSelector:
                                properties:
                                  matchExpressions:
                                    items:
                                      properties:
                                        key:
                                          type: string
                                        operator:
                                          type: string
                                        values:
                                          items:
                                            type: string
                                          type: array
                                      required:
                                      - key
                                      - operator
                                      type: object
                                    type: array
                                  matchLabels:
                                    additionalProperties:
                                      type: string
                                    type: object
                                type: object
                            type: object
                          type: array
                      type: object
                    type: array
                  ingress:
                    items:
                      properties:
                        from:
                          items:
                            properties:
                              ipBlock:
                                properties:
                                  cidr:
                                    type: string
                                  except:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - cidr
                                type: object
                              namespaceSelector:
                                properties:
                                  matchExpressions:
                                    items:
                                      properties:
                                        key:
                                          type: string
                                        operator:
                                          type: string
                                        values:
                                          items:
                                            type: string
                                          type: array
                                      required:
                                      - key
                                      - operator
                                      type: object
                                    type: array
                                  matchLabels:
                                    additionalProperties:
                                      type: string
                                    type: object
                                type: object
                              podSelector:
                                properties:
                                  matchExpressions:
                                    items:
                                      properties:
                                        key:
                                          type: string
                                        operator:
                                          type: string
                                        values:
                                          items:
                                            type: string
                                          type: array
                                      required:
                                      - key
                                      - operator
                                      type: object
                                    type: array
                                  matchLabels:
                                    additionalProperties:
                                      type: string
                                    type: object
                                type: object
                            type: object
                          type: array
                        ports:
                          items:
                            properties:
                              endPort:
                                format: int32
                                type: integer
                              port:
                                nullable: true
                                x-kubernetes-int-or-string: true
                              protocol:
                                type: string
                            type: object
                          type: array
                      type: object
                    type: array
                  podSelector:
                    properties:
                      matchExpressions:
                        items:
                          properties:
                            key:
                              type: string
                            operator:
                              type: string
                            values:
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        type: object
                    type: object
                  policyTypes:
                    items:
                      type: string
                    type: array
                type: object
              provider:
                default: Pod
                enum:
                - Pod
                - Local
                - Daytona
                type: string
              setup:
                description: 'Runs before the command: once in each workspace, and
                  again when an input changes.'
                nullable: true
                properties:
                  command:
                    items:
                      maxLength: 16384
                      pattern: ^[^\x00]*$
                      type: string
                    maxItems: 256
                    minItems: 1
                    type: array
                  inputs:
                    description: Files or directories, relative to the workspace.
                    items:
                      maxLength: 1024
                      pattern: ^[^/\x00][^\x00]*$
                      type: string
                    maxItems: 64
                    type: array
                required:
                - command
                type: object
              template:
                description: |-
                  A PodTemplateSpec. The command runs in the container named `sandbox`, or else in the first; the others are
                  sidecars.
                properties:
                  metadata:
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      creationTimestamp:
                        format: date-time
                        type: string
                      deletionGracePeriodSeconds:
                        format: int64
                        type: integer
                      deletionTimestamp:
                        format: date-time
                        type: string
                      finalizers:
                        items:
                          type: string
                        type: array
                      generateName:
                        type: string
                      generation:
                        format: int64
                        type: integer
                      labels:
                        additionalProperties:
                          type: string
                        type: object
                      managedFields:
                        items:
                          properties:
                            apiVersion:
                              type: string
                            fieldsType:
                              type: string
                            fieldsV1:
                              type: object
                            manager:
                              type: string
                            operation:
                              type: string
                            subresource:
                              type: string
                            time:
                              format: date-time
                              type: string
                          type: object
                        type: array
                      name:
                        type: string
                      namespace:
                        type: string
                      ownerReferences:
                        items:
                          properties:
                            apiVersion:
                              type: string
                            blockOwnerDeletion:
                              type: boolean
                            controller:
                              type: boolean
                            kind:
                              type: string
                            name:
                              type: string
                            uid:
                              type: string
                          required:
                          - apiVersion
                          - kind
                          - name
                          - uid
                          type: object
                        type: array
                      resourceVersion:
                        type: string
                      selfLink:
                        type: string
                      uid:
                        type: string
                    type: object
                  spec:
                    properties:
                      activeDeadlineSeconds:
                        format: int64
                        type: integer
                      affinity:
                        properties:
                          nodeAffinity:
                            properties:
                              preferredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    preference:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchFields:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                      type: object
                                    weight:
                                      format: int32
                                      type: integer
                                  required:
                                  - preference
                                  - weight
                                  type: object
                                type: array
                              requiredDuringSchedulingIgnoredDuringExecution:
                                properties:
                                  nodeSelectorTerms:
                                    items:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchFields:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                      type: object
                                    type: array
                                required:
                                - nodeSelectorTerms
                                type: object
                            type: object
                          podAffinity:
                            properties:
                              preferredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    podAffinityTerm:
                                      properties:
                                        labelSelector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              type: object
                                          type: object
                                        matchLabelKeys:
                                          items:
                                            type: string
                                          type: array
                                        mismatchLabelKeys:
                                          items:
                                            type: string
                                          type: array
                                        namespaceSelector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              type: object
                                          type: object
                                        namespaces:
                                          items:
                                            type: string
                                          type: array
                                        topologyKey:
                                          type: string
                                      required:
                                      - topologyKey
                                      type: object
                                    weight:
                                      format: int32
                                      type: integer
                                  required:
                                  - podAffinityTerm
                                  - weight
                                  type: object
                                type: array
                              requiredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    namespaces:
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                type: array
                            type: object
                          podAntiAffinity:
                            properties:
                              preferredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    podAffinityTerm:
                                      properties:
                                        labelSelector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              type: object
                                          type: object
                                        matchLabelKeys:
                                          items:
                                            type: string
                                          type: array
                                        mismatchLabelKeys:
                                          items:
                                            type: string
                                          type: array
                                        namespaceSelector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              type: object
                                          type: object
                                        namespaces:
                                          items:
                                            type: string
                                          type: array
                                        topologyKey:
                                          type: string
                                      required:
                                      - topologyKey
                                      type: object
                                    weight:
                                      format: int32
                                      type: integer
                                  required:
                                  - podAffinityTerm
                                  - weight
                                  type: object
                                type: array
                              requiredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    namespaces:
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                type: array
                            type: object
                        type: object
                      automountServiceAccountToken:
                        type: boolean
                      containers:
                        items:
                          properties:
                            args:
                              items:
                                type: string
                              type: array
                            command:
                              items:
                                type: string
                              type: array
                            env:
                              items:
                                properties:
                                  name:
                                    type: string
                                  value:
                                    type: string
                                  valueFrom:
                                    properties:
                                      configMapKeyRef:
                                        properties:
                                          key:
                                            type: string
                                          name:
                                            type: string
                                          optional:
                                            type: boolean
                                        required:
                                        - key
                                        - name
                                        type: object
                                      fieldRef:
                                        properties:
                                          apiVersion:
                                            type: string
                                          fieldPath:
                                            type: string
                                        required:
                                        - fieldPath
                                        type: object
                                      resourceFieldRef:
                                        properties:
                                          containerName:
                                            type: string
                                          divisor:
                                            nullable: true
                                            x-kubernetes-int-or-string: true
                                          resource:
                                            type: string
                                        required:
                                        - resource
                                        type: object
                                      secretKeyRef:
                                        properties:
                                          key:
                                            type: string
                                          name:
                                            type: string
                                          optional:
                                            type: boolean
                                        required:
                                        - key
                                        - name
                                        type: object
                                    type: object
                                required:
                                - name
                                type: object
                              type: array
                            envFrom:
                              items:
                                properties:
                                  configMapRef:
                                    properties:
                                      name:
                                        type: string
                                      optional:
                                        type: boolean
                                    required:
                                    - name
                                    type: object
                                  prefix:
                                    type: string
                                  secretRef:
                                    properties:
                                      name:
                                        type: string
                                      optional:
                                        type: boolean
                                    required:
                                    - name
                                    type: object
                                type: object
                              type: array
                            image:
                              type: string
                            imagePullPolicy:
                              type: string
                            lifecycle:
                              properties:
                                postStart:
                                  properties:
                                    exec:
                                      properties:
                                        command:
                                          items:
                                            type: string
                                          type: array
                                      type: object
                                    httpGet:
                                      properties:
                                        host:
                                          type: string
                                        httpHeaders:
                                          items:
                                            properties:
                                              name:
                                                type: string
                                              value:
                                                type: string
                                            required:
                                            - name
                                            - value
                                            type: object
                                          type: array
                                        path:
                                          type: string
                                        port:
                                          x-kubernetes-int-or-string: true
                                        scheme:
                                          type: string
                                      required:
                                      - port
                                      type: object
                                    sleep:
                                      properties:
                                        seconds:
                                          format: int64
                                          type: integer
                                      required:
                                      - seconds
                                      type: object
                                    tcpSocket:
                                      properties:
                                        host:
                                          type: string
                                        port:
                                          x-kubernetes-int-or-string: true
                                      required:
                                      - port
                                      type: object
                                  type: object
                                preStop:
                                  properties:
                                    exec:
                                      properties:
                                        command:
                                          items:
                                            type: string
                                          type: array
                                      type: object
                                    httpGet:
                                      properties:
                                        host:
                                          type: string
                                        httpHeaders:
                                          items:
                                            properties:
                                              name:
                                                type: string
                                              value:
                                                type: string
                                            required:
                                            - name
                                            - value
                                            type: object
                                          type: array
                                        path:
                                          type: string
                                        port:
                                          x-kubernetes-int-or-string: true
                                        scheme:
                                          type: string
                                      required:
                                      - port
                                      type: object
                                    sleep:
                                      properties:
                                        seconds:
                                          format: int64
                                          type: integer
                                      required:
                                      - seconds
                                      type: object
                                    tcpSocket:
                                      properties:
                                        host:
                                          type: string
                                        port:
                                          x-kubernetes-int-or-string: true
                                      required:
                                      - port
                                      type: object
                                  type: object
                                stopSignal:
                                  type: string
                              type: object
                            livenessProbe:
                              properties:
                                exec:
                                  properties:
                                    command:
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                failureThreshold:
                                  format: int32
                                  type: integer
                                grpc:
                                  properties:
                                    port:
                                      format: int32
                                      type: integer
                                    service:
                                      type: string
                                  required:
                                  - port
                                  type: object
                                httpGet:
                                  properties:
                                    host:
                                      type: string
                                    httpHeaders:
                                      items:
                                        properties:
                                          name:
                                            type: string
                                          value:
                                            type: string
                                        required:
                                        - name
                                        - value
                                        type: object
                                      type: array
                                    path:
                                      type: string
                                    port:
                                      x-kubernetes-int-or-string: true
                                    scheme:
                                      type: string
                                  required:
                                  - port
                                  type: object
                                initialDelaySeconds:
                                  format: int32
                                  type: integer
                                periodSeconds:
                                  format: int32
                                  type: integer
                                successThreshold:
                                  format: int32
                                  type: integer
                                tcpSocket:
                                  properties:
                                    host:
                                      type: string
                                    port:
                                      x-kubernetes-int-or-string: true
                                  required:
                                  - port
                                  type: object
                                terminationGracePeriodSeconds:
                                  format: int64
                                  type: integer
                                timeoutSeconds:
                                  format: int32
                                  type: integer
                              type: object
                            name:
                              type: string
                            ports:
                              items:
                                properties:
                                  containerPort:
                                    format: int32
                                    type: integer
                                  hostIP:
                                    type: string
                                  hostPort:
                                    format: int32
                                    type: integer
                                  name:
                                    type: string
                                  protocol:
                                    type: string
                                required:
                                - containerPort
                                type: object
                              type: array
                            readinessProbe:
                              properties:
                                exec:
                                  properties:
                                    command:
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                failureThreshold:
                                  format: int32
                                  type: integer
                                grpc:
                                  properties:
                                    port:
                                      format: int32
                                      type: integer
                                    service:
                                      type: string
                                  required:
                                  - port
                                  type: object
                                httpGet:
                                  properties:
                                    host:
                                      type: string
                                    httpHeaders:
                                      items:
                                        properties:
                                          name:
                                            type: string
                                          value:
                                            type: string
                                        required:
                                        - name
                                        - value
                                        type: object
                                      type: array
                                    path:
                                      type: string
                                    port:
                                      x-kubernetes-int-or-string: true
                                    scheme:
                                      type: string
                                  required:
                                  - port
                                  type: object
                                initialDelaySeconds:
                                  format: int32
                                  type: integer
                                periodSeconds:
                                  format: int32
                                  type: integer
                                successThreshold:
                                  format: int32
                                  type: integer
                                tcpSocket:
                                  properties:
                                    host:
                                      type: string
                                    port:
                                      x-kubernetes-int-or-string: true
                                  required:
                                  - port
                                  type: object
                                terminationGracePeriodSeconds:
                                  format: int64
                                  type: integer
                                timeoutSeconds:
                                  format: int32
                                  type: integer
                              type: object
                            resizePolicy:
                              items:
                                properties:
                                  resourceName:
                                    type: string
                                  restartPolicy:
                                    type: string
                                required:
                                - resourceName
                                - restartPolicy
                                type: object
                              type: array
                            resources:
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
                            restartPolicy:
                              type: string
                            securityContext:
                              properties:
                                allowPrivilegeEscalation:
                                  type: boolean
                                appArmorProfile:
                                  properties:
                                    localhostProfile:
                                      type: string
                                    type:
                                      type: string
                                  required:
                                  - type
                                  type: object
                                capabilities:
                                  properties:
                                    add:
                                      items:
                                        type: string
                                      type: array
                                    drop:
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                privileged:
                                  type: boolean
                                procMount:
                                  type: string
                                readOnlyRootFilesystem:
                                  type: boolean
                                runAsGroup:
                                  format: int64
                                  type: integer
                                runAsNonRoot:
                                  type: boolean
                                runAsUser:
                                  format: int64
                                  type: integer
                                seLinuxOptions:
                                  properties:
                                    level:
                                      type: string
                                    role:
                                      type: string
                                    type:
                                      type: string
                                    user:
                                      type: string
                                  type: object
                                seccompProfile:
                                  properties:
                                    localhostProfile:
                                      type: string
                                    type:
                                      type: string
                                  required:
                                  - type
                                  type: object
                                windowsOptions:
                                  properties:
                                    gmsaCredentialSpec:
                                      type: string
                                    gmsaCredentialSpecName:
                                      type: string
                                    hostProcess:
                                      type: boolean
                                    runAsUserName:
                                      type: string
                                  type: object
                              type: object
                            startupProbe:
                              properties:
                                exec:
                                  properties:
                                    command:
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                failureThreshold:
                                  format: int32
                                  type: integer
                                grpc:
                                  properties:
                                    port:
                                      format: int32
                                      type: integer
                                    service:
                                      type: string
                                  required:
                                  - port
                                  type: object
                                httpGet:
                                  properties:
                                    host:
                                      type: string
                                    httpHeaders:
                                      items:
                                        properties:
                                          name:
                                            type: string
                                          value:
                                            type: string
                                        required:
                                        - name
                                        - value
                                        type: object
                                      type: array
                                    path:
                                      type: string
                                    port:
                                      x-kubernetes-int-or-string: true
                                    scheme:
                                      type: string
                                  required:
                                  - port
                                  type: object
                                initialDelaySeconds:
                                  format: int32
                                  type: integer
                                periodSeconds:
                                  format: int32
                                  type: integer
                                successThreshold:
                                  format: int32
                                  type: integer
                                tcpSocket:
                                  properties:
                                    host:
                                      type: string
                                    port:
                                      x-kubernetes-int-or-string: true
                                  required:
                                  - port
                                  type: object
                                terminationGracePeriodSeconds:
                                  format: int64
                                  type: integer
                                timeoutSeconds:
                                  format: int32
                                  type: integer
                              type: object
                            stdin:
                              type: boolean
                            stdinOnce:
                              type: boolean
                            terminationMessagePath:
                              type: string
                            terminationMessagePolicy:
                              type: string
                            tty:
                              type: boolean
                            volumeDevices:
                              items:
                                properties:
                                  devicePath:
                                    type: string
                                  name:
                                    type: string
                                required:
                                - devicePath
                                - name
                                type: object
                              type: array
                            volumeMounts:
                              items:
                                properties:
                                  mountPath:
                                    type: string
                                  mountPropagation:
                                    type: string
                                  name:
                                    type: string
                                  readOnly:
                                    type: boolean
                                  recursiveReadOnly:
                                    type: string
                                  subPath:
                                    type: string
                                  subPathExpr:
                                    type: string
                                required:
                                - mountPath
                                - name
                                type: object
                              type: array
                            workingDir:
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                      dnsConfig:
                        properties:
                          nameservers:
                            items:
                              type: string
                            type: array
                          options:
                            items:
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                              type: object
                            type: array
                          searches:
                            items:
                              type: string
                            type: array
                        type: object
                      dnsPolicy:
                        type: string
                      enableServiceLinks:
                        type: boolean
                      ephemeralContainers:
                        items:
                          properties:
                            args:
                              items:
                                type: string
                              type: array
                            command:
                              items:
                                type: string
                              type: array
                            env:
                              items:
                                properties:
                                  name:
                                    type: string
                                  value:
                                    type: string
                                  valueFrom:
                                    properties:
                                      configMapKeyRef:
                                        properties:
                                          key:
                                            type: string
                                          name:
                                            type: string
                                          optional:
                                            type: boolean
                                        required:
                                        - key
                                        - name
                                        type: object
                                      fieldRef:
                                        properties:
                                          apiVersion:
                                            type: string
                                          fieldPath:
                                            type: string
                                        required:
                                        - fieldPath
                                        type: object
                                      resourceFieldRef:
                                        properties:
                                          containerName:
                                            type: string
                                          divisor:
                                            nullable: true
                                            x-kubernetes-int-or-string: true
                                          resource:
                                            type: string
                                        required:
                                        - resource
                                        type: object
                                      secretKeyRef:
                                        properties:
                                          key:
                                            type: string
                                          name:
                                            type: string
                                          optional:
                                            type: boolean
                                        required:
                                        - key
                                        - name
                                        type: object
                                    type: object
                                required:
                                - name
                                type: object
                              type: array
                            envFrom:
                              items:
                                properties:
                                  configMapRef:
                                    properties:
                                      name:
                                        type: string
                                      optional:
                                        type: boolean
                                    required:
                                    - name
                                    type: object
                                  prefix:
                                    type: string
                                  secretRef:
                                    properties:
                                      name:
                                        type: string
                                      optional:
                                        type: boolean
                                    required:
                                    - name
                                    type: object
                                type: object
                              type: array
                            image:
                              type: string
                            imagePullPolicy:
                              type: string
                            lifecycle:
                              properties:
                                postStart:
                                  properties:
                                    exec:
                                      properties:
                                        command:
                                          items:
                                            type: string
                                          type: array
                                      type: object
                                    httpGet:
                                      properties:
                                        host:
                                          type: string
                                        httpHeaders:
                                          items:
                                            properties:
                                              name:
                                                type: string
                                              value:
                                                type: string
                                            required:
                                            - name
                                            - value
                                            type: object
                                          type: array
                                        path:
                                          type: string
                                        port:
                                          x-kubernetes-int-or-string: true
                                        scheme:
                                          type: string
                                      required:
                                      - port
                                      type: object
                                    sleep:
                                      properties:
                                        seconds:
                                          format: int64
                                          type: integer
                                      required:
                                      - seconds
                                      type: object
                                    tcpSocket:
                                      properties:
                                        host:
                                          type: string
                                        port:
                                          x-kubernetes-int-or-string: true
                                      required:
                                      - port
                                      type: object
                                  type: object
                                preStop:
                                  properties:
                                    exec:
                                      properties:
                                        command:
                                          items:
                                            type: string
                                          type: array
                                      type: object
                                    httpGet:
                                      properties:
                                        host:
                                          type: string
                                        httpHeaders:
                                          items:
                                            properties:
                                              name:
                                                type: string
                                              value:
                                                type: string
                                            required:
                                            - name
                                            - value
                                            type: object
                                          type: array
                                        path:
                                          type: string
                                        port:
                                          x-kubernetes-int-or-string: true
                                        scheme:
                                          type: string
                                      required:
                                      - port
                                      type: object
                                    sleep:
                                      properties:
                                        seconds:
                                          format: int64
                                          type: integer
                                      required:
                                      - seconds
                                      type: object
                                    tcpSocket:
                                      properties:
                                        host:
                                          type: string
                                        port:
                                          x-kubernetes-int-or-string: true
                                      required:
                                      - port
                                      type: object
                                  type: object
                                stopSignal:
                                  type: string
                              type: object
                            livenessProbe:
                              properties:
                                exec:
                                  properties:
                                    command:
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                failureThreshold:
                                  format: int32
                                  type: integer
                                grpc:
                                  properties:
                                    port:
                                      format: int32
                                      type: integer
                                    service:
                                      type: string
                                  required:
                                  - port
                                  type: object
                                httpGet:
                                  properties:
                                    host:
                                      type: string
                                    httpHeaders:
                                      items:
                                        properties:
                                          name:
                                            type: string
                                          value:
                                            type: string
                                        required:
                                        - name
                                        - value
                                        type: object
                                      type: array
                                    path:
                                      type: string
                                    port:
                                      x-kubernetes-int-or-string: true
                                    scheme:
                                      type: string
                                  required:
                                  - port
                                  type: object
                                initialDelaySeconds:
                                  format: int32
                                  type: integer
                                periodSeconds:
                                  format: int32
                                  type: integer
                                successThreshold:
                                  format: int32
                                  type: integer
                                tcpSocket:
                                  properties:
                                    host:
                                      type: string
                                    port:
                                      x-kubernetes-int-or-string: true
                                  required:
                                  - port
                                  type: object
                                terminationGracePeriodSeconds:
                                  format: int64
                                  type: integer
                                timeoutSeconds:
                                  format: int32
                                  type: integer
                              type: object
                            name:
                              type: string
                            ports:
                              items:
                                properties:
                                  containerPort:
                                    format: int32
                                    type: integer
                                  hostIP:
                                    type: string
                                  hostPort:
                                    format: int32
                                    type: integer
                                  name:
                                    type: string
                                  protocol:
                                    type: string
                                required:
                                - containerPort
                                type: object
                              type: array
                            readinessProbe:
                              properties:
                                exec:
                                  properties:
                                    command:
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                failureThreshold:
                                  format: int32
                                  type: integer
                                grpc:
                                  properties:
                                    port:
                                      format: int32
                                      type: integer
                                    service:
                                      type: string
                                  required:
                                  - port
                                  type: object
                                httpGet:
                                  properties:
                                    host:
                                      type: string
                                    httpHeaders:
                                      items:
                                        properties:
                                          name:
                                            type: string
                                          value:
                                            type: string
                                        required:
                                        - name
                                        - value
                                        type: object
                                      type: array
                                    path:
                                      type: string
                                    port:
                                      x-kubernetes-int-or-string: true
                                    scheme:
                                      type: string
                                  required:
                                  - port
                                  type: object
                                initialDelaySeconds:
                                  format: int32
                                  type: integer
                                periodSeconds:
                                  format: int32
                                  type: integer
                                successThreshold:
                                  format: int32
                                  type: integer
                                tcpSocket:
                                  properties:
                                    host:
                                      type: string
                                    port:
                                      x-kubernetes-int-or-string: true
                                  required:
                                  - port
                                  type: object
                                terminationGracePeriodSeconds:
                                  format: int64
                                  type: integer
                                timeoutSeconds:
                                  format: int32
                                  type: integer
                              type: object
                            resizePolicy:
                              items:
                                properties:
                                  resourceName:
                                    type: string
                                  restartPolicy:
                                    type: string
                                required:
                                - resourceName
                                - restartPolicy
                                type: object
                              type: array
                            resources:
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
                            restartPolicy:
                              type: string
                            securityContext:
                              properties:
                                allowPrivilegeEscalation:
                                  type: boolean
                                appArmorProfile:
                                  properties:
                                    localhostProfile:
                                      type: string
                                    type:
                                      type: string
                                  required:
                                  - type
                                  type: object
                                capabilities:
                                  properties:
                                    add:
                                      items:
                                        type: string
                                      type: array
                                    drop:
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                privileged:
                                  type: boolean
                                procMount:
                                  type: string
                                readOnlyRootFilesystem:
                                  type: boolean
                                runAsGroup:
                                  format: int64
                                  type: integer
                                runAsNonRoot:
                                  type: boolean
                                runAsUser:
                                  format: int64
                                  type: integer
                                seLinuxOptions:
                                  properties:
                                    level:
                                      type: string
                                    role:
                                      type: string
                                    type:
                                      type: string
                                    user:
                                      type: string
                                  type: object
                                seccompProfile:
                                  properties:
                                    localhostProfile:
                                      type: string
                                    type:
                                      type: string
                                  required:
                                  - type
                                  type: object
                                windowsOptions:
                                  properties:
                                    gmsaCredentialSpec:
                                      type: string
                                    gmsaCredentialSpecName:
                                      type: string
                                    hostProcess:
                                      type: boolean
                                    runAsUserName:
                                      type: string
                                  type: object
                              type: object
                            startupProbe:
                              properties:
                                exec:
                                  properties:
                                    command:
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                failureThreshold:
                                  format: int32
                                  type: integer
                                grpc:
                                  properties:
                                    port:
                                      format: int32
                                      type: integer
                                    service:
                                      type: string
                                  required:
                                  - port
                                  type: object
                                httpGet:
                                  properties:
                                    host:
                                      type: string
                                    httpHeaders:
                                      items:
                                        properties:
                                          name:
                                            type: string
                                          value:
                                            type: string
                                        required:
                                        - name
                                        - value
                                        type: object
                                      type: array
                                    path:
                                      type: string
                                    port:
                                      x-kubernetes-int-or-string: true
                                    scheme:
                                      type: string
                                  required:
                                  - port
                                  type: object
                                initialDelaySeconds:
                                  format: int32
                                  type: integer
                                periodSeconds:
                                  format: int32
                                  type: integer
                                successThreshold:
                                  format: int32
                                  type: integer
                                tcpSocket:
                                  properties:
                                    host:
                                      type: string
                                    port:
                                      x-kubernetes-int-or-string: true
                                  required:
                                  - port
                                  type: object
                                terminationGracePeriodSeconds:
                                  format: int64
                                  type: integer
                                timeoutSeconds:
                                  format: int32
                                  type: integer
                              type: object
                            stdin:
                              type: boolean
                            stdinOnce:
                              type: boolean
                            targetContainerName:
                              type: string
                            terminationMessagePath:
                              type: string
                            terminationMessagePolicy:
                              type: string
                            tty:
                              type: boolean
                            volumeDevices:
                              items:
                                properties:
                                  devicePath:
                                    type: string
                                  name:
                                    type: string
                                required:
                                - devicePath
                                - name
                                type: object
                              type: array
                            volumeMounts:
                              items:
                                properties:
                                  mountPath:
                                    type: string
                                  mountPropagation:
                                    type: string
                                  name:
                                    type: string
                                  readOnly:
                                    type: boolean
                                  recursiveReadOnly:
                                    type: string
                                  subPath:
                                    type: string
                                  subPathExpr:
                                    type: string
                                required:
                                - mountPath
                                - name
                                type: object
                              type: array
                            workingDir:
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                      hostAliases:
                        items:
                          properties:
                            hostnames:
                              items:
                                type: string
                              type: array
                            ip:
                              type: string
                          required:
                          - ip
                          type: object
                        type: array
                      hostIPC:
                        type: boolean
                      hostNetwork:
                        type: boolean
                      hostPID:
                        type: boolean
                      hostUsers:
                        type: boolean
                      hostname:
                        type: string
                      imagePullSecrets:
                        items:
                          properties:
                            name:
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                      initContainers:
                        items:
                          properties:
                            args:
                              items:
                                type: string
                              type: array
                            command:
                              items:
                                type: string
                              type: array
                            env:
                              items:
                                properties:
                                  name:
                                    type: string
                                  value:
                                    type: string
                                  valueFrom:
                                    properties:
                                      configMapKeyRef:
                                        properties:
                                          key:
                                            type: string
                                          name:
                                            type: string
                                          optional:
                                            type: boolean
                                        required:
                                        - key
                                        - name
                                        type: object
                                      fieldRef:
                                        properties:
                                          apiVersion:
                                            type: string
                                          fieldPath:
                                            type: string
                                        required:
                                        - fieldPath
                                        type: object
                                      resourceFieldRef:
                                        properties:
                                          containerName:
                                            type: string
                                          divisor:
                                            nullable: true
                                            x-kubernetes-int-or-string: true
                                          resource:
                                            type: string
                                        required:
                                        - resource
                                        type: object
                                      secretKeyRef:
                                        properties:
                                          key:
                                            type: string
                                          name:
                                            type: string
                                          optional:
                                            type: boolean
                                        required:
                                        - key
                                        - name
                                        type: object
                                    type: object
                                required:
                                - name
                                type: object
                              type: array
                            envFrom:
                              items:
                                properties:
                                  configMapRef:
                                    properties:
                                      name:
                                        type: string
                                      optional:
                                        type: boolean
                                    required:
                                    - name
                                    type: object
                                  prefix:
                                    type: string
                                  secretRef:
                                    properties:
                                      name:
                                        type: string
                                      optional:
                                        type: boolean
                                    required:
                                    - name
                                    type: object
                                type: object
                              type: array
                            image:
                              type: string
                            imagePullPolicy:
                              type: string
                            lifecycle:
                              properties:
                                postStart:
                                  properties:
                                    exec:
                                      properties:
                                        command:
                                          items:
                                            type: string
                                          type: array
                                      type: object
                                    httpGet:
                                      properties:
                                        host:
                                          type: string
                                        httpHeaders:
                                          items:
                                            properties:
                                              name:
                                                type: string
                                              value:
                                                type: string
                                            required:
                                            - name
                                            - value
                                            type: object
                                          type: array
                                        path:
                                          type: string
                                        port:
                                          x-kubernetes-int-or-string: true
                                        scheme:
                                          type: string
                                      required:
                                      - port
                                      type: object
                                    sleep:
                                      properties:
                                        seconds:
                                          format: int64
                                          type: integer
                                      required:
                                      - seconds
                                      type: object
                                    tcpSocket:
                                      properties:
                                        host:
                                          type: string
                                        port:
                                          x-kubernetes-int-or-string: true
                                      required:
                                      - port
                                      type: object
                                  type: object
                                preStop:
                                  properties:
                                    exec:
                                      properties:
                                        command:
                                          items:
                                            type: string
                                          type: array
                                      type: object
                                    httpGet:
                                      properties:
                                        host:
                                          type: string
                                        httpHeaders:
                                          items:
                                            properties:
                                              name:
                                                type: string
                                              value:
                                                type: string
                                            required:
                                            - name
                                            - value
                                            type: object
                                          type: array
                                        path:
                                          type: string
                                        port:
                                          x-kubernetes-int-or-string: true
                                        scheme:
                                          type: string
                                      required:
                                      - port
                                      type: object
                                    sleep:
                                      properties:
                                        seconds:
                                          format: int64
                                          type: integer
                                      required:
                                      - seconds
                                      type: object
                                    tcpSocket:
                                      properties:
                                        host:
                                          type: string
                                        port:
                                          x-kubernetes-int-or-string: true
                                      required:
                                      - port
                                      type: object
                                  type: object
                                stopSignal:
                                  type: string
                              type: object
                            livenessProbe:
                              properties:
                                exec:
                                  properties:
                                    command:
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                failureThreshold:
                                  format: int32
                                  type: integer
                                grpc:
                                  properties:
                                    port:
                                      format: int32
                                      type: integer
                                    service:
                                      type: string
                                  required:
                                  - port
                                  type: object
                                httpGet:
                                  properties:
                                    host:
                                      type: string
                                    httpHeaders:
                                      items:
                                        properties:
                                          name:
                                            type: string
                                          value:
                                            type: string
                                        required:
                                        - name
                                        - value
                                        type: object
                                      type: array
                                    path:
                                      type: string
                                    port:
                                      x-kubernetes-int-or-string: true
                                    scheme:
                                      type: string
                                  required:
                                  - port
                                  type: object
                                initialDelaySeconds:
                                  format: int32
                                  type: integer
                                periodSeconds:
                                  format: int32
                                  type: integer
                                successThreshold:
                                  format: int32
                                  type: integer
                                tcpSocket:
                                  properties:
                                    host:
                                      type: string
                                    port:
                                      x-kubernetes-int-or-string: true
                                  required:
                                  - port
                                  type: object
                                terminationGracePeriodSeconds:
                                  format: int64
                                  type: integer
                                timeoutSeconds:
                                  format: int32
                                  type: integer
                              type: object
                            name:
                              type: string
                            ports:
                              items:
                                properties:
                                  containerPort:
                                    format: int32
                                    type: integer
                                  hostIP:
                                    type: string
                                  hostPort:
                                    format: int32
                                    type: integer
                                  name:
                                    type: string
                                  protocol:
                                    type: string
                                required:
                                - containerPort
                                type: object
                              type: array
                            readinessProbe:
                              properties:
                                exec:
                                  properties:
                                    command:
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                failureThreshold:
                                  format: int32
                                  type: integer
                                grpc:
                                  properties:
                                    port:
                                      format: int32
                                      type: integer
                                    service:
                                      type: string
                                  required:
                                  - port
                                  type: object
                                httpGet:
                                  properties:
                                    host:
                                      type: string
                                    httpHeaders:
                                      items:
                                        properties:
                                          name:
                                            type: string
                                          value:
                                            type: string
                                        required:
                                        - name
                                        - value
                                        type: object
                                      type: array
                                    path:
                                      type: string
                                    port:
                                      x-kubernetes-int-or-string: true
                                    scheme:
                                      type: string
                                  required:
                                  - port
                                  type: object
                                initialDelaySeconds:
                                  format: int32
                                  type: integer
                                periodSeconds:
                                  format: int32
                                  type: integer
                                successThreshold:
                                  format: int32
                                  type: integer
                                tcpSocket:
                                  properties:
                                    host:
                                      type: string
                                    port:
                                      x-kubernetes-int-or-string: true
                                  required:
                                  - port
                                  type: object
                                terminationGracePeriodSeconds:
                                  format: int64
                                  type: integer
                                timeoutSeconds:
                                  format: int32
                                  type: integer
                              type: object
                            resizePolicy:
                              items:
                                properties:
                                  resourceName:
                                    type: string
                                  restartPolicy:
                                    type: string
                                required:
                                - resourceName
                                - restartPolicy
                                type: object
                              type: array
                            resources:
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
                            restartPolicy:
                              type: string
                            securityContext:
                              properties:
                                allowPrivilegeEscalation:
                                  type: boolean
                                appArmorProfile:
                                  properties:
                                    localhostProfile:
                                      type: string
                                    type:
                                      type: string
                                  required:
                                  - type
                                  type: object
                                capabilities:
                                  properties:
                                    add:
                                      items:
                                        type: string
                                      type: array
                                    drop:
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                privileged:
                                  type: boolean
                                procMount:
                                  type: string
                                readOnlyRootFilesystem:
                                  type: boolean
                                runAsGroup:
                                  format: int64
                                  type: integer
                                runAsNonRoot:
                                  type: boolean
                                runAsUser:
                                  format: int64
                                  type: integer
                                seLinuxOptions:
                                  properties:
                                    level:
                                      type: string
                                    role:
                                      type: string
                                    type:
                                      type: string
                                    user:
                                      type: string
                                  type: object
                                seccompProfile:
                                  properties:
                                    localhostProfile:
                                      type: string
                                    type:
                                      type: string
                                  required:
                                  - type
                                  type: object
                                windowsOptions:
                                  properties:
                                    gmsaCredentialSpec:
                                      type: string
                                    gmsaCredentialSpecName:
                                      type: string
                                    hostProcess:
                                      type: boolean
                                    runAsUserName:
                                      type: string
                                  type: object
                              type: object
                            startupProbe:
                              properties:
                                exec:
                                  properties:
                                    command:
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                failureThreshold:
                                  format: int32
                                  type: integer
                                grpc:
                                  properties:
                                    port:
                                      format: int32
                                      type: integer
                                    service:
                                      type: string
                                  required:
                                  - port
                                  type: object
                                httpGet:
                                  properties:
                                    host:
                                      type: string
                                    httpHeaders:
                                      items:
                                        properties:
                                          name:
                                            type: string
                                          value:
                                            type: string
                                        required:
                                        - name
                                        - value
                                        type: object
                                      type: array
                                    path:
                                      type: string
                                    port:
                                      x-kubernetes-int-or-string: true
                                    scheme:
                                      type: string
                                  required:
                                  - port
                                  type: object
                                initialDelaySeconds:
                                  format: int32
                                  type: integer
                                periodSeconds:
                                  format: int32
                                  type: integer
                                successThreshold:
                                  format: int32
                                  type: integer
                                tcpSocket:
                                  properties:
                                    host:
                                      type: string
                                    port:
                                      x-kubernetes-int-or-string: true
                                  required:
                                  - port
                                  type: object
                                terminationGracePeriodSeconds:
                                  format: int64
                                  type: integer
                                timeoutSeconds:
                                  format: int32
                                  type: integer
                              type: object
                            stdin:
                              type: boolean
                            stdinOnce:
                              type: boolean
                            terminationMessagePath:
                              type: string
                            terminationMessagePolicy:
                              type: string
                            tty:
                              type: boolean
                            volumeDevices:
                              items:
                                properties:
                                  devicePath:
                                    type: string
                                  name:
                                    type: string
                                required:
                                - devicePath
                                - name
                                type: object
                              type: array
                            volumeMounts:
                              items:
                                properties:
                                  mountPath:
                                    type: string
                                  mountPropagation:
                                    type: string
                                  name:
                                    type: string
                                  readOnly:
                                    type: boolean
                                  recursiveReadOnly:
                                    type: string
                                  subPath:
                                    type: string
                                  subPathExpr:
                                    type: string
                                required:
                                - mountPath
                                - name
                                type: object
                              type: array
                            workingDir:
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                      nodeName:
                        type: string
                      nodeSelector:
                        additionalProperties:
                          type: string
                        type: object
                      os:
                        properties:
                          name:
                            type: string
                        required:
                        - name
                        type: object
                      overhead:
                        additionalProperties:
                          x-kubernetes-int-or-string: true
                        type: object
                      preemptionPolicy:
                        type: string
                      priority:
                        format: int32
                        type: integer
                      priorityClassName:
                        type: string
                      readinessGates:
                        items:
                          properties:
                            conditionType:
                              type: string
                          required:
                          - conditionType
                          type: object
                        type: array
                      resourceClaims:
                        items:
                          properties:
                            name:
                              type: string
                            resourceClaimName:
                              type: string
                            resourceClaimTemplateName:
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                      resources:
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
                      restartPolicy:
                        type: string
                      runtimeClassName:
                        type: string
                      schedulerName:
                        type: string
                      schedulingGates:
                        items:
                          properties:
                            name:
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                      securityContext:
                        properties:
                          appArmorProfile:
                            properties:
                              localhostProfile:
                                type: string
                              type:
                                type: string
                            required:
                            - type
                            type: object
                          fsGroup:
                            format: int64
                            type: integer
                          fsGroupChangePolicy:
                            type: string
                          runAsGroup:
                            format: int64
                            type: integer
                          runAsNonRoot:
                            type: boolean
                          runAsUser:
                            format: int64
                            type: integer
                          seLinuxChangePolicy:
                            type: string
                          seLinuxOptions:
                            properties:
                              level:
                                type: string
                              role:
                                type: string
                              type:
                                type: string
                              user:
                                type: string
                            type: object
                          seccompProfile:
                            properties:
                              localhostProfile:
                                type: string
                              type:
                                type: string
                            required:
                            - type
                            type: object
                          supplementalGroups:
                            items:
                              format: int64
                              type: integer
                            type: array
                          supplementalGroupsPolicy:
                            type: string
                          sysctls:
                            items:
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                              required:
                              - name
                              - value
                              type: object
                            type: array
                          windowsOptions:
                            properties:
                              gmsaCredentialSpec:
                                type: string
                              gmsaCredentialSpecName:
                                type: string
                              hostProcess:
                                type: boolean
                              runAsUserName:
                                type: string
                            type: object
                        type: object
                      serviceAccount:
                        type: string
                      serviceAccountName:
                        type: string
                      setHostnameAsFQDN:
                        type: boolean
                      shareProcessNamespace:
                        type: boolean
                      subdomain:
                        type: string
                      terminationGracePeriodSeconds:
                        format: int64
                        type: integer
                      tolerations:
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
                      topologySpreadConstraints:
                        items:
                          properties:
                            labelSelector:
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  type: object
                              type: object
                            matchLabelKeys:
                              items:
                                type: string
                              type: array
                            maxSkew:
                              format: int32
                              type: integer
                            minDomains:
                              format: int32
                              type: integer
                            nodeAffinityPolicy:
                              type: string
                            nodeTaintsPolicy:
                              type: string
                            topologyKey:
                              type: string
                            whenUnsatisfiable:
                              type: string
                          required:
                          - maxSkew
                          - topologyKey
                          - whenUnsatisfiable
                          type: object
                        type: array
                      volumes:
                        items:
                          properties:
                            awsElasticBlockStore:
                              properties:
                                fsType:
                                  type: string
                                partition:
                                  format: int32
                                  type: integer
                                readOnly:
                                  type: boolean
                                volumeID:
                                  type: string
                              required:
                              - volumeID
                              type: object
                            azureDisk:
                              properties:
                                cachingMode:
                                  type: string
                                diskName:
                                  type: string
                                diskURI:
                                  type: string
                                fsType:
                                  type: string
                                kind:
                                  type: string
                                readOnly:
                                  type: boolean
                              required:
                              - diskName
                              - diskURI
                              type: object
                            azureFile:
                              properties:
                                readOnly:
                                  type: boolean
                                secretName:
                                  type: string
                                shareName:
                                  type: string
                              required:
                              - secretName
                              - shareName
                              type: object
                            cephfs:
                              properties:
                                monitors:
                                  items:
                                    type: string
                                  type: array
                                path:
                                  type: string
                                readOnly:
                                  type: boolean
                                secretFile:
                                  type: string
                                secretRef:
                                  properties:
                                    name:
                                      type: string
                                  required:
                                  - name
                                  type: object
                                user:
                                  type: string
                              required:
                              - monitors
                              type: object
                            cinder:
                              properties:
                                fsType:
                                  type: string
                                readOnly:
                                  type: boolean
                                secretRef:
                                  properties:
                                    name:
                                      type: string
                                  required:
                                  - name
                                  type: object
                                volumeID:
                                  type: string
                              required:
                              - volumeID
                              type: object
                            configMap:
                              properties:
                                defaultMode:
                                  format: int32
                                  type: integer
                                items:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      mode:
                                        format: int32
                                        type: integer
                                      path:
                                        type: string
                                    required:
                                    - key
                                    - path
                                    type: object
                                  type: array
                                name:
                                  type: string
                                optional:
                                  type: boolean
                              required:
                              - name
                              type: object
                            csi:
                              properties:
                                driver:
                                  type: string
                                fsType:
                                  type: string
                                nodePublishSecretRef:
                                  properties:
                                    name:
                                      type: string
                                  required:
                                  - name
                                  type: object
                                readOnly:
                                  type: boolean
                                volumeAttributes:
                                  additionalProperties:
                                    type: string
                                  type: object
                              required:
                              - driver
                              type: object
                            downwardAPI:
                              properties:
                                defaultMode:
                                  format: int32
                                  type: integer
                                items:
                                  items:
                                    properties:
                                      fieldRef:
                                        properties:
                                          apiVersion:
                                            type: string
                                          fieldPath:
                                            type: string
                                        required:
                                        - fieldPath
                                        type: object
                                      mode:
                                        format: int32
                                        type: integer
                                      path:
                                        type: string
                                      resourceFieldRef:
                                        properties:
                                          containerName:
                                            type: string
                                          divisor:
                                            nullable: true
                                            x-kubernetes-int-or-string: true
                                          resource:
                                            type: string
                                        required:
                                        - resource
                                        type: object
                                    required:
                                    - path
                                    type: object
                                  type: array
                              type: object
                            emptyDir:
                              properties:
                                medium:
                                  type: string
                                sizeLimit:
                                  nullable: true
                                  x-kubernetes-int-or-string: true
                              type: object
                            ephemeral:
                              properties:
                                volumeClaimTemplate:
                                  properties:
                                    metadata:
                                      properties:
                                        annotations:
                                          additionalProperties:
                                            type: string
                                          type: object
                                        creationTimestamp:
                                          format: date-time
                                          type: string
                                        deletionGracePeriodSeconds:
                                          format: int64
                                          type: integer
                                        deletionTimestamp:
                                          format: date-time
                                          type: string
                                        finalizers:
                                          items:
                                            type: string
                                          type: array
                                        generateName:
                                          type: string
                                        generation:
                                          format: int64
                                          type: integer
                                        labels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                        managedFields:
                                          items:
                                            properties:
                                              apiVersion:
                                                type: string
                                              fieldsType:
                                                type: string
                                              fieldsV1:
                                                type: object
                                              manager:
                                                type: string
                                              operation:
                                                type: string
                                              subresource:
                                                type: string
                                              time:
                                                format: date-time
                                                type: string
                                            type: object
                                          type: array
                                        name:
                                          type: string
                                        namespace:
                                          type: string
                                        ownerReferences:
                                          items:
                                            properties:
                                              apiVersion:
                                                type: string
                                              blockOwnerDeletion:
                                                type: boolean
                                              controller:
                                                type: boolean
                                              kind:
                                                type: string
                                              name:
                                                type: string
                                              uid:
                                                type: string
                                            required:
                                            - apiVersion
                                            - kind
                                            - name
                                            - uid
                                            type: object
                                          type: array
                                        resourceVersion:
                                          type: string
                                        selfLink:
                                          type: string
                                        uid:
                                          type: string
                                      type: object
                                    spec:
                                      properties:
                                        accessModes:
                                          items:
                                            type: string
                                          type: array
                                        dataSource:
                                          properties:
                                            apiGroup:
                                              type: string
                                            kind:
                                              type: string
                                            name:
                                              type: string
                                          required:
                                          - kind
                                          - name
                                          type: object
                                        dataSourceRef:
                                          properties:
                                            apiGroup:
                                              type: string
                                            kind:
                                              type: string
                                            name:
                                              type: string
                                            namespace:
                                              type: string
                                          required:
                                          - kind
                                          - name
                                          type: object
                                        resources:
                                          properties:
                                            limits:
                                              additionalProperties:
                                                x-kubernetes-int-or-string: true
                                              type: object
                                            requests:
                                              additionalProperties:
                                                x-kubernetes-int-or-string: true
                                              type: object
                                          type: object
                                        selector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              type: object
                                          type: object
                                        storageClassName:
                                          type: string
                                        volumeAttributesClassName:
                                          type: string
                                        volumeMode:
                                          type: string
                                        volumeName:
                                          type: string
                                      type: object
                                  required:
                                  - spec
                                  type: object
                              type: object
                            fc:
                              properties:
                                fsType:
                                  type: string
                                lun:
                                  format: int32
                                  type: integer
                                readOnly:
                                  type: boolean
                                targetWWNs:
                                  items:
                                    type: string
                                  type: array
                                wwids:
                                  items:
                                    type: string
                                  type: array
                              type: object
                            flexVolume:
                              properties:
                                driver:
                                  type: string
                                fsType:
                                  type: string
                                options:
                                  additionalProperties:
                                    type: string
                                  type: object
                                readOnly:
                                  type: boolean
                                secretRef:
                                  properties:
                                    name:
                                      type: string
                                  required:
                                  - name
                                  type: object
                              required:
                              - driver
                              type: object
                            flocker:
                              properties:
                                datasetName:
                                  type: string
                                datasetUUID:
                                  type: string
                              type: object
                            gcePersistentDisk:
                              properties:
                                fsType:
                                  type: string
                                partition:
                                  format: int32
                                  type: integer
                                pdName:
                                  type: string
                                readOnly:
                                  type: boolean
                              required:
                              - pdName
                              type: object
                            gitRepo:
                              properties:
                                directory:
                                  type: string
                                repository:
                                  type: string
                                revision:
                                  type: string
                              required:
                              - repository
                              type: object
                            glusterfs:
                              properties:
                                endpoints:
                                  type: string
                                path:
                                  type: string
                                readOnly:
                                  type: boolean
                              required:
                              - endpoints
                              - path
                              type: object
                            hostPath:
                              properties:
                                path:
                                  type: string
                                type:
                                  type: string
                              required:
                              - path
                              type: object
                            image:
                              properties:
                                pullPolicy:
                                  type: string
                                reference:
                                  type: string
                              type: object
                            iscsi:
                              properties:
                                chapAuthDiscovery:
                                  type: boolean
                                chapAuthSession:
                                  type: boolean
                                fsType:
                                  type: string
                                initiatorName:
                                  type: string
                                iqn:
                                  type: string
                                iscsiInterface:
                                  type: string
                                lun:
                                  format: int32
                                  type: integer
                                portals:
                                  items:
                                    type: string
                                  type: array
                                readOnly:
                                  type: boolean
                                secretRef:
                                  properties:
                                    name:
                                      type: string
                                  required:
                                  - name
                                  type: object
                                targetPortal:
                                  type: string
                              required:
                              - iqn
                              - lun
                              - targetPortal
                              type: object
                            name:
                              type: string
                            nfs:
                              properties:
                                path:
                                  type: string
                                readOnly:
                                  type: boolean
                                server:
                                  type: string
                              required:
                              - path
                              - server
                              type: object
                            persistentVolumeClaim:
                              properties:
                                claimName:
                                  type: string
                                readOnly:
                                  type: boolean
                              required:
                              - claimName
                              type: object
                            photonPersistentDisk:
                              properties:
                                fsType:
                                  type: string
                                pdID:
                                  type: string
                              required:
                              - pdID
                              type: object
                            portworxVolume:
                              properties:
                                fsType:
                                  type: string
                                readOnly:
                                  type: boolean
                                volumeID:
                                  type: string
                              required:
                              - volumeID
                              type: object
                            projected:
                              properties:
                                defaultMode:
                                  format: int32
                                  type: integer
                                sources:
                                  items:
                                    properties:
                                      clusterTrustBundle:
                                        properties:
                                          labelSelector:
                                            properties:
                                              matchExpressions:
                                                items:
                                                  properties:
                                                    key:
                                                      type: string
                                                    operator:
                                                      type: string
                                                    values:
                                                      items:
                                                        type: string
                                                      type: array
                                                  required:
                                                  - key
                                                  - operator
                                                  type: object
                                                type: array
                                              matchLabels:
                                                additionalProperties:
                                                  type: string
                                                type: object
                                            type: object
                                          name:
                                            type: string
                                          optional:
                                            type: boolean
                                          path:
                                            type: string
                                          signerName:
                                            type: string
                                        required:
                                        - path
                                        type: object
                                      configMap:
                                        properties:
                                          items:
                                            items:
                                              properties:
                                                key:
                                                  type: string
                                                mode:
                                                  format: int32
                                                  type: integer
                                                path:
                                                  type: string
                                              required:
                                              - key
                                              - path
                                              type: object
                                            type: array
                                          name:
                                            type: string
                                          optional:
                                            type: boolean
                                        required:
                                        - name
                                        type: object
                                      downwardAPI:
                                        properties:
                                          items:
                                            items:
                                              properties:
                                                fieldRef:
                                                  properties:
                                                    apiVersion:
                                                      type: string
                                                    fieldPath:
                                                      type: string
                                                  required:
                                                  - fieldPath
                                                  type: object
                                                mode:
                                                  format: int32
                                                  type: integer
                                                path:
                                                  type: string
                                                resourceFieldRef:
                                                  properties:
                                                    containerName:
                                                      type: string
                                                    divisor:
                                                      nullable: true
                                                      x-kubernetes-int-or-string: true
                                                    resource:
                                                      type: string
                                                  required:
                                                  - resource
                                                  type: object
                                              required:
                                              - path
                                              type: object
                                            type: array
                                        type: object
                                      secret:
                                        properties:
                                          items:
                                            items:
                                              properties:
                                                key:
                                                  type: string
                                                mode:
                                                  format: int32
                                                  type: integer
                                                path:
                                                  type: string
                                              required:
                                              - key
                                              - path
                                              type: object
                                            type: array
                                          name:
                                            type: string
                                          optional:
                                            type: boolean
                                        required:
                                        - name
                                        type: object
                                      serviceAccountToken:
                                        properties:
                                          audience:
                                            type: string
                                          expirationSeconds:
                                            format: int64
                                            type: integer
                                          path:
                                            type: string
                                        required:
                                        - path
                                        type: object
                                    type: object
                                  type: array
                              type: object
                            quobyte:
                              properties:
                                group:
                                  type: string
                                readOnly:
                                  type: boolean
                                registry:
                                  type: string
                                tenant:
                                  type: string
                                user:
                                  type: string
                                volume:
                                  type: string
                              required:
                              - registry
                              - volume
                              type: object
                            rbd:
                              properties:
                                fsType:
                                  type: string
                                image:
                                  type: string
                                keyring:
                                  type: string
                                monitors:
                                  items:
                                    type: string
                                  type: array
                                pool:
                                  type: string
                                readOnly:
                                  type: boolean
                                secretRef:
                                  properties:
                                    name:
                                      type: string
                                  required:
                                  - name
                                  type: object
                                user:
                                  type: string
                              required:
                              - image
                              - monitors
                              type: object
                            scaleIO:
                              properties:
                                fsType:
                                  type: string
                                gateway:
                                  type: string
                                protectionDomain:
                                  type: string
                                readOnly:
                                  type: boolean
                                secretRef:
                                  properties:
                                    name:
                                      type: string
                                  required:
                                  - name
                                  type: object
                                sslEnabled:
                                  type: boolean
                                storageMode:
                                  type: string
                                storagePool:
                                  type: string
                                system:
                                  type: string
                                volumeName:
                                  type: string
                              required:
                              - gateway
                              - secretRef
                              - system
                              type: object
                            secret:
                              properties:
                                defaultMode:
                                  format: int32
                                  type: integer
                                items:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      mode:
                                        format: int32
                                        type: integer
                                      path:
                                        type: string
                                    required:
                                    - key
                                    - path
                                    type: object
                                  type: array
                                optional:
                                  type: boolean
                                secretName:
                                  type: string
                              type: object
                            storageos:
                              properties:
                                fsType:
                                  type: string
                                readOnly:
                                  type: boolean
                                secretRef:
                                  properties:
                                    name:
                                      type: string
                                  required:
                                  - name
                                  type: object
                                volumeName:
                                  type: string
                                volumeNamespace:
                                  type: string
                              type: object
                            vsphereVolume:
                              properties:
                                fsType:
                                  type: string
                                storagePolicyID:
                                  type: string
                                storagePolicyName:
                                  type: string
                                volumePath:
                                  type: string
                              required:
                              - volumePath
                              type: object
                          required:
                          - name
                          type: object
                        type: array
                    required:
                    - containers
                    type: object
                type: object
              warm:
                description: Keeps Pods started, with `setup` done, for workspaces
                  whose `profile` is this one.
                nullable: true
                properties:
                  count:
                    description: On each of its shards.
                    format: uint16
                    maximum: 256
                    minimum: 0
                    type: integer
                  repository:
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                required:
                - count
                - repository
                type: object
              workspaceAccess:
                default: Mount
                description: |-
                  With Copy the sandbox runs on any node: the workspace is copied in, and the work is copied back.
                  A sandbox at Daytona always has a copy.
                enum:
                - Mount
                - Copy
                type: string
            type: object
            x-kubernetes-validations:
            - message: the provider Daytona and the daytona settings go together
              rule: (self.provider == 'Daytona') == has(self.daytona)
            - message: template and networkPolicy are for Pods, and would have no
                effect with another provider
              rule: self.provider == 'Pod' || !(has(self.template) || has(self.networkPolicy))
            - message: only a Pod that mounts its workspace can be warm
              rule: '!has(self.warm) || self.workspaceAccess == ''Mount'' && self.provider
                == ''Pod'''
          status:
            default:
              observedGeneration: -1
            description: The part of a status that every kind has.
            nullable: true
            properties:
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition
                        transitioned from one status to another. This should be when
                        the underlying condition changed.  If that is not known, then
                        using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating
                        details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation
                        that the condition was set based upon. For instance, if .metadata.generation
                        is currently 12, but the .status.conditions[x].observedGeneration
                        is 9, the condition is out of date with respect to the current
                        state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating
                        the reason for the condition's last transition. Producers
                        of specific condition types may define expected values and
                        meanings for this field, and whether the values are considered
                        a guaranteed API. The value should be a CamelCase string.
                        This field may not be empty.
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
              observedGeneration:
                default: -1
                description: The generation that this status describes; -1 until Coppice
                  has seen the object.
                format: int64
                type: integer
              warm:
                description: How many warm sandboxes are ready.
                format: uint32
                minimum: 0
                nullable: true
                type: integer
            type: object
        required:
        - spec
        title: SandboxProfile
        type: object
        x-kubernetes-validations:
        - message: the name must be at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: coppice/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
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
                description: Keeps an encrypted copy of every workspace, kept branch,
                  rescue and session, from which a lost volume is rebuilt.
                nullable: true
                properties:
                  keySecretRef:
                    description: A Secret whose `key` is 32 random bytes in base64.
                      During a rotation, `oldKeys` has the earlier ones.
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
                    description: '`s3://BUCKET/PREFIX`, `gs://BUCKET/PREFIX` or `az://CONTAINER/PREFIX`.
                      `file://` works in local mode only.'
                    maxLength: 512
                    type: string
                    x-kubernetes-validations:
                    - message: must be an s3://, gs://, az:// or file:/// URL
                      rule: self.matches(r'^((s3|gs|az)://[a-z0-9][a-z0-9._-]*(/|$)|file:///)[^?#\x00-\x1f\x7f]*$')
                required:
                - keySecretRef
                - url
                type: object
                x-kubernetes-validations:
                - message: this store needs a secretRef
                  rule: self.url.startsWith('file:') || has(self.secretRef)
              interval:
                default: 1m
                description: How often the mirror is refreshed when nothing asks for
                  it.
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
                    description: Sandboxes that must run beside their keeper get these
                      too.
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
                    description: Patterns, as in `.gitignore`, of the large files
                      to fetch. The others stay pointers. By default, all.
                    items:
                      maxLength: 255
                      pattern: ^[^,!#\x00-\x20][^,\x00-\x1f]*$
                      type: string
                    maxItems: 256
                    type: array
                type: object
              maxStaleness:
                default: 0s
                description: How old the mirror may be when a workspace is created
                  or a run starts. By default the remote is always asked.
                maxLength: 48
                pattern: ^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$
                type: string
              protectedBranches:
                description: Branches that are never adopted and never pushed to;
                  `*` matches anything. The default branch always is one.
                items:
                  maxLength: 255
                  minLength: 1
                  type: string
                maxItems: 256
                type: array
              proxySecretRef:
                description: A Secret with a proxy's `address`, and its `username`
                  and `password` if it needs them.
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
                description: Deletes rescues, and the work in them, this long after
                  they were made. By default they stay.
                maxLength: 48
                nullable: true
                pattern: ^([0-9]{1,5}(\.[0-9]{1,3})?(ms|s|m|h)){1,4}$
                type: string
              secretRef:
                description: 'A Secret with the keys of a Flux GitRepository''s: basic,
                  bearer, SSH, TLS or GitHub App.'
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
                description: How many keepers, each with its own volume, share the
                  workspaces. May only grow.
                format: uint16
                maximum: 256
                minimum: 1
                type: integer
                x-kubernetes-validations:
                - message: shards may only grow
                  rule: self >= oldSelf
              sparse:
                description: Checks out only these directories, and the files beside
                  them and above them. A workspace may have its own.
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
                    description: With ReadWriteOnce a shard's sandboxes run on its
                      keeper's node; with ReadWriteMany, anywhere.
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
                      rule: '!quantity(self).isLessThan(quantity(oldSelf))'
                  storageClassName:
                    maxLength: 253
                    nullable: true
                    type: string
                type: object
                x-kubernetes-validations:
                - message: storageClassName is immutable; create a new object instead
                  rule: '(has(self.storageClassName) ? has(oldSelf.storageClassName)
                    && self.storageClassName == oldSelf.storageClassName : !has(oldSelf.storageClassName))'
                - message: accessMode is immutable; create a new object instead
                  rule: '(has(self.accessMode) ? has(oldSelf.accessMode) && self.accessMode
                    == oldSelf.accessMode : !has(oldSelf.accessMode))'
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
                description: 'The remote: https, http, ssh or scp-style. `file://`
                  works in local mode only.'
                maxLength: 2048
                type: string
                x-kubernetes-validations:
                - message: must be an https://, http://, ssh://, file:/// or user@host:path
                    URL
                  rule: self.matches(r'^((https?|ssh)://[^-/\s]|file:///|([\w.][\w.-]*@)?\w[\w.-]*:(/?[^-:/\s]))[^\x00-\x1f\x7f]*$')
                - message: must not contain a password
                  rule: '!self.matches(''^[a-z]+://[^/@]*:[^/]*@'')'
              warm:
                default: 4
                description: How many worktrees each shard keeps checked out ahead,
                  at the default branch's tip.
                format: uint16
                maximum: 256
                minimum: 0
                type: integer
            required:
            - url
            type: object
            x-kubernetes-validations:
            - message: a proxy needs an https:// or http:// URL
              rule: '!has(self.proxySecretRef) || self.url.startsWith(''http'')'
          status:
            default:
              observedGeneration: -1
            description: The part of a status that every kind has.
            nullable: true
            properties:
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition
                        transitioned from one status to another. This should be when
                        the underlying condition changed.  If that is not known, then
                        using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating
                        details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation
                        that the condition was set based upon. For instance, if .metadata.generation
                        is currently 12, but the .status.conditions[x].observedGeneration
                        is 9, the condition is out of date with respect to the current
                        state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating
                        the reason for the condition's last transition. Producers
                        of specific condition types may define expected values and
                        meanings for this field, and whether the values are considered
                        a guaranteed API. The value should be a CamelCase string.
                        This field may not be empty.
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
                description: How full the fullest shard's volume is. It is brought
                  up to date in steps of five.
                format: uint8
                maximum: 255
                minimum: 0
                nullable: true
                type: integer
              observedGeneration:
                default: -1
                description: The generation that this status describes; -1 until Coppice
                  has seen the object.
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

---
# Source: coppice/templates/keeper-rbac.yaml
# The operator binds this for each repository, in that repository's namespace. A keeper cannot create Pods.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: coppice-keeper
  labels:
    app.kubernetes.io/name: coppice
    app.kubernetes.io/instance: "coppice"
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: [coppice.dev], resources: [workspacerepositories, sandboxprofiles], verbs: [list, watch]}
  - {apiGroups: [coppice.dev], resources: [sandboxintents], verbs: [get, list, watch]}
  - {apiGroups: [coppice.dev], resources: [executionworkspaces], verbs: [get, list, watch, patch, delete]}
  - {apiGroups: [coppice.dev], resources: [agentsessions], verbs: [get, list, watch, patch]}
  - {apiGroups: [coppice.dev], resources: [executionworkspaces/status, agentsessions/status], verbs: [update]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch, create, update, delete]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}

---
# Source: coppice/templates/operator-rbac.yaml
# In every watched namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: coppice
  labels:
    app.kubernetes.io/name: coppice
    app.kubernetes.io/instance: "coppice"
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [coppice.dev]
    resources: [workspacerepositories, executionworkspaces, agentsessions]
    verbs: [get, list, watch, patch]
  - {apiGroups: [coppice.dev], resources: [sandboxintents], verbs: [get, list, watch, patch, delete]}
  - {apiGroups: [coppice.dev], resources: [sandboxprofiles], verbs: [get, list, watch]}
  - apiGroups: [coppice.dev]
    resources:
      [workspacerepositories/status, executionworkspaces/status, sandboxintents/status, sandboxprofiles/status, agentsessions/status]
    verbs: [update, patch]
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, patch, delete, deletecollection]}
  # To carry a copy between a keeper and a sandbox. A WebSocket is opened with `get`.
  - {apiGroups: [""], resources: [pods/exec, pods/portforward], verbs: [get, create]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, create, patch, delete]}
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [get, create, patch, deletecollection]}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [get, create, patch, deletecollection]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [get, create, patch, delete, deletecollection]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: [get, create, patch, deletecollection]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [coppice-keeper], verbs: [bind]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch, delete]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
---
# Source: coppice/templates/operator-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: coppice-cluster
  labels:
    app.kubernetes.io/name: coppice
    app.kubernetes.io/instance: "coppice"
    app.kubernetes.io/version: "0.1.0"
rules:
  # To prove that a process is gone, and to see that a namespace is being deleted.
  - {apiGroups: [""], resources: [nodes, namespaces], verbs: [get]}
  # To set a keeper's volume to Retain.
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, patch]}
---
# Source: coppice/templates/user-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: coppice-view
  labels:
    app.kubernetes.io/name: coppice
    app.kubernetes.io/instance: "coppice"
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [coppice.dev]
    resources: [workspacerepositories, executionworkspaces, sandboxintents, sandboxprofiles, agentsessions]
    verbs: [get, list, watch]
---
# Source: coppice/templates/user-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: coppice-edit
  labels:
    app.kubernetes.io/name: coppice
    app.kubernetes.io/instance: "coppice"
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [coppice.dev]
    resources: [workspacerepositories, executionworkspaces, sandboxintents, sandboxprofiles, agentsessions]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
# Source: coppice/templates/user-rbac.yaml
# For whoever runs tasks, and should reach no Secret that a profile does not grant.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: coppice-user
  labels:
    app.kubernetes.io/name: coppice
    app.kubernetes.io/instance: "coppice"
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: [coppice.dev], resources: [workspacerepositories, sandboxprofiles], verbs: [get, list, watch]}
  - apiGroups: [coppice.dev]
    resources: [executionworkspaces, sandboxintents, agentsessions]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - {apiGroups: [""], resources: [pods, events], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}

---
# Source: coppice/templates/operator-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: coppice
  labels:
    app.kubernetes.io/name: coppice
    app.kubernetes.io/instance: "coppice"
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: coppice}
subjects:
  - {kind: ServiceAccount, name: coppice, namespace: "coppice-system"}
---
# Source: coppice/templates/operator-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: coppice-cluster
  labels:
    app.kubernetes.io/name: coppice
    app.kubernetes.io/instance: "coppice"
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: coppice-cluster}
subjects:
  - {kind: ServiceAccount, name: coppice, namespace: "coppice-system"}
---
# Source: coppice/templates/operator-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: coppice-leader
  namespace: "coppice-system"
  labels:
    app.kubernetes.io/name: coppice
    app.kubernetes.io/instance: "coppice"
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [coppice-leader], verbs: [get, update]}
  # To prove that an earlier leader is gone.
  - {apiGroups: [""], resources: [pods], verbs: [get]}
---
# Source: coppice/templates/operator-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: coppice-leader
  namespace: "coppice-system"
  labels:
    app.kubernetes.io/name: coppice
    app.kubernetes.io/instance: "coppice"
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: coppice-leader}
subjects:
  - {kind: ServiceAccount, name: coppice, namespace: "coppice-system"}

---
# Source: coppice/templates/operator.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: coppice
  namespace: "coppice-system"
  labels:
    app.kubernetes.io/name: coppice
    app.kubernetes.io/instance: "coppice"
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: coppice
      app.kubernetes.io/instance: "coppice"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: coppice
        app.kubernetes.io/instance: "coppice"
        app.kubernetes.io/version: "0.1.0"
    spec:
      serviceAccountName: coppice
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: coppice
              app.kubernetes.io/instance: "coppice"
      containers:
        - name: operator
          image: "coppice:0.1.0"
          resources: {"limits":{"memory":"512Mi"},"requests":{"cpu":"50m","memory":"64Mi"}}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          args:
            - operator
            - --installation=coppice
            - --image=coppice:0.1.0
            - --keeper-role=coppice-keeper
          env:
            - {name: RUST_LOG, value: "warn,coppice=info"}
            - {name: COPPICE_LOG_FORMAT, value: json}
            # With these, a successor can prove that this process is gone.
            - {name: COPPICE_POD_CONTAINER, value: operator}
            - {name: COPPICE_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: COPPICE_POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: COPPICE_POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
            - {name: COPPICE_POD_NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          ports:
            - {name: metrics, containerPort: 8081, protocol: TCP}
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 5
