# Looks at a pull request's head without pushing anything.
apiVersion: coppice.dev/v1alpha1
kind: ExecutionWorkspace
metadata:
  name: review-7
spec:
  repository: app
  baseRef: refs/pull/7/head
---
apiVersion: coppice.dev/v1alpha1
kind: SandboxIntent
metadata:
  name: review-7
spec:
  workspace: review-7
  command: [git, diff, --stat, origin/HEAD...HEAD]
  ttlAfterFinished: 24h
