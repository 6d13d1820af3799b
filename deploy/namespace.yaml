apiVersion: v1
kind: Namespace
metadata:
  name: coppice-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
