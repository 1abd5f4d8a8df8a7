# Where `flinkenv build` runs when the host cannot run a Linux interpreter. Each build copies
# flinkenv's own code in, so this holds only what flinkenv depends on.
# The full Python image has a compiler, for requirements that come without a wheel.
ARG BASE_IMAGE=python:3.15-bookworm
FROM ${BASE_IMAGE}

# Fetched on the host, so that no index credential reaches a layer.
COPY dependencies /opt/flinkenv/dependencies
# A build runs as the host's user. The cache's volume takes its folder's mode.
RUN mkdir -m 1777 /var/cache/flinkenv /flinkenv
ENV PYTHONPATH=/opt/flinkenv/source:/opt/flinkenv/dependencies FLINKENV_CACHE_DIR=/var/cache/flinkenv
