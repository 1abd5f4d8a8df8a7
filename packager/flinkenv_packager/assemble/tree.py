"""What an environment consists of: the interpreter's part, and one for each package."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from flinkenv_core.facts import pickles
from flinkenv_core.install import conda, distributions
from flinkenv_core.install.conda import Interpreter
from flinkenv_core.install.distributions import SCRIPT_HEADER, SITE, Distribution
from flinkenv_core.install.resolver import JARS
from flinkenv_core.system.files import walk_files
from flinkenv_packager.assemble import parts
from flinkenv_packager.assemble.derived import derive
from flinkenv_packager.assemble.parts import Member, Part

INTERPRETER = "python"
# conda writes its prefix into files. This one tells nothing of the build, and is root's to make.
PREFIX = "/opt/flinkenv"
SCRIPTS = Path(__file__).with_name("scripts")

_TIME_ZONES = "share/zoneinfo/"
_BACK_ENDS = {"bdist_wheel": "wheel", "flit": "flit-core", "uv": "uv-build"}
# Tk needs a display and its libraries; ensurepip's wheels serve only to make further venvs.
# readline, gdbm and nis link to GPL or LGPL libraries, and serve a terminal or a host's login.
_UNUSED_STDLIB = re.compile(
    r"site-packages/|(idlelib|tkinter|turtledemo|ensurepip/_bundled)/|turtle\.py"
    r"|lib-dynload/(_tkinter|readline|_gdbm|nis)\.|.*(__pycache__/.*|\.orig|\.o|\.a)$"
)
_RELOCATE_SYSCONFIG = f"""
import sys
build_time_vars = {{
    name: value.replace({PREFIX!r}, sys.base_prefix) if isinstance(value, str) else value
    for name, value in build_time_vars.items()
}}
"""
# Read by sh and by Python alike.
_LAUNCHER = b"""#!/bin/sh
'''exec' "$(dirname -- "$(readlink -f -- "$0")")/python" "$0" "$@"
' '''
"""
_ACTIVATE = """# For bash and zsh: source bin/activate
deactivate() { PATH=$_OLD_VIRTUAL_PATH; unset VIRTUAL_ENV _OLD_VIRTUAL_PATH; unset -f deactivate; }
_OLD_VIRTUAL_PATH=${_OLD_VIRTUAL_PATH:-$PATH}
export VIRTUAL_ENV="$(CDPATH= cd -- "$(dirname -- "${BASH_SOURCE[0]:-$0}")/.." && pwd)"
export PATH="$VIRTUAL_ENV/bin:$_OLD_VIRTUAL_PATH"
"""


def site_packages(python: Interpreter) -> str:
    return f"lib/python{python.minor}/site-packages/"


def interpreter(python: Interpreter, *, with_time_zones: bool) -> Part:
    """Without its shared libraries, which are brought as they are needed."""
    prefix = conda.install(python.pins, PREFIX)
    stdlib = f"lib/python{python.minor}/"

    def listing(_: Path) -> list[tuple[object, ...]]:
        names = {
            name: name
            for name in walk_files(prefix.path)
            if name.startswith((stdlib, "include/python", _TIME_ZONES, "ssl/cacert.pem"))
            and not _UNUSED_STDLIB.match(name.removeprefix(stdlib))
            and (prefix.path / name).is_file()
        }
        # A real file, since some extractors drop links.
        names["bin/python"] = f"bin/python{python.minor}"
        # Thread mode loads it into the TaskManager.
        names |= {
            f"lib/{f.name}": f"lib/{f.name}" for f in prefix.path.glob("lib/libpython3*.so.1.0")
        }
        return [(*parts.of_file(p, prefix.path / n)[:4], n) for p, n in sorted(names.items())]

    files = [
        _relocated(Member(path, size, sha256, executable, f"{prefix.path}/{name}"))
        for path, size, sha256, executable, name in derive("listings", prefix.path.name, listing)[1]
        if with_time_zones or not path.startswith(_TIME_ZONES)
    ]
    return Part(INTERPRETER, tuple(files), leases=(prefix,))


def links(python: Interpreter, base: Part) -> list[Member]:
    found = [parts.link(f"bin/{name}", "python") for name in ("python3", f"python{python.minor}")]
    shared = [m.path for m in base.members if m.path.startswith("lib/libpython")]
    return found + [parts.link(p.removesuffix(".1.0"), os.path.basename(p)) for p in shared]


def startup(
    python: Interpreter, preloaded: Sequence[str], versions: Mapping[str, str]
) -> list[Member]:
    site = site_packages(python)
    arguments = list(map(ascii, preloaded))
    if pickles.runs_code_from_data(versions):
        arguments.append("guard_pyarrow=True")
    call = f"import _flinkenv; _flinkenv.start({', '.join(arguments)})\n"
    return [
        parts.of_content("bin/activate", _ACTIVATE),
        parts.of_content(f"{site}_flinkenv.py", (SCRIPTS / "startup.py").read_bytes()),
        parts.of_content(f"{site}_flinkenv_hooks.py", (SCRIPTS / "hooks.py").read_bytes()),
        parts.of_content(f"{site}_flinkenv.pth", call),
    ]


def packages(installed: Sequence[Distribution], site: str, *, with_jars: bool) -> list[Part]:
    """Raises InstallError if two packages have different code at one path."""
    owners = distributions.merge(installed)

    def part_of(package: Distribution) -> Part:
        root = str(package.root)
        found = []
        for name, file in package.files.items():
            is_jar = name.startswith(f"{SITE}pyflink/") and name.endswith(".jar")
            if owners[name] is package and (with_jars or not is_jar):
                path = site + name.removeprefix(SITE) if name.startswith(SITE) else name
                member = Member(path, *file, f"{root}/{name}")
                found.append(_as_script(member) if name.startswith("bin/") else member)
        return Part(package.pin.name, tuple(found), leases=(package.entry,))

    return [part_of(package) for package in installed]


def jars_metadata(site: str, version: str) -> Member:
    """The cluster has the jars, but pkg_resources checks that every dependency is installed."""
    return parts.of_content(
        f"{site}{JARS.replace('-', '_')}-{version}.dist-info/METADATA",
        f"Metadata-Version: 2.1\nName: {JARS}\nVersion: {version}\n",
    )


def builder(package: Distribution) -> str:
    """The pin of the back end that made its wheel, if the wheel tells."""
    found = re.fullmatch(r"([\w-]+) \(?([\d.]+)\)?", package.wheel.value("Generator"))
    return f"{_BACK_ENDS.get(found[1], found[1])}=={found[2]}" if found else ""


def _relocated(member: Member) -> Member:
    """zoneinfo and find_libpython take their folders from sysconfig."""
    if os.path.basename(member.path).startswith("_sysconfigdata"):
        return parts.of_content(member.path, member.read() + _RELOCATE_SYSCONFIG.encode())
    return member


def _as_script(member: Member) -> Member:
    if next(member.blocks(len(SCRIPT_HEADER)), b"") != SCRIPT_HEADER:
        return member
    script = _LAUNCHER + member.read().removeprefix(SCRIPT_HEADER)
    return parts.of_content(member.path, script, executable=True)
