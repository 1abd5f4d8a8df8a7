from collections import Counter
from typing import Annotated

import typer

from flinkenv.cli import options, output
from flinkenv_core.system import cache

app = typer.Typer(
    no_args_is_help=True,
    help="""Show and bound the cache.

    It lies in FLINKENV_CACHE_DIR, and is kept under FLINKENV_CACHE_MAX_GB.

    \b
    Examples:
      flinkenv cache info
      flinkenv cache prune --max-gb 5
    """,
)


@app.command()
def info(as_json: options.Json = False) -> None:
    """Show where the cache is, and what fills it."""
    sizes: Counter[str] = Counter()
    for item in cache.usage():
        sizes[item.kind] += item.bytes
    path = cache.cache_dir()
    limit = cache.size_limit()
    if as_json:
        output.answer_json({"path": path, "bytes": sizes.total(), "limit": limit, "kinds": sizes})
        return
    output.answer(f"{path}: {sizes.total() / 1e9:.2f} GB of {limit / 1e9:g} GB")
    for kind, size in sizes.most_common():
        output.answer(f"  {size / 1e6:8.0f} MB  {kind}")


@app.command()
def prune(
    max_gb: Annotated[
        float | None,
        typer.Option(
            metavar="GB",
            min=0,
            max=1e6,
            help="The size to fit in; 0 evicts all that is not in use.",
        ),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Evict what was used least recently. Safe while other commands run; results are kept."""
    freed = cache.prune(cache.size_limit() if max_gb is None else int(max_gb * 1e9))
    if as_json:
        output.answer_json({"freed": freed})
    else:
        output.answer(f"Freed {freed / 1e9:.2f} GB.")
