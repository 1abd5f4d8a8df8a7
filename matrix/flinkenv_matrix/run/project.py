"""A team's own additions to every cell: requirements, and a job or a pytest suite."""

from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from flinkenv_core.errors import UsageError
from flinkenv_core.facts.settings import Settings
from flinkenv_core.system.files import digest
from flinkenv_core.system.redact import hosts_only


@dataclass(frozen=True)
class Project:
    root: Path = Path()
    requirements: tuple[str, ...] = ()
    job: str = ""
    pytest: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    assume: tuple[str, ...] = ()
    skip_import: tuple[str, ...] = ()

    @property
    def checks(self) -> dict[str, list[str]]:
        """Probe names, each with the arguments to Python that run it from `root`."""
        found = {"job": [self.job]} if self.job else {}
        if self.pytest:
            found["pytest"] = ["-m", "pytest", "-p", "no:cacheprovider", *self.pytest]
        return found

    @property
    def id(self) -> str:
        """Keeps a team's results apart from the table's. Empty if it adds nothing."""
        return digest(self.requirements, self.checks) if self.requirements or self.checks else ""


def project_of(settings: Settings) -> Project:
    for text in settings.requirements:
        _check_requirement(text)
    if settings.job and not (settings.root / settings.job).is_file():
        raise UsageError(
            f"The job {settings.root / settings.job} does not exist.",
            "Set job in [tool.flinkenv] to a path relative to pyproject.toml.",
        )
    runner = ("pytest",) if settings.pytest else ()
    return Project(
        settings.root,
        settings.requirements + runner,
        settings.job,
        settings.pytest,
        settings.include,
        settings.assume,
        tuple(map(canonicalize_name, settings.skip_import)),
    )


def _check_requirement(text: str) -> None:
    try:
        url = Requirement(text).url
    except InvalidRequirement:
        raise UsageError(
            f"{hosts_only(text)!r} in [tool.flinkenv] is not a requirement.",
            "Write it like 'scikit-learn>=1.4'.",
        ) from None
    if url:
        raise UsageError(
            f"{hosts_only(text)!r} names a URL, whose content a cell cannot pin.",
            "Name a version on an index. Your own modules need none: jobs run in your folder.",
        )
