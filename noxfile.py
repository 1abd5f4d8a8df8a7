"""Every cell of the published matrix is a session; a bare `nox` runs a few. Then the upkeep."""

import sys
from pathlib import Path

import nox

import flinkenv.sessions

ROOT = Path(__file__).resolve().parent
task = nox.session(venv_backend="none", default=False)


def python(session: nox.Session, *arguments: str, **options: object) -> None:
    session.run(sys.executable, *arguments, **options)


@task
def tests(session: nox.Session) -> None:
    """Lint, then the tests, real Flink jobs among them. Arguments go to pytest."""
    if not session.posargs:
        lint(session)
    in_parallel = ("--numprocesses=2", "--dist=loadgroup", "--no-loadscope-reorder")
    python(session, "-m", "pytest", *in_parallel, *session.posargs)


@task
def lint(session: nox.Session) -> None:
    """ruff on all code, mypy on the source, and the direction of imports."""
    python(session, "-m", "ruff", "check", ".", "noxw")
    python(session, "-m", "ruff", "format", "--check", ".", "noxw")
    python(session, "-m", "mypy")
    session.run(Path(sys.executable).with_name("lint-imports"))


@task
def matrix(session: nox.Session) -> None:
    """Run every new or changed cell into results/. Arguments go to `flinkenv test --all`."""
    command = ("-m", "flinkenv", "test", "--all", "--results=results", *session.posargs)
    python(session, *command, success_codes=[0, 1])  # A failing cell is a result.


@task
def publish(session: nox.Session) -> None:
    """Merge the given folders into results/, and rewrite every generated file."""
    from flinkenv.cli import reference
    from flinkenv_matrix.upkeep.publish import update_checkout

    if session.posargs:
        python(session, "-m", "flinkenv", "merge", *session.posargs, "--into=results")
    (ROOT / "docs/reference.md").write_text(reference.page(), encoding="utf-8")
    session.log(f"Rewrote the command reference, and {len(update_checkout(ROOT))} other files.")


@task
def site(session: nox.Session) -> None:
    """Write the page, its JSON and CSV, and the constraints files to site/."""
    from flinkenv_matrix.upkeep.publish import write_site

    write_site(ROOT / "site")


@task
def picture(session: nox.Session) -> None:
    """Retake the README's picture of the page."""
    python(session, "tests/samples/chromium.py")


@task
def images(session: nox.Session) -> None:
    """Make the stand-in Docker images that the tests run on. Needs root and debootstrap."""
    python(session, "tests/samples/stand_ins.py")


@task
def discover(session: nox.Session) -> None:
    """Add new releases of Flink, pandas and pyarrow to the matrix's data."""
    from flinkenv_matrix.upkeep import discovery

    discovery.refresh()
    # In a new process, since this one has read the old releases.
    python(session, "-c", "from flinkenv_matrix.upkeep import discovery; discovery.refresh_caps()")


@task
def benchmark(session: nox.Session) -> None:
    """Run a script of benchmarks/: cells, archives, commands, diagnosis or shared_jvm."""
    name, *arguments = session.posargs or ["cells"]
    python(session, f"benchmarks/{name}.py", *arguments)


flinkenv.sessions.register_published()
