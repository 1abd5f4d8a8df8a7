"""The flags of `build` and `lock`, as the command line and the API take them."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from flinkenv_core.arguments import StrPath


@dataclass(frozen=True)
class InputFlags:
    """What to install, and for which target."""

    output: StrPath
    requirements: Sequence[str] = ()
    _: KW_ONLY
    requirement_files: Sequence[StrPath] = ()
    extras: Sequence[str] = ()
    replace: Sequence[str] = ()
    flink: str = ""
    python: str = ""
    cluster: str = ""
    format: str = ""
    glibc: str = ""
    machine: str = ""
    torch: str = ""
    allow_undeclared: bool = False
    upgrade: bool = False
    upgrade_package: Sequence[str] = ()
    include: Sequence[StrPath] = ()
    exclude: Sequence[str] = ()
    slim: Sequence[str] = ()
    assume: Sequence[str] = ()
    skip_import: Sequence[str] = ()
    job: StrPath | None = None
    jar: StrPath | None = None
    jobs: int = 0
    in_container: bool = False


@dataclass(frozen=True, kw_only=True)
class LockFlags(InputFlags):
    check: bool = False


@dataclass(frozen=True, kw_only=True)
class BuildFlags(InputFlags):
    lock: StrPath | None = None
    pylock: StrPath | None = None
    sbom: StrPath | None = None
    verify: bool = True
    base_image: str = ""
    context: StrPath | None = None
    timeout: int = 0
