# The demo's recorded incidents, with Prometheus, Alertmanager and Grafana.
#
#   make image && docker load -i dist/keda-backlog-exporter-image.tar
#   docker compose -f deploy/compose/compose.yaml up
#
# Nothing asks for a password, so every port is published on loopback only.
name: keda-backlog-demo

services:
  exporter:
    image: localhost/keda-backlog-exporter:dev
    pull_policy: never
    command: [demo, "--web.listen-address=:9877"]
    read_only: true
    cap_drop: [ALL]
    ports: ["127.0.0.1:9877:9877"]

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../../alerts/rules.yaml:/etc/prometheus/rules.yaml:ro
    ports: ["127.0.0.1:9090:9090"]

  alertmanager:
    image: prom/alertmanager:v0.28.1
    volumes:
      - ../alertmanager:/etc/alertmanager:ro
    ports: ["127.0.0.1:9093:9093"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/dashboards/keda-backlog-fleet.json
    volumes:
      - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/keda-backlog.yaml:ro
      - ../helm/keda-backlog-exporter/files/dashboards:/etc/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]
