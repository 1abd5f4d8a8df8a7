"""The command that an error advises: the user's own, with one thing changed."""

import shlex
from dataclasses import dataclass

from flinkenv_matrix.redact import hosts_only
from flinkenv_packager.flags import InputFlags, listed
from flinkenv_packager.inputs.model import Inputs

_REPEATED = ("glibc", "torch", "include", "exclude", "slim", "assume", "skip_import", "job", "jar")


@dataclass(frozen=True)
class Command:
    verb: str = "build"
    flags: tuple[str, ...] = ()
    output: tuple[str, ...] = ("-o", "env.zip")

    @classmethod
    def of(cls, verb: str, given: InputFlags) -> "Command":
        flags = ["--allow-undeclared"] if given.allow_undeclared else []
        for name in _REPEATED:
            for value in listed(getattr(given, name) or ()):
                flags += [f"--{name.replace('_', '-')}", value]
        format_ = ("--format", given.format) if given.format else ()
        return cls(verb, tuple(flags), (*format_, "-o", str(given.output)))

    def text(self, inputs: Inputs, flink: str, python: str, *more: str) -> str:
        words = ["flinkenv", self.verb, "--flink", flink, "--python", python]
        for path in inputs.given:
            words += ["-r", str(path)]
        words += map(hosts_only, inputs.typed)
        return shlex.join([*words, *self.flags, *more, *self.output])
