apiVersion: coppice.dev/v1alpha1
kind: WorkspaceRepository
metadata:
  name: app
spec:
  url: https://github.com/kubernetes/examples
