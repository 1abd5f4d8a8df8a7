"""What stays behind wherever it lies in an included folder, unless `--include` names it."""

import os
import re
import zlib
from pathlib import Path

from flinkenv_packager.artifact import manifest
from flinkenv_packager.artifact.layout import is_environment
from flinkenv_packager.locking import lock

_CREDENTIALS = re.compile(
    r".*\.(env|keytab|p12|pfx|jks|keystore)|(credentials|secrets?)(\.(json|ya?ml|toml|ini))?"
    r"|_netrc|kubeconfig",
    re.IGNORECASE,
)
# These tell installers where to fetch from, often with a password.
_INSTALLER_SETTINGS = re.compile(
    r"(requirements|constraints).*\.(txt|in)|pip\.(conf|ini)|(uv|poetry|pyproject|pylock.*)\.toml"
    r"|(uv|poetry|pdm|Pipfile)\.lock|Pipfile|environment\.ya?ml|condarc|Dockerfile"
)
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z0-9 ]*PRIVATE KEY")
_EARLIER_BUILD = "an environment or an earlier build"
_HEAD_BYTES = 64 << 10


def reason(entry: os.DirEntry[str]) -> str:
    """Empty for what may ship."""
    if entry.name.startswith("."):
        return "hidden"
    if entry.is_dir():
        return _EARLIER_BUILD if is_environment(Path(entry)) else ""
    if entry.name.endswith((".py", ".so")) or not entry.is_file():
        return ""
    name = Path(entry).resolve().name if entry.is_symlink() else entry.name
    if _INSTALLER_SETTINGS.fullmatch(name):
        return "an installer's settings"
    with open(entry, "rb", buffering=0) as file:
        head = file.read(_HEAD_BYTES)
    if _CREDENTIALS.fullmatch(name) or _has_private_key(head):
        return "credentials"
    is_lock = name.endswith(lock.SUFFIX) and b'"schema"' in head[:20]
    return _EARLIER_BUILD if is_lock or _is_our_archive(head) else ""


def _has_private_key(head: bytes) -> bool:
    return head.startswith(b"PuTTY-User-Key-File") or bool(_PRIVATE_KEY.search(head))


def _is_our_archive(head: bytes) -> bool:
    """The manifest is the first member of each."""
    name = manifest.NAME.encode()
    if head.startswith(b"\x1f\x8b"):
        try:
            return zlib.decompressobj(wbits=31).decompress(head, 512).startswith(name)
        except zlib.error:
            return False
    return head.startswith(b"PK\3\4") and head.startswith(name, 30)
