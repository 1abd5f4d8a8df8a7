"""Verification on loopback, and on a session cluster that stands for the user's own."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from flinkenv_core.install import conda, distributions, resolver, venv
from flinkenv_packager.cluster import jobs
from flinkenv_packager.docker import lookup
from flinkenv_packager.verify import submissions
from samples import jobs as samples
from support import (
    finish_on_loopback,
    flinkenv,
    flinkenv_json,
    listeners_below,
    start,
    stop,
    wait_until,
)

pytestmark = pytest.mark.flink


def test_a_zipped_plain_venv_fails(tmp_path):
    python = conda.interpreter("3.11")
    request = resolver.ResolveRequest(python, (f"apache-flink=={samples.FLINK}",))
    pins = [pin for pin in resolver.resolve_today(request).pins if pin.name != resolver.JARS]
    venv.assemble(tmp_path / "venv", python, distributions.fetch_all(pins, python))
    subprocess.run(["zip", "-qr0", "venv.zip", "venv"], check=True)

    # Its job runs well here, where the standard library that it leans on exists.
    error = flinkenv("verify", "venv.zip", expect=1).stderr

    assert "not self-contained" in error
    assert f"standard library from {python.entry.path}" in error


@pytest.mark.extended
def test_the_users_job_runs_on_their_cluster(archive, session_cluster):
    job = samples.job("my job, #1.py", end=samples.DETACHES)
    before = session_cluster.rest.jobs()

    result = flinkenv_json("verify", archive, "--cluster", session_cluster.address, "--job", job)

    assert (result["verified"], result["mode"]) == (True, "cluster")
    assert result["versions"]["flink"] == samples.FLINK
    assert result["jobs"] == ["canonical", job.name]
    assert [j.state for j in session_cluster.rest.jobs() if j not in before] == ["FINISHED"] * 2


def test_a_cluster_of_another_flink_is_refused_before_any_job(session_cluster):
    before = session_cluster.rest.jobs()
    older = samples.hollow("older.zip", flink="1.20.1")

    error = flinkenv("verify", older, "--cluster", session_cluster.address, expect=1).stderr

    assert "for Flink 1.20.1" in error
    assert f"has Flink {samples.FLINK}" in error
    assert session_cluster.rest.jobs() == before


@pytest.mark.extended
def test_build_takes_the_flink_version_from_the_cluster(session_cluster):
    address = f"http://{session_cluster.address}/#/overview"
    arguments = ["--cluster", address, "--python", "3.11", "--no-verify", "-o", "env.zip"]
    assert flinkenv_json("build", *arguments)["packages"]["apache-flink"] == samples.FLINK

    error = flinkenv("build", *arguments, "--flink", "1.19", expect=2).stderr
    assert "1.19" in error
    assert samples.FLINK in error


@pytest.mark.extended
def test_a_job_that_fails_after_its_client_has_left_fails(archive, session_cluster):
    job = samples.job("job.py", body="raise KeyError('no such currency')", end=samples.DETACHES)
    arguments = ["--cluster", session_cluster.address, "--job", job]
    assert "no such currency" in flinkenv("verify", archive, *arguments, expect=1).stderr


@pytest.mark.extended
def test_a_time_out_cancels_its_own_job_and_no_other(archive, session_cluster):
    found, rest = lookup.find_artifact(archive), session_cluster.rest
    submitter = submissions.submitter(found, session_cluster, archive.parent, is_ours=True)
    endless = submitter.of(samples.job("endless.py", endless=True, end=samples.DETACHES))
    assert session_cluster.submit(endless, 300).ok
    (bystander,) = [job for job in rest.jobs() if not job.has_ended]
    try:
        done = jobs.run(session_cluster, endless, timeout=_seconds_to_submit())

        assert done.timed_out
        states = {job.id: job.state for job in rest.jobs()}
        assert [states[job.id] for job in done.jobs] == ["CANCELED"]
        assert states[bystander.id] == "RUNNING"
    finally:
        rest.cancel(bystander)


def _seconds_to_submit():
    return 20 * max(1, os.getloadavg()[0] / os.cpu_count())


@pytest.mark.extended
def test_a_library_that_only_this_machine_has_fails(archive, tmp_path):
    extra = samples.needs_a_library_of_this_machine(tmp_path)
    broken = samples.altered(archive, "broken.zip", extra=extra)
    error = flinkenv("verify", broken, expect=1).stderr
    assert f"loaded {tmp_path}/libhostonly.so from this machine" in error


@pytest.mark.extended
def test_odd_folders_and_stray_variables_change_nothing_and_all_listens_on_loopback(
    archive, tmp_path
):
    odd = shutil.copy(archive, tmp_path / "\u73af\u5883 o'neil, #1.zip")
    strays = dict.fromkeys(("PYTHONPATH", "FLINK_HOME", "JAVA_HOME"), "/nowhere")
    strays["PYTHONHOME"] = sys.base_prefix  # Right for the tool's Python, and wrong for any other.
    finish_on_loopback(start("verify", odd, env=os.environ | strays | {"LC_ALL": "C"}))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_jvm_outlives_the_tool(number):
    tool = start("verify", samples.hollow("env.zip"))
    wait_until(lambda: listeners_below(tool))
    stop(tool, number)
