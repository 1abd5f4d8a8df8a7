"""Checks an interpreter or a venv where it stands, by asking it."""

import json
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from flinkenv_core.errors import UsageError
from flinkenv_core.faults import blame, table
from flinkenv_core.system import process
from flinkenv_core.system.resources import PROBES
from flinkenv_packager.artifact.layout import layout_of
from flinkenv_packager.artifact.reader import ArchiveMember
from flinkenv_packager.doctor import binaries, packages
from flinkenv_packager.doctor.contents import Gathered
from flinkenv_packager.doctor.report import ClusterFacts, Finding, Report, known, spaced_path

TIMEOUT = 180
_FACTS = re.compile(r"^FLINKENV-FACTS (.+)\n", re.MULTILINE)
_REMAKE = "Make the environment anew, with a Python that is on this machine."


def examine(python: Path, target: ClusterFacts) -> Report:
    # Not resolved: a venv's interpreter is a link, and knows its venv only by the link's place.
    python = Path(os.path.abspath(python))
    probe = (PROBES / "self_report.py").read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as empty:
        try:
            done = process.run([python, "-B", "-c", probe], cwd=Path(empty), timeout=TIMEOUT)
        except OSError as error:
            said = f'Cannot run program "{python}": error={error.errno}, {error.strerror}'
            return _not_running(python, process.Finished(1, said))
    if not (found := _FACTS.search(done.output)):
        return _not_running(python, done)
    facts = json.loads(found[1])

    contents = Gathered()
    members: dict[str, ArchiveMember] = {}
    for folder in reversed(facts["sites"]):
        listing = contents.add_folder(Path(folder))
        # Python finds the package that comes first on its path.
        hidden = layout_of(listing).packages.keys()
        members = {n: m for n, m in members.items() if not hidden & _packages_in(n, m)} | listing
    contents.texts = {name: text for name, text in contents.texts.items() if name in members}
    layout = layout_of(members)
    versions = packages.versions_of(layout, contents.texts)

    findings = [*packages.check(layout, contents, facts["python"])]
    findings += _check_start(python, facts, done.output[: found.start()])
    if "apache-flink" in versions and not done.ok:
        findings.append(_import_failure(done, versions | {"python": facts["python"]}))
    # It runs here, so only the user can say that it is meant for another machine.
    if target.machine:
        findings += binaries.check_platform(contents, "", target)
    if target.glibc:
        findings += binaries.check_glibc(contents, "", target)
    return Report("environment", findings, facts["python"], versions, interpreter=str(python))


def _packages_in(name: str, member: ArchiveMember) -> set[str]:
    return set(layout_of({name: member}).packages) if "-info" in name else set()


def _not_running(python: Path, done: process.Finished) -> Report:
    if python.is_symlink() and not python.exists():
        cause = f"{python} is a link to {os.path.realpath(python)}, which is not there."
        finding = Finding("interpreter-not-found", "error", cause, _REMAKE)
    elif found := _diagnosed(done, {}):
        finding = found
    else:
        raise UsageError(
            f"{python} does not answer as Python 3 does: "
            f"{done.output.strip()[-200:] or 'no output'}",
            "Give an interpreter, a venv's folder, a dependency file or an archive.",
        )
    return Report("environment", [finding], interpreter=str(python))


def _check_start(python: Path, facts: dict[str, Any], chatter: str) -> Iterator[Finding]:
    if any(character.isspace() for character in str(python)):
        yield spaced_path(str(python))
    if chatter:
        cause = "The interpreter prints while it starts, and Flink takes that for part of a path."
        yield known("interpreter-prints-at-start", cause, chatter.strip().partition("\n")[0][:400])
    if facts["pyflink"]:
        runner = Path(facts["pyflink"], "bin", "pyflink-udf-runner.sh")
        if not Path(facts["pyflink"]).is_dir():
            yield known("pyflink-from-zip", f"PyFlink is imported from {facts['pyflink']}.")
        elif not runner.is_file():
            yield known("runner-missing", f"{runner} is missing; it starts every worker.")
        elif not os.access(runner, os.X_OK):
            fix = "Run `chmod +x` on it."
            yield Finding("runner-not-executable", "error", f"{runner} lost the execute bit.", fix)
    if not facts["trusts_authorities"]:
        cause = "TLS will fail: this Python's ssl module finds no CA certificates."
        yield known("no-ca-certificates", cause, severity="warning")


def _import_failure(done: process.Finished, versions: table.Versions) -> Finding:
    if found := _diagnosed(done, versions):
        return found
    ending = f"takes over {TIMEOUT} s" if done.timed_out else f"fails (exit code {done.returncode})"
    evidence = "\n".join(_FACTS.split(done.output)[-1].strip().splitlines()[-4:])
    return known("import-failed", f"Importing what a worker imports {ending}.", evidence)


def _diagnosed(done: process.Finished, versions: table.Versions) -> Finding | None:
    cause = blame.cause_of(done, versions)
    if cause.fault in ("", blame.HANG):
        return None
    return Finding(cause.fault, "error", cause.text, cause.fix, cause.evidence)
