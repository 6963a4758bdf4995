"""Heads, photos and clips."""
