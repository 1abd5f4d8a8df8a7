"""What an artifact says about itself, in flinkenv-manifest.json at its root.

zip, tar.gz, venv  bin/python, with the packages in lib/pythonX.Y/site-packages
wheelhouse         a folder: requirements.txt and wheels/, for `-pyreq requirements.txt#wheels`
aws                a zip: the job, dep/ and perhaps a jar, as `runtime_properties` name them

The manifest is an archive's first member. A tar.gz is a series of gzip members: read it through
`gzip.open` or tarfile's "r:gz", since tarfile's "r|gz" stops after the first.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, get_args

from flinkenv_core.errors import UsageError
from flinkenv_core.facts.versions import minor_of
from flinkenv_core.install.conda import CondaPin
from flinkenv_core.install.resolver import Pin

SCHEMA = 1
NAME = "flinkenv-manifest.json"
WHEELHOUSE_REQUIREMENTS = "requirements.txt"
WHEELHOUSE_WHEELS = "wheels"
AWS_PROPERTY_GROUP = "kinesis.analytics.flink.run.options"

Format = Literal["zip", "tar.gz", "venv", "wheelhouse", "aws"]
FORMATS: tuple[Format, ...] = get_args(Format)
FOLDERS = ("venv", "wheelhouse")


@dataclass(frozen=True)
class Manifest:
    format: Format
    flink: str
    python: str  # In full, such as 3.11.9.
    glibc: str  # The oldest that the artifact runs on.
    machine: str  # As `uname -m` prints it.
    pins: tuple[Pin, ...]  # The whole environment, with no URL or path.
    interpreter: tuple[CondaPin, ...] = ()
    libraries: tuple[CondaPin, ...] = ()  # Further packages that shared libraries came from.
    host_libraries: tuple[str, ...] = ()  # What the user says that every node has.
    modules: tuple[str, ...] = ()  # Top-level names of the user's own, included code.
    # wheelhouse and aws: the pins that the cluster's own Python has, and those that are shipped.
    runtime: tuple[str, ...] = ()
    shipped: tuple[str, ...] = ()
    # aws: python, pyFiles and jarfile, as paths inside the zip.
    runtime_properties: Mapping[str, str] = field(default_factory=dict)
    requested: tuple[str, ...] = ()  # The direct requirements, by name.
    skip_import: tuple[str, ...] = ()
    scripts: tuple[str, ...] = ()  # Those of `modules` that would run if they were imported.

    @property
    def python_minor(self) -> str:
        return minor_of(self.python)

    @property
    def packages(self) -> dict[str, str]:
        return {pin.name: pin.version for pin in self.pins}

    def to_json(self) -> str:
        pins = [{"name": p.name, "version": p.version, "hashes": p.hashes} for p in self.pins]
        stored = {"schema": SCHEMA, **asdict(self), "packages": self.packages, "pins": pins}
        drop_if_empty(stored, "requested", "skip_import", "scripts")
        return json.dumps(stored, indent=1) + "\n"

    @classmethod
    def from_json(cls, text: str | bytes) -> "Manifest":
        try:
            stored = json.loads(text)
            if stored["schema"] != SCHEMA:
                raise UsageError(
                    f"{NAME} has schema {stored['schema']!r}; this flinkenv reads {SCHEMA}.",
                    "Upgrade flinkenv.",
                )
            if stored["format"] not in FORMATS:
                raise ValueError(f"unknown format {stored['format']!r}")
            properties = stored["runtime_properties"]
            return cls(
                stored["format"],
                flink=text_of(stored["flink"]),
                python=text_of(stored["python"]),
                glibc=text_of(stored["glibc"]),
                machine=text_of(stored["machine"]),
                pins=tuple(pin_from_json(pin) for pin in stored["pins"]),
                interpreter=conda_pins_from_json(stored["interpreter"]),
                libraries=conda_pins_from_json(stored["libraries"]),
                host_libraries=texts(stored["host_libraries"]),
                modules=texts(stored["modules"]),
                runtime=texts(stored["runtime"]),
                shipped=texts(stored["shipped"]),
                runtime_properties={key: text_of(properties[key]) for key in properties},
                requested=texts(stored.get("requested", [])),
                skip_import=texts(stored.get("skip_import", [])),
                scripts=texts(stored.get("scripts", [])),
            )
        except (ValueError, KeyError, TypeError, IndexError, RecursionError) as error:
            raise UsageError(
                f"{NAME} is damaged ({type(error).__name__}: {error}).", "Build the artifact again."
            ) from None


def drop_if_empty(stored: dict[str, Any], *optional: str) -> None:
    for key in optional:
        if not stored[key]:
            del stored[key]


def text_of(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{value!r:.40} is not a string")
    return value


def texts(values: object) -> tuple[str, ...]:
    if not isinstance(values, list):
        raise TypeError(f"{values!r:.40} is not a list")
    return tuple(map(text_of, values))


def pin_from_json(stored: Mapping[str, object]) -> Pin:
    return Pin(text_of(stored["name"]), text_of(stored["version"]), texts(stored["hashes"]))


def conda_pins_from_json(stored: list[Mapping[str, object]]) -> tuple[CondaPin, ...]:
    keys = ("name", "version", "build", "sha256")
    return tuple(CondaPin(*(text_of(pin[key]) for key in keys)) for pin in stored)


MAX_BLOB_BYTES = 2**31 - 1
MAX_AWS_BYTES = 512 << 20
