import gzip
import io
import stat
import tarfile
import zipfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from flinkenv_core.errors import UsageError
from flinkenv_packager.artifact import reader
from flinkenv_packager.artifact.layout import layout_of
from flinkenv_packager.artifact.reader import ArchiveMember

FORMATS = ["zip", "tar", "tar.gz"]
in_tmp_path = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def pack(format_, entries, method=zipfile.ZIP_DEFLATED):
    """Bytes are a file's content; a string is a link's target."""
    path = Path(f"env.{format_}")
    if format_ == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in entries.items():
                info = zipfile.ZipInfo(name)
                kind = stat.S_IFLNK if isinstance(content, str) else stat.S_IFREG
                info.external_attr = (kind | 0o755) << 16
                archive.writestr(info, content, method)
        return path
    with tarfile.open(path, "w:" + format_[4:]) as archive:
        for name, content in entries.items():
            info = tarfile.TarInfo(name)
            info.mode = 0o755
            if isinstance(content, str):
                info.type, info.linkname, content = tarfile.SYMTYPE, content, b""
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return path


@in_tmp_path
@given(
    st.sampled_from([*FORMATS, "tar.xz", "tar.bz2"]),
    st.sampled_from([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2]),
    st.dictionaries(
        st.text("ab 数é-", min_size=1, max_size=150),
        st.builds(bytes.__mul__, st.binary(max_size=40), st.sampled_from([1, 20_000])),
        min_size=1,
        max_size=3,
    ),
)
def test_what_was_packed_is_read_back(format_, method, files):
    seen = {}
    archive = reader.read(
        pack(format_, files, method), visit=lambda m, c: seen.update({m.name: b"".join(c)})
    )
    assert (archive.format, seen) == (format_, files)
    assert list(archive.members.values()) == [
        ArchiveMember(name, "file", len(content), 0o755) for name, content in files.items()
    ]


@pytest.mark.parametrize("format_", FORMATS)
def test_a_visitor_may_stop_early(format_):
    path = pack(format_, {"big": b"x" * 900_000, "./note": b"kept", "link": "big"})
    archive = reader.read(path, keep=["note"], visit=lambda _, content: next(content))
    assert archive.kept == {"note": b"kept"}
    assert reader.follow(archive.members, "link") == "big"


@in_tmp_path
@given(st.sampled_from(FORMATS), st.floats(0, 0.999))
def test_an_archive_cut_anywhere_is_refused(format_, share):
    path = pack(format_, {f"file{n}": bytes(range(256)) * 2 for n in range(5)})
    whole = path.read_bytes()
    meaningful = 5 * 1024 + 512 if format_ == "tar" else len(whole)
    path.write_bytes(whole[: int(meaningful * share)])
    with pytest.raises(UsageError, match=r"truncated|not a zip or tar"):
        reader.read(path)


def test_a_tar_cut_between_members_is_refused():
    path = pack("tar", {"a": b"1", "b": b"2"})
    path.write_bytes(path.read_bytes()[:1024])
    with pytest.raises(UsageError, match="truncated"):
        reader.read(path)


@settings(in_tmp_path, max_examples=400)
@given(st.sampled_from(["zip", "tar.gz"]), st.floats(0, 0.999), st.integers(1, 255))
def test_a_changed_byte_is_refused_or_changes_no_content(format_, share, flip):
    path = pack(format_, {"a": b"first" * 50, "b": b"second"})
    damaged = bytearray(path.read_bytes())
    damaged[int(len(damaged) * share)] ^= flip
    path.write_bytes(damaged)
    try:
        kept = reader.read(path, keep=["a", "b"]).kept
    except UsageError:
        return
    assert kept.items() <= {"a": b"first" * 50, "b": b"second"}.items()


@pytest.mark.parametrize("format_", FORMATS)
@pytest.mark.parametrize(
    "entries",
    [
        {"../up": b""},
        {"lib/../../up": b""},
        {"/absolute": b""},
        {"link": "../up"},
        {"link": "/../up"},
        {"here": ".", "link": "here/.."},
        {"link": "/elsewhere", "link/through": b""},
    ],
    ids=str,
)
def test_members_that_lead_outside_are_refused(format_, entries):
    with pytest.raises(UsageError, match="not safe to unpack"):
        reader.read(pack(format_, entries))


@pytest.mark.parametrize("format_", FORMATS)
def test_a_venvs_absolute_link_and_a_loop_are_listed(format_):
    path = pack(format_, {"bin/python": "/usr/bin/python3", "a": "b", "b": "a"})
    members = reader.read(path).members
    assert reader.follow(members, "bin/python") is None
    assert members[reader.follow(members, "a")].kind == "symlink"


@pytest.mark.parametrize("format_", ["zip", "tar.gz"])
def test_enormous_expansion_is_refused_before_any_content_is_read(format_, monkeypatch):
    monkeypatch.setattr(reader, "ALWAYS_ALLOWED_BYTES", 1 << 20)
    with pytest.raises(UsageError, match="50 times"):
        reader.read(pack(format_, {"zeros": bytes(4 << 20)}), visit=pytest.fail)


def test_enormous_padding_after_a_tar_is_refused(monkeypatch):
    monkeypatch.setattr(reader, "ALWAYS_ALLOWED_BYTES", 1 << 20)
    path = Path("env.tar.gz")
    path.write_bytes(gzip.compress(pack("tar", {"a": b"1"}).read_bytes() + bytes(4 << 20)))
    with pytest.raises(UsageError, match="50 times"):
        reader.read(path)


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_a_zip_that_understates_a_size_is_refused(method):
    with zipfile.ZipFile("env.zip", "w", method) as archive:
        archive.writestr("zeros", bytes(4 << 20))
        archive.filelist[0].file_size, archive.filelist[0].CRC = 0, 0
    with pytest.raises(UsageError, match="does not match its size"):
        reader.read(Path("env.zip"))


@pytest.mark.parametrize("format_", FORMATS)
def test_too_many_members_are_refused(format_, monkeypatch):
    monkeypatch.setattr(reader, "MAX_MEMBERS", 2)
    with pytest.raises(UsageError, match="over 2 members"):
        reader.read(pack(format_, dict.fromkeys("abc", b"")))


def test_a_method_that_flink_lacks_is_refused():
    with pytest.raises(UsageError, match="Flink cannot unpack"):
        reader.read(pack("zip", {"a": b"1"}, zipfile.ZIP_LZMA))


def test_the_environment_with_pyflink_is_the_one_described():
    site = "conda/envs/job/lib/python3.11/site-packages/"
    names = [
        "conda/bin/python",
        "conda/lib/python3.12/site-packages/conda-24.1.dist-info/METADATA",
        "conda/envs/job/bin/python3.11",
        "conda/envs/job/bin/python",
        "conda/envs/job/lib/python3.1/site-packages/apache_flink-1.20.5.dist-info/METADATA",
        f"{site}apache_flink-1.20.5.dist-info/METADATA",
        f"{site}Old_Style-1.0-py3.11.egg-info",
        f"{site}setuptools/_vendor/packaging-24.2.dist-info/METADATA",
    ]
    layout = layout_of({name: ArchiveMember(name, "file") for name in names})
    assert (layout.interpreter, layout.python) == ("conda/envs/job/bin/python", "3.11")
    assert layout.packages == {"apache-flink": "1.20.5", "old-style": "1.0"}
