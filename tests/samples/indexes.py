"""Private package indexes on loopback, whose packages say where they came from."""

import base64
import contextlib
import functools
import http.server
import tempfile
import threading
from pathlib import Path

from flinkenv_core.install import uv
from flinkenv_core.system.files import sha256_of
from samples.packages import wheel

LOGIN = "me:0pen-sesame"
LIB = ["flinkenv-corp-util", "flinkenv-corp-fast ; extra == 'fast'"]
# toolz and iniconfig are public packages too: one is older here, and one newer.
CORP = {
    "toolz": ["0.0.1"],
    "iniconfig": ["99.0"],
    "flinkenv-corp-lib": ["1.0", "2.0", "3.0rc1"],
    "flinkenv-corp-util": ["1.0", "2.0"],
    "flinkenv-corp-fast": ["1.0"],
}
# `mirror` sends the client to the public index for what it lacks; `guarded` wants the login.
OFFERS = {
    **dict.fromkeys(("corp", "mirror", "guarded"), CORP),
    "partner": {"toolz": ["0.0.2"], "flinkenv-corp-lib": ["5.0"], "flinkenv-corp-util": ["1.5"]},
}


class Indexes:
    def __init__(self, root, port):
        self.root, self.port = root, port
        self.urls = {name: f"http://127.0.0.1:{port}/{name}/simple" for name in OFFERS}

    def publish(self, index, name, version):
        module = name.replace("-", "_")
        files = {f"{module}/__init__.py": "", f"{module}/ORIGIN": index}
        requires = LIB if name == "flinkenv-corp-lib" else ()
        return wheel(self.root / index / "simple" / name, module, files, version, requires)


class Handler(http.server.SimpleHTTPRequestHandler):
    def send_head(self):
        index, _, name = [*self.path.strip("/").split("/"), "", ""][:3]
        is_here = Path(self.translate_path(self.path)).exists()
        login = "Basic " + base64.b64encode(LOGIN.encode()).decode()
        if index == "guarded" and is_here and self.headers["Authorization"] != login:
            return self.send_error(401)
        if index == "mirror" and not is_here:
            self.send_response(302)
            self.send_header("Location", f"{public_index()}/{name}/")
            self.send_header("Content-Length", "0")
            return self.end_headers()
        return super().send_head()

    def list_directory(self, path):
        files = sorted(Path(path).glob("*.*"))
        page = "".join(f'<a href="{f.name}#sha256={sha256_of(f)}">{f.name}</a>' for f in files)
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(page)))
        self.send_header("Cache-Control", "no-cache")
        self.end_headers()
        self.wfile.write(page.encode() if self.command == "GET" else b"")

    def log_message(self, *_):
        pass


@functools.cache
def public_index():
    with tempfile.TemporaryDirectory() as folder:
        return uv.default_index(Path(folder)).rstrip("/")


@contextlib.contextmanager
def serving(root):
    handler = functools.partial(Handler, directory=root)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        indexes = Indexes(root, server.server_port)
        for index, packages in OFFERS.items():
            for name, versions in packages.items():
                for version in versions:
                    indexes.publish(index, name, version)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield indexes
        finally:
            server.shutdown()
