# For `promtool test rules`: no alert fires while all is well, and each fires when it should.
rule_files: [../../charts/coppice/monitoring/alerts.yaml]
tests:
  - name: all is well
    interval: 1m
    input_series:
      - {series: coppice_leader, values: 1x60}
      - {series: 'coppice_objects{kind="WorkspaceRepository", state="Reconciling", reason="Fetching"}', values: 1x60}
      - {series: 'coppice_objects{kind="SandboxIntent", state="Reconciling", reason="WorkspaceBusy"}', values: 9x60}
      - {series: 'coppice_disk_used_ratio{repository="a/app"}', values: 0.8x60}
      - {series: 'coppice_backup_age_seconds{repository="a/app"}', values: 20x60}
      - {series: coppice_retries_total, values: 0+0.5x60}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 50m, exp_samples: []}
  - name: everything is wrong
    interval: 1m
    input_series:
      - {series: 'coppice_objects{kind="WorkspaceRepository", state="Stalled", reason="TokenRejected"}', values: 1x60}
      - {series: 'coppice_objects{kind="ExecutionWorkspace", state="Stalled", reason="SlotLost"}', values: 1x60}
      - {series: 'coppice_objects{kind="SandboxIntent", state="Reconciling", reason="CopyBackFailed"}', values: 1x60}
      - {series: 'coppice_disk_used_ratio{repository="a/app"}', values: 0.9x60}
      - {series: 'coppice_backup_age_seconds{repository="a/app"}', values: 0+60x60}
      - {series: coppice_retries_total, values: 0+1x60}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 4m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - {labels: '{alertname="CoppiceHasNoLeader"}', value: 1}
          - {labels: '{alertname="CoppiceRepositoryNotReady"}', value: 1}
          - {labels: '{alertname="CoppiceWorkIsStuck"}', value: 2}
          - {labels: '{alertname="CoppiceVolumeNearlyFull"}', value: 1}
          - {labels: '{alertname="CoppiceBackupIsBehind"}', value: 1}
          - {labels: '{alertname="CoppiceProviderRefuses"}', value: 1}
