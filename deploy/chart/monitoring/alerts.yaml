# Prometheus rules. docs/failures.md says what to do about each alert.
groups:
  - name: berth-service
    rules:
      - alert: BerthServiceDown
        expr: absent(berth_ready == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of the Berth service is ready, or none is scraped.

      - alert: BerthReplicaNotReady
        expr: berth_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The Berth replica {{ $labels.instance }} has not synced with the API server.

      - alert: BerthCacheStale
        expr: max by (instance) (berth_cache_lag_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A watch of the Berth replica {{ $labels.instance }} is open but silent.

      - alert: BerthWrongRefusal
        expr: increase(berth_rebuilds_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: The Berth replica {{ $labels.instance }} refused a pod that fits, and rebuilt its cache.

      - alert: BerthPanics
        expr: increase(berth_panics_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: Calls to the Berth replica {{ $labels.instance }} failed on a bug.

      - alert: BerthPodsUnschedulable
        # Every replica counts the whole cluster.
        expr: max by (rule) (berth_pending_pods{rule!="none"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The rule {{ $labels.rule }} keeps pods pending. berth explain -A gives the causes.

  - name: berth-scheduler
    rules:
      - alert: BerthSchedulerDown
        expr: absent(leader_election_master_status == 1 and on (instance) berth_shim_connected)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No berth-scheduler leads, so the pods that name it stay pending.

      - alert: BerthSchedulerDisconnected
        expr: berth_shim_connected == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The berth-scheduler {{ $labels.instance }} has no stream to a Berth service.

      - alert: BerthStandbyDeciding
        expr: |
          sum by (reason) (rate(berth_shim_cycles_total{decider="standby", reason!~"shadow|not_modelled|deallocation|group_preemption|extender|third_party_plugins"}[10m]))
            > 0.05 * scalar(sum(rate(berth_shim_cycles_total[10m])))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: kube-scheduler's own plugins decide over 5% of cycles, for the reason {{ $labels.reason }}.

      - alert: BerthPodsWaiting
        expr: sum by (reason) (rate(berth_shim_cycles_total{decider="none", reason!="volume_turn"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Pods that need Berth's own rules wait for the service, for the reason {{ $labels.reason }}.

      - alert: BerthPodsWaitingForVolumes
        # A short wait for a turn is by design. It leaves the window before the alert can fire.
        expr: sum(rate(berth_shim_cycles_total{decider="none", reason="volume_turn"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Pods keep waiting for other pods' volumes of the same class to be bound. A provisioner may be stuck.

      - alert: BerthShadowDisagrees
        # The series begins with the first disagreement, which increase() alone would miss.
        expr: |
          increase(berth_shim_shadow_reviews_total{outcome="disagreed"}[1h]) > 0
            or (berth_shim_shadow_reviews_total{outcome="disagreed"} unless berth_shim_shadow_reviews_total offset 1h)
        labels: {severity: warning}
        annotations:
          summary: In shadow mode, the Berth service disagreed with the scheduler {{ $labels.instance }}.
