{{- $name := include "coppice.name" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "coppice.labels" . | nindent 4 }}
---
# In every watched namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "coppice.labels" . | nindent 4 }}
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
  {{- with .Values.daytona.secretNames }}
  - {apiGroups: [""], resources: [secrets], resourceNames: {{ toJson . }}, verbs: [get]}
  {{- end }}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, create, patch, delete]}
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [get, create, patch, deletecollection]}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [get, create, patch, deletecollection]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [get, create, patch, delete, deletecollection]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: [get, create, patch, deletecollection]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [{{ $name }}-keeper], verbs: [bind]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch, delete]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
{{- include "coppice.bindings" (list . $name dict) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-cluster
  labels: {{- include "coppice.labels" . | nindent 4 }}
rules:
  # To prove that a process is gone, and to see that a namespace is being deleted.
  - {apiGroups: [""], resources: [nodes, namespaces], verbs: [get]}
  # To set a keeper's volume to Retain.
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-cluster
  labels: {{- include "coppice.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-cluster}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-leader
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "coppice.labels" . | nindent 4 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ $name }}-leader], verbs: [get, update]}
  # To prove that an earlier leader is gone.
  - {apiGroups: [""], resources: [pods], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-leader
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "coppice.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-leader}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
