"""Verification in containers."""

import signal

import pytest

from flinkenv_packager.docker.engine import connect, finish
from samples import jobs as samples
from samples import stand_ins
from support import flinkenv, flinkenv_json, start, wait_until

pytestmark = [pytest.mark.docker, pytest.mark.flink, pytest.mark.usefixtures("leftovers")]


@pytest.mark.extended
def test_an_archive_runs_on_a_base_with_no_python_java_or_flink(archive):
    result = flinkenv_json("verify", archive, "--docker", "--base-image", stand_ins.debian())

    assert result["hosts"] == ["taskmanager-1", "taskmanager-2"]
    assert result["versions"]["flink"] == samples.FLINK


@pytest.mark.parametrize("with_job", [False, pytest.param(True, marks=pytest.mark.extended)])
def test_an_archive_runs_on_a_flink_image(archive, with_job):
    job = ("--job", samples.job("job.py", end=samples.DETACHES)) if with_job else ()

    result = flinkenv_json("verify", archive, "--base-image", stand_ins.flink(), *job)

    assert result["jobs"] == ["canonical", "job.py"][: 1 + with_job]
    assert result["hosts"] == ["taskmanager-1", "taskmanager-2"]
    assert "libjemalloc.so.2" in result["host_libraries"]


def test_the_containers_network_has_no_route_out():
    """Engines before 25 name a gateway all the same. Nobody may have its address."""
    script = r"""while read -r _ to via _; do
        [[ $to == 00000000 ]] || continue
        : >/dev/tcp/$((0x${via:6:2})).$((0x${via:4:2})).$((0x${via:2:2})).$((0x${via:0:2}))/9
        exit
    done </proc/net/route; echo No route to host"""
    with connect() as engine:
        image = engine.client.images.get(stand_ins.debian())
        container = engine.create(image, ["bash", "-c", script], network=engine.private_network())
        container.start()
        assert "No route to host" in finish(container, 60).output


@pytest.mark.extended
def test_an_archive_that_needs_a_newer_glibc_fails(archive, tmp_path):
    broken = samples.altered(archive, "env.zip", extra=samples.needs_glibc_2_34(tmp_path))
    error = _failure_on(stand_ins.debian("11"), broken)
    assert "_core.so" in error
    assert "glibc 2.34" in error


@pytest.mark.extended
def test_an_archive_that_needs_a_library_of_the_build_host_fails(archive, tmp_path):
    extra = samples.needs_a_library_of_this_machine(tmp_path)
    error = _failure_on(stand_ins.debian(), samples.altered(archive, "env.zip", extra=extra))
    assert "libhostonly.so" in error.partition("error:")[2].splitlines()[0]


@pytest.mark.extended
def test_an_archive_with_no_standard_library_fails(archive):
    def is_left_out(name):
        return name.startswith("lib/python3.11/")

    broken = samples.altered(archive, "env.zip", without=is_left_out)
    assert "standard library" in _failure_on(stand_ins.debian("11"), broken)


def test_a_flink_image_of_another_version_is_refused():
    error = _failure_on(stand_ins.flink(), samples.hollow("env.zip", flink="1.19.3"))
    assert "for Flink 1.19.3" in error
    assert f"has Flink {samples.FLINK}" in error


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.extended
def test_containers_and_networks_go_when_the_tool_is_stopped(leftovers, number):
    with start("verify", samples.hollow("env.zip"), "--base-image", stand_ins.debian()) as tool:
        wait_until(lambda: len(leftovers()) >= 4)
        tool.send_signal(number)
        tool.wait()
    wait_until(lambda: not leftovers(), seconds=60 if number == signal.SIGKILL else 0)


def _failure_on(base, archive):
    return flinkenv("verify", archive, "--docker", "--base-image", base, expect=1).stderr
