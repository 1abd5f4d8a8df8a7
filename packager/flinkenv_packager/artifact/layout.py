"""Finds the interpreter and the installed versions of an environment from its file names."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from flinkenv_core.facts.versions import numbers
from flinkenv_packager.artifact import manifest
from flinkenv_packager.artifact.reader import ArchiveMember

TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz")

_INTERPRETER = re.compile(r"((?:.*/)?)(?:bin/python(?:3(?:\.\d+)?)?|(?:Scripts/)?python\.exe)")
_PYFLINK = "pyflink/version.py"
_LIBRARY = re.compile(r"(?:lib(?:64)?/python(3\.\d+)|Lib)/")
_INSTALLED = re.compile(
    r"((?:.*?/)?(?:site|dist)-packages/|)([^/-]+)-(\d[\w.+!]*)(?:-[^/]*)?\.(?:dist|egg)-info(?:/|$)"
)


@dataclass(frozen=True)
class EnvironmentPaths:
    root: str  # The folders above bin/, with a trailing slash; empty at the archive's root.
    interpreter: str  # A member's name, such as venv/bin/python; empty if there is none.
    python: str  # The minor, such as 3.11; empty if no name tells.
    site_packages: str  # With a trailing slash; empty where packages lie at the root.
    installed: Mapping[str, tuple[str, ...]]  # By name. Several versions: a broken installation.

    @property
    def packages(self) -> dict[str, str]:
        return {name: versions[-1] for name, versions in self.installed.items()}

    @property
    def flink(self) -> str:
        return self.packages.get("apache-flink", "")


def layout_of(members: Mapping[str, ArchiveMember]) -> EnvironmentPaths:
    """Of several environments, as in a whole conda installation, the one with PyFlink counts."""
    sites: dict[str, dict[str, dict[str, None]]] = {}
    interpreters = []
    for name, member in members.items():
        if "-info" in name and (found := _INSTALLED.match(name)):
            site = sites.setdefault(found[1], {})
            site.setdefault(canonicalize_name(found[2]), {})[found[3]] = None
        elif name.endswith(_PYFLINK):  # Those who trim by hand often delete the metadata.
            sites.setdefault(name.removesuffix(_PYFLINK), {})
        elif member.kind != "folder" and (found := _INTERPRETER.fullmatch(name)):
            interpreters.append((found[1], name))
    # conda's lib/python3.1 and a venv's lib64 are links, which `zip -r` turns into copies.
    site_packages = min(
        sites,
        key=lambda s: (
            "apache-flink" not in sites[s],
            s + _PYFLINK not in members,
            s.count("/"),
            "lib64/" in s,
            -len(s),
        ),
        default="",
    )

    def distance(interpreter: tuple[str, str]) -> tuple[int, int]:
        root, name = interpreter
        above_packages = site_packages.startswith(root)
        return -len(root) if above_packages else 1 + root.count("/"), len(name)

    owned = [item for item in interpreters if "-packages/" not in item[0]]
    # `zip -r` drops a venv's interpreter if the link to it dangles.
    venv = next((n.removesuffix("pyvenv.cfg") for n in members if n.endswith("/pyvenv.cfg")), "")
    root, interpreter = min(owned, key=distance, default=(venv, ""))
    libraries = (
        _LIBRARY.match(n, len(root)) for n in (site_packages, *members) if n.startswith(root)
    )
    python = next((found[1] or "" for found in libraries if found), "")
    installed = {name: tuple(v) for name, v in sorted(sites.get(site_packages, {}).items())}
    return EnvironmentPaths(root, interpreter, python, site_packages, installed)


def unpacking_fault(name: str, format_: str, flink: str) -> tuple[str, str] | None:
    """Why this Flink, if one is given, cannot unpack an archive of this name; and the remedy."""
    is_tar = format_ != "zip"
    if is_tar and flink and numbers(flink) < (1, 14):
        return f"Flink {flink} unpacks only zips, and {name} is a tar.", "Pack it as a zip."
    if is_tar != name.lower().endswith(TAR_SUFFIXES):
        suffix = {"zip": ".zip", "tar.gz": ".tar.gz"}.get(format_, ".tar")
        cause = f"{name} is a {format_}, but Flink picks its extractor by the name."
        return cause, f"Rename it to end in {suffix}."
    return None


def is_environment(path: Path) -> bool:
    return any(os.path.exists(path / n) for n in ("pyvenv.cfg", "conda-meta", manifest.NAME))
