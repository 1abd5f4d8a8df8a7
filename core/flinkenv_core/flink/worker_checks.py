"""What a worker is asked to check of its packages, in a team's cell and in verification alike."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from flinkenv_core.faults import blame, table
from flinkenv_core.faults.blame import Cause
from flinkenv_core.probes.package_checks import MARK, OWN_CODE
from flinkenv_core.system.process import Finished
from flinkenv_core.system.resources import PROBES

MODULE = "flinkenv_package_checks"
FAULT = "package-check"
_REPORT = re.compile(rf"VerificationError: {MARK}(\[.*\])")
# numba looks a built-in up in the module that defines it, and PyFlink has put a method there.
_REPLACED_PRINT = "beam_sdk_worker_main' has no attribute 'print'"
_LIBRARY = re.compile(r"shared (object|library)|failed to find lib|\.so\b.*not found", re.I)


@dataclass(frozen=True)
class WorkerChecks:
    versions: Mapping[str, str] | None = None  # The packages to check. None: all that are there.
    requested: Sequence[str] = ()  # The direct requirements. Empty: those that nothing requires.
    skipped: Sequence[str] = ()  # Packages that the user says no job imports.
    modules: Sequence[str] = ()  # The user's own, by their top-level names.
    scripts: Sequence[str] = ()  # Those of them that do their work when imported.
    sources: Sequence[str] = ()  # Further files and folders of the user's that must compile.
    host_libraries: Sequence[str] = ()
    is_audited: bool = False  # A build has brought every library that its files link to.
    self_contained: bool = False
    notes: str = ""  # A file in which a worker on this machine tells what it is importing.

    def write(self, folder: Path) -> Path:
        """A module that runs the checks when the smoke job imports it."""
        source = (PROBES / "package_checks.py").read_text(encoding="utf-8")
        call = f"check(json.loads({json.dumps(asdict(self))!a}))"
        path = folder / f"{MODULE}.py"
        path.write_text(f"{source}\n{call}\n", encoding="utf-8")
        if self.notes:
            Path(self.notes).write_text("")
        return path

    def failure_in(self, done: Finished) -> Cause | None:
        """What the checks found. Raises MachineError if the machine made an import fail."""
        if report := _REPORT.search(done.output):
            failures = json.loads(report[1])
            errors = "\n".join(failure["error"] for failure in failures)
            blame.cause_of(Finished(1, errors, memory_ran_out=done.memory_ran_out), {})
            causes, fixes = zip(*map(_described, failures), strict=True)
            return Cause("\n".join(causes), "\n".join(dict.fromkeys(fixes)), FAULT)
        last = self._read_notes()[-1:]
        if last and "module" in last[0] and blame.cause_of(done, {}).is_silent:
            package = last[0]["package"]
            module = last[0]["module"]
            ending = "hung" if done.timed_out else "crashed"
            cause = f"The worker {ending} while it imported {module}, of {package}."
            return Cause(cause, f"To cure it, {_other_version(package)}", is_silent=True)
        return None

    def importers_of_libraries(self) -> dict[str, str]:
        """For each shared library's path, the package whose import loaded it."""
        notes = self._read_notes()
        return {path: note["package"] for note in notes for path in note.get("libraries", ())}

    def _read_notes(self) -> list[dict[str, Any]]:
        text = Path(self.notes).read_text() if os.path.exists(self.notes) else ""
        return [json.loads(line) for line in text.split("\n")[:-1]]


def uncompilable(file: str, error: str) -> tuple[str, str]:
    """The cause and the remedy for a source file of the user's."""
    return (
        f"{file} does not compile for the target's Python: {error}",
        "Mend it, choose the Python that it is written for, or leave it out with --exclude.",
    )


def _described(failure: Mapping[str, str]) -> tuple[str, str]:
    error = failure["error"]
    if failure["kind"] == "contents":
        return error, "Build the artifact again."
    if failure["kind"] == "syntax":
        return uncompilable(failure["module"], error)
    package = failure["package"]
    missing = failure["missing"]
    owner = f"{package} {failure['version']}".strip()
    cause = f"import {failure['module']} ({owner}) fails in the worker: {error}"
    if _REPLACED_PRINT in error:
        return cause, (
            "PyFlink's worker replaces `print`, which breaks this import in any environment. Run "
            "`sys.modules[print.__module__].print = print` in your code before it"
            + ("." if package == OWN_CODE else f", and pass --skip-import {package}.")
        )
    if too_old := table.find(table.by_id("glibc-too-old"), error.encode(errors="replace")):
        return f"{cause}\n{too_old.cause}", too_old.fix
    if package == OWN_CODE:
        add = f"Add the package that provides {missing} to the requirements"
        return cause, f"{add if missing else 'Mend it'}, or leave the file out with --exclude."
    if _LIBRARY.search(error):
        fix = (
            f"{package} needs a system library that no wheel brings: use a package that bundles it."
        )
        return cause, f"{fix} If your nodes have it, install it here too and pass --assume LIBRARY."
    if dependency := failure["dependency"]:
        fix = f"{owner} does not fit {dependency}: pin an older {dependency.split()[0]}, or a newer"
        return cause, f"{fix} {package}."
    if missing and missing.partition(".")[0] != failure["module"].partition(".")[0]:
        return cause, f"Add the package that provides {missing}, or {_other_version(package)}"
    return cause, f"To cure it, {_other_version(package)}"


def _other_version(package: str) -> str:
    return f"choose another version of {package}. If no job imports it, --skip-import {package}."
