"""Runs a build in a Linux container: the request goes in as a value, and the result comes out.

Both sides are the same code. Run as a module, this is the container's side.
"""

import contextlib
import io
import logging
import os
import pickle
import re
import sys
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any, cast

from docker.errors import DockerException
from docker.models.containers import Container
from docker.types import Mount

from flinkenv_core.errors import FlinkenvError, MachineError
from flinkenv_core.install.index_settings import settings_from_pip
from flinkenv_core.system import signals
from flinkenv_packager.build.request import BuildRequest
from flinkenv_packager.docker import builder_image
from flinkenv_packager.docker.engine import Engine, connect, copy_into, output_of, read_file
from flinkenv_packager.inputs.model import Index, Inputs, merged
from flinkenv_packager.locking import addresses, lock
from flinkenv_packager.locking.indexes import settings_of

log = logging.getLogger("flinkenv")

_WORK = "/flinkenv"  # Not /tmp, which may be the host's, if an output goes there.
_REQUEST = f"{_WORK}/request"
_ANSWER = f"{_WORK}/answer"
_PASSED_ON = re.compile(
    r"UV_(DEFAULT_INDEX|INDEX.*|EXTRA_INDEX_URL|INSECURE_HOST|HTTP_TIMEOUT|OFFLINE|FIND_LINKS)"
    r"|(?i:(https?|all|no)_proxy)|FLINKENV_(CONDA_CHANNEL|CACHE_MAX_GB)"
)
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CLIENT_CERT")
_STOP_SECONDS = 10


def run[Value](stage: Callable[[BuildRequest], Value], request: BuildRequest) -> Value:
    """The container sees the inputs, read-only, and the folders that the outputs go to."""
    wanted = request.inputs
    locked = lock.load(request.from_lock) if request.from_lock else None
    in_files = addresses.reread(locked.dependency_files, locked.extras) if locked else Inputs()
    with connect() as engine, tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        image = builder_image.builder(engine)
        variables, files = _index_settings(repr((wanted, locked, in_files)), in_files.secrets)
        in_lock = Inputs(indexes=locked.indexes if locked else ())
        everything = merged([wanted, in_files, in_lock])
        read = set(settings_of(everything, os.path.expandvars).folders())
        wanted = replace(wanted, indexes=tuple(map(_index_inside, wanted.indexes)))
        asked = replace(request, inputs=wanted)

        def note(path: Path) -> str:
            read.add(path.absolute())
            return _inside(path.absolute())

        _dump((locked, in_files), note)  # They name local packages and included files too.
        (work / "request").write_bytes(
            _dump((stage, asked, variables, log.getEffectiveLevel()), note)
        )
        user = _user(engine)
        container = engine.create(
            image,
            ["-P", "-m", __name__],
            entrypoint=["python"],
            network="bridge",
            user=user,
            working_dir=_inside(Path.cwd()),
            mounts=[
                Mount(builder_image.CACHE, f"flinkenv-cache-{user.partition(':')[0]}"),
                *_mounts(read, {path.parent for path in request.written}),
            ],
        )
        files |= {_REQUEST: work / "request", **builder_image.own_code(work)}
        copy_into(container, files)
        log.info("Building in a Linux container")
        answer = _load(_run(container), _outside)
    if isinstance(answer, Exception):
        raise answer
    return cast(Value, answer)


def _run(container: Container) -> bytes:
    container.start()
    try:
        for chunk in container.logs(stream=True, follow=True):
            level, _, message = chunk.decode(errors="replace").rstrip().partition(" ")
            if level.isdigit():
                log.log(int(level), "%s", message)
        code = container.wait()["StatusCode"]
    finally:
        with contextlib.suppress(DockerException):
            container.stop(timeout=_STOP_SECONDS)  # So that it removes what is half written.
    if code:
        output = output_of(container)
        raise MachineError(
            f"The build's container exited with code {code}: {output.strip()[-300:]}",
            "Check Docker's memory and disk. `flinkenv -v` shows the whole log.",
            log=output,
        )
    return read_file(container, _ANSWER)


def _index_settings(
    requirements: str, secrets: Collection[str] = ()
) -> tuple[dict[str, str], dict[str, Path]]:
    """The host's mirrors, proxies and certificates: the variables, and the files that they name."""
    host = settings_from_pip() | dict(os.environ)
    named = [*secrets, *re.findall(r"\$\{(\w+)\}", requirements)]
    variables = {n: value for n, value in host.items() if n in named or _PASSED_ON.fullmatch(n)}
    paths = {name: host.get(name, "") for name in _CERTIFICATES}
    paths["NETRC"] = host.get("NETRC") or os.path.expanduser("~/.netrc")
    present = [name for name, path in paths.items() if os.path.isfile(path)]
    variables |= {name: f"{_WORK}/{name}" for name in present}
    return variables, {variables[name]: Path(paths[name]) for name in present}


def _mounts(read: Iterable[Path], written: Collection[Path]) -> Iterator[Mount]:
    for folder in written:
        folder.mkdir(parents=True, exist_ok=True)
    paths = {*written, *(path for path in read if path.exists())}
    for path in sorted(paths):
        above = written if path in written else paths
        if not any(parent in above for parent in path.parents):
            source = str(path.resolve())
            yield Mount(_inside(path), source, type="bind", read_only=path not in written)


def _user(engine: Engine) -> str:
    """Whose files the outputs become. A rootless engine maps root to the host's user."""
    is_rootless = "name=rootless" in engine.client.info().get("SecurityOptions", ())
    return f"{os.getuid()}:{os.getgid()}" if sys.platform == "linux" and not is_rootless else "0:0"


def _index_inside(index: Index) -> Index:
    if index.is_folder:
        return index._replace(value=_inside(Path(index.value).absolute()))
    return index


def _inside(path: PurePath) -> str:
    """The same path, but that C:\\ is /drives/C."""
    return re.sub(r"^(\w):", r"/drives/\1", path.as_posix())


def _outside(path: str) -> Path:
    return Path(re.sub(r"^/drives/(\w)", r"\1:", path) if os.name == "nt" else path)


def _dump(value: object, name: Callable[[Path], str]) -> bytes:
    class Pickler(pickle.Pickler):
        def persistent_id(self, item: object) -> str | None:
            return name(item) if isinstance(item, Path) else None

    packed = io.BytesIO()
    Pickler(packed, protocol=5).dump(value)
    return packed.getvalue()


def _load(packed: bytes, path_of: Callable[[str], Path]) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, name: str) -> Path:
            return path_of(name)

    return Unpickler(io.BytesIO(packed)).load()


def _serve() -> None:
    signals.stop_by_exception()
    variables: Mapping[str, str]
    stage, request, variables, level = _load(Path(_REQUEST).read_bytes(), Path)
    os.environ.update(variables, HOME=_WORK, TMPDIR=_WORK)
    logging.basicConfig(format="%(levelno)d %(message)s")
    log.setLevel(level)
    answer: object
    try:
        answer = stage(request)
    except (FlinkenvError, OSError) as error:
        answer = error
    Path(_ANSWER).write_bytes(_dump(answer, str))


if __name__ == "__main__":
    _serve()
