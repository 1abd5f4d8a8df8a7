"""A build loses nothing of the user's."""

import os
import time
from pathlib import Path

import pytest

from flinkenv_core.errors import UsageError
from flinkenv_packager.artifact.manifest import NAME
from flinkenv_packager.assemble.parts import Part, link, of_content
from flinkenv_packager.assemble.write import output, own_files
from flinkenv_packager.docker import context
from samples import packages as samples
from samples.jobs import manifest
from samples.packages import SITE, TARGET
from support import flinkenv

LOG = f"{SITE}pyflink/log/flink-client.log"


def build_folder(*, with_listing=True):
    files = [of_content(NAME, manifest("venv").to_json()), link("bin/a", "b")]
    parts = [Part("", (*files, of_content(f"{SITE}six.py", "")))]
    parts += [Part("", (own_files.listing(parts),))] * with_listing
    with output.replacing(Path("v"), is_folder=True) as aside:
        output.folder(parts, aside)
    time.sleep(0.02)  # The kernel's clock for files ticks every few milliseconds.


@pytest.mark.parametrize("with_listing", [True, False], ids=["listed", "of schema 1"])
@pytest.mark.parametrize("name", ["job.py", f"{SITE}six.py"])
def test_a_file_that_was_added_or_changed_stops_a_rebuild(name, with_listing):
    build_folder(with_listing=with_listing)
    samples.write(Path("v"), {name: "precious"})
    os.utime(f"v/{name}", (0, 0))
    assert name in flinkenv("build", *TARGET, "--format=venv", "-o", "v", expect=2).stderr
    with pytest.raises(UsageError, match="would lose"):
        build_folder()
    assert (os.listdir(), Path("v", name).read_text()) == (["v"], "precious")


@pytest.mark.parametrize("with_listing", [True, False], ids=["listed", "of schema 1"])
def test_a_folder_that_has_only_run_jobs_is_rebuilt_with_their_logs(with_listing):
    build_folder(with_listing=with_listing)
    samples.write(Path("v"), {LOG: "last night", f"{SITE}__pycache__/six.cpython-311.pyc": ""})
    build_folder()
    assert Path("v", LOG).read_text() == "last night"


@pytest.mark.parametrize(
    "arguments",
    [
        ["--sbom", "r.txt", "-o", "env.zip"],
        ["--pylock", "orders/rates.py", "--include", "orders", "-o", "env.zip"],
        ["-o", "own-1.0.tar.gz"],
        ["--sbom", "empty.txt", "-o", "env.zip"],
    ],
)
def test_no_output_replaces_an_input(arguments):
    files = {
        "top.txt": "-r r.txt\n-c empty.txt",
        "r.txt": "./own-1.0.tar.gz",
        "empty.txt": "",
        "own-1.0.tar.gz": "source",
        "orders/rates.py": "RATE = 2",
    }
    samples.write(Path(), files)
    assert (
        "would replace" in flinkenv("build", *TARGET, "-r", "top.txt", *arguments, expect=2).stderr
    )
    assert {name: Path(name).read_text() for name in files} == files


def test_a_context_whose_dockerfile_was_edited_is_the_users():
    written = context._template().replace("ARG BASE_IMAGE\n", "ARG BASE_IMAGE=flink\n")
    samples.write(Path(), {"a/Dockerfile": written, "b/Dockerfile": f"{written}RUN true\n"})
    context.image_request("job:1", "", Path("a"))
    with pytest.raises(UsageError, match="no build context"):
        context.image_request("job:1", "", Path("b"))
