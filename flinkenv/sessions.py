"""Turns cells into nox sessions.

In a noxfile::

    import flinkenv.sessions

    flinkenv.sessions.register()

Under `nox -j`, each session is a process of its own. It sends its cell back to the first nox
process, whose runner keeps the JVMs warm.
"""

import argparse
import atexit
import contextlib
import os
import tempfile
import threading
from collections.abc import Callable, Iterable, Sequence
from multiprocessing.connection import Client, Connection, Listener
from pathlib import Path

import nox

from flinkenv_core.errors import FlinkenvError
from flinkenv_core.facts import settings
from flinkenv_core.facts.versions import minor_of
from flinkenv_matrix.model import plan
from flinkenv_matrix.model.cell import AXES, Cell, cross
lazy from flinkenv.cli.session_host import Host

_HOST_VARIABLE = "FLINKENV_NOX_HOST"

CellRequest = tuple[
    Cell, str, Sequence[str]
]  # The cell, its suite, and nox's own arguments after `--`.
Answer = tuple[bool, str]  # Whether the session succeeds, and what it says.


def register() -> None:
    """A session for each cell of `[tool.flinkenv]`, which fails unless the cell passes."""
    try:
        configured = settings.load()
        wanted = cross(**{axis: getattr(configured, axis) for axis in AXES})
    except FlinkenvError as error:
        raise SystemExit(f"error: {error}") from None
    ask = _connect(configured, only_regressions=False)
    for cell in wanted:
        _add_session(cell, configured.suite, ask, default=True, roles=())


def register_published() -> None:
    """A session for each cell of flinkenv's own table, which fails only if it used to pass."""
    ask = _connect(settings.Settings(), only_regressions=True)
    for planned in plan.published_matrix():
        default = "default" in planned.roles
        suite = "smoke" if default else planned.suite
        _add_session(planned.cell, suite, ask, default=default, roles=planned.roles)


def _add_session(
    cell: Cell,
    suite: str,
    ask: Callable[[CellRequest], Answer],
    default: bool,
    roles: Iterable[str],
) -> None:
    def run_cell(session: nox.Session) -> None:
        succeeded, report = ask((cell, suite, session.posargs))
        (session.log if succeeded else session.error)(report)

    steps = {name: minor_of(version) for name, version in cell.pinned.items()}
    axes = {"flink": minor_of(cell.flink), "python": cell.python, "java": cell.java, **steps}
    if not axes.get("pyarrow", "0").startswith("0"):
        axes["pyarrow"] = axes["pyarrow"].partition(".")[0]
    # A dot would break the expressions of `nox -k`.
    tags = ["cells", *roles, *(f"{axis}_{v.replace('.', '_')}" for axis, v in axes.items())]
    nox.session(name=cell.id, tags=tags, default=default, venv_backend="none", allow_parallel=True)(
        run_cell
    )


def _connect(
    configured: settings.Settings, only_regressions: bool
) -> Callable[[CellRequest], Answer]:
    parent, _, address = os.environ.get(_HOST_VARIABLE, "").partition(":")
    if parent == str(os.getppid()):
        return lambda job: _ask_host(address, job)

    lock = threading.Lock()
    started: list[Host] = []

    def ask(job: CellRequest) -> Answer:
        cell, suite, arguments = job
        try:
            with lock:
                if not started:
                    started.append(Host(configured, _parse(arguments), only_regressions))
            return started[0].run(cell, suite)
        except (FlinkenvError, OSError, argparse.ArgumentError) as error:
            return False, str(error)

    private = tempfile.TemporaryDirectory(prefix="flinkenv-")
    listener = Listener(f"{private.name}/socket", backlog=64)
    os.environ[_HOST_VARIABLE] = f"{os.getpid()}:{listener.address}"
    threading.Thread(target=_serve, args=(listener, ask), daemon=True).start()

    @atexit.register
    def finish() -> None:
        with private:
            listener.close()
        for host in started:
            host.finish()

    return ask


def _serve(listener: Listener, ask: Callable[[CellRequest], Answer]) -> None:
    def answer(connection: Connection) -> None:
        with connection, contextlib.suppress(OSError, EOFError, KeyboardInterrupt):
            connection.send(ask(connection.recv()))

    with contextlib.suppress(OSError):
        while True:
            threading.Thread(target=answer, args=(listener.accept(),), daemon=True).start()


def _ask_host(address: str, job: CellRequest) -> Answer:
    with Client(address) as connection:
        connection.send(job)
        answer: Answer = connection.recv()
    return answer


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="nox --", exit_on_error=False, add_help=False)
    parser.add_argument("--results", type=Path)
    parser.add_argument("--suite", default="")
    parser.add_argument("--timeout", type=int, default=0)
    parser.add_argument("--fresh-jvm", action="store_true")
    parser.add_argument("--rerun", action="store_true")
    parsed, unknown = parser.parse_known_args(arguments)
    if unknown:
        raise argparse.ArgumentError(
            None, f"Cells do not take {unknown[0]}. {parser.format_usage()}"
        )
    return parsed
