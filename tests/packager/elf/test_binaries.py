"""Reading, stripping and auditing ELF files that a real compiler made."""

import ctypes
import io
import platform
import sys
from dataclasses import replace

import pytest
from elftools.elf.elffile import ELFFile
from hypothesis import given
from hypothesis import strategies as st

from flinkenv_core.errors import FindingError
from flinkenv_core.flink.loader_log import BARE_HOST_LIBRARIES, GLIBC_LIBRARIES
from flinkenv_packager.artifact.formats import Format
from flinkenv_packager.assemble import audit, parts, slim
from flinkenv_packager.assemble.parts import Part
from flinkenv_packager.elf import read, strip
from flinkenv_packager.elf.read import Elf
from flinkenv_packager.locking.lock import ContentFlags, Lock
from samples.packages import library

LOCK = Lock("1.20.5", "3.11.9", "2.17", platform.machine(), (), ())
NEEDS_GLIBC_2_25 = "#include <unistd.h>\nint f(char *b) { return getentropy(b, 1); }"


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FLINKENV_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    flags = ["-Wl,-soname,libx.so.1", "-Wl,--enable-new-dtags,-rpath,$ORIGIN:/x"]
    code = NEEDS_GLIBC_2_25 + "int answer(void) { return 42; }"
    return library(tmp_path_factory.mktemp("elf") / "libx.so", code, *flags)


def part(name, *paths):
    return slim.stripped(Part(name, tuple(parts.of_file(path.name, path) for path in paths)))


def test_what_a_library_needs(sample):
    found = read.read_elf(io.BytesIO(sample.read_bytes()))
    assert found == Elf(
        platform.machine(), ("libc.so.6",), "libx.so.1", (), ("$ORIGIN", "/x"), {"GLIBC": "2.25"}
    )


def test_it_agrees_with_pyelftools():
    with open(sys.executable, "rb") as file:
        found = read.read_elf(file)
        tags = ELFFile(file).get_section_by_name(".dynamic").iter_tags("DT_NEEDED")
        assert found.needed == tuple(tag.needed for tag in tags)


@given(st.lists(st.tuples(st.integers(0, 1500), st.integers(0, 255)), max_size=8), st.integers(0))
def test_a_damaged_file_never_crashes_the_reader_or_is_changed_by_strip(sample, edits, length):
    data = bytearray(sample.read_bytes()[: length or None])
    for at, value in edits:
        data[at : at + 1] = [value]
    damaged, result = sample.with_name("damaged"), sample.with_name("result")
    damaged.write_bytes(data)
    assert isinstance(read.read_elf(io.BytesIO(data)), Elf | None)
    if strip.strip(damaged, result):
        assert read.read_elf(io.BytesIO(result.read_bytes())) == read.read_elf(io.BytesIO(data))
    else:
        assert not result.exists()


def test_a_stripped_library_is_smaller_and_loads(sample, tmp_path):
    assert strip.strip(sample, tmp_path / "small.so")
    assert (tmp_path / "small.so").stat().st_size < sample.stat().st_size / 2
    assert ctypes.CDLL(tmp_path / "small.so").answer() == 42
    with open(tmp_path / "small.so", "rb") as file:
        names = {section.name for section in ELFFile(file).iter_sections()}
    assert {".text", ".dynsym"} <= names
    assert not {".symtab", ".debug_info"} & names


def test_the_proof_notices_one_changed_byte_of_code(sample):
    data = bytearray(sample.read_bytes())
    data[ELFFile(io.BytesIO(data)).get_section_by_name(".text")["sh_offset"]] ^= 1
    assert not strip.loads_alike(io.BytesIO(sample.read_bytes()), io.BytesIO(data))


def test_a_file_with_an_appended_payload_ships_as_it_was(sample, tmp_path):
    (tmp_path / "tool").write_bytes(sample.read_bytes() + b"payload" * 10)
    assert part("tool", tmp_path / "tool").members[0].read() == (tmp_path / "tool").read_bytes()


def test_a_newer_glibc_is_refused(sample):
    with pytest.raises(
        FindingError, match=r"libx.so \(x\) needs glibc 2.25, and the target has 2.17"
    ):
        audit.check_binaries([part("x", sample)], LOCK, GLIBC_LIBRARIES)
    audit.check_binaries([part("x", sample)], replace(LOCK, glibc="2.28"), GLIBC_LIBRARIES)


def test_a_library_of_the_build_host_is_refused_unless_shipped_or_assumed(tmp_path):
    private = library(tmp_path / "libprivate.so")
    code = "int answer(void); int f(void) { return answer(); }"
    user = part("user", library(tmp_path / "user.so", code, f"-L{tmp_path}", "-lprivate"))
    with pytest.raises(FindingError, match=r"user\.so \(user\) needs libprivate\.so"):
        audit.check_binaries([user], LOCK, GLIBC_LIBRARIES)
    audit.check_binaries([user, part("other", private)], LOCK, GLIBC_LIBRARIES)
    assuming = replace(LOCK, contents=ContentFlags(assume=("libprivate.so",)))
    audit.check_binaries([user], assuming, GLIBC_LIBRARIES)


def test_another_cpu_is_refused_unless_the_package_has_ours_too(sample, tmp_path):
    (tmp_path / "s390.so").write_bytes(
        sample.read_bytes()[:18] + b"\x16" + sample.read_bytes()[19:]
    )
    with pytest.raises(FindingError, match="is for s390x"):
        audit.check_binaries([part("x", tmp_path / "s390.so")], LOCK, ())
    both = part("x", tmp_path / "s390.so", library(tmp_path / "ours.so"))
    audit.check_binaries([both], LOCK, GLIBC_LIBRARIES)


def test_a_newer_libstdcxx_than_the_hosts_is_refused():
    needs = Elf(LOCK.machine, ("libstdc++.so.6",), versions={"GLIBCXX": "3.4.21"})
    with pytest.raises(FindingError, match=r"GLIBCXX_3\.4\.21, and the target has 3\.4\.19"):
        audit.check_binaries([Part("x", (), {"x.so": needs})], LOCK, BARE_HOST_LIBRARIES)


def named(*paths):
    return [Part(f"part{n}", (parts.of_content(path, ""),)) for n, path in enumerate(paths)]


@pytest.mark.parametrize("paths", [("a/b", "a/b"), ("a/b", "a/b/c/d")])
def test_two_things_at_one_path_are_refused(paths):
    with pytest.raises(FindingError, match=r"part0 and part1 both bring a/b\."):
        audit.check_names(named(*paths), Format.TAR_GZ, ())


def test_a_name_outside_ascii_is_refused_only_where_flink_could_fail():
    with pytest.raises(FindingError, match="C locale"):
        audit.check_names(named("数据.txt"), Format.ZIP, ())
    audit.check_names(named("数据.txt"), Format.TAR_GZ, ())
    audit.check_names(named("数据.txt"), Format.ZIP, ["utf8-locale"])


def test_the_blob_servers_limit():
    audit.check_size(2**31 - 1, Format.ZIP, ())
    audit.check_size(2**31, Format.ZIP, ["shared-storage"])
    with pytest.raises(FindingError, match="blob server"):
        audit.check_size(2**31, Format.TAR_GZ, ())
