"""Certificates for the webhook's own TLS. Pure: the caller brings the time and does the storing."""
