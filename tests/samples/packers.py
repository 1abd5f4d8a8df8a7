"""Environments and archives made the way people make them, by the real tools."""

import os
import shutil
import subprocess
import sys

from flinkenv_core.install import conda, distributions, uv
from flinkenv_core.install.venv import assemble
from flinkenv_matrix.model.cell import Cell
from flinkenv_matrix.run import choose_pins

TOOLS = ("conda-pack==0.9.2", "venv-pack==0.2.0", "setuptools<82")


def environment(path, without=("apache-flink-libraries",), **pins):
    """Flink 1.20.5 on Python 3.11. Its files are hard links into the cache: never edit them."""
    python = conda.interpreter("3.11")
    chosen = choose_pins.choose(Cell("1.20.5", "3.11", "17", **pins), python).pins
    members = distributions.fetch_all([pin for pin in chosen if pin.name not in without], python)
    return assemble(path, python, members)


def install_tools(folder):
    arguments = ["pip", "install", f"--python={sys.executable}", f"--target={folder}", *TOOLS]
    done = uv.run(arguments, cwd=folder)
    assert done.ok, done.output
    return folder


def run_tool(tools, name, *arguments):
    command = [sys.executable, tools / "bin" / name, "--quiet", *arguments]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": str(tools)}, check=True)


def conda_prefix(path, venv):
    """A conda environment into which pip has installed what the venv has."""
    shutil.copytree(venv.interpreter.entry.path, path, symlinks=True)
    site = path / venv.site_packages.relative_to(venv.path)
    shutil.copytree(venv.site_packages, site, dirs_exist_ok=True)
    return path


def zip_r(archive, folder, *names, options="-qr1"):
    subprocess.run(["zip", options, archive, *(names or ["."])], cwd=folder, check=True)
    return archive
