"""Takes credentials, and this machine's paths, out of text that is shown or stored."""

import re
from urllib.parse import urlsplit

SHORTEST_SECRET = 5
HIDDEN = "****"
ELIDED = "/..."  # Follows a host, in place of the rest of an address.

_USERINFO = re.compile(r"(?<=://)[^/\s]+@")
_QUERY = re.compile(r"(://[^\s?]{1,2000}\?)[^\s'\"`)]+")
_URL = re.compile(r"\b[a-z][a-z+]{1,12}://[^\s'\"`)]+")
# To the next space, since a password may hold any other character.
_REMOTE = re.compile(
    r"\b(?:[a-z]{2,3}\+)?(?:https?|ssh|git|ftp|s3|socks\w{,2})://[^\s\x00-\x1f]+", re.I
)
_CLOSING = "'\"`)]>,.:;"
# How pip's HTTP library reports a request: the path, without its host.
_REQUEST_PATH = re.compile(r"(with url: |after connection broken by .{,1000}': )/\S+")
_PATH = re.compile(r"(?<![\w.>/])/(?:[^/\s'\":,()]+/)+")
_PACKAGE_ROOT = re.compile(r".*/(?:site-packages|lib/python3\.\d+)/")
_secrets: set[str] = set()


def host_of(address: str) -> str:
    """The scheme, host and port: all that a lock or a message may say of an address.

    Empty if the host cannot be told from a password that holds a raw `/`, `?` or `#`.
    """
    try:
        parts = urlsplit(address)
        host = parts.hostname or ""
        _port = parts.port
    except ValueError:
        return ""
    place = parts.netloc.rpartition("@")[2]
    has_later_at = "@" in address.partition(parts.netloc)[2] if place else False
    is_bare_word = "." not in host and ":" not in host and host != "localhost"
    if not host or (has_later_at and is_bare_word):
        return ""
    return f"{parts.scheme}://{place.lower()}"


def hosts_only(text: str) -> str:
    """For text about indexes and packages, where any part of an address may be a token."""

    def shortened(found: re.Match[str]) -> str:
        address = found[0].rstrip(_CLOSING)
        host = host_of(address) or address.partition("://")[0] + f"://{HIDDEN}"
        return f"{host}{ELIDED}{found[0].removeprefix(address)}"

    return _REQUEST_PATH.sub(rf"\1{ELIDED}", _REMOTE.sub(shortened, without_credentials(text)))


def without_credentials(text: str) -> str:
    """For a job's own output, whose addresses may be its data: logins and queries go."""

    def masked(address: re.Match[str]) -> str:
        url = address[0]
        for secret in _secrets:
            url = url.replace(secret, HIDDEN)
        return url

    return _URL.sub(masked, _QUERY.sub(rf"\1{HIDDEN}", _USERINFO.sub(f"{HIDDEN}@", text)))


def keep_secret(value: str) -> None:
    """From now on it is masked in every address. A very short value is a version or a flag."""
    if len(value) >= SHORTEST_SECRET:
        _secrets.add(value)


def without_locations(text: str, *folders: object) -> str:
    """For published evidence: no URL, and of a path only the part inside its package."""
    for folder in folders:
        text = text.replace(str(folder), "/folder")

    def shorten(path: re.Match[str]) -> str:
        inside, found = _PACKAGE_ROOT.subn("", path[0])
        return ".../" + (inside if found else "")

    return _PATH.sub(shorten, _URL.sub("<url>", text))
