# promtool test rules deploy/prometheus/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a master that restarts at once raises nothing, and one that stays away does
    interval: 1m
    input_series:
      - {series: 'up{job="master"}', values: 1 0 1 0 0}
      - {series: 'up{job="worker"}', values: 0x4}
    alert_rule_test:
      - {eval_time: 1m, alertname: MapmillMasterDown}
      - eval_time: 4m
        alertname: MapmillMasterDown
        exp_alerts:
          - exp_labels: {severity: critical, job: master}
            exp_annotations: {summary: The master does not answer. Jobs go on once it is back.}

  - name: a lost worker is reported for five minutes, and the counter's reset is no loss
    interval: 1m
    input_series:
      - {series: mapmill_workers_lost_total, values: 0 0 0 1x8 0x3}
    alert_rule_test:
      - {eval_time: 2m, alertname: MapmillWorkerLost}
      - eval_time: 3m
        alertname: MapmillWorkerLost
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A worker died or was cut off in the last five minutes. Its tasks were handed out again.
      - {eval_time: 9m, alertname: MapmillWorkerLost}
      - {eval_time: 13m, alertname: MapmillWorkerLost}

  - name: it takes both a queue and no workers
    interval: 1m
    input_series:
      - {series: 'mapmill_tasks{state="queued"}', values: 0 0 0 5 5 5 5 5}
      - {series: mapmill_workers, values: 0 0 0 2 2 2 0 0}
    alert_rule_test:
      - {eval_time: 2m, alertname: MapmillQueueWithoutWorkers}
      - {eval_time: 5m, alertname: MapmillQueueWithoutWorkers}
      - eval_time: 7m
        alertname: MapmillQueueWithoutWorkers
        exp_alerts:
          - exp_labels: {severity: critical, state: queued}
            exp_annotations: {summary: Tasks are queued and no worker is connected.}

  - name: failures must be both many and a large share
    interval: 1m
    input_series:
      - {series: 'mapmill_attempts_total{instance="ailing",outcome="failed"}', values: 0+20x15}
      - {series: 'mapmill_attempts_total{instance="ailing",outcome="succeeded"}', values: 0+80x15}
      - {series: 'mapmill_attempts_total{instance="busy",outcome="failed"}', values: 0+20x15}
      - {series: 'mapmill_attempts_total{instance="busy",outcome="succeeded"}', values: 0+900x15}
      - {series: 'mapmill_attempts_total{instance="idle",outcome="failed"}', values: 0+1x15}
      - {series: 'mapmill_attempts_total{instance="idle",outcome="succeeded"}', values: 0x15}
    alert_rule_test:
      - {eval_time: 3m, alertname: MapmillHighFailureRate}
      - eval_time: 12m
        alertname: MapmillHighFailureRate
        exp_alerts:
          - exp_labels: {severity: warning, instance: ailing}
            exp_annotations:
              summary: More than one attempt in ten fails. `mapmill status JOB` gives the cause.

  - name: the store is nearly full below a tenth
    interval: 1m
    input_series:
      - {series: mapmill_store_size_bytes, values: 1000x4}
      - {series: mapmill_store_free_bytes, values: 110 110 110 90 90}
    alert_rule_test:
      - {eval_time: 2m, alertname: MapmillStoreNearlyFull}
      - eval_time: 4m
        alertname: MapmillStoreNearlyFull
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Less than a tenth of the store's disk is free. Jobs fail when it is full.
