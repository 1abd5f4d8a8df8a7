"""What `verify` settles without running a job."""

import http.server
import io
import socket
import tarfile
import threading
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flinkenv_core.errors import FindingError, UsageError
from flinkenv_core.facts.releases import release
from flinkenv_packager.artifact import manifest
from flinkenv_packager.cluster.rest import Address
from flinkenv_packager.docker import lookup
from flinkenv_packager.verify.verify import refuse_mismatch
from samples import jobs as samples
from support import flinkenv

INSTALLED = "lib/python3.11/site-packages/apache_flink-1.20.5.dist-info/METADATA"


def zipped(name, *members):
    with zipfile.ZipFile(name, "w") as archive:
        for member in members:
            archive.writestr(member, "")
    return name


def test_anyones_archive_is_read_from_its_names():
    found = lookup.find_artifact(zipped("env.zip", "py/bin/python3", f"py/{INSTALLED}"))
    assert (found.release.version, found.python) == ("1.20.5", "3.11")
    assert found.interpreter == "py/bin/python3"


@pytest.mark.parametrize(
    ("members", "code", "told"),
    [
        (["bin/python", "../outside"], 2, "not safe to unpack"),
        (["bin/python", "/etc/outside"], 2, "not safe to unpack"),
        (["bin/python"], 1, "apache-flink is not installed"),
        ([INSTALLED], 1, "no Linux interpreter"),
    ],
)
def test_an_archive_that_cannot_work_never_reaches_flink(members, code, told):
    error = flinkenv("verify", zipped("env.zip", *members), expect=code).stderr
    assert error.startswith("error:")
    assert told in error


def test_a_truncated_archive_is_refused():
    path = samples.hollow("env.zip")
    path.write_bytes(path.read_bytes()[:-30])
    assert "truncated" in flinkenv("verify", path, expect=2).stderr


@pytest.mark.parametrize(
    ("name", "flink", "told"),
    [("env.tar.gz", "1.13.6", "only zips"), ("env.zip", "1.20.5", "extractor by the name")],
)
def test_a_tar_that_flink_would_open_as_a_zip_is_refused(name, flink, told):
    text = samples.manifest("tar.gz", flink).to_json().encode()
    with tarfile.open(name, "w:gz") as tar:
        info = tarfile.TarInfo(manifest.NAME)
        info.size = len(text)
        tar.addfile(info, io.BytesIO(text))
    with pytest.raises(FindingError, match=told):
        lookup.find_artifact(Path(name))


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["missing.zip"], "does not exist"),
        (["env.zip", "--job", "missing.py"], "not a .py file"),
        (["env.zip", "--docker", "--cluster", "localhost:8081"], "Keep one"),
        (["env.zip", "--import", "os; print()"], "not a module's name"),
        (["env.zip", "--timeout", "0"], "no time limit"),
        (["env.zip", "--java", "21"], "does not run on Java 21"),
        (["env.zip", "--base-image", "a\nRUN b"], "not an image's name"),
    ],
)
def test_bad_usage_is_named(arguments, told):
    samples.hollow("env.zip")
    assert told in flinkenv("verify", *arguments, expect=2).stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["verify", "env.zip", "--docker"],
        ["verify", "my-job:1"],
        ["build", "--flink", "1.20", "--format", "image", "-o", "my-job:1"],
        ["build", "--flink", "1.20", "--in-container", "-o", "new.zip"],
    ],
)
def test_with_no_docker_engine_there_is_one_line_and_exit_3(arguments, tmp_path):
    samples.hollow("env.zip")
    nowhere = {"DOCKER_HOST": f"unix://{tmp_path}/no.sock"}
    (line,) = flinkenv(*arguments, env=nowhere, expect=3).stderr.splitlines()
    assert "No Docker engine" in line


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("flink.internal:8082", Address("flink.internal", 8082)),
        (" localhost ", Address("localhost", 8081)),
        ("http://localhost:8081/#/overview", Address("localhost", 8081)),
        ("[::1]:8081", Address("::1", 8081)),
    ],
)
def test_addresses_are_read_as_people_paste_them(text, expected):
    assert Address.parse(text) == expected


@pytest.mark.parametrize(
    "text", ["https://a:1", "a:port", "a:99999", "me:secret@a:1", "a:1/b", ":1"]
)
def test_an_address_that_flinks_client_cannot_use_is_refused(text):
    with pytest.raises(UsageError) as refusal:
        Address.parse(text)
    assert "secret" not in str(refusal.value)


@given(st.text("ab1:.[]/#@ \n-", max_size=12))
def test_an_address_survives_being_printed(text):
    try:
        address = Address.parse(text)
    except UsageError:
        return
    assert Address.parse(str(address)) == address
    assert not set(address.host) & set(" \n#")


def test_a_cluster_that_is_down_is_the_machines_fault():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        done = flinkenv("verify", samples.hollow("env.zip"), "--cluster", address, expect=3)
    assert f"Cannot reach a Flink cluster at {address}" in done.stderr


def test_a_server_that_is_not_flink_is_named():
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        address = f"127.0.0.1:{server.server_port}"
        done = flinkenv("verify", samples.hollow("env.zip"), "--cluster", address, expect=3)
    assert "as a running Flink JobManager does" in done.stderr


def test_a_vendors_build_counts_as_the_release_that_it_is_made_from():
    refuse_mismatch(release("1.20.1"), "1.20.1-amzn-0", "it")
    refuse_mismatch(release("1.20.1"), "1.20-SNAPSHOT", "it")
    with pytest.raises(FindingError, match=r"--flink 1\.20\.10"):
        refuse_mismatch(release("1.20.1"), "1.20.10-amzn-0", "it")
