"""The HTTPS webhook, and the plain port for health and metrics."""
