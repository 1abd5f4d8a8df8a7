"""Runs inside a worker: is every package there, and does all that was asked for import?

`worker_checks.py` appends a call of `check` to this text, and has the smoke job import the result.
It must parse on Python 3.6.
"""

import ast
import csv
import glob
import importlib
import importlib.machinery
import importlib.util
import json
import mmap
import os
import re
import sys
import traceback
from typing import Any, Dict, Iterable, Iterator, List, NamedTuple, Optional, Set

MARK = "FLINKENV-CHECKS "
OWN_CODE = "your code"
# Folders and modules that wheels ship by accident, or that no job imports.
NOT_LIBRARY = re.compile(
    r"(^|/)(tests?|testing|_?testdata|docs?|examples?|samples?|benchmarks?|scripts|setup|conftest)"
    r"(/|\.py$)|(^|/)_?test_[^/]*$|_test(_pb2)?\.py$"
)
_PROTOBUF = re.compile(r"(\w+)_pb2(?!_grpc|_twirp)\w*\.py")
# A package that lacks one of these is broken, where another module may be an optional extra.
_GONE_FROM_PYTHON = ("pkg_resources", "distutils", "imp")
# Flink is running already. No job imports an installer, and one of them breaks the other.
_NOT_IMPORTED = ("apache-flink", "apache-flink-libraries", "pip", "setuptools", "wheel")
_MAX_FAILURES = 12

Failure = Dict[str, str]


class Package(NamedTuple):
    name: str
    version: str
    folder: str
    files: List[str]  # Relative to `folder`.
    requires: List[str]
    has_optional_protobuf: bool = False


class VerificationError(Exception):
    pass


def check(plan: Dict[str, Any]) -> None:
    """`plan` has the fields of `WorkerChecks`."""
    packages = installed()
    failures = list(wrong_versions(plan["versions"] or {}, packages))
    if not failures:
        failures += uncompilable(plan["sources"] + own_paths(plan["modules"]))
        failures += unimportable(plan, packages)
    if plan["self_contained"] and not has_own_time_zones():
        error = "The artifact has no time zones of its own, nor the tzdata package."
        failures.append({"kind": "contents", "error": error})
    if failures:
        raise VerificationError(MARK + json.dumps(failures[:_MAX_FAILURES]))


def installed() -> Dict[str, Package]:
    """Each package as an import would find it."""
    found = {}  # type: Dict[str, Package]
    for folder in sys.path:
        for info in glob.glob(os.path.join(glob.escape(folder), "*.dist-info")):
            name, _, version = os.path.basename(info)[: -len(".dist-info")].rpartition("-")
            files = [row[0] for row in csv.reader(_lines(info, "RECORD")) if row]
            metadata = _lines(info, "METADATA")
            requires, optional = required_names(metadata), has_optional_protobuf(metadata)
            package = Package(_canonical(name), version, folder, files, requires, optional)
            found.setdefault(package.name, package)
    return found


def wrong_versions(versions: Dict[str, str], packages: Dict[str, Package]) -> Iterator[Failure]:
    for name, version in sorted(versions.items()):
        if name not in packages or packages[name].version != version:
            seen = "has version " + packages[name].version if name in packages else "lacks it"
            error = "The manifest lists {} {}, but the worker {}.".format(name, version, seen)
            yield {"kind": "contents", "error": error}


def own_paths(modules: Iterable[str]) -> List[str]:
    """Where the user's own top-level modules lie. Finding them runs none of them."""
    paths = []  # type: List[str]
    for spec in filter(None, map(importlib.util.find_spec, modules)):
        paths += spec.submodule_search_locations or [spec.origin or ""]
    return paths


def uncompilable(paths: Iterable[str]) -> Iterator[Failure]:
    for top in paths:
        for name in _files_under(top):
            path = os.path.join(os.path.dirname(top), name)
            if name.endswith(".py") and not _has_current_bytecode(path):
                try:
                    with open(path, "rb") as file:
                        compile(file.read(), name, "exec", dont_inherit=True)
                except (SyntaxError, ValueError) as error:
                    yield {"kind": "syntax", "module": name, "error": _one_line(error)}


def unimportable(plan: Dict[str, Any], packages: Dict[str, Package]) -> Iterator[Failure]:
    """Flink's own packages are left to the smoke job, which uses them."""
    of_flink = _reached_from(["apache-flink"], packages)
    expected = packages if plan["versions"] is None else plan["versions"]
    # Someone may have put a package into the artifact after its build.
    unlisted = sorted(set(packages).difference(expected)) if plan["self_contained"] else []
    names = [name for name in [*expected, *unlisted] if name not in plan["skipped"]]
    added = [packages[name] for name in sorted(names) if name not in of_flink]
    requested = _requested(plan["requested"], added, packages).union(unlisted)
    importer = Importer(plan, packages)
    for name in sorted(requested.intersection(names).difference(_NOT_IMPORTED)):
        importer.require(packages[name], main_modules(name, packages[name].files))
    for package in added:
        importer.require_inner_modules(package)
    for top in own_paths(plan["modules"]):
        own = Package(OWN_CODE, "", os.path.dirname(top), list(_files_under(top)), [])
        name = os.path.basename(top).partition(".")[0]
        importer.require(own, _imported_by(top) if name in plan["scripts"] else [name])
        importer.require_inner_modules(own)
    return iter(importer.failures.values())


class Importer:
    """Imports modules, and keeps the first failure of each package."""

    def __init__(self, plan: Dict[str, Any], packages: Dict[str, Package]) -> None:
        self.failures = {}  # type: Dict[str, Failure]
        self._notes = plan["notes"]
        self._host_libraries = plan["host_libraries"]
        self._is_audited = plan["is_audited"]
        self._packages = packages
        self._libraries = _loaded_libraries()
        self._tried = set()  # type: Set[str]

    def require(self, package: Package, modules: Iterable[str]) -> None:
        sys.meta_path.insert(0, self)
        try:
            errors = ((module, self._import(package, module)) for module in modules)
            module, error = next((pair for pair in errors if pair[1]), ("", None))
        finally:
            sys.meta_path.remove(self)
        if error:
            self._fail(package, module, error)

    def find_spec(self, name: str, *_: Any) -> None:
        """As a finder that finds nothing, it sees what the packages try to import."""
        self._tried.add(name)

    def require_inner_modules(self, package: Package) -> None:
        """Compiled and generated modules, which many packages import only when they are used."""
        groups = inner_modules(package) if package.name not in self.failures else []
        groups = [group for group in groups if not self._is_settled(group[0])]
        failed = [group for group in groups if not self._import_any(package, group)]
        for group in failed:  # Some load only after their siblings, so each gets a second try.
            errors = [error for error in (self._import(package, m) for m in group) if error]
            if len(errors) < len(group) or self._is_optional(package, errors[0]):
                continue
            if len(failed) == len(groups) or not self._is_for_other_setups(errors[0]):
                self._fail(package, group[0], errors[0])
                return

    def _is_settled(self, module: str) -> bool:
        """Whether its package did without it, or loaded it under another name as OpenCV does."""
        if module in sys.modules:
            return False
        stem = "/" + module.replace(".", "/") + "."
        return module in self._tried or any(stem in path for path in self._libraries)

    def _import_any(self, package: Package, modules: List[str]) -> bool:
        is_loaded = any(module in sys.modules for module in modules)
        return is_loaded or any(self._import(package, module) is None for module in modules)

    def _import(self, package: Package, module: str) -> Optional[BaseException]:
        self._note(package=package.name, module=module)  # A crash leaves only this.
        try:
            importlib.import_module(module)
        except (Exception, SystemExit) as error:
            return error
        finally:
            new = _loaded_libraries() - self._libraries
            self._libraries |= new
            self._note(package=package.name, libraries=sorted(new))
        return None

    def _is_optional(self, package: Package, error: Optional[BaseException]) -> bool:
        """Whether the module serves an extra that was not asked for, or the nodes' own library."""
        if error is None or package.name == OWN_CODE:
            return False
        if isinstance(error, ModuleNotFoundError) and error.name:
            top = error.name.partition(".")[0]
            return top not in _GONE_FROM_PYTHON and not self._owner_of(error.name)
        if "partially initialized module" in str(error):  # It loads, but only after its caller.
            return True
        if any(library + ": cannot open" in str(error) for library in self._host_libraries):
            return True
        return self._is_optional(package, error.__cause__ or error.__context__)

    def _is_for_other_setups(self, error: BaseException) -> bool:
        """For one module among several that load, as h5py has one for numpy 2 and numba for TBB."""
        said = "{} {}".format(error, error.__context__)
        numpy = self._packages.get("numpy")
        if numpy and numpy.version.startswith("1.") and "multiarray failed to import" in said:
            return True
        return "cannot open shared object" in said and not self._is_audited

    def _fail(self, package: Package, module: str, error: BaseException) -> None:
        frames = traceback.extract_tb(error.__traceback__)
        place = getattr(error, "path", None) or frames[-1].filename
        owners = [
            other
            for other in self._packages.values()
            if other is not package and os.path.relpath(place, other.folder) in other.files
        ]
        missing = error.name if isinstance(error, ModuleNotFoundError) else ""
        self.failures.setdefault(
            package.name,
            {
                "kind": "import",
                "package": package.name,
                "version": package.version,
                "module": module,
                "error": _one_line(error),
                "missing": missing or "",
                "dependency": "{0.name} {0.version}".format(owners[0]) if owners else "",
            },
        )

    def _owner_of(self, module: str) -> Optional[Package]:
        """The package that has this module's regular parent, and so should have the module."""
        parts = module.split(".")
        parents = {"/".join(parts[:n]) + "/__init__.py" for n in range(1, len(parts))}
        return next((p for p in self._packages.values() if parents.intersection(p.files)), None)

    def _note(self, **facts: Any) -> None:
        if self._notes:
            with open(self._notes, "a") as notes:
                notes.write(json.dumps(facts) + "\n")


def main_modules(name: str, files: List[str]) -> List[str]:
    """The modules that `pip install NAME` is for: its namesake, or else all that it adds."""
    modules = {_module_name(file) for file in files if not NOT_LIBRARY.search(file)} - {""}
    tops = {module for module in modules if not _parents(module) & modules}
    # Below a namespace such as google/cloud, loose files beside packages are mostly scripts.
    regular = {top for top in tops if top.replace(".", "/") + "/__init__.py" in files}
    tops = {top for top in tops if "." not in top or top in regular} or tops
    public = {top for top in tops if not re.search(r"(^|\.)_|__mypyc$", top)}
    namesakes = {top for top in public if _canonical(top) == name}
    return sorted(namesakes or public)


def inner_modules(package: Package) -> List[List[str]]:
    """Groups of which one module must import. Some ship a message for each protobuf major."""
    groups = {}  # type: Dict[str, List[str]]
    for file in sorted(package.files):
        module, path = _module_name(file), os.path.join(package.folder, file)
        # RECORD still lists what --exclude removed.
        if not module or NOT_LIBRARY.search(file) or not os.path.isfile(path):
            continue
        message = protobuf_message(file)
        if message and not package.has_optional_protobuf:
            groups.setdefault(message + ".proto", []).append(module)
        elif file.endswith(".so") and _is_extension(path, module):
            groups[module] = [module]
    return list(groups.values())


def protobuf_message(file: str) -> str:
    """For a module that protoc generated, the stem of its .proto file."""
    found = _PROTOBUF.fullmatch(os.path.basename(file))
    return found.group(1) if found else ""


def has_optional_protobuf(metadata: List[str]) -> bool:
    """Whether an extra asks more of protobuf than the package does. Its messages serve that one."""
    floors = {True: [], False: []}  # type: Dict[bool, List[List[int]]]
    for line in metadata:
        if re.match(r"Requires-Dist: *protobuf(?![\w.-])", line):
            requirement, _, marker = line.partition(";")
            floor = "".join(re.findall(r">= *([\d.]+)", requirement)[:1])
            floors["extra" in marker].append([0, *map(int, re.findall(r"\d+", floor))])
    return max(floors[True], default=[]) > max(floors[False], default=[])


def has_own_time_zones() -> bool:
    if sys.version_info < (3, 9):
        return True
    import zoneinfo

    own = [
        f for f in zoneinfo.TZPATH if os.path.realpath(f).startswith(os.path.realpath(sys.prefix))
    ]
    return any(map(os.path.isdir, own)) or importlib.util.find_spec("tzdata") is not None


def required_names(metadata: List[str]) -> List[str]:
    found = (re.match(r"Requires-Dist: *([\w.-]+)(?!.*extra *==)", line) for line in metadata)
    return [_canonical(match.group(1)) for match in found if match]


def _requested(asked: List[str], added: List[Package], packages: Dict[str, Package]) -> Set[str]:
    """Anyone's archive does not say what was asked for, but nothing else brought those in."""
    brought_in = {name for package in added for name in package.requires}
    names = list(asked) or [package.name for package in added if package.name not in brought_in]
    for name in names:  # A package with no code stands for those that it requires.
        if name in packages and not any(map(_module_name, packages[name].files)):
            names += [other for other in packages[name].requires if other not in names]
    return set(names)


def _reached_from(names: List[str], packages: Dict[str, Package]) -> Set[str]:
    for name in names:
        requires = packages[name].requires if name in packages else []
        names += [other for other in requires if other not in names]
    return set(names)


def _imported_by(script: str) -> List[str]:
    """What a script's top-level import statements name."""
    with open(script, "rb") as file:
        try:
            statements = ast.parse(file.read()).body
        except (SyntaxError, ValueError):
            return []  # `uncompilable` tells it.
    modules = [a.name for s in statements if isinstance(s, ast.Import) for a in s.names]
    return modules + [s.module for s in statements if isinstance(s, ast.ImportFrom) and s.module]


def _module_name(file: str) -> str:
    for suffix in ("/__init__.py", ".py", *importlib.machinery.EXTENSION_SUFFIXES):
        if file.endswith(suffix):
            parts = file[: -len(suffix)].split("/")
            return ".".join(parts) if all(part.isidentifier() for part in parts) else ""
    return ""


def _parents(module: str) -> Set[str]:
    parts = module.split(".")
    return {".".join(parts[:count]) for count in range(1, len(parts))}


def _is_extension(path: str, module: str) -> bool:
    """Not a plain library that its package opens with ctypes."""
    if not os.path.getsize(path):
        return False
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
        return content.find(("PyInit_" + module.rpartition(".")[2] + "\0").encode()) >= 0


def _has_current_bytecode(path: str) -> bool:
    cached = importlib.util.cache_from_source(path)
    if sys.version_info < (3, 7) or not os.path.exists(cached):
        return False
    with open(cached, "rb") as bytecode, open(path, "rb") as source:
        return bytecode.read(16)[8:] == importlib.util.source_hash(source.read())


def _files_under(top: str) -> Iterator[str]:
    """Relative to the folder that holds `top`."""
    if os.path.isfile(top):
        yield os.path.basename(top)
    for folder, subfolders, names in os.walk(top):
        is_environment = "pyvenv.cfg" in names or "conda-meta" in subfolders
        subfolders[:] = [] if is_environment else sorted(s for s in subfolders if s[0] != ".")
        for name in sorted(names):
            yield os.path.relpath(os.path.join(folder, name), os.path.dirname(top))


def _loaded_libraries() -> Set[str]:
    with open("/proc/self/maps") as maps:
        return {line.split(None, 5)[-1].strip() for line in maps if ".so" in line}


def _lines(info: str, name: str) -> List[str]:
    if not os.path.exists(os.path.join(info, name)):
        return []
    with open(os.path.join(info, name), encoding="utf-8", errors="replace") as file:
        return file.read().splitlines()


def _canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _one_line(error: BaseException) -> str:
    message = re.sub(r"/\S*/site-packages/", "", " ".join(str(error).split()))
    return "{}: {}".format(type(error).__name__, message)[:300]
