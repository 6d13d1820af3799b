# kubectl create secret generic anthropic --from-literal=ANTHROPIC_API_KEY=...
apiVersion: coppice.dev/v1alpha1
kind: SandboxProfile
metadata:
  name: claude-code
spec:
  template:
    spec:
      containers:
        - name: sandbox
          # An image of your own, with the agent installed, spares each run the download.
          image: node:26
          env:
            # With a session, `--continue` then resumes the conversation in a new sandbox.
            - {name: CLAUDE_CONFIG_DIR, value: $(COPPICE_SESSION)}
          envFrom:
            - secretRef: {name: anthropic}
          resources:
            requests: {cpu: 1, memory: 2Gi}
            limits: {memory: 4Gi}
