"""What an environment does around the first import of three modules.

Every start of Python loads this file, so it imports next to nothing.
"""

import gc
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

PICKLED_TYPE = "arrow.py_extension_type"


def load_pyarrow(pyarrow: "Any", run: "Callable[[], None]") -> None:
    """Before 14.0.1, pyarrow unpickles a type that a file names: CVE-2023-47248."""
    run()

    class Refused(pyarrow.ExtensionType):  # type: ignore[misc]
        def __arrow_ext_serialize__(self) -> bytes:
            return b""

        @classmethod
        def __arrow_ext_deserialize__(cls, *_: object) -> None:
            raise RuntimeError(
                "This data has a PyExtensionType, and reading it would run code from it "
                "(CVE-2023-47248). Write it with pyarrow.ExtensionType."
            )

    # Replaced, not only removed: pyarrow and its hotfix both expect to find the name.
    pyarrow.unregister_extension_type(PICKLED_TYPE)
    pyarrow.register_extension_type(Refused(pyarrow.null(), PICKLED_TYPE))


def load_ssl(ssl: "Any", run: "Callable[[], None]") -> None:
    """OpenSSL takes one file of authorities. Where that is the node's, ours are added."""
    run()
    startup: Any = sys.modules["_flinkenv"]
    take_defaults = ssl.SSLContext.set_default_verify_paths

    def set_default_verify_paths(context: "Any") -> None:
        take_defaults(context)
        chosen = os.environ.get("SSL_CERT_FILE")
        if chosen == os.environ.get(startup.OUR_CHOICE, "") and chosen != startup.OWN_ROOTS:
            context.load_verify_locations(startup.OWN_ROOTS)

    ssl.SSLContext.set_default_verify_paths = set_default_verify_paths


def load_beam(_: "Any", run: "Callable[[], None]") -> None:
    """Keeps the garbage collector off what a worker imports before any user code.

    Beam brings over a thousand modules, which live as long as the process. Searching them for
    garbage takes a fifth of the worker's start, and most of its exit.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        run()
    finally:
        gc.freeze()
        if was_enabled:
            gc.enable()


HOOKS = {"pyarrow": load_pyarrow, "ssl": load_ssl, "apache_beam": load_beam}


class Finder:
    """Finds what the other finders find, with a hook around its loading."""

    def __init__(self, names: "set[str]") -> None:
        # A name stays until its module has loaded, since a look for it need not import it.
        self.pending = names

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name not in self.pending:
            return None
        others = [finder for finder in sys.meta_path if finder is not self]
        specs = (other.find_spec(name, path) for other in others if hasattr(other, "find_spec"))
        spec: Any = next(filter(None, specs), None)
        # Only a loader of one file is this module's own, and may be changed.
        if spec is None or getattr(spec.loader, "name", None) != name:
            return spec
        execute = spec.loader.exec_module

        def exec_module(module: "Any") -> None:
            HOOKS[name](module, lambda: execute(module))
            self.pending.discard(name)

        spec.loader.exec_module = exec_module
        return spec


def install(names: "list[str]") -> None:
    for name in names:
        if name in sys.modules:  # Another package's .pth file has imported it.
            HOOKS[name](sys.modules[name], lambda: None)
    sys.meta_path.insert(0, Finder(set(names).difference(sys.modules)))
