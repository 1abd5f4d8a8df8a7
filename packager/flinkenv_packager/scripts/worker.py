"""Keeps the garbage collector off the modules that a Flink worker imports before any user code.

Beam brings over a thousand, which live as long as the process. Searching them for garbage takes a
fifth of the worker's start, and most of its exit.
"""

import gc
import importlib.util
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType


class BeamLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            super().exec_module(module)
        finally:
            gc.freeze()
            if was_enabled:
                gc.enable()


class BeamFinder:
    """Finds what the other finders find, once."""

    def find_spec(self, name: str, *_: object) -> "ModuleSpec | None":
        if name != "apache_beam":
            return None
        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        if spec and type(spec.loader) is SourceFileLoader:
            spec.loader = BeamLoader(name, spec.loader.path)
        return spec


def install() -> None:
    sys.meta_path.insert(0, BeamFinder())
