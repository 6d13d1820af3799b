{{- $name := include "coppice.name" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "coppice.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "coppice.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "coppice.labels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "coppice.pod" . | nindent 6 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "coppice.selector" . | nindent 14 }}
      containers:
        - {{ include "coppice.container" (list . "operator") | indent 10 | trim }}
            - --image={{ include "coppice.image" . }}
            - --keeper-role={{ $name }}-keeper
            {{- range .Values.imagePullSecrets }}
            - --image-pull-secret={{ . }}
            {{- end }}
          env:
            - {name: RUST_LOG, value: "warn,coppice={{ .Values.logLevel }}"}
            - {name: COPPICE_LOG_FORMAT, value: {{ .Values.logFormat }}}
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
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "coppice.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "coppice.selector" . | nindent 6 }}
{{- end }}
