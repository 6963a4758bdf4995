"""Batch jobs: which files to upscale, where their results go, and what may be replaced."""
