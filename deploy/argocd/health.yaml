# Teaches Argo CD to read Coppice's conditions:
#   kubectl -n argocd patch configmap argocd-cm --patch-file health.yaml
data:
  resource.customizations.health.coppice.dev_WorkspaceRepository: &health |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return { status = "Progressing", message = "Waiting for Coppice to see this generation" }
    end
    local health = { status = "Progressing" }
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Ready" then
        health.message = condition.reason .. ": " .. condition.message
      end
      if condition.status == "True" and condition.type == "Ready" then
        health.status = "Healthy"
      elseif condition.status == "True" and condition.type == "Stalled" then
        health.status = "Degraded"
      end
    end
    return health
  resource.customizations.health.coppice.dev_ExecutionWorkspace: *health
  resource.customizations.health.coppice.dev_SandboxIntent: *health
  resource.customizations.health.coppice.dev_SandboxProfile: *health
  resource.customizations.health.coppice.dev_AgentSession: *health
