"""Makes the images that the tests use in place of those on a registry. Needs root and debootstrap.

`python tests/samples/stand_ins.py` makes them all, which a test otherwise does at first use.
An image that exists is left alone.
"""

import contextlib
import io
import subprocess
import tarfile
import tempfile
import zipfile
from pathlib import Path

import docker

from flinkenv_core.facts.releases import release
from flinkenv_core.install import conda, distributions, resolver
from flinkenv_packager.cluster.flink_home import flink_home
from flinkenv_packager.docker import builder_image

FLINK = "1.20.5"
_SUITES = {"11": "bullseye", "12": "bookworm"}
_ENTRYPOINT = Path(__file__).with_name("stand_in_entrypoint.sh")
_FLINK_DOCKERFILE = r"""
FROM {base}
ADD files.tar /
ENV FLINK_HOME=/opt/flink JAVA_HOME=/opt/java PATH=/opt/flink/bin:/opt/java/bin:$PATH
RUN groupadd --system --gid=9999 flink \
 && useradd --system --home-dir=/opt/flink --uid=9999 --gid=flink flink \
 && sed -i -e 's/bind-\(host\|address\): localhost/bind-\1: 0.0.0.0/' -e '/ host: localhost/d' \
    /opt/flink/conf/*.yaml
WORKDIR /opt/flink
ENTRYPOINT ["/docker-entrypoint.sh"]
"""


def debian(version="12"):
    """A bare Debian: 12 has glibc 2.36, and 11 has 2.31. No Python, no Java, no CA certificate."""
    tag = f"flinkenv-stand-in/debian:{version}"
    if not _exists(tag):
        with tempfile.TemporaryDirectory() as folder:
            root, packed = Path(folder, "root"), Path(folder, "root.tar")
            options = ["--variant=minbase", "--include=libjemalloc2"]
            _run("debootstrap", *options, _SUITES[version], root)
            unused = ["./var/cache/apt", "./var/lib/apt/lists", "./usr/share/doc", "./dev/*"]
            _run("tar", "-cf", packed, *(f"--exclude={name}" for name in unused), "-C", root, ".")
            path = "ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
            _run("docker", "import", "--change", path, packed, tag)
    return tag


def flink(version=FLINK, *, starts_as_root=True):
    """The official layout, user and entrypoint. From 2.2 on, the image starts as `flink`."""
    tag = f"flinkenv-stand-in/flink:{version}" + ("" if starts_as_root else "-rootless")
    if _exists(tag):
        return tag
    if not starts_as_root:
        return _build(tag, f"FROM {flink(version)}\nUSER flink\n")
    found = release(version)
    home, jdk = flink_home(found), conda.jdk(found.default_java)

    def add_files(tar):
        tar.add(_ENTRYPOINT, "docker-entrypoint.sh")
        tar.add(home.path, "opt/flink", filter=lambda i: i.replace(uid=9999, gid=9999, deep=False))
        for name, content in _python_zips(found):
            info = tarfile.TarInfo(f"opt/flink/opt/python/{name}.zip")
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))
        for part in ("bin/java", "conf", "lib", "release"):
            tar.add(jdk.home / part, f"opt/java/{part}", filter=_unless_for_developers)

    return _build(tag, _FLINK_DOCKERFILE.format(base=debian()), add_files)


def python():
    """In place of the official Python image, which the container build starts from."""
    tag = f"flinkenv-stand-in/python:{builder_image.PYTHON}"
    if _exists(tag):
        return tag
    interpreter = conda.interpreter(builder_image.PYTHON)
    dockerfile = f"FROM {debian()}\nADD files.tar /\nENV PATH=/opt/python/bin:$PATH\n"
    return _build(tag, dockerfile, lambda tar: tar.add(interpreter.entry.path, "opt/python"))


def _python_zips(found):
    """Flink puts these before the interpreter's own packages, on the client only."""
    interpreter = conda.interpreter(found.default_python)
    request = resolver.ResolveRequest(interpreter, (f"apache-flink=={found.version}",))
    for pin in resolver.resolve_today(request).pins:
        if pin.name in ("apache-flink", "py4j", "cloudpickle"):
            package, packed = distributions.fetch(pin, interpreter), io.BytesIO()
            with zipfile.ZipFile(packed, "w") as archive:
                for name in package.files:
                    if name.startswith("site/") and name.endswith(".py"):
                        archive.writestr(name[5:], (package.root / name).read_bytes())
            yield pin.name.replace("apache-", "py"), packed.getvalue()


def _unless_for_developers(info):
    return None if info.name.endswith(("src.zip", "ct.sym")) else info


def _build(tag, dockerfile, add_files=lambda tar: None):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "Dockerfile").write_text(dockerfile)
        with tarfile.open(Path(folder, "files.tar"), "w") as tar:
            add_files(tar)
        with contextlib.closing(docker.from_env(timeout=900)) as client:
            client.images.build(path=folder, tag=tag, forcerm=True, network_mode="none")
    return tag


def _exists(tag):
    with contextlib.closing(docker.from_env()) as client:
        return bool(client.images.list(tag))


def _run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")


if __name__ == "__main__":
    print(debian("12"), debian("11"), flink(), flink(starts_as_root=False), python(), sep="\n")
