"""Tells `doctor` where this interpreter's packages are, then imports what a worker imports."""

import importlib.util
import json
import os
import platform
import sys

# Beam comes after the packages whose import errors it swallows.
WORKER_IMPORTS = ("numpy", "pandas", "pyarrow", "apache_beam", "pyflink.table")


def trusts_authorities() -> bool:
    try:
        import ssl
    except ImportError:
        return False
    folder = ssl.get_default_verify_paths().capath
    return bool(ssl.create_default_context().get_ca_certs() or (folder and os.listdir(folder)))


def main() -> None:
    pyflink = importlib.util.find_spec("pyflink")
    facts = {
        "python": platform.python_version(),
        "sites": [path for path in sys.path if path.endswith("-packages") and os.path.isdir(path)],
        "pyflink": os.path.dirname(pyflink.origin) if pyflink and pyflink.origin else "",
        "trusts_authorities": trusts_authorities(),
    }
    print("FLINKENV-FACTS " + json.dumps(facts), flush=True)
    for name in WORKER_IMPORTS if pyflink else ():
        importlib.import_module(name)


if __name__ == "__main__":
    main()
