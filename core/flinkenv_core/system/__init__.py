"""The machine: files, processes, the cache, and keeping secrets out of logs."""
