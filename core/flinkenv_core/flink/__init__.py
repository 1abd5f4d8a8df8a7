"""What every Flink job that flinkenv starts needs, and what such a job reports."""
