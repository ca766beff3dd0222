# Only a confirmed hang is critical. HangdogDown expects the scrape job to be named `hangdog`.
groups:
  - name: hangdog-server
    rules:
      # hangdog has already waited until it was sure, so there is no `for`.
      - alert: ServerHung
        expr: hangdog_hung == 1 and hangdog_tick_age_seconds < 30
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is hung. The `hang` log line has the report."

      - alert: ServerStalled
        expr: hangdog_stall_seconds > 120 unless hangdog_hung == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is stalled, but not proven hung. See the `incident` log line."

      - alert: ServerStallsOften
        expr: sum without (cause) (increase(hangdog_stalls_total[30m])) > 5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps stalling. See the `incident` log lines."

      # A kill can end the hang between two scrapes, so that ServerHung never fires.
      - alert: ServerKilled
        expr: increase(hangdog_kills_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "hangdog killed the hung server at {{ $labels.instance }}."

  # In each of these, a hang could go unreported.
  - name: hangdog-itself
    rules:
      - alert: HangdogDown
        expr: up{job="hangdog"} == 0 or hangdog_tick_age_seconds >= 30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "hangdog at {{ $labels.instance }} is down or stuck."

      - alert: HangdogFindsNoServer
        expr: hangdog_processes == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "No process matches at {{ $labels.instance }}. Check the server and --match."

      - alert: HangdogCannotReadLocks
        expr: hangdog_signal_live{signal="locks"} == 0 and ignoring (signal) hangdog_processes > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "hangdog at {{ $labels.instance }} cannot read locks. The `signals` log line says why."

      - alert: HangdogErrors
        expr: increase(hangdog_errors_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "hangdog at {{ $labels.instance }} has {{ $labels.kind }} errors. See the `error` log lines."
