"""Which parts each format holds, and where. Every layout is slimmed and audited."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from flinkenv_core.errors import UsageError
from flinkenv_core.flink.loader_log import BARE_HOST_LIBRARIES, GLIBC_LIBRARIES
from flinkenv_core.install import distributions, needs
from flinkenv_core.install.distributions import Distribution
from flinkenv_core.install.resolver import JARS
from flinkenv_packager.artifact import aws
from flinkenv_packager.artifact.manifest import Format
from flinkenv_packager.assemble import audit, bytecode, includes, libraries, licences, slim, tree
from flinkenv_packager.assemble import parts as members
from flinkenv_packager.assemble.formats import wheels
from flinkenv_packager.assemble.includes import Included
from flinkenv_packager.assemble.parts import Member, Part, of_file
from flinkenv_packager.assemble.write.output import for_each
from flinkenv_packager.locking.choose import FLINK
from flinkenv_packager.locking.lock import Lock
from flinkenv_packager.locking.plan import Plan

log = logging.getLogger("flinkenv")

OWN = "flinkenv"  # The part that holds links, the start-up hook and the manifest.
_RUNTIME_ROOTS = (FLINK, "setuptools")  # Old Beams import the second without asking for it.


@dataclass(frozen=True)
class Layout:
    lock: Lock  # With what only the files could tell: direct pins' versions, and libraries.
    parts: tuple[Part, ...]
    links: tuple[Member, ...] = ()  # They go before their targets.
    runtime: tuple[str, ...] = ()
    shipped: tuple[str, ...] = ()
    runtime_properties: Mapping[str, str] = field(default_factory=dict)
    conda_packages: Sequence[licences.CondaPackage] = ()


@dataclass(frozen=True)
class Material:
    """What every layout is made from."""

    plan: Plan
    installed: Sequence[Distribution]
    included: Included
    threads: int

    @property
    def lock(self) -> Lock:
        versions = {package.pin.name: package.version for package in self.installed}
        pins = [replace(p, version=p.version or versions[p.name]) for p in self.plan.lock.pins]
        from_source = [p for p in self.installed if p.pin.name in self.plan.lock.builders]
        builders = {package.pin.name: tree.builder(package) for package in from_source}
        return replace(self.plan.lock, pins=tuple(pins), builders=builders)

    @property
    def standard_texts(self) -> licences.StandardTexts:
        return licences.StandardTexts(self.plan.lock, self.installed)

    @property
    def added(self) -> list[str]:
        """What a cluster with PyFlink has to be given: the requirements, and what they need."""
        lock = self.plan.lock
        needed = [r.requirement for r in lock.repairs if r.fault in needs.CERTAIN + needs.UNCERTAIN]
        return [*lock.requirements, *needed]

    def needed_by(self, roots: Sequence[str], without: Collection[str] = ()) -> list[Distribution]:
        among = [package for package in self.installed if package.pin.name not in without]
        return distributions.needed_and_declared(among, roots, self.plan.lock.python)[0]


def fetch(
    plan: Plan, format_: Format, included: Included, threads: int, without: Collection[str] = ()
) -> Material:
    log.info("Collecting %d packages", len(plan.pins))
    installed = plan.fetch(without if format_ == "venv" else (JARS, *without))
    return Material(plan, [_as_locked(package, plan) for package in installed], included, threads)


def _as_locked(package: Distribution, plan: Plan) -> Distribution:
    """A back end that was released since the lock would write other metadata."""
    locked = plan.lock.builders.get(package.pin.name)
    if not locked or locked == tree.builder(package):
        return package
    return distributions.fetch(package.pin, plan.python, plan.settings, locked)


def lay_out(material: Material, format_: Format, work: Path) -> Layout:
    if format_ == "aws":
        return _aws(material)
    if format_ == "wheelhouse":
        return _wheelhouse(material, work)
    return _environment(material, with_jars=format_ == "venv")


def lock_with_libraries(material: Material) -> Lock:
    """The lock as a build of an environment would write it."""
    parts = _stripped(_interpreter_and_packages(material, with_jars=False), material)
    return replace(material.lock, libraries=libraries.bring(parts, material.lock).pins)


def _interpreter_and_packages(material: Material, *, with_jars: bool) -> list[Part]:
    python = material.plan.python
    # zoneinfo turns to the tzdata package where there is one.
    base = tree.interpreter(python, with_time_zones="tzdata" not in material.plan.lock.versions)
    return [base, *_packages(material, tree.site_packages(python), with_jars=with_jars)]


def _environment(material: Material, *, with_jars: bool) -> Layout:
    """An interpreter with its packages, which needs only glibc of a host."""
    lock, python = material.lock, material.plan.python
    site = tree.site_packages(python)
    parts = _stripped(_interpreter_and_packages(material, with_jars=with_jars), material)
    base = parts[0]
    brought = libraries.bring(parts, lock)
    audit.check_binaries([*parts, *brought.parts], lock, GLIBC_LIBRARIES)
    own = tree.startup(python, brought.preloaded, lock.versions)
    if JARS in lock.versions and not with_jars:
        own.append(tree.jars_metadata(site, lock.versions[JARS]))
    runtime = [p for p in material.needed_by(_RUNTIME_ROOTS) if p.pin.name != JARS]
    stable = {tree.INTERPRETER, libraries.NAME, *(package.pin.name for package in runtime)}
    parts = [piece for p in parts for piece in (p.pieces() if p.name == includes.NAME else [p])]
    parts += [*brought.parts, *_bytecode(material, parts, runtime)]
    parts = [replace(part, is_stable=part.name in stable) for part in parts]
    lock = replace(lock, libraries=brought.pins)
    of_conda = licences.conda_packages([base, *brought.parts], lock)
    return Layout(
        lock,
        (Part(OWN, tuple(own)), *parts, licences.of_conda(of_conda, material.standard_texts)),
        links=tuple(tree.links(python, base)),
        conda_packages=of_conda,
    )


def _aws(material: Material) -> Layout:
    """The job, its jar, and the packages that the service's PyFlink does not bring."""
    lock, job, jar = material.lock, material.lock.contents.job, material.lock.contents.jar
    assert job
    of_flink = {package.pin.name for package in material.needed_by([FLINK])}
    needed = {p.pin.name for p in material.needed_by(material.added, [FLINK, "apache-beam"])}
    # Where the requirements move a package of Flink's, the service's copy will not do.
    shipped = needed.difference(aws.PROMISED) | of_flink.intersection(lock.moved)
    folder = aws.PACKAGES_FOLDER
    layout = _packages_only(material, folder, shipped)
    parts = [
        replace(part, members=tuple(m for m in part.members if m.path.startswith(folder)))
        for part in layout.parts
    ]
    properties = {"python": job.name}
    own = [of_file(job.name, job, executable=False)]
    bytecode.require_compilable(Part("job", tuple(own)), material.plan.python)
    if any(part.members for part in parts):
        properties["pyFiles"] = folder
        own.append(members.folder(folder))  # The service looks for an entry of this name.
    if jar:
        properties["jarfile"] = f"lib/{jar.name}"
        own.append(of_file(properties["jarfile"], jar, executable=False))
    return replace(layout, parts=(Part("job", tuple(own)), *parts), runtime_properties=properties)


def _wheelhouse(material: Material, work: Path) -> Layout:
    """pip ignores what is installed, so this holds all that the requirements lead to."""
    needed = material.needed_by(material.added, without=[FLINK])
    layout = _packages_only(material, distributions.SITE, {p.pin.name for p in needed})
    if not any(part.members for part in layout.parts):
        raise UsageError(
            "The wheelhouse would be empty: the cluster's Python has Flink itself.",
            "Name the packages that your job needs, or pass --include.",
        )
    return replace(layout, parts=wheels.house(layout.parts, needed, work, material.threads))


def _packages_only(material: Material, site: str, shipped: Collection[str]) -> Layout:
    parts = _packages(material, site, with_jars=False)
    parts = _stripped([p for p in parts if p.name in (*shipped, includes.NAME)], material)
    audit.check_binaries(parts, material.lock, BARE_HOST_LIBRARIES)
    runtime = [package.pin.name for package in material.needed_by(_RUNTIME_ROOTS)]
    return Layout(
        material.lock,
        tuple(parts),
        runtime=tuple(runtime),
        shipped=tuple(sorted(shipped)),
    )


def _packages(material: Material, site: str, *, with_jars: bool) -> list[Part]:
    """The user's own code comes last."""
    included = material.included
    parts = tree.packages(material.installed, site, with_jars=with_jars)
    parts = [
        part
        if part.name == JARS
        else licences.with_text(part, package, site, material.standard_texts)
        for part, package in zip(parts, material.installed, strict=True)
    ]
    parts = slim.cut(parts, material.plan.lock.contents, site, included.excluded)
    includes.refuse_shadowing(included, parts, site)
    return [*parts, included.part(site)]


def _stripped(parts: Sequence[Part], material: Material) -> list[Part]:
    """Also refuses what the target's Python could not load of the user's own code."""
    python = material.plan.python
    parts = for_each(slim.stripped, parts, material.threads)
    own = parts[-1]
    audit.check_own_binaries(own, python.minor)
    for_each(
        lambda piece: bytecode.require_compilable(piece, python), own.pieces(), material.threads
    )
    return parts


def _bytecode(
    material: Material, parts: Sequence[Part], runtime: Sequence[Distribution]
) -> list[Part]:
    """Of Flink's own dependencies, what a worker imports. Of the user's, any module may be."""
    python = material.plan.python
    if not bytecode.is_supported(python):
        return []
    imported = bytecode.imported_by_workers(python, runtime)
    traced = {tree.INTERPRETER, *(package.pin.name for package in runtime)}

    def compiled(part: Part) -> Part:
        return bytecode.compiled(part, python, imported if part.name in traced else None)

    return for_each(compiled, parts, material.threads)
