"""Heads, photos, clips and batch jobs."""
