# Set repoURL to your copy of this repository, and image.repository to where you pushed the image.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: coppice
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/coppice
    targetRevision: main
    path: charts/coppice
    helm:
      valuesObject:
        image:
          repository: registry.example.com/coppice
  destination:
    server: https://kubernetes.default.svc
    namespace: coppice-system
  syncPolicy:
    automated: {}
    syncOptions: [CreateNamespace=true, ServerSideApply=true]
