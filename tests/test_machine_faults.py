"""What is wrong with the machine is never a verdict, and what is odd about it changes none."""

import contextlib
import http.server
import os
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from flinkenv_core.install import conda, distributions
from flinkenv_core.install.resolver import ResolveRequest, resolve_today
from flinkenv_matrix.model import store
from support import flinkenv, flinkenv_json

pytestmark = pytest.mark.flink

AXES = ("--flink", "1.20", "--python", "3.11")


@contextlib.contextmanager
def index_that_answers(status):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status)

        def log_message(self, *_):
            pass

    if status == "nothing":
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            yield closed.getsockname()[1]
        return
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server.server_port
        server.shutdown()


@pytest.mark.parametrize("status", ["nothing", 401, 404, 429, 500])
def test_a_broken_index_is_an_error_and_its_password_is_never_shown(tmp_path, status):
    with index_that_answers(status) as port:
        env = {"PIP_INDEX_URL": f"http://me:hunter2@127.0.0.1:{port}/s", "UV_HTTP_RETRIES": "0"}
        done = flinkenv("-v", "test", *AXES, "--results", "r", "--json", env=env, expect=3)
    assert '"outcome": "error"' in done.stdout
    assert "hunter2" not in done.stdout + done.stderr
    assert store.load(tmp_path / "r") == []


@pytest.mark.parametrize("status", ["nothing", 429, 500])
def test_a_broken_index_stops_a_build_and_the_token_in_its_path_is_never_shown(status):
    with index_that_answers(status) as port:
        Path("r.txt").write_text(f"-i http://127.0.0.1:{port}/Xk3PqZ9fLm2RtW7b/simple\ntenacity")
        arguments = ("-v", "build", *AXES, "-r", "r.txt", "-o", "env.zip", "--json")
        done = flinkenv(*arguments, env={"UV_HTTP_RETRIES": "0"}, expect=3)
    assert f"{port}/..." in done.stderr
    assert "Xk3PqZ9fLm2RtW7b" not in done.stdout + done.stderr
    assert os.listdir() == ["r.txt"]


def test_an_unreachable_conda_mirror_is_an_error(tmp_path):
    with index_that_answers("nothing") as port:
        env = {
            "FLINKENV_CONDA_CHANNEL": f"http://me:hunter2@127.0.0.1:{port}/conda-forge",
            "FLINKENV_CACHE_DIR": str(tmp_path / "cache"),
        }
        done = flinkenv("test", *AXES, env=env, expect=3)
    assert "hunter2" not in done.stdout + done.stderr


@pytest.mark.parametrize("damage", ["deleted", "cut short", "overwritten", "no listing"])
def test_a_damaged_package_is_fetched_again(tmp_path, monkeypatch, damage):
    python = conda.interpreter("3.11")
    [pin] = resolve_today(ResolveRequest(python, ("six==1.17.0",))).pins
    monkeypatch.setenv("FLINKENV_CACHE_DIR", str(tmp_path / "cache"))
    fetched = distributions.fetch(pin, python)
    module = fetched.root / "site/six.py"
    whole = module.read_bytes()
    if damage == "deleted":
        module.unlink()
    elif damage == "no listing":
        (fetched.entry.path / "listing.json").write_text("{")
    else:
        module.write_bytes(b"#" * (10 if damage == "cut short" else len(whole)))
    assert (distributions.fetch(pin, python).root / "site/six.py").read_bytes() == whole


@contextlib.contextmanager
def small_disk(size):
    if os.geteuid():
        pytest.skip("Mounting a small disk needs root.")
    (disk := Path("disk").absolute()).mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "none", disk], check=True)
    try:
        yield disk
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.extended
@pytest.mark.parametrize("size", ["20m", "600m", "1500m"])
def test_a_full_cache_disk_is_an_error(tmp_path, size):
    with small_disk(size) as disk:
        env = {"FLINKENV_CACHE_DIR": str(disk)}
        flinkenv("test", *AXES, "--results", "r", env=env, expect=3)
        flinkenv("build", *AXES, "-o", "env.zip", env=env, expect=3)
    assert store.load(tmp_path / "r") == []
    assert sorted(os.listdir()) == ["disk", "r"]


@pytest.mark.extended
def test_a_full_output_disk_keeps_the_earlier_artifact():
    with small_disk("20m") as disk:
        (disk / "env.zip").write_text("earlier")
        assert "No space" in flinkenv("build", *AXES, "-o", disk / "env.zip", expect=3).stderr
        assert [(path.name, path.read_text()) for path in disk.iterdir()] == [
            ("env.zip", "earlier")
        ]


@pytest.mark.extended
def test_odd_folders_the_c_locale_and_stray_variables_change_nothing(tmp_path):
    home = tmp_path / "my 项目 folder"
    (home / "stray").mkdir(parents=True)
    (home / "stray/pandas.py").write_text("raise SystemExit('a stray pandas was imported')")
    stray = ("PYTHONPATH", "FLINK_HOME", "FLINK_CONF_DIR", "JAVA_HOME", "CONDA_PREFIX")
    env = dict.fromkeys(stray, str(home / "stray"))
    env |= {"LC_ALL": "C", "FLINKENV_CACHE_DIR": str(home / "缓存 cache")}
    [cell] = flinkenv_json("test", *AXES, "--results", "结果", env=env, cwd=home)["cells"]
    assert cell["outcome"] == "pass"
    assert flinkenv_json("build", *AXES, "-o", "env.zip", env=env, cwd=home)["verified"]


@pytest.mark.extended
def test_four_builds_and_a_matrix_share_a_cache_that_is_being_pruned(tmp_path):
    env = {"FLINKENV_CACHE_DIR": str(tmp_path / "cache")}
    with ThreadPoolExecutor(5) as pool:
        builds = [
            pool.submit(flinkenv_json, "build", *AXES, "--no-verify", "-o", f"{n}/env.zip", env=env)
            for n in range(4)
        ]
        matrix = pool.submit(flinkenv, "test", *AXES, "--pyarrow=11", "--pyarrow=14", env=env)
        while not all(work.done() for work in (*builds, matrix)):
            flinkenv("cache", "prune", "--max-gb", "0", env=env)
            threading.Event().wait(3)
    matrix.result()
    assert len({build.result()["sha256"] for build in builds}) == 1
