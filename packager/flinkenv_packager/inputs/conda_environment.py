"""conda's environment.yml. Its Python packages are taken as wheels, by their names on the index."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import yaml

from flinkenv_core.errors import UsageError
from flinkenv_core.facts.versions import minor_of
from flinkenv_core.system.redact import hosts_only
from flinkenv_packager.inputs import conda_names, model, requirements_txt
from flinkenv_packager.inputs.model import Inputs, ProjectPin
from flinkenv_packager.knowledge import table

_SPEC = re.compile(r"(?:(\S+)::)?(\w[\w.-]*)\s*([^\[]*)")
_EXPORTED = re.compile(r"=([\w.+!]+)(?:=(\S+))?")


class Spec(NamedTuple):
    name: str
    version: str  # As conda writes it.
    where: str
    channel: str = ""


def read(path: Path, extras: Collection[str] = ()) -> Inputs:
    top = _keys(_parsed(path))
    entries = top.get("dependencies")
    if not isinstance(entries, yaml.SequenceNode):
        raise UsageError(f"{path} has no list of dependencies.", "Pass conda's environment.yml.")
    specs = []
    of_pip = []
    for entry in entries.value:
        where = f"{path}, line {entry.start_mark.line + 1}"
        lines = _keys(entry).get("pip")
        found = isinstance(entry, yaml.ScalarNode) and _SPEC.fullmatch(entry.value.strip())
        if isinstance(lines, yaml.SequenceNode) and all(map(_is_text, lines.value)):
            numbered = [(line.start_mark.line + 1, line.value) for line in lines.value]
            of_pip.append(requirements_txt.parse_numbered(numbered, path))
        elif found:
            specs.append(Spec(found[2].lower(), found[3], where, found[1] or ""))
        else:
            raise UsageError(
                f"{where}: this is neither a conda package nor a pip list.",
                "Write packages like `numpy>=1.23`, and indent pip's under `- pip:`.",
            )
    listed = top["channels"].value if isinstance(top.get("channels"), yaml.SequenceNode) else []
    channels = [node.value for node in listed if _is_text(node)]
    # An export lists all that is installed, and pip may have replaced any of it since.
    is_export = "prefix" in top or any(
        spec.name in ("libgcc", "libgcc-ng", "libffi") for spec in specs
    )
    return model.merged([as_inputs(specs, channels, path, is_export=is_export), *of_pip])


def as_inputs(
    specs: Sequence[Spec], channels: Sequence[str], path: Path, *, is_export: bool = False
) -> Inputs:
    parts = [_python(spec) for spec in specs if spec.name == "python"]
    facts = table()["conda"]
    packages = [spec for spec in specs if not re.fullmatch(facts["tools"], spec.name)]
    _refuse_private_packages(packages, channels)
    preferred = facts["renamed"]
    held = conda_names.distributions_in({s.name for s in packages if s.name not in preferred})
    left_out = []
    for spec in packages:
        names = [preferred[spec.name]] if spec.name in preferred else held[spec.name]
        exported = _EXPORTED.fullmatch(spec.version)
        if names is None:  # From another public channel, where only its build can tell.
            build = exported and exported[2]
            names = [] if build and "py" not in build else [spec.name]
        if not names:
            left_out.append(spec.name)
        for name in names:
            if is_export and exported:
                pin = ProjectPin(name, exported[1], path.name, is_firm=False)
                parts.append(replace(model.requirement(name, spec.where), locked=(pin,)))
            else:
                parts.append(model.requirement(name + _range(spec.version), spec.where))
    note = f"Leaving out what is not a Python package in {path}: {', '.join(left_out)}."
    return model.merged([*parts, Inputs(notes=(note,) if left_out else ())])


def _parsed(path: Path) -> yaml.Node | None:
    """As nodes, which keep their lines, and in which 3.10 does not become 3.1."""
    try:
        node: yaml.Node | None = yaml.compose(
            model.read_text(path).replace("\u00a0", " "), yaml.BaseLoader
        )
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise UsageError(
            f"{path} is not valid YAML{f' at line {mark.line + 1}' if mark else ''}: "
            f"{getattr(error, 'problem', None) or getattr(error, 'reason', 'it nests too deep')}.",
            "Correct it, and save it as UTF-8.",
        ) from None
    return node


def _keys(node: yaml.Node | None) -> dict[str, yaml.Node]:
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    return {key.value: value for key, value in pairs if _is_text(key)}


def _is_text(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode)


def _python(spec: Spec) -> Inputs:
    """conda-forge lacks many patches that other channels have, and any patch of a minor will do."""
    if patch := re.fullmatch(r"==(3\.\d+\.\d+)(\.\*)?", versions := _range(spec.version)):
        found = model.python_range(f"=={minor_of(patch[1])}.*", spec.where)
        return replace(found, python_hints=(patch[1],))
    return model.python_range(versions, spec.where)


def _refuse_private_packages(specs: Sequence[Spec], channels: Sequence[str]) -> None:
    """A public package of the same name would be another one."""

    def is_private(channel: str) -> bool:
        name = re.sub(r"/(linux-64|noarch|label/.*)$", "", channel.rstrip("/")).rpartition("/")[2]
        return name not in table()["conda"]["public-channels"]

    private = [(spec, spec.channel) for spec in specs if spec.channel and is_private(spec.channel)]
    unbound = [spec for spec in specs if not spec.channel]
    for channel in filter(is_private, channels if unbound and not private else ()):
        offered = conda_names.offered_by(channel, {spec.name for spec in unbound})
        private += [(spec, channel) for spec in unbound if spec.name in offered]
    if private:
        spec, channel = private[0]
        raise UsageError(
            f"{spec.where}: {spec.name} comes from the conda channel {hosts_only(channel)}, "
            "and flinkenv installs wheels.",
            "Move it under `pip:`, with the index that has its wheel.",
        )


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
