"""Where uv looks for packages: what a project says, over the user's own pip and uv settings."""

import configparser
import functools
import os
import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import platformdirs

from flinkenv_core.errors import UsageError
from flinkenv_core.system.redact import host_of

FILES_INDEX = "listed-files"
USERS_DEFAULT = ""  # In place of an index's address: whichever uv would ask by default.
INDEX_VARIABLES = (
    *("UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS"),
)
# The variables that hold lists, to which each layer of settings adds.
SEPARATORS = {"UV_EXTRA_INDEX_URL": " ", "UV_FIND_LINKS": ",", "UV_INSECURE_HOST": " "}
NO_INDEX = {"UV_DEFAULT_INDEX": "file:///dev/null", "UV_EXTRA_INDEX_URL": ""}

_PIP_TO_UV = {
    "index-url": "UV_DEFAULT_INDEX",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
}
_ONLY_FOR_RESOLVING = ("override-dependencies", "exclude-dependencies", "dependency-metadata")
_YES = ("1", "true", "yes", "on")


@dataclass(frozen=True)
class IndexSettings:
    variables: Mapping[str, str] = field(default_factory=dict)  # UV_DEFAULT_INDEX and the like.
    table: Mapping[str, Any] = field(default_factory=dict)  # As a uv.toml has it.
    # For a package that one index alone may serve, its entry of `[tool.uv.sources]`.
    bound: Mapping[str, Any] = field(default_factory=dict)
    files: tuple[str, ...] = ()  # Addresses of wheels, which make up the index named FILES_INDEX.

    @property
    def indexes(self) -> list[Mapping[str, Any]]:
        return list(self.table.get("index", ()))

    def for_pins(self) -> IndexSettings:
        """For fetching what is resolved already, where an override would put another version."""
        table = {k: v for k, v in self.table.items() if k not in _ONLY_FOR_RESOLVING}
        return replace(self, table=table)

    def environment(self) -> dict[str, str]:
        """pip's settings, then the user's variables for uv, then the project's."""
        from_pip = settings_from_pip()
        if any(index.get("default") for index in self.indexes):
            from_pip = {n: v for n, v in from_pip.items() if n not in NO_INDEX}
        layers = [from_pip, os.environ, self.variables]
        merged = {**from_pip, **self.variables}
        for name, separator in SEPARATORS.items():
            if listed := [layer[name] for layer in reversed(layers) if layer.get(name)]:
                merged[name] = separator.join(listed)
        if merged.get("UV_DEFAULT_INDEX") == NO_INDEX["UV_DEFAULT_INDEX"]:
            merged |= NO_INDEX
        # pip trusts the system's authorities, where uv has only its own by default.
        if not {"UV_NATIVE_TLS", "UV_SYSTEM_CERTS"} & os.environ.keys():
            merged["UV_SYSTEM_CERTS"] = "true"
        return merged

    def addresses(self) -> list[str]:
        """Every web address that uv is given, here or in its own variables and files."""
        variables = {**os.environ, **self.environment()}
        texts = [variables.get(name, "") for name in INDEX_VARIABLES]
        texts += [str(index["url"]) for index in self.indexes]
        texts += [*self.table.get("find-links", ()), *self.files]
        own_files = [os.environ.get("UV_CONFIG_FILE", ""), f"{_config_home()}/uv/uv.toml"]
        own_files += ["/etc/xdg/uv/uv.toml", "/etc/uv/uv.toml"]
        texts += [Path(f).read_text("utf-8", "replace") for f in own_files if os.path.isfile(f)]
        return re.findall(r"https?://[^\s,'\"]+", " ".join(texts))

    def folders(self) -> list[Path]:
        """The folders of this machine that offer packages, and may change at any moment."""
        places = self.environment().get("UV_FIND_LINKS", "").split(",")
        places += [*self.table.get("find-links", ()), *(index["url"] for index in self.indexes)]
        links = [urlsplit(place) for place in places if place]
        return [Path(unquote(link.path)) for link in links if link.scheme in ("", "file")]

    def refuse_unreadable_addresses(self) -> None:
        """uv would print such an address, or take a part of its password for the host."""
        if not all(map(host_of, self.addresses())):
            raise UsageError(
                "An index's address cannot be read. It is not shown: it may hold a secret.",
                "In a user name or password, write / as %2F, # as %23 and ? as %3F.",
                id="unreadable-address",
            )


DEFAULTS = IndexSettings()


def settings_from_pip() -> dict[str, str]:
    """uv does not read pip's settings, where most teams name their mirror."""
    settings = {
        variable: " ".join(value.split())
        for option, variable in _PIP_TO_UV.items()
        if (value := pip_option(option)) and (variable in SEPARATORS or variable not in os.environ)
    }
    if "UV_INDEX_URL" in os.environ:
        settings.pop("UV_DEFAULT_INDEX", None)
    if pip_option("no-index").lower() in _YES:
        settings |= NO_INDEX
    if links := as_links(pip_option("find-links").split()):
        settings["UV_FIND_LINKS"] = ",".join(links)
    if pip_option("keyring-provider") in ("subprocess", "import"):
        settings["UV_KEYRING_PROVIDER"] = os.environ.get("UV_KEYRING_PROVIDER", "subprocess")
    return settings


def as_links(places: Iterable[str]) -> list[str]:
    """As addresses. pip passes over a folder that is not there, where uv would stop."""
    return [
        place if "://" in place else Path(place).expanduser().absolute().as_uri()
        for place in places
        if "://" in place or Path(place).expanduser().exists()
    ]


def pip_option(name: str) -> str:
    return os.environ.get("PIP_" + name.upper().replace("-", "_")) or _pip_conf().get(name, "")


@functools.cache
def _pip_conf() -> dict[str, str]:
    own_file = os.environ.get("PIP_CONFIG_FILE", "")
    if own_file == os.devnull:
        return {}
    name, legacy = ("pip.ini", "~/pip") if sys.platform == "win32" else ("pip.conf", "~/.pip")
    system = platformdirs.site_config_dir("pip", appauthor=False, multipath=True).split(os.pathsep)
    of_user = [os.path.expanduser(legacy), f"{_config_home()}/pip"]
    of_user.append(platformdirs.user_config_dir("pip", appauthor=False, roaming=True))
    # The later wins. pip skips the user's files where PIP_CONFIG_FILE names one.
    folders = [*system, "/etc", *([] if os.path.isfile(own_file) else of_user), sys.prefix]
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read([*(Path(folder, name) for folder in folders), own_file], encoding="utf-8-sig")
    except (configparser.Error, UnicodeDecodeError) as error:
        source = getattr(error, "source", "A file of pip's settings")
        raise UsageError(f"{source} cannot be read.", "`pip config list` tells why.") from None
    sections = [parser[section] for section in ("global", "install") if section in parser]
    return {key.replace("_", "-"): value for part in sections for key, value in part.items()}


def _config_home() -> str:
    return os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
