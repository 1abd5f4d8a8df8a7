"""setup.py and setup.cfg. Only their build back end can say what they require."""

from collections.abc import Collection
from pathlib import Path

from flinkenv_core.errors import UsageError
from flinkenv_packager.inputs import model
from flinkenv_packager.inputs.model import Inputs, Local


def read(path: Path, extras: Collection[str]) -> Inputs:
    if path.name == "setup.cfg" and "[options" not in model.read_text(path):
        raise UsageError(f"{path} has only tools' settings.", "Pass the project's dependency file.")
    note = f"{path} computes its dependencies, so the project itself is built and shipped."
    chosen = model.line_of("", extras, "")
    return Inputs(locals=(Local(path.parent.resolve(), chosen),), notes=(note,))
