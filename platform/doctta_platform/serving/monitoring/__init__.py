"""Prometheus metrics, and drift."""
