"""Arranges finished parts as a format wants them, and adds the files that only it has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from flinkenv_core.errors import UsageError
from flinkenv_core.install.resolver import JARS
from flinkenv_packager.artifact import aws
from flinkenv_packager.assemble import bytecode, includes, libraries, licences, tree
from flinkenv_packager.assemble.fetched import Fetched, names_of
from flinkenv_packager.assemble.formats import wheels
from flinkenv_packager.assemble.libraries import Libraries
from flinkenv_packager.assemble.parts import Member, Part, folder, of_file
from flinkenv_packager.locking.lock import Lock

OWN = "flinkenv"  # The part that holds links, the start-up hook and the manifest.


@dataclass(frozen=True)
class Layout:
    lock: Lock  # With the libraries that were vendored.
    parts: tuple[Part, ...]
    links: tuple[Member, ...] = ()  # They go before their targets.
    runtime_properties: Mapping[str, str] = field(default_factory=dict)
    conda_packages: Sequence[licences.CondaPackage] = ()


def environment(
    fetched: Fetched, parts: Sequence[Part], vendored: Libraries, compiled: Sequence[Part]
) -> Layout:
    """An interpreter with its packages, which needs only glibc of a host."""
    python = fetched.plan.python
    interpreter = parts[0]
    lock = replace(fetched.lock, libraries=vendored.pins)
    own = tree.startup(python, vendored.preloaded, lock.versions)
    if JARS in lock.versions and JARS not in names_of(fetched.installed):
        own.append(tree.jars_metadata(tree.site_packages(python), lock.versions[JARS]))
    of_conda = licences.conda_packages([interpreter, *vendored.parts], lock)
    texts = licences.of_conda(of_conda, licences.StandardTexts(lock, fetched.installed))

    stable = {tree.INTERPRETER, libraries.NAME, *names_of(fetched.runtime)} - {JARS}
    everything = [*includes.in_pieces(parts), *vendored.parts, *compiled]
    marked = [replace(part, is_stable=part.name in stable) for part in everything]
    return Layout(
        lock,
        (Part(OWN, tuple(own)), *marked, texts),
        links=tuple(tree.links(python, interpreter)),
        conda_packages=of_conda,
    )


def aws_zip(fetched: Fetched, parts: Sequence[Part]) -> Layout:
    """The job, its jar, and the packages that the service's PyFlink does not bring."""
    job = fetched.lock.contents.job
    assert job
    own = [of_file(job.name, job, executable=False)]
    bytecode.require_compilable(Part("job", tuple(own)), fetched.plan.python)
    properties = {"python": job.name}

    importable = []
    for part in parts:  # Not scripts, headers and the like.
        inside = [member for member in part.members if member.path.startswith(aws.PACKAGES_FOLDER)]
        importable.append(replace(part, members=tuple(inside)))
    if any(part.members for part in importable):
        properties["pyFiles"] = aws.PACKAGES_FOLDER
        own.append(folder(aws.PACKAGES_FOLDER))  # The service looks for an entry of this name.
    if jar := fetched.lock.contents.jar:
        properties["jarfile"] = f"lib/{jar.name}"
        own.append(of_file(properties["jarfile"], jar, executable=False))
    return Layout(
        fetched.lock, (Part("job", tuple(own)), *importable), runtime_properties=properties
    )


def wheelhouse(fetched: Fetched, parts: Sequence[Part], work: Path, threads: int) -> Layout:
    if not any(part.members for part in parts):
        raise UsageError(
            "The wheelhouse would be empty: the cluster's Python has Flink itself.",
            "Name the packages that your job needs, or pass --include.",
        )
    return Layout(fetched.lock, wheels.pack(parts, fetched.installed, work, threads))
