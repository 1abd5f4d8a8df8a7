"""The lock: all that decides an artifact's bytes, with no address and no absolute path."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from flinkenv_core.errors import UsageError
from flinkenv_core.install.conda import CondaPin
from flinkenv_core.install.resolver import Pin
from flinkenv_packager.artifact.manifest import (
    conda_pins_from_json,
    drop_if_empty,
    pin_from_json,
    text_of,
    texts,
)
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
class Contents:
    """What the user adds to the packages, or takes from them."""

    include: tuple[Path, ...] = ()
    exclude: tuple[str, ...] = ()
    slim: tuple[str, ...] = ()
    assume: tuple[str, ...] = ()
    job: Path | None = None  # This and `jar` are shipped by the aws format only.
    jar: Path | None = None
    skip_import: tuple[str, ...] = ()
    torch: str = ""  # Which of PyTorch's builds, as uv names them.

    def over(self, locked: "Contents") -> "Contents":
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
    contents: Contents = Contents()
    dependency_files: tuple[Path, ...] = ()  # Where the addresses are found again.
    extras: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()  # The requirements that were typed beside those files.
    origins: Mapping[str, str] = field(default_factory=dict)  # As `staleness.origins` gives them.
    compressors: Mapping[str, str] = field(default_factory=dict)  # Versions, which shape the bytes.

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

    stored: dict[str, Any] = {
        "schema": SCHEMA,
        **asdict(lock),
        "pins": [pin_json(pin) for pin in lock.pins],
    }
    stored["indexes"] = [
        (option, relative(value) if value.startswith("/") else value)
        for option, value in dict.fromkeys(lock.indexes)
    ]
    del stored["sources"]
    drop_if_empty(stored, "dependency_files", "extras", "arguments", "origins", "compressors")
    drop_if_empty(stored["contents"], "skip_import", "torch")
    return json.dumps(stored, indent=1, default=relative) + "\n"


def load(path: Path) -> Lock:
    try:
        stored = json.loads(read_text(path))
        if stored["schema"] != SCHEMA:
            raise UsageError(
                f"{path} is a lock of schema {stored['schema']!r}; this flinkenv reads {SCHEMA}.",
                "Upgrade flinkenv.",
            )
        return _from_json(stored, path.parent.resolve())
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise UsageError(
            f"{path} is not a lock of flinkenv's ({type(error).__name__}: {error}).",
            f"Name the {SUFFIX} file that a build wrote. Other lock files go with -r.",
        ) from None


def _from_json(stored: Mapping[str, Any], folder: Path) -> Lock:
    def path_of(value: object) -> Path:
        return Path(os.path.abspath(folder / text_of(value)))

    def index_of(option: Any, value: str) -> Index:
        is_folder = option == "find-links" and "://" not in value and "${" not in value
        if option not in ("index-url", "extra-index-url", "find-links", "trusted-host", "no-index"):
            raise ValueError(f"unknown index option {option!r}")
        return Index(option, str(path_of(value)) if is_folder else text_of(value))

    contents, pins = stored["contents"], stored["pins"]
    lock = Lock(
        flink=text_of(stored["flink"]),
        python=text_of(stored["python"]),
        glibc=text_of(stored["glibc"]),
        machine=text_of(stored["machine"]),
        interpreter=conda_pins_from_json(stored["interpreter"]),
        pins=tuple(replace(pin_from_json(p), direct=text_of(p.get("url", ""))) for p in pins),
        requirements=texts(stored["requirements"]),
        constraints=texts(stored["constraints"]),
        repairs=tuple(Repair(**repair) for repair in stored["repairs"]),
        undeclared=texts(stored["undeclared"]),
        moved=texts(stored["moved"]),
        sources={pin["name"]: path_of(pin["path"]) for pin in pins if "path" in pin},
        builders={name: text_of(pin) for name, pin in stored.get("builders", {}).items()},
        indexes=tuple(index_of(*pair) for pair in stored["indexes"]),
        secrets=texts(stored.get("secrets", [])),
        libraries=conda_pins_from_json(stored["libraries"]),
        contents=Contents(
            tuple(map(path_of, contents["include"])),
            texts(contents["exclude"]),
            texts(contents["slim"]),
            texts(contents["assume"]),
            job=path_of(contents["job"]) if contents["job"] else None,
            jar=path_of(contents["jar"]) if contents["jar"] else None,
            skip_import=texts(contents.get("skip_import", [])),
            torch=text_of(contents.get("torch", "")),
        ),
        origins={name: text_of(origin) for name, origin in stored.get("origins", {}).items()},
        dependency_files=tuple(map(path_of, stored.get("dependency_files", []))),
        extras=texts(stored.get("extras", [])),
        arguments=texts(stored.get("arguments", [])),
        compressors={name: text_of(v) for name, v in stored.get("compressors", {}).items()},
    )
    pinned = lock.versions | {p.name: p.version for p in lock.interpreter if p.name == "python"}
    if (pinned["apache-flink"], pinned["python"]) != (lock.flink, lock.python):
        raise ValueError("its Flink or Python differs from its pins")
    for pin in lock.pins:  # They become cache paths, and lines of a requirements file.
        if not all(re.fullmatch(r"\w[\w.+!:-]*", t) for t in (pin.name, pin.version, *pin.hashes)):
            raise ValueError(f"the pin of {pin.name!r} is malformed")
    return lock
