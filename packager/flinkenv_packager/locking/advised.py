"""The command that an error advises: the user's own, with one thing changed."""

import shlex
from dataclasses import dataclass

from flinkenv_core.system.redact import hosts_only
from flinkenv_packager.inputs.model import Inputs


@dataclass(frozen=True)
class AdvisedCommand:
    verb: str = "build"
    flags: tuple[str, ...] = ()
    output: tuple[str, ...] = ("-o", "env.zip")

    def text(self, inputs: Inputs, flink: str, python: str, *more: str) -> str:
        words = ["flinkenv", self.verb, "--flink", flink, "--python", python]
        for path in inputs.given:
            words += ["-r", str(path)]
        words += map(hosts_only, inputs.typed)
        return shlex.join([*words, *self.flags, *more, *self.output])
