# An agent fixes, the keeper pushes, and a second run opens the pull request. Only that run has the GitHub token.
# It needs agents/claude-code.yaml, and: kubectl create secret generic github --from-literal=GITHUB_TOKEN=...
apiVersion: coppice.dev/v1alpha1
kind: ExecutionWorkspace
metadata:
  name: app-12
spec:
  repository: app
  task: {id: APP-12, title: Fix login}
  branchTemplate: "{{task.id}}-{{slug}}"
  push: AfterRun
---
apiVersion: coppice.dev/v1alpha1
kind: AgentSession
metadata:
  name: app-12
spec:
  workspace: app-12
  runner: claude-code
---
apiVersion: coppice.dev/v1alpha1
kind: SandboxProfile
metadata:
  name: github
spec:
  template:
    spec:
      containers:
        - name: sandbox
          image: node:26
          envFrom:
            - secretRef: {name: github}
---
apiVersion: coppice.dev/v1alpha1
kind: SandboxIntent
metadata:
  name: app-12-1-fix
spec:
  workspace: app-12
  profile: claude-code
  session: app-12
  timeout: 1h
  command: [npx, -y, "@anthropic-ai/claude-code", --dangerously-skip-permissions, -p, "Fix the login test, and commit."]
---
# It runs after the first, and after the push. If nothing was pushed, GitHub refuses it.
apiVersion: coppice.dev/v1alpha1
kind: SandboxIntent
metadata:
  name: app-12-2-open-pr
  annotations:
    argocd.argoproj.io/sync-wave: "1" # Intents run oldest first, and Argo CD applies a wave in parallel.
spec:
  workspace: app-12
  profile: github
  command:
    - node
    - --input-type=module
    - --eval
    - |
      const reply = await fetch("https://api.github.com/repos/acme/app/pulls", {
        method: "POST",
        headers: {authorization: `Bearer ${process.env.GITHUB_TOKEN}`},
        body: JSON.stringify({title: "APP-12: Fix login", head: process.env.COPPICE_BRANCH, base: "main"}),
      });
      const answer = await reply.json();
      console.log(answer.html_url ?? answer);
      process.exit(reply.ok ? 0 : 1);
