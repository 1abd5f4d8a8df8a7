"""What recipes are made of. Paths and names stay text in each of these."""

import re
import shlex
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from flinkenv_core.errors import UsageError
from flinkenv_packager.artifact import flink_options
from flinkenv_packager.artifact.flink_options import WORKER
from flinkenv_packager.artifact.model import Artifact


@dataclass(frozen=True)
class Deployment:
    artifact: Artifact
    job: Path
    image: str

    @property
    def name(self) -> str:
        """The job's name, as Kubernetes and AWS allow it."""
        name = re.sub(r"[^a-z0-9]+", "-", self.job.stem.lower())[:45]
        return name.lstrip("-0123456789").rstrip("-") or "job"


def local_options(artifact: Artifact) -> dict[str, str]:
    options = flink_options.options(artifact, flink_path(artifact.path))
    if re.search(r"\s", options.get(WORKER, "")):
        raise UsageError(
            f"Flink cannot start an interpreter whose path has a space: {options[WORKER]}",
            "Move it to a path without one.",
        )
    return options


def flink_path(path: Path) -> str:
    for character in path.as_posix():
        is_visible = character.isprintable() or unicodedata.category(character) == "Zs"
        if character in ",#\\" or not is_visible:
            raise UsageError(
                f"Flink cannot take the path {str(path)!r}: its options have no way to hold "
                f"{character!r}.",
                "Rename or move the file.",
            )
    return path.as_posix()


def command_line(
    start: str, flags: Iterable[Sequence[str]], variables: Mapping[str, str] | None = None
) -> str:
    assignments = [f"{name}={shlex.quote(value)} " for name, value in (variables or {}).items()]
    return " \\\n  ".join(["".join(assignments) + start, *map(shlex.join, flags)])


def comment(text: str) -> str:
    """One line, in a shell, Python and YAML alike, whatever a name in it holds."""
    return "# " + "".join(c if c.isprintable() else "?" for c in text)
