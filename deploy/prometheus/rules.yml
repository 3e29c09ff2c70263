# The counters of a shard are part of its state. They move to another worker with it, and after a crash they
# step back to the last commit. rate() and increase() would read that step as a reset, and the whole count as
# new, so these rules compare each shard's highest values instead.
groups:
  - name: stream-nb
    rules:
      - record: shard:stream_nb_events:growth5m
        expr: |
          max by (job, shard) (max_over_time(stream_nb_events_total[5m]))
          - (
            max by (job, shard) (max_over_time(stream_nb_events_total[5m] offset 5m))
            or min by (job, shard) (min_over_time(stream_nb_events_total[5m]))
          )
      - record: shard:stream_nb_dead_letters:growth5m
        expr: |
          max by (job, shard, reason) (max_over_time(stream_nb_dead_letters_total[5m]))
          - (
            max by (job, shard, reason) (max_over_time(stream_nb_dead_letters_total[5m] offset 5m))
            or min by (job, shard, reason) (min_over_time(stream_nb_dead_letters_total[5m]))
          )
      - record: shard:stream_nb_rule_alerts:growth5m
        expr: |
          max by (job, shard, learner, kind) (max_over_time(stream_nb_rule_alerts_total[5m]))
          - (
            max by (job, shard, learner, kind) (max_over_time(stream_nb_rule_alerts_total[5m] offset 5m))
            or min by (job, shard, learner, kind) (min_over_time(stream_nb_rule_alerts_total[5m]))
          )
      - record: shard:stream_nb_error_alerts:growth5m
        expr: |
          max by (job, shard, learner) (max_over_time(stream_nb_error_alerts_total[5m]))
          - (
            max by (job, shard, learner) (max_over_time(stream_nb_error_alerts_total[5m] offset 5m))
            or min by (job, shard, learner) (min_over_time(stream_nb_error_alerts_total[5m]))
          )
      - record: shard:stream_nb_plugin_failures:growth5m
        expr: |
          max by (job, shard, learner, step) (max_over_time(stream_nb_plugin_failures_total[5m]))
          - (
            max by (job, shard, learner, step) (max_over_time(stream_nb_plugin_failures_total[5m] offset 5m))
            or min by (job, shard, learner, step) (min_over_time(stream_nb_plugin_failures_total[5m]))
          )
      # With late labels, stream_nb_labels_total also grows by those that are only assumed.
      - record: shard:stream_nb_labels_received:total
        expr: |
          sum by (job, shard, learner) (max without (instance, pod) (stream_nb_late_labels_total))
          or max by (job, shard, learner) (stream_nb_labels_total)
      - record: shard:stream_nb_labels_lost:total
        expr: |
          max by (job, shard, learner, reason) (
            stream_nb_refused_labels_total
            or label_replace(stream_nb_late_labels_total{outcome=~"expired|unknown"}, "reason", "$1", "outcome", "(.*)")
          )
      - record: shard:stream_nb_labels_lost:growth1h
        expr: max_over_time(shard:stream_nb_labels_lost:total[1h]) - min_over_time(shard:stream_nb_labels_lost:total[1h])
      - record: shard:stream_nb_baskets_dropped:growth5m
        expr: |
          max by (job, shard, learner) (max_over_time(stream_nb_late_baskets_total{outcome="dropped"}[5m]))
          - min by (job, shard, learner) (min_over_time(stream_nb_late_baskets_total{outcome="dropped"}[5m]))

      - alert: StreamNbNoActiveWorker
        expr: |
          (
            group by (job) (up{job=~"stream-nb.*"})
            or group by (job) (max_over_time(stream_nb_shards_configured[1h]))
            or absent(up{job=~"stream-nb.*"})
          )
          unless sum by (job) (stream_nb_shards_active) >= max by (job) (stream_nb_shards_configured)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: At least one shard has no worker
          description: Its events are waiting in Kafka. A worker that stops itself logs the cause and the remedy.

      - alert: StreamNbStalled
        expr: |
          group by (job) (
            stream_nb_healthy == 0
            or stream_nb_lag_records > 0
              unless on (job, shard) time() - stream_nb_last_commit_timestamp_seconds < 120
          )
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: A worker has stopped making progress
          description: Input is waiting and nothing is committed, or /healthz fails. Read /healthz and the log.

      - alert: StreamNbRestartLoop
        expr: |
          group by (job, instance) (
            changes(process_start_time_seconds{job=~"stream-nb.*"}[15m]) >= 3
            or increase(stream_nb_worker_restarts_total[15m]) >= 3
            or increase(stream_nb_shard_failures_total[15m]) >= 10
          )
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} keeps starting again"
          description: In 15 minutes it restarted 3 times, or recovered from 10 Kafka errors. Read its log.

      - alert: StreamNbLagging
        expr: |
          max by (job, shard) (sum without (topic, partition) (stream_nb_lag_records)) > 1000
          > shard:stream_nb_events:growth5m / 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Shard {{ $labels.shard }} is {{ $value | humanize }} records behind
          description: That is over a minute of work. If it does not shrink, the shard needs more CPU or less input.

      - alert: StreamNbDeadLetters
        expr: shard:stream_nb_dead_letters:growth5m > 0
        labels: {severity: warning}
        annotations:
          summary: "Unusable records in the last 5 minutes: {{ $value | humanize }} ({{ $labels.reason }})"
          description: See why on the live page, or with `stream-nb tail CONFIG dead-letters`.
          page: >-
            {{ with printf "stream_nb_events_total{job=%q,shard=%q}" $labels.job $labels.shard | query -}}
            http://{{ . | first | label "instance" }}/?shard={{ $labels.shard }}#dead-letters
            {{- end }}

      - alert: StreamNbOutputTooLarge
        # The second half is for outputs that came before a worker's first scrape.
        expr: |
          group by (job, output) (
            increase(stream_nb_oversized_outputs_total[10m]) > 0
            or stream_nb_oversized_outputs_total > 0 unless stream_nb_oversized_outputs_total offset 10m
          )
        labels: {severity: warning}
        annotations:
          summary: Some {{ $labels.output }} were too large to publish
          description: Their starts are among the dead letters. Raise max.message.bytes on all of the service's topics.

      - alert: StreamNbStateNotTrimmed
        expr: sum by (job) (increase(stream_nb_trim_failures_total[6h])) >= 3
        labels: {severity: warning}
        annotations:
          summary: Old records of the state topic cannot be deleted
          description: The topic grows, and recoveries take longer. The log has the brokers' answer.

      - alert: StreamNbAccuracyDrop
        # The service's own test finds a sudden rise in error; the second half finds a slow slide.
        expr: |
          group by (job, shard, learner) (
            shard:stream_nb_error_alerts:growth5m > 0
            or max by (job, shard, learner) (max_over_time(stream_nb_accuracy[15m]))
              < avg by (job, shard, learner) (avg_over_time(stream_nb_accuracy[1d] offset 15m)) - 0.1
          )
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.learner }} is making more mistakes than it did"
          description: The stream or its labels have changed. The live page has the figures before and after.
          page: >-
            {{ with printf "stream_nb_events_total{job=%q,shard=%q}" $labels.job $labels.shard | query -}}
            http://{{ . | first | label "instance" }}/?shard={{ $labels.shard }}#models
            {{- end }}

      - alert: StreamNbInputDrift
        # Over a range, so that a failover does not resolve it. Shards and fields that change together are one alert.
        expr: group by (job) (max_over_time(stream_nb_input_drift[5m]) > 0)
        labels: {severity: warning}
        annotations:
          summary: A field of the events has suddenly changed
          description: Run `stream-nb tail CONFIG alerts` to see which and how, and check its producer.

      - alert: StreamNbActionShift
        expr: group by (job, learner) (max_over_time(stream_nb_action_shift[5m]) > 0)
        labels: {severity: critical}
        annotations:
          summary: "The actions of {{ $labels.learner }} have suddenly changed"
          description: Run `stream-nb tail CONFIG alerts` for the figures. If false labels are the cause, roll it back.

      - alert: StreamNbLearningPaused
        expr: group by (job, learner) (max_over_time(stream_nb_learning_paused[5m]) > 0)
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.learner }} has learned nothing for a day, since it is paused"
          description: Once its labels are sound, run `stream-nb model resume CONFIG`.

      - alert: StreamNbNoLabels
        expr: |
          max by (job, learner) (changes(shard:stream_nb_labels_received:total[30m])) == 0
          and on (job) max_over_time(shard:stream_nb_events:growth5m[30m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.learner }} gets events but no labels"
          description: Check the name of the label's field, and whatever writes the labels.

      - alert: StreamNbLabelsLost
        # Unusable labels are not among those received, so 1 lost to 3 received is a share of a quarter or more.
        expr: |
          shard:stream_nb_labels_lost:growth1h >= 10
          and 3 * shard:stream_nb_labels_lost:growth1h >= on (job, shard, learner) group_left
            max_over_time(shard:stream_nb_labels_received:total[1h]) - min_over_time(shard:stream_nb_labels_received:total[1h])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.learner }} loses a large share of its labels ({{ $labels.reason }})"
          description: >-
            {{ if eq $labels.reason "expired" }}They come after the wait. Check `labels.wait` and the producers' clocks.
            {{- else if eq $labels.reason "unknown" }}They match no event. Check both topics' ids and partitions. This is harmless if a `where` skips their events.
            {{- else if eq $labels.reason "unusable" }}They cannot be read. See the dead letters or the log.
            {{- else }}There are too many classes. Check that the label's field holds no free text.{{ end }}

      - alert: StreamNbBasketsLost
        expr: 4 * shard:stream_nb_baskets_dropped:growth5m > on (job, shard) group_left shard:stream_nb_events:growth5m
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.learner }} drops a large share of its baskets"
          description: They are older than the window. Check the producers' clocks and time zones, and `window`.

      - alert: StreamNbPluginFailing
        expr: sum by (job, learner) (shard:stream_nb_plugin_failures:growth5m) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The plugin of {{ $labels.learner }} keeps raising errors
          description: Those events get no prediction, or are not learned. The live page shows the last error.

      # Without /api/series, only the counts are known. The rule of this name below takes over where it is scraped.
      - alert: StreamNbRuleChange
        expr: |
          shard:stream_nb_rule_alerts:growth5m{kind!="cut"} > 0
          unless on (job, shard) last_over_time(stream_nb_shard_listed[6h])
        labels: {severity: warning}
        annotations:
          summary: A rule of {{ $labels.learner }} {{ $labels.kind }}
          description: >-
            To see which rule, with its figures before and after, open the alerts on the live page or run
            `stream-nb tail CONFIG alerts`.
          page: >-
            {{ with printf "stream_nb_events_total{job=%q,shard=%q}" $labels.job $labels.shard | query -}}
            http://{{ . | first | label "instance" }}/?shard={{ $labels.shard }}#alerts
            {{- end }}

      # A silence counts once 20 events were to be expected in it, and lasts until one comes.
      - record: job:stream_nb_events:growth5m
        expr: sum by (job) (shard:stream_nb_events:growth5m)
      - record: job:stream_nb_input:silent
        expr: |
          job:stream_nb_events:growth5m == 0 and on (job) (
            avg_over_time(job:stream_nb_events:growth5m[30m] offset 5m) >= 20
            or max_over_time(job:stream_nb_events:growth5m[3h]) == 0
              and avg_over_time(job:stream_nb_events:growth5m[1d] offset 3h) * 36 >= 20
            or last_over_time(job:stream_nb_input:silent[2m])
          )
      - alert: StreamNbNoEvents
        expr: job:stream_nb_input:silent and on (job) last_over_time(stream_nb_incidents_open[1h])
        labels: {severity: critical}
        annotations: &no-events
          summary: No events are arriving
          description: The input has gone silent, so no failure in it can be seen. Check whatever writes to it.
      - alert: StreamNbNoEvents
        expr: job:stream_nb_input:silent unless on (job) last_over_time(stream_nb_incidents_open[1h])
        labels: {severity: warning}
        annotations: *no-events

  # These read /api/series. An empty label is dropped, so text that may change is no part of an alert's identity.
  # Their links come from the same scrape, since /metrics may not have the shard yet.
  - name: stream-nb-series
    rules:
      # While nobody lists a shard, its incidents stay as they were last seen. The value is when that was.
      - record: shard:stream_nb_incident:seen
        expr: |
          time() * group by (job, shard, learner, incident, watch, slice, summary) (
            stream_nb_incident_opened_timestamp_seconds
          )
          or (shard:stream_nb_incident:seen > time() - 86400 unless on (job, shard) stream_nb_shard_listed)

      - alert: StreamNbIncident
        # The 20 seconds let a new worker catch up with what a crashed one had not committed.
        expr: topk by (job, incident) (1, max_over_time(shard:stream_nb_incident:seen[20s]))
        labels: {severity: critical, slice: "", summary: ""}
        annotations:
          summary: "{{ $labels.summary }}"
          slice: "{{ $labels.slice }}"
          page: >-
            {{ with printf "stream_nb_shard_listed{job=%q,shard=%q}" $labels.job $labels.shard | query -}}
            http://{{ . | first | label "instance" }}/?shard={{ $labels.shard }}&incident={{ urlquery $labels.incident }}
            {{- end }}

      - alert: StreamNbIncidentsUnseen
        expr: group by (job) (stream_nb_incidents_open unless on (job, shard) stream_nb_shard_listed)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Incidents cannot reach you
          description: Prometheus cannot read /api/series. Check that it scrapes that path, with the service's token.

      - alert: StreamNbRuleChange
        # A change is news for 5 minutes. Of those in the very first scrape, only the recent ones are.
        expr: |
          (
            max by (job, shard, learner, change, kind, rule, summary, view) (
              last_over_time(stream_nb_rule_change_timestamp_seconds[5m])
            ) > time() - 900
            or sum by (job, shard, learner, change, kind, rule, summary, view) (
              count_over_time(stream_nb_rule_change_timestamp_seconds[10m])
            ) < on (job, shard) group_left sum by (job, shard) (count_over_time(stream_nb_shard_listed[10m]))
          )
          unless on (job, change) last_over_time(stream_nb_rule_change_timestamp_seconds[6h] offset 5m)
        labels: {severity: warning, rule: "", summary: "", view: ""}
        annotations:
          summary: "{{ $labels.learner }}: {{ $labels.summary }}"
          rule: "{{ $labels.rule }}"
          page: >-
            {{ with printf "stream_nb_shard_listed{job=%q,shard=%q}" $labels.job $labels.shard | query -}}
            http://{{ . | first | label "instance" }}/?shard={{ $labels.shard }}&{{ $labels.view }}
            {{- end }}
