groups:
  - name: mapmill
    rules:
      - alert: MapmillMasterDown
        expr: up{job="master"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The master does not answer. Jobs go on once it is back.

      - alert: MapmillWorkerLost
        expr: increase(mapmill_workers_lost_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A worker died or was cut off in the last five minutes. Its tasks were handed out again.

      - alert: MapmillQueueWithoutWorkers
        expr: mapmill_tasks{state="queued"} > 0 and ignoring (state) mapmill_workers == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Tasks are queued and no worker is connected.

      # The least number of failures keeps one job with a mistake in it from raising this.
      - alert: MapmillHighFailureRate
        expr: |
          sum by (instance) (increase(mapmill_attempts_total{outcome="failed"}[5m])) >= 20
          and
          sum by (instance) (rate(mapmill_attempts_total{outcome="failed"}[5m]))
            / sum by (instance) (rate(mapmill_attempts_total{outcome=~"succeeded|failed"}[5m])) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: More than one attempt in ten fails. `mapmill status JOB` gives the cause.

      - alert: MapmillStoreNearlyFull
        expr: mapmill_store_free_bytes / mapmill_store_size_bytes < 0.1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Less than a tenth of the store's disk is free. Jobs fail when it is full.
