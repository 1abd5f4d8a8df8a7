"""The Docker engine, base images and build contexts."""
