#!/usr/bin/env bash
# fan-out.sh TASKS [RUN-FLAGS] -- COMMAND...
# Gives each line of TASKS a workspace of the repository `app`, and runs COMMAND there with the line as its last argument.
#   examples/fan-out.sh fifty-tasks.txt --profile claude-code -- npx -y @anthropic-ai/claude-code --dangerously-skip-permissions -p
set -euo pipefail

tasks=$1 batch=task-$(date +%s) intents=()
shift
while IFS= read -r task || [[ $task ]]; do
  task=${task%$'\r'}
  [[ $task ]] || continue
  name=$batch-${#intents[@]}
  kubectl coppice create "$name" --repository app --push --no-wait
  intents+=("sbi/$(kubectl coppice run "$name" --detach "$@" "$task")")
done <"$tasks"

kubectl wait --for=condition=Finished --timeout=4h "${intents[@]}"
kubectl coppice status
