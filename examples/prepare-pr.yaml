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
---
# A pinned branch only fast-forwards, so the base is merged and not rebased onto.
apiVersion: coppice.dev/v1alpha1
kind: SandboxIntent
metadata:
  name: polish-login-1
spec:
  workspace: polish-login
  profile: claude-code
  timeout: 1h
  command:
    - npx
    - -y
    - "@anthropic-ai/claude-code"
    - --dangerously-skip-permissions
    - -p
    - Fetch and merge origin/HEAD, make the tests and the linter pass, and commit.
