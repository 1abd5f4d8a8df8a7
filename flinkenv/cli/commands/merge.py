from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from flinkenv.cli import options, output
from flinkenv_matrix.model.store import load, merge, save


def command(
    sources: Annotated[list[Path], Argument(metavar="DIR...", help="Folders of results.")],
    into: Annotated[Path, Option(metavar="DIR", help="The folder to add them to.")],
    as_json: options.Json = False,
) -> None:
    """Merge folders of results, such as the shards of one run. The later run of a cell wins.

    \b
    Examples:
      flinkenv merge shards/* --into results
    """
    merged = merge(result for source in sources for result in load(source))
    save(into, merged)
    if as_json:
        output.answer_json({"merged": len(merged), "into": into})
    else:
        output.answer(f"Merged {len(merged)} results into {into}.")
