global:
  scrape_interval: 5s

scrape_configs:
  - job_name: stream-nb
    static_configs:
      - targets: ["stream-nb:8000"]
