image:
  # Where you pushed the image. Keepers, and sandboxes that name no image, use it too.
  repository: coppice
  # By default, the chart's appVersion.
  tag: ""
# Names of Secrets. Each must exist in the release's namespace, and in every namespace that has a repository.
imagePullSecrets: []

# The namespaces to serve. Empty means all. With a list, the operator's rights are bound in those namespaces only.
watchNamespaces: []

# One replica leads; the others wait.
replicas: 2
logLevel: info
# Or text. Keepers log as the operator does.
logFormat: json
resources:
  requests:
    cpu: 50m
    memory: 64Mi
  limits:
    memory: 512Mi
nodeSelector: {}
tolerations: []
priorityClassName: ""
podAnnotations: {}

daytona:
  # The Secrets that profiles may name for Daytona. The operator may read those of these names, and no others.
  secretNames: []

monitoring:
  # A ServiceMonitor and a PodMonitor, and a PrometheusRule. They need the Prometheus Operator's CRDs.
  monitors: false
  alerts: false
  # A ConfigMap for Grafana's sidecar.
  dashboard: false
  # For your Prometheus's selectors.
  labels: {}

crds:
  # They are upgraded with the chart, and stay when it is uninstalled.
  install: true
rbac:
  # Adds Coppice's kinds to the built-in view and edit roles.
  aggregate: true
# After `helm uninstall`, remove the keepers and all finalizers. Claims always stay.
uninstallHook: true
