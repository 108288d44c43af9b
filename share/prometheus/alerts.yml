groups:
  - name: oni
    rules:
      - alert: OniProcessDown
        expr: up{job=~"oni-producer|oni-sink"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} at {{ $labels.instance }} does not answer. See its log."

      - alert: OniSourceDown
        expr: oni_producer_source_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The producer cannot reach Informix.

      - alert: OniOutputDown
        expr: oni_producer_output_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The producer cannot publish to Kafka.

      - alert: OniCaptureSuspended
        expr: oni_producer_buffer_state{state="SUSPENDED"} == 1
        labels: {severity: critical}
        annotations:
          summary: The buffer is full. Keep the logical log from being overwritten.

      # The figure is absent during an outage, which must not resolve the alert.
      - alert: OniLogHeadroomLow
        expr: last_over_time(oni_producer_log_headroom_ratio[1h]) <= 0.25
        labels: {severity: critical}
        annotations:
          summary: The logical log is close to overwriting the capture position. Add log files.

      - alert: OniCaptureFallingBehind
        expr: >-
          last_over_time(oni_producer_log_lag_bytes[5m]) > 0
          and last_over_time(oni_producer_log_lag_bytes[5m])
            >= last_over_time(oni_producer_log_lag_bytes[5m] offset 5m)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The producer is not gaining on the logical log. See its log for a stalled session.

      - alert: OniLoadWaiting
        expr: oni_producer_load_tables_waiting > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A table without a key is too busy to be loaded. The producer's log says what to set.

      - alert: OniTableSuspended
        expr: oni_producer_table_state{state="suspended"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.table }} is not captured. `oni table list` says why."

      - alert: OniTableReleased
        expr: oni_producer_table_state{state="released"} == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} was released an hour ago. Run `oni table acquire`."

      - alert: OniSinkTableSuspended
        expr: max by (group, table) (oni_sink_table_suspended) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.group }} passes over {{ $labels.table }}. `oni table list` says why."

      - alert: OniSinkStopped
        expr: oni_producer_sink_stopped == 1
        labels: {severity: critical}
        annotations:
          summary: "A sink of {{ $labels.group }} has stopped: {{ $labels.cause }}. See `oni status`."

      - alert: OniTargetDown
        expr: oni_sink_target_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} cannot reach {{ $labels.target }}."

      - alert: OniSinkKafkaDown
        expr: oni_sink_kafka_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} cannot reach Kafka."

      - alert: OniSinkStalled
        expr: oni_sink_stalled == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} waits for a lock, or retries in vain. See its log."

      - alert: OniSinkBehind
        expr: max by (group) (oni_sink_consumer_lag_seconds) > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} is more than 5 minutes behind the topic."

      # Time left below the backlog's age: half of the retention is used, whatever its length.
      - alert: OniRetentionNear
        expr: >-
          min by (group) (oni_sink_retention_left_seconds) == 0
          or min by (group) (oni_sink_retention_left_seconds < oni_sink_consumer_lag_seconds)
        labels: {severity: critical}
        annotations:
          summary: "Kafka may delete what {{ $labels.group }} has not read. Raise retention.ms."

      - alert: OniDeadLetters
        expr: max by (group) (oni_sink_dead_letters) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} has set changes aside. List its dead letters."
