# kubectl create secret generic openai --from-literal=CODEX_API_KEY=...
# kubectl coppice run fix-login --profile codex -- npx -y @openai/codex exec --sandbox danger-full-access 'Fix the login test'
apiVersion: coppice.dev/v1alpha1
kind: SandboxProfile
metadata:
  name: codex
spec:
  template:
    spec:
      containers:
        - name: sandbox
          image: node:26
          env:
            - {name: CODEX_HOME, value: $(COPPICE_SESSION)}
          envFrom:
            - secretRef: {name: openai}
          resources:
            requests: {cpu: 1, memory: 2Gi}
            limits: {memory: 4Gi}
