global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: master
    static_configs:
      - targets: ["master:8080"]

  # Docker's DNS answers with the address of every running worker.
  - job_name: worker
    dns_sd_configs:
      - names: [worker]
        type: A
        port: 8080
        refresh_interval: 5s
