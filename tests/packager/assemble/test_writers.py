"""The zip and tar writers against zipfile, unzip, tar and Flink's own extractor."""

import os
import random
import stat
import subprocess
import tarfile
import tempfile
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flinkenv_core.errors import MachineError
from flinkenv_core.facts.releases import release
from flinkenv_core.install import conda
from flinkenv_core.system import process
from flinkenv_core.system.files import BLOCK, walk_files
from flinkenv_packager.assemble.parts import Part, link, of_content, of_file
from flinkenv_packager.assemble.write import output, zip_format
from flinkenv_packager.cluster.flink_home import flink_home

NAMES = st.text("ab .'-*[é数", min_size=1, max_size=40).map("n{}".format)
CONTENTS = st.binary(max_size=600) | st.integers(0, 70_000).map(bytes)
EXTRACT = """
public class Extract {
    public static void main(String[] archives) throws Exception {
        for (String archive : archives) {
            org.apache.flink.python.util.CompressionUtils.extractFile(
                archive, archive + ".out", archive);
        }
    }
}
"""


@st.composite
def parts(draw):
    files = st.tuples(st.lists(NAMES, max_size=3), CONTENTS, st.booleans(), st.booleans())
    links, made = [], []
    for number, (name, (folders, content, executable, linked)) in enumerate(
        draw(st.dictionaries(NAMES, files, min_size=1, max_size=8)).items()
    ):
        path = "/".join([*folders, f"{number}{name}"])
        made.append(of_content(path, content, executable or linked))
        links += [link(f"{path}.link", f"{number}{name}")] * linked
    cut = draw(st.integers(0, len(made)))
    return [Part("a", (*links, *made[:cut])), Part("b", tuple(made[cut:]), is_stable=True)]


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch, request):
    if not request.node.get_closest_marker("flink"):
        monkeypatch.setenv("FLINKENV_CACHE_DIR", str(tmp_path / "cache"))


def expected(given_parts):
    files = {m.path: m for part in given_parts for m in part.members}
    return {
        path: (bool(m.link), m.mode, files[path.removesuffix(".link")].source)
        for path, m in files.items()
    }


def unpacked(folder):
    return {
        name: (os.path.islink(path), stat.S_IMODE(path.stat().st_mode), path.read_bytes())
        for name in walk_files(folder)
        for path in [folder / name]
    }


def run(*command):
    subprocess.run(command, check=True, env=process.clean_environment())


@given(parts(), st.booleans())
def test_zipfile_and_unzip_read_what_was_written(given_parts, is_huge):
    with tempfile.TemporaryDirectory() as work, pytest.MonkeyPatch.context() as patch:
        if is_huge:  # The same code as for members and offsets over 4 GiB.
            patch.setattr(zip_format, "ZIP64_BYTES", 300)
            patch.setattr(zip_format, "MAX_WHOLE_BYTES", 100)
        patch.setenv("FLINKENV_CACHE_DIR", work)
        path = Path(work, "a.zip")
        output.archive(given_parts, path, is_zip=True)
        with zipfile.ZipFile(path) as archive:
            stored = [(i.filename, archive.read(i), i.create_system) for i in archive.infolist()]
        assert stored == [(m.path, m.source, 3) for part in given_parts for m in part.members]
        run("unzip", "-q", path, "-d", Path(work, "out"))
        assert unpacked(Path(work, "out")) == expected(given_parts)


@given(parts())
def test_tarfile_and_tar_read_what_was_written(given_parts):
    with tempfile.TemporaryDirectory() as work:
        path = Path(work, "a.tar.gz")
        output.archive(given_parts, path, is_zip=False)
        with tarfile.open(path) as archive:
            assert archive.getnames() == list(expected(given_parts))
        Path(work, "out").mkdir()
        run("env", "LC_ALL=C", "tar", "-xpf", path, "-C", Path(work, "out"))
        assert unpacked(Path(work, "out")) == expected(given_parts)


@pytest.mark.flink
def test_flinks_extractor_reads_what_was_written(tmp_path, monkeypatch):
    home, jdk = flink_home(release("1.20.5"), "3.11"), conda.jdk("17")
    samples = {}

    @given(parts(), st.sampled_from(["zip", "tar.gz", "64.zip"]))
    def collect(given_parts, suffix):
        path = tmp_path / f"{len(samples)}.{suffix}"
        monkeypatch.setenv("FLINKENV_CACHE_DIR", f"{path}.cache")
        monkeypatch.setattr(zip_format, "ZIP64_BYTES", 300 if "64" in suffix else 0xFFFFFFFF)
        output.archive(given_parts, path, is_zip=suffix != "tar.gz")
        samples[path] = given_parts

    collect()
    (tmp_path / "Extract.java").write_text(EXTRACT)
    jars = ":".join(map(str, [*home.path.glob("lib/*.jar"), *home.path.glob("opt/flink-python*")]))
    run(jdk.home / "bin/java", "-cp", jars, tmp_path / "Extract.java", *samples)
    assert len(samples) > 30
    for path, given_parts in samples.items():
        assert unpacked(Path(f"{path}.out")) == expected(given_parts), path


def test_more_members_than_a_plain_zip_can_count(tmp_path):
    empty = of_content("", b"")
    many = Part("many", tuple(empty._replace(path=f"d/{n}") for n in range(66_000)))
    output.archive([many], tmp_path / "a.zip", is_zip=True)
    assert len(zipfile.ZipFile(tmp_path / "a.zip").namelist()) == 66_000
    run("unzip", "-tqq", tmp_path / "a.zip")


@pytest.mark.parametrize("is_zip", [True, False])
def test_a_damaged_cache_entry_is_made_again(tmp_path, is_zip):
    (tmp_path / "data").write_bytes(random.Random(0).randbytes(BLOCK + 5))
    given_parts = [Part("a", (of_file("data", tmp_path / "data"),))]
    output.archive(given_parts, tmp_path / "first", is_zip=is_zip)
    with open(next(tmp_path.glob("cache/entries/compressed/*/run")), "r+b") as cached:
        cached.seek(1000)
        cached.write(b"damage")
    output.archive(given_parts, tmp_path / "second", is_zip=is_zip)
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


def test_a_file_that_changes_during_a_build_is_not_cached_under_its_old_hash(tmp_path):
    (tmp_path / "job.py").write_text("old")
    given_parts = [Part("a", (of_file("job.py", tmp_path / "job.py"),))]
    (tmp_path / "job.py").write_text("new")
    with pytest.raises(MachineError, match="changed"):
        output.archive(given_parts, tmp_path / "a.zip", is_zip=True)
    assert not list(tmp_path.glob("cache/entries/compressed/*"))
