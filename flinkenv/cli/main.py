"""The `flinkenv` command: finds the subcommand, and turns errors into exit codes."""

import errno
import importlib
import io
import os
import pkgutil
import sys
from typing import Annotated, NoReturn
lazy from importlib.metadata import version

import typer

from flinkenv.cli import commands, output
from flinkenv_core.errors import FlinkenvError, MachineError, UsageError
from flinkenv_core.system import signals
lazy from flinkenv_core.system.cache import cache_dir

_BAD_PATH = (errno.ENOENT, errno.EISDIR, errno.ENOTDIR, errno.ENAMETOOLONG, errno.EEXIST)


def _print_version(wanted: bool) -> None:
    if wanted:
        output.answer(f"flinkenv {version('flinkenv')}")
        raise typer.Exit


def _root(
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Show every step.")] = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Know which PyFlink environment works, and ship exactly that one.

    \b
    Examples:
      flinkenv recommend --flink 1.20
      flinkenv test --flink 1.20 --python 3.11 --pyarrow 14
      flinkenv build --flink 1.20 --python 3.11 -r requirements.txt -o env.zip
    """
    output.show_progress(verbose)


def application(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    # Importing only the command that runs keeps the quick commands quick.
    for name in [name for name in names if name in arguments[:1]] or names:
        module = importlib.import_module(f"{commands.__name__}.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(name)(module.command)
    return app


def _stop(error: FlinkenvError) -> NoReturn:
    if error.log and ({"-v", "--verbose"} & set(sys.argv)):
        output.print_progress(error.log)
    output.print_progress(f"error: {error}")
    if "--json" in sys.argv:
        output.answer_json({"error": {"cause": error.cause, "fix": error.fix}})
    sys.exit(error.exit_code)


def main() -> None:
    signals.stop_by_exception()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        application(sys.argv[1:])(prog_name="flinkenv")
    except FlinkenvError as error:
        _stop(error)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}." if error.filename else f"{error}."
        if error.errno in _BAD_PATH or (error.errno == errno.EACCES and not _in_cache(error)):
            _stop(UsageError(cause, "Check the path."))
        _stop(MachineError(cause, "Check the disk and its permissions, then try again."))


def _in_cache(error: OSError) -> bool:
    return os.fspath(error.filename or "").startswith(str(cache_dir()))
