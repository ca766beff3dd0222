# promtool test rules alerts.test.yml
# Each case lists every alert that fires, so that one too many fails as well.
rule_files: [alerts.yml]
tests:
  - name: a healthy server, with one short stall, one missed scrape and a restart
    interval: 1m
    input_series:
      - {series: 'up{job="hangdog"}', values: 1x9 0 1x20}
      - {series: hangdog_hung, values: 0x30}
      - {series: hangdog_tick_age_seconds, values: 1x30}
      - {series: hangdog_stall_seconds, values: 0x9 20 0x20}
      - {series: 'hangdog_stalls_total{cause="lock-held"}', values: _x10 1x20}
      - {series: hangdog_processes, values: 0x9 5x20}
      - {series: 'hangdog_signal_live{signal="locks"}', values: 0x9 1x20}
      - {series: 'hangdog_signal_live{signal="devices"}', values: 0x30}
      - {series: hangdog_kills_total, values: 1x9 0x20}
      - {series: 'hangdog_errors_total{kind="save"}', values: 0x30}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[30m])', eval_time: 30m, exp_samples: []}

  - name: a stall becomes a hang, and recovers
    interval: 1m
    input_series:
      - {series: 'hangdog_stall_seconds{instance="a"}', values: 0+60x5 0}
      - {series: 'hangdog_hung{instance="a"}', values: 0 0 0 0 1 1 0}
      - {series: 'hangdog_tick_age_seconds{instance="a"}', values: 1x6}
    promql_expr_test:
      - {expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 2m}
      - {expr: *firing, eval_time: 3m, exp_samples: [{labels: '{alertname="ServerStalled"}', value: 1}]}
      - {expr: *firing, eval_time: 4m, exp_samples: [{labels: '{alertname="ServerHung"}', value: 1}]}
      - {expr: *firing, eval_time: 6m}
    alert_rule_test:
      - alertname: ServerHung
        eval_time: 4m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: a is hung. The `hang` log line has the report.}

  - name: stalls of different causes add up
    interval: 1m
    input_series:
      - {series: 'hangdog_stalls_total{cause="lock-held"}', values: 1x9 2x9 5x10}
      - {series: 'hangdog_stalls_total{cause="no-progress"}', values: 1x9 2x9 5x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 15m}
      - {expr: *firing, eval_time: 30m, exp_samples: [{labels: '{alertname="ServerStallsOften"}', value: 1}]}

  - name: a kill between two scrapes
    interval: 1m
    input_series:
      - {series: hangdog_hung, values: 0x30}
      - {series: hangdog_kills_total, values: 0x4 1x25}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: [{labels: '{alertname="ServerKilled"}', value: 1}]}
      - {expr: *firing, eval_time: 25m}

  - name: a dead or stuck hangdog is no hung server
    interval: 1m
    input_series:
      - {series: 'up{job="hangdog", instance="dead"}', values: 0x10}
      - {series: 'up{job="other", instance="dead"}', values: 0x10}
      - {series: 'up{job="hangdog", instance="stuck"}', values: 1x10}
      - {series: 'hangdog_tick_age_seconds{job="hangdog", instance="stuck"}', values: 40+60x10}
      - {series: 'hangdog_hung{job="hangdog", instance="stuck"}', values: 1x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m}
      - {expr: *firing, eval_time: 5m, exp_samples: [{labels: '{alertname="HangdogDown"}', value: 2}]}

  - name: a pattern that matches nothing
    interval: 1m
    input_series:
      - {series: hangdog_processes, values: 0x20}
      - {series: 'hangdog_signal_live{signal="locks"}', values: 0x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 15m, exp_samples: [{labels: '{alertname="HangdogFindsNoServer"}', value: 1}]}

  - name: a missing capability
    interval: 1m
    input_series:
      - {series: hangdog_processes, values: 5x10}
      - {series: 'hangdog_signal_live{signal="locks"}', values: 0x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: [{labels: '{alertname="HangdogCannotReadLocks"}', value: 1}]}

  - name: a full disk
    interval: 1m
    input_series:
      - {series: 'hangdog_errors_total{kind="save"}', values: 0 0 3}
      - {series: 'hangdog_errors_total{kind="kill"}', values: 0 0 0}
    promql_expr_test:
      - {expr: *firing, eval_time: 2m, exp_samples: [{labels: '{alertname="HangdogErrors"}', value: 1}]}
