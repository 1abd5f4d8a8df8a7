"""What a pyproject.toml declares, before any extra or group is chosen."""

from dataclasses import dataclass

from flinkenv_packager.inputs.model import Inputs


@dataclass(frozen=True)
class Declared:
    """Requirements are still text, so that a fault in a group that is not used does no harm."""

    main: list[str]
    extras: dict[str, list[str]]
    groups: dict[str, list[str]]
    python: Inputs
    is_dynamic: bool  # The build back end computes the dependencies.
    with_choices: frozenset[str] = frozenset()  # Packages whose range pip's syntax cannot say.
