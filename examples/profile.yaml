apiVersion: coppice.dev/v1alpha1
kind: SandboxProfile
metadata:
  name: node
spec:
  template:
    spec:
      containers:
        - name: sandbox
          image: node:26
          # Any intent that names this profile gets the Secret.
          envFrom:
            - secretRef:
                name: agent-credentials
          resources:
            requests: {cpu: 1, memory: 2Gi}
            limits: {memory: 4Gi}
  setup:
    command: [npm, ci]
    inputs: [package-lock.json]
---
apiVersion: coppice.dev/v1alpha1
kind: SandboxIntent
metadata:
  name: fix-login-tests
spec:
  workspace: fix-login
  profile: node
  command: [npm, test]
  timeout: 30m
