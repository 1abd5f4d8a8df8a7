"""Runs when this environment's Python starts, wherever Flink has unpacked it."""

import os
import site
import sys


def start(*libraries: str) -> None:
    # OpenSSL looks for its roots under the prefix that it was installed to.
    if not (os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")):
        os.environ["SSL_CERT_FILE"] = os.path.join(sys.base_prefix, "ssl", "cacert.pem")
        if os.path.isdir("/etc/ssl/certs"):  # Where a company adds its own authority.
            os.environ["SSL_CERT_DIR"] = "/etc/ssl/certs"

    # What someone installed with `pip --user` on a node would shadow the pinned packages.
    if site.ENABLE_USER_SITE and site.USER_SITE in sys.path:
        site.ENABLE_USER_SITE = False
        asked_for = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        if site.USER_SITE not in asked_for:
            sys.path.remove(site.USER_SITE)

    # A library with a RUNPATH never searches our lib folder, but takes what is loaded already.
    for name in libraries:
        ctypes = __import__("_ctypes")
        try:
            ctypes.dlopen(os.path.join(sys.base_prefix, "lib", name), os.RTLD_LAZY)
        except OSError:
            continue  # Flink takes any output for a path; the import that needs it will tell.

    # Only Flink's worker gets this option. Before Python 3.8 there are no arguments yet.
    if any(word.startswith("--provision_endpoint=") for word in getattr(sys, "argv", ())):
        __import__("_flinkenv_worker").install()
