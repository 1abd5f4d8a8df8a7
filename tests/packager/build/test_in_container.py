"""What crosses into the build's container. test_images.py runs the build itself."""

from pathlib import Path, PureWindowsPath

from flinkenv_core.errors import ConflictError
from flinkenv_packager import inputs
from flinkenv_packager.build import in_container


def test_requirements_cross_as_values_and_name_the_files_to_mount(tmp_path):
    Path("base.txt").write_text("pandas[excel]>=2 ; python_version > '3.8'\n./a-1-py3-none-any.whl")
    Path("requirements.txt").write_text("-r base.txt\n")
    Path("a-1-py3-none-any.whl").touch()
    wanted, seen = inputs.read([Path("requirements.txt")]), []

    packed = in_container._dump(wanted, lambda path: seen.append(path) or str(path))

    assert in_container._load(packed, Path) == wanted
    assert {path.name for path in seen} == {"a-1-py3-none-any.whl", "requirements.txt", "base.txt"}


def test_an_error_comes_back_whole():
    error = ConflictError("cause", "fix", log="log", id="stale-lock")
    back = in_container._load(in_container._dump(error, str), Path)
    assert (type(back), vars(back)) == (ConflictError, vars(error))


def test_only_the_outputs_folders_are_writable(tmp_path):
    for name in ("src/dist", "src/orders", "wheels"):
        Path(name).mkdir(parents=True)
    read = [tmp_path / name for name in ("src", "src/orders", "src/dist/env.zip", "wheels")]

    mounts = in_container._mounts(read, {tmp_path / "src/dist"})

    assert [(Path(m["Target"]).name, m["ReadOnly"]) for m in mounts] == [
        ("src", True),
        ("dist", False),
        ("wheels", True),
    ]


def test_a_windows_path_gets_a_place_in_linux():
    assert in_container._inside(PureWindowsPath(r"C:\my jobs\a.py")) == "/drives/C/my jobs/a.py"


def test_only_index_settings_and_named_variables_cross(monkeypatch):
    host = {"UV_DEFAULT_INDEX": "mirror", "TOKEN": "t", "AWS_SECRET_ACCESS_KEY": "s"}
    for name, value in host.items():
        monkeypatch.setenv(name, value)
    variables, _ = in_container._index_settings("--index-url ${TOKEN}")
    assert host.keys() & variables.keys() == {"UV_DEFAULT_INDEX", "TOKEN"}
