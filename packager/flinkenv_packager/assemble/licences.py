"""Each shipped package's licence: what it declares, and the texts that go with it."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

lazy from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

from flinkenv_core.install import conda
from flinkenv_core.install.conda import CondaPin
from flinkenv_core.install.distributions import SITE, Distribution
from flinkenv_core.install.metadata import Metadata
from flinkenv_core.system.files import walk_files
from flinkenv_packager import knowledge
from flinkenv_packager.assemble import tree
from flinkenv_packager.assemble.derived import derive
from flinkenv_packager.assemble.parts import Member, Part, of_content, of_file
from flinkenv_packager.locking.choose import FLINK
from flinkenv_packager.locking.lock import Lock

NAME = "licences"
FOLDER = "share/licenses"
_TEXT = re.compile(r"licen[cs]e|copying|copyright", re.IGNORECASE)
_LONGEST_NAME = 200  # A longer License field is the text itself.


@dataclass(frozen=True)
class CondaPackage:
    pin: CondaPin
    licence: str
    texts: tuple[Path, ...]


def conda_packages(parts: Sequence[Part], lock: Lock) -> list[CondaPackage]:
    """Those that `parts`, the interpreter and its libraries, have a file of."""
    pending = {member.path for part in parts for member in part.members}
    found = []
    for pins in filter(None, (lock.interpreter, lock.libraries)):
        prefix = conda.install(pins, tree.PREFIX)
        _, (owners, licences) = derive(NAME, prefix.path.name, partial(_survey, prefix.path))
        names = {owners[path] for path in pending if path in owners}
        pending.difference_update(owners)
        for pin in pins:
            if pin.name in names:
                declared, texts = licences[pin.name]
                found.append(CondaPackage(pin, declared, tuple(prefix.path / t for t in texts)))
    return list({package.pin: package for package in found}.values())


def of_conda(packages: Sequence[CondaPackage], standard: StandardTexts) -> Part:
    files: dict[str, Member] = {}
    for package in packages:
        folder = f"{FOLDER}/{package.pin.name}/"
        texts = [of_file(folder + text.name, text, False) for text in package.texts]
        # GCC's libraries hold only their exception to the GPL, and not the GPL.
        if not any(_TEXT.search(text.name) for text in package.texts):
            texts += standard.for_package(folder, package.pin.name, package.licence)
        for text in texts:
            while files.setdefault(text.path, text).sha256 != text.sha256:
                text = text._replace(path=f"{text.path}~")
    return Part(NAME, tuple(files[path] for path in sorted(files)), is_stable=True)


def with_text(part: Part, package: Distribution, site: str, standard: StandardTexts) -> Part:
    """Some wheels, such as Beam's, name a licence and leave its text out."""
    if any(_TEXT.search(name) for name in package.files if not name.endswith(".py")):
        return part
    if len(package.metadata.value("License")) > _LONGEST_NAME:
        return part
    folder = f"{site}{package.dist_info.name}/licenses/"
    texts = standard.for_package(folder, package.pin.name, ", ".join(declared_in(package.metadata)))
    return replace(part, members=(*part.members, *texts))


def declared_in(metadata: Metadata) -> list[str]:
    """An SPDX expression where the metadata has one; else its names for the licence."""
    stated = metadata.value("License-Expression") or metadata.value("License")
    if expression := as_spdx(stated):
        return [expression]
    classifiers = metadata.values("Classifier")
    names = [text.rpartition(" :: ")[2] for text in classifiers if text.startswith("License ::")]
    if names := [name for name in names if name != "OSI Approved"]:
        return names
    return [] if stated in ("", "UNKNOWN") else [stated.splitlines()[0][:_LONGEST_NAME]]


def as_spdx(text: str) -> str:
    with contextlib.suppress(InvalidLicenseExpression):
        return canonicalize_license_expression(text) if len(text) <= _LONGEST_NAME else ""
    return ""


@dataclass(frozen=True)
class StandardTexts:
    """Licences with one text for all, taken from a package of the environment that has it."""

    lock: Lock
    installed: Sequence[Distribution]

    def for_package(self, folder: str, name: str, licence: str) -> list[Member]:
        for title, known in knowledge.table()["standard-licences"].items():
            if re.search(known["named"], licence) and (text := self._text(known["heading"])):
                return [of_content(f"{folder}{title}.txt", text)]
        declared = f"declares its licence as {licence}" if licence else "declares no licence"
        note = f"{name} {declared}, and its package holds no licence text.\n"
        return [of_content(f"{folder}DECLARED.txt", note)]

    def _text(self, heading: str) -> bytes:
        texts = (path.read_bytes() for path in self._candidates())
        return min((t for t in texts if re.match(heading.encode(), t)), key=len, default=b"")

    def _candidates(self) -> Iterator[Path]:
        prefix = conda.install(self.lock.interpreter, tree.PREFIX)
        yield from sorted(p for p in prefix.path.glob(f"{conda.LICENCES}/*/*") if p.is_file())
        for package in self.installed:
            if package.pin.name in (FLINK, "pyarrow"):
                names = [n for n in package.files if n.startswith(SITE) and "LICENSE" in n]
                yield from (package.root / name for name in names)


def _survey(prefix: Path, _entry: Path) -> tuple[dict[str, str], dict[str, tuple[str, list[str]]]]:
    """The package that owns each file, and each package's licence with its texts."""
    records = conda.records_in(prefix)
    listed = {file: name for name, record in records.items() for file in record["files"]}
    owners = {}
    for file, name in listed.items():
        # A library's link may belong to another package than the library.
        target = os.path.relpath(os.path.realpath(prefix / file), prefix.resolve())
        if not file.startswith(("share/terminfo", "share/man")):
            owners[file] = listed.get(target, name)
    licences = {}
    for name, record in records.items():
        kept = f"{conda.LICENCES}/{name}"
        texts = [f"{kept}/{file}" for file in walk_files(prefix / kept)]
        texts += [file for file in record["files"] if file.startswith(f"{FOLDER}/")]
        licences[name] = (record.get("license") or "", sorted(texts))
    return owners, licences
