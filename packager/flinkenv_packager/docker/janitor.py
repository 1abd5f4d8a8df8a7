"""Run as a script: removes what one run made in Docker, once that run's end of the pipe closes.

So success, failure, Ctrl-C and SIGKILL all clean up in the same way. The argument is the run's id,
which labels its containers and networks. Each line of input is an image to remove if it has no tag.
"""

import contextlib
import signal
import sys
import time

import docker
from docker.errors import APIError, DockerException
from requests import RequestException

LABEL = "flinkenv.run"
_SWEEPS = 20


def sweep(client: docker.DockerClient, run_id: str) -> bool:
    """Whether there was anything to remove."""
    label = f"{LABEL}={run_id}"
    containers = client.containers.list(all=True, sparse=True, filters={"label": label})
    networks = client.networks.list(filters={"label": label})
    for container in containers:
        with contextlib.suppress(APIError):
            container.remove(force=True, v=True)
    for network in networks:
        with contextlib.suppress(APIError):
            network.remove()
    return bool(containers or networks)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    images = sys.stdin.read().split()
    run_id = sys.argv[1]
    try:
        client = docker.from_env()
        for _ in range(_SWEEPS):
            # A request that was under way when the tool ended may yet add one.
            time.sleep(0.2)
            if not sweep(client, run_id):
                break
        for image in images:
            with contextlib.suppress(APIError):
                if not client.images.get(image).tags:
                    client.images.remove(image)
    except DockerException, RequestException:
        sys.exit(f"warning: Docker may still hold containers labelled {LABEL}={run_id}.")


if __name__ == "__main__":
    main()
