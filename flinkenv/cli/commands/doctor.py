import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from flinkenv.cli import consulting, options, output
from flinkenv_core.facts import settings
from flinkenv_matrix.model import store
from flinkenv_packager import doctor
from flinkenv_packager.doctor import Report

_SHOWN = ("apache-flink", "pandas", "pyarrow", "numpy")


def command(
    path: Annotated[
        Path,
        typer.Argument(
            metavar="PATH", help="An interpreter, a venv, a dependency file or an archive."
        ),
    ],
    flink: Annotated[str | None, options.axis_option("flink", "Your cluster's Flink.")] = None,
    python: Annotated[str | None, options.axis_option("python", "The job's Python.")] = None,
    java: Annotated[str | None, options.axis_option("java", "Your cluster's Java.")] = None,
    glibc: Annotated[
        str | None, typer.Option(metavar="V", help="Your cluster's glibc, from `ldd --version`.")
    ] = None,
    machine: Annotated[
        str | None, typer.Option(metavar="CPU", help="Your cluster's CPU: x86_64 or aarch64.")
    ] = None,
    extra: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Also read this extra of a pyproject.toml."),
    ] = None,
    allow_undeclared: Annotated[
        bool, typer.Option("--allow-undeclared", help="Let a file's pins go past declared ranges.")
    ] = False,
    results_folder: options.Results = None,
    as_json: options.Json = False,
) -> None:
    """Check an interpreter, a venv, a dependency file or anyone's archive.

    Gives each fault with its fix, and the table's verdict on the versions. An archive is
    neither unpacked nor run. Exits 1 if there is an error; warnings leave it at 0.

    \b
    Examples:
      flinkenv doctor venv.zip
      flinkenv doctor env.tar.gz --flink 1.20.5 --glibc 2.17
      flinkenv doctor .venv
      flinkenv doctor requirements.txt --flink 1.20 --json
    """
    configured = settings.load()
    target = doctor.ClusterFacts(
        flink or _if_only(configured.flink),
        python or _if_only(configured.python),
        java or _if_only(configured.java),
        glibc or configured.glibc,
        machine or "",
        tuple(extra or ()),
        allow_undeclared or configured.allow_undeclared,
    )
    own = consulting.own_results(results_folder, configured)
    report = doctor.examine(path, target, store.load(own) if own else ())
    if as_json:
        output.answer_json({"ok": report.ok, **asdict(report)})
    else:
        _show(path, report)
    raise typer.Exit(0 if report.ok else 1)


def _if_only(versions: tuple[str, ...]) -> str:
    """Several versions are a matrix's axis, and say nothing about one cluster."""
    return versions[0] if len(versions) == 1 else ""


def _show(path: Path, report: Report) -> None:
    found = [f"Python {report.python}"] if report.python else []
    found += [f"{name} {report.packages[name]}" for name in _SHOWN if name in report.packages]
    output.answer(f"{path} ({report.subject}){': ' if found else ''}{', '.join(found)}")
    for finding in report.findings:
        output.answer(f"\n{finding.severity}: {finding.cause} [{finding.id}]")
        if finding.evidence:
            output.answer(textwrap.indent(finding.evidence, "    "))
        if finding.fix:
            output.answer(textwrap.indent(f"Fix: {finding.fix}", "  "))
    if verdict := report.verdict:
        output.answer(f"\nTable: {verdict.outcome} ({verdict.summary}).")
        for described in verdict.nearest:
            output.answer(f"  Passed nearby: {described}")
        if verdict.outcome == "untested":
            output.answer(f"  To settle it: {verdict.command}")
    errors, warnings = (sum(f.severity == s for f in report.findings) for s in ("error", "warning"))
    output.answer(f"\n{output.counted(errors, 'error')}, {output.counted(warnings, 'warning')}.")
