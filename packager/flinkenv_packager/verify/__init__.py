"""Proves with real jobs that an artifact works."""
