"""Locks on disk: one that is named and missing, the one to keep, and what it was made from."""

import difflib
import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path

from flinkenv_core.errors import UsageError
from flinkenv_core.system.redact import ELIDED
from flinkenv_packager import inputs
from flinkenv_packager.inputs import Inputs, model
from flinkenv_packager.locking import lock
from flinkenv_packager.locking.lock import Lock

log = logging.getLogger("flinkenv")

_REPLACE = "--replace="


def check_new(path: Path, has_inputs: bool) -> None:
    """`--lock` writes a lock that is missing, so a slip of the hand would ship other pins."""
    meant = [other for other in path.parent.glob("*.json") if _is_slip(path.name, other.name)]
    if meant:
        raise UsageError(
            f"There is no lock at {path}. Did you mean {meant[0]}?",
            "To make a lock of the new name, run `flinkenv lock` first.",
        )
    if not has_inputs:
        raise UsageError(f"There is no lock at {path}.", "Check the path.")
    log.warning("There is no lock at %s. Resolving anew, and writing one there.", path)


def earlier(path: Path | None) -> Lock | None:
    try:
        return lock.load(path) if path else None
    except UsageError as error:
        raise UsageError(error.cause, "Restore it, or pass --upgrade to resolve anew.") from None


def arguments_to_keep(given: Inputs) -> tuple[str, ...]:
    """The command line's requirements. An address or a path is only marked."""
    words = [word for word in given.typed if not word.startswith("--extra=")]
    return tuple(word if _is_plain(word.removeprefix(_REPLACE)) else ELIDED for word in words)


def inputs_of(locked: Lock, more: Sequence[str] = ()) -> Inputs:
    """What the lock's files and arguments ask for today, with `more` arguments."""
    if not locked.origins or ELIDED in locked.arguments:
        raise UsageError(
            "The lock does not hold all that it was made from.",
            "Give the requirements and the -r files again.",
        )
    words = [*locked.arguments, *(word for word in more if word not in locked.arguments)]
    typed = [word for word in words if not word.startswith(_REPLACE)]
    replacements = [word.removeprefix(_REPLACE) for word in words if word not in typed]
    return inputs.read(locked.dependency_files, typed, locked.extras, replacements)


def as_typed(locked: Lock) -> Inputs:
    """As much as a command needs to name the lock's inputs. No file is read."""
    words = (*locked.arguments, *(f"--extra={name}" for name in locked.extras))
    return Inputs(
        given=tuple(Path(os.path.relpath(p)) for p in locked.dependency_files), typed=words
    )


def _is_plain(text: str) -> bool:
    parsed = model.requirement(text, "The command line", Path()).requirements
    return bool(parsed) and not parsed[0].url


def _is_slip(typed: str, existing: str) -> bool:
    """Names such as env-a and env-b, or env-1.19 and env-1.20, differ on purpose."""
    blocks = difflib.SequenceMatcher(None, typed, existing).get_matching_blocks()
    differing = max(len(typed), len(existing)) - sum(block.size for block in blocks)
    words = set(re.split(r"[\W_]", typed)) ^ set(re.split(r"[\W_]", existing))
    is_variant = any(re.search(r"\d", word) for word in words) or max(map(len, words or "_")) < 3
    return differing <= 2 and not (words and is_variant)
