"""The three ways of sending files to workers, and importing from an archive."""

import ensurepip
import glob
import importlib
import os
import shutil
import tempfile
import zipfile
from typing import Any, Callable, Dict

from .data_types import NUMBER, STRING
from .jobs import Column, reporting_errors

MODULE = "WORD = 'shipped'\n"


def _folder() -> str:
    return tempfile.mkdtemp(dir=os.getcwd())


def _file(name: str, text: str) -> str:
    path = os.path.join(_folder(), name)
    with open(path, "w") as file:
        file.write(text)
    return path


def _zip(name: str, members: Dict[str, str]) -> str:
    path = os.path.join(_folder(), name)
    with zipfile.ZipFile(path, "w") as archive:
        for member, text in members.items():
            archive.writestr(member, text)
    return path


def _add_requirements(env: Any) -> None:
    info = "flinkenv_probe-1.0.dist-info/"
    wheel = _zip(
        "flinkenv_probe-1.0-py3-none-any.whl",
        {
            "from_wheel.py": MODULE,
            info + "METADATA": "Metadata-Version: 2.1\nName: flinkenv-probe\nVersion: 1.0\n",
            info + "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            info + "RECORD": "",
        },
    )
    # Flink runs pip, which a cell does not have. Before 1.14 it would also ask the index.
    (pip,) = glob.glob(os.path.dirname(ensurepip.__file__) + "/_bundled/pip-*.whl")
    env.add_python_file(shutil.copy(pip, os.path.join(_folder(), "pip.zip")))
    requirements = _file("requirements.txt", "--no-index\nflinkenv-probe==1.0\n")
    env.set_python_requirements(requirements, os.path.dirname(wheel))


def _archive(target: str, member: str, text: str) -> Callable[[Any], Any]:
    return lambda env: env.add_python_archive(_zip(target + ".zip", {member: text}), target)


def _read_data(_: int) -> str:
    with open("data/word.txt") as file:
        return file.read()


def _importing(module: str) -> Callable[[int], Any]:
    return lambda _: importlib.import_module(module).WORD


def _shipped(read: Callable[[int], str], prepare: Callable[[Any], None]) -> Column:
    function, expected = reporting_errors(read), ["shipped"] * 3
    return Column(function, [NUMBER], STRING, expected, pandas=False, prepare=prepare, job="files")


PROBES = {
    "python-archive": _shipped(_read_data, _archive("data", "word.txt", "shipped")),
    "python-file": _shipped(
        _importing("from_file"), lambda env: env.add_python_file(_file("from_file.py", MODULE))
    ),
    "python-requirements": _shipped(_importing("from_wheel"), _add_requirements),
    "archive-import-root": _shipped(
        _importing("at_root"), _archive("at_root", "__init__.py", MODULE)
    ),
    "archive-import-folder": _shipped(
        _importing("my_utils"), _archive("my_utils", "my_utils/__init__.py", MODULE)
    ),
}
