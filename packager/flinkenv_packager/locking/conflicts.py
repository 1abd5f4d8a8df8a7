"""Tells a conflict in the user's terms: their line, the cap in the way, and a way out.

Every way out that is advised has been resolved first.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from flinkenv_core.errors import ConflictError
from flinkenv_core.facts import releases
from flinkenv_core.facts.versions import numbers
from flinkenv_core.faults.table import Fault
from flinkenv_core.install import resolver
from flinkenv_core.install.markers import name_of
from flinkenv_core.install.resolver import JARS, Resolution, ResolveRequest
from flinkenv_matrix.advice import recommend
from flinkenv_packager.inputs.model import Inputs
from flinkenv_packager.locking import caps_in_conflict
from flinkenv_packager.locking.advised import AdvisedCommand
from flinkenv_packager.locking.choose import FLINK
from flinkenv_packager.locking.solve import Solver

_NOT_ON_THE_INDEX = re.compile(
    r"([\w.-]+) was not found in the|there (?:is|are) no versions? of ([\w.-]+)"
    r"|only the following versions of ([\w.-]+)|only ([\w.-]+)\S* is available"
    r"|([\w.-]+)\S* has no (?:usable )?wheels"
)
_LAST_RESORT = {
    "capped-requirement": "No version of it fits this Flink. Remove it, or use another Flink.",
    "requirements-conflict": "Check the name, the version and the index.",
}
_WORD = re.compile(r"[\w.-]*\w")


@dataclass(frozen=True)
class Conflict:
    error: ConflictError
    request: ResolveRequest
    solver: Solver
    inputs: Inputs
    command: AdvisedCommand

    def explained(self) -> ConflictError:
        missing = [name for found in _NOT_ON_THE_INDEX.findall(self.error.cause) for name in found]
        if JARS in missing:
            return self._without_jars()
        culprits = self._culprits()
        if not culprits:
            return type(self.error)(
                self.error.cause, self.error.fix, log=self.error.log, id="requirements-conflict"
            )
        capped = [(wanted, self._caps_on(wanted)) for wanted in culprits]
        if any(caps for _, caps in capped):
            causes = [f"{self._line(r)}, {caps}." for r, caps in capped if caps]
            culprits = [r for r, caps in capped if caps]
            kind = ConflictError
            fault = "capped-requirement"
        else:
            causes = [f"{'; '.join(map(self._line, culprits))}.", self.error.cause]
            kind = type(self.error)
            fault = "requirements-conflict"
        fixes = self._ways_out(culprits) or [_LAST_RESORT[fault]]
        return kind("\n".join(causes), "\n".join(fixes), log=self.error.log, id=fault)

    def _culprits(self) -> list[Requirement]:
        """The user's own lines that take part."""
        text = " ".join(self.error.log.split())
        asked = re.findall(r"(?:you require|the-project depends on) (.*?)(?:, we|\. |$)", text)
        asked += re.findall(r"and (\S+), we can conclude", text)
        names = {str(canonicalize_name(word)) for part in asked for word in _WORD.findall(part)}
        names |= {cap.name for cap in caps_in_conflict.against(self.error, self.solver.limits)}
        found = {str(r): r for r in self.solver.limits if name_of(r) in names - {FLINK, JARS}}
        return list(found.values())

    def _line(self, wanted: Requirement) -> str:
        name = name_of(wanted)
        places = [pin.file for pin in self.inputs.locked if str(wanted) == f"{name}=={pin.version}"]
        places += [where for package, where in self.inputs.origins if package == name]
        return f"{places[0] if places else 'The project'} asks for {name}{wanted.specifier}"

    def _caps_on(self, wanted: Requirement) -> str:
        """The rest of a sentence about the user's line. Empty if no cap is in the way."""
        if direct := caps_in_conflict.against(self.error, [wanted]):
            return f"but {' and '.join(map(str, direct))}"
        caps = caps_in_conflict.read(self.error)
        # The oldest version that the line allows asks the least.
        for own in (cap for cap in caps if cap.owner not in self.solver.of_flink):
            others = {
                cap.owner: cap for cap in caps if cap.name == own.name and cap.owner != own.owner
            }
            if others and (own.owner == name_of(wanted) or own.owner not in self._asked):
                through = "" if own.owner == name_of(wanted) else f" through {own.owner}"
                opposed = " and ".join(map(str, others.values()))
                return f"which needs {own.name}{own.allowed}{through}, but {opposed}"
        return ""

    @property
    def _asked(self) -> set[str]:
        return set(map(name_of, self.solver.limits))

    def _ways_out(self, culprits: Sequence[Requirement]) -> list[str]:
        ways = []
        tested = self.solver.tested(self.request.python.minor)
        if lock_file := self._stale_project_lock(culprits):
            ways.append(
                f"If {lock_file} is older than the project, lock it again with its own tool."
            )
        for wanted in culprits:
            if pins := self._nearest_fit([wanted]):
                ways.append(f"Change it to {' and '.join(pins)}, or run: `{self._command(pins)}`")
                break
        if tested.failing:
            ways.append(f"Past the cap, it fails in the table: {tested.failing[0].cause}")
        elif not self.solver.allow_undeclared and self._resolves_past_the_caps():
            passes = tested.best and not tested.best.declared and recommend.describe(tested.best)
            evidence = (
                f"which passes in the table ({passes})" if passes else "and verify the result"
            )
            ways.append(
                f"To go past the cap, {evidence}: `{self._command((), '--allow-undeclared')}`"
            )
        return ways

    def _stale_project_lock(self, culprits: Sequence[Requirement]) -> str:
        for wanted in culprits:
            for pin in self.inputs.locked:
                if (
                    pin.name == name_of(wanted)
                    and pin.version
                    and pin.version not in wanted.specifier
                ):
                    return pin.file
        return ""

    def _nearest_fit(self, loosened: Sequence[Requirement]) -> list[str]:
        """Pins that resolve in place of these lines, and of any others that must give way too."""
        if any(wanted.url for wanted in loosened):
            return []
        free = {name_of(r): f"{name_of(r)}[{','.join(sorted(r.extras))}]" for r in loosened}
        free = {name: line.removesuffix("[]") for name, line in free.items()}

        def others(lines: Sequence[str]) -> tuple[str, ...]:
            return tuple(x for x in lines if x[0] == "-" or name_of(Requirement(x)) not in free)

        request = replace(
            self.request,
            requirements=(*others(self.request.requirements), *free.values()),
            constraints=others(self.request.constraints),
        )
        try:
            found = self.solver.solve(request)
        except ConflictError as next_one:  # uv tells one conflict at a time.
            others_too = replace(self, error=next_one)._culprits()
            more = [wanted for wanted in others_too if name_of(wanted) not in free]
            return self._nearest_fit([*loosened, *more]) if more else []
        if found.unrepaired or not all(found.versions.get(name) for name in free):
            return []
        return [f"{line}=={found.versions[name]}" for name, line in free.items()]

    def _resolves_past_the_caps(self) -> bool:
        try:
            return not replace(self.solver, allow_undeclared=True).solve(self.request).unrepaired
        except ConflictError:
            return False

    def _without_jars(self) -> ConflictError:
        asked = self.solver.flink
        patches = [r for r in releases.known().values() if r.line == asked.line and r != asked]
        patches.sort(key=lambda r: abs(numbers(r.version)[-1] - numbers(asked.version)[-1] - 0.1))
        cause = f"The index has apache-flink {asked.version}, but not its jars, {JARS}."
        for patch in patches:
            try:
                resolver.resolve_today(
                    replace(
                        self.request,
                        requirements=(f"{FLINK}=={patch.version}",),
                        constraints=(),
                        preferred={},
                    )
                )
            except ConflictError:
                continue
            advised = self._command([f"{FLINK}=={patch.version}"], flink=patch.version)
            fix = f"The nearest whole release is {patch.version}. For a cluster of it: `{advised}`"
            return ConflictError(cause, fix, log=self.error.log, id="flink-without-jars")
        fix = "Check the index: no other patch of that line is whole either."
        return ConflictError(cause, fix, log=self.error.log, id="flink-without-jars")

    def _command(self, replacements: Sequence[str], *more: str, flink: str = "") -> str:
        words = [word for line in replacements for word in ("--replace", line)]
        target = flink or self.solver.flink.version, self.request.python.minor
        return self.command.text(self.inputs, *target, *words, *more)


def unrepaired(fault: Fault, resolution: Resolution) -> ConflictError:
    names = [*fault.when, *([name_of(Requirement(fault.repair))] if fault.repair else [])]
    versions = resolution.versions
    pair = " with ".join(f"{n} {versions[n]}" for n in dict.fromkeys(names) if n in versions)
    return ConflictError(f"{pair} cannot work: {fault.cause}", fault.fix, id=fault.id)
