import pytest
from hypothesis import given
from hypothesis import strategies as st

from flinkenv_core.errors import UsageError
from flinkenv_core.facts import settings
from flinkenv_core.system import redact
from flinkenv_matrix.run import project

CLEAN = '[tool.flinkenv]\nflink = ["1.20", "2.3"]\npython = "3.10"\njava = 17\n'


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace('"3.10"', '" 3.10"'),
        CLEAN.replace(" ", "\u00a0"),
    ],
)
def test_settings_as_editors_save_them_are_found_from_a_subfolder(tmp_path, saved):
    (tmp_path / "pyproject.toml").write_bytes(saved.encode())
    (tmp_path / "src").mkdir()
    found = settings.load(tmp_path / "src")
    assert (found.flink, found.python, found.java) == (("1.20", "2.3"), ("3.10",), ("17",))


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ('pyarow = "14"', "Did you mean 'pyarrow'"),
        ('base_image = "x"', "Did you mean 'base-image'"),
        ("python = 3.10", "Put versions in quotes"),
        ('jobs = "2"', "not a whole number"),
        ("flink = \u201c1.20\u201d", "line 2"),
        ('requirements = ["a b"]', "not a requirement"),
        ('requirements = ["a @ https://me:secret@localhost/a.whl"]', "https://localhost/..."),
        ('job = "missing.py"', "does not exist"),
    ],
)
def test_a_mistyped_setting_is_named(tmp_path, line, told):
    (tmp_path / "pyproject.toml").write_text(f"[tool.flinkenv]\n{line}\n")
    with pytest.raises(UsageError, match=told):
        project.project_of(settings.load(tmp_path))


@given(st.text(st.characters(categories=["L", "N"], include_characters=":@%!$"), min_size=1))
def test_no_password_or_token_survives_redaction(secret):
    text = f"at https://me:Z{secret}Z@localhost/simple and (http://localhost/a.whl?t=Z{secret}Z)"
    assert redact.without_credentials(text) == (
        "at https://****@localhost/simple and (http://localhost/a.whl?****)"
    )


def test_evidence_keeps_only_the_part_of_a_path_that_is_inside_a_package():
    text = 'File "/home/a b/c/env/lib/python3.11/site-packages/pandas/core/x.py", 1/2 /tmp/d/e.py'
    assert (
        redact.without_locations(text, "/home/a b") == 'File ".../pandas/core/x.py", 1/2 .../e.py'
    )
