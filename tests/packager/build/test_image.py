"""`build --format image`, and the build in a container."""

import contextlib
import os
import shutil
import subprocess
import tarfile
import uuid
from pathlib import Path

import pytest
from docker.errors import ImageNotFound

from samples import jobs as samples
from samples import stand_ins
from support import ROOT, flinkenv, flinkenv_json

pytestmark = pytest.mark.flink

EXAMPLE = ROOT / "examples/compose"
TARGET = ("--flink", samples.FLINK, "--python", "3.11")
TOTAL = "Total with tax: 6060.00"


@contextlib.contextmanager
def temporary_tag(engine):
    tag = f"flinkenv-test/orders:{uuid.uuid4().hex[:8]}"
    try:
        yield tag
    finally:
        with contextlib.suppress(ImageNotFound):
            engine.images.remove(tag, force=True)


def build_image(tag, base, *arguments, include=EXAMPLE / "orders.py", **options):
    image = ["--format", "image", "--base-image", base, "-o", tag]
    return flinkenv_json("build", *TARGET, "--include", include, *image, *arguments, **options)


@pytest.fixture(scope="module")
def image(engine, tmp_path_factory):
    with temporary_tag(engine) as tag:
        yield build_image(tag, stand_ins.flink(), cwd=tmp_path_factory.mktemp("image"))


def shell(engine, tag, script):
    return engine.containers.run(tag, ["-c", script], entrypoint="bash", remove=True).decode()


@pytest.mark.docker
@pytest.mark.extended
def test_an_image_is_verified_in_both_modes_and_stays_small(engine, image):
    assert image["verified"]
    assert image["verification"]["jobs"] == ["canonical", "canonical, in application mode"]
    base, built = engine.images.get(stand_ins.flink()), engine.images.get(image["artifact"])
    assert 0 < built.attrs["Size"] - base.attrs["Size"] <= 350e6
    assert built.id == f"sha256:{image['sha256']}"


@pytest.mark.docker
@pytest.mark.extended
def test_an_image_runs_as_flink_with_one_copy_of_the_jars(engine, image):
    tag = image["artifact"]
    assert shell(engine, tag, "id -un; command -v python").split() == [
        "flink",
        "/opt/flinkenv/bin/python",
    ]
    assert shell(engine, tag, "find /opt -type f -name 'flink-python*.jar'").split() == [
        f"/opt/flink/opt/flink-python-{samples.FLINK}.jar"
    ]
    assert not shell(engine, tag, "find /opt/flinkenv -name 'flink*.jar'")


@pytest.mark.docker
@pytest.mark.extended
def test_a_change_of_code_changes_the_last_layer_only(engine, image):
    Path("orders.py").write_text("TAX = 1.25\n")
    with temporary_tag(engine) as tag:
        build_image(tag, stand_ins.flink(), "--no-verify", include="orders.py")
        old, new = (
            engine.images.get(t).attrs["RootFS"]["Layers"] for t in (image["artifact"], tag)
        )
    assert (old[:-1], len(old)) == (new[:-1], len(new))
    assert old[-1] != new[-1]


@pytest.mark.docker
@pytest.mark.extended
def test_the_compose_example_runs_on_a_base_that_does_not_start_as_root(engine, leftovers):
    program = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    compose = [*program, "-f", EXAMPLE / "compose.yaml", "-p", f"test{uuid.uuid4().hex[:8]}"]
    with temporary_tag(engine) as tag:
        build_image(tag, stand_ins.flink(starts_as_root=False), "--no-verify")
        options = {"env": os.environ | {"IMAGE": tag}, "capture_output": True, "text": True}
        try:
            up = [*compose, "up", "--exit-code-from", "jobmanager"]
            done = subprocess.run(up, timeout=1500, **options)
        finally:
            subprocess.run([*compose, "down"], check=True, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr
    assert TOTAL in done.stdout


@pytest.mark.docker
@pytest.mark.extended
def test_the_standalone_recipe_of_an_image_runs_as_printed(image, leftovers):
    printed = flinkenv("recipe", image["artifact"], "--job", "orders.py").stdout
    try:
        done = subprocess.run(["bash", "-ec", printed], capture_output=True, text=True)
    finally:
        subprocess.run(["docker", "rm", "--force", "orders-taskmanager"])
        subprocess.run(["docker", "network", "rm", "orders"])
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr
    assert TOTAL in done.stdout


@pytest.mark.docker
@pytest.mark.extended
def test_an_image_that_fails_leaves_the_tag_and_the_lock_as_they_were(engine, leftovers):
    Path("orders.py").write_text("raise RuntimeError('not today')\n")
    with temporary_tag(engine) as tag:
        earlier = engine.images.get(stand_ins.debian())
        earlier.tag(tag)
        base = stand_ins.flink()
        images = {found.id for found in engine.images.list()}

        error = build_image(tag, base, include="orders.py", expect=1)["error"]

        assert "not today" in error["cause"]
        assert engine.images.get(tag).id == earlier.id
        assert {found.id for found in engine.images.list()} == images
    assert os.listdir() == ["orders.py"]


@pytest.mark.docker
@pytest.mark.extended
def test_a_base_with_no_flink_is_refused(leftovers):
    error = build_image("flinkenv-test/none:1", stand_ins.debian(), expect=2)["error"]
    assert "has no Flink" in error["cause"]


def test_the_context_is_written_with_no_docker(tmp_path):
    nowhere = {"DOCKER_HOST": f"unix://{tmp_path}/no.sock"}
    result = build_image("orders:1", "my/flink:7", "--context", "ctx", "--no-verify", env=nowhere)

    assert not result["verified"]
    assert "ARG BASE_IMAGE=my/flink:7\n" in Path("ctx/Dockerfile").read_text()
    with tarfile.open("ctx/code.tar") as code, tarfile.open("ctx/environment.tar") as environment:
        assert f"{samples.SITE}/orders.py" in code.getnames()
        assert len(code.getnames()) <= 3  # With its bytecode, and the manifest.
        assert "bin/python" in environment.getnames()
    assert Path("orders-1.lock.json").is_file()


def test_someone_elses_dockerfile_is_not_replaced():
    Path("Dockerfile").write_text("FROM scratch\n")
    error = build_image("orders:1", "my/flink:7", "--context", ".", expect=2)["error"]
    assert "no build context as flinkenv wrote it" in error["cause"]
    assert Path("Dockerfile").read_text() == "FROM scratch\n"


@pytest.mark.docker
@pytest.mark.extended
def test_a_build_in_a_container_gives_the_bytes_of_a_native_one(archive, leftovers):
    """The container resolves nothing, but fetches and compresses into a cache of its own."""
    lock = archive.with_name(f"{archive.name}.lock.json")
    arguments = ["--in-container", "--lock", lock, "--no-verify", "-o", "my output/env.zip"]

    result = flinkenv_json("build", *arguments, env={"FLINKENV_BUILDER_BASE": stand_ins.python()})

    assert result["artifact"] == str(Path("my output/env.zip").absolute())
    assert Path(result["artifact"]).read_bytes() == archive.read_bytes()


@pytest.mark.docker
@pytest.mark.extended
def test_a_container_names_the_packages_that_have_no_wheel_for_aarch64(leftovers):
    arguments = [*TARGET, "--in-container", "--machine", "aarch64", "-o", "env.zip"]
    base = {"FLINKENV_BUILDER_BASE": stand_ins.python()}
    error = flinkenv("build", *arguments, env=base, expect=1).stderr
    assert "no wheel for Linux aarch64" in error
    assert "apache-flink 1.20.5" in error
    assert "pemja" not in error  # 0.5.7 has a wheel for it.
