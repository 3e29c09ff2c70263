# promtool test rules deploy/prometheus/rules.test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: a crash, a step back to the last commit and a failover raise nothing
    interval: 1m
    input_series:
      - {series: 'up{job="stream-nb", instance="a"}', values: 1x9 0 1x9 0x60}
      - {series: 'up{job="stream-nb", instance="b"}', values: 1x80}
      - {series: 'process_start_time_seconds{job="stream-nb", instance="a"}', values: 0x9 stale 650x9 stale}
      - {series: 'stream_nb_shards_configured{job="stream-nb", instance="b"}', values: 1x80}
      - {series: 'stream_nb_shards_active{job="stream-nb", instance="a"}', values: 1x9 stale 1x9 stale}
      - {series: 'stream_nb_shards_active{job="stream-nb", instance="b"}', values: 0x21 1x58}
      - {series: 'stream_nb_events_total{job="stream-nb", instance="a", shard="0"}', values: 9000+10x9 stale 9085+10x9 stale}
      - {series: 'stream_nb_events_total{job="stream-nb", instance="b", shard="0"}', values: _x22 9170+10x58}
      - {series: 'stream_nb_labels_total{job="stream-nb", instance="a", shard="0", learner="risk"}', values: 9000+10x9 stale 9085+10x9 stale}
      - {series: 'stream_nb_labels_total{job="stream-nb", instance="b", shard="0", learner="risk"}', values: _x22 9170+10x58}
      - {series: 'stream_nb_dead_letters_total{job="stream-nb", instance="a", shard="0", reason="field"}', values: 50x9 stale 49 50x8 stale}
      - {series: 'stream_nb_dead_letters_total{job="stream-nb", instance="b", shard="0", reason="field"}', values: _x22 50x58}
      - {series: 'stream_nb_rule_alerts_total{job="stream-nb", instance="a", shard="0", learner="baskets", kind="appeared"}', values: 7x9 stale 6 7x8 stale}
      - {series: 'stream_nb_rule_alerts_total{job="stream-nb", instance="b", shard="0", learner="baskets", kind="appeared"}', values: _x22 7x58}
      - {series: 'stream_nb_error_alerts_total{job="stream-nb", instance="a", shard="0", learner="risk"}', values: 3x9 stale 2 3x8 stale}
      - {series: 'stream_nb_error_alerts_total{job="stream-nb", instance="b", shard="0", learner="risk"}', values: _x22 3x58}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[80m])', eval_time: 80m, exp_samples: []}

  - name: a rule changes on the worker that took over
    interval: 1m
    input_series:
      - {series: 'stream_nb_events_total{job="stream-nb", instance="b:8000", shard="0"}', values: _x11 100x20}
      - {series: 'stream_nb_rule_alerts_total{job="stream-nb", instance="a:8000", shard="0", learner="baskets", kind="weakened"}', values: 7x9 stale}
      - {series: 'stream_nb_rule_alerts_total{job="stream-nb", instance="b:8000", shard="0", learner="baskets", kind="weakened"}', values: _x11 8x20}
      - {series: 'stream_nb_rule_alerts_total{job="stream-nb", instance="b:8000", shard="0", learner="baskets", kind="cut"}', values: _x11 0+1x20}
    alert_rule_test:
      - {alertname: StreamNbRuleChange, eval_time: 10m}
      - alertname: StreamNbRuleChange
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, job: stream-nb, shard: "0", learner: baskets, kind: weakened}
            exp_annotations:
              summary: A rule of baskets weakened
              description: >-
                To see which rule, with its figures before and after, open the alerts on the live page or run
                `stream-nb tail CONFIG alerts`.
              page: http://b:8000/?shard=0#alerts
      - {alertname: StreamNbRuleChange, eval_time: 17m}

  - name: one of two shards loses its worker, and then every target goes
    interval: 1m
    input_series:
      - {series: 'up{job="stream-nb", instance="a"}', values: 1x20 stale}
      - {series: 'stream_nb_shards_configured{job="stream-nb", instance="a"}', values: 2x20 stale}
      - {series: 'stream_nb_shards_active{job="stream-nb", instance="a"}', values: 2x9 1x10 stale}
    promql_expr_test:
      - {expr: &no-worker 'count(ALERTS{alertname="StreamNbNoActiveWorker", alertstate="firing"})', eval_time: 12m}
      - {expr: *no-worker, eval_time: 13m, exp_samples: &one [{labels: "{}", value: 1}]}
      - {expr: *no-worker, eval_time: 120m, exp_samples: *one}

  - name: input waits without a commit, a health check fails, and an idle stream is fine
    interval: 1m
    input_series:
      - {series: 'stream_nb_lag_records{job="stream-nb-stuck", shard="0", partition="0"}', values: 5x10}
      - {series: 'stream_nb_last_commit_timestamp_seconds{job="stream-nb-stuck", shard="0"}', values: 0x10}
      - {series: 'stream_nb_healthy{job="stream-nb-ill"}', values: 1 0x9}
      - {series: 'stream_nb_lag_records{job="stream-nb-idle", shard="0", partition="0"}', values: 0x10}
      - {series: 'stream_nb_last_commit_timestamp_seconds{job="stream-nb-idle", shard="0"}', values: 0x10}
      - {series: 'stream_nb_lag_records{job="stream-nb-busy", shard="0", partition="0"}', values: 5x10}
      - {series: 'stream_nb_last_commit_timestamp_seconds{job="stream-nb-busy", shard="0"}', values: 0+60x10}
    promql_expr_test:
      - expr: 'count by (job) (ALERTS{alertname="StreamNbStalled", alertstate="firing"})'
        eval_time: 6m
        exp_samples: [{labels: '{job="stream-nb-stuck"}', value: 1}, {labels: '{job="stream-nb-ill"}', value: 1}]

  - name: the same lag is much for a slow shard and little for a fast one
    interval: 1m
    input_series:
      - {series: 'stream_nb_lag_records{job="stream-nb", shard="0", partition="0"}', values: 3000x20}
      - {series: 'stream_nb_lag_records{job="stream-nb", shard="0", partition="2"}', values: 3000x20}
      - {series: 'stream_nb_events_total{job="stream-nb", shard="0"}', values: 0+5000x20}
      - {series: 'stream_nb_lag_records{job="stream-nb", shard="1", partition="1"}', values: 6000x20}
      - {series: 'stream_nb_events_total{job="stream-nb", shard="1"}', values: 0+60000x20}
    promql_expr_test:
      - {expr: &lagging 'count by (shard) (ALERTS{alertname="StreamNbLagging", alertstate="firing"})', eval_time: 9m}
      - {expr: *lagging, eval_time: 15m, exp_samples: [{labels: '{shard="0"}', value: 1}]}

  - name: an output is too large, also before the first scrape, and old state stays
    interval: 1m
    input_series:
      - {series: 'stream_nb_oversized_outputs_total{job="stream-nb", output="predictions"}', values: 0x29 1x30}
      - {series: 'stream_nb_oversized_outputs_total{job="stream-nb", output="rules"}', values: _x30 2x30}
      - {series: 'stream_nb_oversized_outputs_total{job="stream-nb", output="alerts"}', values: 0x60}
      - {series: 'stream_nb_trim_failures_total{job="stream-nb"}', values: 0x9 1x29 4x20}
    promql_expr_test:
      - expr: &too-large 'count(ALERTS{alertname="StreamNbOutputTooLarge", alertstate="firing"})'
        eval_time: 32m
        exp_samples: [{labels: "{}", value: 2}]
      - {expr: *too-large, eval_time: 45m}
      - {expr: &untrimmed 'count(ALERTS{alertname="StreamNbStateNotTrimmed", alertstate="firing"})', eval_time: 30m}
      - {expr: *untrimmed, eval_time: 45m, exp_samples: *one}

  - name: drift in two fields is one alert, a failover does not end it, and a pause is told after a day
    interval: 1m
    input_series:
      - {series: 'stream_nb_input_drift{job="stream-nb", shard="0", field="amount"}', values: _x10 1x10 _ _ 1x10 stale}
      - {series: 'stream_nb_input_drift{job="stream-nb", shard="1", field="fee"}', values: _x10 1x5 stale}
      - {series: 'stream_nb_action_shift{job="stream-nb", learner="risk"}', values: 0x9 1x10 0x60}
      - {series: 'stream_nb_learning_paused{job="stream-nb", learner="risk"}', values: 1x1500}
    promql_expr_test:
      - {expr: &drift 'count(ALERTS{alertname="StreamNbInputDrift", alertstate="firing"})', eval_time: 9m}
      - {expr: *drift, eval_time: 12m, exp_samples: *one}
      - {expr: *drift, eval_time: 22m, exp_samples: *one}
      - {expr: *drift, eval_time: 45m}
      - {expr: &shift 'count(ALERTS{alertname="StreamNbActionShift", alertstate="firing"})', eval_time: 9m}
      - {expr: *shift, eval_time: 12m, exp_samples: *one}
      - {expr: &paused 'count(ALERTS{alertname="StreamNbLearningPaused", alertstate="firing"})', eval_time: 23h}
      - {expr: *paused, eval_time: 24h30m, exp_samples: *one}

  - name: new dead letters
    interval: 1m
    input_series:
      - {series: 'stream_nb_events_total{job="stream-nb", instance="a:8000", shard="0"}', values: 100x20}
      - {series: 'stream_nb_dead_letters_total{job="stream-nb", instance="a:8000", shard="0", reason="field"}', values: 40x9 43x10}
    alert_rule_test:
      - {alertname: StreamNbDeadLetters, eval_time: 9m}
      - alertname: StreamNbDeadLetters
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: stream-nb, shard: "0", reason: field}
            exp_annotations:
              summary: "Unusable records in the last 5 minutes: 3 (field)"
              description: See why on the live page, or with `stream-nb tail CONFIG dead-letters`.
              page: http://a:8000/?shard=0#dead-letters
      - {alertname: StreamNbDeadLetters, eval_time: 16m}

  - name: accuracy drops at once, slides slowly, or only dips
    interval: 1m
    input_series:
      - {series: 'stream_nb_error_alerts_total{job="stream-nb", shard="0", learner="sudden"}', values: 0x117 1x2}
      - {series: 'stream_nb_accuracy{job="stream-nb", shard="0", learner="slow"}', values: 0.95x59 0.95-0.004x60}
      - {series: 'stream_nb_accuracy{job="stream-nb", shard="0", learner="dip"}', values: 0.95x115 0.7x4}
    promql_expr_test:
      - expr: 'count by (learner) (ALERTS{alertname="StreamNbAccuracyDrop", alertstate="firing"})'
        eval_time: 120m
        exp_samples: [{labels: '{learner="sudden"}', value: 1}, {labels: '{learner="slow"}', value: 1}]

  - name: labels stop, also where silence is taken for a label, but not where events stop too
    interval: 1m
    input_series:
      - {series: 'stream_nb_events_total{job="stream-nb", shard="0"}', values: 0+100x80}
      - {series: 'stream_nb_labels_total{job="stream-nb", shard="0", learner="fed"}', values: 0+100x80}
      - {series: 'stream_nb_labels_total{job="stream-nb", shard="0", learner="starved"}', values: 0+100x9 900x70}
      - {series: 'stream_nb_labels_total{job="stream-nb", shard="0", learner="assuming"}', values: 0+100x80}
      - {series: 'stream_nb_late_labels_total{job="stream-nb", shard="0", learner="assuming", outcome="joined"}', values: 5x80}
      - {series: 'stream_nb_events_total{job="stream-nb-idle", shard="0"}', values: 100x80}
      - {series: 'stream_nb_labels_total{job="stream-nb-idle", shard="0", learner="idle"}', values: 100x80}
    promql_expr_test:
      - expr: 'count by (learner) (ALERTS{alertname="StreamNbNoLabels", alertstate="firing"})'
        eval_time: 75m
        exp_samples: [{labels: '{learner="starved"}', value: 1}, {labels: '{learner="assuming"}', value: 1}]

  - name: many labels expire or cannot be read, or only a few
    interval: 1m
    input_series:
      - {series: 'stream_nb_late_labels_total{job="stream-nb", shard="0", learner="slow", outcome="joined"}', values: 0+10x20}
      - {series: 'stream_nb_late_labels_total{job="stream-nb", shard="0", learner="slow", outcome="expired"}', values: 0+10x20}
      - {series: 'stream_nb_late_labels_total{job="stream-nb", shard="0", learner="fine", outcome="joined"}', values: 0+100x20}
      - {series: 'stream_nb_late_labels_total{job="stream-nb", shard="0", learner="fine", outcome="unknown"}', values: 0+10x20}
      - {series: 'stream_nb_labels_total{job="stream-nb", shard="0", learner="garbled"}', values: 50x20}
      - {series: 'stream_nb_refused_labels_total{job="stream-nb", shard="0", learner="garbled", reason="unusable"}', values: 0+5x20}
    alert_rule_test:
      - alertname: StreamNbLabelsLost
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: stream-nb, shard: "0", learner: slow, reason: expired}
            exp_annotations:
              summary: slow loses a large share of its labels (expired)
              description: They come after the wait. Check `labels.wait` and the producers' clocks.
          - exp_labels: {severity: warning, job: stream-nb, shard: "0", learner: garbled, reason: unusable}
            exp_annotations:
              summary: garbled loses a large share of its labels (unusable)
              description: They cannot be read. See the dead letters or the log.

  - name: many baskets are dropped, or only a few
    interval: 1m
    input_series:
      - {series: 'stream_nb_events_total{job="stream-nb", shard="0"}', values: 0+100x20}
      - {series: 'stream_nb_late_baskets_total{job="stream-nb", shard="0", learner="many", outcome="dropped"}', values: 0+50x20}
      - {series: 'stream_nb_late_baskets_total{job="stream-nb", shard="0", learner="few", outcome="dropped"}', values: 0+5x20}
    promql_expr_test:
      - expr: 'count by (learner) (ALERTS{alertname="StreamNbBasketsLost", alertstate="firing"})'
        eval_time: 20m
        exp_samples: [{labels: '{learner="many"}', value: 1}]

  - name: a process keeps restarting, or a shard keeps recovering
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="stream-nb", instance="looping"}', values: 0 0 100 100 220 220 340 340}
      - {series: 'process_start_time_seconds{job="stream-nb", instance="upgraded"}', values: 0 0 100x5}
      - {series: 'stream_nb_shard_failures_total{job="stream-nb", instance="failing"}', values: 0+2x7}
      - {series: 'stream_nb_worker_restarts_total{job="stream-nb", instance="crashing", worker="1"}', values: 0+1x7}
      - {series: 'stream_nb_worker_restarts_total{job="stream-nb", instance="once", worker="1"}', values: 0x3 1x3}
    promql_expr_test:
      - expr: 'count by (instance) (ALERTS{alertname="StreamNbRestartLoop", alertstate="firing"})'
        eval_time: 7m
        exp_samples:
          - {labels: '{instance="looping"}', value: 1}
          - {labels: '{instance="failing"}', value: 1}
          - {labels: '{instance="crashing"}', value: 1}

  - name: a plugin raises once, or again and again
    interval: 1m
    input_series:
      - {series: 'stream_nb_plugin_failures_total{job="stream-nb", shard="0", learner="once", step="learn"}', values: 0x11 1x4}
      - {series: 'stream_nb_plugin_failures_total{job="stream-nb", shard="0", learner="often", step="learn"}', values: 0+1x15}
    promql_expr_test:
      - expr: 'count by (learner) (ALERTS{alertname="StreamNbPluginFailing", alertstate="firing"})'
        eval_time: 15m
        exp_samples: [{labels: '{learner="often"}', value: 1}]

  - name: the input goes silent, and stays so; a slow stream takes longer, and a pause in it is nothing
    interval: 1m
    input_series:
      - {series: 'stream_nb_events_total{job="stream-nb-logs", shard="0"}', values: 0+600x300 180000x239 180600+600x20}
      - {series: 'stream_nb_incidents_open{job="stream-nb-logs", shard="0"}', values: 0x560}
      - {series: 'stream_nb_events_total{job="stream-nb-slow", shard="0"}', values: 0+1x100 100x59 101+1x139 240x260}
    promql_expr_test:
      - {expr: &silent 'count by (job, severity) (ALERTS{alertname="StreamNbNoEvents"})', eval_time: 160m}
      - {expr: *silent, eval_time: 304m}
      - {expr: *silent, eval_time: 307m, exp_samples: [&logs {labels: '{job="stream-nb-logs", severity="critical"}', value: 1}]}
      - {expr: *silent, eval_time: 530m, exp_samples: [*logs, &slow {labels: '{job="stream-nb-slow", severity="warning"}', value: 1}]}
      - {expr: *silent, eval_time: 545m, exp_samples: [*slow]}

  - name: an incident is one alert through an update and ten minutes without a worker, and another ends alone
    interval: 1m
    input_series:
      - {series: 'stream_nb_shard_listed{job="stream-nb", instance="a", shard="0"}', values: 1x9 stale}
      - {series: 'stream_nb_shard_listed{job="stream-nb", instance="b", shard="0"}', values: _x20 1x20}
      - {series: 'stream_nb_incident_opened_timestamp_seconds{job="stream-nb", instance="a", shard="0", incident="1", slice="zone=a", summary="bad"}', values: _ 60x3 stale}
      - {series: 'stream_nb_incident_opened_timestamp_seconds{job="stream-nb", instance="a", shard="0", incident="1", slice="node=7", summary="{{ worse }}"}', values: _x5 60x4 stale}
      - {series: 'stream_nb_incident_opened_timestamp_seconds{job="stream-nb", instance="b", shard="0", incident="1", slice="node=7", summary="{{ worse }}"}', values: _x20 60x9 stale}
      - {series: 'stream_nb_incident_opened_timestamp_seconds{job="stream-nb", instance="a", shard="0", incident="2", slice="build=2", summary="slow"}', values: _x3 180x3 stale}
    alert_rule_test:
      - alertname: StreamNbIncident
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: stream-nb, shard: "0", incident: "1"}
            exp_annotations: {summary: "{{ worse }}", slice: node=7, page: ""}
      - alertname: StreamNbIncident
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, job: stream-nb, shard: "0", incident: "1"}
            exp_annotations: {summary: "{{ worse }}", slice: node=7, page: "http://a/?shard=0&incident=1"}
    promql_expr_test:
      - expr: 'sum by (incident) (count_over_time(ALERTS{alertname="StreamNbIncident"}[40m]))'
        eval_time: 40m
        exp_samples: [{labels: '{incident="1"}', value: 29}, {labels: '{incident="2"}', value: 4}]

  - name: a wrong token hides the incidents
    interval: 1m
    input_series:
      - {series: 'stream_nb_incidents_open{job="stream-nb-closed", shard="0"}', values: 0x9}
      - {series: 'stream_nb_incidents_open{job="stream-nb", shard="0"}', values: 0x9}
      - {series: 'stream_nb_shard_listed{job="stream-nb", shard="0"}', values: 1x9}
    promql_expr_test:
      - expr: 'count by (job) (ALERTS{alertname="StreamNbIncidentsUnseen", alertstate="firing"})'
        eval_time: 5m
        exp_samples: [{labels: '{job="stream-nb-closed"}', value: 1}]

  - name: a rule change is named once, and neither an old one nor a failover is news
    interval: 1m
    input_series:
      - {series: 'stream_nb_shard_listed{job="stream-nb", instance="a", shard="0"}', values: _x30 1x19 stale}
      - {series: 'stream_nb_shard_listed{job="stream-nb", instance="b", shard="0"}', values: _x60 1x20}
      - {series: 'stream_nb_rule_alerts_total{job="stream-nb", shard="0", learner="baskets", kind="appeared"}', values: _x30 1x9 2x40}
      - {series: 'stream_nb_rule_change_timestamp_seconds{job="stream-nb", instance="a", shard="0", change="old"}', values: _x30 0x19 stale}
      - {series: 'stream_nb_rule_change_timestamp_seconds{job="stream-nb", instance="a", shard="0", learner="baskets", change="new", rule="tea -> milk", summary="It rose."}', values: _x40 0x9 stale}
      - {series: 'stream_nb_rule_change_timestamp_seconds{job="stream-nb", instance="b", shard="0", learner="baskets", change="new", rule="tea -> milk", summary="It rose."}', values: _x60 0x20}
    alert_rule_test:
      - alertname: StreamNbRuleChange
        eval_time: 41m
        exp_alerts:
          - exp_labels: {severity: warning, job: stream-nb, shard: "0", learner: baskets, change: new}
            exp_annotations: {summary: "baskets: It rose.", rule: tea -> milk, page: "http://a/?shard=0&"}
    promql_expr_test:
      - expr: 'sum by (change) (count_over_time(ALERTS{alertname="StreamNbRuleChange"}[80m]))'
        eval_time: 80m
        exp_samples: [{labels: '{change="new"}', value: 5}]
