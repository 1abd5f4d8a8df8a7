"""Versions, Flink's releases, platforms and the user's settings."""
