"""Reads a package's METADATA and WHEEL files."""

import re
from email.parser import HeaderParser

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from flinkenv_core.errors import UsageError
from flinkenv_core.install.markers import applies, name_in_line


class Metadata:
    def __init__(self, content: bytes) -> None:
        head = re.split(rb"\r?\n\r?\n", content, maxsplit=1)[0]
        self.text = head.decode(errors="replace")
        self._headers = HeaderParser().parsestr(self.text)

    def values(self, field: str) -> list[str]:
        return [str(value).strip() for value in self._headers.get_all(field, ())]

    def value(self, field: str) -> str:
        return next(iter(self.values(field)), "")

    def dependency_names(self) -> set[str]:
        """On any Python and platform, but for those of its extras."""
        lines = [line for line in self.values("Requires-Dist") if not _is_of_an_extra(line)]
        return {canonicalize_name(name_in_line(line)) for line in lines}

    def requirements(self, python: str, extra: str = "") -> list[Requirement]:
        """What the package requires on this Python, with that extra."""
        # Most lines are of extras that nobody asks for, and parsing them is slow.
        lines = [
            line for line in self.values("Requires-Dist") if extra or not _is_of_an_extra(line)
        ]
        found = (_if_it_applies(line, python, extra) for line in lines)
        return [requirement for requirement in found if requirement]


def _is_of_an_extra(line: str) -> bool:
    marker = line.partition(";")[2]
    return "extra ==" in marker and " or " not in marker


def _if_it_applies(line: str, python: str, extra: str) -> Requirement | None:
    _, semicolon, marker = line.partition(";")
    # Old packages have ranges, such as `>=1.0.*`, that only installers still take.
    without_range = name_in_line(line) + semicolon + marker
    for text in (line, without_range):
        try:
            requirement = Requirement(text)
            return requirement if applies(requirement, python, extra) else None
        except InvalidRequirement, UsageError, RecursionError:
            continue
    return None
