"""Reads anyone's zip or tar in one pass, without unpacking it, and refuses unsafe ones."""

import bz2
import copy
import errno
import lzma
import posixpath
import stat
import tarfile
import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Literal

from isal import igzip, igzip_lib, isal_zlib

from flinkenv_core.errors import UsageError

MAX_MEMBERS = 500_000
MAX_EXPANDED_BYTES = 32 << 30
MAX_EXPANSION = 50  # Times the archive's own size. Environments expand 2 to 5 times.
ALWAYS_ALLOWED_BYTES = 128 << 20
MAX_NAME_LENGTH = 4096
MAX_KEPT_BYTES = 16 << 20
_MAX_LINK_HOPS = 40  # As on Linux.
_CHUNK = 256 << 10
_UNIX = 3
_TAR_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": igzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_DAMAGE: tuple[Any, ...] = (
    *(EOFError, ValueError, OSError, NotImplementedError, RecursionError),
    *(zipfile.BadZipFile, tarfile.TarError, lzma.LZMAError, igzip_lib.IsalError),
)
_REBUILD = "Pack the environment again, or make one with `flinkenv build`."

Kind = Literal["file", "folder", "symlink", "hardlink", "special"]
Content = Iterator[bytes]


@dataclass(frozen=True, slots=True)
class ArchiveMember:
    name: str  # With no leading ./ and no trailing slash.
    kind: Kind
    size: int = 0
    mode: int = 0  # Permission bits; 0 where the packing tool recorded none.
    link: str = ""  # A symbolic link's target as written, or the name that a hard link repeats.


@dataclass(frozen=True)
class Archive:
    path: Path
    format: str  # By its bytes, not its name: zip, tar, tar.gz, tar.bz2 or tar.xz.
    members: Mapping[str, ArchiveMember]  # In the archive's order.
    duplicates: tuple[str, ...]
    kept: Mapping[str, bytes]


def read(
    path: Path,
    keep: Collection[str] = (),
    visit: Callable[[ArchiveMember, Content], object] | None = None,
) -> Archive:
    """Checks every byte. Members named in `keep` are returned; `visit` may stream other files."""
    format_ = format_of(path)
    if format_ is None:
        raise UsageError(f"{path} is not a zip or tar archive.", _REBUILD)
    members: dict[str, ArchiveMember] = {}
    duplicates = []
    kept = {}
    allowance = _Allowance(path)
    with _refusing_damage(path):
        for member, content in (_zip if format_ == "zip" else _tar)(path, allowance):
            _refuse_escape(path, member)
            if member.kind != "folder" and member.name in members:
                duplicates.append(member.name)
            members[member.name] = member
            if member.kind == "file" and member.name in keep:
                if member.size > MAX_KEPT_BYTES:
                    raise ValueError(f"{member.name} is over {MAX_KEPT_BYTES >> 20} MiB")
                kept[member.name] = b"".join(content)
            elif member.kind == "file" and visit:
                visit(member, _guarded(path, content))
            for _ in content:
                pass
    _refuse_escaping_links(path, members)
    return Archive(path, format_, members, tuple(duplicates), kept)


def format_of(path: Path) -> str | None:
    with open(path, "rb") as file:
        head = file.read(512)
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "zip"
    if head[257:262] == b"ustar":
        return "tar"
    suffixes = dict(zip(_TAR_OPENERS, ("gz", "bz2", "xz"), strict=True))
    return next((f"tar.{s}" for magic, s in suffixes.items() if head.startswith(magic)), None)


def follow(members: Mapping[str, ArchiveMember], name: str) -> str | None:
    """The name that `name` leads to through links, present or not. None if it leads outside."""
    pending = name.split("/")[::-1]
    reached = ""
    hops = 0
    while pending:
        part = pending.pop()
        if part == ".." and not reached:
            return None
        if part in ("", ".", ".."):
            reached = posixpath.dirname(reached) if part == ".." else reached
            continue
        folder = reached
        reached = posixpath.join(reached, part)
        member = members.get(reached)
        if member and member.link and (hops := hops + 1) <= _MAX_LINK_HOPS:
            if member.link.startswith("/"):
                return None
            reached = folder if member.kind == "symlink" else ""
            pending += member.link.split("/")[::-1]
    return reached


class _Allowance:
    """Counts sizes as the headers declare them, so that a refusal needs no decompression."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.members = 0
        self.bytes = 0
        in_proportion = max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * path.stat().st_size)
        self.limit = min(MAX_EXPANDED_BYTES, in_proportion)

    def add(self, size: int, members: int = 1) -> None:
        self.members += members
        self.bytes += size
        if self.members > MAX_MEMBERS:
            raise UsageError(f"{self.path} has over {MAX_MEMBERS:,} members.", _REBUILD)
        if self.bytes > self.limit:
            raise UsageError(
                f"{self.path} expands to over {self.limit >> 20:,} MiB. The limit is "
                f"{MAX_EXPANSION} times an archive's size, and {MAX_EXPANDED_BYTES >> 30} GiB.",
                "Leave large data files out of the environment, and ship them separately.",
            )


def _zip(path: Path, allowance: _Allowance) -> Iterator[tuple[ArchiveMember, Content]]:
    with zipfile.ZipFile(path) as archive:
        for info in archive.infolist():
            allowance.add(max(info.file_size, info.compress_size))
        for info in archive.infolist():
            if info.flag_bits & 1 or info.compress_type not in (0, 8, 12):
                raise UsageError(
                    f"{path}: {info.filename} is encrypted, or compressed by a method "
                    "that Flink cannot unpack.",
                    "Pack it with deflate, the default of `zip`, and no password.",
                )
            name = info.filename
            mode = info.external_attr >> 16
            if info.create_system != _UNIX:  # Flink then takes no mode, and \ for a separator.
                name = name.replace("\\", "/")
                mode = 0
            content = _zip_content(archive, info)
            kind: Kind = "folder" if name.endswith("/") else "file"
            link = ""
            if stat.S_ISLNK(mode):
                if info.file_size > MAX_NAME_LENGTH:
                    raise ValueError(f"the link {name} is too long")
                kind = "symlink"
                link = b"".join(content).decode(errors="replace")
            yield (
                ArchiveMember(_tidy(name), kind, info.file_size, stat.S_IMODE(mode), link),
                content,
            )


def _zip_content(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Content:
    """Not zipfile's own decompression: that is slower, and hides data past the declared size."""
    stored = copy.copy(info)
    stored.compress_type = zipfile.ZIP_STORED
    stored.file_size = info.compress_size
    del stored.CRC
    size = checksum = 0
    with archive.open(stored) as raw:
        for chunk in _decompressed(raw, info.compress_type):
            size = size + len(chunk)
            checksum = isal_zlib.crc32(chunk, checksum)
            if size > info.file_size:
                break
            yield chunk
    if (size, checksum) != (info.file_size, info.CRC):
        raise ValueError(f"{info.filename} does not match its size and checksum")


def _decompressed(raw: IO[bytes], method: int) -> Content:
    if method == zipfile.ZIP_STORED:
        yield from iter(lambda: raw.read(_CHUNK), b"")
        return
    deflated = method == zipfile.ZIP_DEFLATED
    stream: Any = igzip_lib.IgzipDecompressor() if deflated else bz2.BZ2Decompressor()
    while not stream.eof:
        data = raw.read(_CHUNK) if stream.needs_input else b""
        chunk = stream.decompress(data, _CHUNK)
        if chunk:
            yield chunk
        elif not data and stream.needs_input:
            return


class _TarBytes:
    """tarfile's view of the stream: forward only, and no header of any size that it likes."""

    def __init__(self, stream: IO[bytes], allowance: _Allowance) -> None:
        self._stream = stream
        self._allowance = allowance
        self._position = 0
        self.last = b""

    def read(self, size: int) -> bytes:
        if not 0 <= size <= 4 * _CHUNK:
            raise ValueError("a header is too long")
        self.last = self._stream.read(size)
        self._position += len(self.last)
        self._allowance.add(max(0, self._position - self._allowance.bytes), members=0)
        return self.last

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        if position < self._position:
            raise ValueError("members overlap")
        while position > self._position and self.read(min(_CHUNK, position - self._position)):
            pass


def _tar(path: Path, allowance: _Allowance) -> Iterator[tuple[ArchiveMember, Content]]:
    with open(path, "rb") as file:
        head = file.peek(8)
        opener = next((o for magic, o in _TAR_OPENERS.items() if head.startswith(magic)), None)
        source: Any = _TarBytes(opener(file) if opener else file, allowance)
        archive = tarfile.TarFile(fileobj=source)
        while info := archive.next():
            allowance.add(max(0, info.size))
            yield _tar_member(info), _tar_content(source, info)
        # tarfile takes a missing or garbled header for the end.
        if source.last != bytes(tarfile.BLOCKSIZE):
            raise ValueError("its members stop before the end marker")
        while source.read(_CHUNK):  # The checksum comes last.
            pass


def _tar_member(info: tarfile.TarInfo) -> ArchiveMember:
    kinds: dict[Kind, bool] = {
        "file": info.isreg(),
        "folder": info.isdir(),
        "symlink": info.issym(),
        "hardlink": info.islnk(),
    }
    kind: Kind = next((kind for kind, it_is in kinds.items() if it_is), "special")
    link = {"symlink": info.linkname, "hardlink": _tidy(info.linkname)}.get(kind, "")
    return ArchiveMember(_tidy(info.name), kind, info.size, stat.S_IMODE(info.mode), link)


def _tar_content(source: _TarBytes, info: tarfile.TarInfo) -> Content:
    left = info.size if info.isreg() and not info.issparse() else 0
    while left > 0:
        chunk = source.read(min(_CHUNK, left))
        if not chunk:
            raise ValueError(f"it ends inside {info.name}")
        left -= len(chunk)
        yield chunk


def _tidy(name: str) -> str:
    parts = "/".join(part for part in name.split("/") if part not in ("", "."))
    return "/" + parts if name.startswith("/") else parts


def _refuse_escape(path: Path, member: ArchiveMember) -> None:
    if max(len(member.name), len(member.link)) > MAX_NAME_LENGTH:
        raise ValueError(f"a name is over {MAX_NAME_LENGTH} characters long")
    for name in (member.name, member.link if member.kind == "hardlink" else ""):
        if name.startswith("/") or ".." in name.split("/"):
            raise _escape(path, f"the member {name!r}")


def _refuse_escaping_links(path: Path, members: Mapping[str, ArchiveMember]) -> None:
    """A venv's absolute links are let through: they dangle, which is for the caller to say."""
    # Flink's unzip puts an absolute target below the link's folder, then sets the mode through it.
    links = {
        name: ArchiveMember(name, "symlink", link=member.link.lstrip("/"))
        for name, member in members.items()
        if member.kind == "symlink"
    }
    for name in links:
        if follow(links, name) is None:
            raise _escape(path, f"the link {name!r} to {members[name].link!r}")
    for folder in {posixpath.dirname(name) for name in members} if links else ():
        while folder and folder not in links:
            folder = folder.rpartition("/")[0]
        if folder:
            raise _escape(path, f"what lies below the link {folder!r}")


def _escape(path: Path, what: str) -> UsageError:
    return UsageError(
        f"{path} is not safe to unpack: {what} can lead outside its folder.",
        "Pack it from inside the environment's folder, with relative names only.",
    )


def _guarded(path: Path, content: Content) -> Content:
    with _refusing_damage(path):
        for chunk in content:  # noqa: UP028 `yield from` would close what the visitor leaves.
            yield chunk


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        # Any other number is the disk's fault. A damaged offset gives EINVAL.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        reason = str(error).replace("File is not a zip file", "it has no table of contents")
        raise UsageError(
            f"{path} is truncated or damaged: {reason or 'it ends early'}.",
            "Copy it again, or pack the environment again.",
        ) from None
