# Example Prometheus rules. bloomgate fails by passing everything, so each of these means that the
# database has lost some protection, or that writers are failing; none means that a key was refused.
groups:
  - name: bloomgate
    rules:
      - alert: BloomgateDown
        expr: up{job="bloomgate"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "No metrics from bloomgate on {{ $labels.instance }}"
          description: Without the daemon, followed filters pass everything and BF commands fail.

      # A followed filter lets its lease lapse while no absent key is asked for.
      - alert: BloomgateFilterUnarmed
        expr: bloomgate_filter_armed == 0 unless bloomgate_following_idle == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Filter {{ $labels.filter }} on {{ $labels.instance }} passes everything"
          description: "`bloomgate status` gives the reason."

      - alert: BloomgateFilterFull
        expr: bloomgate_filter_needs_rebuild == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "Filter {{ $labels.filter }} on {{ $labels.instance }} is over its capacity"
          description: More absent keys pass than its fp-rate allows. Load it again.

      - alert: BloomgateFollowingLags
        expr: >-
          bloomgate_following_lag_seconds > bloomgate_following_lease_seconds
          unless bloomgate_following_idle == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Filter {{ $labels.filter }} on {{ $labels.instance }} lags its database"
          description: Heartbeats come back later than the lease lasts, so everything passes.

      - alert: BloomgateGuardDetached
        expr: bloomgate_guard_attached == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "The guard of {{ $labels.listen }} on {{ $labels.instance }} is off its hook"
          description: Something else removed its program. Attach it again.

      - alert: BloomgateAbsentKeyFlood
        expr: >-
          rate(bloomgate_guard_stopped_total[5m]) > 1000
          and rate(bloomgate_guard_stopped_total[5m]) > rate(bloomgate_guard_passed_total[5m])
        for: 5m
        labels:
          severity: info
        annotations:
          summary: "Most requests to {{ $labels.listen }} are for keys that do not exist"
          description: If this is no flood, compare the filter and its source with `bloomgate audit`.

      - alert: BloomgateMarksFailing
        expr: increase(bloomgate_endpoint_failed_keys_total[5m]) > 0
        labels:
          severity: critical
        annotations:
          summary: "BF.ADD is failing on {{ $labels.instance }}"
          description: Writers get the cause in the error, and must not commit those rows.

      - alert: BloomgateClientsRefused
        expr: increase(bloomgate_endpoint_refused_clients_total[5m]) > 0
        labels:
          severity: critical
        annotations:
          summary: "The endpoint on {{ $labels.instance }} is turning clients away"
          description: Raise resp-max-clients, or the daemon's limit on open files.
