{{- if .Values.uninstallHook }}
{{- $name := printf "%s-uninstall" (include "coppice.name" .) }}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  annotations: {{ toJson $hook }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  annotations: {{ toJson $hook }}
rules:
  - {apiGroups: [coppice.dev], resources: [workspacerepositories, executionworkspaces, sandboxintents], verbs: [list, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, patch]}
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [deletecollection]}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [list, deletecollection]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: [deletecollection]}
{{- include "coppice.bindings" (list . $name $hook) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  annotations: {{ toJson (merge (dict "helm.sh/hook-weight" "1") $hook) }}
spec:
  backoffLimit: 3
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: {{ $name }}
      {{- include "coppice.pod" . | nindent 6 }}
      containers:
        - {{ include "coppice.container" (list . "uninstall") | indent 10 | trim }}
{{- end }}
