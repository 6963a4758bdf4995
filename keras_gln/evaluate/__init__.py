"""Metrics, the quality benchmark and the speed benchmark."""
