# Carries on with a branch that is on the remote, or that a deleted workspace left, and pushes after each run.
apiVersion: coppice.dev/v1alpha1
kind: ExecutionWorkspace
metadata:
  name: polish-login
spec:
  repository: app
  existingBranch: feat/login
  push: AfterRun
  ttlAfterIdle: 168h
