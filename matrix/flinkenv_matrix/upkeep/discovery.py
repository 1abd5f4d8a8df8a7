"""Asks the package index what has been released, and rewrites the data that the plan is made of."""

import json
import sys
import tomllib
from collections.abc import Iterable
from typing import Any

import tomli_w
from packaging.requirements import Requirement

from flinkenv_core.facts import platform, releases
from flinkenv_core.facts.releases import release
from flinkenv_core.facts.versions import minor_of, numbers
from flinkenv_core.install import conda, distributions, uv
from flinkenv_core.install.resolver import ResolveRequest, resolve_today
from flinkenv_core.system import files
from flinkenv_core.system.parallel import parallel_map
from flinkenv_matrix.model.plan import published_matrix
from flinkenv_matrix.model.result import AXIS_PACKAGES
from flinkenv_matrix.model.tables import DATA

_OLDEST = {"pandas": (0, 23), "pyarrow": (0, 14)}  # A step below Flink 1.11's ranges.
_AXES_HEADER = """\
# Written by `nox -s discover`: for each Python, the newest release with a Linux wheel of each
# pandas minor and each pyarrow major.
"""


def refresh() -> None:
    """New lines inherit the newest line's Java facts, which a maintainer should then check."""
    path = releases.TABLE
    text = path.read_text(encoding="utf-8")
    lines = tomllib.loads(text)
    newest_python = max(numbers(p)[1] for line in lines.values() for p in line["pythons"])
    pythons = [f"3.{minor}" for minor in range(6, newest_python + 3)]
    flinks = dict(zip(pythons, _offered("apache-flink", pythons), strict=True))
    for version in sorted({v for offered in flinks.values() for v in offered}, key=numbers):
        if numbers(version) >= numbers(next(iter(lines))):
            _add_release(lines, version, [p for p in pythons if version in flinks[p]])
    files.write_text(path, text[: text.index("\n[")] + _render(lines))

    pythons = sorted({p for line in lines.values() for p in line["pythons"]}, key=numbers)
    axes = {
        name: {
            python: _newest_of_each_step(name, offered)
            for python, offered in zip(pythons, _offered(name, pythons), strict=True)
        }
        for name in _OLDEST
    }
    files.write_text(DATA / "axes.toml", _AXES_HEADER + _render(axes))


def refresh_caps() -> None:
    """Reads the wheels of each planned Flink that caps.toml lacks, and of its Beam."""
    path = DATA / "caps.toml"
    text = path.read_text(encoding="utf-8")
    caps = tomllib.loads(text)
    for flink in {planned.cell.flink for planned in published_matrix()} - {*caps["apache-flink"]}:
        python = conda.interpreter(release(flink).default_python)
        for pin in resolve_today(ResolveRequest(python, (f"apache-flink=={flink}",))).pins:
            if pin.name in caps:
                package = distributions.fetch(pin, python)
                declared = map(Requirement, package.metadata.values("Requires-Dist"))
                caps[pin.name][pin.version] = sorted(
                    str(r) for r in declared if r.name in AXIS_PACKAGES and "extra" not in str(r)
                )
    ordered = {
        owner: {v: caps[owner][v] for v in sorted(caps[owner], key=numbers)} for owner in caps
    }
    files.write_text(path, text[: text.index("\n[")] + _render(ordered))


def _add_release(lines: dict[str, Any], version: str, pythons: list[str]) -> None:
    newest = lines[max(lines, key=numbers)]
    line = lines.setdefault(
        minor_of(version), newest | {"versions": [], "grid_python": pythons[-1]}
    )
    line["versions"] = sorted({*line["versions"], version}, key=numbers)
    if version == line["versions"][-1]:
        line["pythons"] = pythons


def _newest_of_each_step(name: str, versions: Iterable[str]) -> list[str]:
    steps = {}
    for version in sorted(versions, key=numbers):
        parts = numbers(version)
        if parts >= _OLDEST[name]:
            steps[parts[: 1 if name == "pyarrow" and parts[0] else 2]] = version
    return list(steps.values())


def _offered(package: str, pythons: list[str]) -> list[list[str]]:
    def ask(python: str) -> list[str]:
        done = uv.run_installer(
            [
                *(sys.executable, "-m", "pip", "index", "versions", package, "--json"),
                *("--only-binary=:all:", f"--python-version={python}.99"),
                *(f"--platform={tag}" for tag in platform.native().wheel_tags),
            ]
        )
        answers = [line for line in done.output.splitlines() if line.startswith("{")]
        return list(json.loads(answers[0])["versions"]) if answers else []

    return parallel_map(ask, pythons, 2)


def _render(tables: dict[str, Any]) -> str:
    return "\n" + tomli_w.dumps(tables)
