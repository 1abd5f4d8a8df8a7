"""The Docker engine: the connection, and containers that never outlive the tool."""

import contextlib
import io
import logging
import subprocess
import sys
import tarfile
import tempfile
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import docker
from docker.errors import DockerException, ImageNotFound
from docker.models.containers import Container
from docker.models.images import Image
from requests import RequestException

from flinkenv_core.errors import MachineError
from flinkenv_core.facts.platform import Platform
from flinkenv_core.system import process
from flinkenv_core.system.redact import without_credentials
from flinkenv_packager.docker.janitor import LABEL, __file__

log = logging.getLogger("flinkenv")

_REQUEST_SECONDS = 900  # Sending an image's files is one request.
_LOG_LINES = 20_000


class Engine:
    """What is made through this is removed when the tool ends, however it ends."""

    def __init__(self, client: docker.DockerClient, run_id: str, janitor: IO[bytes]) -> None:
        self.client = client
        self._labels = {LABEL: run_id}
        self._janitor = janitor

    def image(self, name: str, target: Platform) -> Image:
        """For that CPU, which on Apple silicon is not the engine's own."""
        with contextlib.suppress(ImageNotFound):
            found = self.client.images.get(name)
            if target.for_docker == f"linux/{found.attrs['Architecture']}":
                return found
        log.info("Pulling %s", name)
        try:
            self.client.images.pull(name, platform=target.for_docker)
            return self.client.images.get(name)
        except DockerException as error:
            raise MachineError(
                f"Docker has no image {name}, and cannot pull it: {_reason(error)}",
                "Pull or load it yourself, or name another.",
            ) from None

    def build(self, context: Path, target: Platform) -> Image:
        """An image that is removed in the end, unless it has been given a tag by then."""
        steps = self.client.api.build(
            path=str(context),
            platform=target.for_docker,
            forcerm=True,
            rm=True,
            decode=True,
            network_mode="none",
            use_config_proxy=False,
        )
        output = ""
        built = ""
        for step in steps:
            output += step.get("stream", "")
            built = step.get("aux", {}).get("ID", built)
            if "error" in step:
                raise MachineError(
                    f"Docker cannot build the image: {step['error']}",
                    "Check the base image and Docker's disk. `flinkenv -v` shows each step.",
                    log=output,
                )
        self._janitor.write(f"{built}\n".encode())
        return self.client.images.get(built)

    def private_network(self) -> str:
        """A network with no route out, and no port on the host."""
        name = f"flinkenv-{uuid.uuid4().hex[:12]}"
        # An internal network still leads to the host, unless the host has no address in it.
        options = {"com.docker.network.bridge.inhibit_ipv4": "true"}
        self.client.networks.create(name, internal=True, options=options, labels=self._labels)
        return name

    def create(
        self,
        image: Image,
        command: Sequence[str],
        *,
        network: str = "none",
        alias: str = "",
        **options: Any,
    ) -> Container:
        if alias:
            endpoint = self.client.api.create_endpoint_config(aliases=[alias])
            options |= {"hostname": alias, "networking_config": {network: endpoint}}
        return self.client.containers.create(
            image,
            list(command),
            network=network,
            labels=self._labels,
            log_config=docker.types.LogConfig(type="json-file"),  # Not every driver can be read.
            **options,
        )


@contextlib.contextmanager
def connect() -> Iterator[Engine]:
    """Turns whatever goes wrong with Docker in the block into a MachineError."""
    try:
        client = docker.from_env(timeout=_REQUEST_SECONDS)
    except DockerException:
        raise MachineError(
            "No Docker engine answers: start one, or point DOCKER_HOST at one that you may use."
        ) from None
    run_id = uuid.uuid4().hex
    # Not process.spawn: this one has to outlive the tool.
    with (
        contextlib.closing(client),
        subprocess.Popen(
            [sys.executable, "-P", __file__, run_id],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            bufsize=0,
            env=process.clean_environment(),
            start_new_session=True,
        ) as janitor,
    ):
        assert janitor.stdin
        try:
            yield Engine(client, run_id, janitor.stdin)
        except (DockerException, RequestException) as error:
            raise MachineError(
                f"Docker failed: {_reason(error)}", "Check the engine and its disk, then try again."
            ) from None
        finally:
            janitor.stdin.close()
            janitor.wait()


def finish(container: Container, timeout: float) -> process.Finished:
    """Waits for a started container, and kills it when the time is up."""
    try:
        return process.Finished(container.wait(timeout=timeout)["StatusCode"], output_of(container))
    except RequestException:
        container.kill()
        return process.Finished(-9, output_of(container), timed_out=True)


def is_running(container: Container) -> bool:
    container.reload()
    return container.status == "running"


def output_of(container: Container) -> str:
    return without_credentials(container.logs(tail=_LOG_LINES).decode(errors="replace"))


def copy_into(container: Container, files: Mapping[str, Path]) -> None:
    """Copies, not mounts: any user in the container can read them, on any engine."""

    def readable(info: tarfile.TarInfo) -> tarfile.TarInfo:
        mode = 0o755 if info.isdir() or info.mode & 0o100 else 0o644
        return info.replace(mode=mode, uid=0, gid=0, uname="", gname="", deep=False)

    with tempfile.TemporaryFile() as packed:
        with tarfile.open(fileobj=packed, mode="w") as tar:
            for target, source in files.items():
                tar.add(source.resolve(), target, filter=readable)
        packed.seek(0)
        container.put_archive("/", packed)


def read_file(container: Container, path: str) -> bytes:
    chunks, _ = container.get_archive(path)
    with tarfile.open(fileobj=io.BytesIO(b"".join(chunks))) as tar:
        member = tar.getmembers()[0]
        content = tar.extractfile(member) if member.isreg() else None
        return content.read() if content else b""


def _reason(error: Exception) -> str:
    reason = getattr(error, "explanation", None) or error
    return without_credentials(" ".join(str(reason).split()))[:400]
