"""One fault at a time, in a small archive made of a real environment's files."""

import io
import stat
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flinkenv_packager import doctor
from flinkenv_packager.doctor import ClusterFacts, contents
from support import flinkenv

pytestmark = pytest.mark.flink

SITE = "lib/python3.11/site-packages/"
RUNNER = f"{SITE}pyflink/bin/pyflink-udf-runner.sh"
MODULE = f"{SITE}fast.cpython-311-x86_64-linux-gnu.so"
GUARD = f"{SITE}pyarrow_hotfix.pth"
MACH_O = b"\xcf\xfa\xed\xfe" + bytes(99)


@pytest.fixture
def files(healthy):
    """Bytes are a file's content; a string is a link's target."""
    site = healthy.site_packages
    kept = [*site.glob("*.dist-info/METADATA"), *site.glob("pyflink/version.py")]
    module = next(site.glob("pandas/_libs/window/aggregations*.so")).read_bytes()
    return {SITE + str(path.relative_to(site)): path.read_bytes() for path in kept} | {
        "bin/python": "python3.11",
        "bin/python3.11": module,  # As an ELF file it does as well, at a fiftieth of the size.
        "lib/python3.11/encodings/__init__.py": b"",
        RUNNER: b"#!/usr/bin/env bash\n",
        MODULE: module,
        GUARD: b"import pyarrow_hotfix",
    }


def pack(files, name="env.zip", top="", modes=None, system=3):
    with zipfile.ZipFile(name, "w") as archive:
        for member, content in files.items():
            info = zipfile.ZipInfo(top + member)
            kind = stat.S_IFLNK if isinstance(content, str) else stat.S_IFREG
            info.external_attr = (kind | (modes or {}).get(member, 0o755)) << 16
            info.create_system = system
            archive.writestr(info, content)
    return Path(name)


def only(path, severity="error", **target):
    (finding,) = doctor.examine(path, ClusterFacts(**target)).findings
    assert finding.severity == severity
    return finding


def without(files, part):
    return {name: content for name, content in files.items() if part not in name}


def installed(files, name, version, record=""):
    info = f"{SITE}{name}-{version}.dist-info"
    return without(files, f"{SITE}{name}-") | {
        f"{info}/METADATA": b"",
        f"{info}/RECORD": record.encode(),
    }


def test_a_healthy_archive_has_no_finding(files):
    assert doctor.examine(pack(files), ClusterFacts("1.20.5", "3.11", "17")).findings == []


def test_a_newer_glibc_is_told_with_the_file_and_the_target(files):
    files[MODULE] = files[MODULE].replace(b"GLIBC_2.14\0", b"GLIBC_2.38\0")
    assert only(pack(files)).cause.startswith(
        f"{MODULE} needs glibc 2.38; Flink's official image has 2.35"
    )
    assert only(pack(files), glibc="2.17").cause.endswith("the target has 2.17.")
    assert doctor.examine(pack(files), ClusterFacts(glibc="2.39")).findings == []


def test_a_glibc_that_the_official_image_has_is_a_warning(files):
    files[MODULE] = files[MODULE].replace(b"GLIBC_2.14\0", b"GLIBC_2.34\0")
    assert only(pack(files), "warning").id == "glibc-too-old"


def test_another_cpu(files):
    for name in (MODULE, "bin/python3.11"):
        files[name] = files[name].replace(b"\x03\x00\x3e\x00", b"\x03\x00\xb7\x00", 1)
    assert (
        "python3.11 is built for Linux aarch64; the target is Linux x86_64"
        in only(pack(files)).cause
    )
    assert doctor.examine(pack(files), ClusterFacts(machine="aarch64")).findings == []


def test_a_module_for_macos_counts_unless_its_linux_twin_is_there(files):
    files[f"{SITE}fast.cpython-311-darwin.so"] = MACH_O
    assert doctor.examine(pack(files), ClusterFacts()).findings == []
    assert "darwin.so is built for macOS" in only(pack(without(files, MODULE))).cause


def test_a_library_of_the_build_host(files):
    files[MODULE] = files[MODULE].replace(b"libgcc_s.so.1", b"libsasl2.so.2")
    assert f"{MODULE} needs libsasl2.so.2" in only(pack(files), "warning").cause


def test_a_libpython_that_the_interpreter_does_not_look_for_in_the_archive(files):
    files["bin/python3.11"] = files[MODULE].replace(b"libgcc_s.so.1", b"libpython3.so")
    files["lib/libpython3.so"] = files[MODULE]
    assert "it lacks libpython3.so" in only(pack(files)).cause


def test_a_link_that_was_packed_as_text(files):
    assert "packed as text" in only(pack(files | {"bin/python": b"python3.11"})).evidence


def test_lost_execute_bits_are_listed(files):
    assert only(pack(files, modes={RUNNER: 0o644})).evidence == f"{RUNNER}: mode 644"
    files["bin/python"] = files[MODULE]
    assert only(pack(files, system=0)).cause == f"bin/python and {RUNNER} lost the execute bit."


def test_a_top_folder_gets_the_right_pyexec(files):
    assert "-pyexec env/venv/bin/python " in only(pack(files, top="venv/"), "warning").fix


def test_a_space_in_the_interpreters_path(files):
    assert only(pack(files, top="my env/")).id == "space-in-interpreter-path"


def test_over_2_gib(files):
    whole = pack(files).read_bytes()
    end_record = whole.rindex(b"PK\x05\x06")
    table = int.from_bytes(whole[end_record + 16 : end_record + 20], "little")
    with open("env.zip", "wb") as file:  # A hole before the table of contents costs no disk.
        file.write(whole[:table])
        file.seek(2**31)
        file.write(whole[table : end_record + 16] + (2**31).to_bytes(4, "little") + b"\0\0")
    finding = only(Path("env.zip"))
    assert "2,147,483,647" in finding.cause
    assert "distributed file system" in finding.fix


def test_a_suffix_that_picks_the_wrong_extractor(files):
    assert only(pack(files, "env.tar.gz")).fix == "Rename it to end in .zip."


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_a_member_that_is_there_twice(files):
    with zipfile.ZipFile(pack(files), "a") as archive:
        archive.writestr("lib/python3.11/encodings/__init__.py", b"")
    assert only(Path("env.zip")).id == "archive-duplicate-member"


def test_the_start_script_was_trimmed_away(files):
    assert only(pack(without(files, RUNNER))).id == "runner-missing"


@pytest.mark.parametrize(
    ("name", "version", "fault"),
    [
        ("setuptools", "82.0.0", "pkg-resources-missing"),
        ("numpy", "2.1.3", "pyarrow-built-for-numpy-1"),
        ("pyflink", "1.0", "wrong-package-name"),
        ("apache_flink_libraries", "1.20.1", "flink-versions-differ"),
    ],
)
def test_faults_of_versions(files, name, version, fault):
    findings = doctor.examine(pack(installed(files, name, version)), ClusterFacts()).findings
    assert [finding.id for finding in findings if finding.severity == "error"] == [fault]


def test_beams_cap_is_named_and_is_no_error(files):
    finding = only(pack(installed(files, "pyarrow", "14.0.2")), "warning")
    assert finding.cause.startswith("apache-beam 2.48.0 requires pyarrow<12")


def test_a_package_that_the_worker_needs_is_missing(files):
    assert "requires pyarrow" in only(pack(without(files, "/pyarrow-"))).cause


def test_two_packages_that_own_one_module(files):
    files = installed(files, "avro", "1.12.0", "avro/io.py,sha256=a,1\nns/__init__.py,sha256=a,1")
    files = installed(files, "rival", "1.0", "avro/io.py,sha256=b,1\nns/__init__.py,sha256=b,1")
    assert only(pack(files)).evidence == "avro/io.py: avro and rival"


def test_another_flink_than_the_clusters_names_both(files):
    cause = only(pack(files), flink="1.20.1").cause
    assert cause == "apache-flink 1.20.5 is installed, but the cluster runs Flink 1.20.1."


def test_an_environment_stripped_of_its_metadata_is_still_known(files):
    report = doctor.examine(pack(without(files, ".dist-info/")), ClusterFacts())
    assert (report.ok, report.packages) == (True, {"apache-flink": "1.20.5"})


def test_names_cannot_steer_the_terminal(files):
    assert "\\x1b[2Jenv/" in (shown := flinkenv("doctor", pack(files, top="\x1b[2Jenv/")).stdout)
    assert "\x1b" not in shown


def test_refusals_exit_2_and_write_nothing(files, tmp_path):
    assert "not safe" in flinkenv("doctor", pack(files, top="../"), expect=2).stderr
    Path("env.zip").write_bytes(b"")
    assert "not a zip or tar" in flinkenv("doctor", "env.zip", expect=2).stderr
    assert "No such file" in flinkenv("doctor", "absent.zip", expect=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["env.zip"]


@given(
    st.lists(st.binary(min_size=1, max_size=9), max_size=9),
    st.lists(st.tuples(st.integers(0, 90), st.integers(0, 30)), max_size=5),
)
def test_a_streamed_member_reads_as_a_file_does(chunks, reads):
    ours, file = contents._Rewindable(chunks), io.BytesIO(b"".join(chunks))
    for position, size in reads:
        assert (ours.seek(position), ours.read(size)) == (file.seek(position), file.read(size))


@pytest.mark.parametrize(
    ("name", "content", "fault"),
    [
        ("shop/order_pb2.py", b"_A = _descriptor.Descriptor(", "protobuf-code-too-old"),
        ("shop/fast.so", b"\0" * (3 << 20) + b"numpy.core _ARRAY_API", "built-for-numpy-1"),
    ],
    ids=["protobuf", "numpy"],
)
def test_what_a_packages_files_need_is_found(files, name, content, fault):
    files = {n.replace("/numpy-1.24.4", "/numpy-2.1.3"): data for n, data in files.items()}
    findings = doctor.examine(pack(files | {SITE + name: content}), ClusterFacts()).findings
    assert name in next(finding.cause for finding in findings if finding.id == fault)


def test_a_module_that_is_cut_short_is_an_error(files):
    report = doctor.examine(pack(files | {MODULE: files[MODULE][:9000]}), ClusterFacts())
    assert not report.ok
    assert "cut short" in report.findings[0].cause


def test_a_pyarrow_that_runs_pickles_is_a_warning_until_it_is_guarded(files):
    def ids(more):
        return [
            finding.id for finding in doctor.examine(pack(files | more), ClusterFacts()).findings
        ]

    assert "pyarrow-runs-pickles" in ids({GUARD: b""})
    assert "pyarrow-runs-pickles" not in ids({})
