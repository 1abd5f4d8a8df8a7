"""From requirements to exact pins with hashes."""

import contextlib
import datetime
import logging
import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.requirements import Requirement

from flinkenv_core.errors import ConflictError, MachineError, NoWheelError
from flinkenv_core.faults import table
from flinkenv_core.install import uv
from flinkenv_core.install.conda import Interpreter
from flinkenv_core.install.index_settings import DEFAULTS, IndexSettings
from flinkenv_core.install.markers import name_of
from flinkenv_core.system import cache
from flinkenv_core.system.files import digest
from flinkenv_core.system.process import Finished

log = logging.getLogger("flinkenv")

JARS = "apache-flink-libraries"


@dataclass(frozen=True)
class Pin:
    name: str
    version: str  # Empty for a direct reference, whose version only its files tell.
    hashes: tuple[str, ...] = ()
    direct: str = ""  # The URL or path of a package that is not from an index.

    @property
    def requirement(self) -> str:
        wanted = f"{self.name} @ {self.direct}" if self.direct else f"{self.name}=={self.version}"
        return " ".join([wanted, *(f"--hash={value}" for value in self.hashes)])


@dataclass(frozen=True)
class ResolveRequest:
    python: Interpreter
    requirements: tuple[str, ...]
    constraints: tuple[str, ...] = ()
    overrides: tuple[str, ...] = ()  # These replace what any package declares.
    preferred: Mapping[str, str] = field(default_factory=dict)  # Kept unless forced to move.
    settings: IndexSettings = DEFAULTS
    # Pairs of a package and a dependency of it, whose declared range does not count.
    lifted: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Resolution:
    pins: tuple[Pin, ...]
    repairs: tuple[table.Fault, ...] = ()
    # Known faults that remain, because the request rules out their repair.
    unrepaired: tuple[table.Fault, ...] = ()
    forced: tuple[str, ...] = ()  # Requirements that went past another package's cap.
    without_wheels: tuple[str, ...] = ()
    settings: IndexSettings = DEFAULTS  # Under which the pins are found again.
    download_bytes: int = 0  # As far as the index tells.

    @property
    def versions(self) -> dict[str, str]:
        return {pin.name: pin.version for pin in self.pins}


def revision_of(address: str) -> str:
    """The end of a repository's address, such as @COMMIT#subdirectory=lib; else empty."""
    found = re.search(r"@[0-9a-f]{40}(?=#|$)", address)
    folder = re.search(r"[#&](subdirectory=[^&]+)", address)
    return found[0] + (f"#{folder[1]}" if folder else "") if found else ""


def resolve(request: ResolveRequest) -> Resolution:
    """Raises ConflictError, with uv's explanation as its `log`, if nothing fits."""
    with cache.scratch() as work:
        return _parse(_compile(request, work))


def resolve_today(request: ResolveRequest) -> Resolution:
    """Like `resolve`, but the answer is kept for the day. Not for local packages, which change."""

    def ask(_: Path) -> dict[str, str]:
        with cache.scratch() as work:
            try:
                return {"pins": _compile(request, work)}
            except ConflictError as conflict:
                if "not found in the" in conflict.cause:
                    raise  # An index that was set up wrongly may be right in a minute.
                return {"conflict": conflict.log}

    asked = vars(request) | {"python": (request.python.version, request.python.platform)}
    indexes = {k: v for k, v in os.environ.items() if k.startswith(("UV_", "PIP_"))}
    indexes |= request.settings.environment()
    key = digest(asked, indexes, _in_folders(request.settings), datetime.date.today())
    answer = cache.entry("resolutions", key, ask).facts()
    if "conflict" in answer:
        raise _conflict(answer["conflict"])
    return _parse(answer["pins"])


def resolve_beside_flink(request: ResolveRequest, of_flink: Collection[str]) -> Resolution:
    """Like `resolve`, where the first requirement is Flink, whose own answer is kept for the day.

    The index is asked only about the rest, unless that would move one of Flink's packages.
    `of_flink` names the packages that Flink is expected to bring.
    """
    flink, *others = request.requirements
    has_address = any("@" in line for line in request.constraints)  # What it holds may change.
    # Such settings may take one of Flink's packages from elsewhere, or count on seeing all.
    is_special = (
        request.overrides or request.lifted or request.settings.table or request.settings.bound
    )
    if is_special or has_address or any(line.startswith("-") for line in others):
        return resolve(request)
    with contextlib.suppress(ConflictError):
        base = _flink_alone(replace(request, requirements=(flink,)), of_flink)
        unmet = tuple(line for line in others if not _is_met(Requirement(line), base.versions))
        beside = replace(
            request, requirements=unmet, preferred={**request.preferred, **base.versions}
        )
        added = resolve(beside).pins if unmet else ()
        if all(base.versions.get(pin.name, pin.version) == pin.version for pin in added):
            pins = {pin.name: pin for pin in (*base.pins, *added)}
            return Resolution(tuple(pins[name] for name in sorted(pins)))
    return resolve(request)


def _flink_alone(request: ResolveRequest, of_flink: Collection[str]) -> Resolution:
    # An earlier lock's other pins would make each rebuild a new question.
    relevant = {name: version for name, version in request.preferred.items() if name in of_flink}
    found = resolve_today(replace(request, preferred=relevant))
    unexpected = [pin for pin in found.pins if pin.name not in of_flink]
    if all(request.preferred.get(pin.name, pin.version) == pin.version for pin in unexpected):
        return found
    return resolve_today(request)


def resolve_repaired(
    request: ResolveRequest,
    ask: Callable[[ResolveRequest], Resolution] = resolve_today,
    *,
    frozen: Collection[str] = (),
    faults_of: Callable[[Resolution], list[table.Fault]] | None = None,
) -> Resolution:
    """Resolves, then adds the bounds that repair the faults of what that gave.

    The faults are those that the fault table predicts, unless `faults_of` finds them. Packages
    named in `frozen` are not touched.
    """
    resolution = ask(request)
    repairs: list[table.Fault] = []
    tried: set[str] = set()
    while True:
        if faults_of:
            present = faults_of(resolution)
        else:
            present = table.predict(resolution.versions | {"python": request.python.version})
        fault = next((f for f in present if f.repair and f.repair not in tried), None)
        if fault is None:
            return replace(
                resolution,
                repairs=(*resolution.repairs, *repairs),
                unrepaired=(*resolution.unrepaired, *present),
            )
        tried.add(fault.repair)
        if name_of(Requirement(fault.repair)) in frozen:
            continue
        repaired = replace(request, requirements=(*request.requirements, fault.repair))
        with contextlib.suppress(ConflictError):
            resolution = ask(repaired)
            request = repaired
            repairs.append(fault)


def _in_folders(settings: IndexSettings) -> list[tuple[Path, int]]:
    offered = [file for folder in settings.folders() for file in folder.glob("*")]
    return sorted((file, file.lstat().st_mtime_ns) for file in offered)


def _is_met(wanted: Requirement, versions: Mapping[str, str]) -> bool:
    version = versions.get(name_of(wanted), "")
    return bool(version) and not (wanted.extras or wanted.url) and version in wanted.specifier


def _compile(request: ResolveRequest, work: Path) -> str:
    def listed(name: str, lines: Sequence[str]) -> Path:
        (work / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return work / name

    lifted = [
        {"package": {"name": owner}, "dependencies": [name]} for owner, name in request.lifted
    ]
    sources = uv.write_request(
        work, request.requirements, request.settings, override_dependencies=lifted
    )
    # uv keeps the versions that its output file already has, where it can.
    output = listed("pins.txt", [f"{n}=={v}" for n, v in request.preferred.items() if v])
    index = cache.folder("index", "uv")
    arguments = [
        *("pip", "compile", *sources),
        f"--constraints={listed('constraints.in', request.constraints)}",
        f"--overrides={listed('overrides.in', request.overrides)}",
        f"--output-file={output}",
        f"--cache-dir={index.path}",
        *("--generate-hashes", "--no-header", "--no-annotate", "--quiet"),
        *uv.target_options(request.python),
    ]
    try:
        done = uv.run(arguments, cwd=work, settings=request.settings)
    except MachineError as unreachable:
        done = _from_uvs_cache(arguments, work, request.settings, unreachable)
    if not done.ok:
        raise _conflict(done.output)
    return output.read_text(encoding="utf-8")


def _from_uvs_cache(
    arguments: Sequence[str], work: Path, settings: IndexSettings, unreachable: MachineError
) -> Finished:
    """A closed network may be given a cache."""
    with contextlib.suppress(MachineError):
        if (done := uv.run([*arguments, "--offline"], cwd=work, settings=settings)).ok:
            log.warning("The index does not answer; resolving from what it said earlier.")
            return done
    raise unreachable


def _conflict(output: str) -> ConflictError:
    reason = " ".join(re.sub(r"[\u2500-\u25ff\u00d7]", " ", output).split())
    reason = re.sub(r"^.*?No solution found when resolving dependencies:?( cause:)? ", "", reason)
    kind = NoWheelError if "has no usable wheels" in reason else ConflictError
    return kind(
        f"No set of packages fits: {reason[:600]}", "Loosen or remove one of the pins.", log=output
    )


def _parse(text: str) -> Resolution:
    pins = []
    for line in text.replace("\\\n", " ").splitlines():
        wanted, *hashes = (part.strip() for part in line.split(" --hash="))
        if not wanted or wanted.startswith("#"):
            continue
        requirement = Requirement(wanted)
        version = next((spec.version for spec in requirement.specifier), "")
        name = name_of(requirement)
        pins.append(Pin(name, version, tuple(sorted(hashes)), requirement.url or ""))
    return Resolution(tuple(pins))
