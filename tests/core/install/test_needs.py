"""What a package's files say that it needs. packager/verify/test_packages.py has real packages."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flinkenv_core.install import needs
from flinkenv_core.install.metadata import Metadata

OLD_CODE = b"_ORDER = _descriptor.Descriptor(\n  name='Order',\n)"
NEW_CODE = b"""from google.protobuf.internal import builder as _builder
_runtime_version.ValidateProtobufRuntimeVersion(
    _runtime_version.Domain.PUBLIC,
    5,
    28,
    1,
"""
FOR_NUMPY_1 = b"numpy.core._multiarray_umath\0_ARRAY_API"
FOR_NUMPY_2 = b"numpy._core._multiarray_umath\0" + FOR_NUMPY_1
VERSIONS = {"python": "3.12.1", "numpy": "2.1.3", "protobuf": "4.23.4"}


def bounds(files, **versions):
    read = [
        needs.of_file(name, [data]) for name, data in files.items() if needs.may_have_need(name)
    ]
    unmet = needs.unmet({"a 1": list(filter(None, read))}, VERSIONS | versions)
    return [fault.repair for fault in unmet]


@pytest.mark.parametrize(
    ("file", "content", "bound", "cured_by"),
    [
        ("a/fast.so", FOR_NUMPY_1, "numpy<2", {"numpy": "1.26.4"}),
        ("a/order_pb2.py", OLD_CODE, "protobuf<3.21", {"protobuf": "3.20.3"}),
        ("a/order_pb2.py", NEW_CODE, "protobuf>=5.28.1", {"protobuf": "5.29.0"}),
        ("a/b.py", b"import os\nimport pkg_resources\n", "setuptools<82", {"setuptools": "81.0"}),
        ("a.py", b"from distutils.version import X", "setuptools", {"python": "3.11.9"}),
    ],
)
def test_a_file_names_its_bound(file, content, bound, cured_by):
    assert bounds({file: content}) == [bound]
    assert bounds({file: content}, **cured_by) == []


@pytest.mark.parametrize(
    "files",
    [
        {"a/fast.so": FOR_NUMPY_2},
        {"a/b.py": b"try:\n    import pkg_resources\nexcept ImportError: pass"},
        {"a/tests/b.py": b"import pkg_resources", "a/setup.py": b"import distutils"},
        {"a/v3/order_pb2.py": OLD_CODE, "a/v4/order_pb2.py": b"", "a/v5/order_pb2.py": NEW_CODE},
    ],
)
def test_healthy_files_need_nothing(files):
    assert bounds(files) == []


def test_messages_that_serve_only_an_extra_do_not_count():
    found = [needs.of_file("a/order_pb2.py", [NEW_CODE])]

    def counted(metadata):
        return needs.that_count(found, Metadata(metadata))

    assert counted(b'Requires-Dist: protobuf; extra == "messages"') == []
    assert counted(b"Requires-Dist: protobuf>=3") == found
    both = b'Requires-Dist: protobuf<8,>=4.25\nRequires-Dist: protobuf%s; extra == "a"'
    assert counted(both % b">=6.33") == []
    assert counted(both % b"") == found
    assert counted(b"Name: a") == found


@given(st.sampled_from([FOR_NUMPY_1, FOR_NUMPY_2]), st.sets(st.integers(0, 80)))
def test_a_module_reads_alike_however_it_is_cut_into_blocks(content, cuts):
    edges = [0, *sorted(cuts), len(content)]
    blocks = [content[start:end] for start, end in itertools.pairwise(edges)]
    assert needs.of_file("a.so", blocks) == needs.of_file("a.so", [content])
