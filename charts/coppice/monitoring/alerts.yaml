groups:
  - name: coppice
    rules:
      - alert: CoppiceHasNoLeader
        expr: absent(coppice_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No operator leads, so no run starts or finishes. Check the operator's Pods.
      - alert: CoppiceRepositoryNotReady
        expr: sum by (reason) (coppice_objects{kind="WorkspaceRepository", state!="Ready", reason!="Fetching"}) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: Repositories say {{ $labels.reason }}. Run `kubectl coppice doctor -A`.
      - alert: CoppiceWorkIsStuck
        expr: >-
          sum by (kind, reason) (
            coppice_objects{kind!="WorkspaceRepository", state="Stalled"}
            or coppice_objects{reason=~"CopyInFailed|CopyBackFailed|StorageFailed"}
          ) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} objects say {{ $labels.reason }}. Run `kubectl coppice status -A`."
      - alert: CoppiceVolumeNearlyFull
        expr: max by (repository) (coppice_disk_used_ratio) > 0.85
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A volume of {{ $labels.repository }} is nearly full. Delete rescues, or raise spec.storage.size.
      - alert: CoppiceBackupIsBehind
        expr: max by (repository) (coppice_backup_age_seconds) > 1800
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Work in {{ $labels.repository }} is not backed up. See its BackedUp condition.
      - alert: CoppiceProviderRefuses
        expr: sum(increase(coppice_retries_total[15m])) > 10
        labels: {severity: warning}
        annotations:
          summary: A provider keeps refusing sandboxes. Run `kubectl coppice status -A`.
