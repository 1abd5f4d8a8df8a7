"""Runs the cells of nox sessions, judges each session, and prints the table at the end."""

import argparse
from dataclasses import replace

from flinkenv.cli import output, terminal
from flinkenv_core.facts.settings import Settings
from flinkenv_matrix.advice.regression import is_regression
from flinkenv_matrix.model.cell import Cell
from flinkenv_matrix.model.result import Result
from flinkenv_matrix.model.store import published
from flinkenv_matrix.run.cell import RunOptions
from flinkenv_matrix.run.runner import Runner


class Host:
    def __init__(self, configured: Settings, flags: argparse.Namespace, only_regressions: bool):
        output.show_progress()
        self._suite = flags.suite
        self._options = RunOptions.of(configured, fresh_jvm=flags.fresh_jvm, timeout=flags.timeout)
        self._published = published() if only_regressions else None
        self._runner = Runner(flags.results or configured.results_folder, rerun=flags.rerun)
        self._found: list[Result] = []

    def run(self, cell: Cell, suite: str) -> tuple[bool, str]:
        result, line = self._runner.run(cell, replace(self._options, suite=self._suite or suite))
        self._found.append(result)
        line = output.printable(line)
        if result.outcome == "pass":
            return True, line
        if result.outcome == "error" or self._published is None:
            return False, f"{line}\n{output.printable(result.fix)}"
        if is_regression(cell, result, self._published):
            return False, f"{line}\nThe published table calls this cell a pass."
        return True, f"{line}\nThe published table does not call this cell a pass."

    def finish(self) -> None:
        self._runner.close()
        if self._found:
            output.answer()
            terminal.print_results(self._found)
