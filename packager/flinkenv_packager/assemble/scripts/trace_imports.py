"""Writes the files of the modules that Flink's client and worker import to argv[1], as JSON."""

import importlib
import json
import sys
from importlib.machinery import SourceFileLoader

ENTRY_POINTS = """
    runpy ssl zoneinfo encodings.idna pandas pyarrow pyarrow.pandas_compat
    pyflink.table pyflink.datastream pyflink.table.udf apache_beam.runners.worker.sdk_worker_main
    pyflink.fn_execution.operations pyflink.fn_execution.coders
    pyflink.fn_execution.beam.beam_boot pyflink.fn_execution.beam.beam_sdk_worker_main
    pyflink.fn_execution.beam.beam_operations pyflink.fn_execution.beam.beam_coders
    pyflink.version ruamel.yaml pyarrow.vendored.version
    grpc._channel grpc._interceptor grpc._simple_stubs grpc._utilities
"""


def main() -> None:
    # An import that fails leaves nothing in sys.modules, but is compiled at every start.
    files = set()
    get_code = SourceFileLoader.get_code

    def noting(loader: SourceFileLoader, name: str) -> object:
        files.add(loader.path)
        return get_code(loader, name)

    SourceFileLoader.get_code = noting  # type: ignore[assignment, method-assign]
    loaded_at_start = list(sys.modules.values())
    for name in ENTRY_POINTS.split():
        try:
            importlib.import_module(name)
        except Exception:
            continue  # Each Flink has only some of them; verification finds what is broken.
    files.update(getattr(module, "__file__", None) or "" for module in loaded_at_start)
    with open(sys.argv[1], "w") as output:
        json.dump(sorted(files), output)


if __name__ == "__main__":
    main()
