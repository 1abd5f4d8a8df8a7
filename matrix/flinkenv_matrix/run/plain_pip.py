"""What a bare `pip install apache-flink==X` gives today, asked of pip itself."""

import datetime
import zipfile
from pathlib import Path

from packaging.utils import parse_sdist_filename, parse_wheel_filename

from flinkenv_core.errors import ConflictError
from flinkenv_core.install import distributions, uv
from flinkenv_core.install.conda import Interpreter
from flinkenv_core.install.resolver import JARS, Resolution, ResolveRequest, resolve_today
from flinkenv_core.install.venv import assemble
from flinkenv_core.system import cache, process
from flinkenv_core.system.files import digest


def resolve(flink: str, python: Interpreter) -> Resolution:
    key = digest("pip", flink, python.version, python.platform, datetime.date.today())
    pins = tuple(cache.entry("resolutions", key, lambda _: _ask_pip(flink, python)).facts())
    return resolve_today(ResolveRequest(python, pins, overrides=pins))  # This only adds the hashes.


def _ask_pip(flink: str, python: Interpreter) -> list[str]:
    newest_pip = resolve_today(ResolveRequest(python, ("pip", "setuptools", "wheel"))).pins
    with cache.scratch() as work:
        environment = assemble(work / "env", python, distributions.fetch_all(newest_pip, python))
        _write_empty_jars_wheel(work / "stand-in", flink)
        downloads = cache.folder("index", "pip")
        command: process.Command = [
            *(environment.python, "-m", "pip", "download", f"apache-flink=={flink}"),
            *("--dest=chosen", "--find-links=stand-in", f"--cache-dir={downloads.path}"),
            *("--no-input", "--disable-pip-version-check", "--progress-bar=off"),
        ]
        done = uv.run_installer(command, env=process.clean_environment(TMPDIR=work), cwd=work)
        if not done.ok:
            errors = [line for line in done.output.splitlines() if "error" in line.lower()]
            raise ConflictError(
                f"pip cannot install apache-flink=={flink}: {' '.join(errors[-1:])}",
                "Install with the constraints file for this Flink and Python.",
                log=done.output,
            )
        return sorted(_pin_of(path.name) for path in (work / "chosen").iterdir())


def _pin_of(filename: str) -> str:
    parse = parse_wheel_filename if filename.endswith(".whl") else parse_sdist_filename
    name, version, *_ = parse(filename)
    return f"{name}=={version}"


def _write_empty_jars_wheel(folder: Path, flink: str) -> None:
    """Spares pip 300 MB of jars that depend on nothing. The cell installs the real ones."""
    folder.mkdir()
    stem = f"{JARS.replace('-', '_')}-{flink}"
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        metadata = f"Metadata-Version: 2.1\nName: {JARS}\nVersion: {flink}\n"
        wheel.writestr(f"{stem}.dist-info/METADATA", metadata)
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
