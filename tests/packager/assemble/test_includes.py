"""What ships from an included folder, and what is refused."""

import os
import sysconfig
from pathlib import Path

import pytest

from flinkenv_core.errors import FindingError, UsageError
from flinkenv_packager.artifact.formats import Format
from flinkenv_packager.assemble import audit, includes, parts, slim
from flinkenv_packager.assemble.includes import Included
from flinkenv_packager.assemble.parts import Part
from samples.jobs import hollow
from samples.packages import TARGET, library, write
from support import flinkenv

KEY = "-----BEGIN " + "OPENSSH PRIVATE KEY-----"
MODULE = "fast" + sysconfig.get_config_var("EXT_SUFFIX")


def select(*paths, exclude=()):
    return includes.select([Path(path).absolute() for path in paths], (), slim.matcher(exclude))


def shipped(*paths, **options):
    return sorted(select(*paths, **options).files)


def touch(*names):
    write(Path(), dict.fromkeys(names, ""))


def test_each_kind_of_path_gives_the_names_that_a_udf_imports():
    touch("src/orders/__init__.py", "src/orders/rates.csv", "src/tool.py", "udfs/clean.py")
    touch("src/.env", "src/orders/__pycache__/x.pyc", "src/venv/pyvenv.cfg", "src/tests/t.py")
    package = ["orders/__init__.py", "orders/rates.csv"]
    assert shipped("src/orders") == package
    assert (shipped("src"), select("src").modules) == ([*package, "tool.py"], ("orders", "tool"))
    assert shipped("udfs", "src/tool.py") == ["tool.py", "udfs/clean.py"]


def test_from_a_root_only_code_and_its_data_ship_and_the_rest_is_listed():
    code = ["job.py", "ns/deep/a.py", "ns/deep/a.sql", "orders/__init__.py", "orders/data/a.csv"]
    loose = ["README.md", "ns/notes.txt", "deploy/values.yaml", "my-tool.py", "build/lib/a.py"]
    settings = ["requirements.txt", "pip.conf", "prod.env", "orders/prod.env", "orders/pip.conf"]
    touch(*code, *loose, *settings)
    write(Path(), {"orders/deploy_key": KEY, "orders/account.json": f'{{"key": "{KEY}"}}'})
    hollow("orders/earlier.zip")
    found = select(".")
    assert sorted(found.files) == code
    assert found.left_out["orders/deploy_key"] == found.left_out["prod.env"] == "credentials"
    assert {"README.md", "deploy", "build", "orders/earlier.zip", *settings} <= {*found.left_out}


def test_a_file_that_is_named_ships_whatever_it_is():
    write(Path(), {"orders/__init__.py": "", "orders/client.key": KEY, "rates.csv": ""})
    expected = ["orders/__init__.py", "orders/client.key", "rates.csv"]
    assert shipped("orders/client.key", ".", "rates.csv") == expected


def test_a_lock_does_not_hide_the_package_of_its_name():
    write(Path(), {"orders/__init__.py": "", "orders.lock.json": '{\n "schema": 1'})
    assert shipped(".") == ["orders/__init__.py"]


@pytest.mark.parametrize(
    ("target", "told"), [("../.env", "to a hidden file"), ("../../key", "out of the included")]
)
def test_a_link_that_leaves_or_leads_to_a_hidden_file_is_refused(target, told):
    touch("key", "src/.env", "src/orders/__init__.py", "src/shared/a.py")
    Path("src/orders/settings.txt").symlink_to(target)
    Path("src/orders/b.py").symlink_to("../shared/a.py")
    with pytest.raises(UsageError, match=told) as raised:
        select("src")
    assert "--exclude orders/settings.txt" in raised.value.fix
    assert "orders/b.py" in shipped("src", exclude=["orders/settings.txt"])


@pytest.mark.parametrize(
    ("source", "is_script"),
    [
        ("import os\nRATE = 2\n@cache()\ndef f(): g()\nif __name__ == '__main__': f()", False),
        ("print('training')", True),
        ("model = fit()", True),
    ],
)
def test_a_script_in_a_root_is_told_from_a_module(source, is_script):
    write(Path(), {"train.py": source})
    assert select(".").scripts == ["train"] * is_script
    assert select("train.py").scripts == []


def test_a_script_is_read_without_this_pythons_warnings(recwarn):
    write(Path(), {"patterns.py": r"DIGIT = '\d'"})
    assert select(".").scripts == []
    assert not recwarn.list


def test_includes_that_could_not_work_are_refused():
    touch("my-job.py", "a/x.py", "b/x.py", "loop/__init__.py", "my-notes/a.txt")
    Path("loop/again").symlink_to(".")
    for paths, told in [
        (["my-job.py"], "cannot import"),
        (["a/x.py", "b/x.py"], "one name"),
        (["loop"], "circular"),
        (["my-notes"], "no code"),
    ]:
        with pytest.raises(UsageError, match=told):
            select(*paths)


@pytest.mark.parametrize(("path", "owner"), [("json.py", "standard library"), ("six/a.py", "six")])
def test_an_include_shadows_nothing(path, owner):
    six = Part("six", (parts.of_content("six.py", ""),))
    with pytest.raises(UsageError, match=f"so does .*{owner}"):
        includes.refuse_shadowing(Included({path: path}), [six], "")


def check_binaries(files):
    write(Path("own"), files)
    own = slim.stripped(select("own").part("site-packages/"))
    audit.check_own_binaries(own, sysconfig.get_python_version())


@pytest.mark.parametrize("fault", ["macOS", "cut short", "another Python", "Windows"])
def test_a_binary_that_the_target_cannot_load_is_refused(fault, tmp_path):
    whole = library(tmp_path / "lib.so").read_bytes()
    files = {
        "macOS": {"fast.so": b"\xcf\xfa\xed\xfe" + bytes(99)},
        "cut short": {MODULE: whole[:12_000]},
        "another Python": {"fast.cpython-36m-x86_64-linux-gnu.so": whole},
        "Windows": {"fast.cp311-win_amd64.pyd": b"MZ"},
    }[fault]
    with pytest.raises(FindingError, match="own/fast"):
        check_binaries(files)


def test_a_module_for_another_platform_may_lie_beside_one_for_the_target(tmp_path):
    whole = library(tmp_path / "lib.so").read_bytes()
    check_binaries({MODULE: whole, "fast.cpython-311-darwin.so": b"\xcf\xfa\xed\xfe"})


def test_files_too_large_for_the_format_are_refused_before_they_are_read(monkeypatch):
    monkeypatch.setattr(audit, "MAX_AWS_BYTES", 4 << 20)
    write(Path(), {"model.bin": os.urandom(5 << 20), "words.csv": b"a,b\n" * (2 << 20)})
    audit.check_included_size(["words.csv"], Format.AWS, ())
    with pytest.raises(FindingError, match="service takes"):
        audit.check_included_size(["model.bin"], Format.AWS, ())


@pytest.mark.flink
def test_a_file_that_does_not_compile_for_the_target_is_refused_without_a_job():
    write(Path(), {"orders/__init__.py": "", "orders/tests/rates.py": 'f"{d["id"]}"'})
    arguments = ["build", *TARGET, "--include", "orders", "--no-verify", "-o", "env.zip"]
    assert "orders/tests/rates.py does not compile" in flinkenv(*arguments, expect=1).stderr
    flinkenv(*arguments, "--exclude", "orders/tests/rates.py")
