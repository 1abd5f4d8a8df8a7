"""Takes credentials, and this machine's paths, out of text that is shown or stored."""

import re

_USERINFO = re.compile(r"(?<=://)[^/\s]+@")
_QUERY = re.compile(r"(://[^\s?]{1,2000}\?)[^\s'\"`)]+")
_URL = re.compile(r"\b[a-z][a-z+]{1,12}://[^\s'\"`)]+")
_PATH = re.compile(r"(?<![\w.>/])/(?:[^/\s'\":,()]+/)+")
_MAY_BE_TOKEN = re.compile(r"[\w=-]{12,200}", re.ASCII)
_WORDS = re.compile(r"[A-Z]?[a-z]*+(?:[A-Z][a-z]{2,}+)*+\d*|[A-Z]+\d*|[a-z]+\d+[a-z]+|\w{,3}")
SHORTEST_SECRET = 5
_secrets: set[str] = set()
_PACKAGE_ROOT = re.compile(r".*/(?:site-packages|lib/python3\.\d+)/")


def without_credentials(text: str) -> str:
    def masked(address: re.Match[str]) -> str:
        url = address[0]
        for secret in (*_secrets, *path_tokens(url)):
            url = url.replace(secret, "****")
        return url

    return _URL.sub(masked, _QUERY.sub(r"\1****", _USERINFO.sub("****@", text)))


def keep_secret(value: str) -> None:
    """From now on it is masked in every address. A very short value is a version or a flag."""
    if len(value) >= SHORTEST_SECRET:
        _secrets.add(value)


def path_tokens(url: str) -> list[str]:
    """The folders of a web address that are not made of words. Some indexes take a token there."""
    folders = url.split("/")[3:] if url.startswith("http") else []
    return [
        folder
        for folder in folders
        if _MAY_BE_TOKEN.fullmatch(folder)
        and not all(_WORDS.fullmatch(piece) for piece in re.split("[-_=]", folder))
    ]


def without_locations(text: str, *folders: object) -> str:
    """For published evidence: no URL, and of a path only the part inside its package."""
    for folder in folders:
        text = text.replace(str(folder), "/folder")

    def shorten(path: re.Match[str]) -> str:
        inside, found = _PACKAGE_ROOT.subn("", path[0])
        return ".../" + (inside if found else "")

    return _PATH.sub(shorten, _URL.sub("<url>", text))
