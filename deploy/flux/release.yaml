# Set url to your copy of this repository, and image.repository to where you pushed the image.
# Flux needs no health checks for Coppice's kinds: their conditions follow kstatus.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: coppice
  namespace: flux-system
spec:
  url: https://git.example.com/platform/coppice
  ref:
    branch: main
  interval: 1h
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: coppice
  namespace: flux-system
spec:
  interval: 1h
  releaseName: coppice
  targetNamespace: coppice-system
  install:
    createNamespace: true
  chart:
    spec:
      chart: charts/coppice
      sourceRef:
        kind: GitRepository
        name: coppice
  values:
    image:
      repository: registry.example.com/coppice
