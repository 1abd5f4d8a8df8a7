"""Small real packages, libraries and indexes for the packager's tests."""

import base64
import contextlib
import functools
import http.server
import re
import subprocess
import threading
import zipfile
from pathlib import Path

CASES = Path(__file__).with_name("cases")
TARGET = ("--flink", "1.20.5", "--python", "3.11")
SITE = "lib/python3.11/site-packages/"
# The pickle makes a folder named `ran`.
WRITE_PICKLED_TYPE = """import pyarrow as pa, pyarrow.parquet as pq
facts = {"ARROW:extension:name": "arrow.py_extension_type"}
facts["ARROW:extension:metadata"] = "cos\\nmkdir\\n(Vran\\ntR."
pq.write_table(pa.table([[1]], pa.schema([pa.field("n", pa.int64(), metadata=facts)])), "data")
"""
READ_PICKLED_TYPE = """import os, pyarrow.parquet
try:
    pyarrow.parquet.read_table("data")
except Exception as error:
    print(error, flush=True)
os._exit(0)  # An old pyarrow may abort while its threads end.
"""


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def wheel(folder, name, files, version="1.0", requires=(), tag="py3-none-any"):
    info = f"{name}-{version}.dist-info"
    files = files | {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        + "".join(
            f"Provides-Extra: {e}\n" for r in requires for e in re.findall(r"extra == '(\w+)", r)
        )
        + "".join(f"Requires-Dist: {requirement}\n" for requirement in requires),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(folder / f"{name}-{version}-{tag}.whl", "w") as archive:
        for path, content in files.items():
            archive.writestr(zipfile.ZipInfo(path), content)
    return Path(archive.filename)


def library(path, code="int answer(void) { return 42; }", *flags):
    path.parent.mkdir(parents=True, exist_ok=True)
    command = ["cc", "-shared", "-fPIC", "-g3", "-o", path, "-xc", "-", "-xnone", *flags]
    subprocess.run(command, input=code, text=True, check=True)
    return path


@contextlib.contextmanager
def private_index(folder, credentials):
    """Serves `folder` on loopback to those who give `user:password`. Yields host:port."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def send_head(self):
            expected = "Basic " + base64.b64encode(credentials.encode()).decode()
            if self.headers["Authorization"] == expected:
                return super().send_head()
            # Like most private indexes, it does not mind being asked for public packages.
            return self.send_error(401 if Path(self.translate_path(self.path)).exists() else 404)

        def log_message(self, *_):
            pass

    handler = functools.partial(Handler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
