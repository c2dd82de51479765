apiVersion: 1
providers:
  - name: keda-backlog
    folder: KEDA backlog
    type: file
    options:
      path: /etc/dashboards
