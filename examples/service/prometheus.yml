scrape_configs:
  - job_name: tensorloom
    static_configs:
      - targets: ["127.0.0.1:8501"]
