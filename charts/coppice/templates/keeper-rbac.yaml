# The operator binds this for each repository, in that repository's namespace. A keeper cannot create Pods.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "coppice.name" . }}-keeper
  labels: {{- include "coppice.labels" . | nindent 4 }}
rules:
  - {apiGroups: [coppice.dev], resources: [workspacerepositories, sandboxprofiles], verbs: [list, watch]}
  - {apiGroups: [coppice.dev], resources: [sandboxintents], verbs: [get, list, watch]}
  - {apiGroups: [coppice.dev], resources: [executionworkspaces], verbs: [get, list, watch, patch, delete]}
  - {apiGroups: [coppice.dev], resources: [agentsessions], verbs: [get, list, watch, patch]}
  - {apiGroups: [coppice.dev], resources: [executionworkspaces/status, agentsessions/status], verbs: [update]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch, create, update, delete]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
