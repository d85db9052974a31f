"""Metrics, error analysis and reports."""
