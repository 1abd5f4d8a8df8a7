"""Reads the JSON files that flinkenv writes: results, locks and manifests."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from flinkenv_core.errors import UsageError


def read[Value](
    text: str | bytes,
    parse: Callable[[Any], Value],
    *,
    schema: int,
    name: str | Path,
    kind: str,
    fix: str,
) -> Value:
    """`parse` turns the document into a value. `name`, `kind` and `fix` are for the error."""
    try:
        document = json.loads(text)
        if document["schema"] != schema:
            raise UsageError(
                f"{name} is {kind} of schema {document['schema']!r}; this flinkenv reads {schema}.",
                "Upgrade flinkenv.",
            )
        return parse(document)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise UsageError(
            f"{name} is damaged, or is not {kind} of flinkenv's ({type(error).__name__}: {error}).",
            fix,
        ) from None


def typed[Value](
    document: object, kind: type[Value], path_of: Callable[[str], Path] = Path
) -> Value:
    """Raises ValueError where the document does not fit the type's annotations."""
    try:
        return msgspec.convert(document, kind, dec_hook=lambda _, text: path_of(text))
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None


def drop_if_empty(document: dict[str, Any], *optional: str) -> None:
    for key in optional:
        if not document[key]:
            del document[key]
