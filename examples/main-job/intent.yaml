apiVersion: coppice.dev/v1alpha1
kind: SandboxIntent
metadata:
  name: fix-login-1
spec:
  workspace: fix-login
  timeout: 10m
  command:
    - sh
    - -ec
    - |
      echo "Written in a sandbox, on $COPPICE_BRANCH." > AGENT-NOTES.txt
      git add --force AGENT-NOTES.txt
      git commit --quiet --message "Add notes"
      git log --oneline --decorate --max-count 2
