"""Flink clusters to run a job on: on loopback, in containers, or the user's."""
