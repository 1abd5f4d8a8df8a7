"""A Dockerfile: the Flink of its base image, and what its pip lines install."""

import itertools
import json
import posixpath
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.requirements import Requirement

from flinkenv_core.errors import UsageError
from flinkenv_core.install.markers import name_of
from flinkenv_packager.inputs import model, requirements_txt, shell
from flinkenv_packager.inputs.model import Inputs

_FLINK_IMAGE = re.compile(r"(?:.*/)?flink:(\d+\.\d+)(\.\d+)?(?:[-@].*)?")
_PYTHON = re.compile(
    r"(?:\bpython[:=-]?|Python-|pyenv (?:install|global) |--python[= ])(3\.\d+(?:\.\d+)?)"
)
_PIP = re.compile(r"(?:.*/)?(?:pip[\d.]*|(?:python[\d.]*|\$\S+) -m pip|uv pip) ")
_OTHER_INSTALLER = re.compile(
    r"(?:.*/)?(?:(poetry|pdm|pipenv|pixi) (?:install|sync|add)|(uv) (?:sync|add)"
    r"|((?:micro)?mamba|conda) (?:env )?(?:install|create|update)|python\S* (setup\.py) install)"
)
_PIP_VARIABLES = ("index-url", "extra-index-url", "find-links", "trusted-host", "constraint")
_WITH_A_FILE = (
    "-r",
    "--requirement",
    "-c",
    "--constraint",
    "-e",
    "--editable",
    "-f",
    "--find-links",
)
_WITH_A_VALUE = (
    *("-i", "--index-url", "--extra-index-url", "--trusted-host", "--only-binary", "--no-binary"),
    *_WITH_A_FILE,
)
# These say how, or where to, and not what.
_HOW = re.compile(
    r"-[qvUI]+|--(upgrade|user|system|quiet|verbose|force-reinstall|ignore-installed|isolated"
    r"|no-cache(-dir)?|(no-)?compile|break-system-packages|disable-pip-version-check|no-input"
    r"|no-warn-\S+|no-color|(no-)?use-pep517|no-build-isolation|prefer-binary)"
)
_HOW_WITH_A_VALUE = (
    *("-t", "--target", "--prefix", "--root", "--timeout", "--default-timeout", "--retries"),
    *("--progress-bar", "--root-user-action", "--cache-dir", "--proxy", "--upgrade-strategy"),
    *("--python", "--cert"),
)


@dataclass
class Stage:
    variables: dict[str, str]
    folder: str = "/"
    copied: dict[str, Path] = field(default_factory=dict)  # Sources, by their place in the image.
    found: Inputs = field(default_factory=Inputs)


def read(path: Path, extras: Collection[str] = ()) -> Inputs:
    arguments: dict[str, str] = {}
    stages: dict[str, Stage] = {}
    stage = None
    for number, keyword, text in _instructions(model.read_text(path)):
        where = f"{path}, line {number}"
        text = shell.expanded(text, stage.variables if stage and keyword != "FROM" else arguments)
        if keyword == "FROM":
            image, *named = _operands(text, where)
            stage = _stage_on(image, stages, where)
            stages[named[-1].lower() if named else str(len(stages))] = stage
        elif keyword in ("ARG", "ENV"):
            assigned = _assignments(keyword, text, where, arguments)
            (stage.variables if stage else arguments).update(assigned)
        elif stage is None:
            raise UsageError(f"{where}: {keyword} comes before any FROM.", "Pass a Dockerfile.")
        elif keyword == "WORKDIR":
            stage.folder = posixpath.join(stage.folder, text.strip().strip("\"'"))
        elif keyword in ("COPY", "ADD"):
            _copy(text, stage, stages, path, where)
        elif keyword == "RUN":
            _run(text, stage, path, number)
    if stage is None:
        raise UsageError(f"{path} has no FROM line.", "Pass a Dockerfile.")
    return stage.found


def _instructions(source: str) -> Iterator[tuple[int, str, str]]:
    """Each one's first line, keyword and text. A here-document becomes the text."""
    lines = iter(enumerate(source.replace("\u00a0", " ").splitlines(), 1))
    for number, line in lines:
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        while line.rstrip().endswith("\\"):
            following = next((x for _, x in lines if x.strip() and x.lstrip()[0] != "#"), "")
            line = line.rstrip()[:-1] + following
        keyword, text, *_ = (*line.split(None, 1), "")
        if opened := re.search(r"<<-?[\"']?(\w+)", text):
            script = _here_document(lines, opened[1])
            text = script if keyword.upper() == "RUN" else ""
        yield number, keyword.upper(), text


def _here_document(lines: Iterator[tuple[int, str]], end: str) -> str:
    body = itertools.takewhile(lambda line: line.strip() != end, (line for _, line in lines))
    return "\n".join(body).replace("\\\n", " ")


def _operands(text: str, where: str) -> list[str]:
    text = re.sub(r"^(\s*--\S+)+", "", text).strip()
    return list(json.loads(text)) if text.startswith('["') else shell.words(text, where)


def _stage_on(image: str, stages: dict[str, Stage], where: str) -> Stage:
    if earlier := stages.get(image.lower()):
        return replace(earlier, variables=dict(earlier.variables), copied=dict(earlier.copied))
    found = Inputs(python_hints=tuple(_PYTHON.findall(image)))
    if flink := _FLINK_IMAGE.fullmatch(image):
        bound = Requirement(f"apache-flink=={flink[1]}{flink[2] or '.*'}")
        found = replace(found, constraints=(bound,), origins=(("apache-flink", where),))
    return Stage({}, found=found)


def _assignments(keyword: str, text: str, where: str, arguments: dict[str, str]) -> dict[str, str]:
    words = shell.words(text, where)
    if keyword == "ENV" and words and "=" not in words[0]:
        return {words[0]: " ".join(words[1:])}
    assigned = dict(word.split("=", 1) for word in words if "=" in word)
    return {name: arguments[name] for name in words if name in arguments} | assigned


def _copy(text: str, stage: Stage, stages: dict[str, Stage], path: Path, where: str) -> None:
    if other := re.search(r"--from=(\S+)", text):
        # What another stage installed may be in the copy. Its base image is not.
        if source := stages.get(other[1].lower()):
            bounds = [r for r in source.found.constraints if name_of(r) != "apache-flink"]
            stage.found = _joined(replace(source.found, constraints=tuple(bounds)), stage.found)
        return
    *sources, target = _operands(text, where) or [""]
    place = posixpath.normpath(posixpath.join(stage.folder, target))
    for pattern in sources:
        for found in _in_context(pattern, path):
            is_into_folder = len(sources) > 1 or target.endswith(("/", "."))
            if found.is_dir() or not is_into_folder:
                stage.copied[place] = found
            elif found.name in ("pyproject.toml", "setup.py"):
                stage.copied[place] = found.parent
            if found.is_file():
                stage.copied[posixpath.join(place, found.name)] = found


def _in_context(pattern: str, dockerfile: Path) -> list[Path]:
    """The context is the Dockerfile's folder, or else the working folder or one above."""
    pattern = posixpath.normpath(pattern.lstrip("/") or ".")
    own = dockerfile.parent
    for context in (own, Path(), own / "..", own / "../.."):
        if found := [context] if pattern == "." else sorted(context.glob(pattern)):
            return found
    return []


def _run(text: str, stage: Stage, path: Path, number: int) -> None:
    where = f"{path}, line {number}"
    for mount in re.findall(r"--mount=(\S*type=bind\S*)", text):
        options = dict(option.partition("=")[::2] for option in mount.split(","))
        target = options.get("target") or options.get("dst", "")
        _copy(
            shlex.join([options.get("source") or options.get("src", "."), target]),
            stage,
            {},
            path,
            where,
        )
    text = re.sub(r"^(\s*--\S+)+", "", text).strip()
    script = shlex.join(json.loads(text)) if text.startswith('["') else text
    hints = (*reversed(_PYTHON.findall(script)), *stage.found.python_hints)
    stage.found = replace(stage.found, python_hints=tuple(dict.fromkeys(hints)))
    folder = stage.folder
    for words in (
        shell.commands(script, where) if re.search("install|sync|add|conda", script) else ()
    ):
        command = " ".join(words) + " "
        if words[0] == "cd" and len(words) > 1:
            folder = posixpath.join(folder, words[1])
        elif other := _OTHER_INSTALLER.match(command):
            raise UsageError(
                f"{where}: {''.join(filter(None, other.groups()))} installs packages here.",
                "Pass that tool's own file with -r, and the image's Flink with --flink.",
            )
        elif _PIP.match(command) and "uninstall" in words:
            raise UsageError(f"{where}: pip uninstall cannot be followed.", "List what remains.")
        elif _PIP.match(command) and "install" in words:
            lines = _pip_lines(words[words.index("install") + 1 :], stage, folder, where)
            new = requirements_txt.parse_numbered([(number, line) for line in lines], path)
            stage.found = _joined(stage.found, _without_installers(new))


def _pip_lines(arguments: Sequence[str], stage: Stage, folder: str, where: str) -> list[str]:
    """A command's arguments as the lines of a requirements file."""
    pending = []
    for option in _PIP_VARIABLES:
        values = stage.variables.get("PIP_" + option.upper().replace("-", "_"), "").split()
        pending += [word for value in values for word in (f"--{option}", value)]
    for word in arguments:
        pending += word.split("=", 1) if word.startswith("--") else [word]
    words = iter(pending)
    lines = []
    for word in words:
        if word in _HOW_WITH_A_VALUE:
            next(words, "")
        elif word in _WITH_A_VALUE:
            value = next(words, "")
            lines.append(
                f"{word} {_here(value, stage, folder, where) if word in _WITH_A_FILE else value}"
            )
        elif word.startswith((".", "/")) or word.endswith((".whl", ".tar.gz")):
            lines.append(_here(word, stage, folder, where))
        elif not _HOW.fullmatch(word):
            lines.append(word)
    return lines


def _here(place: str, stage: Stage, folder: str, where: str) -> str:
    """The file of this machine that was copied to this place in the image."""
    if "://" in place:
        return place
    name, bracket, extras = place.partition("[")
    inside = posixpath.normpath(posixpath.join(folder, name))
    for copied, source in reversed(stage.copied.items()):
        found = source / posixpath.relpath(inside, copied)
        if f"{inside}/".startswith(f"{copied.rstrip('/')}/") and found.exists():
            return f"{found.resolve()}{bracket}{extras}"
    raise UsageError(
        f"{where}: {place} is not copied from a file that lies beside the Dockerfile.",
        "Run flinkenv from the image's build context, or pass that file with -r.",
    )


def _without_installers(found: Inputs) -> Inputs:
    """Most images upgrade pip first, and for pip's sake."""
    kept = [r for r in found.requirements if name_of(r) not in ("pip", "wheel", "uv")]
    return replace(found, requirements=tuple(r for r in kept if str(r) != "setuptools"))


def _joined(earlier: Inputs, later: Inputs) -> Inputs:
    """A later pin replaces what an earlier command installed."""
    pinned = {name_of(r) for r in later.requirements if r.specifier or r.url}
    kept = [r for r in earlier.requirements if name_of(r) not in pinned]
    return model.merged([replace(earlier, requirements=tuple(kept)), later])
