# For a Prometheus on the same host as hangdog.service. Merge it into your own.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: hangdog
    static_configs:
      - targets: ["127.0.0.1:9747"]
