"""Runs when this environment's Python starts, wherever Flink has unpacked it."""

import os
import site
import sys

# Where Red Hat, SUSE, Debian and Alpine gather the authorities that a node trusts.
NODE_BUNDLES = (
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/ssl/cert.pem",
)
OWN_ROOTS = os.path.join(sys.base_prefix, "ssl", "cacert.pem")
# Tells the hooks, in child processes too, that SSL_CERT_FILE was set here, and not by the node.
OUR_CHOICE = "_FLINKENV_SSL_CERT_FILE"


def choose_authorities() -> None:
    """OpenSSL would look under the prefix that it was installed to."""
    if not (os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")):
        bundles = [path for path in NODE_BUNDLES if os.access(path, os.R_OK)]
        os.environ["SSL_CERT_FILE"] = os.environ[OUR_CHOICE] = [*bundles, OWN_ROOTS][0]
        if os.path.isdir("/etc/ssl/certs"):
            os.environ["SSL_CERT_DIR"] = "/etc/ssl/certs"


def start(*libraries: str, guard_pyarrow: bool = False) -> None:
    choose_authorities()
    hooked = ["ssl", "pyarrow"] if guard_pyarrow else ["ssl"]
    # Only Flink's worker gets this option. Before Python 3.8 there are no arguments yet.
    if any(word.startswith("--provision_endpoint=") for word in getattr(sys, "argv", ())):
        hooked.append("apache_beam")
    __import__("_flinkenv_hooks").install(hooked)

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
