"""The lock: all that decides an artifact's bytes, with no address and no absolute path."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from flinkenv_core.facts.platform import Platform
from flinkenv_core.install.conda import CondaPin
from flinkenv_core.install.resolver import Pin
from flinkenv_core.system import stored
from flinkenv_packager.inputs.model import Index, read_text

SCHEMA = 1
SUFFIX = ".lock.json"


@dataclass(frozen=True)
class Repair:
    """A bound that the fault table added."""

    fault: str
    requirement: str
    cause: str


@dataclass(frozen=True)
class ContentFlags:
    """What the user adds to the packages, or takes from them."""

    include: tuple[Path, ...] = ()
    exclude: tuple[str, ...] = ()
    slim: tuple[str, ...] = ()
    assume: tuple[str, ...] = ()
    job: Path | None = None  # This and `jar` are shipped by the aws format only.
    jar: Path | None = None
    skip_import: tuple[str, ...] = ()
    torch: str = ""  # Which of PyTorch's builds, as uv names them.

    def over(self, locked: ContentFlags) -> ContentFlags:
        return replace(locked, **{name: value for name, value in vars(self).items() if value})


@dataclass(frozen=True)
class Lock:
    flink: str
    python: str
    glibc: str
    machine: str
    interpreter: tuple[CondaPin, ...]
    pins: tuple[Pin, ...]
    requirements: tuple[str, ...] = ()  # As the user asked for them.
    constraints: tuple[str, ...] = ()
    repairs: tuple[Repair, ...] = ()
    undeclared: tuple[str, ...] = ()  # Requirements that were forced past a package's cap.
    moved: tuple[str, ...] = ()  # Packages of Flink's own that the requirements moved.
    sources: Mapping[str, Path] = field(default_factory=dict)  # Of local packages, by name.
    # For each package that is built from source, the pin of its back end, which shapes its files.
    builders: Mapping[str, str] = field(default_factory=dict)
    indexes: tuple[Index, ...] = ()
    secrets: tuple[str, ...] = ()  # Names of variables, whose values no file may hold.
    libraries: tuple[CondaPin, ...] = ()
    contents: ContentFlags = ContentFlags()
    dependency_files: tuple[Path, ...] = ()  # Where the addresses are found again.
    extras: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()  # The requirements that were typed beside those files.
    origins: Mapping[str, str] = field(default_factory=dict)  # As `staleness.origins` gives them.
    compressors: Mapping[str, str] = field(default_factory=dict)  # Versions, which shape the bytes.

    @property
    def platform(self) -> Platform:
        return Platform(self.machine, self.glibc)

    @property
    def versions(self) -> dict[str, str]:
        return {pin.name: pin.version for pin in self.pins}


def render(lock: Lock, folder: Path) -> str:
    """Paths are relative to `folder`, where the lock will lie, so that it moves with a project."""

    def relative(path: Path | str) -> str:
        return os.path.relpath(Path(path).parent.resolve() / Path(path).name, folder.resolve())

    def pin_json(pin: Pin) -> dict[str, object]:
        origin = {"url": pin.direct} if pin.direct else {}
        origin = {"path": relative(lock.sources[pin.name])} if pin.name in lock.sources else origin
        return {"name": pin.name, "version": pin.version, **origin, "hashes": pin.hashes}

    document: dict[str, Any] = {
        "schema": SCHEMA,
        **asdict(lock),
        "pins": [pin_json(pin) for pin in lock.pins],
    }
    document["indexes"] = [
        (option, relative(value) if value.startswith("/") else value)
        for option, value in dict.fromkeys(lock.indexes)
    ]
    del document["sources"]
    stored.drop_if_empty(
        document, "dependency_files", "extras", "arguments", "origins", "compressors"
    )
    stored.drop_if_empty(document["contents"], "skip_import", "torch")
    return json.dumps(document, indent=1, default=relative) + "\n"


def load(path: Path) -> Lock:
    return stored.read(
        read_text(path),
        lambda document: _from_json(document, path.parent.resolve()),
        schema=SCHEMA,
        name=path,
        kind="a lock",
        fix=f"Name the {SUFFIX} file that a build wrote. Other lock files go with -r.",
    )


def _from_json(document: dict[str, Any], folder: Path) -> Lock:
    def path_of(text: str) -> Path:
        return Path(os.path.abspath(folder / text))

    def placed(index: Index) -> Index:
        return index._replace(value=str(path_of(index.value))) if index.is_folder else index

    pins = document["pins"]
    document["pins"] = [pin | {"direct": pin.get("url", "")} for pin in pins]
    document["sources"] = {pin["name"]: pin["path"] for pin in pins if "path" in pin}
    lock = stored.typed(document, Lock, path_of)
    lock = replace(lock, indexes=tuple(map(placed, lock.indexes)))
    pinned = lock.versions | {p.name: p.version for p in lock.interpreter if p.name == "python"}
    if (pinned["apache-flink"], pinned["python"]) != (lock.flink, lock.python):
        raise ValueError("its Flink or Python differs from its pins")
    for pin in lock.pins:  # They become cache paths, and lines of a requirements file.
        if not all(re.fullmatch(r"\w[\w.+!:-]*", t) for t in (pin.name, pin.version, *pin.hashes)):
            raise ValueError(f"the pin of {pin.name!r} is malformed")
    return lock
