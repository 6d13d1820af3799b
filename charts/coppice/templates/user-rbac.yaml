{{- $name := include "coppice.name" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-view
  labels: {{- include "coppice.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: {{ .Values.rbac.aggregate | quote }}
rules:
  - apiGroups: [coppice.dev]
    resources: [workspacerepositories, executionworkspaces, sandboxintents, sandboxprofiles, agentsessions]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-edit
  labels: {{- include "coppice.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: {{ .Values.rbac.aggregate | quote }}
rules:
  - apiGroups: [coppice.dev]
    resources: [workspacerepositories, executionworkspaces, sandboxintents, sandboxprofiles, agentsessions]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
# For whoever runs tasks, and should reach no Secret that a profile does not grant.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-user
  labels: {{- include "coppice.labels" . | nindent 4 }}
rules:
  - {apiGroups: [coppice.dev], resources: [workspacerepositories, sandboxprofiles], verbs: [get, list, watch]}
  - apiGroups: [coppice.dev]
    resources: [executionworkspaces, sandboxintents, agentsessions]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - {apiGroups: [""], resources: [pods, events], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
