"""Says that an environment is very large before it is fetched."""

import logging
from collections.abc import Collection
from dataclasses import replace

from flinkenv_core.errors import FindingError
from flinkenv_core.install.resolver import Resolution
from flinkenv_packager.artifact.formats import MAX_BLOB_BYTES
from flinkenv_packager.inputs.model import Inputs
from flinkenv_packager.locking.advised import AdvisedCommand

log = logging.getLogger("flinkenv")


def cuda_torch(names: Collection[str]) -> set[str]:
    """PyTorch's CUDA build and what it brings. Empty for any other set."""
    cuda = {name for name in names if name.startswith(("nvidia-", "cuda-"))}
    return (
        {"torch", "triton", *cuda}.intersection(names)
        if "torch" in names and len(cuda) > 1
        else set()
    )


def check(
    resolution: Resolution,
    has_size_limit: bool,
    command: AdvisedCommand,
    inputs: Inputs,
    *target: str,
) -> None:
    """Wheels are compressed much as an archive is. `target` is the Flink and the Python."""
    cuda = cuda_torch(resolution.versions)
    if not (cuda or resolution.download_bytes > MAX_BLOB_BYTES):
        return
    size = f"{resolution.download_bytes / 1e9:.1f} GB" if resolution.download_bytes else "gigabytes"
    cause = f"These packages are {size} to fetch"
    fixes = []
    if cuda:
        cause += f": torch {resolution.versions['torch']} brings CUDA, in {len(cuda) - 1} packages"
        for_cpu = command.text(inputs, *target, "--torch", "cpu")
        fixes.append(f"If the job uses no GPU, take PyTorch's CPU build: `{for_cpu}`")
    if not has_size_limit:
        log.warning("%s", " ".join([f"{cause}.", *fixes]))
        return
    as_image = replace(command, output=("--format", "image", "-o", "my-job:1")).text(
        inputs, *target
    )
    fixes.append(f"An image may be that large: `{as_image}`")
    cause += ". Flink ships no archive of 2 GiB."
    raise FindingError(cause, "\n".join(fixes), id="environment-too-large")
