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

from flinkenv_core.facts.platform import Platform
from flinkenv_core.facts.versions import minor_of
from flinkenv_core.install.conda import CondaPin
from flinkenv_core.install.resolver import Pin
from flinkenv_core.system import stored
from flinkenv_packager.artifact.formats import Format

SCHEMA = 1
NAME = "flinkenv-manifest.json"
WHEELHOUSE_REQUIREMENTS = "requirements.txt"
WHEELHOUSE_WHEELS = "wheels"
AWS_PROPERTY_GROUP = "kinesis.analytics.flink.run.options"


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
    def platform(self) -> Platform:
        return Platform(self.machine, self.glibc)

    @property
    def python_minor(self) -> str:
        return minor_of(self.python)

    @property
    def packages(self) -> dict[str, str]:
        return {pin.name: pin.version for pin in self.pins}

    def to_json(self) -> str:
        pins = [{"name": p.name, "version": p.version, "hashes": p.hashes} for p in self.pins]
        document = {"schema": SCHEMA, **asdict(self), "packages": self.packages, "pins": pins}
        stored.drop_if_empty(document, "requested", "skip_import", "scripts")
        return json.dumps(document, indent=1) + "\n"

    @classmethod
    def from_json(cls, text: str | bytes) -> Manifest:
        return stored.read(
            text,
            lambda document: stored.typed(document, cls),
            schema=SCHEMA,
            name=NAME,
            kind="a manifest",
            fix="Build the artifact again.",
        )
