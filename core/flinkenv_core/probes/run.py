"""Runs `main()` of a module in this folder: `python run.py full.main ARGUMENT...`.

The tool is not installed where probes run, so the folder is imported as a package of its own.
"""

import importlib
import os
import sys
import types


def main() -> None:
    package = types.ModuleType("probes")
    package.__path__ = [os.path.dirname(os.path.realpath(__file__))]
    sys.modules["probes"] = package
    module = importlib.import_module("probes." + sys.argv.pop(1))
    # Workers cannot import these modules. cloudpickle sends by value what it cannot find by name.
    for name in [name for name in sys.modules if name.startswith("probes.")]:
        del sys.modules[name]
    module.main()


if __name__ == "__main__":
    main()
