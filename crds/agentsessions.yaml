---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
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
                description: Where a Pod has the state. `$COPPICE_SESSION` names the place in every sandbox.
                maxLength: 255
                type: string
                x-kubernetes-validations:
                - message: >-
                    must be a plain absolute path, outside /workspace; within /coppice, only below
                    /coppice/home
                  rule: >-
                    self.matches(r'^(/\.?[\w@+-][\w.@+-]*)+$') && (self == '/coppice/session' ||
                    self.startsWith('/coppice/home/') ||
                    !self.matches('^/(workspace|coppice|baseline|proc|sys|dev)(/|$)'))
              protocolLease:
                description: The logical lease, which stays the same from sandbox to sandbox.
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
              rule: "(has(self.workspace) ? has(oldSelf.workspace) && self.workspace == oldSelf.workspace : !has(oldSelf.workspace))"
            - message: agent is immutable; create a new object instead
              rule: "(has(self.agent) ? has(oldSelf.agent) && self.agent == oldSelf.agent : !has(oldSelf.agent))"
            - message: runner is immutable; create a new object instead
              rule: "(has(self.runner) ? has(oldSelf.runner) && self.runner == oldSelf.runner : !has(oldSelf.runner))"
            - message: protocolLease is immutable; create a new object instead
              rule: "(has(self.protocolLease) ? has(oldSelf.protocolLease) && self.protocolLease == oldSelf.protocolLease : !has(oldSelf.protocolLease))"
            - message: providerDigest is immutable; create a new object instead
              rule: "(has(self.providerDigest) ? has(oldSelf.providerDigest) && self.providerDigest == oldSelf.providerDigest : !has(oldSelf.providerDigest))"
            - message: path is immutable; create a new object instead
              rule: "(has(self.path) ? has(oldSelf.path) && self.path == oldSelf.path : !has(oldSelf.path))"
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
                    description: The physical sandbox that wrote the state. It is recorded, and never compared.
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
              observedGeneration:
                default: -1
                description: The generation that this status describes; -1 until Coppice has seen the object.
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
