"""No address is copied: not into a lock, an export or a log."""

import json
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flinkenv_core.install.resolver import Pin
from flinkenv_core.system import cache, redact
from flinkenv_packager.locking import addresses
from samples.packages import TARGET, private_index, wheel, write
from support import flinkenv

COMMIT = "0123456789" * 4
secrets = st.text("abcXYZ019._~-!$&'()*+,;=%", min_size=1).map("S3{}T".format)
PLACES = [
    "https://bob:{}@corp.example/simple",
    "https://{}@corp.example:8443/simple",
    "https://corp.example/{}/simple",
    "https://corp.example/a.whl?sig={}",
    "git+ssh://git@corp.example/{}/repo@v1",
    "http://bob:{}/pw@127.0.0.1:9/simple",
    "http://bob:{}#pw@127.0.0.1:9/simple",
]


@given(st.sampled_from(PLACES), secrets, st.sampled_from(["{}", "`{}`", "({})", "'{}':"]))
def test_no_secret_survives_wherever_it_stands(place, secret, quoted):
    address = place.format(secret)
    for shown in (addresses.elided(address), redact.hosts_only(f"No {quoted.format(address)} x")):
        assert "s3" not in shown.lower()


@pytest.mark.parametrize(
    ("address", "stored"),
    [
        ("https://me:p@ss@example.com:8443/simple?token=x", "https://example.com:8443/..."),
        ("https://example.com/org/_packaging/feed@Release/simple", "https://example.com/..."),
        (
            f"git+https://token@example.com/x@{COMMIT}#subdirectory=lib",
            f"git+https://example.com/...@{COMMIT}#subdirectory=lib",
        ),
    ],
)
def test_a_lock_names_the_host_and_finds_the_rest_again(address, stored):
    assert addresses.elided(address) == stored
    in_the_file = {"x": address.replace(COMMIT, "main")}
    assert addresses.restored(Pin("x", "1", direct=stored), in_the_file) == address


def test_an_address_that_an_earlier_lock_holds_is_still_used(monkeypatch):
    monkeypatch.setenv("TOKEN", "t0ken")
    pin = Pin("x", "1", direct="https://a.example/${TOKEN}/x.whl")
    assert addresses.restored(pin, {}) == "https://a.example/t0ken/x.whl"


@pytest.mark.flink
@pytest.mark.parametrize("password", ["SEKRET/pw", "SEKRET#pw", "SEKRET?pw"])
def test_a_password_that_breaks_its_address_is_never_shown(password):
    write(Path(), {"r.txt": f"--extra-index-url http://bob:{password}@127.0.0.1:9/simple\nsix"})
    done = flinkenv("-v", "build", *TARGET, "-r", "r.txt", "-o", "env.zip", expect=2)
    assert "SEKRET" not in done.stderr
    assert "%2F" in done.stderr


def forget(*names):
    for name in names:
        for entry in cache.cache_dir().glob(f"entries/distributions/{name}-*"):
            shutil.rmtree(entry)


@pytest.mark.flink
def test_tokens_stay_in_the_dependency_file_and_a_cold_rebuild_finds_them_there(tmp_path):
    served = tmp_path / "served"
    wheel(served / "a.sekret/flinkenv-listed", "flinkenv_listed", {"flinkenv_listed.py": ""})
    direct = wheel(served / "sekret-words", "flinkenv_direct", {"flinkenv_direct.py": ""})
    with private_index(served, "me:sekret") as host:
        lines = [
            f"--extra-index-url http://me:sekret@{host}/a.sekret",
            "flinkenv-listed",
            f"flinkenv-direct @ http://me:sekret@{host}/sekret-words/{direct.name}?sig=${{SIG}}",
        ]
        write(Path(), {"r.txt": "\n".join(lines)})
        signed = {"SIG": "sekret-signature"}
        rest = ["--no-verify", "-o", "env.zip"]
        exports = ["--pylock", "pylock.toml", "--sbom", "sbom.json"]
        done = flinkenv("-v", "build", *TARGET, "-r", "r.txt", *exports, *rest, env=signed)
        written = [Path(name).read_text() for name in ("env.zip.lock.json", *exports[1::2])]
        assert "sekret" not in "".join([*written, done.stdout, done.stderr])
        assert json.loads(written[0])["indexes"] == [["extra-index-url", f"http://{host}/..."]]
        packages = {package["name"]: package for package in tomllib.loads(written[1])["packages"]}
        assert packages["flinkenv-direct"]["archive"]["path"] == direct.name
        assert "url" in packages["six"]["wheels"][0]

        rebuild = ["build", "--lock", "env.zip.lock.json", *rest]
        forget("flinkenv-listed", "flinkenv-direct")
        flinkenv(*rebuild, env=signed)
        assert Path("env.zip.lock.json").read_text() == written[0]

        Path("r.txt").rename("moved.txt")
        flinkenv(*rebuild)
        for name in ("flinkenv-listed", "flinkenv-direct"):
            forget(name)
            assert f"http://{host}/..." in flinkenv(*rebuild, expect=2).stderr
            flinkenv(*rebuild, "-r", "moved.txt", env=signed)


@pytest.mark.flink
@pytest.mark.extended
def test_a_repository_is_rebuilt_at_its_locked_commit(tmp_path):
    def commit(text):
        setup = "from setuptools import setup; setup(name='flinkenv-repo', py_modules=['repo'])"
        write(tmp_path / "work", {"setup.py": setup, "repo.py": text})
        script = "git init -qb main; git add .; git -c user.name=a -c user.email=a@b commit -qm a"
        subprocess.run(script, shell=True, check=True, cwd=tmp_path / "work")

    commit(f"FIRST = {tmp_path.name!r}")
    write(Path(), {"r.txt": f"flinkenv-repo @ git+file://{tmp_path}/work@main"})
    flinkenv("build", *TARGET, "-r", "r.txt", "--no-verify", "-o", "a.zip")
    commit("SECOND = 2")
    forget("flinkenv-repo")
    flinkenv("build", "--lock", "a.zip.lock.json", "--no-verify", "-o", "b.zip")
    assert Path("a.zip").read_bytes() == Path("b.zip").read_bytes()
