# Prometheus rules for pods that are scraped as job="assay", with honor_labels. The chart puts its own job name in.
# docs/tasks/operate.md has the runbook of each alert.
groups:
- name: assay
  rules:
  # These two use absent(), so they need no series from assay and fire with every pod dead.
  - alert: AssayNoWorker
    expr: absent(assay_ready{job="assay", process="worker"} == 1)
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No assay worker is ready.
      description: Nothing is measured. Releases wait. Without the hold, canaries with only background analysis advance unjudged.
  - alert: AssayNoStarter
    expr: absent(assay_ready{job="assay", process="starter"} == 1)
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No assay starter is ready.
      description: New runs do not start. Releases wait. Without the hold, canaries with only background analysis advance unjudged.

  - alert: AssayTemporalUnreachable
    expr: max by (job) (assay_starter_temporal_up{job="assay"}) == 0
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No assay starter can reach Temporal.
      description: Runs wait, and go on when Temporal is back.

  - alert: AssayHoldsAllCanaries
    expr: max by (job) (assay_hold_heartbeat_fresh{job="assay"}) == 0
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No assay starter can renew the hold's heartbeat.
      description: Every canary with background analysis waits on its step. The log of a starter says why.

  - alert: AssayReleaseHeld
    expr: max by (job, namespace, name) (assay_rollout_held{job="assay"})
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: assay has held the Rollout {{ $labels.namespace }}/{{ $labels.name }} for 15 minutes.
      description: The Rollout's Event ReleaseHeld says what it waits for.

  - alert: AssayRunNotStarting
    expr: max by (job, namespace, name) (analysis_run_info{job="assay", phase=~"Pending|"})
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: AnalysisRun {{ $labels.namespace }}/{{ $labels.name }} has not started.
      description: It has had no status for five minutes. Its Events may say why.

  - alert: AssayWorkflowsStuck
    expr: max by (job) (assay_workflows_stuck{job="assay"}) > 0
    for: 3m
    labels: {severity: warning}
    annotations:
      summary: The workflow task of some runs keeps failing.
      description: Those runs measure nothing. A worker may be too old or lack a payload key; assay doctor names it.

  - alert: AssayMeasurementsLate
    expr: histogram_quantile(0.9, sum by (job, le) (rate(assay_measurement_lateness_seconds_bucket{job="assay"}[5m]))) > 5
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Measurements start late.
      description: One in ten starts over 5 s after it was due. The workers or Temporal are short of capacity.

  - alert: AssayProviderErrors
    expr: |
      sum by (job, provider) (rate(assay_measurements_total{job="assay", phase="Error"}[5m]))
        / sum by (job, provider) (rate(assay_measurements_total{job="assay"}[5m])) > 0.25
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: Over a quarter of {{ $labels.provider }} measurements end as Error.
      description: A run that passes its consecutiveErrorLimit aborts its Rollout, whatever the canary's health.

  # The second half catches a counter whose first sample is already above zero.
  - alert: AssayShadowDiffers
    expr: |
      sum by (job) (
        increase(assay_shadow_verdicts_total{job="assay", outcome="differed"}[1h]) > 0
        or assay_shadow_verdicts_total{job="assay", outcome="differed"} > 0
          unless assay_shadow_verdicts_total{job="assay", outcome="differed"} offset 1h
      )
    labels: {severity: info}
    annotations:
      summary: A shadow verdict differed from that of Argo Rollouts.
      description: The log of assay gives both explanations.
