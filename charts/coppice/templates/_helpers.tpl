{{- define "coppice.name" -}}
{{- ternary .Release.Name (printf "%s-coppice" .Release.Name) (contains "coppice" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{- define "coppice.image" -}}
{{- printf "%s:%s" .Values.image.repository (default .Chart.AppVersion .Values.image.tag) -}}
{{- end -}}

{{- define "coppice.selector" -}}
app.kubernetes.io/name: coppice
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "coppice.labels" -}}
{{ include "coppice.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end -}}

{{/* What the operator's Pod and the uninstall hook's have in common. */}}
{{- define "coppice.pod" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.imagePullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- with .Values.nodeSelector }}
nodeSelector: {{ toJson . }}
{{- end }}
{{- with .Values.tolerations }}
tolerations: {{ toJson . }}
{{- end }}
{{- with .Values.priorityClassName }}
priorityClassName: {{ . | quote }}
{{- end }}
{{- end -}}

{{/* Ends with the arguments, so that the caller can add more. Takes the context and the subcommand. */}}
{{- define "coppice.container" -}}
{{- $ := index . 0 -}}
name: {{ index . 1 }}
image: {{ include "coppice.image" $ | quote }}
resources: {{ toJson $.Values.resources }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
args:
  - {{ index . 1 }}
  - --installation={{ include "coppice.name" $ }}
  {{- range $.Values.watchNamespaces }}
  - --namespace={{ . }}
  {{- end }}
{{- end -}}

{{/* Binds a ClusterRole in every watched namespace. Takes the context, the name of role and account, and annotations. */}}
{{- define "coppice.bindings" -}}
{{- $ := index . 0 }}{{ $name := index . 1 }}{{ $annotations := index . 2 }}
{{- range default (list "") $.Values.watchNamespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not . }}Cluster{{ end }}RoleBinding
metadata:
  name: {{ $name }}
  {{- with . }}
  namespace: {{ . | quote }}
  {{- end }}
  labels: {{- include "coppice.labels" $ | nindent 4 }}
  {{- with $annotations }}
  annotations: {{ toJson . }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
{{- end -}}
