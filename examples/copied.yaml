# Sandboxes that need not share their keeper's node: on any node, or at Daytona.
apiVersion: coppice.dev/v1alpha1
kind: SandboxProfile
metadata:
  name: anywhere
spec:
  workspaceAccess: Copy
---
# kubectl create secret generic daytona --from-literal=apiKey=...
# helm upgrade ... --set 'daytona.secretNames={daytona}'
apiVersion: coppice.dev/v1alpha1
kind: SandboxProfile
metadata:
  name: daytona
spec:
  provider: Daytona
  daytona:
    secretRef: {name: daytona}
    region: us
    image: agent
