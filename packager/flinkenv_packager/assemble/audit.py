"""Refuses what would pass on this machine and fail on the target, or in Flink's extractor."""

import os
import re
import zlib
from collections.abc import Collection, Iterator, Sequence

from flinkenv_core.errors import FindingError, UsageError
from flinkenv_core.facts.versions import numbers
from flinkenv_packager.artifact.formats import MAX_AWS_BYTES, MAX_BLOB_BYTES, Format
from flinkenv_packager.assemble.parts import Part
from flinkenv_packager.elf import policy
from flinkenv_packager.locking.lock import Lock

UTF8_LOCALE = "utf8-locale"
SHARED_STORAGE = "shared-storage"
PUBLIC_ADDRESSES = "public-addresses"
_FACTS = (UTF8_LOCALE, SHARED_STORAGE, PUBLIC_ADDRESSES)
_SHOWN = 5
_SAMPLES = 64
_SAMPLE_BYTES = 256 << 10
_BINARY = re.compile(r"(?P<stem>.*/[^./]+)(?P<tag>[^/]*?)\.(?P<suffix>so|pyd|dylib)(\.\d+)*")


def host_libraries(assumed: Collection[str]) -> tuple[str, ...]:
    for fact in assumed:
        if fact not in _FACTS and ".so" not in fact:
            raise UsageError(
                f"--assume does not know {fact!r}.",
                f"Use {', '.join(_FACTS)}, or a library's name, such as libcuda.so.1.",
            )
    return tuple(sorted(fact for fact in assumed if ".so" in fact))


def check_binaries(parts: Sequence[Part], lock: Lock, host: Collection[str]) -> None:
    """`host` are the libraries that this format may take from a node."""
    binaries = [item for part in parts for item in part.binaries.items()]
    has = {*policy.provided(binaries, lock.machine), *host, *lock.contents.assume}
    glibcxx = _glibcxx(parts, lock)
    problems = [problem for part in parts for problem in _problems(part, lock, has, glibcxx)]
    if problems:
        lines = [cause for _, cause, _ in problems[:_SHOWN]]
        more = [f"... and {len(problems) - _SHOWN} more."] if len(problems) > _SHOWN else []
        fixes = dict.fromkeys(fix for _, _, fix in problems[:_SHOWN])
        raise FindingError("\n".join(lines + more), "\n".join(fixes), id=problems[0][0])


def check_names(parts: Sequence[Part], format_: Format, assumed: Collection[str]) -> None:
    owners: dict[str, str] = {}
    for part in parts:
        for member in part.members:
            if member.path in owners:
                raise _collision(member.path, owners[member.path], part.name)
            owners[member.path] = part.name
    folders = {path.rpartition("/")[0]: name for path, name in owners.items()}
    for folder, name in folders.items():
        while folder:
            if folder in owners:
                raise _collision(folder, owners[folder], name)
            folder = folder.rpartition("/")[0]
    for path in (path for path in owners if not path.isascii()):
        if re.search("[\ud800-\udfff]", path):
            raise FindingError(f"The name {path!a} is not UTF-8.", "Rename the file.")
        if format_.is_zip and UTF8_LOCALE not in assumed:
            raise FindingError(
                f"{path} ({owners[path]}) has a name that Flink cannot unzip under the C locale.",
                "Build a tar.gz, leave the file out with --exclude, or pass "
                f"--assume {UTF8_LOCALE} if every node's Flink runs in one.",
                id="non-ascii-name",
            )


def check_own_binaries(own: Part, python: str) -> None:
    """Wheels are tagged for their platform, but nothing vouches for an included file."""
    target_tag = re.compile(rf"|\.abi3|\.cpython-{python.replace('.', '')}m?-\w+-linux-gnu")
    # Python passes over a module for another platform if it has one that it can import.
    alternatives = {m.path.removesuffix(".py") for m in own.members if m.path.endswith(".py")}
    for_others = {}
    for member in own.members:
        if not (name := _BINARY.fullmatch(member.path)):
            continue
        is_module = name["suffix"] != "so" or name["tag"].startswith(".cpython")
        if is_module and not (name["suffix"] == "so" and target_tag.fullmatch(name["tag"])):
            for_others[member.path] = name["stem"]
        elif member.path in own.binaries:
            alternatives.add(name["stem"])
        else:
            raise _not_for_target(member.path, "is no Linux library, or is cut short")
    for path, stem in for_others.items():
        if stem not in alternatives:
            raise _not_for_target(path, f"is not compiled for Linux and Python {python}")


def _not_for_target(path: str, problem: str) -> FindingError:
    return FindingError(
        f"The included {path.rpartition('site-packages/')[2]} {problem}.",
        "Compile it for the target, pass its project as a requirement, or --exclude it.",
        id="wrong-platform",
    )


def check_included_size(files: Collection[str], format_: Format, assumed: Collection[str]) -> None:
    """From samples, since compressing gigabytes only to refuse them takes minutes."""
    sizes = {path: os.path.getsize(path) for path in files}
    total = sum(sizes.values())
    if total <= MAX_AWS_BYTES:
        return
    step = total // _SAMPLES
    estimate = position = 0
    for path, size in sizes.items():
        for offset in range(-position % step, size, step):
            with open(path, "rb") as file:
                file.seek(offset)
                sample = file.read(_SAMPLE_BYTES)
            estimate += step * min(len(zlib.compress(sample)), len(sample)) // len(sample)
        position += size
    check_size(min(estimate, total), format_, assumed)


def check_size(size: int, format_: Format, assumed: Collection[str]) -> None:
    smaller = "Make it smaller with --slim and --exclude"
    if format_ is Format.AWS and size > MAX_AWS_BYTES:
        raise FindingError(
            f"The zip has {size >> 20} MiB, and the service takes {MAX_AWS_BYTES >> 20}.",
            f"{smaller}, or load large data from S3.",
            id="archive-too-large",
        )
    if not format_.is_installed and size > MAX_BLOB_BYTES and SHARED_STORAGE not in assumed:
        raise FindingError(
            f"The artifact has {size / 2**30:.2f} GiB, and Flink's blob server serves under 2.",
            f"{smaller}, or build an image. If Flink will read it from HDFS or S3, pass "
            f"--assume {SHARED_STORAGE} --no-verify.",
            id="archive-too-large",
        )


def _collision(path: str, first: str, second: str) -> FindingError:
    return FindingError(
        f"{first} and {second} both bring {path}.", "Remove or rename one.", id="file-collision"
    )


def _glibcxx(parts: Sequence[Part], lock: Lock) -> str:
    for member in (
        m for part in parts if "lib/libstdc++.so.6" in part.binaries for m in part.members
    ):
        versions: list[bytes] = re.findall(rb"GLIBCXX_([\d.]+)\0", member.read())
        return max((version.decode() for version in versions), key=numbers)
    return policy.host_glibcxx(lock.glibc)


def _problems(
    part: Part, lock: Lock, has: Collection[str], glibcxx: str
) -> Iterator[tuple[str, str, str]]:
    # A package that has binaries for several CPUs picks among them itself.
    is_native = any(found.machine == lock.machine for found in part.binaries.values())
    rebuild = "Use a manylinux wheel for the target, or raise --glibc if the nodes are newer."
    for path, found in part.binaries.items():
        what = f"{path.rpartition('site-packages/')[2]} ({part.name})"
        if found.machine != lock.machine:
            if not is_native:
                cause = f"{what} is for {found.machine}, and the target is {lock.machine}."
                yield "wrong-cpu", cause, "Replace it, or leave it out with --exclude."
            continue
        if policy.needs_newer(found, "GLIBC", lock.glibc):
            cause = f"{what} needs glibc {found.glibc}, and the target has {lock.glibc}."
            yield "glibc-too-old", cause, rebuild
        if policy.needs_newer(found, "GLIBCXX", glibcxx):
            cause = f"{what} needs GLIBCXX_{found.glibcxx}, and the target has {glibcxx}."
            yield "libstdcxx-too-old", cause, rebuild
        if lacking := policy.lacking(path, found, has):
            yield (
                "missing-library",
                f"{what} needs {', '.join(lacking)}, which neither the artifact nor a bare "
                "host has.",
                "Use a wheel that bundles it, leave the file out with --exclude, or pass "
                "--assume LIBRARY if every node has it.",
            )
