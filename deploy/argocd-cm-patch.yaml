# Teaches Argo CD the health of each kind:
#   kubectl -n argocd patch configmap argocd-cm --patch-file deploy/argocd-cm-patch.yaml
data:
  resource.customizations.health.valkey.io_ValkeyCluster: &by-conditions |
    local status = obj.status
    if status == nil or status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Waiting for the operator to see this spec"}
    end

    local conditions = {Ready = {}, TLSReady = {}, Progressing = {}, Degraded = {}}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local function because(health, condition)
      return {status = health, message = condition.message}
    end

    -- Every new Certificate passes through these, with nobody having to act.
    local issuing = {Issuing = true, RequestNotApproved = true}
    -- These can last for days, by the owner's choice.
    local held = {Paused = true, OutsideWindow = true}

    if status.state == "Hibernated" then
      return because("Suspended", conditions.Ready)
    elseif conditions.TLSReady.status == "False" then
      local isNew = issuing[conditions.TLSReady.reason]
      return because(isNew and "Progressing" or "Degraded", conditions.TLSReady)
    elseif conditions.Degraded.status == "True" then
      return because("Degraded", conditions.Degraded)
    elseif status.state == "Failed" then
      return because("Degraded", conditions.Ready)
    elseif conditions.Progressing.status == "True" then
      return because(held[conditions.Progressing.reason] and "Suspended" or "Progressing", conditions.Progressing)
    elseif conditions.Ready.status == "True" then
      return because("Healthy", conditions.Ready)
    end
    return because("Progressing", conditions.Ready)
  resource.customizations.health.valkey.io_Valkey: *by-conditions
  resource.customizations.health.valkey.io_ValkeyPool: *by-conditions
  resource.customizations.health.valkey.io_ValkeyBackup: |
    local status = obj.status or {}
    local finished = {Completed = "Healthy", Failed = "Degraded"}
    local phase = status.phase or "Pending"
    return {status = finished[phase] or "Progressing", message = status.message or "The backup is " .. phase .. "."}
  # A node has no conditions, and cannot tell a restart from a fault. The resource that it belongs to can.
  resource.customizations.health.valkey.io_ValkeyNode: |
    if obj.status ~= nil and obj.status.ready then
      return {status = "Healthy", message = "The node answers. Its role is " .. obj.status.role .. "."}
    end
    return {status = "Progressing", message = "The pod is not Ready, or its server does not answer."}
