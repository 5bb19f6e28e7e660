"""The master's HTTP port: Prometheus metrics, a health check and the live page. All are open to anyone."""
