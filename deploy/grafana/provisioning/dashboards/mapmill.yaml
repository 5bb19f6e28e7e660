apiVersion: 1
providers:
  - name: mapmill
    type: file
    disableDeletion: true
    allowUiUpdates: false
    options:
      path: /etc/grafana/dashboards
