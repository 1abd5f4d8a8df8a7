import shlex

from flinkenv.cli import consulting, options, output
from flinkenv_core.errors import FindingError
from flinkenv_matrix.model.store import SCHEMA
from flinkenv_matrix.views import pins


def command(
    requirements: consulting.Requirements = None,
    flink: consulting.Flink = None,
    python: consulting.Python = None,
    folder: options.Results = None,
    as_json: options.Json = False,
) -> None:
    """Print every pin of a set that passed, as a pip constraints file.

    It is the set that `recommend` names. The file's header has the command that installs it.

    \b
    Examples:
      flinkenv constraints --flink 1.20 --python 3.11 > constraints.txt
      flinkenv constraints --flink 1.20 --python 3.11 'pyarrow>=14' > pins.txt
    """
    wanted = requirements or []
    advice, _ = consulting.advise(flink, python, wanted, folder)
    if advice.best is None:
        fix = f"Run `{advice.command} --results DIR`, then pass the same --results here."
        if not advice.command.startswith("flinkenv test"):
            ask = shlex.join(["flinkenv", "recommend", "--flink", advice.flink, *wanted])
            fix = f"See the nearest sets that pass: {ask}"
        raise FindingError(consulting.no_set(advice, wanted, python), fix)
    if advice.unchecked:
        output.print_progress(
            f"warning: no pin for {', '.join(advice.unchecked)}: the set was run without."
        )
    text = pins.constraints(advice.best)
    if as_json:
        cell = advice.best.to_json()
        packages = advice.best.packages
        output.answer_json({"schema": SCHEMA, "packages": packages, "text": text, "cell": cell})
    else:
        output.answer(text.removesuffix("\n"))
