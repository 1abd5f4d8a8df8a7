"""conda's environment.yml. Its packages are taken as wheels, by their names on the index."""

import re
from pathlib import Path

import yaml

from flinkenv_matrix.errors import UsageError
from flinkenv_packager.inputs import model, requirements_txt
from flinkenv_packager.inputs.model import Inputs
from flinkenv_packager.knowledge import table

_SPEC = re.compile(r"(?:\S+::)?([\w.-]+)\s*([^\[]*)")


def read(path: Path) -> Inputs:
    text = model.read_text(path).replace("\u00a0", " ")
    try:
        # Every scalar stays a string: YAML would read 3.10 as 3.1.
        document = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise UsageError(
            f"{path} is not valid YAML{f' at line {mark.line + 1}' if mark else ''}: "
            f"{getattr(error, 'problem', None) or getattr(error, 'reason', 'it nests too deep')}.",
            "Correct it, and save it as UTF-8.",
        ) from None
    entries = document.get("dependencies") if isinstance(document, dict) else None
    if not isinstance(entries, list):
        raise UsageError(f"{path} has no list of dependencies.", "Pass conda's environment.yml.")
    parts, skipped = [], []
    for entry in entries:
        lines = entry.get("pip") if isinstance(entry, dict) else None
        if isinstance(lines, list) and all(isinstance(line, str) for line in lines):
            parts.append(requirements_txt.parse(lines, path))
            continue
        found = _SPEC.fullmatch(entry.strip()) if isinstance(entry, str) else None
        if not found:
            raise UsageError(
                f"{path}: a dependency is neither a conda package nor a pip list.",
                "Write packages like `numpy>=1.23`, and indent pip's under `- pip:`.",
            )
        name, versions = found[1].lower(), _range(found[2])
        if name == "python":
            parts.append(model.python_range(versions, str(path)))
        elif re.fullmatch("|".join(table()["conda"]["not-python"]), name):
            skipped.append(name)
        elif name != "pip":
            name = table()["conda"]["renamed"].get(name, name)
            parts.append(model.requirement(name + versions, str(path)))
    note = f"Leaving out what is not a Python package in {path}: {', '.join(skipped)}."
    return model.merged([*parts, Inputs(notes=(note,) if skipped else ())])


def _range(text: str) -> str:
    """conda's `=1.2` is pip's `==1.2.*`. A build string may follow the version."""
    text = re.sub(r"(?<=[<>=!~,]) | (?=,)", "", " ".join(text.split()))
    bounds = []
    for bound in re.split(r"(?<=[\w*])[= ]", text)[0].split(","):
        version = bound.lstrip("=").rstrip(".*")
        if bound[:1] in ("<", ">", "~"):
            bounds.append(bound.rstrip(".*"))
        elif bound.startswith(("!=", "==")):
            bounds.append(bound)
        elif version:
            is_release = re.fullmatch(r"[\d.]+", version)
            bounds.append(f"=={version}.*" if is_release else f"=={version}")
    return ",".join(bounds)
