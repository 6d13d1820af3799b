{{- $name := include "coppice.name" . }}
{{- define "coppice.monitoring" }}
  name: {{ include "coppice.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "coppice.labels" . | nindent 4 }}
    {{- range $key, $value := .Values.monitoring.labels }}
    {{ $key | quote }}: {{ $value | quote }}
    {{- end }}
{{- end }}
{{- if .Values.monitoring.monitors }}
apiVersion: v1
kind: Service
metadata: {{- include "coppice.monitoring" . }}
spec:
  clusterIP: None
  selector: {{- include "coppice.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8081, targetPort: metrics, protocol: TCP}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "coppice.monitoring" . }}
spec:
  selector:
    matchLabels: {{- include "coppice.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
---
# Keepers are in their repositories' namespaces, and have no Service.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "coppice.monitoring" . }}
spec:
  namespaceSelector: {{ if .Values.watchNamespaces }}{matchNames: {{ toJson .Values.watchNamespaces }}}{{ else }}{any: true}{{ end }}
  selector:
    matchLabels:
      app.kubernetes.io/component: keeper
      coppice.dev/installation: {{ $name }}
  podMetricsEndpoints:
    - port: metrics
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "coppice.monitoring" . }}
spec: {{- .Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "coppice.monitoring" . }}
    grafana_dashboard: "1"
data:
  coppice.json: {{ .Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
