apiVersion: coppice.dev/v1alpha1
kind: ExecutionWorkspace
metadata:
  name: fix-login
spec:
  repository: app
  task:
    id: APP-12
    title: Fix login
  branchTemplate: "{{task.id}}-{{slug}}"
