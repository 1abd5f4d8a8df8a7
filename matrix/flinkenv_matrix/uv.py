"""Runs uv with the user's index settings, and tells the machine's faults from real answers."""

import configparser
import functools
import os
import platform
import re
import shutil
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from uv import find_uv_bin

from flinkenv_matrix import blame, process
from flinkenv_matrix.conda import Interpreter
from flinkenv_matrix.errors import UsageError
from flinkenv_matrix.redact import host_of, hosts_only
from flinkenv_matrix.resources import DATA

# Building these takes many minutes and a tool chain, and proves nothing about their wheels.
WHEELS_ONLY = ("apache-beam", "apache-flink", "grpcio", "numpy", "pandas", "pemja", "pyarrow")

# Found at import, since the sysconfig module that it asks is not safe to start from threads.
_UV = find_uv_bin()
_PIP_TO_UV = {
    "index-url": "UV_DEFAULT_INDEX",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
}
INDEX_VARIABLES = (
    *("UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS"),
)
# These would swap packages behind a cell's back.
_IGNORED_UV_SETTINGS = ("UV_CONSTRAINT", "UV_OVERRIDE", "UV_EXCLUDE", "UV_COMPILE_BYTECODE")


def run(
    arguments: process.Command,
    *,
    cwd: Path,
    env: Mapping[str, str | Path] | None = None,
) -> process.Finished:
    """A failure that is returned is uv's answer; the network's or the disk's is raised."""
    variables = process.clean_environment(**(settings_from_pip() | dict(env or {})))
    for name in _IGNORED_UV_SETTINGS:
        variables.pop(name, None)
    _refuse_unreadable_addresses(variables)
    options = ["--no-progress", "--color=never", "--no-python-downloads"]
    return run_installer([_UV, *options, *arguments], env=variables | {"UV_NO_WRAP": "1"}, cwd=cwd)


def run_installer(
    command: process.Command, *, env: Mapping[str, str] | None = None, cwd: Path | None = None
) -> process.Finished:
    """Runs uv or pip. Of the addresses in its output, only the hosts are kept."""
    done = process.run(command, env=env, cwd=cwd)
    done = replace(done, output=hosts_only(done.output))
    if not done.ok:
        blame.cause_of(done, {}, is_installer=True)
    return done


def _refuse_unreadable_addresses(variables: Mapping[str, str]) -> None:
    """uv would print such an address, or take a part of its password for the host."""
    for name in INDEX_VARIABLES:
        for address in re.split(r"[\s,]+(?=[\w=+-]+://)", variables.get(name, "")):
            address = re.sub(r"^[\w-]+=", "", address)  # An index may have a name.
            if address.startswith("http") and not host_of(address):
                raise UsageError(
                    "An index's address cannot be read. It is not shown: it may hold a secret.",
                    "In a user name or password, write / as %2F, # as %23 and ? as %3F.",
                    id="unreadable-address",
                )


def configured_addresses(env: Mapping[str, str]) -> list[str]:
    """Every web address in `env`, and in uv's and pip's own variables and files."""
    settings = {**settings_from_pip(), **os.environ, **env}
    texts = [str(settings.get(name, "")) for name in INDEX_VARIABLES]
    files = [os.environ.get("UV_CONFIG_FILE", ""), f"{_config_home()}/uv/uv.toml"]
    files += ["/etc/xdg/uv/uv.toml", "/etc/uv/uv.toml"]
    texts += [Path(file).read_text("utf-8", "replace") for file in files if os.path.isfile(file)]
    return re.findall(r"https?://[^\s,'\"]+", " ".join(texts))


def write_settings(cwd: Path) -> None:
    shutil.copyfile(DATA / "uv-settings.toml", cwd / "uv.toml")


def target_options(python: Interpreter) -> list[str]:
    tag = f"{platform.machine()}-manylinux_{python.glibc.replace('.', '_')}"
    wheels_only = [f"--only-binary={name}" for name in WHEELS_ONLY]
    return [f"--python={python.executable}", f"--python-platform={tag}", *wheels_only]


def settings_from_pip() -> dict[str, str | Path]:
    """uv does not read pip's settings, where most teams name their mirror."""
    settings: dict[str, str | Path] = {}
    for option, variable in _PIP_TO_UV.items():
        value = os.environ.get("PIP_" + option.upper().replace("-", "_")) or _pip_conf().get(option)
        if value and variable not in os.environ:
            settings[variable] = " ".join(value.split())
    if "UV_INDEX_URL" in os.environ:
        settings.pop("UV_DEFAULT_INDEX", None)
    return settings


def _config_home() -> str:
    return os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")


@functools.cache
def _pip_conf() -> dict[str, str]:
    parser = configparser.RawConfigParser(strict=False)
    parser.read(
        [
            "/etc/xdg/pip/pip.conf",
            "/etc/pip.conf",
            os.path.expanduser("~/.pip/pip.conf"),
            f"{_config_home()}/pip/pip.conf",
            f"{sys.prefix}/pip.conf",
            os.environ.get("PIP_CONFIG_FILE", ""),
        ],
        encoding="utf-8-sig",
    )
    sections = [parser[name] for name in ("global", "install") if name in parser]
    return {key.replace("_", "-"): value for part in sections for key, value in part.items()}
