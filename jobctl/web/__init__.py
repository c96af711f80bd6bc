"""The dashboard, the REST API and Prometheus metrics: a thin front on `jobctl.api`."""
