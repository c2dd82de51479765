global:
  scrape_interval: 5s

rule_files:
  - rules.yaml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: keda-backlog-exporter
    static_configs:
      - targets: ["exporter:9877"]
