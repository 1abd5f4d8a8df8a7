"""From requirements to installed packages, with conda-forge and uv."""
